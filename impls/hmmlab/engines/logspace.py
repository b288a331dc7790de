"""The reference for long data: compiled, in log space, and transition by transition.

It smooths from the filtered probabilities alone and has no backward variables, so it shares no recursion with another
engine. Every step is normalised, so that rounding errors do not grow with the length.
"""

import math
from functools import cached_property

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, OutIndices, OutMatrix, OutVector, Vector
from hmmlab.engines.reference import Answers, ReferenceEngine, sequence_weights
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import Chain
from hmmlab.model.sequences import Sequences
from hmmlab.threads import interruptibly

SAFE_SUM = 1e-25
"""Terms that underflowed are less than 1e-280 of a sum above this."""


class LogSpace(ReferenceEngine):
    name = "logspace"

    def solve(self, chain: Chain, table: Floats, data: Sequences) -> Answers:
        return _Passes(chain, table, data)


class _Passes(Answers):
    def __init__(self, chain: Chain, table: Floats, data: Sequences) -> None:
        self._chain, self._table, self._data = chain, table, data
        self._offsets = np.ascontiguousarray(data.offsets, np.intp)
        targets, sources = np.nonzero(chain.transitions.T)
        # The transitions into state j are firsts[j] to firsts[j + 1]; each has a source and a probability.
        firsts, probs = np.searchsorted(targets, np.arange(chain.n_states + 1)), chain.transitions[sources, targets]
        self._edges = firsts, sources.copy(), probs, np.log(probs)
        self._filtered, peaks = self._levelled()
        aside = np.empty(len(table))
        interruptibly(_forward, *self._edges, self._offsets, self._scratch(), self._filtered, aside)
        self.scores = np.add.reduceat(aside + peaks, self._offsets[:-1])

    def _levelled(self) -> tuple[Floats, Floats]:
        """The table less each step's largest log, plus start and end; and those largest logs."""
        peaks, (start, end) = np.nan_to_num(self._table.max(axis=1), neginf=0.0), self._chain.log_ends()
        table = np.subtract(self._table, peaks[:, None], order="C")
        table[self._offsets[:-1]] += start
        table[self._offsets[1:] - 1] += end
        return table, peaks

    def _scratch(self) -> Floats:
        return np.empty((3, self._chain.n_states))

    @cached_property
    def _smoothed(self) -> tuple[Floats, Floats]:
        """The posteriors take the place of the filtered logs."""
        counts, weights = np.zeros((2, len(self._edges[1]))), np.ascontiguousarray(sequence_weights(self._data), float)
        interruptibly(_backward, *self._edges, self._offsets, weights, self._scratch(), self._filtered, counts)
        transitions = np.zeros_like(self._chain.transitions)
        transitions.T[self._chain.transitions.T > 0] = counts[0]
        return self._filtered, transitions

    def posteriors(self) -> Floats:
        return self._smoothed[0]

    def transitions(self) -> Floats:
        return self._smoothed[1]

    def path(self) -> Ints:
        (firsts, sources, _, logs), path = self._edges, np.zeros(len(self._table), np.intp)
        interruptibly(_viterbi, firsts, sources, logs, self._offsets, self._levelled()[0], path)
        return path


@helper
def _arriving(
    sources: Indices, probs: Vector, logs: Vector, before: Vector, plain: Vector, terms: OutVector
) -> tuple[float, float]:
    """The mass on each transition into a state, as exp(shift) * terms. Returns the shift and the sum of the terms.

    `before` holds the logs of the step before, and `plain` their exponentials, which serve unless they underflow.
    """
    total = 0.0
    for e in range(len(sources)):
        terms[e] = plain[sources[e]] * probs[e]
        total += terms[e]
    if total > SAFE_SUM:
        return 0.0, total
    shift, total = -math.inf, 0.0
    for e in range(len(sources)):
        terms[e] = before[sources[e]] + logs[e]
        shift = max(shift, terms[e])
    for e in range(len(sources)):
        terms[e] = math.exp(terms[e] - shift) if shift > -math.inf else 0.0
        total += terms[e]
    return shift, total


