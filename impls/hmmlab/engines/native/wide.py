"""Forward and backward with a power of two for every number: the arithmetic that cannot underflow.

A wide array holds mantissas in `[0]` and whole powers of two in `[1]`, with -inf for probability 0. Sums align
their terms by bit shifts, so it takes no exp and no log, and every number keeps all 53 bits.

Smoothing needs no second wide pass. Each posterior is handed back to the states before it, in proportion to what
they sent: xi[t, i, j] = posterior[t+1, j] * alpha[t, i] A[i, j] / arriving[t+1, j].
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
    OutCube,
    OutMatrix,
    OutStridedMatrix,
    OutVector,
    StridedIndices,
    Vector,
)
from hmmlab.buffers import aligned
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.powers import LOG_2, exponent, power_of_two, split_exp
from hmmlab.engines.native.rows import normalise_rows, normaliser, tally
from hmmlab.engines.native.simd import (
    LANES,
    any_row_below,
    element,
    full,
    if_greater,
    inverse_power_of_two,
    load,
    maximum,
    row_max,
    row_sum,
    size,
    spread,
    store,
)
from hmmlab.engines.native.tables import WIDE, row_of, tabulate
from hmmlab.engines.native.tiles import NO_VALUES, Tiles, add_untiled
from hmmlab.jit import helper, kernel, trusted_kernel
from hmmlab.model.hmm import HMM

SUNK = -4096.0
"""When even a row's largest power is below this, it is set aside, so that the powers stay small."""


class WidePass:
    """The forward pass over a block. `start` and `end` are logs, or None."""

    def __init__(self, model: HMM, block: Block, start: Floats | None, end: Floats | None) -> None:
        self.tiles = tiles = model.memo.get("wide") or _prepare(model)
        self.block, self.count, rows = block, len(model.start), len(block.data.values) + block.open
        self.ends = (
            tiles.ends if start is None and end is None and block.plain else block.ends(tiles.ends, start, end, True)
        )
        self.table, self.index, shifts = tabulate(model.emissions, block.data, tiles, WIDE)
        self.arriving = aligned(2, rows, tiles.columns)
        """P(state t = i, x[:t]) up to the factor exp(aside[t])."""
        self.aside, self.scores = np.empty(rows), np.empty(len(block.offsets) - 1)
        self.inputs = (
            *(block.reverse, tiles.edges, tiles.weights, self.ends, self.table, self.index),
            *(block.offsets, np.empty((2, tiles.columns)), self.arriving),
        )
        tiles.interruptible(_forward(tiles.width), rows)(*self.inputs, shifts, self.aside, self.scores)

    @property
    def possible(self) -> bool:
        return bool(self.scores.min() > -np.inf)

    @property
    def size(self) -> int:
        return self.arriving.size * (1 if len(self.index) else 2) + self.aside.size

    def log_arriving(self, rows: Any) -> Floats:
        mantissas, powers = self.arriving[:, rows, : self.count]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mantissas) + LOG_2 * powers)

    def carry(self) -> Floats:
        logs = self.log_arriving(-1)
        return logs - np.logaddexp.reduce(logs) if self.scores[0] > -np.inf else logs

    def filter(self, out: Floats) -> None:
        mantissas, powers = self.arriving[:, : len(out)]
        emitted = self.table[:, self.index if len(self.index) else slice(len(out))]
        powers = powers + emitted[1]
        normaliser(self.tiles.width)(mantissas * emitted[0] * np.exp2(powers - powers.max(axis=1, keepdims=True)), out)

    def smooth(self, end: Floats | None, out: Floats, counts: Floats, symbols: Floats) -> Floats:
        """As in `ScaledPass`."""
        if end is not None:
            self.ends[1, : self.count] = end - end.max()
        tiles, weights = self.tiles, self.block.data.weights
        posterior, sums = (
            aligned(*self.arriving.shape[1:]),
            np.zeros((tiles.columns + tiles.weights.shape[1], tiles.width)),
        )
        tiles.interruptible(_backward(tiles.width), len(posterior))(
            *self.inputs, NO_VALUES if weights is None else weights, posterior, sums, out, counts, symbols
        )
        return posterior


