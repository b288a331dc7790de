"""What the two reference engines share: the loop over sequences, and no recursion."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.backend import Engine
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics


class Solution(ABC):
    """The three problems for one sequence, from the logs of start, transitions, end and (T, K) emissions."""

    def __init__(self, start: Floats, transitions: Floats, end: Floats, emissions: Floats) -> None:
        self.start, self.transitions, self.end, self.emissions = start, transitions, end, emissions
        self.n_steps, self.n_states = emissions.shape

    @abstractmethod
    def log_likelihood(self) -> float: ...

    @abstractmethod
    def forward(self) -> Floats: ...

    @abstractmethod
    def backward(self) -> Floats: ...

    @abstractmethod
    def posteriors(self) -> Floats: ...

    @abstractmethod
    def pairwise_posteriors(self) -> Iterator[Floats]:
        """A (K, K) matrix for each step but the last."""

    @abstractmethod
    def viterbi(self) -> Ints: ...


class ReferenceEngine(Engine):
    def __init__(self, name: str, solution: type[Solution]) -> None:
        self.name, self._solution = name, solution

    def _each(self, model: HMM, data: Sequences) -> Iterator[Solution]:
        return (self._solution(*model.logs(), data.log_table(model.emissions, span)) for span in data.spans())

    def _each_possible(self, model: HMM, data: Sequences) -> Iterator[Solution]:
        for solution in self._each(model, data):
            if solution.log_likelihood() == -np.inf:
                raise ImpossibleSequenceError
            yield solution

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return np.array([solution.log_likelihood() for solution in self._each(model, data)])

    def forward(self, model: HMM, data: Sequences) -> Floats:
        return np.concatenate([solution.forward() for solution in self._each(model, data)])

    def backward(self, model: HMM, data: Sequences) -> Floats:
        return np.concatenate([solution.backward() for solution in self._each(model, data)])

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        return np.concatenate([solution.posteriors() for solution in self._each_possible(model, data)])

    def pairwise_posteriors(self, model: HMM, data: Sequences) -> Floats:
        pairs = [pair for solution in self._each_possible(model, data) for pair in solution.pairwise_posteriors()]
        return np.reshape(pairs, (-1, model.n_states, model.n_states))

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, None]:
        return np.concatenate([solution.viterbi() for solution in self._each_possible(model, data)]), None

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        weights = np.ones(len(data)) if data.weights is None else data.weights
        scores, posteriors, moves = [], [], np.zeros_like(model.transitions)
        for weight, solution in zip(weights, self._each_possible(model, data)):
            scores.append(solution.log_likelihood())
            posteriors.append(weight * solution.posteriors())
            moves += weight * sum(solution.pairwise_posteriors())
        return Statistics.of(model, data, data.total(np.array(scores)), np.concatenate(posteriors), moves)
