"""The catalogue as parametrised tests for another project's suite. docs/check.md shows how."""

import unittest
from dataclasses import dataclass
from typing import Any

from hmmlab.referee.cases import Case
from hmmlab.referee.checking import questions
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import QUANTITY
from hmmlab.referee.reproduction import source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.submission import as_submission
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import FLOAT32_ONLY, MISSING, NOT_JUDGED, UNSUPPORTED

SHRINK_SECONDS = 0.5


@dataclass(frozen=True)
class Examination:
    """One function on one case. Call it to pass, fail or skip a test."""

    contestant: Contestant
    function: str
    case: Case

    @property
    def quantity(self) -> str:
        return QUANTITY[self.function]

    def __call__(self) -> None:
        __tracebackhide__ = True
        truth = Truth(self.case.model, self.case.data)
        if doubt := truth.doubt(self.quantity):
            raise unittest.SkipTest(doubt)
        verdict = self.contestant.trial(self.quantity, truth)[0]
        if verdict.verdict in (MISSING, UNSUPPORTED, NOT_JUDGED):
            raise unittest.SkipTest(verdict.detail)
        if verdict.verdict == FLOAT32_ONLY:
            raise AssertionError(f"{self} is right to float32 and no further. If that is meant, declare its precision")
        if not verdict.right:
            truth, verdict = shrink(self.contestant, truth, verdict, SHRINK_SECONDS)
            raise AssertionError(f"{self} ({self.case.kind.about})\n{verdict.verdict}: {verdict.note}\n{source(truth)}")

    def __repr__(self) -> str:
        return f"{self.function}/{self.case.name}"


def examinations(subject: object, *, seed: int = 0, **scope: Any) -> list[Examination]:
    """`subject` is a file, module or object with the functions that `hmmlab check` takes, a backend, or its name.

    Functions get the cases that they declare and a backend gets all, unless `families`, `end` or `missing` are given.
    """
    submission, found = as_submission(subject, **scope), []
    for batch, functions in submission.declaration().rounds().items():
        asked = questions(functions, seed)
        # Tests run in any order, so the case that shows the precision is named.
        first = Truth(asked[0][0].model, asked[0][0].data)
        contestant = Contestant(submission.with_options(batch=batch), first=first)
        found += [Examination(contestant, name, case) for own in functions for case, name in asked if name == own]
    return found
