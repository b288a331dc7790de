"""Weighted means and scatter that add up without cancellation, and the floor under variances."""

from dataclasses import dataclass

import numpy as np

from hmmlab.arrays import Floats, Vector
from hmmlab.jit import helper

FLOOR_IN_GAPS = 1e-6
"""The smallest standard deviation, as a share of the typical gap between neighbouring values."""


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

    def scatter_about(self, centre: Floats) -> Floats:
        return self.scatter + self._spread(self.weight, self.mean - centre)

    def _spread(self, weight: Floats, gap: Floats) -> Floats:
        return weight * gap * gap if self.scatter.ndim == 2 else (weight * gap)[:, :, None] * gap[:, None, :]


@helper
def weighted_moments(values: Vector, weights: Vector) -> tuple[float, float, float]:
    """Weight, mean and scatter of the values that are not NaN, by the corrected two-pass algorithm."""
    weight = total = 0.0
    for t in range(len(values)):
        value, w = values[t], weights[t]
        weight += w if value == value else 0.0
        total += w * value if value == value else 0.0
    if weight == 0:
        return 0.0, 0.0, 0.0
    rough, residual, scatter = total / weight, 0.0, 0.0
    for t in range(len(values)):
        gap = values[t] - rough
        gap = gap if gap == gap else 0.0
        residual += weights[t] * gap
        scatter += weights[t] * gap * gap
    return weight, rough + residual / weight, max(scatter - residual * (residual / weight), 0.0)


def variance_floor(x: Floats) -> Floats:
    """(D,): follows each feature's units, but neither its offset nor the distance between states."""
    scales = []
    for column in np.sort(x.T):
        gaps = column[1:] - column[:-1]
        gaps = np.sort(gaps[gaps > 0])
        scales.append(gaps[(len(gaps) - 1) // 2] if len(gaps) else abs(np.nan_to_num(column[0])) or 1.0)
    return np.maximum((FLOOR_IN_GAPS * np.array(scales)) ** 2, np.finfo(float).tiny)
