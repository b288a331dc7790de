"""Viterbi, in logs. The forward pass keeps scores alone; the way back works out each step's best source."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.arrays import (
    Cube,
    Floats,
    IndexCube,
    Indices,
    Ints,
    Matrix,
    OutMatrix,
    OutStridedIndices,
    OutVector,
    StridedIndices,
    Vector,
)
from hmmlab.buffers import aligned
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.simd import (
    LANES,
    any_row_below,
    element,
    find,
    full,
    if_greater,
    load,
    max_plus,
    maximum,
    prefetch,
    row_max,
    size,
    spread,
    store,
)
from hmmlab.engines.native.tables import AHEAD, LOGS, row_of, shift_over, tabulate
from hmmlab.engines.native.tiles import IN_REGISTERS, Tiles, pairs, tile_width
from hmmlab.jit import helper, trusted_kernel
from hmmlab.model.hmm import HMM

SUNK = -4096.0
"""When even a row's best score is below this, it is set aside, so that rounding does not grow with length."""


class BestPass:
    """The forward pass over a block. `start` and `end` are logs, or None."""

    __slots__ = ("block", "count", "delta", "ends", "possible", "prepared", "scores")

    def __init__(self, model: HMM, block: Block, start: Floats | None, end: Floats | None) -> None:
        self.prepared = tiles, _, forward, _ = model.memo.get("best") or _prepare(model)
        ends = tiles.ends if start is None and end is None and block.plain else block.ends(tiles.ends, start, end, True)
        table, index, shifts = tabulate(model.emissions, block.data, tiles, LOGS)
        offsets, self.block, self.ends, self.count = block.offsets, block, ends, len(model.start)
        self.delta, self.scores = aligned(len(block.data.values) + 1, tiles.columns), np.empty(len(offsets) - 1)
        self.possible = tiles.interruptible(forward, len(self.delta))(
            block.reverse, tiles.edges, tiles.weights, ends, table, index, offsets, self.delta, shifts, self.scores
        )

    @property
    def size(self) -> int:
        return self.delta.size

    def carry(self) -> Floats:
        last = self.delta[-1, : self.count]
        return np.asarray(last - (last.max() if self.possible else 0.0))

    def trace(self, end: Floats | None, path: Ints, offsets: Ints | None = None) -> None:
        """Write the best path. `end` and `offsets` replace the block's own."""
        ends = self.ends if end is None else self.block.ends(self.ends, None, end, True)
        _, moves, _, trace = self.prepared
        trace(self.block.reverse, moves, ends, self.block.offsets if offsets is None else offsets, self.delta, path)


def _prepare(model: HMM) -> tuple[Tiles, Floats, Callable[..., bool], Callable[..., None]]:
    """Tiles of logs, the whole padded matrix of them and its transpose, and the kernels."""
    tiles, count = Tiles(model, tile_width(model)), len(model.start)
    with np.errstate(divide="ignore"):
        for array in tiles.weights, tiles.ends, tiles.symbols:
            np.log(array, out=array)
    moves = tiles.weights
    if not tiles.lone:
        moves = aligned(2, count, tiles.columns)
        moves[:, :, count:], moves[:, :, :count] = -np.inf, (model.logs()[1], model.logs()[1].T)
    variant = tiles.width, tiles.lone
    model.memo["best"] = prepared = tiles, moves, _forward(*variant), _trace(*variant)
    return prepared


@helper
def _best(delta: Matrix, t: int, added: Matrix, row: int, n_tiles: int, like: Any) -> tuple[int, float]:
    """The place and value of the maximum of `delta[t] + added[row]`."""
    best, where = -np.inf, 0
    for column in range(0, n_tiles * size(like)[0], size(like)[0]):
        peak = element(row_max(load(delta, t, column, like) + load(added, row, column, like)), 0)
        where, best = column if peak > best else where, peak if peak > best or n_tiles == 1 else best
    return where + find(load(delta, t, where, like) + load(added, row, where, like), best), best