def _prepare(model: HMM) -> Tiles:
    """Tiles with `ends` as logs, `symbols` wide, and `weights` as the mantissas of both ways, then their powers."""
    count = len(model.start)
    tiles = Tiles(model, 2 if count <= 2 else 4 if count <= 4 else LANES)
    with np.errstate(divide="ignore"):
        np.log(tiles.ends, out=tiles.ends)
    tiles.weights = _split(tiles.weights).reshape(4, -1, tiles.width)
    if len(tiles.symbols):
        tiles.symbols = _split(tiles.symbols)
    model.memo["wide"] = tiles  # Only now, since other threads look here.
    return tiles


def _split(probabilities: Floats) -> Floats:
    parts = aligned(2, *probabilities.shape)
    _split_values(probabilities.reshape(1, -1), parts.reshape(2, -1))
    return parts


@kernel
def _split_values(values: Matrix, parts: OutMatrix) -> None:
    for n in range(0, values.shape[1], 2):
        normal = load(values, 0, n, 2) * 2.0**64
        store(parts, 0, n, normal * inverse_power_of_two(normal))
        store(parts, 1, n, if_greater(normal, 0.0, exponent(normal) - 64.0, -np.inf))


@helper
def _emit(mantissas: Matrix, powers: Matrix, t: int, table: Cube, row: int, alpha: OutMatrix, zero: Any) -> float:
    """alpha = arriving[t] * table[row], with mantissas in [1, 2). Returns the power that was set aside."""
    peaks, columns = zero - np.inf, range(0, alpha.shape[1], size(zero)[0])
    for column in columns:
        mantissa = load(mantissas, t, column, zero) * load(table[0], row, column, zero)
        power = load(powers, t, column, zero) + load(table[1], row, column, zero) + exponent(mantissa)
        store(alpha, 0, column, mantissa * inverse_power_of_two(mantissa))
        store(alpha, 1, column, power)
        peaks = maximum(peaks, power)
    peak: float = element(row_max(peaks), 0) if any_row_below(peaks, SUNK) else -np.inf
    if peak == -np.inf:
        return 0.0
    for column in columns:
        store(alpha, 1, column, load(alpha, 1, column, zero) - peak)
    return peak


@helper
def _sent(alpha: Matrix, source: int, weights: Matrix, weight_powers: Matrix, e: int, power: Any) -> Any:
    """alpha[source] * weights[e], in units of 2^power."""
    shift = spread(alpha, 1, source) + load(weight_powers, e, 0, power) - power
    return spread(alpha, 0, source) * load(weights, e, 0, power) * power_of_two(shift)


@helper
def _finish(alpha: OutMatrix, ends: Matrix, zero: Any) -> float:
    """Leave alpha * end in `alpha[0]`, as shares of 1, and return the log of its sum."""
    peaks, totals, columns = zero - np.inf, zero, range(0, alpha.shape[1], size(zero)[0])
    for column in columns:
        mantissa, power = split_exp(load(ends, 1, column, zero))
        store(alpha, 0, column, load(alpha, 0, column, zero) * mantissa)
        store(alpha, 1, column, load(alpha, 1, column, zero) + power)
        peaks = maximum(peaks, load(alpha, 1, column, zero))
    peak = element(row_max(peaks), 0)
    for column in columns:
        store(alpha, 0, column, load(alpha, 0, column, zero) * power_of_two(load(alpha, 1, column, zero) - peak))
        totals += load(alpha, 0, column, zero)
    total = element(row_sum(totals), 0)
    for column in columns:
        store(alpha, 0, column, load(alpha, 0, column, zero) / total)
    return float(np.log(total) + LOG_2 * peak)


