"""Forward, backward and Viterbi as Rabiner (1989) gives them, in log space and plain NumPy.

Each step's largest log is set aside and added back at the end. Without that the logs grow with the
sequence, and their rounding errors would grow into the posteriors.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engines.reference import SequenceEngine, Solution

log_sum = np.logaddexp.reduce


class Recursions(Solution):
    def __init__(self, start: Floats, transitions: Floats, end: Floats, emissions: Floats) -> None:
        self.peaks = np.nan_to_num(emissions.max(axis=1), neginf=0.0)
        super().__init__(start, transitions, end, emissions - self.peaks[:, None])

    @cached_property
    def alpha(self) -> tuple[Floats, Floats]:
        """alpha[t, j] = sum over i of alpha[t-1, i] a[i, j] b[t, j]; and what was set aside at each step."""
        alpha, aside = np.empty_like(self.emissions), np.empty(self.n_steps)
        alpha[0], aside[0] = _levelled(self.start + self.emissions[0])
        for t in range(1, self.n_steps):
            arriving = log_sum(alpha[t - 1, :, None] + self.transitions, axis=0)
            alpha[t], aside[t] = _levelled(arriving + self.emissions[t])
        return alpha, aside + self.peaks

    @cached_property
    def beta(self) -> tuple[Floats, Floats]:
        """beta[t, i] = sum over j of a[i, j] b[t+1, j] beta[t+1, j]; and what was set aside at each step."""
        beta, aside = np.empty_like(self.emissions), np.zeros(self.n_steps)
        beta[-1] = self.end
        for t in reversed(range(self.n_steps - 1)):
            beta[t], aside[t] = _levelled(log_sum(self.transitions + self.emissions[t + 1] + beta[t + 1], axis=1))
        return beta, aside + np.append(self.peaks[1:], 0.0)

    def log_likelihood(self) -> float:
        alpha, aside = self.alpha
        return math.fsum(aside) + float(log_sum(alpha[-1] + self.end))

    def forward(self) -> Floats:
        alpha, aside = self.alpha
        return np.asarray(alpha + aside.cumsum()[:, None])

    def backward(self) -> Floats:
        beta, aside = self.beta
        return np.asarray(beta + aside[::-1].cumsum()[::-1, None])

    def posteriors(self) -> Floats:
        """gamma[t, i] is proportional to alpha[t, i] beta[t, i]."""
        return _shares(self.alpha[0] + self.beta[0], axis=1)

    def pairwise_posteriors(self) -> Iterator[Floats]:
        """xi[t, i, j] is proportional to alpha[t, i] a[i, j] b[t+1, j] beta[t+1, j]."""
        alpha, beta = self.alpha[0], self.beta[0]
        for t in range(self.n_steps - 1):
            yield _shares(alpha[t, :, None] + self.transitions + self.emissions[t + 1] + beta[t + 1], axis=None)

    def viterbi(self) -> Ints:
        """delta[t, j] = max over i of delta[t-1, i] a[i, j] b[t, j], and psi[t, j] is that i."""
        psi = np.empty(self.emissions.shape, np.intp)
        delta = self.start + self.emissions[0]
        for t in range(1, self.n_steps):
            candidates = _levelled(delta)[0][:, None] + self.transitions
            psi[t] = candidates.argmax(axis=0)
            delta = candidates.max(axis=0) + self.emissions[t]
        path = np.empty(self.n_steps, np.intp)
        path[-1] = (delta + self.end).argmax()
        for t in reversed(range(1, self.n_steps)):
            path[t - 1] = psi[t, path[t]]
        return path


def _levelled(logs: Floats) -> tuple[Floats, float]:
    peak = logs.max()
    return (logs - peak, peak) if peak > -np.inf else (logs, 0.0)


def _shares(logs: Floats, axis: int | None) -> Floats:
    weights = np.exp(logs - logs.max(axis=axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


ENGINE = SequenceEngine("textbook", Recursions)
