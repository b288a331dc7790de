"""Emissions as the kernels read them: a table of rows, an index into it, and shifts.

For symbols the table has a row for each symbol and is built once; the data are the index. For any other family it
has a row for each step of a block, and the index is empty. Each row's largest log is then set aside in `shifts`, so
that no outlier underflows in all states at once. The last row is blank, for a step with no observation.
"""

import functools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats, Ints, OutMatrix, OutVector, StridedIndices, StridedMatrix, Vector
from hmmlab.engines.native.powers import power_of_two, split_exp
from hmmlab.engines.native.simd import LANES, element, full, load, maximum, row_max, store
from hmmlab.engines.native.tiles import NO_INDICES, NO_ROWS, NO_VALUES, aligned
from hmmlab.errors import HMMError
from hmmlab.jit import helper, kernel
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences

LOGS, PROBABILITIES, WIDE = range(3)
"""The forms of numbers. A wide array holds mantissas in `[0]` and powers of two in `[1]`."""
_PANEL, _CHUNK = 4 * LANES, 64


def tabulate(model: HMM, data: Sequences, symbols: Floats, columns: int, form: int) -> tuple[Floats, Ints, Floats]:
    """`symbols` is the table of symbols in this form, if the model has one."""
    if len(symbols) and data.known is None:
        return symbols, data.values, NO_VALUES
    logs, name = data.log_table(model.emissions), type(model.emissions).__name__
    if logs.shape != (len(data.values), len(model.start)):
        raise HMMError(f"{name}.log_density returned shape {logs.shape}, not (steps, states)")
    table, shifts = from_logs(np.asarray(logs, np.float64), columns, form)
    if shifts[-1] != 0:
        raise HMMError(f"{name}.log_density returned NaN or +inf; for a missing value it must return 0")
    return table, NO_INDICES, shifts


def from_logs(logs: Floats, columns: int, form: int) -> tuple[Floats, Floats]:
    """The table and its shifts. The last shift is NaN if any log is NaN or +inf."""
    rows = (len(logs) + 16) // 16 * 16
    table, shifts = aligned(2, rows, columns) if form == WIDE else aligned(rows, columns), np.empty(rows)
    planes = (table[0], table[1]) if form == WIDE else (table, NO_ROWS)
    _from_logs(LANES if columns % LANES == 0 else columns)(logs, form, *planes, shifts)
    return table, shifts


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
def _from_logs(width: int) -> Callable[..., None]:
    def convert(logs: StridedMatrix, form: int, table: OutMatrix, powers: OutMatrix, shifts: OutVector) -> None:
        count, columns, sound = logs.shape[1], table.shape[1], True
        for begin in range(0, len(table), _CHUNK):  # In runs that stay in cache, however `logs` is laid out.
            stop = min(begin + _CHUNK, len(table))
            given = max(min(stop, len(logs)), begin)
            for t in range(begin, stop):
                for column in range(count // width * width, columns, width):
                    store(table, t, column, full(-np.inf, t, width))
            for i in range(count):
                for t in range(np.uintp(begin), np.uintp(given)):
                    table[t, i] = value = logs[t, i]
                    sound &= value < np.inf
                for t in range(np.uintp(given), np.uintp(stop)):
                    table[t, i] = 0.0
            for t in range(begin, stop):
                peaks = load(table, t, 0, width)
                for column in range(width, columns, width):
                    peaks = maximum(peaks, load(table, t, column, width))
                peak = element(row_max(peaks), 0)
                shifts[np.uintp(t)] = peak = peak if peak > -np.inf else 0.0
                for column in range(0, columns, width):
                    store(table, t, column, load(table, t, column, width) - peak)
            for place in range(0, (stop - begin) * columns if form != LOGS else 0, _PANEL):  # Across row ends.
                mantissa, power = split_exp(load(table, begin, place, _PANEL))
                if form == WIDE:
                    store(powers, begin, place, power)
                store(table, begin, place, mantissa if form == WIDE else mantissa * power_of_two(power))
        shifts[-1] = 0.0 if sound else np.nan

    return kernel(convert)
