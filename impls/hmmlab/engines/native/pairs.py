"""Pairwise posteriors: P(state t+1 = j | x), shared among the states i in proportion to alpha[t, i] A[i, j]."""

import functools

import numpy as np

from hmmlab.arrays import Floats, Indices, Matrix, OutCube, OutMatrix
from hmmlab.engines.native.scaled import FADED
from hmmlab.engines.native.variables import log_variables
from hmmlab.jit import kernel
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.threads import interruptibly

LONG_PAIRS = 2**24
"""From this many results the kernel takes so long that Ctrl-C must not wait for it."""


def pairs_from(model: HMM, data: Sequences, posteriors: Floats) -> Floats:
    count, log_alpha = model.n_states, log_variables(model, data, levelled=True)
    pairs, work = np.empty((len(posteriors) - len(data), count, count)), np.empty((2, count))
    share = _share if pairs.size < LONG_PAIRS else functools.partial(interruptibly, _share)
    share(log_alpha, posteriors, model.transitions, model.logs()[1], data.offsets, work, pairs)
    return pairs


@kernel
def _share(
    log_alpha: Matrix,
    posteriors: Matrix,
    moves: Matrix,
    log_moves: Matrix,
    offsets: Indices,
    work: OutMatrix,
    pairs: OutCube,
) -> None:
    alpha, arriving, states = work[0], work[1], range(len(moves))
    for n in range(len(offsets) - 1):
        for t in range(offsets[n], offsets[n + 1] - 1):
            out, logs, later, peak = pairs[t - n], log_alpha[t], posteriors[t + 1], -np.inf
            for i in states:
                peak, arriving[i] = max(peak, logs[i]), 0.0
            for i in states:
                alpha[i] = np.exp(logs[i] - peak)
                for j in states:
                    arriving[j] += alpha[i] * moves[i, j]
            for j in states:
                faded = arriving[j] < FADED and later[j] > 0
                if faded:  # Underflow may have taken its sources, so this column goes through logs.
                    best, arriving[j] = -np.inf, 0.0
                    for i in states:
                        best = max(best, logs[i] + log_moves[i, j])
                    for i in states:
                        out[i, j] = np.exp(logs[i] + log_moves[i, j] - best)
                        arriving[j] += out[i, j]
                ratio = later[j] / arriving[j] if arriving[j] > 0 else 0.0
                for i in states:
                    out[i, j] = (out[i, j] if faded else alpha[i] * moves[i, j]) * ratio
