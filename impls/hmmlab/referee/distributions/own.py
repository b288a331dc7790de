"""A family of the user's own."""

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.rules import Rules
from hmmlab.referee.distributions.entry import Collapsed, Distribution


class Own(Distribution):
    def log_density(self, emissions: Emissions, x: Array) -> Floats:
        return emissions.log_density(x)

    def cancelled(self, emissions: Emissions, x: Array) -> Floats:
        return np.zeros((len(x), emissions.n_states))

    def estimate(self, emissions: Emissions, x: Array, weights: Floats) -> Emissions:
        rules = Rules(floor=emissions.floor(x))
        updated = emissions.updated(emissions.statistics(x, weights), rules)
        if updated.on_floor(rules).any():
            raise Collapsed
        return updated
