"""Forward and backward with a power of two for every number: the arithmetic that cannot underflow.

A wide array holds mantissas in `[0]` and whole powers of two in `[1]`, with -inf for probability 0. Sums align
their terms by bit shifts, so it takes no exp and no log, and every number keeps all 53 bits.

Smoothing needs no second wide pass. Each posterior is handed back to the states before it, in proportion to what
they sent: xi[t, i, j] = posterior[t+1, j] * alpha[t, i] A[i, j] / arriving[t+1, j].
"""

from typing import Any

import numpy as np

from hmmlab.arrays import Cube, Floats, Indices, Matrix, OutCube, OutMatrix, OutVector, Vector
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.powers import LOG_2, exponent, power_of_two
from hmmlab.engines.native.scaled import normalise_rows
from hmmlab.engines.native.simd import (
    LANES,
    first,
    full,
    inverse_power_of_two,
    load,
    maximum,
    row_max,
    row_sum,
    spread,
    store,
)
from hmmlab.engines.native.tables import as_wide, tabulate
from hmmlab.engines.native.tiles import add_untiled, aligned, padded, tiled
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import HMM

SUNK = -4096.0
"""When even a row's largest power is below this, it is set aside, so that the powers stay small."""


class WidePass:
    """The forward pass over a block. `start` and `end` are logs."""

    def __init__(self, model: HMM, block: Block, start: Floats, end: Floats) -> None:
        self.block, self.count = block, len(start)
        rows, columns = len(block.data.values) + block.open, padded(len(start), LANES)
        self.tiles = tiled(model, LANES, block.reverse, _split)
        self.table, self.shifts, self.index = tabulate(model.emissions, block, columns, as_wide)
        self.arriving = aligned(2 * rows, columns).reshape(2, rows, columns)
        """P(state t = i, x[:t]) up to the factor exp(aside[t])."""
        self.aside, self.scores = np.empty(rows), np.empty(len(block.offsets) - 1)
        self.ends = self._ends(start, end)
        _forward(*self._inputs(), self.shifts, self.arriving, self.aside, self.scores)

    def _ends(self, start: Floats, end: Floats) -> Floats:
        logs = np.full((LANES, self.arriving.shape[2]), -np.inf)
        logs[0, : self.count], logs[1, : self.count] = start, end
        return as_wide(logs)

    def _inputs(self) -> tuple[Any, ...]:
        alpha = np.empty((2, self.arriving.shape[2]))
        return *self.tiles, self.table, self.index, self.block.offsets, self.ends, alpha

    @property
    def size(self) -> int:
        return self.arriving.size + self.aside.size + (self.table.size if self.block.data.values.ndim > 1 else 0)

    def log_arriving(self, rows: Any) -> Floats:
        mantissas, powers = self.arriving[:, rows, : self.count]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mantissas) + LOG_2 * powers)

    def carry(self) -> Floats:
        logs = self.log_arriving(-1)
        return logs - np.logaddexp.reduce(logs) if self.scores[0] > -np.inf else logs

    def filter(self, out: Floats) -> None:
        mantissas, powers = self.arriving
        emitted = self.table.take(self.index[: len(powers)], axis=1)
        powers = powers + emitted[1]
        normalise_rows(mantissas * emitted[0] * np.exp2(powers - powers.max(axis=1, keepdims=True)), out)

    def smooth(self, end: Floats | None, out: Floats) -> None:
        self.smooth_and_count(end, out, None)

    def smooth_and_count(self, end: Floats | None, out: Floats, moves: Floats | None) -> None:
        if end is not None:
            self.ends = self._ends(end, end - end.max())
        bounds, sources, weights = self.tiles
        given = self.block.data.weights
        posterior, counts = aligned(*self.arriving.shape[1:]), np.zeros(weights.shape[1:])
        shares = np.zeros((posterior.shape[1], LANES))
        by_sequence = np.ones(len(self.scores)) if given is None else given
        _backward(*self._inputs(), self.arriving, by_sequence, shares, posterior, counts)
        normalise_rows(posterior, out)
        if moves is not None:
            add_untiled(bounds, sources, counts, moves)


def _split(probabilities: Floats) -> Floats:
    mantissas, powers = np.frexp(probabilities)
    parts = aligned(2 * len(powers), LANES).reshape(2, -1, LANES)
    parts[0], parts[1] = mantissas, np.where(mantissas > 0, powers, -np.inf)
    return parts


