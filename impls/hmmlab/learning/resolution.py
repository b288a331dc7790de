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
from hmmlab.learning.rounding import Rounding
from hmmlab.learning.tally import tally
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.custom import CustomEmissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import Store

FEW_STEPS = 5.5
"""A variance is not determined by fewer steps than this, plus one for each further feature of a covariance."""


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
    features: dict[int, Rounding]
    """By column of the encoded data, for those that have a density."""
    step_weight: float
    """What a typical step weighs."""

    @staticmethod
    def of(emissions: Emissions, steps: Callable[[], Array], step_weight: float) -> "Resolution":
        """`steps` gives encoded data in the order of time, if the family has any density."""
        spans = [columns for part, columns in _parts(emissions) if _is_normal(part) or _may_be_density(part)]
        x = steps() if spans else np.empty(0)
        return Resolution(
            {d: Rounding.of(x[:, d]) for span in spans for d in range(span.start, span.stop)}, step_weight
        )

    def excess(self, model: HMM, occupancy: Floats, store: Store) -> Floats:
        """(K,): each state's excess on the data of `store`, in which it is expected at `occupancy` steps."""
        per_value = {}
        for columns, (weights, means, widths, fewest_steps) in self._peaks(model, store):
            steps = occupancy[:, None] * weights
            few = steps < fewest_steps * self.step_weight
            for n, d in enumerate(range(columns.start, columns.stop)):
                own = widths[..., n]
                # So few steps would fit any width, and so they earn nothing for being narrower than the others.
                widest = own.max(where=(steps > 0) & (own < np.inf), initial=0)
                limits = np.maximum(self.features[d].resolution(means[..., n], own), few * widest)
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
                yield columns, _typical_peaks(sums, bool((self.features[columns.start].values % 1 == 0).all()))


def _normal_peaks(emissions: Emissions) -> Peaks:
    arrays, size = emissions.parameters(), emissions.n_features
    if full := "covariances" in arrays:
        deviations = np.linalg.cholesky(arrays["covariances"]).diagonal(0, -2, -1)
    else:
        deviations = np.sqrt(arrays["variances"])
    weights, shape = arrays.get("weights", np.ones((emissions.n_states, 1))), (emissions.n_states, -1, size)
    widths = math.sqrt(2 * math.pi) * deviations.reshape(shape)
    return Peaks(weights, arrays["means"].reshape(shape), widths, FEW_STEPS + full * (size - 1))


def _typical_peaks(sums: Floats, whole_numbers: bool) -> Peaks:
    """For a user's family, from what `_typical_density` adds up."""
    means, logs = (sums[1:] / np.maximum(sums[0], 1e-300))[:, :, None, None]
    # For whole numbers the family may give probabilities, which need no limit, unless they exceed 1.
    widths = np.where(whole_numbers & (logs <= 0), np.inf, np.exp(-np.clip(logs, -700, 700)))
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
