"""The catalogue as parametrised tests for another project's suite. docs/check.md shows how."""

import unittest
from dataclasses import dataclass
from typing import Any

from hmmlab.backend import get_backend
from hmmlab.referee.cases import Case
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import QUANTITY, SINGLE
from hmmlab.referee.outside import Submission
from hmmlab.referee.reproduction import source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.submission import Functions, wrapped
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import MISSING, UNSUPPORTED

SHRINK_SECONDS = 0.5


@dataclass(frozen=True)
class Examination:
    """One quantity on one case. Call it to pass, fail or skip a test."""

    contestant: Contestant
    quantity: str
    case: Case

    def __call__(self) -> None:
        __tracebackhide__ = True
        truth = Truth(self.case.model, self.case.data)
        if doubt := truth.doubt(self.quantity):
            raise unittest.SkipTest(doubt)
        verdict = self.contestant.trial(self.quantity, truth)[0]
        if verdict.verdict in (MISSING, UNSUPPORTED):
            raise unittest.SkipTest(verdict.detail)
        if not verdict.right:
            truth, verdict = shrink(self.contestant, truth, verdict, SHRINK_SECONDS)
            raise AssertionError(f"{self} ({self.case.kind.about})\n{verdict.verdict}: {verdict.note}\n{source(truth)}")

    def __repr__(self) -> str:
        return f"{SINGLE[self.quantity]}/{self.case.name}"


def examinations(subject: object, **scope: Any) -> list[Examination]:
    """`subject` is a module or object with the functions that `hmmlab check` takes, a backend, or a backend's name.

    `scope` holds keywords of `catalogue`. By default functions get what they declare, and a backend gets everything.
    """
    seed = scope.pop("seed", 0)
    backend = wrapped(subject)
    backend = backend if isinstance(backend, Submission) else Functions(get_backend(backend))
    backend = backend.with_options(**scope)
    contestant = Contestant(backend)
    return [
        Examination(contestant, QUANTITY[name], case)
        for name, own in backend.declaration().functions.items()
        for case in catalogue(own.families, end=own.end, missing=own.missing, seed=seed)
        if QUANTITY[name] in case.kind.quantities
    ]
