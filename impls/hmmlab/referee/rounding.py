"""How far a correct float64 program may be from the exact answer. docs/referee.md gives the derivation."""

from typing import TYPE_CHECKING

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.referee.distributions import cancelled

if TYPE_CHECKING:
    from hmmlab.referee.truth import Truth

EPS = float(np.finfo(np.float64).eps)
PER_TERM = 4096
"""Roundings allowed in each log-probability: it must hold 12 digits. One float32 rounding is 2^28 of them."""
PER_STEP = 4
"""Roundings of the running total at each step. They can all fall the same way."""
PER_CANCELLED = 16
"""Roundings of the large terms that cancel inside a density."""
LOOSEST = 1e-6
"""Length alone never excuses a larger error in a probability."""
ZERO = 1e-250
"""What a learned probability of 0 may come back as: far below any floor that changes a result."""
NOT_ZERO = 1e-100
"""A learned probability above this may not come back as 0, from which no update would ever raise it."""
ROUNDED_ZERO = 64 * EPS
"""What a posterior of 0 may come back as."""


def allowances(truth: "Truth") -> tuple[Floats, Floats]:
    """(N,) each: the absolute error allowed in each sequence's log-probabilities, and in its probabilities."""
    model, data, scores, posteriors = truth.model, truth.data, np.nan_to_num(truth.scores, neginf=0.0), truth.posteriors

    def expected(table: Floats) -> Floats:
        terms = posteriors * np.where(posteriors > 0, table, 0.0)
        return np.add.reduceat(terms.sum(axis=1), data.offsets[:-1])

    table, steps = truth.table, data.lengths
    # Size: the absolute log-probabilities along a typical path, of emissions and then of moves.
    moves = abs(scores - expected(table)) + steps * np.log(model.n_states)
    size = expected(abs(table)) + moves + steps * data.values[0].size
    in_densities = PER_CANCELLED * expected(cancelled(model.emissions, data.values))
    logs = EPS * ((PER_TERM + PER_STEP * steps) * size + in_densities)
    return logs, np.minimum(logs, np.maximum(LOOSEST, EPS * (PER_CANCELLED * size + in_densities)))
