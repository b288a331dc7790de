"""How often each of M outcomes came up in a step's trials."""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Matrix, OutMatrix, Vector
from hmmlab.buffers import aligned
from hmmlab.errors import HMMError, ObservationError, UnsupportedError
from hmmlab.jit import helper, kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import by_column, require_observed
from hmmlab.model.emissions.poisson import LOG_FACTORIALS, as_counts, stirling, weighted_sums
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import Rules

MANY_TRIALS = 2000
"""From here on, the difference of log-factorials would lose more than four digits."""


class Multinomial(Frozen, Emissions):
    """`probs[i, m]` is P(outcome m | state i) in one trial, and data are (T, M) counts.

    With `n_trials`, every step has so many trials, and missing counts share those that are left. Without, a step
    is scored given the total of its observed counts.
    """

    family = "multinomial"
    parameter_names = ("probs",)
    setting_names = ("n_trials",)
    fills_gaps = True
    probs: Floats
    n_trials: int | None

    def __init__(self, probs: ArrayLike, n_trials: int | None = None) -> None:
        table = checks.distributions("probs", probs, 2)
        trials = None if n_trials is None else checks.whole_number("n_trials", n_trials, 1)
        self._set(probs=table, n_trials=trials, n_features=table.shape[1])

    @classmethod
    def from_data(cls, x: Array, n_states: int, n_trials: int | Literal["auto"] | None = "auto") -> Self:
        """By default `n_trials` is the total of the complete steps, if they all have the same and no step has more."""
        rows = require_observed(as_counts(x))
        if rows.shape[1] < 2:
            raise HMMError(f"x has shape {x.shape}, but multinomial data have a column of counts for each outcome")
        if n_trials == "auto":
            totals, most = rows.sum(axis=1), np.nansum(rows, axis=1).max()
            n_trials = int(most) if most and set(totals[totals == totals].tolist()) == {most} else None
        counts = np.nansum(rows, axis=0) + 1
        return cls(np.tile(counts / counts.sum(), (n_states, 1)), n_trials)

    def encode(self, x: Array) -> Floats:
        rows = as_counts(x, self.n_features)
        if self.n_trials is not None:
            totals = np.einsum("tm->t", rows)
            odd = np.flatnonzero(totals != self.n_trials)
            seen = np.nansum(rows[odd], axis=1)
            if (bad := (seen > self.n_trials) | (seen == totals[odd])).any():
                cause = f"the counts sum to {seen[bad][0]:.0f}, but n_trials is {self.n_trials}"
                raise ObservationError(cause, int(odd[bad][0]))
        return rows

    def coordinates(self, x: Array) -> Floats:
        totals = np.nansum(x, axis=1, keepdims=True)
        return np.asarray(np.sqrt(x / np.where(totals > 0, totals, np.nan)))

    def log_density(self, x: Array) -> Floats:
        logs = aligned(self.n_states, len(x))
        _log_density(by_column(x), self.probs, self.n_trials or 0, LOG_FACTORIALS, np.zeros((3, len(x))), logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Floats:
        counts: Floats = weighted_sums(x, weights)[1]
        if np.isnan(x).any():
            counts += self._in_gaps(x, weights)
        return counts

    def _in_gaps(self, x: Floats, weights: Floats) -> Floats:
        """(K, M) expected counts, from the trials that are left if `n_trials` tells, else from the observed ones."""
        missing, seen = np.isnan(x), np.nansum(x, axis=1)
        trials = self.n_trials - seen if self.n_trials else seen
        steps = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1) & (trials > 0))
        gaps = missing[steps]
        mass = self.probs @ (gaps if self.n_trials else ~gaps).T
        return np.asarray(self.probs * (weights[steps].T * trials[steps] / np.where(mass > 0, mass, 1.0) @ gaps))

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        return self.unchecked(probs=rules.rows("probs", statistics, self.probs))

    def log_prior(self, rules: Rules) -> float:
        return rules.log_dirichlet("probs", self.probs)

    def expected(self) -> Floats:
        return self.probs * (self.n_trials or 1)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        if self.n_trials is None:
            raise UnsupportedError("sampling needs the trials of a step: hl.Multinomial(probs, n_trials)")
        return rng.multinomial(self.n_trials, self.probs[states])


@helper
def _poisson(count: float, rate: float, table: Vector) -> float:
    if count >= len(table):
        return stirling(count, rate, np.log(rate))
    return float((count * np.log(rate) if count > 0 else 0.0) - rate - table[int(count)])


@helper
def _as_poissons(columns: Matrix, t: int, seen: float, n_trials: int, probs: Vector, table: Vector) -> float:
    """A step as independent Poisson counts given their total, in which no large terms cancel."""
    gaps, observed, rest = 0, 0.0, 0.0
    for m in range(len(probs)):
        if math.isnan(columns[m, t]):
            gaps, rest = gaps + 1, rest + probs[m]
        else:
            observed += probs[m]
    if gaps == len(probs):
        return 0.0
    total, mass = max(seen, n_trials), observed if observed > 0 and not n_trials else 1.0
    log_density = (_poisson(total - seen, total * rest, table) if n_trials else 0.0) - _poisson(total, total, table)
    for m in range(len(probs)):
        if not math.isnan(columns[m, t]):
            log_density += _poisson(columns[m, t], total * (probs[m] / mass), table)
    return log_density


@helper
def _log_factorial(count: float, table: Vector) -> float:
    return table[int(count)] if count < len(table) else math.lgamma(count + 1)


@kernel
def _log_density(
    columns: Matrix, probs: Matrix, n_trials: int, table: Vector, work: OutMatrix, logs: OutMatrix
) -> None:
    """By the plain formula, and then again for the steps with gaps or many trials."""
    totals, orders, gaps = work[0], work[1], work[2]
    for m in range(len(columns)):
        for t in range(len(totals)):
            count = columns[m, t] if columns[m, t] > 0 else 0.0
            totals[t] += count
            orders[t] -= _log_factorial(count, table)
            gaps[t] += math.isnan(columns[m, t])
    for t in range(len(totals)):
        orders[t] += _log_factorial(totals[t], table)
    for i in range(len(probs)):
        for t in range(len(totals)):
            logs[i, t] = orders[t]
        for m in range(len(columns)):
            log_prob = np.log(probs[i, m])
            for t in range(len(totals)):
                logs[i, t] += columns[m, t] * log_prob if columns[m, t] > 0 else 0.0
    for t in range(len(totals)):
        for i in range(len(probs) if gaps[t] or totals[t] >= MANY_TRIALS else 0):
            logs[i, t] = _as_poissons(columns, t, totals[t], n_trials, probs[i], table)
