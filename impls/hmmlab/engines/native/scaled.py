"""Forward and backward in plain probabilities, rescaled by powers of two: the fast arithmetic.

    alpha[t] = (alpha[t-1] @ A) * b[t] * scale[t-1]      beta[t]  = A @ ratio[t+1]
    posterior[t] = alpha[t] * beta[t]                    ratio[t] = beta[t] * b[t] * scale[t-1]

Underflow takes at most 2^-1022 from an entry of alpha. That cannot be seen, then or later, as long as every entry
of `alpha @ A` stays above `FADED`. The forward kernel checks just this, and gives the block up if it fails.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.arrays import (
    Cube,
    Floats,
    IndexCube,
    Indices,
    Matrix,
    OutMatrix,
    OutStridedMatrix,
    OutVector,
    StridedIndices,
    Vector,
)
from hmmlab.buffers import aligned
from hmmlab.engines.native.blocks import LOCKSTEP, Block
from hmmlab.engines.native.lockstep import Rows, group_of, looked_up, pair_at
from hmmlab.engines.native.moves import count_moves
from hmmlab.engines.native.powers import LOG_2
from hmmlab.engines.native.rows import normalise_rows, normaliser, tally
from hmmlab.engines.native.simd import (
    LANES,
    any_below,
    any_row_below,
    counting,
    full,
    inverse_power_of_two,
    load,
    maximum,
    prefetch,
    row_max,
    size,
    spread,
    store,
    sum_product,
)
from hmmlab.engines.native.tables import AHEAD, PROBABILITIES, row_of, shift_over, tabulate
from hmmlab.engines.native.tiles import IN_REGISTERS, NO_INDICES, NO_VALUES, Tiles, pairs, tile_width
from hmmlab.jit import helper, trusted_kernel
from hmmlab.model.hmm import HMM

FADED = 2.0**-900
LOW = 2.0**-160
"""A row is rescaled only when all of it is below this, so that most steps do not wait for a scale."""


class ScaledPass:
    """The forward pass over a block. It is `exact`, or else of no use. `start` and `end` are logs, or None."""

    __slots__ = ("alpha", "block", "ends", "exact", "index", "inputs", "scores", "tiles", "variant")
    variant: tuple[int, int, bool]
    possible = True  # A pass that meets a probability of 0 is not exact.

    def __init__(self, model: HMM, block: Block, start: Floats | None, end: Floats | None) -> None:
        offsets, lanes, order = block.offsets, 1, NO_INDICES
        if len(offsets) > LOCKSTEP:
            lanes, order = LOCKSTEP, np.argsort(offsets[:-1] - offsets[1:], kind="stable")
        tiles, self.variant, forward = model.memo.get(lanes) or _prepare(model, lanes)
        ends = tiles.ends if start is None and end is None and block.plain else block.ends(tiles.ends, start, end)
        table, index, shifts = tabulate(model.emissions, block.data, tiles, PROBABILITIES)
        rows = len(block.data.values) + 1
        alpha, scales, scores = aligned(rows, tiles.columns), aligned(rows, 1), np.empty(len(offsets) - 1)
        self.block, self.tiles, self.ends, self.index, self.alpha, self.scores = (
            block,
            tiles,
            ends,
            index,
            alpha,
            scores,
        )
        self.inputs = table, block.reverse, tiles.edges, tiles.weights, ends, index, offsets, order, alpha, scales
        self.exact = tiles.interruptible(forward, rows)(*self.inputs, shifts, scores)

    @property
    def size(self) -> int:
        return self.alpha.size * (1 if len(self.index) else 2) + len(self.alpha)

    def carry(self) -> Floats:
        """(K,): the log-probabilities of the states at the step after an open block."""
        last = self.alpha[-1, : self.tiles.count]
        return np.asarray(np.log(last / last.sum()))

    def filter(self, out: Floats) -> None:
        normaliser(min(self.tiles.width, LANES))(self.alpha, out)

    def smooth(self, end: Floats | None, out: Floats, counts: Floats, symbols: Floats) -> Floats:
        """Fill `out` with posteriors and add to `counts` and `symbols`, unless empty. `end` is for an open block.

        Returns the padded posteriors.
        """
        if end is not None:
            self.ends[1, : self.tiles.count] = np.exp(end - end.max())
        weights, (rows, columns) = self.block.data.weights, self.alpha.shape
        scratch = aligned(2 * rows, columns)
        sums = np.empty(self.tiles.weights.shape[1:]) if len(counts) else counts
        self.tiles.interruptible(backward_kernel(*self.variant), rows)(
            *self.inputs, NO_VALUES if weights is None else weights, scratch, sums, out, counts, symbols
        )
        return scratch


def _prepare(model: HMM, lanes: int) -> tuple[Tiles, tuple[int, int, bool], Callable[..., bool]]:
    tiles = Tiles(model, tile_width(model, lanes > 1))
    variant = tiles.width, lanes, tiles.lone
    model.memo[lanes] = prepared = tiles, variant, forward_kernel(*variant)
    return prepared


@helper
def _product(
    vectors: Matrix, rows: Rows, bounds: Indices, sources: Indices, weights: Matrix, tile: int, zero: Any
) -> Any:
    """One tile of `vectors[rows] @ A`."""
    even = odd = zero
    for pair in pairs(bounds, tile):
        e = 2 * np.intp(pair)
        even += spread(vectors, rows, sources[np.uintp(e)]) * load(weights, e, 0, zero)
        term = spread(vectors, rows, sources[np.uintp(e + 1)]) * load(weights, e + 1, 0, zero)
        if size(zero)[1] > 4:
            even += term
        else:  # Too few registers to hide the time that an addition takes: keep two sums.
            odd += term
    return even + odd


@helper
def _at_end(alpha: Matrix, t: int, ends: Matrix) -> float:
    total = 0.0
    for i in range(alpha.shape[1]):
        total += alpha[np.uintp(t), i] * ends[1, i]
    return total


@functools.cache
def forward_kernel(width: int, lanes: int, lone: bool) -> Callable[..., bool]:
    held = lone and lanes == 1 and width <= IN_REGISTERS

    def forward(
        table: Matrix,
        reverse: bool,
        edges: IndexCube,
        both_weights: Cube,
        ends: Matrix,
        index: StridedIndices,
        offsets: Indices,
        order: Indices,
        alpha: OutMatrix,
        scales: OutMatrix,
        shifts: Vector,
        scores: OutVector,
    ) -> bool:
        way, n_tiles = int(reverse), 1 if lone else alpha.shape[1] // width
        bounds, sources, weights = edges[way, 0], edges[way, 1], both_weights[way]
        for place in range(0, len(scores), lanes):
            firsts, lengths = group_of(offsets, order, counting(place, len(offsets) - 2, lanes))
            zero = joint = full(0.0, firsts, width)
            for step in range(lengths[0]):
                before, rows = pair_at(firsts, lengths, step)
                peaks, emitted = zero, looked_up(index, table, rows, 0)
                for turn in range(n_tiles):
                    # To and fro, so that each step starts on the tiles that are still in cache.
                    tile = turn if step & 1 else n_tiles - 1 - turn
                    if step:
                        if held:
                            arriving = sum_product(joint, weights)
                        else:
                            arriving = _product(alpha, before, bounds, sources, weights, tile, zero)
                        if any_below(arriving, FADED):
                            return False
                        joint = arriving * (load(table, emitted, tile * width, width) * spread(scales, before, 0))
                    else:
                        joint = load(ends, 0, tile * width, width) * load(table, emitted, tile * width, width)
                    store(alpha, rows, tile * width, joint)
                    if width > IN_REGISTERS:  # The table of a large alphabet is not in cache.
                        prefetch(table, looked_up(index, table, rows, AHEAD), tile * width, width)
                    peaks = joint if lone else maximum(peaks, joint)
                store(scales, rows, 0, full(1.0, rows, 1))
                if any_row_below(peaks, LOW):
                    store(scales, rows, 0, inverse_power_of_two(row_max(peaks)))
        for n in range(len(scores)):
            begin, last, doublings = offsets[n], offsets[n + 1] - 1, 0
            total = _at_end(alpha, last, ends)
            if total < FADED:
                return False
            for t in range(np.uintp(begin), np.uintp(last)):
                doublings += int(np.float64(scales[t, 0]).view(np.int64) >> 52) - 1023
            scores[n] = np.log(total) - LOG_2 * doublings + shift_over(shifts, begin, last + 1)
        return True

    return trusted_kernel(forward, summing=True)


@functools.cache
def backward_kernel(width: int, lanes: int, lone: bool) -> Callable[..., None]:
    held, narrow, part = lone and lanes == 1 and width <= IN_REGISTERS, min(width, LANES), width
    if LANES == 4:
        part = min(width, 8)

    def backward(
        table: Matrix,
        reverse: bool,
        edges: IndexCube,
        both_weights: Cube,
        ends: Matrix,
        index: StridedIndices,
        offsets: Indices,
        order: Indices,
        alpha: Matrix,
        scales: Matrix,
        by_sequence: Vector,
        scratch: OutMatrix,
        sums: OutMatrix,
        out: OutStridedMatrix,
        counts: OutMatrix,
        symbols: OutMatrix,
    ) -> None:
        """`ratio` is 0 at first steps, which no move leads to."""
        way, n_tiles = int(reverse), 1 if lone else alpha.shape[1] // width
        bounds, sources, weights = edges[1 - way, 0], edges[1 - way, 1], both_weights[1 - way]
        posterior, ratio = scratch[: len(alpha)], scratch[len(alpha) : len(alpha) + offsets[-1]]
        for n in range(len(offsets) - 1):
            t = offsets[n + 1] - 1
            inverse, factor = 1 / _at_end(alpha, t, ends), scales[t - 1, 0] if t > offsets[n] else 0.0
            for column in range(0, alpha.shape[1], width):
                last = load(ends, 1, column, width) * inverse
                store(ratio, t, column, last * (load(table, row_of(index, table, t), column, width) * factor))
                store(posterior, t, column, last * load(alpha, t, column, width))
        for place in range(0, len(offsets) - 1, lanes):
            firsts, lengths = group_of(offsets, order, counting(place, len(offsets) - 2, lanes))
            zero = full(0.0, firsts, width)
            passed = load(ratio, pair_at(firsts, lengths, lengths[0] - 1)[1], 0, width)
            for step in range(lengths[0] - 1, 0, -1):
                rows, after = pair_at(firsts, lengths, step)
                emitted = looked_up(index, table, rows, 0)
                scale = spread(scales, rows, -1) if step > 1 else full(0.0, rows, 1)
                for turn in range(n_tiles):
                    tile = turn if step & 1 else n_tiles - 1 - turn
                    if held:
                        beta = sum_product(passed, weights)
                    else:
                        beta = _product(ratio, after, bounds, sources, weights, tile, zero)
                    passed = beta * (load(table, emitted, tile * width, width) * scale)
                    store(ratio, rows, tile * width, passed)
                    if width > IN_REGISTERS:
                        prefetch(table, looked_up(index, table, rows, -min(AHEAD, step - 1)), tile * width, width)
                    store(posterior, rows, tile * width, beta * load(alpha, rows, tile * width, width))
        normalise_rows(posterior, out, full(0.0, 0, narrow))
        if len(counts):
            tally(posterior, index, offsets, by_sequence, counts, symbols, full(0.0, 0, narrow))
            count_moves(edges, both_weights, way, offsets, by_sequence, alpha, ratio, sums, counts, full(0.0, 0, part))

    return trusted_kernel(backward)
