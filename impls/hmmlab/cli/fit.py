"""`hmmlab fit`."""

import argparse
import contextlib
import math
import re
import sys
from dataclasses import dataclass
from typing import Any, cast

import hmmlab as hl
from hmmlab.cli.data import (
    DATA_HELP,
    add_data_options,
    described,
    load_model,
    model_record,
    read_data,
    report_reading,
    with_names,
)
from hmmlab.cli.options import add_scheduler_option, at_least, cluster
from hmmlab.cli.output import add_json_option, add_plot_option, check_outputs, print_json
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data
from hmmlab.formats.model_file import write_json
from hmmlab.model.emissions.named import family_names

MAX_STATES = 10_000
EXAMPLES = """examples:
  hmmlab fit earthquakes.csv --column count --states 3 --family poisson --out model.json
  hmmlab fit returns.csv --states 1-4 --plot regimes.png
  hmmlab fit trials.csv --column rt --column correct --family gaussian,categorical \\
      --sequence-column subject --states 2
  hmmlab fit tosses.csv --column face --family categorical --state-column coin --smoothing 1
  hmmlab fit genome.fa.gz --states 2 --checkpoint run.json --out model.json"""

# The options that each way of fitting takes.
_EM = {"max_iter", "tol", "checkpoint", "scheduler"}
_FORM = {"states", "family", "components", "end"}
_TAKES = {
    "counting, which is used when every state is known": _FORM | {"smoothing"},
    "--start": _EM | {"smoothing", "freeze"},
    "a fit from scratch": _EM | _FORM | {"smoothing", "restarts", "structure"},
}
_COUNTING, _GIVEN, _SCRATCH = _TAKES
_REPORTED = ("converged", "stop_reason", "n_updates", "n_parameters", "aic", "bic", "history")


def add_model_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--states", type=_counts, metavar="K", help="a number, or a range such as 1-5 to choose by BIC")
    add(
        "--family",
        action="extend",
        type=_families,
        metavar="F",
        help=f"{', '.join(family_names())}; or one for each column, with commas between "
        "(default: gaussian for numbers, else categorical)",
    )
    add("--seed", type=at_least(0), default=0, metavar="N", help="for the starting values (default: 0)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--out", metavar="MODEL", help="save the model here, as JSON; - for standard output")
    add_json_option(parser)
    add_plot_option(parser, "the data coloured by state, and convergence or BIC")

    model = parser.add_argument_group("the model")
    add_model_options(model)
    add = model.add_argument
    add("--components", type=at_least(1), metavar="N", help="of a mixture (default: 2)")
    add("--structure", metavar="NAME", help="which moves are allowed, such as left-to-right (default: all)")
    add("--end", action="store_true", default=None, help="also learn in which states sequences end")

    learning = parser.add_argument_group("learning")
    add = learning.add_argument
    add("--state-column", metavar="NAME", help="known states: counted if all are given, else held where they are")
    add("--smoothing", type=_amount, metavar="COUNT", help="a pseudocount for every probability (default: 0)")
    add("--start", metavar="MODEL", help="run Baum-Welch from this model instead of from scratch")
    add("--freeze", action="append", metavar="NAME", help="with --start: keep this parameter, such as means")
    add("--restarts", type=at_least(1), metavar="N", help="how many starting values to try")
    add("--max-iter", type=at_least(0), metavar="N", help="stop after so many updates")
    add("--tol", type=_amount, metavar="GAIN", help="stop at this gain in log-likelihood per observation")
    add("--checkpoint", metavar="FILE", help="keep progress here; the same command resumes from it")
    add_scheduler_option(learning)
    add_data_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.states or arguments.start or arguments.state_column):
        raise HMMError("--states is needed: a number such as 2, or a range such as 1-5 to choose by BIC")
    if arguments.out == "-" and arguments.json:
        raise HMMError("--out - and --json both print; --json alone holds the model too")
    if arguments.components and not any("mixture" in name for name in arguments.family or ()):
        raise HMMError("--components needs a mixture, such as --family gaussian-mixture")
    check_outputs([arguments.out, arguments.plot, arguments.checkpoint], [arguments.data, arguments.start])
    start, source = load_model(arguments.start) if arguments.start else (None, None)
    data = read_data(arguments.data, arguments, start, source)
    way = _GIVEN if start else _COUNTING if _all_known(data, arguments.states) else _SCRATCH
    for option in sorted(set().union(*_TAKES.values()) - _TAKES[way]):
        if getattr(arguments, option) is not None:
            raise HMMError(f"--{option.replace('_', '-')} does not go with {way}")

    outcome = _counted(data, arguments) if way == _COUNTING else _learned(data, arguments, start)
    outcome.model = with_names(outcome.model, data)
    record = model_record(outcome.model, data, arguments)
    if arguments.out not in (None, "-"):  # Before the picture, so that no long fit is lost to it.
        write_json(record, arguments.out)
    if arguments.plot:
        from hmmlab.cli.pictures import draw

        draw(arguments.plot, outcome.model, data, fit=outcome.fit, selection=outcome.selection)
    if arguments.json or arguments.out == "-":
        print_json({**outcome.report(), **data.summary(), "model": record} if arguments.json else record)
        sys.stderr.writelines(f"{warning}\n" for warning in outcome.warnings())
        report_reading(data)
    else:
        print(f"{described(data)}\n{outcome.text()}")
    return 0


