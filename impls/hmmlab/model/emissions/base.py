"""What every emission family provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.display import Table, Tabular
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.model.emissions.features import as_features
from hmmlab.model.frozen import Frozen
from hmmlab.model.printing import emission_tables
from hmmlab.model.rules import Rules, holds_probabilities

E = TypeVar("E", bound="Emissions")

MOST_UPDATES, SCORED_EVERY = 1000, 5
SETTLED = 1e-8
"""A gain in log-likelihood per observation over so many updates that is not worth any more."""
FAMILIES: dict[str, type["Emissions"]] = {}
"""Every family that has been defined with a `family` name, which is how saved models find their class."""


class Emissions(Tabular, ABC):
    """The distribution of an observation in each state.

    A family needs `log_density` to score and decode, `statistics` and `updated` to learn, and `sample`
    to sample. Engines call them on blocks of steps, from several threads. All else has a default.
    `CustomEmissions` is the shorter way to write one.
    """

    family: ClassVar[str]
    parameter_names: tuple[str, ...] = ()
    """Attributes, and constructor keywords, that hold learnable arrays with states along the first axis."""
    setting_names: ClassVar[tuple[str, ...]] = ()
    """The other attributes that the constructor takes."""
    n_features: int = 1
    """The columns of data that one observation takes."""
    checks_parameters: bool = True
    """Whether the constructor refuses every invalid value. Only then may a fit extrapolate its updates."""
    fills_gaps: ClassVar[bool] = False
    """Whether `statistics` puts expectations in place of missing features, so that one update is not the best."""

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            if cls.family in FAMILIES and FAMILIES[cls.family].__module__.startswith("hmmlab."):
                raise HMMError(f"the family name {cls.family!r} is taken by hl.{FAMILIES[cls.family].__name__}")
            FAMILIES[cls.family] = cls

    @classmethod
    def from_data(cls, x: Array, n_states: int) -> Self:
        """Emissions with the symbols or features of the raw steps `x`, in which every state fits them all."""
        raise UnsupportedError(f"{cls.__name__} has no from_data method: give an instance as the family")

    @property
    def n_states(self) -> int:
        return len(getattr(self, self.parameter_names[0]))

    def parameters(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.parameter_names}

    def tables(self) -> list[Table]:
        return emission_tables(self)

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        """A copy, checked by the constructor, in which the named parameters have other values."""
        settings = {name: getattr(self, name) for name in self.setting_names}
        return type(self)(**settings | self.parameters() | dict(parameters))

    def free_parameters(self, frozen: Mapping[str, Mask] | None = None) -> int:
        """How many numbers a fit chooses, when the entries that `frozen` marks keep their values."""
        frozen = frozen or {}
        return sum(
            self._count_free(name, ~frozen[name] if name in frozen else np.ones(np.shape(values), bool))
            for name, values in self.parameters().items()
        )

    def _count_free(self, name: str, free: Mask) -> int:
        if holds_probabilities(name):  # Each row sums to 1.
            return int(np.maximum(free.sum(axis=-1) - 1, 0).sum())
        return int(free.sum())

    def reordered(self, order: Ints) -> Self:
        """Emissions whose state i is the present state `order[i]`. States may be repeated or left out."""
        arrays = {name: np.asarray(values)[order] for name, values in self.parameters().items()}
        if isinstance(self, Frozen):
            return self.unchecked(**arrays)
        return self.with_parameters(arrays)

    def encode(self, x: Array) -> Array:
        """Check the steps `x` and return what the other methods take: by default (T, D) floats, NaN if missing."""
        return as_features(x)

    def from_columns(self, columns: Floats) -> Array:
        """Encoded data back from the (T, n_features) floats as which a product of families holds them."""
        return np.ascontiguousarray(columns)

    def missing(self, x: Array) -> Mask:
        """(T,): the encoded steps at which nothing was observed."""
        return np.asarray((x != x).reshape(len(x), -1).all(axis=1))

    def coordinates(self, x: Array) -> Floats:
        """(T, C): encoded steps as points to cluster, NaN where missing."""
        return np.asarray(x, np.float64).reshape(len(x), -1)

    @abstractmethod
    def log_density(self, x: Array) -> Floats:
        """(T, K): log P(x[t] | state t = i), with missing values marginalised."""

    def statistics(self, x: Array, weights: Floats) -> Any:
        """Sufficient statistics of `x` under (T, K) weights: anything that adds up with `+`."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no statistics method")

    def updated(self, statistics: Any, rules: Rules) -> Self:
        """The emissions that make `statistics` most likely."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no updated method")

    def estimated(self, x: Array, weights: Floats, rules: Rules, updates: int = MOST_UPDATES) -> Self:
        """The emissions that fit `x` under fixed (T, K) weights, for counting and for starting values.

        A family that hides more than the state, such as a mixture, makes up to `updates` further updates.
        """
        first = self.updated(self.statistics(x, weights), rules)
        return settled(first, x, weights, rules, updates) if self.fills_gaps and np.isnan(x).any() else first

    def log_prior(self, rules: Rules) -> float:
        """What the priors and pseudocounts that `updated` obeys add to the objective."""
        return 0.0

    def expected(self) -> Any:
        """(K, ...): the mean observation in each state."""
        raise UnsupportedError(f"{type(self).__name__} cannot forecast observations: it has no expected method")

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        """One observation for each state index, in the form that users pass as data."""
        raise UnsupportedError(f"{type(self).__name__} cannot be sampled: it has no sample method")

    def floor(self, x: Array) -> Any:
        """The smallest variances to allow on the encoded steps `x`, if the family has variances."""
        return None

    def floors_hit(self, rules: Rules) -> Ints:
        """(K,): how many of each state's variances are at their floor."""
        return np.zeros(self.n_states, np.intp)

    def on_floor(self, rules: Rules) -> Mask:
        """(K,): the states with a variance at its floor."""
        return self.floors_hit(rules) > 0


def settled(emissions: E, x: Array, weights: Floats, rules: Rules, updates: int) -> E:
    """Repeat the update under fixed weights until it gains nothing, for families that hide more than the state."""
    counted, best, least_gain = weights > 0, -np.inf, SETTLED * weights.sum()
    for update in range(updates if counted.any() else 0):
        if update % SCORED_EVERY == 0:
            score = np.sum(weights * np.where(counted, emissions.log_density(x), 0)) + emissions.log_prior(rules)
            if score - best < least_gain:
                break
            best = score
        emissions = emissions.updated(emissions.statistics(x, weights), rules)
    return emissions
