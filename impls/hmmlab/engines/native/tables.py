"""Emissions as the kernels read them: a table of rows, an index into it, and shifts.

For symbols the table has a row for each symbol and is built once; the data are the index. For any other family it
has a row for each step of a block, and the index is empty. Each row's largest log is then set aside in `shifts`, so
that no outlier underflows in all states at once. The last row is blank, for a step with no observation.
"""

import functools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats, Ints, Matrix, OutMatrix, OutVector, StridedIndices, Vector
from hmmlab.buffers import aligned
from hmmlab.engines.native.powers import power_of_two, split_exp
from hmmlab.engines.native.simd import (
    LANES,
    any_below,
    counting,
    full,
    if_greater,
    load,
    maximum,
    spread,
    store,
    transposed,
)
from hmmlab.engines.native.tiles import NO_INDICES, NO_ROWS, NO_VALUES, Tiles
from hmmlab.errors import HMMError
from hmmlab.jit import helper, trusted_kernel
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import by_column
from hmmlab.model.sequences import Sequences

LOGS, PROBABILITIES, WIDE = range(3)
"""The forms of numbers. A wide array holds mantissas in `[0]` and powers of two in `[1]`."""
AHEAD = 4
"""How many steps early a row of the table is asked for."""
_ROWS = np.arange(float(LANES))[:, None]


def tabulate(emissions: Emissions, data: Sequences, tiles: Tiles, form: int) -> tuple[Floats, Ints, Floats]:
    """`form` is that of the numbers in `tiles`."""
    if tiles.symbols is not NO_ROWS and data.known is None:
        return tiles.symbols, data.values, NO_VALUES
    logs, steps, columns = np.asarray(data.log_table(emissions), np.float64), len(data.values), tiles.columns
    if logs.shape != (steps, tiles.count):
        raise HMMError(f"{type(emissions).__name__}.log_density returned shape {logs.shape}, not (steps, states)")
    rows, convert = steps // LANES * LANES + LANES, _from_logs(columns if columns < LANES else LANES)
    table, shifts = aligned(2, rows, columns) if form == WIDE else aligned(rows, columns), aligned(rows)
    values, powers = table if form == WIDE else (table, NO_ROWS)
    if not convert(by_column(logs), form, values, powers, shifts, np.empty((tiles.count, LANES))):
        name = type(emissions).__name__
        raise HMMError(f"{name}.log_density returned NaN or +inf; for a missing value it must return 0")
    return table, NO_INDICES, shifts


@helper
def row_of(index: StridedIndices, table: Floats, t: int) -> int:
    return int(index[np.uintp(t)]) if t < len(index) else len(table) - 1 if len(index) else t


@helper
def shift_over(shifts: Vector, begin: int, stop: int) -> float:
    total = 0.0
    for t in range(np.uintp(begin), np.uintp(min(stop, len(shifts)))):
        total += shifts[t]
    return total


@functools.cache
def _from_logs(width: int) -> Callable[..., bool]:
    def convert(
        logs: Matrix, form: int, table: OutMatrix, powers: OutMatrix, shifts: OutVector, tail: OutMatrix
    ) -> bool:
        """`logs` has a row for each state. A register takes a few steps of one; the last few go through `tail`."""
        count, whole, unsound = len(logs), logs.shape[1] // LANES * LANES, full(0.0, 0, LANES)
        for i in range(count):
            for n in range(LANES):
                tail[i, n] = logs[i, whole + n] if whole + n < logs.shape[1] else 0.0
        for t in range(0, whole + 1, LANES):
            source, place, steps = logs if t < whole else tail, t if t < whole else 0, counting(t, t + LANES, LANES)
            peaks = full(-np.inf, 0, LANES)
            for i in range(count):
                values = load(source, i, place, LANES)
                peaks, unsound = maximum(peaks, values), if_greater(np.inf, values, unsound, -1.0)
            peaks = if_greater(peaks, -np.inf, peaks, 0.0)
            store(shifts[None], 0, t, peaks)
            for column in range(0, table.shape[1], width):
                values = load(source, counting(column, count - 1, width), place, LANES) - peaks
                values = if_greater(float(count - column), spread(_ROWS, counting(0, width, width), 0), values, -np.inf)
                if form != LOGS:
                    values, power = split_exp(values)
                    if form == WIDE:
                        store(powers, steps, column, transposed(power))
                    else:
                        values = values * power_of_two(power)
                store(table, steps, column, transposed(values))
        return not any_below(unsound, 0.0)

    return trusted_kernel(convert)
