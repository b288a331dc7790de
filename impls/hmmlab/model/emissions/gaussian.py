"""Normally distributed features that are independent given the state."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask, Matrix, OutCube, OutMatrix, Vector
from hmmlab.buffers import aligned
from hmmlab.errors import HMMError
from hmmlab.jit import kernel, summing_kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import CHUNK, as_features, by_column, require_observed
from hmmlab.model.emissions.floors import variance_floor
from hmmlab.model.emissions.moments import Moments, weighted_moments
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules

LOG_2PI = math.log(2 * math.pi)


class Gaussian(Frozen, Emissions):
    """`means` and `variances` are both (K,), or (K, D) for D independent features.

    If `tied`, all states share their variances; if `spherical`, all features of a state share one. What is
    shared may be given once, and reads back in the shape of `means`.
    """

    family = "gaussian"
    parameter_names = ("means", "variances")
    setting_names = ("tied", "spherical")
    means: Floats
    variances: Floats
    tied: bool
    spherical: bool
    groups: int = 1
    """If `tied`, the runs of states that each share variances. A mixture has a run for each of its own states."""

    def __init__(self, means: ArrayLike, variances: ArrayLike, *, tied: bool = False, spherical: bool = False) -> None:
        centres, spreads = checks.numbers("means", means, 1, 2), checks.numbers("variances", variances, 0, 1, 2)
        checks.require("variances", spreads, spreads > 0, "must be above 0")
        tied, spherical = flag("tied", tied), flag("spherical", spherical)
        if (tied or spherical) and spreads.shape == centres.shape[tied : 2 - spherical]:
            spreads = np.resize(spreads, centres.shape) if tied else spreads.repeat(centres[0].size)
            spreads = spreads.reshape(centres.shape)
        checks.require_shape("variances", spreads, centres.shape, "means")
        if tied:
            checks.require("variances", spreads, spreads == spreads[0], "must be the same in all states if tied")
        if spherical and spreads.ndim == 2:
            checks.require("variances", spreads, spreads == spreads[:, :1], "must equal its row if spherical")
        self._set(means=centres, variances=spreads, n_features=centres[0].size, tied=tied, spherical=spherical)

    @classmethod
    def from_data(cls, x: Array, n_states: int, *, tied: bool = False, spherical: bool = False) -> Self:
        rows = require_observed(as_features(x))
        moments, shape = moments_by_state(rows, np.ones((len(rows), 1))), (n_states, *x.shape[1:])
        variances = np.maximum(moments.scatter / moments.weight, variance_floor(rows))
        variances = np.resize(variances.mean() if spherical else variances, shape)
        return cls(np.resize(moments.mean, shape), variances, tied=tied, spherical=spherical)

    def encode(self, x: Array) -> Floats:
        return as_features(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        logs, constants = aligned(len(self.means), len(x)), np.empty((2, self.means.size))
        _log_density(by_column(x), self.means.ravel(), self.variances.ravel(), constants, logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Moments:
        return moments_by_state(x, weights)

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        shape, flat = self.means.shape, statistics.mean.shape
        means, old = statistics.best_means(self.means.reshape(flat), rules), self.variances.reshape(flat)
        if "means" in rules.frozen:
            means = np.where(rules.frozen["means"].reshape(flat), self.means.reshape(flat), means)
        scatter, weight = map(self._pooled, statistics.evidence("variances", means, rules))
        variances = np.empty(flat)
        _floored_ratio(scatter, weight, old, rules.floor, variances)
        if "variances" in rules.frozen:
            variances = np.where(self._pooled(rules.frozen["variances"].reshape(flat)), old, variances)
        return self.unchecked(means=means.reshape(shape), variances=variances.reshape(shape))

    def _pooled(self, values: Array) -> Array:
        """(K, D): each entry summed with those that share its variance."""
        if self.spherical:
            values = values.sum(axis=1, keepdims=True).repeat(self.n_features, axis=1)
        return pooled(values, self.groups) if self.tied else values

    def _count_free(self, name: str, free: Mask) -> int:
        if name == "means":
            return int(free.sum())
        free = free.reshape(-1, self.n_features)
        return round(float(np.sum((self._pooled(~free) == 0) / self._pooled(np.ones(free.shape)))))

    def log_prior(self, rules: Rules) -> float:
        total = 0.0
        if prior := rules.priors.get("means"):
            total += (prior.weight * (self.means - prior.centre) ** 2 / self.variances).sum()
        if prior := rules.priors.get("variances"):
            total += (prior.weight * (np.log(self.variances) + prior.centre / self.variances)).sum()
        return float(-total / 2)

    def expected(self) -> Floats:
        return self.means

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.normal(self.means[states], np.sqrt(self.variances)[states])

    def floor(self, x: Array) -> Floats:
        floors = variance_floor(x)
        return np.full_like(floors, floors.min()) if self.spherical else floors

    def floors_hit(self, rules: Rules) -> Ints:
        return np.asarray((self.variances.reshape(len(self.means), -1) <= rules.floor).sum(axis=1))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise HMMError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def pooled(values: Array, groups: int) -> Array:
    """Each state's entry replaced by the sum over its run of states."""
    sums: Array = values.reshape(groups, -1, *values.shape[1:]).sum(axis=1)
    return sums.repeat(len(values) // groups, axis=0)


def moments_by_state(x: Floats, weights: Floats) -> Moments:
    moments = np.empty((3, weights.shape[1], x.shape[1]))
    _moments(by_column(x), by_column(weights), moments)
    return Moments(moments[0], moments[1], moments[2])


@kernel
def _log_density(columns: Matrix, means: Vector, variances: Vector, constants: OutMatrix, logs: OutMatrix) -> None:
    scales, peaks = constants[0], constants[1]
    for n in range(len(means)):
        scales[n], peaks[n] = math.sqrt(0.5) / math.sqrt(variances[n]), -0.5 * (LOG_2PI + math.log(variances[n]))
    for begin in range(0, columns.shape[1], CHUNK):
        for i in range(len(logs)):
            out = logs[i, begin : begin + CHUNK]
            for t in range(len(out)):
                out[t] = 0.0
            for d in range(len(columns)):
                n, values = i * len(columns) + d, columns[d, begin:]
                mean, scale, peak = means[n], scales[n], peaks[n]
                for t in range(len(out)):
                    z = (values[t] - mean) * scale
                    out[t] += peak - z * z if z == z else 0.0


@kernel
def _floored_ratio(scatter: Matrix, weight: Matrix, old: Matrix, floor: Vector, new: OutMatrix) -> None:
    """A starting variance below the floor is not raised to it, which would lower the likelihood."""
    for i in range(len(old)):
        for d in range(len(floor)):
            ratio = scatter[i, d] / weight[i, d] if weight[i, d] >= NO_DATA else old[i, d]
            new[i, d] = max(ratio, min(old[i, d], floor[d]))


@summing_kernel
def _moments(columns: Matrix, weights: Matrix, moments: OutCube) -> None:
    for i in range(len(weights)):
        for d in range(len(columns)):
            moments[0, i, d], moments[1, i, d], moments[2, i, d] = weighted_moments(columns[d], weights[i])
