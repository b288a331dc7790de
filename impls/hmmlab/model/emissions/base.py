"""What every emission family provides."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.errors import UnsupportedError
from hmmlab.model.emissions.features import as_features
from hmmlab.model.rules import Rules

FAMILIES: dict[str, type["Emissions"]] = {}
"""Every family that has been defined with a `family` name, which is how saved models find their class."""


class Emissions(ABC):
    """The distribution of an observation in each state.

    A family needs `log_density` to score and decode, `statistics` and `updated` to learn, and `sample`
    to sample. Engines call them on blocks of steps, from several threads.
    """

    family: ClassVar[str]
    parameter_names: ClassVar[tuple[str, ...]] = ()
    """Attributes, and constructor keywords, that hold learnable arrays with states along the first axis."""
    setting_names: ClassVar[tuple[str, ...]] = ()
    """The other attributes that the constructor takes."""

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            FAMILIES[cls.family] = cls

    @property
    def n_states(self) -> int:
        return len(getattr(self, self.parameter_names[0]))

    def parameters(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.parameter_names}

    def encode(self, x: Array) -> Array:
        """Check the steps `x` and return what the other methods take: by default (T, D) floats, NaN if missing."""
        return as_features(x)

    @abstractmethod
    def log_density(self, x: Array) -> Floats:
        """(T, K): log P(x[t] | state t = i), with missing values marginalised."""

    def statistics(self, x: Array, weights: Floats) -> Any:
        """Sufficient statistics of `x` under (T, K) weights: anything that adds up with `+`."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no statistics method")

    def updated(self, statistics: Any, rules: Rules) -> Self:
        """The emissions that make `statistics` most likely."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no updated method")

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        """One observation for each state index, in the form that users pass as data."""
        raise UnsupportedError(f"{type(self).__name__} cannot be sampled: it has no sample method")

    def floor(self, x: Array) -> Any:
        """The smallest variances to allow on data of which `x` is a sample, if the family has variances."""
        return None

    def on_floor(self, rules: Rules) -> Mask:
        """(K,): the states with a variance at its floor."""
        return np.zeros(self.n_states, bool)