@helper
def _level(logs: OutVector) -> float:
    """Subtract the largest of `logs`, if it is finite, and return it."""
    peak = -math.inf
    for j in range(len(logs)):
        peak = max(peak, logs[j])
    for j in range(len(logs) if peak > -math.inf else 0):
        logs[j] -= peak
    return peak


@kernel
def _forward(
    firsts: Indices,
    sources: Indices,
    probs: Vector,
    logs: Vector,
    offsets: Indices,
    scratch: OutMatrix,
    table: OutMatrix,
    aside: OutVector,
) -> None:
    """Turn `table` into log P(state t | x[:t+1]), and put log P(x[t] | x[:t]) aside."""
    plain, terms = scratch[0], scratch[1]
    for n in range(len(offsets) - 1):
        for t in range(offsets[n], offsets[n + 1]):
            for j in range(len(plain) if t > offsets[n] else 0):
                into = slice(firsts[j], firsts[j + 1])
                shift, total = _arriving(sources[into], probs[into], logs[into], table[t - 1], plain, terms)
                table[t, j] += shift + math.log(total)
            peak, mass = _level(table[t]), 0.0
            for j in range(len(plain)):
                plain[j] = math.exp(table[t, j])
                mass += plain[j]
            log_mass = math.log(mass)
            aside[t] = peak + log_mass
            for j in range(len(plain) if mass > 0 else 0):
                table[t, j] -= log_mass
                plain[j] /= mass


@kernel
def _backward(
    firsts: Indices,
    sources: Indices,
    probs: Vector,
    logs: Vector,
    offsets: Indices,
    weights: Vector,
    scratch: OutMatrix,
    table: OutMatrix,
    counts: OutMatrix,
) -> None:
    """Hand each state's posterior back along its transitions, in proportion to the mass that arrived on them.

    The first row of `counts` sums what each transition carried, and the second is Kahan's compensation.
    """
    plain, terms, handed = scratch[0], scratch[1], scratch[2]
    for n in range(len(offsets) - 1):
        last = offsets[n + 1] - 1
        for j in range(len(plain)):
            table[last, j] = math.exp(table[last, j])
        for t in range(last - 1, offsets[n] - 1, -1):
            mass = 0.0
            for j in range(len(plain)):
                plain[j], handed[j] = math.exp(table[t, j]), 0.0
                mass += table[t + 1, j]
            for j in range(len(plain)):
                if table[t + 1, j] > 0:
                    into = slice(firsts[j], firsts[j + 1])
                    total = _arriving(sources[into], probs[into], logs[into], table[t], plain, terms)[1]
                    share = table[t + 1, j] / (mass * total)
                    for e in range(firsts[j], firsts[j + 1]):
                        carried = terms[e - firsts[j]] * share
                        handed[sources[e]] += carried
                        before, added = counts[0, e], weights[n] * carried - counts[1, e]
                        counts[0, e] = before + added
                        counts[1, e] = (counts[0, e] - before) - added
            for j in range(len(plain)):
                table[t, j] = handed[j]


@helper
def _best_arrival(sources: Indices, logs: Vector, before: Vector) -> tuple[float, int]:
    best, source = -math.inf, 0
    for e in range(len(sources)):
        if before[sources[e]] + logs[e] > best:
            best, source = before[sources[e]] + logs[e], sources[e]
    return best, source


@kernel
def _viterbi(
    firsts: Indices, sources: Indices, logs: Vector, offsets: Indices, table: OutMatrix, path: OutIndices
) -> None:
    for n in range(len(offsets) - 1):
        last = offsets[n + 1] - 1
        for t in range(offsets[n] + 1, last + 1):
            _level(table[t - 1])
            for j in range(table.shape[1]):
                into = slice(firsts[j], firsts[j + 1])
                table[t, j] += _best_arrival(sources[into], logs[into], table[t - 1])[0]
        for j in range(table.shape[1]):
            if table[last, j] > table[last, path[last]]:
                path[last] = j
        for t in range(last, offsets[n], -1):
            into = slice(firsts[path[t]], firsts[path[t] + 1])
            path[t - 1] = _best_arrival(sources[into], logs[into], table[t - 1])[1]


ENGINE = LogSpace()
