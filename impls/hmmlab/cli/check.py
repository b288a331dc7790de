"""`hmmlab check`: referee someone's own implementation."""

import argparse
import tempfile
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from hmmlab.cli.options import add_timeout_option, at_least
from hmmlab.cli.output import add_json_option, print_json
from hmmlab.display import printable, table
from hmmlab.errors import HMMError
from hmmlab.formats.atomic import replacing
from hmmlab.referee.checking import Check, Finding, check
from hmmlab.referee.declaration import SINGLE as FUNCTIONS
from hmmlab.referee.families import FAMILIES

WIDTH = 100
SHOWN_LINES = 14
SHOWN_CASES = 6
CONTRACT = f"""\
FILE.py defines any of these. model is an hl.HMM, and x is one NumPy sequence with symbols as indices.

  log_likelihood(model, x)     the natural log of P(x); -inf if x is impossible
  posteriors(model, x)         (T, K) smoothed state probabilities
  viterbi(model, x)            (T,) state indices of a best path
  em_step(model, sequences)    the hl.HMM after one Baum-Welch update on a list of sequences

It gets categorical models without end probabilities or missing values, unless it declares more:

  FAMILIES = ["categorical", "gaussian"]
  END_PROBABILITIES = True
  MISSING_VALUES = True

{textwrap.fill(f"The families are {', '.join(FAMILIES)}.", WIDTH, break_on_hyphens=False)}

The file is run with your rights. Exit status: 0 if it is right, 1 if not, 2 if it cannot be checked."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = CONTRACT, argparse.RawDescriptionHelpFormatter
    parser.add_argument("file", type=Path, metavar="FILE.py")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for scripts that reproduce faults (default: temporary)"
    )
    add_timeout_option(parser, 10, "one case")
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="for the cases (default: 0)")
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.file.is_file():
        raise HMMError(f"{arguments.file} is not a file")
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    result = check(arguments.file, arguments.timeout, arguments.seed)
    scripts = _write_scripts(result.findings, arguments.out)
    if arguments.json:
        print_json(_record(arguments.file, result, scripts))
    else:
        print(
            "\n\n".join([_tally(result), *map(_explained, result.findings, scripts), _summary(arguments.file, result)])
        )
    return 0 if result.passed else 1


def _write_scripts(findings: list[Finding], folder: Path | None) -> list[Path]:
    paths = []
    for finding in findings:
        folder = folder or Path(tempfile.mkdtemp(prefix="hmmlab-check-"))
        name = f"reproduce_{FUNCTIONS[finding.verdict.quantity]}_{finding.failures[0].case.name}.py"
        paths.append(folder / name.replace("/", "_").replace("-", "_"))
        with replacing(paths[-1]) as draft:
            draft.write_text(finding.script, encoding="utf-8")
    return paths


def _tally(result: Check) -> str:
    rows = []
    for quantity, function in FUNCTIONS.items():
        counts = Counter(trial.verdict.verdict for trial in result.trials if trial.verdict.quantity == quantity)
        absent = "not defined" + (f" (is it {result.lookalikes[function]}?)" if function in result.lookalikes else "")
        rows.append([function, ", ".join(f"{verdict}: {count}" for verdict, count in counts.items()) or absent])
    return table(["function", "cases by verdict"], rows)


def _explained(finding: Finding, script: Path) -> str:
    first, verdict = finding.failures[0], finding.verdict
    lines = [f"{FUNCTIONS[verdict.quantity]} fails {first.case.name}: {first.case.kind.about}"]
    lines += [f"  Likely cause: {finding.cause}."] * bool(finding.cause)
    lines += [f"  {verdict.verdict.capitalize()} on the smallest input found: {verdict.note}"]
    lines = [_filled(line) for line in lines]
    if finding.source.count("\n") < SHOWN_LINES:
        lines.append(textwrap.indent(finding.source, "    "))
    lines.append(f"  Reproduce: python {printable(script)}")
    for quantity, function in FUNCTIONS.items():
        if names := [trial.case.name for trial in finding.failures[1:] if trial.verdict.quantity == quantity]:
            more = f" and {len(names) - SHOWN_CASES} more" if len(names) > SHOWN_CASES else ""
            lines.append(_filled(f"  {function} also fails {', '.join(names[:SHOWN_CASES])}{more}"))
    return "\n".join(lines)


def _filled(line: str) -> str:
    return textwrap.fill(printable(line), WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _summary(file: Path, result: Check) -> str:
    failed = sum(trial.verdict.failed for trial in result.trials)
    judged = failed + sum(trial.verdict.right for trial in result.trials)
    families = ", ".join(dict.fromkeys(trial.case.family for trial in result.trials))
    outcome = f"passes all {judged}" if result.passed else f"fails {failed} of {judged}"
    return f"{printable(file)} {outcome} checks ({families})."


def _record(file: Path, result: Check, scripts: list[Path]) -> dict[str, Any]:
    findings = [
        {
            "function": FUNCTIONS[finding.verdict.quantity],
            "case": finding.failures[0].case.name,
            "cause": finding.cause or None,
            "smallest": finding.verdict.record(),
            "input": finding.source,
            "script": str(script),
        }
        for finding, script in zip(result.findings, scripts)
    ]
    return {
        "file": str(file),
        "passed": result.passed,
        "functions": [FUNCTIONS[quantity] for quantity in result.quantities],
        "findings": findings,
        "rows": [{"case": trial.case.name} | trial.verdict.record() for trial in result.trials],
    }
