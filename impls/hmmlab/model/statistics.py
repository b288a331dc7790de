"""What an E-step learns from data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences


@dataclass(slots=True, eq=False)
class Statistics:
    """Expected counts. They add up over blocks, sequences, threads and machines."""

    log_likelihood: float
    start: Floats
    """(K,): sequences that start in state i."""
    transitions: Floats
    """(K, K): moves from i to j."""
    end: Floats
    """(K,): sequences that end in state i."""
    emissions: Any
    """What the family's `statistics` returns."""

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.log_likelihood + other.log_likelihood,
            self.start + other.start,
            self.transitions + other.transitions,
            self.end + other.end,
            self.emissions + other.emissions,
        )

    @property
    def occupancy(self) -> Floats:
        """(K,): steps spent in state i."""
        return np.asarray(self.start + self.transitions.sum(axis=0))

    @staticmethod
    def of(model: HMM, data: Sequences, log_likelihood: float, posteriors: Floats, moves: Floats) -> "Statistics":
        """From (T, K) posteriors and (K, K) expected moves, both already weighted by sequence."""
        start, end = posteriors[data.offsets[:-1]].sum(axis=0), posteriors[data.offsets[1:] - 1].sum(axis=0)
        return Statistics(log_likelihood, start, moves, end, model.emissions.statistics(data.values, posteriors))
