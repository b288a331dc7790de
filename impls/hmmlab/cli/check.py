"""`hmmlab check`: referee someone's own implementation."""

import argparse
import re
import shlex
import tempfile
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from hmmlab.cli.options import add_timeout_option, at_least
from hmmlab.cli.output import add_json_option, check_outputs, output, print_json
from hmmlab.display import printable, table
from hmmlab.errors import HMMError
from hmmlab.formats.atomic import replacing
from hmmlab.referee.answers import Answers, requests
from hmmlab.referee.causes import FLOAT32
from hmmlab.referee.checking import LARGE_FACTOR, Check, Finding, check
from hmmlab.referee.command import Command
from hmmlab.referee.declaration import QUANTITY, SINGLE, Scope
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.verdicts import MISSING, NOT_JUDGED, UNSUPPORTED

WIDTH = 100
SHOWN_LINES = 14
SHOWN_CASES = 6
SHOWN_REASONS = 4
CONTRACT = f"""\
FILE.py defines an hl.Backend, or any of these functions. model is an hl.HMM, x is one NumPy sequence with
symbols as indices, and sequences is a list of those, of different lengths.

  log_likelihood(model, x)     the natural log of P(x); -inf if x is impossible
  posteriors(model, x)         (T, K) smoothed state probabilities
  viterbi(model, x)            (T,) state indices of a best path
  em_step(model, sequences)    the hl.HMM after one Baum-Welch update
  log_likelihoods(model, sequences), batch_posteriors(...), batch_viterbi(...)    a result for each sequence

Each may take arrays instead, by these names: start or log_start, transitions or log_transitions, and
log_emissions, the (T, K) table of log P(x[t] | state). em_step then returns the new start and transitions.

Functions of a model get categorical ones without end probabilities or missing values, unless the file
declares more. Raise NotImplementedError for a case that the code is not meant for.

  FAMILIES = ["categorical", "gaussian"]
  END_PROBABILITIES = True
  MISSING_VALUES = True
  PRECISION = "float32"

{textwrap.fill(f"The families are {', '.join(FAMILIES)}.", WIDTH, break_on_hyphens=False)}

A program in another language writes one line of JSON that declares it, then a line for each line that it
reads. docs/protocol.md has the details.

  {{"protocol": 1, "functions": ["log_likelihood"]}}
  {{"id": "1", "result": [-71.403914829155243]}}

The code is run with your rights. Exit status: 0 if it is right, 1 if not, 2 if it cannot be checked."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = CONTRACT, argparse.RawDescriptionHelpFormatter
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("file", nargs="?", metavar="FILE.py", help="or the name of a backend")
    add("--command", dest="program", metavar="COMMAND", help='a program in any language, as in "Rscript mine.R"')
    add("--export", metavar="FILE", help="judge nothing, and write the requests that such a program would read")
    add("--answers", metavar="FILE", help="judge what a program wrote for the exported requests")
    add = parser.add_argument
    add(
        "--family",
        action="extend",
        type=lambda text: text.split(","),
        metavar="NAME",
        help="in place of those declared",
    )
    add("--end", action="store_true", default=None, help="add cases with end probabilities")
    add("--missing", action="store_true", default=None, help="add cases with missing values")
    add("--out", type=Path, metavar="DIR", help="for scripts that reproduce faults (default: temporary)")
    add_timeout_option(parser, 10, "one case; a first call gets more, to compile")
    add("--seed", type=at_least(0), default=0, metavar="N", help="for the cases (default: 0)")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    scope = {"families": arguments.family, "end": arguments.end, "missing": arguments.missing}
    wanted = Scope().declaring(**scope)
    if arguments.export is not None:
        check_outputs([arguments.export], [])
        with output(arguments.export) as file:
            file.writelines(line.encode() for line in requests(wanted, arguments.seed))
        return 0
    subject, name = _subject(arguments)
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    result = check(subject, arguments.timeout, arguments.seed, **scope)
    scripts = _write_scripts(result, arguments.out)
    if arguments.json:
        print_json(_record(name, result, scripts))
    else:
        remedy = 'PRECISION = "float32"' if arguments.file else '"precision": "float32"'
        findings = [_explained(result, *pair, remedy) for pair in zip(result.findings, scripts)]
        print(
            "\n\n".join(
                filter(None, [_tally(result), *dict.fromkeys(findings), _left_out(result), _summary(name, result)])
            )
        )
    return 0 if result.passed else 1


def _subject(arguments: argparse.Namespace) -> tuple[object, str]:
    if arguments.program is not None:
        return Command(arguments.program, start_seconds=LARGE_FACTOR * arguments.timeout), arguments.program
    if arguments.answers is not None:
        return Answers(arguments.answers, arguments.seed), arguments.answers
    if (path := Path(arguments.file)).is_file() and path.suffix.lower() in (".r", ".jl", ".m", ".jsonl"):
        raise HMMError(f"{path} is not Python; check a program with --command, and a file of answers with --answers")
    return path if path.exists() else arguments.file, arguments.file


def _write_scripts(result: Check, folder: Path | None) -> list[Path | None]:
    paths: list[Path | None] = []
    for finding in result.findings:
        path, first = None, finding.failures[0]
        if finding.smallest:
            folder = folder or Path(tempfile.mkdtemp(prefix="hmmlab-check-"))
            path = folder / re.sub("[/-]", "_", f"reproduce_{result.functions[first]}_{first.case.name}.py")
            with replacing(path) as draft:
                draft.write_text(finding.smallest.script, encoding="utf-8")
        paths.append(path)
    return paths


def _tally(result: Check) -> str:
    rows, lookalikes = [], result.declaration.lookalikes
    for function, quantity in QUANTITY.items():
        counts = Counter(trial.verdict.verdict for trial, name in result.functions.items() if name == function)
        answered = any(QUANTITY[name] == quantity for name in result.declaration.functions)
        if counts:
            rows.append([function, ", ".join(f"{verdict}: {count}" for verdict, count in counts.items())])
        elif function in lookalikes:
            rows.append([function, f"not defined (is it {lookalikes[function]}?)"])
        elif function in SINGLE.values() and not answered:
            rows.append([function, "not defined"])
    return table(["function", "cases by verdict"], rows)


def _explained(result: Check, finding: Finding, script: Path | None, declaration: str) -> str:
    if finding.cause == FLOAT32:
        names = dict.fromkeys(result.functions[trial] for trial in finding.failures)
        return _filled(f"Right to float32 and no further: {', '.join(names)}. If that is meant, declare {declaration}.")
    first, smallest = finding.failures[0], finding.smallest
    verdict, where = (smallest.verdict, " on the smallest input found") if smallest else (first.verdict, "")
    lines = [f"{result.functions[first]} fails {first.case.name}: {first.case.kind.about}"]
    lines += [f"  Likely cause: {finding.cause}."] * bool(finding.cause)
    lines += [f"  {verdict.verdict.capitalize()}{where}: {verdict.note}"]
    lines = [_filled(line) for line in lines]
    if smallest and smallest.source.count("\n") < SHOWN_LINES:
        lines.append(textwrap.indent(smallest.source, "    "))
    if script:
        lines.append(f"  Reproduce: python {printable(shlex.quote(str(script)))}")
    for function in QUANTITY:
        if cases := [trial.case.name for trial in finding.failures[1:] if result.functions[trial] == function]:
            lines.append(_filled(f"  {function} also fails {_some(cases, SHOWN_CASES)}"))
    return "\n".join(lines)


def _left_out(result: Check) -> str:
    """The checks that neither passed nor failed, by their reasons. Those that differ only in numbers count as one."""
    lines = []
    for verdict in MISSING, UNSUPPORTED, NOT_JUDGED:
        reasons: dict[str, list[Any]] = {}
        for trial in (trial for trial in result.trials if trial.verdict.verdict == verdict):
            reasons.setdefault(re.sub(r"\b\d[\d.e+-]*|\binf\b", "", trial.verdict.detail), []).append(trial)
        ranked = sorted(reasons.values(), key=len, reverse=True)
        for trials in ranked[:SHOWN_REASONS]:
            trials.sort(key=lambda trial: -(trial.verdict.error or 0))  # The largest error speaks for all.
            cases = _some(list(dict.fromkeys(trial.case.name for trial in trials)), 2)
            lines.append(_filled(f"{len(trials)} {verdict}: {trials[0].verdict.detail} ({cases})"))
        if rest := sum(map(len, ranked[SHOWN_REASONS:])):
            lines.append(f"{rest} {verdict} for other reasons, which --json lists")
    return "\n".join(lines)


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _filled(line: str) -> str:
    return textwrap.fill(printable(line), WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _precision(result: Check) -> str:
    judged = (trial.verdict for trial in result.trials if trial.verdict.right or trial.verdict.failed)
    return " and ".join(sorted({verdict.precision for verdict in judged}))


def _summary(name: str, result: Check) -> str:
    counts = Counter(trial.verdict.verdict for trial in result.trials)
    right = sum(trial.verdict.right for trial in result.trials)
    failed = sum(trial.verdict.failed for trial in result.trials)
    judged = (trial for trial in result.trials if trial.verdict.right or trial.verdict.failed)
    scope = f"in {_precision(result)} ({', '.join(dict.fromkeys(trial.case.family for trial in judged))})"
    if result.passed:
        outcome = f"passes all {right} checks {scope}"
    elif failed and all(finding.cause == FLOAT32 for finding in result.findings):
        outcome = "is right to float32 and no further"
    elif failed:
        outcome = f"fails {failed} of {right + failed} checks {scope}"
    else:
        outcome = f"does not pass: {f'only {right} checks' if right else 'nothing'} could be judged"
    rest = "".join(f"; {counts[word]} {word}" for word in (MISSING, UNSUPPORTED, NOT_JUDGED) if counts[word])
    return f"{printable(name)} {outcome}{rest}."


def _record(name: str, result: Check, scripts: list[Path | None]) -> dict[str, Any]:
    findings = [
        {
            "function": result.functions[finding.failures[0]],
            "case": finding.failures[0].case.name,
            "cause": finding.cause or None,
            "smallest": finding.smallest and finding.smallest.verdict.record(),
            "input": finding.smallest and finding.smallest.source,
            "script": script and str(script),
        }
        for finding, script in zip(result.findings, scripts)
    ]
    rows = result.functions.items()
    return {
        "file": name,
        "passed": result.passed,
        "precision": _precision(result) or None,
        "functions": list(result.declaration.functions),
        "findings": findings,
        "rows": [{"case": trial.case.name, "function": function} | trial.verdict.record() for trial, function in rows],
    }
