"""Scoring a fit on the values as they were recorded.

A value that was recorded to a resolution r has a probability of at most 1, so a density above 1 / r is no evidence.
The log-likelihood that a fit gains above that limit is its excess. A state that really is constant is still worth
having without its excess. A spike on a few points, or on ties that rounding made, is not.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.learning.tally import tally
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.custom import CustomEmissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import Store

SAME_VALUE = 1e-9
"""Values closer than this share of a feature's typical deviation are one number, computed in two ways."""
ON_HEAP = 0.25
"""A state sits on a rounded value if it lies within this share of the rounding interval."""
FEW_STEPS = 5.5
"""A variance is not determined by fewer steps than this, plus one for each further feature of a covariance."""


class Feature(NamedTuple):
    """How finely one feature was recorded."""

    usual: float
    heaps: Floats
    """The repeated values that may have been rounded more coarsely, as whole minutes are among seconds."""
    coarser: Floats
    """The resolution of each."""

    @staticmethod
    def of(column: Floats) -> "Feature":
        """From its (T,) values in the order of time."""
        column = column[column == column]
        if not len(column) or column.min() == column.max():
            return Feature(0.0, np.empty(0), np.empty(0))
        offsets = column - np.median(column)
        grid = np.rint(offsets / (SAME_VALUE * np.median(np.abs(offsets[offsets != 0]))))
        _, firsts, codes, counts = np.unique(grid, return_index=True, return_inverse=True, return_counts=True)
        values, below = column[firsts], counts.cumsum() - counts
        gaps = np.diff(values)
        usual = float(np.quantile(gaps, 0.25, method="lower"))  # Not the least, which one odd value would set.
        # The interval that a value was rounded from holds as many other values as the series has arrivals at it, half
        # on each side. So a value at the end of the range, beyond a gap or repeated for long is no coarser than any.
        half = np.bincount(codes[np.diff(codes, prepend=-1) != 0]) // 2
        lowest = np.maximum(below.searchsorted(below - half, "right") - 1, 0)
        highest = below.searchsorted(below + counts + half) - 1
        heaps = np.flatnonzero((lowest < np.arange(len(values)) - 1) & (highest > np.arange(len(values)) + 1))
        reach = [min(_occupied(gaps[lowest[n] : n - 1]), _occupied(gaps[n + 1 : highest[n]])) for n in heaps]
        return Feature(usual, values[heaps], np.minimum(usual + 2 * np.array(reach), column.std()))

    def at(self, means: Floats, widths: Floats) -> Floats:
        """The resolution at which each state, given by its mean and width, is scored."""
        on_heap = abs(means[..., None] - self.heaps) + widths[..., None] < ON_HEAP * self.coarser
        return np.asarray((on_heap * self.coarser).max(axis=-1, initial=self.usual))


def _occupied(gaps: Floats) -> float:
    """The length of a range of values without its largest gap, which may lie between two states."""
    return float(gaps.sum() - gaps.max())


class Peaks(NamedTuple):
    """Densities as C components in each of K states, over D features."""

    weights: Floats
    """(K, C)"""
    means: Floats
    """(K, C, D)"""
    widths: Floats
    """(K, C, D): one over the highest density of each feature, given the features before it."""
    fewest_steps: float


@dataclass(slots=True, eq=False)
class Resolution:
    features: dict[int, Feature]
    """By column of the encoded data, for those that have a density."""
    step_weight: float
    """What a typical step weighs."""

    @staticmethod
    def of(emissions: Emissions, steps: Callable[[], Array], step_weight: float) -> "Resolution":
        """`steps` gives encoded data in the order of time, if the family has any density."""
        spans = [columns for part, columns in _parts(emissions) if _is_normal(part) or _may_be_density(part)]
        x = steps() if spans else np.empty(0)
        return Resolution({d: Feature.of(x[:, d]) for span in spans for d in range(span.start, span.stop)}, step_weight)

    def excess(self, model: HMM, occupancy: Floats, store: Store) -> Floats:
        """(K,): each state's excess on the data of `store`, in which it is expected at `occupancy` steps."""
        per_value = {}
        for columns, (weights, means, widths, fewest_steps) in self._peaks(model, store):
            few = occupancy[:, None] * weights < fewest_steps * self.step_weight
            for n, d in enumerate(range(columns.start, columns.stop)):
                own = widths[..., n]
                # So few steps would fit any width, and so they earn nothing for being narrower than the others.
                limits = np.maximum(self.features[d].at(means[..., n], own), few * own.max())
                if (limits > own).any():
                    per_value[d] = (weights * np.log(np.maximum(limits / own, 1))).sum(axis=1)
        if not per_value:
            return np.zeros(model.n_states)
        observed = tally(store, model, partial(_observed, list(per_value)))
        return np.asarray((observed * list(per_value.values())).sum(axis=0))

    def _peaks(self, model: HMM, store: Store) -> Iterator[tuple[slice, Peaks]]:
        for part, columns in _parts(model.emissions):
            if _is_normal(part):
                yield columns, _normal_peaks(part)
            elif _may_be_density(part):
                sums = tally(store, model, partial(_typical_density, part, columns))
                yield columns, _typical_peaks(sums, self.features[columns.start].usual)


def _normal_peaks(emissions: Emissions) -> Peaks:
    arrays, size = emissions.parameters(), emissions.n_features
    if full := "covariances" in arrays:
        deviations = np.linalg.cholesky(arrays["covariances"]).diagonal(0, -2, -1)
    else:
        deviations = np.sqrt(arrays["variances"])
    weights, shape = arrays.get("weights", np.ones((emissions.n_states, 1))), (emissions.n_states, -1, size)
    widths = math.sqrt(2 * math.pi) * deviations.reshape(shape)
    return Peaks(weights, arrays["means"].reshape(shape), widths, FEW_STEPS + full * (size - 1))


def _typical_peaks(sums: Floats, resolution: float) -> Peaks:
    """For a user's family, from what `_typical_density` adds up. Only a value above 1 is sure to be a density."""
    means, logs = (sums[1:] / np.maximum(sums[0], 1e-300))[:, :, None, None]
    widths = np.where(logs > 0, np.exp(-np.maximum(logs, 0)), max(resolution, 1))
    return Peaks(np.ones((len(means), 1)), means, widths, FEW_STEPS)


def _parts(emissions: Emissions) -> Iterator[tuple[Emissions, slice]]:
    first = 0
    for part in getattr(emissions, "parts", [emissions]):
        yield part, slice(first, first := first + part.n_features)


def _is_normal(emissions: Emissions) -> bool:
    return isinstance(emissions, Gaussian | MultivariateGaussian | GaussianMixture)


def _may_be_density(emissions: Emissions) -> bool:
    """Whether it is a user's family of one number. Those that subclass `Emissions` show that by having a floor."""
    kind = type(emissions)
    floored = kind.floor is not Emissions.floor and kind.encode is Emissions.encode
    return (floored or isinstance(emissions, CustomEmissions)) and emissions.n_features == 1


def _observed(columns: list[int], x: Floats, weights: Floats) -> Floats:
    """(columns, K): the expected number of values that are not missing."""
    return np.asarray(~np.isnan(x[:, columns]).T @ weights)


def _typical_density(part: Emissions, columns: slice, x: Floats, weights: Floats) -> Floats:
    """(3, K): the weighted sums of 1, the value and its log-density."""
    values = x[:, columns]
    weights = weights * ~np.isnan(values)
    logs = np.where(weights > 0, part.log_density(values), 0.0)
    return np.array([weights.sum(axis=0), np.nan_to_num(values[:, 0]) @ weights, (weights * logs).sum(axis=0)])
