"""Weighted means and scatter that add up without cancellation."""

from dataclasses import dataclass

import numpy as np

from hmmlab.arrays import Floats, Vector
from hmmlab.jit import helper
from hmmlab.model.rules import NO_DATA, Rules


@dataclass(slots=True, eq=False)
class Moments:
    """Scatter is taken about the mean itself, so an offset in the data costs no digits."""

    weight: Floats
    """(K, D): total weight of the observed values."""
    mean: Floats
    """(K, D)"""
    scatter: Floats
    """(K, D) sums of squared deviations, or (K, D, D) sums of their products."""

    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        weight = self.weight + other.weight
        total = np.where(weight > 0, weight, 1.0)
        mine, theirs, gap = self.weight / total, other.weight / total, other.mean - self.mean
        # Start from the heavier mean: the lighter one may be far away and would round its digits off.
        mean = np.where(mine >= theirs, self.mean + gap * theirs, other.mean - gap * mine)
        return Moments(weight, mean, self.scatter + other.scatter + self._spread(self.weight * theirs, gap))

    def best_means(self, old: Floats, rules: Rules) -> Floats:
        """(K, D): the most likely means under their prior, and `old` where there are no data."""
        weight, mean = self.weight, self.mean
        if prior := rules.priors.get("means"):
            extra = np.broadcast_to(prior.weight.reshape(-1, 1), old.shape)
            both = self + Moments(extra, prior.centre.reshape(old.shape), self.scatter)
            weight, mean = both.weight, both.mean
        return np.where(weight >= NO_DATA, mean, old)

    def evidence(self, name: str, means: Floats, rules: Rules) -> tuple[Floats, Floats]:
        """Scatter about the `best_means` and its (K, D) weight, with the share of the priors on them and on `name`."""
        if not (rules.frozen or rules.priors):
            return self.scatter, self.weight
        scatter, weight = self.scatter + self._spread(self.weight, self.mean - means), self.weight
        if prior := rules.priors.get("means"):
            scatter += self._spread(prior.weight.reshape(-1, 1), prior.centre.reshape(means.shape) - means)
        if prior := rules.priors.get(name):
            scatter += (prior.weight * prior.centre).reshape(scatter.shape)
            weight = weight + prior.weight.reshape(-1, 1)
        return scatter, weight

    def _spread(self, weight: Floats, gap: Floats) -> Floats:
        return weight * gap * gap if self.scatter.ndim == 2 else (weight * gap)[:, :, None] * gap[:, None, :]


@helper
def sums_about(centre: float, values: Vector, weights: Vector) -> tuple[float, float, float]:
    """The weighted sums of `values - centre` to the powers 0, 1 and 2, leaving out NaN."""
    weight = first = second = 0.0
    for t in range(len(values)):
        seen = values[t] == values[t]
        w, gap = weights[t] * seen, values[t] - centre if seen else 0.0  # A conditional sum would not vectorise.
        weight, first, second = weight + w, first + w * gap, second + w * gap * gap
    return weight, first, second


@helper
def weighted_moments(values: Vector, weights: Vector) -> tuple[float, float, float]:
    """Weight, mean and scatter of the values that are not NaN, by the corrected two-pass algorithm."""
    weight, total, _ = sums_about(0.0, values, weights)
    if weight == 0:
        return 0.0, 0.0, 0.0
    _, residual, scatter = sums_about(total / weight, values, weights)
    return weight, total / weight + residual / weight, max(scatter - residual * (residual / weight), 0.0)