@functools.cache
def _forward(width: int) -> Callable[..., None]:
    def wide_forward(
        reverse: bool,
        edges: IndexCube,
        all_weights: Cube,
        ends: Matrix,
        table: Cube,
        index: StridedIndices,
        offsets: Indices,
        alpha: OutMatrix,
        arriving: OutCube,
        shifts: Vector,
        aside: OutVector,
        scores: OutVector,
    ) -> None:
        way, zero, mantissas, powers = int(reverse), full(0.0, 0, width), arriving[0], arriving[1]
        bounds, sources, weights, weight_powers = edges[way, 0], edges[way, 1], all_weights[way], all_weights[2 + way]
        for n in range(len(scores)):
            for column in range(0, alpha.shape[1], width):
                mantissa, power = split_exp(load(ends, 0, column, width))
                store(mantissas, offsets[n], column, mantissa)
                store(powers, offsets[n], column, power)
            level = 0.0
            for t in range(offsets[n], offsets[n + 1]):
                aside[np.uintp(t)] = level
                level += LOG_2 * _emit(mantissas, powers, t, table, row_of(index, table[0], t), alpha, zero)
                level += shifts[np.uintp(t)] if len(shifts) else 0.0
                for tile in range(alpha.shape[1] // width if t + 1 < offsets[n + 1] else 0):
                    entries = range(np.uintp(bounds[tile]), np.uintp(bounds[tile + 1]))
                    power, total = zero - np.inf, zero
                    for e in entries:
                        power = maximum(power, spread(alpha, 1, sources[e]) + load(weight_powers, e, 0, width))
                    for e in entries:
                        total += _sent(alpha, sources[e], weights, weight_powers, e, power)
                    store(mantissas, t + 1, tile * width, total)
                    store(powers, t + 1, tile * width, power)
            scores[n] = level + _finish(alpha, ends, zero)

    return trusted_kernel(wide_forward)


@functools.cache
def _backward(width: int) -> Callable[..., None]:
    def wide_backward(
        reverse: bool,
        edges: IndexCube,
        all_weights: Cube,
        ends: Matrix,
        table: Cube,
        index: StridedIndices,
        offsets: Indices,
        alpha: OutMatrix,
        arriving: Cube,
        by_sequence: Vector,
        posterior: OutMatrix,
        sums: OutMatrix,
        out: OutStridedMatrix,
        counts: OutMatrix,
        symbols: OutMatrix,
    ) -> None:
        way, zero, mantissas, powers = int(reverse), full(0.0, 0, width), arriving[0], arriving[1]
        bounds, sources, weights, weight_powers = edges[way, 0], edges[way, 1], all_weights[way], all_weights[2 + way]
        shares, moves = sums[: alpha.shape[1]], sums[alpha.shape[1] :]
        for n in range(len(offsets) - 1):
            last, weight = offsets[n + 1] - 1, by_sequence[n] if len(by_sequence) else 1.0
            for t in range(last, offsets[n] - 1, -1):
                _emit(mantissas, powers, t, table, row_of(index, table[0], t), alpha, zero)
                if t == last:
                    _finish(alpha, ends, zero)
                    for column in range(0, alpha.shape[1], width):
                        store(posterior, t, column, load(alpha, 0, column, width))
                    continue
                for tile in range(alpha.shape[1] // width):
                    column = tile * width
                    # A mantissa that is not 0 is at least 1.
                    ratio = load(posterior, t + 1, column, width) * (
                        1.0 / maximum(load(mantissas, t + 1, column, width), 1.0)
                    )
                    power = load(powers, t + 1, column, width)
                    for e in range(np.uintp(bounds[tile]), np.uintp(bounds[tile + 1])):
                        xi = _sent(alpha, sources[e], weights, weight_powers, e, power) * ratio
                        store(shares, sources[e], 0, load(shares, sources[e], 0, width) + xi)
                        store(moves, e, 0, load(moves, e, 0, width) + xi * weight)
                for i in range(len(shares)):
                    store(posterior, t, i, row_sum(load(shares, i, 0, width)))
                    store(shares, i, 0, zero)
        normalise_rows(posterior, out, zero)
        if len(counts):
            tally(posterior, index, offsets, by_sequence, counts, symbols, zero)
            add_untiled(edges, way, moves, counts)

    return trusted_kernel(wide_backward)
