"""What the reference engines share, which is no recursion."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.backend import Engine
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.model.hmm import HMM, Chain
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


class Answers(ABC):
    """The three problems for all sequences, from the chain and the (T, K) table of log densities."""

    scores: Floats
    """(N,): log P(x) of each sequence."""

    @abstractmethod
    def posteriors(self) -> Floats:
        """(T, K), and zero throughout an impossible sequence."""

    @abstractmethod
    def transitions(self) -> Floats:
        """(K, K): expected counts, weighted by sequence."""

    @abstractmethod
    def path(self) -> Ints: ...


class _OneByOne(Answers):
    def __init__(self, solutions: list[Solution], weights: Floats) -> None:
        self._solutions, self._weights = solutions, weights
        self.scores = np.array([solution.log_likelihood() for solution in solutions])

    def posteriors(self) -> Floats:
        each = zip(self._solutions, self.scores)
        return np.concatenate([one.posteriors() if p > -np.inf else np.zeros(one.emissions.shape) for one, p in each])

    def transitions(self) -> Floats:
        each = zip(self._weights, self._solutions)
        return np.asarray(sum(w * sum(one.pairwise_posteriors(), np.zeros_like(one.transitions)) for w, one in each))

    def path(self) -> Ints:
        return np.concatenate([solution.viterbi() for solution in self._solutions])


def sequence_weights(data: Sequences) -> Floats:
    return np.ones(len(data)) if data.weights is None else data.weights


def weighted(posteriors: Floats, data: Sequences) -> Floats:
    weights = data.step_weights()
    return posteriors if weights is None else posteriors * weights[:, None]


class ReferenceEngine(Engine, ABC):
    @abstractmethod
    def solve(self, chain: Chain, table: Floats, data: Sequences) -> Answers:
        """Reads the offsets and weights of `data`, and not its values."""

    def _possible(self, model: HMM, data: Sequences) -> Answers:
        answers = self.solve(model, data.log_table(model.emissions), data)
        if answers.scores.min() == -np.inf:
            raise ImpossibleSequenceError
        return answers

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return self.solve(model, data.log_table(model.emissions), data).scores

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        return self._possible(model, data).posteriors()

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, None]:
        return self._possible(model, data).path(), None

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        answers = self._possible(model, data)
        posteriors = weighted(answers.posteriors(), data)
        return Statistics.of(model, data, data.total(answers.scores), posteriors, answers.transitions())


class SequenceEngine(ReferenceEngine):
    """Takes one sequence at a time, in Python."""

    def __init__(self, name: str, solution: type[Solution]) -> None:
        self.name, self._solution = name, solution

    def solve(self, chain: Chain, table: Floats, data: Sequences) -> Answers:
        return _OneByOne([self._solution(*chain.logs(), part) for part in data.split(table)], sequence_weights(data))

    def _each(self, model: HMM, data: Sequences) -> Iterator[Solution]:
        return (self._solution(*model.logs(), data.log_table(model.emissions, span)) for span in data.spans())

    def forward(self, model: HMM, data: Sequences) -> Floats:
        return np.concatenate([solution.forward() for solution in self._each(model, data)])

    def backward(self, model: HMM, data: Sequences) -> Floats:
        return np.concatenate([solution.backward() for solution in self._each(model, data)])

    def pairwise_posteriors(self, model: HMM, data: Sequences) -> Floats:
        pairs: list[Floats] = []
        for solution in self._each(model, data):
            if solution.log_likelihood() == -np.inf:
                raise ImpossibleSequenceError
            pairs += solution.pairwise_posteriors()
        return np.reshape(pairs, (-1, model.n_states, model.n_states))
