"""How far a correct program may be from the exact answer, in each precision. docs/referee.md gives the derivation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.errors import HMMError
from hmmlab.referee.distributions import cancelled

if TYPE_CHECKING:
    from hmmlab.referee.truth import Truth

VACUOUS = 0.01
"""To be within this of a probability, or of a path's score, is no agreement."""


@dataclass(frozen=True)
class Precision:
    name: str
    per_term: float
    """Roundings allowed in each log-probability."""
    per_step: float
    """Roundings of the running total at each step. They can all fall the same way."""
    per_cancelled: float
    """Roundings of the large terms that cancel inside a density."""
    loosest: float
    """Length alone never excuses a larger error in a probability."""
    zero: float
    """What a learned probability of 0 may come back as: far below any floor that changes a result."""
    not_zero: float
    """A learned probability above this may not come back as 0, from which no update would ever raise it."""

    @property
    def eps(self) -> float:
        return float(np.finfo(self.name).eps)

    @property
    def rounded_zero(self) -> float:
        """What a posterior of 0 may come back as."""
        return 64 * self.eps


FLOAT64 = Precision("float64", per_term=4096, per_step=4, per_cancelled=16, loosest=1e-6, zero=1e-250, not_zero=1e-100)
FLOAT32 = Precision("float32", per_term=8, per_step=1.5, per_cancelled=2, loosest=np.inf, zero=1e-30, not_zero=1e-12)


def precision_named(name: object) -> Precision:
    for precision in FLOAT32, FLOAT64:
        if name == precision.name:
            return precision
    raise HMMError(f'precision must be "float32" or "float64", not {name!r}')


def allowances(truth: "Truth", precision: Precision = FLOAT64) -> tuple[Floats, Floats]:
    """(N,) each: the absolute error allowed in each sequence's log-probabilities, and in its probabilities."""
    data, steps = truth.data, truth.data.lengths

    def total(table: Floats) -> Floats:
        return np.add.reduceat(expected(truth, table), data.offsets[:-1])

    # The absolute log-probabilities along a typical path, of emissions and then of transitions.
    running = total(abs(truth.table)) + abs(np.nan_to_num(truth.scores, neginf=0.0) - total(truth.table))
    terms = running + steps * (np.log(truth.model.n_states) + data.values[0].size)
    densities = precision.per_cancelled * total(cancelled(truth.model.emissions, data.values))
    logs = precision.eps * (precision.per_term * terms + precision.per_step * steps * running + densities)
    whatever_the_length = precision.eps * (precision.per_cancelled * terms + densities)
    with np.errstate(over="ignore"):
        return logs, np.expm1(np.minimum(logs, np.maximum(precision.loosest, whatever_the_length)))


def state_shares(truth: "Truth") -> Floats:
    """(T, K): each step's share of a state's expected count."""
    return np.asarray(truth.posteriors / np.maximum(truth.posteriors.sum(axis=0), np.finfo(np.float64).tiny))


def update_rounding(truth: "Truth", precision: Precision) -> Floats:
    """(K,): how far rounding the updated emissions may shift the mean log density of each state's data."""
    assert truth.updated is not None
    shares, sizes = state_shares(truth), cancelled(truth.updated.emissions, truth.data.values)
    return np.asarray(precision.per_cancelled * precision.eps * (shares * np.where(shares > 0, sizes, 0)).sum(axis=0))


def expected(truth: "Truth", table: Floats) -> Floats:
    """(T,): the mean of each row of a (T, K) table under the posteriors. A state of probability 0 adds nothing."""
    return np.asarray(np.einsum("tk,tk->t", truth.posteriors, np.where(truth.posteriors > 0, table, 0.0)))
