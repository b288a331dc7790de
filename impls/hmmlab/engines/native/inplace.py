"""Plain updates of a small categorical model, by the usual kernels on one set of arrays.

On a hundred steps, building a model and its tables takes several times as long as an update's arithmetic.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.engines.native.blocks import Block, is_small
from hmmlab.engines.native.scaled import ScaledPass, _backward, _forward
from hmmlab.engines.native.tiles import NO_ROWS, NO_VALUES, _fill
from hmmlab.jit import trusted_kernel
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import _normalise
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics


def updated_in_place(
    model: HMM, data: Sequences, updates: int, least_gain: float
) -> tuple[HMM, Statistics, list[float]] | None:
    """The model after up to `updates`, its statistics, and each log-likelihood from that of `model` on.

    Stops after an update that gains no more than `least_gain`, and before one that needs the wide arithmetic.
    None if the model or the data are not of the kind for this.
    """
    emissions, count = model.emissions, len(model.start)
    if type(emissions) is not Categorical or model.end is not None or not is_small(model, data):
        return None
    if data.known is not None or data.weights is not None:
        return None
    passed = ScaledPass(model.unchecked(), Block(data), None, None)  # A copy, since its tiles are overwritten.
    tiles, scores, inputs = passed.tiles, passed.scores, passed.inputs
    if not (passed.exact and tiles.lone):
        return None
    forward, backward, (normalise, fill) = _forward(*passed.variant), _backward(*passed.variant), _kernels()
    counts, symbols = np.zeros((count + 2, count)), np.zeros(tiles.symbols.shape)
    scratch, sums = np.empty((2 * len(passed.alpha), tiles.columns)), np.empty(tiles.weights.shape[1:])
    ahead, back = (*inputs, NO_VALUES, scores), (*inputs, NO_VALUES, scratch, sums, NO_ROWS, counts, symbols)
    moves, emitted, tables = (
        counts[:-1],
        symbols[:-1, :count].T,
        (tiles.edges, tiles.weights, tiles.ends, tiles.symbols),
    )
    # Two sets of parameters take turns. In each, `start` is one more row of transitions.
    chains, probs = np.empty((2, count + 1, count)), np.empty((2, *emissions.probs.shape))
    old, new = (
        (chains[n], probs[n], (chains[n, count], chains[n, :count], NO_VALUES, probs[n], *tables)) for n in (0, 1)
    )
    chains[0, count], chains[0, :count], probs[0] = model.start, model.transitions, emissions.probs
    total = scores.item if len(scores) == 1 else lambda: float(scores.sum())
    history = [total()]
    backward(*back)
    for _ in range(updates):
        normalise(moves, old[0], new[0])
        normalise(emitted, old[1], new[1])
        fill(*new[2])
        if not forward(*ahead):
            break
        counts.fill(0.0)
        symbols.fill(0.0)
        backward(*back)
        old, new = new, old
        history.append(total())
        if not history[-1] - history[-2] > least_gain:
            break
    start, transitions = old[2][:2]
    model = model.unchecked(start=start, transitions=transitions, emissions=emissions.unchecked(probs=old[1]))
    return model, Statistics(history[-1], counts[count], counts[:count], counts[-1], symbols[:, :count]), history


@functools.cache
def _kernels() -> tuple[Callable[..., Any], Callable[..., Any]]:
    return trusted_kernel(inspect.unwrap(_normalise)), trusted_kernel(inspect.unwrap(_fill))
