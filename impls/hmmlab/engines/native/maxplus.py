"""Viterbi, in logs. The forward pass keeps scores alone; the way back works out one argmax a step."""

import functools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, Matrix, OutMatrix, OutStridedIndices, OutVector, Vector
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.simd import first, full, load, maximum, row_max, spread, store
from hmmlab.engines.native.tables import as_logs, tabulate
from hmmlab.engines.native.tiles import aligned, padded, tile_width, tiled
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import HMM

SUNK = -4096.0
"""When even a row's best score is below this, it is set aside, so that rounding does not grow with length."""


class BestPass:
    """The forward pass over a block. `start` and `end` are logs."""

    __slots__ = ("block", "delta", "end", "scores", "tiles")

    def __init__(self, model: HMM, block: Block, start: Floats, end: Floats) -> None:
        width, offsets = tile_width(model), block.offsets
        columns = padded(len(start), width)
        self.block, self.end, self.tiles = block, end, tiled(model, width, block.reverse, _logs)
        self.delta, self.scores = aligned(len(block.data.values) + 1, columns), np.empty(len(offsets) - 1)
        table = tabulate(model.emissions, block, columns, as_logs)
        _forward(width)(*self.tiles, *table, offsets, start, end, self.delta, self.scores)

    @property
    def size(self) -> int:
        return self.delta.size

    def carry(self) -> Floats:
        last = self.delta[-1, : len(self.end)]
        return np.asarray(last - (last.max() if self.scores[0] > -np.inf else 0.0))

    def trace(self, end: Floats | None, path: Ints, offsets: Ints | None = None) -> None:
        """Write the best path. `end` and `offsets` replace the block's own."""
        offsets = self.block.offsets if offsets is None else offsets
        _trace(*self.tiles, offsets, self.end if end is None else end, self.delta, path)


def _logs(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities, out=aligned(*probabilities.shape)))


@helper
def _best_end(delta: Matrix, t: int, end: Vector) -> int:
    best = 0
    for i in range(len(end)):
        best = i if delta[t, i] + end[i] > delta[t, best] + end[best] else best
    return best


@functools.cache
def _forward(width: int) -> Callable[..., None]:
    def best_scores(
        bounds: Indices,
        sources: Indices,
        weights: Matrix,
        table: Matrix,
        shifts: Vector,
        index: Indices,
        offsets: Indices,
        start: Vector,
        end: Vector,
        delta: OutMatrix,
        scores: OutVector,
    ) -> None:
        """delta[t, j] = max over i of delta[t-1, i] + A[i, j] + b[t, j], less what has been set aside."""
        n_tiles, nothing = len(bounds) - 1, full(-np.inf, 0, width)
        for n in range(len(scores)):
            begin, last = offsets[n], offsets[n + 1] - 1
            aside, peak = shifts[index[begin]], -np.inf
            for i in range(delta.shape[1]):
                delta[begin, i] = start[i] + table[index[begin], i] if i < len(start) else -np.inf
                peak = peak if peak > delta[begin, i] else delta[begin, i]
            for t in range(begin, last):
                if peak < SUNK and peak > -np.inf:
                    aside += peak
                    for column in range(0, delta.shape[1], width):
                        store(delta, t, column, load(delta, t, column, width) - peak)
                row, peaks = index[np.uintp(t + 1)], nothing
                aside += shifts[np.uintp(row)]
                for turn in range(n_tiles):
                    tile, best = turn if t & 1 else n_tiles - 1 - turn, nothing
                    for pair in range(np.uintp(bounds[np.uintp(tile)]) >> 1, np.uintp(bounds[np.uintp(tile + 1)]) >> 1):
                        e = 2 * np.intp(pair)
                        even = spread(delta, t, sources[np.uintp(e)]) + load(weights, e, 0, width)
                        odd = spread(delta, t, sources[np.uintp(e + 1)]) + load(weights, e + 1, 0, width)
                        best = maximum(best, maximum(even, odd))
                    best += load(table, row, tile * width, width)
                    store(delta, t + 1, tile * width, best)
                    peaks = maximum(peaks, best)
                peak = first(row_max(peaks))
            state = _best_end(delta, last, end)
            scores[n] = aside + delta[last, state] + end[state]

    return kernel(best_scores)


@kernel
def _trace(
    bounds: Indices,
    sources: Indices,
    weights: Matrix,
    offsets: Indices,
    end: Vector,
    delta: Matrix,
    path: OutStridedIndices,
) -> None:
    width = weights.shape[1]
    for n in range(len(offsets) - 1):
        last = offsets[n + 1] - 1
        state = _best_end(delta, last, end)
        if last < len(path):
            path[last] = state
        for t in range(last - 1, offsets[n] - 1, -1):
            tile = np.uintp(0) if state < width else np.uintp(np.uint32(state) // np.uint32(width))
            lane, best = np.uintp(state - np.intp(tile) * width), -np.inf
            for e in range(np.uintp(bounds[tile]), np.uintp(bounds[tile + np.uintp(1)])):
                score = delta[np.uintp(t), np.uintp(sources[e])] + weights[e, lane]
                state = sources[e] if score > best else state
                best = score if score > best else best
            path[np.uintp(t)] = state
