"""Advancing one run and scoring it as recorded, in the caller, a thread or a worker."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native import ENGINE
from hmmlab.errors import HMMError
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.methods import Method
from hmmlab.learning.resolution import Resolution
from hmmlab.learning.search.starts import Starts
from hmmlab.sharding.stores import Store

FAILURES = ValueError, ArithmeticError
"""What a family raises for parameters that have left its domain. `HMMError` is among them."""


class Entry(NamedTuple):
    run: Run
    excess: Floats
    """(K,): the log-likelihood that each state gains above the data's resolution."""
    spiked: float = -math.inf
    """The run's objective before a spike was removed from it."""

    @property
    def score(self) -> float:
        """The objective, on the values as they were recorded."""
        return self.run.history[-1] - float(self.excess.sum())


@dataclass(slots=True, eq=False)
class Trial:
    starts: Starts
    resolution: Resolution
    least_gain: float
    """An update that gains less ends a run."""
    seed: int

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *key])

    def advanced(self, updates: int, store: Store, run: Run) -> Entry:
        """`run` after `updates` in all."""
        Climber(store, Method(ENGINE), self.starts.rules, self.least_gain, leaps=True).climb(run, updates)
        return self.scored(store, run)

    def scored(self, store: Store, run: Run) -> Entry:
        if not math.isfinite(run.history[-1]):
            raise HMMError(f"{type(run.model.emissions).__name__} gave a log-likelihood of {run.history[-1]}")
        return Entry(run, self.resolution.excess(run.model, run.expected.occupancy, store))
