"""`hmmlab compare`."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.cli.data import (
    DATA_HELP,
    MODEL_HELP,
    add_data_options,
    load_model,
    read_data,
    report_reading,
    step_times,
    with_names,
)
from hmmlab.cli.fit import add_model_options, fitted
from hmmlab.cli.options import add_timeout_option, at_least
from hmmlab.cli.output import add_json_option, check_outputs, print_json
from hmmlab.display import printable
from hmmlab.formats.data import Data
from hmmlab.formats.rows import read_rows, write_rows
from hmmlab.inference.asking import checked
from hmmlab.referee import demo
from hmmlab.referee.comparing import DEFAULT_BACKENDS
from hmmlab.referee.report.findings import Findings
from hmmlab.referee.report.measuring import Subject, measure
from hmmlab.referee.report.page import PAGE, write_report
from hmmlab.referee.submission import as_backend

ROWS = "rows.jsonl"
SAMPLED_STEPS = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With no files it uses built-in share prices. DATA alone is fitted first; MODEL alone (a .json file) is "
        "compared on a sample of its own. Exit status: 0 if the backends agree, 1 if not, 2 for bad input."
    )
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    add("data", nargs="?", metavar="DATA", help=DATA_HELP)
    add("--out", type=Path, default=Path("hmmlab-report"), metavar="DIR", help="for the report (default: %(default)s)")
    add_json_option(parser)
    add(
        "--backend",
        "--backends",
        action="extend",
        type=lambda text: [text] if os.path.isfile(text) else text.split(","),
        metavar="NAME",
        help=f"one of {', '.join(hl.backend_names())}, or a FILE.py as for hmmlab check; repeat for several "
        f"(default: those of {', '.join(DEFAULT_BACKENDS)} that can)",
    )
    add("--updates", type=at_least(1), default=20, metavar="N", help="EM updates to follow (default: %(default)s)")
    limit: dict[str, Any] = {"type": at_least(1), "metavar": "N"}
    add("--steps", **limit, help="judge only the first N steps (default: all)")
    add("--em-steps", **limit, help="follow EM and take times on only the first N (default: EM on all)")
    add_timeout_option(parser, 120, "one call of a backend")
    add("--figures", choices=("png", "svg", "pdf"), default="png", help="the format of the figure files")
    add("--redraw", action="store_true", help="run nothing, and draw the report again from the rows in DIR")
    add_model_options(parser.add_argument_group("fitting DATA when there is no MODEL (2 states by default)"))
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.out
    if arguments.redraw and arguments.model:
        raise hl.HMMError("--redraw takes no MODEL or DATA; name the report's folder with --out")
    if not arguments.redraw:
        _measure(arguments, folder)
    rows = read_rows(folder / ROWS)
    try:
        found = Findings(rows)
        text = found.text()
        write_report(found, folder, arguments.figures)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if not arguments.redraw:
            raise
        raise hl.HMMError(f"{folder / ROWS} is not as hmmlab compare writes it ({error!r})") from None
    if arguments.json:
        print_json(found.record() | {"report": str(folder / PAGE)})
        if found.partial:
            print(printable(found.summary()), file=sys.stderr)
    else:
        print(f"{text}\nReport: {printable(folder / PAGE)}")
    return 0 if found.overview["agree"] else 1


def _measure(arguments: argparse.Namespace, folder: Path) -> None:
    backends = arguments.backend and [as_backend(name) for name in dict.fromkeys(arguments.backend)]
    for backend in backends or ():
        hl.get_backend(backend)
    if folder.exists() and not folder.is_dir():
        raise hl.HMMError(f"--out {folder} is a file; name a folder")
    subject = _subject(arguments)
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([str(folder / ROWS), str(folder / PAGE)], [arguments.model, arguments.data])
    settings = backends, arguments.updates, arguments.steps, arguments.em_steps, arguments.timeout
    write_rows(measure(subject, *settings), folder / ROWS)


def _subject(arguments: argparse.Namespace) -> Subject:
    first, second = arguments.model, arguments.data
    if first is not None and second is None and Path(first).suffix.lower() != ".json":
        return _fitted_first(first, arguments)
    if arguments.states or arguments.family:
        raise hl.HMMError("--states and --family are for fitting DATA given alone")
    if first is None:
        return _built_in(arguments.updates)
    model, source = load_model(first)
    if second is None:
        about = {"model": first, "data": f"sampled with seed {arguments.seed}"}
        return Subject(model, checked(model, _sampled(model, arguments.seed)), about, model.columns or ())
    return _from_file(model, first, read_data(second, arguments, model, source))


def _from_file(model: hl.HMM, about_model: str, data: Data) -> Subject:
    about = {"model": about_model, "data": data.name}
    subject = Subject(model, data.checked(model), about, data.names_of_columns, step_times(data))
    report_reading(data)
    return subject


def _sampled(model: hl.HMM, seed: int) -> list[Any]:
    """With end probabilities a sequence stops by itself, so it takes several."""
    rng, steps, sequences = np.random.default_rng(seed), 0, []
    while steps < SAMPLED_STEPS:
        sequences.append(hl.sample(model, SAMPLED_STEPS, seed=rng).observations)
        steps += len(sequences[-1])
    return sequences


def _built_in(updates: int) -> Subject:
    returns, dates = demo.daily_returns()
    model = hl.baum_welch(demo.START, returns, max_iter=updates, tol=None).model
    about = {"data": demo.NAME, "model": f"2 states, after {updates} EM updates"}
    start = demo.START, demo.ABOUT_START
    return Subject(model, checked(model, returns), about, [demo.COLUMN], (dates, "date"), start)


def _fitted_first(path: str, arguments: argparse.Namespace) -> Subject:
    data, arguments.states = read_data(path, arguments), arguments.states or 2
    model = with_names(fitted(data, arguments).model, data)
    return _from_file(model, f"{model.n_states} {model.emissions.family} states, fitted to the data", data)
