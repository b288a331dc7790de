"""Paths other than the best one: the runners-up, and draws from the posterior."""

import heapq
from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, Matrix, OutIndices, OutVector, Vector
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.jobs import Decode
from hmmlab.engines.native.scaled import FADED
from hmmlab.engines.native.variables import log_variables
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.jit import kernel
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences


def best_paths(model: HMM, data: Sequences, count: int) -> Iterator[tuple[Ints, float]]:
    """Up to `count` possible paths of one sequence with their scores, best first.

    Each path, read from its end, leaves an earlier one at some step and is optimal from there to the start.
    What that costs can be read off Viterbi's scores, so a further path takes T K operations (Nilsson and
    Goldberger, 2001). Only the best unused deviation from each path found so far waits in the queue.
    """
    passed = Decode(model, data).forward(Block(data))
    if passed.scores[0] == -np.inf:
        raise ImpossibleSequenceError
    n_steps, into = len(data.values), _log_into(model)
    # Each path, with state K after its end; its score; and the number of its first steps at which it may be left.
    found: list[tuple[Ints, float, int]] = []
    # Minus the score, the number of the path that is left, and the deviation.
    waiting: list[tuple[float, int, tuple[float, int, int]]] = []

    def offer(number: int, used: tuple[float, int, int]) -> None:
        path, score, free_steps = found[number]
        deviation = _next_deviation(passed.delta, into, path, free_steps, *used)
        if deviation[0] < np.inf:
            heapq.heappush(waiting, (deviation[0] - score, number, deviation))

    path, score, step = np.full(n_steps + 1, model.n_states), float(passed.scores[0]), n_steps
    while True:
        if step:
            passed.trace(into[path[step]], path[:step], np.array((0, step)))
        found.append((path, score, step))
        yield path[:-1], score
        if len(found) == count:
            return
        offer(len(found) - 1, (-np.inf, 0, 0))
        if not waiting:
            return
        cost, parent, deviation = heapq.heappop(waiting)
        offer(parent, deviation)
        path, score, step = found[parent][0].copy(), -cost, deviation[1]
        path[step] = deviation[2]


@kernel
def _next_deviation(
    delta: Matrix, into: Matrix, path: Indices, n_steps: int, used_loss: float, used_step: int, used_state: int
) -> tuple[float, int, int]:
    """The next (loss of score, step, other state) by which to leave `path`, in sorted order. Loss is inf if none."""
    best = np.inf, 0, 0
    for t in range(n_steps):
        own, following = path[t], path[t + 1]
        kept = delta[t, own] + into[following, own]
        for i in range(into.shape[1]):
            loss = kept - (delta[t, i] + into[following, i])
            if loss < best[0] and i != own and (loss, t, i) > (used_loss, used_step, used_state):
                best = loss, t, i
    return best


def drawn_paths(model: HMM, data: Sequences, count: int, rng: np.random.Generator) -> Ints:
    """(count, T) paths of possible data, by forward filtering and backward sampling."""
    logs, log_into = log_variables(model, data, levelled=True), _log_into(model)
    logs -= logs.max(axis=1, keepdims=True)
    tables = np.exp(logs), logs, np.exp(log_into), log_into
    paths, sums = np.empty((count, len(logs)), np.intp), np.empty(model.n_states)
    for path in paths:
        _draw(*tables, data.offsets, rng.random(len(path)), sums, path)
    return paths


def _log_into(model: HMM) -> Floats:
    """(K + 1, K): row j holds the logs of the moves into state j, where state K stands for the end."""
    _, moves, end = model.logs()
    return np.ascontiguousarray(np.vstack([moves.T, end]))


@kernel
def _draw(
    alpha: Matrix,
    log_alpha: Matrix,
    into: Matrix,
    log_into: Matrix,
    offsets: Indices,
    uniforms: Vector,
    sums: OutVector,
    path: OutIndices,
) -> None:
    count = len(sums)
    for n in range(len(offsets) - 1):
        state = count
        for t in range(offsets[n + 1] - 1, offsets[n] - 1, -1):
            total = 0.0
            for i in range(count):
                sums[i] = total = total + alpha[t, i] * into[state, i]
            if total < FADED:  # Only states that have faded lead here.
                total, peak = 0.0, -np.inf
                for i in range(count):
                    peak = max(peak, log_alpha[t, i] + log_into[state, i])
                for i in range(count):
                    sums[i] = total = total + np.exp(log_alpha[t, i] + log_into[state, i] - peak)
            state, threshold = 0, uniforms[t] * total
            for i in range(count - 1):
                state += sums[i] <= threshold
            path[t] = state
