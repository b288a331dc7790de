"""Counts that are Poisson and independent given the state."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Matrix, OutCube, OutMatrix, OutVector, Vector
from hmmlab.jit import helper, kernel, summing_kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import CHUNK, as_features, by_column, refuse, require_observed
from hmmlab.model.emissions.moments import sums_about
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules

LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


class Poisson(Frozen, Emissions):
    """`rates` is (K,), or (K, D) for D independent counts."""

    family = "poisson"
    parameter_names = ("rates",)
    rates: Floats

    def __init__(self, rates: ArrayLike) -> None:
        means = checks.non_negative("rates", rates, 1, 2)
        self._set(rates=means, n_features=means[0].size)

    @classmethod
    def from_data(cls, x: Array, n_states: int) -> Self:
        return cls(np.resize(np.nanmean(require_observed(as_counts(x)), axis=0), (n_states, *x.shape[1:])))

    def encode(self, x: Array) -> Floats:
        return as_counts(x, self.n_features)

    def coordinates(self, x: Array) -> Floats:
        return np.asarray(np.sqrt(x))  # Which gives all rates about the same spread.

    def log_density(self, x: Array) -> Floats:
        logs = np.zeros((len(self.rates), len(x)))
        _add_log_density(by_column(x), self.rates.reshape(-1, self.n_features), LOG_FACTORIALS, np.empty(CHUNK), logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Floats:
        return weighted_sums(x, weights)

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        weight, total = statistics.reshape(2, *self.rates.shape)
        if prior := rules.priors.get("rates"):
            weight, total = weight + prior.weight, total + prior.weight * prior.centre
        rates = np.divide(total, weight, out=self.rates.copy(), where=weight >= NO_DATA)
        return self.unchecked(rates=rules.keep_frozen("rates", self.rates, rates))

    def log_prior(self, rules: Rules) -> float:
        if not (prior := rules.priors.get("rates")):
            return 0.0
        return weighted_logs(prior.weight * prior.centre, self.rates) - float((prior.weight * self.rates).sum())

    def expected(self) -> Floats:
        return self.rates

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return np.asarray(rng.poisson(self.rates[states]))


def as_counts(x: Array, n_features: int | None = None) -> Floats:
    """(T, D) whole numbers from 0 up, or NaN."""
    rows = as_features(x, n_features)
    if _any_not_count(rows.ravel()):
        refuse(rows, (rows < 0) | (rows > np.floor(rows)), "is not a count, a whole number from 0 up")
    return rows


def weighted_logs(weights: Floats, values: Floats) -> float:
    """The sum of weights times logs of values, in which 0 log 0 is 0."""
    with np.errstate(divide="ignore"):
        return float(weights[weights > 0] @ np.log(values[weights > 0]))


def weighted_sums(x: Floats, weights: Floats) -> Floats:
    """(2, K, D): the weight and the weighted sum of each feature's observed values."""
    sums = np.empty((2, weights.shape[1], x.shape[1]))
    _weighted_sums(by_column(x), by_column(weights), sums)
    return sums


@kernel
def _any_not_count(values: Vector) -> bool:
    found = False
    for t in range(len(values)):
        found |= (values[t] < 0) | (values[t] > np.floor(values[t]))
    return found


@kernel
def _add_log_density(
    columns: Matrix, rates: Matrix, log_factorials: Vector, factorials: OutVector, logs: OutMatrix
) -> None:
    limit = float(len(log_factorials))
    for begin in range(0, columns.shape[1], CHUNK):
        for d in range(len(columns)):
            counts, any_large = columns[d, begin : begin + CHUNK], False
            for t in range(len(counts)):
                any_large |= counts[t] >= limit
                factorials[t] = log_factorials[np.uintp(np.int32(counts[t] if counts[t] < limit else 0.0))]
            for i in range(len(rates)):
                rate, log_rate, out = rates[i, d], np.log(rates[i, d]), logs[i, begin:]
                for t in range(len(counts)):
                    term = (counts[t] * log_rate if counts[t] > 0 else 0.0) - rate - factorials[t]
                    out[t] += term if counts[t] < limit else 0.0
                for t in range(len(counts) if any_large else 0):
                    if counts[t] >= limit:
                        out[t] += stirling(counts[t], rate, log_rate)


@helper
def stirling(count: float, rate: float, log_rate: float) -> float:
    """The log-probability of a large count, with the large terms cancelled on paper and not in floating point."""
    excess, inverse = rate - count, 1 / count
    log_ratio = np.log1p(excess * inverse) if rate > count / 2 else log_rate - np.log(count)
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260))
    return float(count * log_ratio - excess - 0.5 * np.log(2 * np.pi * count) - series)


@summing_kernel
def _weighted_sums(columns: Matrix, weights: Matrix, sums: OutCube) -> None:
    for i in range(len(weights)):
        for d in range(len(columns)):
            sums[0, i, d], sums[1, i, d], _ = sums_about(0.0, columns[d], weights[i])
