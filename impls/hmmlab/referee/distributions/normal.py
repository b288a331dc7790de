"""Gaussians with variances or covariances, and their mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.model.emissions.floors import CORRELATION_FLOOR
from hmmlab.referee.distributions.entry import Collapsed, Distribution, over_observed, proportions, ratio


@dataclass(frozen=True)
class _Independent:
    """N Gaussians: (N, D) means and (N, D) variances."""

    means: Floats
    spreads: Floats

    def log_density(self, x: Floats) -> Floats:
        return over_observed(scipy.stats.norm.logpdf(x[:, None], self.means, np.sqrt(self.spreads)), x)

    def cancelled(self, x: Floats) -> Floats:
        """From x and the mean, from the variance, and from its log."""
        deviations = np.sqrt(self.spreads)
        z, sizes = abs(x[:, None] - self.means) / deviations, (abs(x[:, None]) + abs(self.means)) / deviations
        return over_observed((1 + z) * sizes + (z * z + 1) / 2 + abs(np.log(deviations)), x)

    def moments(self, n: int, x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Gaussian n's count, mean, and scatter about that mean."""
        seen = ~np.isnan(x)
        count = weights @ seen
        mean = _mean(x, weights, count, self.means[n])
        return count, mean, weights @ np.where(seen, x - mean, 0.0) ** 2

    def collapsed(self, floor: Floats) -> bool:
        return bool((self.spreads <= floor).any())


