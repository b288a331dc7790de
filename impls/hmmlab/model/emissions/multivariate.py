"""Normally distributed features with a full covariance matrix."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Cube, Floats, Ints, Mask, Matrix, OutCube, OutMatrix, Vector
from hmmlab.errors import HMMError
from hmmlab.jit import kernel, summing_kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features, by_column
from hmmlab.model.emissions.gaussian import LOG_2PI
from hmmlab.model.emissions.moments import Moments, variance_floor, weighted_moments
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules

CORRELATION_FLOOR = 1e-10
"""The smallest eigenvalue of a fitted correlation matrix; float64 holds six digits of it."""
CHUNK = 256
"""Steps whose deviations from a mean stay in the first-level cache."""


class MultivariateGaussian(Frozen, Emissions):
    """`means` is (K, D) and `covariances` is (K, D, D), symmetric and positive definite."""

    family = "multivariate-gaussian"
    parameter_names = ("means", "covariances")
    means: Floats
    covariances: Floats
    n_features: int

    def __init__(self, means: ArrayLike, covariances: ArrayLike) -> None:
        centres, matrices = checks.numbers("means", means, 2), checks.numbers("covariances", covariances, 3)
        checks.require_shape("covariances", matrices, (*centres.shape, centres.shape[1]), "means")
        for state, matrix in enumerate(matrices):
            try:
                np.linalg.cholesky(matrix)
            except np.linalg.LinAlgError:
                raise HMMError(f"covariances[{state}] is not positive definite") from None
        mirrored = matrices.swapaxes(1, 2)
        checks.require(
            "covariances", matrices, abs(matrices - mirrored) <= 1e-8 * _scales(matrices), "must be symmetric"
        )
        self._set(means=centres, covariances=(matrices + mirrored) / 2, n_features=centres.shape[1])

    def encode(self, x: Array) -> Floats:
        return as_features(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        if not np.isnan(x).any():
            return self._marginal_log_density(x, np.ones(self.n_features, bool))
        logs = np.zeros((len(x), self.n_states))
        for steps, seen in _patterns(x):
            logs[steps] = self._marginal_log_density(x[np.ix_(steps, seen)], seen)
        return logs

    def _marginal_log_density(self, x: Floats, seen: Mask) -> Floats:
        key = "all" if seen.all() else None  # Patterns can be as many as steps, so only this one is kept.
        if (terms := self.memo.get(key)) is None:
            roots = np.linalg.cholesky(self.covariances[:, seen][:, :, seen])
            diagonals = np.diagonal(roots, axis1=1, axis2=2)
            # Inverting with a unit diagonal keeps features in very different units accurate.
            whiten = np.linalg.inv(roots / diagonals[:, :, None]) / diagonals[:, None, :]
            peaks = -0.5 * seen.sum() * LOG_2PI - np.log(diagonals).sum(axis=1)
            terms = np.ascontiguousarray(self.means[:, seen]), np.ascontiguousarray(whiten), peaks
            if key:
                self.memo[key] = terms
        logs = np.empty((self.n_states, len(x)))
        _log_density(by_column(x), *terms, np.empty((x.shape[1] + 1, CHUNK)), logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Moments:
        if not np.isnan(x).any():
            return _complete_moments(x, weights)
        total = _complete_moments(x[:0], weights[:0])
        for steps, seen in _patterns(x):
            total += self._expected_moments(x[np.ix_(steps, seen)], weights[steps], seen)
        return total

    def _expected_moments(self, x: Floats, weights: Floats, seen: Mask) -> Moments:
        """Moments of all features, with the unseen ones regressed on the seen under the present model."""
        observed = _complete_moments(x, weights)
        across = self.covariances[:, seen]
        slopes = np.linalg.solve(across[:, :, seen], across)
        slopes[:, :, seen] = np.eye(seen.sum())
        mean = self.means + np.einsum("ks,ksd->kd", observed.mean - self.means[:, seen], slopes)
        mean[:, seen] = observed.mean
        unexplained = (self.covariances - across.swapaxes(1, 2) @ slopes) * np.outer(~seen, ~seen)
        weight = observed.weight[:, :1]
        scatter = slopes.swapaxes(1, 2) @ observed.scatter @ slopes + weight[:, :, None] * unexplained
        return Moments(weight.repeat(self.n_features, axis=1), mean, scatter)

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        seen = statistics.weight >= NO_DATA
        means = rules.keep_frozen("means", self.means, np.where(seen, statistics.mean, self.means))
        covariances = self.covariances.copy()
        used = seen[:, 0]
        scatter = statistics.scatter_about(means)[used] / statistics.weight[used, :1, None]
        covariances[used] = _floored((scatter + scatter.swapaxes(1, 2)) / 2, covariances[used], rules.floor)
        return self.unchecked(means=means, covariances=rules.keep_frozen("covariances", self.covariances, covariances))

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        x = rng.standard_normal((len(states), self.n_features))
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            steps = states == state
            x[steps] = x[steps] @ root.T + self.means[state]
        return x

    def floor(self, x: Array) -> Floats:
        return variance_floor(x)

    def on_floor(self, rules: Rules) -> Mask:
        narrow = (np.diagonal(self.covariances, axis1=1, axis2=2) <= 2 * rules.floor).any(axis=1)
        flat = np.linalg.eigvalsh(self.covariances / _scales(self.covariances))[:, 0] <= 2 * CORRELATION_FLOOR
        return np.asarray(narrow | flat)


def _scales(covariances: Floats) -> Floats:
    """What turns covariances into correlations."""
    deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return np.asarray(deviations[:, :, None] * deviations[:, None, :])


def _floored(sample: Floats, old: Floats, floor: Floats) -> Floats:
    """The `sample` covariances, with collapsed features and directions raised to their floors."""
    new, features = sample.copy(), np.arange(len(floor))
    new[:, features, features] = np.maximum(sample[:, features, features], floor)
    scales = _scales(new)
    for state in np.flatnonzero(np.linalg.eigvalsh(new / scales)[:, 0] < CORRELATION_FLOOR):
        values, vectors = np.linalg.eigh(new[state] / scales[state])
        raised = (vectors * np.maximum(values, CORRELATION_FLOOR)) @ vectors.T
        new[state] = (raised + raised.T) / 2 * scales[state]
    for state in np.flatnonzero((new != sample).any(axis=(1, 2))):
        # A floored matrix is no longer the maximiser, and must not fit worse than the one it replaces.
        pair = np.stack([new[state], old[state]]) / scales[state]
        misfit = np.linalg.slogdet(pair)[1] + np.linalg.solve(pair, sample[state] / scales[state]).trace(0, 1, 2)
        if misfit[1] < misfit[0]:
            new[state] = old[state]
    return new


def _patterns(x: Floats) -> Iterator[tuple[Ints, Mask]]:
    """The steps that share each non-empty set of observed features."""
    seen = ~np.isnan(x)
    order = np.lexsort(np.packbits(seen, axis=1).T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    return ((steps, seen[steps[0]]) for steps in np.split(order, changes) if seen[steps[0]].any())


def _complete_moments(x: Floats, weights: Floats) -> Moments:
    shape = weights.shape[1], x.shape[1]
    moments = Moments(np.empty(shape), np.empty(shape), np.zeros((*shape, shape[1])))
    scratch = np.empty((shape[1] + 1, CHUNK))
    _moments(by_column(x), by_column(weights), scratch, moments.weight, moments.mean, moments.scatter)
    return moments


@kernel
def _log_density(columns: Matrix, means: Matrix, whiten: Cube, peaks: Vector, gaps: OutMatrix, logs: OutMatrix) -> None:
    z = gaps[-1]
    for begin in range(0, columns.shape[1], CHUNK):
        for i in range(len(means)):
            out = logs[i, begin : begin + CHUNK]
            for t in range(len(out)):
                out[t] = peaks[i]
            for d in range(len(columns)):
                values, mean, factor = columns[d, begin:], means[i, d], whiten[i, d, d]
                for t in range(len(out)):
                    gaps[d, t] = values[t] - mean
                for t in range(len(out)):
                    z[t] = factor * gaps[d, t]
                for e in range(d):
                    factor = whiten[i, d, e]
                    for t in range(len(out)):
                        z[t] += factor * gaps[e, t]
                for t in range(len(out)):
                    out[t] -= 0.5 * z[t] * z[t]


@summing_kernel
def _moments(
    columns: Matrix, weights: Matrix, gaps: OutMatrix, weight: OutMatrix, mean: OutMatrix, scatter: OutCube
) -> None:
    weighted = gaps[-1]
    for i in range(len(weights)):
        for d in range(len(columns)):
            weight[i, d], mean[i, d], _ = weighted_moments(columns[d], weights[i])
        for begin in range(0, columns.shape[1], CHUNK):
            w = weights[i, begin : begin + CHUNK]
            for d in range(len(columns)):
                values, centre = columns[d, begin:], mean[i, d]
                for t in range(len(w)):
                    gaps[d, t] = values[t] - centre
                for t in range(len(w)):
                    weighted[t] = w[t] * gaps[d, t]
                for e in range(d + 1):
                    total = 0.0
                    for t in range(len(w)):
                        total += weighted[t] * gaps[e, t]
                    scatter[i, d, e] += total
                    scatter[i, e, d] = scatter[i, d, e]
