"""`hmmlab compare`."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.cli.data import DATA_HELP, MODEL_HELP, add_data_options, load_model, read_data, report_reading, with_names
from hmmlab.cli.fit import add_model_options, fitted
from hmmlab.cli.options import add_timeout_option, at_least
from hmmlab.cli.output import add_json_option, check_outputs, print_json
from hmmlab.display import printable
from hmmlab.formats.rows import read_rows, write_rows
from hmmlab.inference.asking import checked
from hmmlab.referee import demo
from hmmlab.referee.comparing import DEFAULT_BACKENDS
from hmmlab.referee.report.findings import Findings
from hmmlab.referee.report.measuring import EM_STEPS, STEPS, Subject, measure
from hmmlab.referee.report.page import PAGE, write_report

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
        type=lambda text: text.split(","),
        metavar="NAME",
        help=f"one of {', '.join(hl.backend_names())}; repeat for several, which must then all answer "
        f"(default: those of {', '.join(DEFAULT_BACKENDS)} that can)",
    )
    add("--updates", type=at_least(1), default=20, metavar="N", help="EM updates to follow (default: %(default)s)")
    limit: dict[str, Any] = {"type": at_least(1), "metavar": "N"}
    add("--steps", **limit, help=f"judge the first N steps (default: {STEPS:,}, fewer with many states)")
    add("--em-steps", **limit, help=f"follow EM and take times on the first N (default: {EM_STEPS:,}, likewise)")
    add_timeout_option(parser, 120, "one call of a peer")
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
    for name in arguments.backend or ():
        hl.get_backend(name)
    if folder.exists() and not folder.is_dir():
        raise hl.HMMError(f"--out {folder} is a file; name a folder")
    subject = _subject(arguments)
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([str(folder / ROWS), str(folder / PAGE)], [arguments.model, arguments.data])
    settings = arguments.backend, arguments.updates, arguments.steps, arguments.em_steps, arguments.timeout
    write_rows(measure(subject, *settings), folder / ROWS)


def _subject(arguments: argparse.Namespace) -> Subject:
    first, second = arguments.model, arguments.data
    if first is not None and second is None and Path(first).suffix.lower() != ".json":
        return _fitted_first(first, arguments)
    if arguments.states or arguments.family:
        raise hl.HMMError("--states and --family are for fitting DATA given alone")
    if first is None:
        return _built_in(arguments.updates)
    (model, source), about = load_model(first), {"model": first, "start": "that model"}
    if second is None:
        x = _sampled(model, arguments.seed)
        return Subject(
            model,
            model,
            checked(model, x),
            about | {"data": f"sampled with seed {arguments.seed}"},
            model.columns or (),
        )
    data = read_data(second, arguments, model, source)
    subject = Subject(model, model, data.checked(model), about | {"data": data.name}, data.names_of_columns)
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
    about = {"data": demo.NAME, "model": f"2 states, after {updates} EM updates", "start": demo.ABOUT_START}
    return Subject(model, demo.START, checked(model, returns), about, [demo.COLUMN], dates)


def _fitted_first(path: str, arguments: argparse.Namespace) -> Subject:
    data, arguments.states = read_data(path, arguments), arguments.states or 2
    model = with_names(fitted(data, arguments).model, data)
    # From the optimum itself, EM would have nothing left to show.
    uniform = np.full((model.n_states, model.n_states), 1 / model.n_states)
    start = hl.HMM(uniform[0], uniform, model.emissions, model.states, columns=model.columns)
    about = {
        "data": data.name,
        "model": f"{model.n_states} {model.emissions.family} states, fitted to the data",
        "start": "the fitted emissions, with a uniform start and uniform transitions",
    }
    report_reading(data)
    return Subject(model, start, data.checked(model), about, data.names_of_columns)