@dataclass
class _Outcome:
    model: hl.HMM
    log_likelihood: float
    fit: "hl.Fit | None" = None
    selection: Any = None

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = {"log_likelihood": self.log_likelihood, "n_states": self.model.n_states}
        if self.fit:
            report |= {name: getattr(self.fit, name) for name in _REPORTED} | {"warnings": self.warnings()}
        return report | ({"selection": self.selection.rows} if self.selection else {})

    def warnings(self) -> list[str]:
        return [warning for part in (self.selection, self.fit) if part for warning in part.warnings]

    def text(self) -> str:
        summary = self.fit or f"Counted from the known states; log-likelihood {self.log_likelihood:.4f}"
        return "\n\n".join(str(part) for part in (self.selection, summary, self.model) if part)


def fitted(data: Data, arguments: argparse.Namespace) -> Any:
    """The fit from scratch that `add_model_options` asks for; the best by BIC for a range of states."""
    return _from_scratch(data, arguments, {}).fit


def _counted(data: Data, arguments: argparse.Namespace) -> _Outcome:
    options = _given(arguments, "smoothing", "end", n_components="components")
    options["lengths"] = data.lengths
    with data.located():
        model = hl.fit_supervised(data.values, data.states, family=_family(data, arguments), **options)
        return _Outcome(model, hl.log_likelihood(model, data.values, lengths=data.lengths))


def _learned(data: Data, arguments: argparse.Namespace, start: hl.HMM | None) -> _Outcome:
    names = "max_iter", "tol", "checkpoint", "freeze", "restarts", "structure", "end"
    options = _given(arguments, *names, pseudocounts="smoothing", n_components="components")
    options["states"] = data.states
    with cluster(arguments.scheduler) as remote:
        if start is None:
            return _from_scratch(data, arguments, options | remote)
        with data.located():
            fit = hl.baum_welch(start, data.values, lengths=data.lengths, **options, **remote)
    return _Outcome(fit.model, fit.log_likelihood, fit)


def _from_scratch(data: Data, arguments: argparse.Namespace, options: dict[str, Any]) -> _Outcome:
    counts, family = arguments.states or _n_known(data), _family(data, arguments)
    if not counts:
        raise HMMError(f"{data.name}: the column of known states is empty, so --states is needed")
    options = options | {"lengths": data.lengths, "seed": arguments.seed}
    with data.located():
        selection = hl.select_states(data.values, counts, family, **options) if isinstance(counts, range) else None
        fit = selection.best if selection else hl.fit(data.values, cast(int, counts), family, **options)
    return _Outcome(fit.model, fit.log_likelihood, fit, selection)


def _given(arguments: argparse.Namespace, *names: str, **renamed: str) -> dict[str, Any]:
    """The options that the user gave, so that the library's defaults hold for the rest."""
    options = {keyword: getattr(arguments, name) for keyword, name in (dict(zip(names, names)) | renamed).items()}
    return {keyword: value for keyword, value in options.items() if value is not None}


def _family(data: Data, arguments: argparse.Namespace) -> str | list[str]:
    first = data.values.reshape(len(data.values), -1)[0]
    numeric = [data.values.dtype.kind in "iufb" or isinstance(value, float) for value in first]
    names: list[str] = arguments.family or ["gaussian" if number else "categorical" for number in numeric]
    if set(names) == {"categorical"} and len(first) > 1:
        return ["categorical"] * len(first)
    return names[0] if len(set(names)) == 1 and (len(names) == 1 or not arguments.family) else names


def _n_known(data: Data) -> int:
    return 0 if data.states is None else len(set(data.states.tolist()) - {None})


def _all_known(data: Data, states: int | range | None) -> bool:
    return data.states is not None and None not in data.states.tolist() and states in (None, _n_known(data))


def _counts(text: str) -> int | range:
    if match := re.fullmatch(r"(\d+)(?:(?:-|\.\.|:)(\d+))?", text):
        low, high = int(match[1]), int(match[2] or match[1])
        if 1 <= low <= high <= MAX_STATES:
            return low if low == high else range(low, high + 1)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {MAX_STATES}, or a range such as 1-5")


def _amount(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")


def _families(text: str) -> list[str]:
    names = [name.strip().lower().replace("_", "-") for name in text.split(",")]
    if unknown := [name for name in names if name not in family_names()]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(family_names())}")
    return names