@helper
def _emit(mantissas: Matrix, powers: Matrix, t: int, table: Cube, row: int, alpha: OutMatrix) -> float:
    """alpha = arriving[t] * table[row], with mantissas in [1, 2). Returns the power that was set aside."""
    peaks = full(-np.inf, t, LANES)
    for column in range(0, alpha.shape[1], LANES):
        mantissa = load(mantissas, t, column, LANES) * load(table[0], row, column, LANES)
        power = load(powers, t, column, LANES) + load(table[1], row, column, LANES) + exponent(mantissa)
        store(alpha, 0, column, mantissa * inverse_power_of_two(mantissa))
        store(alpha, 1, column, power)
        peaks = maximum(peaks, power)
    peak: float = first(row_max(peaks))
    if not -np.inf < peak < SUNK:
        return 0.0
    for column in range(0, alpha.shape[1], LANES):
        store(alpha, 1, column, load(alpha, 1, column, LANES) - peak)
    return peak


@helper
def _sent(alpha: Matrix, source: int, weights: Cube, e: int, power: Any) -> Any:
    """alpha[source] * weights[e], in units of 2^power."""
    shift = spread(alpha, 1, source) + load(weights[1], e, 0, LANES) - power
    return spread(alpha, 0, source) * load(weights[0], e, 0, LANES) * power_of_two(shift)


@helper
def _finish(alpha: OutMatrix, ends: Cube) -> float:
    """Leave alpha * end in `alpha[0]`, as shares of 1, and return the log of its sum."""
    peak, total = -np.inf, 0.0
    for i in range(alpha.shape[1]):
        alpha[1, i] += ends[1, 1, i]
        peak = peak if peak > alpha[1, i] else alpha[1, i]
    for i in range(alpha.shape[1]):
        alpha[0, i] *= ends[0, 1, i] * first(power_of_two(spread(alpha, 1, i) - peak))
        total += alpha[0, i]
    for i in range(alpha.shape[1]):
        alpha[0, i] /= total
    return float(np.log(total) + LOG_2 * peak)


@kernel
def _forward(
    bounds: Indices,
    sources: Indices,
    weights: Cube,
    table: Cube,
    index: Indices,
    offsets: Indices,
    ends: Cube,
    alpha: OutMatrix,
    shifts: Vector,
    arriving: OutCube,
    aside: OutVector,
    scores: OutVector,
) -> None:
    mantissas, powers = arriving[0], arriving[1]
    for n in range(len(scores)):
        for i in range(alpha.shape[1]):
            mantissas[offsets[n], i], powers[offsets[n], i] = ends[0, 0, i], ends[1, 0, i]
        level = 0.0
        for t in range(offsets[n], offsets[n + 1]):
            aside[t] = level
            level += shifts[index[t]] + LOG_2 * _emit(mantissas, powers, t, table, index[t], alpha)
            for tile in range(len(bounds) - 1 if t + 1 < offsets[n + 1] else 0):
                entries = range(np.uintp(bounds[tile]), np.uintp(bounds[tile + 1]))
                power, total = full(-np.inf, t, LANES), full(0.0, t, LANES)
                for e in entries:
                    power = maximum(power, spread(alpha, 1, sources[e]) + load(weights[1], e, 0, LANES))
                for e in entries:
                    total += _sent(alpha, sources[e], weights, e, power)
                store(mantissas, t + 1, tile * LANES, total)
                store(powers, t + 1, tile * LANES, power)
        scores[n] = level + _finish(alpha, ends)


@kernel
def _backward(
    bounds: Indices,
    sources: Indices,
    weights: Cube,
    table: Cube,
    index: Indices,
    offsets: Indices,
    ends: Cube,
    alpha: OutMatrix,
    arriving: Cube,
    by_sequence: Vector,
    shares: OutMatrix,
    posterior: OutMatrix,
    counts: OutMatrix,
) -> None:
    mantissas, powers = arriving[0], arriving[1]
    for n in range(len(by_sequence)):
        last, weight = offsets[n + 1] - 1, by_sequence[n]
        for t in range(last, offsets[n] - 1, -1):
            _emit(mantissas, powers, t, table, index[t], alpha)
            if t == last:
                _finish(alpha, ends)
                for i in range(alpha.shape[1]):
                    posterior[t, i] = alpha[0, i]
                continue
            for tile in range(len(bounds) - 1):
                column = tile * LANES
                # A mantissa that is not 0 is at least 1/2.
                ratio = load(posterior, t + 1, column, LANES) / maximum(load(mantissas, t + 1, column, LANES), 0.25)
                power = load(powers, t + 1, column, LANES)
                for e in range(np.uintp(bounds[tile]), np.uintp(bounds[tile + 1])):
                    xi = _sent(alpha, sources[e], weights, e, power) * ratio
                    store(shares, sources[e], 0, load(shares, sources[e], 0, LANES) + xi)
                    store(counts, e, 0, load(counts, e, 0, LANES) + xi * weight)
            for i in range(len(shares)):
                posterior[t, i] = first(row_sum(load(shares, i, 0, LANES)))
                store(shares, i, 0, full(0.0, t, LANES))
