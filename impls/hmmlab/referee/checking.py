"""Run a file's functions on the catalogue, and explain what fails."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from tqdm import tqdm

from hmmlab.referee.cases import Case
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.causes import Trial, by_cause
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import QUANTITY
from hmmlab.referee.isolated import Worker
from hmmlab.referee.reproduction import script, source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.submission import File, declaration_in
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import NOT_JUDGED, TIMED_OUT, Verdict

LARGE_FACTOR = 3
"""How many times the time limit the import gets, and the long and the wide cases."""
MOST_CRASHES = 3
SHRINK_SECONDS = 6
"""For all findings together."""


@dataclass(frozen=True)
class Finding:
    """Failures that seem to share a cause, and the first of them made small."""

    failures: list[Trial]
    cause: str
    verdict: Verdict
    source: str
    script: str


@dataclass(frozen=True)
class Check:
    quantities: list[str]
    lookalikes: dict[str, str]
    trials: list[Trial]
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return not self.findings and any(trial.verdict.right for trial in self.trials)


def check(path: str | os.PathLike[str], timeout: float = 10, seed: int = 0) -> Check:
    """The file runs only in a worker process, and each call gets `timeout` seconds."""
    file = File(path)
    with Worker(quiet=True) as worker:
        declaration = declaration_in(worker, file, LARGE_FACTOR * timeout)
        quantities, lookalikes = (
            list(dict.fromkeys(map(QUANTITY.__getitem__, declaration.functions))),
            declaration.lookalikes,
        )
        scope = next(iter(declaration.functions.values()))
        cases = catalogue(scope.families, end=scope.end, missing=scope.missing, seed=seed)
        trials = list(_trials(file, worker, timeout, quantities, cases))
        groups = by_cause(trials)
        contestant = Contestant(file, worker, LARGE_FACTOR * timeout)
        findings = [_finding(contestant, *group, SHRINK_SECONDS / len(groups)) for group in groups]
    return Check(quantities, lookalikes, trials, findings)


def _trials(file: File, worker: Worker, timeout: float, quantities: list[str], cases: list[Case]) -> Iterator[Trial]:
    lives = dict.fromkeys(quantities, MOST_CRASHES)
    for case in tqdm(cases, unit="case", delay=2, leave=False, disable=None):
        truth = Truth(case.model, case.data)
        contestant = Contestant(file, worker, timeout * (LARGE_FACTOR if case.kind.group in ("long", "wide") else 1))
        for quantity in (name for name in quantities if name in case.kind.quantities and not truth.doubt(name)):
            if lives[quantity] <= 0:
                skipped = Verdict(NOT_JUDGED, detail="it hung or crashed earlier", backend=file.name, quantity=quantity)
                yield Trial(case, truth, skipped, None)
                continue
            verdict, answer = contestant.trial(quantity, truth)
            lives[quantity] -= MOST_CRASHES if verdict.verdict == TIMED_OUT else not worker.running
            yield Trial(case, truth, verdict, answer)


def _finding(contestant: Contestant, cause: str, failures: list[Trial], seconds: float) -> Finding:
    first = failures[0]
    truth, verdict = shrink(contestant, first.truth, first.verdict, seconds)
    return Finding(failures, cause, verdict, source(truth), script(contestant, truth, verdict))
