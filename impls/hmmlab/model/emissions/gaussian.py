"""Normally distributed features that are independent given the state."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask, Matrix, OutCube, OutMatrix
from hmmlab.jit import kernel, summing_kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features, by_column
from hmmlab.model.emissions.moments import Moments, variance_floor, weighted_moments
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules

LOG_2PI = math.log(2 * math.pi)


class Gaussian(Frozen, Emissions):
    """`means` and `variances` are both (K,), or (K, D) for D independent features."""

    family = "gaussian"
    parameter_names = ("means", "variances")
    means: Floats
    variances: Floats
    n_features: int

    def __init__(self, means: ArrayLike, variances: ArrayLike) -> None:
        centres, spreads = checks.numbers("means", means, 1, 2), checks.numbers("variances", variances, 1, 2)
        checks.require_shape("variances", spreads, centres.shape, "means")
        checks.require("variances", spreads, spreads > 0, "must be above 0")
        self._set(means=centres, variances=spreads, n_features=centres[0].size)

    def encode(self, x: Array) -> Floats:
        return as_features(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        logs, shape = np.zeros((len(self.means), len(x))), (-1, self.n_features)
        _add_log_density(by_column(x), self.means.reshape(shape), self.variances.reshape(shape), logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Moments:
        moments = np.empty((3, len(self.means), self.n_features))
        _moments(by_column(x), by_column(weights), moments)
        return Moments(moments[0], moments[1], moments[2])

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        shape = self.means.shape
        weight = statistics.weight.reshape(shape)
        seen = weight >= NO_DATA
        means = rules.keep_frozen("means", self.means, np.where(seen, statistics.mean.reshape(shape), self.means))
        scatter = statistics.scatter
        if "means" in rules.frozen:
            scatter = statistics.scatter_about(means.reshape(scatter.shape))
        variances = np.divide(scatter.reshape(shape), weight, out=self.variances.copy(), where=seen)
        # A starting variance below the floor is not raised to it, which would lower the likelihood.
        variances = np.maximum(variances, np.minimum(self.variances, rules.floor))
        return self.unchecked(means=means, variances=rules.keep_frozen("variances", self.variances, variances))

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        return rng.normal(self.means[states], np.sqrt(self.variances)[states])

    def floor(self, x: Array) -> Floats:
        return variance_floor(x)

    def on_floor(self, rules: Rules) -> Mask:
        return np.asarray((self.variances.reshape(len(self.means), -1) <= rules.floor).any(axis=1))


@kernel
def _add_log_density(columns: Matrix, means: Matrix, variances: Matrix, logs: OutMatrix) -> None:
    for i in range(len(means)):
        for d in range(len(columns)):
            mean, scale = means[i, d], math.sqrt(0.5) / math.sqrt(variances[i, d])
            peak = -0.5 * (LOG_2PI + math.log(variances[i, d]))
            for t in range(columns.shape[1]):
                z = (columns[d, t] - mean) * scale
                logs[i, t] += peak - z * z if z == z else 0.0


@summing_kernel
def _moments(columns: Matrix, weights: Matrix, moments: OutCube) -> None:
    for i in range(len(weights)):
        for d in range(len(columns)):
            moments[0, i, d], moments[1, i, d], moments[2, i, d] = weighted_moments(columns[d], weights[i])
