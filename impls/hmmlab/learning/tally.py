"""Sums over all steps that depend on the posteriors, in one E-step: in bounded memory, and on any store."""

from collections.abc import Callable
from typing import Any

from hmmlab.arrays import Array, Floats
from hmmlab.engines.native import ENGINE
from hmmlab.learning.methods import Method
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import Store


def tally(store: Store, model: HMM, function: Callable[[Array, Floats], Any]) -> Any:
    """The sum of `function(x, weights)` over blocks of encoded steps and their (T, K) weighted posteriors."""
    return store.sum(Method(ENGINE).expect, model.unchecked(emissions=_Tallying(model.emissions, function))).emissions


class _Tallying(Emissions):
    """The densities of `emissions`, with `function` in place of its statistics."""

    def __init__(self, emissions: Emissions, function: Callable[[Array, Floats], Any]) -> None:
        self.emissions, self.function, self.n_features = emissions, function, emissions.n_features

    @property
    def n_states(self) -> int:
        return self.emissions.n_states

    def log_density(self, x: Array) -> Floats:
        return self.emissions.log_density(x)

    def statistics(self, x: Array, weights: Floats) -> Any:
        return self.function(x, weights)
