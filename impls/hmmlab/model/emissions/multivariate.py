"""Normally distributed features with a full covariance matrix."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.errors import HMMError
from hmmlab.model import checks
from hmmlab.model.emissions import correlated
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features
from hmmlab.model.emissions.floors import CORRELATION_FLOOR, floored, scales, variance_floor
from hmmlab.model.emissions.gaussian import Gaussian, flag, pooled
from hmmlab.model.emissions.moments import Moments
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules

ASYMMETRY = float(np.finfo(np.float32).eps) ** 0.5
"""The two copies of a correlation must agree to half of float32's digits. Raw moments lose the rest to cancellation."""


class MultivariateGaussian(Frozen, Emissions):
    """`means` is (K, D) and `covariances` is (K, D, D), symmetric and positive definite.

    If `tied`, all states share one matrix, which may be given once, as (D, D).
    """

    family = "multivariate-gaussian"
    parameter_names = ("means", "covariances")
    setting_names = ("tied",)
    fills_gaps = True
    means: Floats
    covariances: Floats
    tied: bool
    groups: int = 1
    """As in `Gaussian`."""

    def __init__(self, means: ArrayLike, covariances: ArrayLike, *, tied: bool = False) -> None:
        centres, tied = checks.numbers("means", means, 2), flag("tied", tied)
        matrices = checks.numbers("covariances", covariances, *((2, 3) if tied else (3,)))
        if matrices.ndim == 2:
            matrices = np.tile(matrices, (len(centres), 1, 1))
        checks.require_shape("covariances", matrices, (*centres.shape, centres.shape[1]), "means")
        if tied:
            checks.require("covariances", matrices, matrices == matrices[0], "must be the same in all states if tied")
        mirrored = matrices.swapaxes(1, 2)
        symmetric = (matrices + mirrored) / 2
        for state, matrix in enumerate(symmetric):
            try:
                np.linalg.cholesky(matrix)
            except np.linalg.LinAlgError:
                raise HMMError(f"covariances[{state}] is not positive definite") from None
        close = abs(matrices - mirrored) <= ASYMMETRY * scales(matrices)
        checks.require("covariances", matrices, close, "must be symmetric")
        self._set(means=centres, covariances=symmetric, n_features=centres.shape[1], tied=tied)

    @classmethod
    def from_data(cls, x: Array, n_states: int, *, tied: bool = False) -> Self:
        apart = Gaussian.from_data(as_features(x), n_states)
        return cls(apart.means, apart.variances[:, None] * np.eye(apart.n_features), tied=tied)

    def encode(self, x: Array) -> Floats:
        return as_features(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        if "whitening" not in self.memo:
            self.memo["whitening"] = correlated.whitening(self.covariances)
        return correlated.log_density(x, self.means, self.covariances, *self.memo["whitening"])

    def statistics(self, x: Array, weights: Floats) -> Moments:
        return correlated.expected_moments(x, weights, self.means, self.covariances)

    def updated(self, statistics: Moments, rules: Rules) -> Self:
        means = statistics.best_means(self.means, rules)
        if "means" in rules.frozen:
            means = self._beside_frozen(means, rules.frozen["means"])
        scatter, weight = map(self._pooled, statistics.evidence("covariances", means, rules))
        covariances, used = self.covariances.copy(), weight[:, 0] >= NO_DATA
        if "covariances" in rules.frozen:
            used &= ~self._frozen_states(rules.frozen["covariances"])
        sample = scatter[used] / weight[used, :1, None]
        covariances[used] = floored((sample + sample.swapaxes(1, 2)) / 2, covariances[used], rules.floor)
        return self.unchecked(means=means, covariances=covariances)

    def _beside_frozen(self, best: Floats, frozen: Mask) -> Floats:
        """Free entries follow the frozen ones away from `best`, by regression under the present covariances."""
        means = np.where(frozen, self.means, best)
        for state in np.flatnonzero(frozen.any(axis=1) & ~frozen.all(axis=1)):
            held, matrix = frozen[state], self.covariances[state]
            pull = np.linalg.solve(matrix[np.ix_(held, held)], (means - best)[state, held])
            means[state, ~held] += matrix[np.ix_(~held, held)] @ pull
        return means

    def _frozen_states(self, frozen: Mask) -> Mask:
        states = frozen.any(axis=(1, 2))
        if not frozen[states].all():
            raise HMMError("freeze takes a state's whole covariance matrix, not single entries of it")
        return self._pooled(np.asarray(states)) > 0

    def _pooled(self, values: Array) -> Array:
        return pooled(values, self.groups) if self.tied else values

    def _count_free(self, name: str, free: Mask) -> int:
        if name == "means":
            return int(free.sum())
        matrices = int((~self._frozen_states(~free)).sum()) // (self.n_states // self.groups if self.tied else 1)
        return matrices * self.n_features * (self.n_features + 1) // 2

    def log_prior(self, rules: Rules) -> float:
        (whiten, _), total = correlated.whitening(self.covariances), 0.0
        if prior := rules.priors.get("means"):
            total += (prior.weight * np.einsum("kde,ke->kd", whiten, self.means - prior.centre) ** 2).sum()
        if prior := rules.priors.get("covariances"):
            traces = (whiten @ prior.centre * whiten).sum(axis=(1, 2))
            total += prior.weight.ravel() @ (traces - 2 * np.log(whiten.diagonal(0, 1, 2)).sum(axis=1))
        return float(-total / 2)

    def expected(self) -> Floats:
        return self.means

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        x = rng.standard_normal((len(states), self.n_features))
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            steps = states == state
            x[steps] = x[steps] @ root.T + self.means[state]
        return x

    def floor(self, x: Array) -> Floats:
        return variance_floor(x)

    def floors_hit(self, rules: Rules) -> Ints:
        narrow = (np.diagonal(self.covariances, axis1=1, axis2=2) <= 2 * rules.floor).sum(axis=1)
        flat = np.linalg.eigvalsh(self.covariances / scales(self.covariances)) <= 2 * CORRELATION_FLOOR
        return np.asarray(narrow + flat.sum(axis=1))
