"""What the referee knows of a family."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.rules import NO_DATA


class Collapsed(Exception):
    """A variance falls to its floor, where the likelihood has no maximum."""


class Distribution(ABC):
    """The functions of the same names in this package, for one family."""

    @abstractmethod
    def log_density(self, emissions: Any, x: Array) -> Floats: ...

    @abstractmethod
    def cancelled(self, emissions: Any, x: Array) -> Floats: ...

    @abstractmethod
    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Emissions: ...


def ratio(total: Floats, count: Floats, old: Floats) -> Floats:
    """`total / count` in the shape of `old`, whose values stay where there are no data."""
    with np.errstate(all="ignore"):
        return np.where(count >= NO_DATA, total / count, old.reshape(total.shape)).reshape(old.shape)


def proportions(counts: Floats, old: Floats) -> Floats:
    """The probabilities along the last axis that make `counts` most likely."""
    return ratio(counts, counts.sum(axis=-1, keepdims=True), old)


def over_observed(terms: Floats, x: Floats) -> Floats:
    """(T, K): the sum of (T, K, D) terms over the features that were observed."""
    return np.asarray(np.where(np.isnan(x)[:, None], 0.0, terms).sum(axis=2))


def by_state(values: Floats) -> Floats:
    """A parameter as (K, D), also where it was given as (K,)."""
    return values.reshape(len(values), -1)
