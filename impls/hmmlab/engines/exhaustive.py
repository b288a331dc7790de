"""The definitions themselves: score each of the K^T paths, then sum, maximise or weight."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engines.reference import SequenceEngine, Solution
from hmmlab.errors import UnsupportedError

MAX_PATHS = 2**22


def count_paths(n_states: int, n_steps: int) -> int:
    """K^T, or some number above `MAX_PATHS` where it is far too large to be worth computing."""
    return int(n_states ** min(n_steps, MAX_PATHS.bit_length()))


class Enumeration(Solution):
    """Paths are numbered in base K, with the first step as the leading digit."""

    def __init__(self, start: Floats, transitions: Floats, end: Floats, emissions: Floats) -> None:
        super().__init__(start, transitions, end, emissions)
        if count_paths(self.n_states, self.n_steps) > MAX_PATHS:
            raise UnsupportedError(
                f"exhaustive would sum {self.n_states}^{self.n_steps} paths, and stops at {MAX_PATHS:,}; "
                "use the textbook backend"
            )

    def _joint(self) -> Floats:
        """log P(x, path) of every path. It is not kept, since there may be many sequences."""
        return self._ended(self._scores(self.start + self.emissions[0], self.emissions[1:]))

    def _scores(self, first: Floats, later: Floats) -> Floats:
        """The log-probability of every path, given the terms of its first step and the later emissions."""
        scores = first
        for emission in later:
            scores = (scores.reshape(-1, self.n_states, 1) + (self.transitions + emission)).ravel()
        return scores

    def _ended(self, scores: Floats) -> Floats:
        return (scores.reshape(-1, self.n_states) + self.end).ravel()

    def _weights(self) -> Floats:
        """P(path | x) of every path."""
        joint = self._joint()
        weights = np.exp(joint - joint.max())
        return np.asarray(weights / weights.sum())

    def _marginal(self, weights: Floats, step: int, width: int) -> Floats:
        """The total weight of the paths with each choice of states at `width` steps from `step` on."""
        return np.asarray(weights.reshape(self.n_states**step, self.n_states**width, -1).sum(axis=(0, 2)))

    def log_likelihood(self) -> float:
        return float(_log_total(self._joint(), axis=0))

    def forward(self) -> Floats:
        first = self.start + self.emissions[0]
        prefixes = (self._scores(first, self.emissions[1 : t + 1]) for t in range(self.n_steps))
        return np.array([_log_total(scores.reshape(-1, self.n_states), axis=0) for scores in prefixes])

    def backward(self) -> Floats:
        given = np.zeros(self.n_states)
        suffixes = (self._ended(self._scores(given, self.emissions[t + 1 :])) for t in range(self.n_steps))
        return np.array([_log_total(scores.reshape(self.n_states, -1), axis=1) for scores in suffixes])

    def posteriors(self) -> Floats:
        weights = self._weights()
        return np.array([self._marginal(weights, t, 1) for t in range(self.n_steps)])

    def pairwise_posteriors(self) -> Iterator[Floats]:
        weights = self._weights()
        return (self._marginal(weights, t, 2).reshape(self.transitions.shape) for t in range(self.n_steps - 1))

    def viterbi(self) -> Ints:
        places = self.n_states ** np.arange(self.n_steps)[::-1]
        return np.asarray(self._joint().argmax() // places % self.n_states)


def _log_total(logs: Floats, axis: int) -> Floats:
    peak = np.nan_to_num(logs.max(axis=axis, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis))


ENGINE = SequenceEngine("exhaustive", Enumeration)
