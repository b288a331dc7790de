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
    Goldberger, 2001).
    """
    passed = Decode(model, data).forward(Block(data))
    if passed.scores[0] == -np.inf:
        raise ImpossibleSequenceError
    n_steps, into = len(data.values), _log_into(model)
    delta = passed.delta[:n_steps, : model.n_states]
    paths: list[Ints] = []
    # Minus the score, the path that is left, the step at which, and the state that is taken instead.
    waiting = [(-float(passed.scores[0]), -1, n_steps, -1)]
    while waiting and len(paths) < count:
        cost, parent, step, state = heapq.heappop(waiting)
        path = paths[parent].copy() if paths else np.full(n_steps + 1, model.n_states)
        path[step] = state if paths else model.n_states
        if step:
            passed.trace(into[path[step]], path[:step], np.array((0, step)))
        paths.append(path)
        yield path[:-1], -cost
        scores, steps = delta[:step] + into[path[1 : step + 1]], np.arange(step)
        losses = scores[steps, path[:step], None] - scores
        losses[steps, path[:step]] = np.inf
        wanted = min(count - len(paths), losses.size)
        for place in np.argpartition(losses, wanted - 1, axis=None)[:wanted].tolist() if wanted else ():
            if (loss := float(losses.flat[place])) < np.inf:
                step, state = divmod(int(place), model.n_states)
                heapq.heappush(waiting, (cost + loss, len(paths) - 1, step, state))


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