@dataclass(frozen=True)
class _Correlated:
    """N Gaussians: (N, D) means and (N, D, D) covariances."""

    means: Floats
    spreads: Floats

    def log_density(self, x: Floats) -> Floats:
        table = np.zeros((len(x), len(self.means)))
        for steps, values, means, roots in self._marginals(x):
            for n, (mean, root) in enumerate(zip(means, roots)):
                # Given a plain matrix, SciPy would take features in small units for a singular direction.
                covariance = scipy.stats.Covariance.from_cholesky(root)
                table[steps, n] = scipy.stats.multivariate_normal.logpdf(values - mean, cov=covariance)
        return table

    def cancelled(self, x: Floats) -> Floats:
        """As for independent features. Factorising a matrix as L L' moves its entries by roundings of |L| |L'|."""
        table = np.zeros((len(x), len(self.means)))
        for steps, values, means, roots in self._marginals(x):
            deviations = np.diagonal(roots, axis1=1, axis2=2)
            whiten = np.linalg.inv(roots / deviations[:, :, None]) / deviations[:, None]
            z = (values - means[:, None]) @ whiten.swapaxes(1, 2)
            sizes = (abs(values) + abs(means[:, None])) @ abs(whiten).swapaxes(1, 2)
            in_distance = (abs(z @ whiten) @ abs(roots)) ** 2
            in_determinant = (abs(whiten.swapaxes(1, 2) @ whiten) @ abs(roots) * abs(roots)).sum(axis=1)
            terms = (1 + abs(z)) * sizes + in_distance / 2 + (in_determinant / 2 + abs(np.log(deviations)))[:, None]
            table[steps] = terms.sum(axis=2).T
        return table

    def _marginals(self, x: Floats) -> Iterator[tuple[Ints, Floats, Floats, Array]]:
        """For each pattern of gaps: its steps, and the observed features' values, means and Cholesky factors."""
        for steps, seen in _patterns(x):
            roots = np.linalg.cholesky(self.spreads[:, seen][:, :, seen])
            yield steps, x[steps][:, seen], self.means[:, seen], roots

    def moments(self, n: int, x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Missing features count as they are distributed given the observed ones."""
        old, covariance = self.means[n], self.spreads[n]
        filled, unexplained = x.copy(), np.zeros_like(covariance)
        for steps, seen in _patterns(x):
            if not seen.all():
                across = covariance[np.ix_(seen, ~seen)]
                slopes = scipy.linalg.cho_solve(scipy.linalg.cho_factor(covariance[np.ix_(seen, seen)]), across)
                filled[np.ix_(steps, ~seen)] = old[~seen] + (x[steps][:, seen] - old[seen]) @ slopes
                left = covariance[np.ix_(~seen, ~seen)] - across.T @ slopes
                unexplained[np.ix_(~seen, ~seen)] += weights[steps].sum() * left
        count = weights @ ~np.isnan(filled)
        mean = _mean(filled, weights, count, old)
        gaps = np.nan_to_num(filled - mean)
        scatter = gaps.T * weights @ gaps + unexplained
        return np.full_like(scatter, count[0]), mean, (scatter + scatter.T) / 2

    def collapsed(self, floor: Floats) -> bool:
        variances = np.diagonal(self.spreads, axis1=1, axis2=2)
        if (variances <= 2 * floor).any():
            return True
        deviations = np.sqrt(variances)
        least = np.linalg.eigvalsh(self.spreads / deviations[:, :, None] / deviations[:, None])[:, :1]
        return bool(((least <= 2 * CORRELATION_FLOOR) | (least * variances <= floor)).any())


class Normal(Distribution):
    def log_density(self, emissions: Any, x: Array) -> Floats:
        return _gaussians(emissions).log_density(x)

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        return _gaussians(emissions).cancelled(x)

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        return _fitted(emissions, x, weights, emissions.n_states)


class Mixture(Distribution):
    def log_density(self, emissions: Any, x: Array) -> Floats:
        return np.where(_empty(x)[:, None], 0.0, np.logaddexp.reduce(self._joint(emissions, x), axis=2))

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        shares = self._responsibilities(emissions, x)
        sizes = _gaussians(emissions).cancelled(x).reshape(shares.shape) - np.log(emissions.weights)
        return np.asarray(np.where(shares > 0, shares * sizes, 0.0).sum(axis=2))

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        shares = weights[:, :, None] * self._responsibilities(emissions, x)
        fitted = _fitted(emissions, x, shares.reshape(len(x), -1), shares.shape[2])
        return fitted.unchecked(weights=proportions(shares.sum(axis=0), emissions.weights))

    def _joint(self, emissions: Any, x: Floats) -> Floats:
        """(T, K, C): log P(x[t], component c | state i)."""
        logs = _gaussians(emissions).log_density(x).reshape(len(x), *emissions.weights.shape)
        return np.asarray(logs + np.log(emissions.weights))

    def _responsibilities(self, emissions: Any, x: Floats) -> Floats:
        """(T, K, C): P(component c | x[t], state i); 0 at an empty step, which says nothing about them."""
        shares = np.nan_to_num(scipy.special.softmax(self._joint(emissions, x), axis=2))
        return np.asarray(shares * ~_empty(x)[:, None, None])


def _gaussians(emissions: Any) -> _Independent | _Correlated:
    """One for each state, or for each component of each state."""
    means = emissions.means.reshape(-1, emissions.n_features)
    if "variances" in emissions.parameter_names:
        return _Independent(means, emissions.variances.reshape(means.shape))
    return _Correlated(means, emissions.covariances.reshape(*means.shape, -1))


def _fitted(emissions: Any, x: Floats, weights: Floats, run: int) -> Any:
    """Under (T, N) weights. If tied, each `run` of Gaussians in a row shares its spread."""
    old, name = _gaussians(emissions), "variances" if "variances" in emissions.parameter_names else "covariances"
    counts, means, scatters = map(np.array, zip(*(old.moments(n, x, column) for n, column in enumerate(weights.T))))

    def shared(values: Floats) -> Floats:
        runs = values.reshape(-1, run, *values.shape[1:])
        axes = (1,) * emissions.tied + (2,) * getattr(emissions, "spherical", False)
        return np.broadcast_to(runs.sum(axis=axes, keepdims=True), runs.shape).reshape(values.shape)

    spreads = ratio(shared(scatters), shared(counts), old.spreads)
    if type(old)(means, spreads).collapsed(emissions.floor(x)):
        raise Collapsed
    new = {"means": means, name: spreads}
    return emissions.unchecked(**{key: values.reshape(getattr(emissions, key).shape) for key, values in new.items()})


def _mean(x: Floats, weights: Floats, count: Floats, old: Floats) -> Floats:
    """(D,), without NaN. The second pass wins back the digits that an offset costs the first."""
    rough = ratio(weights @ np.nan_to_num(x), count, old)
    return rough + ratio(weights @ np.nan_to_num(x - rough), count, np.zeros_like(old))


def _empty(x: Floats) -> Mask:
    return np.asarray(np.isnan(x).all(axis=1))


def _patterns(x: Floats) -> Iterator[tuple[Ints, Mask]]:
    """The steps that have the same features observed, and those features. Empty steps are left out."""
    seen = ~np.isnan(x)
    order = np.lexsort(np.packbits(seen, axis=1).T)
    changes = np.flatnonzero((seen[order[1:]] != seen[order[:-1]]).any(axis=1)) + 1
    return ((steps, seen[steps[0]]) for steps in np.split(order, changes) if seen[steps[0]].any())
