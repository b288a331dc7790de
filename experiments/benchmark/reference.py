"""The engine that judges the timed answers: `textbook` is too slow for millions of steps.

It works in log space, edge by edge, and shares no recursion with any backend that is timed.
"""

import math

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, Matrix, OutIndices, OutMatrix, OutVector, Vector
from hmmlab.backend import Engine
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics

SAFE_SUM = 1e-200
"""Terms that underflowed cannot have moved a sum above this."""


class Reference(Engine):
    """For models without end probabilities, and data that are possible."""

    name = "reference"

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return _filtered(model, data)[0]

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        return _smoothed(model, data)[1]

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        scores, posteriors, moves = _smoothed(model, data)
        return Statistics.of(model, data, scores.sum(), posteriors, moves)

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, None]:
        firsts, sources, probs = _edges(model)
        table, path = _table(model, data), np.empty(len(data.values), np.intp)
        for span in data.spans():
            _viterbi(firsts, sources, np.log(probs), table[span], path[span])
        return path, None


def _edges(model: HMM) -> tuple[Ints, Ints, Floats]:
    """The edges into state j are `firsts[j]` to `firsts[j + 1]`; each has a source and a probability."""
    targets, sources = np.nonzero(model.transitions.T)
    return np.searchsorted(targets, np.arange(model.n_states + 1)), sources.copy(), model.transitions[sources, targets]


def _table(model: HMM, data: Sequences) -> Floats:
    table = np.array(data.log_table(model.emissions), order="C")
    table[data.offsets[:-1]] += model.logs()[0]
    return table


def _filtered(model: HMM, data: Sequences) -> tuple[Floats, Floats]:
    edges, table, aside = _edges(model), _table(model, data), np.empty(len(data.values))
    for span in data.spans():
        _forward(*edges, np.empty((2, model.n_states)), table[span], aside[span])
    return np.add.reduceat(aside, data.offsets[:-1]), table


def _smoothed(model: HMM, data: Sequences) -> tuple[Floats, Floats, Floats]:
    edges, (scores, table) = _edges(model), _filtered(model, data)
    posteriors, counts, moves = np.zeros_like(table), np.zeros(len(edges[1])), np.zeros_like(model.transitions)
    for span in data.spans():
        _backward(*edges, np.empty((2, model.n_states)), table[span], posteriors[span], counts)
    moves.T[model.transitions.T > 0] = counts
    return scores, posteriors, moves


@helper
def _arriving(sources: Indices, probs: Vector, logs: Vector, plain: Vector, terms: OutVector) -> tuple[float, float]:
    """The mass on each edge into a state, as exp(shift) * terms. Returns the shift and the sum of the terms."""
    total = 0.0
    for e in range(len(sources)):
        terms[e] = plain[sources[e]] * probs[e]
        total += terms[e]
    if total > SAFE_SUM:
        return 0.0, total
    shift, total = -math.inf, 0.0
    for e in range(len(sources)):
        terms[e] = logs[sources[e]] + math.log(probs[e])
        shift = max(shift, terms[e])
    for e in range(len(sources)):
        terms[e] = math.exp(terms[e] - shift) if shift > -math.inf else 0.0
        total += terms[e]
    return shift, total


@kernel
def _forward(
    firsts: Indices, sources: Indices, probs: Vector, scratch: OutMatrix, table: OutMatrix, aside: OutVector
) -> None:
    """Turn `table` into log P(state t | x[:t+1]), and put log P(x[t] | x[:t]) aside."""
    plain, terms = scratch[0], scratch[1]
    for t in range(len(table)):
        peak, mass = -math.inf, 0.0
        for j in range(len(plain)):
            if t > 0:
                low, high = firsts[j], firsts[j + 1]
                shift, total = _arriving(sources[low:high], probs[low:high], table[t - 1], plain, terms)
                table[t, j] += shift + math.log(total)
            peak = max(peak, table[t, j])
        for j in range(len(plain)):
            plain[j] = math.exp(table[t, j] - peak)
            mass += plain[j]
        aside[t] = peak + math.log(mass)
        for j in range(len(plain)):
            table[t, j] -= aside[t]
            plain[j] /= mass


@kernel
def _backward(
    firsts: Indices,
    sources: Indices,
    probs: Vector,
    scratch: OutMatrix,
    table: Matrix,
    out: OutMatrix,
    counts: OutVector,
) -> None:
    """Hand each state's posterior back along its edges, in proportion to the mass that arrived on them."""
    plain, terms = scratch[0], scratch[1]
    for t in range(len(table) - 1, -1, -1):
        for j in range(len(plain)):
            plain[j] = math.exp(table[t, j])
        for j in range(len(plain)):
            if t == len(table) - 1:
                out[t, j] = plain[j]
            elif out[t + 1, j] > 0:
                low, high = firsts[j], firsts[j + 1]
                share = out[t + 1, j] / _arriving(sources[low:high], probs[low:high], table[t], plain, terms)[1]
                for e in range(high - low):
                    out[t, sources[low + e]] += terms[e] * share
                    counts[low + e] += terms[e] * share


@kernel
def _viterbi(firsts: Indices, sources: Indices, logs: Vector, table: OutMatrix, path: OutIndices) -> None:
    for t in range(1, len(table)):
        for j in range(table.shape[1]):
            best = -math.inf
            for e in range(firsts[j], firsts[j + 1]):
                best = max(best, table[t - 1, sources[e]] + logs[e])
            table[t, j] += best
    path[-1] = 0
    for j in range(table.shape[1]):
        if table[-1, j] > table[-1, path[-1]]:
            path[-1] = j
    for t in range(len(table) - 1, 0, -1):
        best = -math.inf
        for e in range(firsts[path[t]], firsts[path[t] + 1]):
            if table[t - 1, sources[e]] + logs[e] > best:
                best, path[t - 1] = table[t - 1, sources[e]] + logs[e], sources[e]


REFERENCE = Reference()
