"""At which precision a backend is judged: the one that it declares, or else the one that it shows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hmmlab.referee.float32 import beyond_float32, is_float32
from hmmlab.referee.judging import judge
from hmmlab.referee.rounding import FLOAT32, FLOAT64, Precision, allowances, update_rounding
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import FLOAT32_ONLY, INVALID, NOT_JUDGED, RAISED, Verdict

NUMERIC = ("log-likelihood", "posteriors")
"""The quantities whose numbers reach us as they were computed."""


def graded(quantity: str, truth: Truth, outcome: Any, precision: Precision) -> Verdict:
    """`outcome` is an answer, or the verdict on a call that gave none."""
    if isinstance(outcome, Verdict) and not outcome.failed:
        verdict = outcome
    elif precision is FLOAT32 and (reason := beyond_float32(truth)):
        verdict = Verdict(NOT_JUDGED, detail=reason)
    elif not isinstance(outcome, Verdict):
        verdict = judge(quantity, truth, outcome, precision)
    elif quantity == "em" and _rounding_explains(outcome, truth, precision):
        verdict = Verdict(NOT_JUDGED, np.inf, detail=f"{precision.name} rounding alone could make its update invalid")
    else:
        verdict = outcome
    return replace(verdict, precision=precision.name)


def _rounding_explains(failure: Verdict, truth: Truth, precision: Precision) -> bool:
    """Whether the right update has a covariance that is singular to this precision, or a sum may be that far from 1."""
    if failure.verdict in (INVALID, RAISED) and update_rounding(truth, precision).max() > 1:
        return True
    drift = allowances(truth, replace(precision, per_cancelled=0))[1].max()  # Both passes share one table.
    return bool(failure.verdict == INVALID and (failure.error or 0) < np.log1p(drift))


class _Shown(NamedTuple):
    float32: bool
    """Whether the answer consists of float32 numbers."""
    excusable: bool
    """Whether float32 could be all that is amiss: it is not wrong there, and its numbers are not right to float64."""


class Undeclared:
    """Grades code that declares no precision, by what it shows on the question `first`.

    `ask` gets an outcome from it, and is used only where a verdict turns on what has not been seen yet.
    """

    def __init__(self, first: Truth, ask: Callable[[str, Truth], Any]) -> None:
        self._first, self._ask = first, ask
        self._seen: dict[str, _Shown] = {}
        self._falls_short = False

    def graded(self, quantity: str, truth: Truth, outcome: Any) -> Verdict:
        double = graded(quantity, truth, outcome, FLOAT64)
        if truth is self._first and quantity not in self._seen:
            self._note(quantity, outcome, double)
        if any(shown.float32 for shown in self._seen.values()):
            return graded(quantity, truth, outcome, FLOAT32)
        if not double.failed or (single := graded(quantity, truth, outcome, FLOAT32)).failed:
            return double
        if any(self._shown(name).float32 for name in NUMERIC):
            return single
        # A path shows nothing of its arithmetic, so the other functions speak for it.
        if not all(self._shown(name).excusable for name in [quantity, *NUMERIC * (quantity == "viterbi")]):
            return double
        if single.right:
            self._falls_short = True
            return replace(double, verdict=FLOAT32_ONLY)
        return single if self._falls_short else double

    def _shown(self, quantity: str) -> _Shown:
        if quantity not in self._seen:
            outcome = Verdict(NOT_JUDGED) if self._first.doubt(quantity) else self._ask(quantity, self._first)
            self._note(quantity, outcome, graded(quantity, self._first, outcome, FLOAT64))
        return self._seen[quantity]

    def _note(self, quantity: str, outcome: Any, double: Verdict) -> None:
        exact = double.right and quantity != "viterbi"
        broken = double.failed and graded(quantity, self._first, outcome, FLOAT32).failed
        self._seen[quantity] = _Shown(quantity in NUMERIC and is_float32(outcome), not exact and not broken)
