"""How often each of M outcomes came up in a step's trials."""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask, Matrix, OutMatrix, Vector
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
        logs = np.empty((self.n_states, len(x)))
        _log_density(by_column(x), self.probs, self.n_trials or 0, LOG_FACTORIALS, np.zeros((2, len(x))), logs)
        if np.isnan(x).any():
            steps, _, trials, mass = self._gaps(x)
            with np.errstate(divide="ignore"):
                # Without n_trials, a mass of 0 has already made the step impossible.
                terms = np.log(mass) if self.n_trials else -np.log(np.where(mass > 0, mass, 1.0))
            logs[:, steps] += trials * terms
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Floats:
        counts: Floats = weighted_sums(x, weights)[1]
        if np.isnan(x).any():
            steps, missing, trials, mass = self._gaps(x)
            counts += self.probs * (weights[steps].T * trials / np.where(mass > 0, mass, 1.0) @ missing)
        return counts

    def _gaps(self, x: Floats) -> tuple[Ints, Mask, Floats, Floats]:
        """The G steps at which missing counts matter, their (G, M) gaps, and (G,) trials with their (K, G) mass.

        These are the trials that fell on missing outcomes if `n_trials` tells, else those on the observed ones.
        """
        missing, seen = np.isnan(x), np.nansum(x, axis=1)
        trials = self.n_trials - seen if self.n_trials else seen
        steps = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1) & (trials > 0))
        gaps = missing[steps]
        return steps, gaps, trials[steps], self.probs @ (gaps if self.n_trials else ~gaps).T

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
def _log_factorial(count: float, table: Vector) -> float:
    return table[int(count)] if count < len(table) else math.lgamma(count + 1)


@helper
def _as_poissons(columns: Matrix, t: int, total: float, probs: Vector, table: Vector) -> float:
    """A complete step as independent Poisson counts given their total, in which no large terms cancel."""
    log_density = -stirling(total, total, np.log(total))
    for m in range(len(probs)):
        count, rate = columns[m, t], total * probs[m]
        if count >= len(table):
            log_density += stirling(count, rate, np.log(rate))
        else:
            log_density += (count * np.log(rate) if count > 0 else 0.0) - rate - table[int(count)]
    return log_density


@kernel
def _log_density(
    columns: Matrix, probs: Matrix, n_trials: int, table: Vector, work: OutMatrix, logs: OutMatrix
) -> None:
    """Of the observed counts, with the trials that are left as one more outcome of probability 1."""
    totals, orders = work[0], work[1]
    for m in range(len(columns)):
        for t in range(len(totals)):
            count = columns[m, t] if columns[m, t] > 0 else 0.0
            totals[t] += count
            orders[t] -= _log_factorial(count, table)
    for t in range(len(totals)):
        trials = max(totals[t], n_trials)
        orders[t] += _log_factorial(trials, table) - _log_factorial(trials - totals[t], table)
    for i in range(len(probs)):
        for t in range(len(totals)):
            logs[i, t] = orders[t]
        for m in range(len(columns)):
            log_prob = np.log(probs[i, m])
            for t in range(len(totals)):
                logs[i, t] += columns[m, t] * log_prob if columns[m, t] > 0 else 0.0
    for t in range(len(totals)):
        complete = totals[t] >= MANY_TRIALS
        for m in range(len(columns) if complete else 0):
            complete &= not math.isnan(columns[m, t])
        for i in range(len(probs) if complete else 0):
            logs[i, t] = _as_poissons(columns, t, totals[t], probs[i], table)
