"""Forward and backward in plain probabilities, rescaled by powers of two: the fast arithmetic.

    alpha[t] = (alpha[t-1] @ A) * b[t] * scale[t]        beta[t]  = A @ ratio[t+1]
    posterior[t] = alpha[t] * beta[t]                    ratio[t] = beta[t] * b[t] * scale[t]

Underflow takes at most 2^-1022 from an entry of alpha. That cannot be seen, then or later, as long as every entry
of `alpha @ A` stays above `FADED`. The forward kernel checks just this, and gives the block up if it fails.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.arrays import Floats, Indices, Matrix, OutMatrix, OutStridedMatrix, OutVector, Vector
from hmmlab.engines.native.blocks import LOCKSTEP, Block
from hmmlab.engines.native.lockstep import Rows, group_of, looked_up, pair_at, repeated
from hmmlab.engines.native.powers import LOG_2, exponent
from hmmlab.engines.native.simd import (
    LANES,
    any_below,
    first,
    full,
    inverse_power_of_two,
    load,
    maximum,
    registers,
    row_max,
    row_sum,
    spread,
    store,
    store_first,
)
from hmmlab.engines.native.tables import as_probabilities, counting, tabulate
from hmmlab.engines.native.tiles import add_untiled, aligned, padded, tile_width, tiled
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import HMM

FADED = 2.0**-900
COUNT_CHUNK = 128
"""Steps whose rows stay in cache while every transition is counted over them."""


class ScaledPass:
    """The forward pass over a block. It is `exact`, or else of no use."""

    __slots__ = (
        "alpha",
        "block",
        "end",
        "exact",
        "lanes",
        "model",
        "order",
        "ratio",
        "scales",
        "scores",
        "table",
        "width",
    )

    def __init__(self, model: HMM, block: Block, start: Floats, end: Floats) -> None:
        self.model, self.block, self.end = model, block, end
        offsets = block.offsets
        count = len(offsets) - 1
        if count >= LOCKSTEP:
            self.lanes, self.order = LOCKSTEP, np.argsort(offsets[:-1] - offsets[1:], kind="stable")
        else:
            self.lanes, self.order = 1, counting(count)
        self.width = width = tile_width(model, self.lanes > 1)
        rows, columns = len(block.data.values) + 1, padded(len(start), width)
        self.table = table = tabulate(model.emissions, block, columns, as_probabilities)
        self.alpha, self.scales, self.scores = (
            aligned(rows, columns),
            np.empty((rows + 1, 1)),
            np.empty(count),
        )
        tiles = tiled(model, width, block.reverse)
        self.exact = _forward(width, self.lanes)(
            *tiles, *table, offsets, self.order, start, end, self.alpha, self.scales, self.scores
        )

    @property
    def size(self) -> int:
        return self.alpha.size + self.scales.size + (self.table[0].size if self.block.data.values.ndim > 1 else 0)

    def carry(self) -> Floats:
        """(K,): the log-probabilities of the states at the step after an open block."""
        last = self.alpha[-1, : len(self.end)]
        return np.asarray(np.log(last / last.sum()))

    def filter(self, out: Floats) -> None:
        normalise_rows(self.alpha, out)

    def smooth(self, end: Floats | None, out: Floats) -> None:
        """Write the posteriors. `end` replaces the end weights, as logs."""
        weights = self.end if end is None else np.exp(end - end.max())
        posterior, self.ratio = aligned(*self.alpha.shape), aligned(*self.alpha.shape)
        table, _, index = self.table
        tiles = tiled(self.model, self.width, not self.block.reverse)
        _backward(self.width, self.lanes)(
            *tiles,
            table,
            index,
            self.block.offsets,
            self.order,
            weights,
            self.alpha,
            self.scales,
            self.ratio,
            posterior,
        )
        normalise_rows(posterior, out)

    def smooth_and_count(self, end: Floats | None, out: Floats, moves: Floats) -> None:
        """Also add the expected moves, weighted by sequence, to `moves`."""
        self.smooth(end, out)
        block, ratio = self.block, self.ratio[: len(out) + self.block.open]
        if block.data.weights is not None:
            ratio *= block.data.weights.repeat(np.diff(block.offsets))[:, None]
        bounds, sources, weights = tiled(self.model, self.width, block.reverse)
        counts = np.zeros(weights.shape)
        _count(min(self.width, 2 * LANES))(bounds, sources, self.alpha, ratio, counts)
        add_untiled(bounds, sources, counts * weights, moves)


@helper
def _product(
    vectors: Matrix, rows: Rows, bounds: Indices, sources: Indices, weights: Matrix, tile: int, zero: Any
) -> Any:
    """One tile of `vectors[rows] @ A`."""
    even = odd = zero
    for pair in range(np.uintp(bounds[np.uintp(tile)]) >> 1, np.uintp(bounds[np.uintp(tile + 1)]) >> 1):
        e = 2 * np.intp(pair)
        even += spread(vectors, rows, sources[np.uintp(e)]) * load(weights, e, 0, zero)
        term = spread(vectors, rows, sources[np.uintp(e + 1)]) * load(weights, e + 1, 0, zero)
        if registers(zero) > 4:
            even += term
        else:  # Too few registers to hide the time that an addition takes: keep two sums.
            odd += term
    return even + odd


@helper
def _dot(alpha: Matrix, t: int, end: Vector) -> float:
    total = 0.0
    for i in range(len(end)):
        total += alpha[t, i] * end[i]
    return total


@functools.cache
def _forward(width: int, lanes: int) -> Callable[..., bool]:
    def forward(
        bounds: Indices,
        sources: Indices,
        weights: Matrix,
        table: Matrix,
        shifts: Vector,
        index: Indices,
        offsets: Indices,
        order: Indices,
        start: Vector,
        end: Vector,
        alpha: OutMatrix,
        scales: OutMatrix,
        scores: OutVector,
    ) -> bool:
        """`scales[t, 0]` brings row t of alpha back to 1 and is applied at step t + 1."""
        n_tiles = len(bounds) - 1
        for t in offsets[:-1]:
            peak = 0.0
            for i in range(alpha.shape[1]):
                alpha[t, i] = start[i] * table[index[t], i] if i < len(start) else 0.0
                peak = peak if peak > alpha[t, i] else alpha[t, i]
            store_first(scales, t, 0, inverse_power_of_two(full(peak, t, LANES)))
        for place in range(0, len(scores), lanes):
            firsts, lengths = group_of(offsets, order, repeated(place, lanes))
            for step in range(1, lengths[0]):
                before, rows = pair_at(firsts, lengths, step)
                zero = peaks = full(0.0, rows, width)
                scale, emitted = spread(scales, before, 0), looked_up(index, rows)
                for turn in range(n_tiles):
                    # To and fro, so that each step starts on the tiles that are still in cache.
                    tile = turn if step & 1 else n_tiles - 1 - turn
                    arriving = _product(alpha, before, bounds, sources, weights, tile, zero)
                    if any_below(arriving, FADED):
                        return False
                    joint = arriving * (load(table, emitted, tile * width, width) * scale)
                    store(alpha, rows, tile * width, joint)
                    peaks = maximum(peaks, joint)
                store_first(scales, rows, 0, inverse_power_of_two(row_max(peaks)))
        for n in range(len(scores)):
            last = offsets[n + 1] - 1
            total = _dot(alpha, last, end)
            if total < FADED:
                return False
            shift, doublings = shifts[index[last]], full(0.0, n, LANES)
            for t in range(np.uintp(offsets[n]), np.uintp(last)):
                shift += shifts[np.uintp(index[t])]
                doublings += exponent(spread(scales, t, 0))
            scores[n] = np.log(total) - LOG_2 * first(doublings) + shift
        return True

    return kernel(forward)


@functools.cache
def _backward(width: int, lanes: int) -> Callable[..., None]:
    def backward(
        bounds: Indices,
        sources: Indices,
        weights: Matrix,
        table: Matrix,
        index: Indices,
        offsets: Indices,
        order: Indices,
        end: Vector,
        alpha: Matrix,
        scales: Matrix,
        ratio: OutMatrix,
        posterior: OutMatrix,
    ) -> None:
        """Takes the tiles of the transpose. `ratio` is 0 at first steps, which no move leads to."""
        n_tiles = len(bounds) - 1
        for n in range(len(offsets) - 1):
            t = offsets[n + 1] - 1
            total, scale = _dot(alpha, t, end), scales[t - 1, 0] if t > offsets[n] else 0.0
            for i in range(alpha.shape[1]):
                beta = end[i] / total if i < len(end) else 0.0
                posterior[t, i], ratio[t, i] = alpha[t, i] * beta, beta * (table[index[t], i] * scale)
        for place in range(0, len(offsets) - 1, lanes):
            firsts, lengths = group_of(offsets, order, repeated(place, lanes))
            for step in range(lengths[0] - 1, 0, -1):
                rows, after = pair_at(firsts, lengths, step)
                zero, emitted = full(0.0, rows, width), looked_up(index, rows)
                scale = spread(scales, rows, -1) if step > 1 else full(0.0, rows, LANES)
                for turn in range(n_tiles):
                    tile = turn if step & 1 else n_tiles - 1 - turn
                    beta, column = _product(ratio, after, bounds, sources, weights, tile, zero), tile * width
                    store(ratio, rows, column, beta * (load(table, emitted, column, width) * scale))
                    store(posterior, rows, column, beta * load(alpha, rows, column, width))

    return kernel(backward)


@functools.cache
def _count(part: int) -> Callable[..., None]:
    def count(bounds: Indices, sources: Indices, alpha: Matrix, ratio: Matrix, counts: OutMatrix) -> None:
        """counts[i, j] += sum over t of alpha[t - 1, i] ratio[t, j], for the tiles' entries, `part` columns at once."""
        width = counts.shape[1]
        for begin in range(1, len(ratio), COUNT_CHUNK):
            for tile in range(len(bounds) - 1):
                stop = bounds[tile + 1]
                for column in range(0, width, part):
                    for e in range(bounds[tile], stop, 4):
                        # Four sources share each load. Tiles hold pairs, so at worst a pair is done twice.
                        f = min(e + 2, stop - 2)
                        entries, states = (
                            (e, e + 1, f, f + 1),
                            (sources[e], sources[e + 1], sources[f], sources[f + 1]),
                        )
                        total = load(counts, entries, column, part)
                        for t in range(begin, min(begin + COUNT_CHUNK, len(ratio))):
                            total += spread(alpha, t - 1, states) * load(ratio, t, tile * width + column, part)
                        store(counts, entries, column, total)

    return kernel(count)


@kernel
def normalise_rows(rows: Matrix, out: OutStridedMatrix) -> None:
    """The unpadded rows, each divided by its sum."""
    for t in range(len(out)):
        total = load(rows, t, 0, LANES)
        for column in range(LANES, rows.shape[1], LANES):
            total += load(rows, t, column, LANES)
        inverse = 1 / first(row_sum(total))
        for i in range(out.shape[1]):
            out[t, i] = rows[t, i] * inverse
