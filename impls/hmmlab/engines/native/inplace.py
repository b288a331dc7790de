"""Plain updates of a small model, by the usual kernels on one set of arrays.

On a hundred steps, building a model and its tables takes several times as long as an update's arithmetic.
"""

import time
from collections.abc import Callable

import numpy as np

from hmmlab.engines.native.blocks import Block, is_small
from hmmlab.engines.native.scaled import ScaledPass, backward_kernel, forward_kernel
from hmmlab.engines.native.tables import PROBABILITIES, tabulate
from hmmlab.engines.native.tiles import NO_ROWS, NO_VALUES, fill_tiles, symbol_probs
from hmmlab.jit import trusted
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules, normalise_into
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics

SECONDS = 0.2
"""After this long the usual loop takes over, which shows progress and keeps the fit if it is interrupted."""


def updated_in_place(
    model: HMM, data: Sequences, rules: Rules, updates: int, least_gain: float
) -> tuple[HMM, Statistics, list[float]] | None:
    """The model after up to `updates`, its statistics, and each log-likelihood from that of `model` on.

    There must be at least one update. After the last of them the model is only scored, and the statistics are those
    that it was made from.

    Stops after an update that gains no more than `least_gain`, and before one that needs the wide arithmetic.
    None if the model or the data are not of the kind for this. `rules` must hold nothing but a floor.
    """
    if model.end is not None or data.known is not None or data.weights is not None or not is_small(model, data):
        return None
    passed = ScaledPass(model.unchecked(), Block(data), None, None)  # A copy, since its tiles are overwritten.
    tiles, scores, emissions, count = passed.tiles, passed.scores, model.emissions, len(model.start)
    if not (passed.exact and tiles.lone):
        return None
    forward, backward = forward_kernel(*passed.variant), backward_kernel(*passed.variant)
    normalise, fill, by_symbol = trusted(normalise_into), trusted(fill_tiles), len(passed.index) > 0
    counts, symbols = np.empty((count + 2, count)), np.empty(tiles.symbols.shape)
    weights = NO_ROWS if by_symbol else np.empty((count, len(data.values))).T
    scratch, sums = np.empty((2 * len(passed.alpha), tiles.columns)), np.empty(tiles.weights.shape[1:])
    inputs, back = passed.inputs, (NO_VALUES, scratch, sums, weights, counts, symbols)
    ahead, tables = (NO_VALUES, scores), (tiles.edges, tiles.weights, tiles.ends, tiles.symbols)
    # Two chains take turns. In each, `start` is one more row of transitions, as it is in `counts`.
    old, new = ((chain, chain[count], chain[:count]) for chain in np.empty((2, count + 1, count)))
    old[1][:], old[2][:], emitted = model.start, model.transitions, symbols[:, :count]
    probs, spare = symbol_probs(emissions).copy(), symbol_probs(emissions).copy()
    following, by_state = emissions, emitted[:-1].T
    total: Callable[[], float] = scores.item if len(scores) == 1 else lambda: float(scores.sum())
    history, deadline = [total()], time.monotonic() + SECONDS
    while len(history) <= updates:
        counts.fill(0.0)
        symbols.fill(0.0)
        backward(*inputs, *back)
        emitted = emitted if by_symbol else emissions.statistics(data.values, weights)
        stalled = len(history) > 1 and not history[-1] - history[-2] > least_gain
        if stalled or time.monotonic() > deadline:
            break
        normalise(counts, old[0], new[0])
        if by_symbol:  # The family's own update, without building the family each time.
            normalise(by_state, probs, spare)
        else:
            following = emissions.updated(emitted, rules)
            table, _, shifts = tabulate(following, data, tiles, PROBABILITIES)
            inputs, ahead = (table, *inputs[1:]), (shifts, scores)
        fill(new[1], new[2], NO_VALUES, spare, *tables)
        if not forward(*inputs, *ahead):
            break
        old, new, probs, spare, emissions = new, old, spare, probs, following
        history.append(total())
    if type(emissions) is Categorical:
        emissions = emissions.unchecked(probs=probs)
    model = model.unchecked(start=old[1], transitions=old[2], emissions=emissions)
    return model, Statistics(history[-1], counts[count], counts[:count], counts[-1], emitted), history
