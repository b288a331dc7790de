"""Run someone's code on the catalogue, and explain what fails."""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tqdm import tqdm

from hmmlab.referee.answers import Answers
from hmmlab.referee.cases import Case
from hmmlab.referee.causes import FLOAT32, Trial, by_cause
from hmmlab.referee.command import FLUSH, Command
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import QUANTITY, Declaration, Scope
from hmmlab.referee.isolated import Worker
from hmmlab.referee.outside import Submission
from hmmlab.referee.reproduction import array_source, script, source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.submission import as_submission, declaration_in
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import MISSING, NOT_JUDGED, TIMED_OUT, Verdict

LARGE_FACTOR = 3
"""How many times the time limit the import gets, and a case that is long or wide or has many shapes to compile."""
MOST_LOST, MOST_LOST_AT_FIRST = 10, 3
"""Hangs and crashes after which a function is given up, and fewer if it has done nothing else."""
SILENT_FACTOR = 15
"""After this many times the time limit without one answer from any function, all are given up."""
SHRINK_SECONDS = 4
"""For all findings together."""
FEW_DIGITS = (
    "its numbers are written with too few digits. Write 17: digits = I(17) in R's jsonlite, whose default is 4, or "
    '"%.17g" in C. If it computes in float32, declare that'
)


@dataclass(frozen=True)
class Smallest:
    """A failure made small."""

    verdict: Verdict
    source: str
    script: str


@dataclass(frozen=True)
class Finding:
    """Failures that seem to share a cause. The first is made small, where that can be done and would tell more."""

    failures: list[Trial]
    cause: str
    smallest: Smallest | None


@dataclass(frozen=True)
class Check:
    declaration: Declaration
    functions: dict[Trial, str] = field(default_factory=dict)
    """Every trial, with the name of the function that was tried."""
    findings: list[Finding] = field(default_factory=list)
    abandoned: set[str] = field(default_factory=set)
    """The functions that hung or crashed too often to be asked everything."""

    @property
    def trials(self) -> list[Trial]:
        return list(self.functions)

    @property
    def passed(self) -> bool:
        verdicts = [trial.verdict for trial in self.trials]
        incomplete = self.abandoned or any(verdict.verdict == MISSING for verdict in verdicts)
        return not (self.findings or incomplete) and any(verdict.right for verdict in verdicts)


def check(subject: object, timeout: float = 10, seed: int = 0, **scope: Any) -> Check:
    """`subject` is all that `as_backend` takes. Its code runs only in a worker, with `timeout` seconds for a case."""
    submission = as_submission(subject, **scope)
    truth_of = functools.cache(lambda case: Truth(case.model, case.data))
    with contextlib.nullcontext() if isinstance(submission, Answers) else Worker(quiet=True) as worker:
        # A command has a limit of its own on starting, whose message says more.
        seconds = None if isinstance(submission, Command) else LARGE_FACTOR * timeout
        result = Check(declaration_in(worker, submission, seconds) if worker else submission.declaration())
        rounds = result.declaration.rounds()
        for batch, functions in rounds.items():
            asked = questions(functions, seed)
            form = submission.with_options(batch=batch)
            contestant = Contestant(form, worker, LARGE_FACTOR * timeout, first=truth_of(asked[0][0]))
            bar = tqdm(asked, unit="check", delay=2, leave=False, disable=None)
            posed = ((case, truth_of(case), function) for case, function in bar)
            trials = dict(_trials(contestant, posed, timeout, result.abandoned))
            result.functions.update(trials)
            groups = _explained(submission, list(trials))
            for cause, failures in groups:
                share = SHRINK_SECONDS / len(groups) / len(rounds)
                plain = cause in (FLOAT32, FEW_DIGITS) or not worker
                arrays = result.declaration.arrays.get(trials[failures[0]], [])
                smallest = None if plain else _smallest(contestant, failures[0], arrays, share)
                result.findings.append(Finding(failures, cause, smallest))
    return result


def questions(functions: dict[str, Scope], seed: int) -> list[tuple[Case, str]]:
    """Each case with each function that gets it, from an ordinary one on."""
    cases = {scope: {case.name: case for case in scope.cases(seed)} for scope in dict.fromkeys(functions.values())}
    every = {name: case for named in cases.values() for name, case in named.items()}
    return [
        (case, function)
        for name, case in every.items()
        for function, scope in functions.items()
        if name in cases[scope] and QUANTITY[function] in case.kind.quantities
    ]


def _trials(
    contestant: Contestant, posed: Iterator[tuple[Case, Truth, str]], timeout: float, abandoned: set[str]
) -> Iterator[tuple[Trial, str]]:
    lost: Counter[str] = Counter()
    alive: set[str] = set()
    deadline = time.monotonic() + SILENT_FACTOR * timeout
    for case, truth, function in posed:
        if truth.doubt(quantity := QUANTITY[function]):
            continue
        silent = not alive and lost.total() >= MOST_LOST_AT_FIRST and time.monotonic() > deadline
        if silent or lost[function] >= (MOST_LOST if function in alive else MOST_LOST_AT_FIRST):
            abandoned.add(function)
            skipped = Verdict(
                NOT_JUDGED, detail="it hung or crashed too often", backend=contestant.name, quantity=quantity
            )
            yield Trial(case, truth, skipped, None), function
            continue
        large = case.kind.group in ("long", "wide") or (function in alive and len(set(case.data.lengths)) > 2)
        verdict, answer = contestant.trial(quantity, truth, timeout=timeout * (LARGE_FACTOR if large else 1))
        if contestant.worker is None or contestant.worker.running:
            alive.add(function)
        else:
            lost[function] += 1
        yield Trial(case, truth, verdict, answer), function


def _explained(submission: Submission, trials: list[Trial]) -> list[tuple[str, list[Trial]]]:
    """The failures by cause, among them the two that come from writing answers as text."""
    if not isinstance(submission, Command | Answers):
        return by_cause(trials)
    failures = [trial for trial in trials if trial.verdict.failed]
    if any(map(_cut_short, failures)):
        return [(FEW_DIGITS, failures)]
    if failures and all(trial.verdict.verdict in (TIMED_OUT, NOT_JUDGED) for trial in trials):
        return [(f"no reply arrives. {FLUSH}", failures)]
    return by_cause(trials)


def _cut_short(failure: Trial) -> bool:
    """Whether a failure on an ordinary case is only slightly off, in numbers of at most 12 digits."""
    if failure.case.kind.group != "ordinary" or failure.answer is None or failure.verdict.quantity == "viterbi":
        return False
    given = failure.answer[1].transitions if failure.verdict.quantity == "em" else failure.answer
    written = all(float(f"{number:.12g}") == number for number in given.flat)
    return bool(written and failure.verdict.error is not None and failure.verdict.error < 0.01)


def _smallest(contestant: Contestant, failure: Trial, arrays: list[str], seconds: float) -> Smallest:
    truth, verdict = shrink(contestant, failure.truth, failure.verdict, seconds)
    return Smallest(
        verdict, array_source(arrays, truth) if arrays else source(truth), script(contestant, truth, verdict)
    )