@functools.cache
def _forward(width: int, lone: bool) -> Callable[..., bool]:
    held = lone and width <= IN_REGISTERS

    def best_scores(
        reverse: bool,
        edges: IndexCube,
        both_weights: Cube,
        ends: Matrix,
        table: Matrix,
        index: StridedIndices,
        offsets: Indices,
        delta: OutMatrix,
        shifts: Vector,
        scores: OutVector,
    ) -> bool:
        """delta[t, j] = max over i of delta[t-1, i] + A[i, j] + b[t, j], less what has been set aside."""
        way, n_tiles = int(reverse), 1 if lone else delta.shape[1] // width
        bounds, sources, weights = edges[way, 0], edges[way, 1], both_weights[way]
        nothing = best = full(-np.inf, 0, width)
        possible = True
        for n in range(len(scores)):
            begin, stop, aside = offsets[n], offsets[n + 1], 0.0
            for t in range(begin, stop):
                row, peaks = row_of(index, table, t), nothing
                for turn in range(n_tiles):
                    tile = turn if t & 1 else n_tiles - 1 - turn
                    if t == begin:
                        best = load(ends, 0, tile * width, width)
                    elif held:
                        best = max_plus(best, weights)
                    else:
                        best = nothing
                        for pair in pairs(bounds, tile):
                            e = 2 * np.intp(pair)
                            even = spread(delta, t - 1, sources[np.uintp(e)]) + load(weights, e, 0, width)
                            odd = spread(delta, t - 1, sources[np.uintp(e + 1)]) + load(weights, e + 1, 0, width)
                            best = maximum(best, maximum(even, odd))
                    if not held:  # The table of a large alphabet is not in cache.
                        prefetch(table, row_of(index, table, t + AHEAD), tile * width, width)
                    best += load(table, row, tile * width, width)
                    store(delta, t, tile * width, best)
                    peaks = best if lone else maximum(peaks, best)
                peak = element(row_max(peaks), 0) if any_row_below(peaks, SUNK) else -np.inf
                if peak > -np.inf:
                    aside += peak
                    for column in range(0, delta.shape[1], width):
                        best = load(delta, t, column, width) - peak
                        store(delta, t, column, best)
            scores[n] = aside + _best(delta, stop - 1, ends, 1, n_tiles, nothing)[1] + shift_over(shifts, begin, stop)
            possible &= scores[n] > -np.inf
        return possible

    return trusted_kernel(best_scores)


@functools.cache
def _trace(width: int, lone: bool) -> Callable[..., None]:
    all_at_once = lone and width <= LANES

    def trace(
        reverse: bool, moves: Cube, ends: Matrix, offsets: Indices, delta: Matrix, path: OutStridedIndices
    ) -> None:
        out_of, into, n_tiles = moves[int(reverse)], moves[1 - int(reverse)], 1 if lone else delta.shape[1] // width
        zero = full(0.0, 0, width)
        for n in range(len(offsets) - 1):
            last = offsets[n + 1] - 1
            state = _best(delta, last, ends, 1, n_tiles, zero)[0]
            if last < len(path):
                path[last] = state
            for t in range(last - 1, offsets[n] - 1, -1):
                if all_at_once:  # The best source of every state, since that need not wait for the step after.
                    best, sources = spread(delta, t, 0) + load(out_of, 0, 0, width), zero + _WHOLE
                    for i in range(1, width):
                        score = spread(delta, t, i) + load(out_of, i, 0, width)
                        best, sources = maximum(score, best), if_greater(score, best, _WHOLE + i, sources)
                    state = int(np.float64(element(sources, state)).view(np.int64) & 15)
                else:
                    state = _best(delta, t, into, state, n_tiles, zero)[0]
                path[np.uintp(t)] = state

    return trusted_kernel(trace)


_WHOLE = 2.0**52
"""Added to a small whole number, it leaves that number in the low bits."""
