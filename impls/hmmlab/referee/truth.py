"""The reference answers to one question, each worked out once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engines.exhaustive import Enumeration, count_paths
from hmmlab.engines.reference import ReferenceEngine, Solution
from hmmlab.engines.textbook import Recursions
from hmmlab.learning.update import maximise
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics
from hmmlab.referee.rounding import allowances

QUANTITIES = ("log-likelihood", "posteriors", "viterbi", "em")
ENUMERATED_PATHS = 2**18
"""Up to this many paths, over all sequences, enumeration takes a moment and is the reference."""


class _Solved(ReferenceEngine):
    """A reference engine for one model and data set, which keeps its forward and backward variables."""

    def __init__(self, name: str, solution: type[Solution], model: HMM, data: Sequences) -> None:
        super().__init__(name, solution)
        self._solutions = list(super()._each(model, data))

    def _each(self, model: HMM, data: Sequences) -> Iterator[Solution]:
        return iter(self._solutions)


class Truth:
    """`name` is the engine that gives the answers. Impossible data have only `scores`."""

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data = model, data
        paths = sum(count_paths(max(model.n_states, 2), length) for length in data.lengths.tolist())
        self.name, solution = ("exhaustive", Enumeration) if paths <= ENUMERATED_PATHS else ("textbook", Recursions)
        self._engine = _Solved(self.name, solution, model, data)
        self.scores = self._engine.log_likelihoods(model, data)
        self.possible = bool(self.scores.min() > -np.inf)

    def doubt(self, quantity: str) -> str:
        """Why `quantity` has no one right answer here; empty if it has."""
        if quantity != "log-likelihood" and not self.possible:
            return "the data have probability 0"
        if quantity == "em" and self.updated is None:
            return "a variance collapses, and each library has a floor of its own"
        return ""

    @cached_property
    def table(self) -> Floats:
        """(T, K): log P(x[t] | state t = i)."""
        return self.data.log_table(self.model.emissions)

    @cached_property
    def posteriors(self) -> Floats:
        """Zero throughout an impossible sequence."""
        solutions = zip(self._engine._solutions, self.scores)
        return np.concatenate([s.posteriors() if p > -np.inf else np.zeros(s.emissions.shape) for s, p in solutions])

    @cached_property
    def path(self) -> Ints:
        return self._engine.viterbi(self.model, self.data)[0]

    @cached_property
    def statistics(self) -> Statistics:
        return self._engine.expectations(self.model, self.data)

    @cached_property
    def updated(self) -> HMM | None:
        """The model after one update; None if a variance collapses, since each library has a floor of its own."""
        rules = Rules(floor=self.model.emissions.floor(self.data.values))
        model = maximise(self.model, self.statistics, rules)
        return None if model.emissions.on_floor(rules).any() else model

    @cached_property
    def after_update(self) -> "Truth":
        assert self.updated is not None
        return Truth(self.updated, self.data)

    @cached_property
    def tolerances(self) -> tuple[Floats, Floats]:
        """(N,) each: for logs and for probabilities."""
        return allowances(self)
