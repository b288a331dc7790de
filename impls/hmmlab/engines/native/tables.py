"""Emissions as the kernels read them: step t has row `index[t]` of a table.

For symbols the table has a row for each symbol and is built once. For any other family it has a row for each
step of a block. After these rows comes a blank one, for steps with no observation. Each row's largest log is
set aside in `shifts`, so that no outlier underflows in all states at once.
"""

from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats, Ints, OutMatrix, OutVector, StridedMatrix
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.powers import power_of_two, split_exp
from hmmlab.engines.native.simd import LANES, first, load, maximum, row_max, store
from hmmlab.engines.native.tiles import aligned
from hmmlab.errors import HMMError
from hmmlab.jit import kernel
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical

Form = Callable[[Floats], Floats]
_PANEL = 4 * LANES
_counting = np.arange(0)


def tabulate(emissions: Emissions, block: Block, columns: int, form: Form) -> tuple[Floats, Floats, Ints]:
    """The table in the given number form, its shifts and its index."""
    data = block.data
    if data.known is not None or type(emissions) is not Categorical:
        logs = data.log_table(emissions)
        if logs.shape != (len(data.values), emissions.n_states):
            raise HMMError(f"{type(emissions).__name__}.log_density returned shape {logs.shape}, not (steps, states)")
        return *_from_logs(logs, columns, form), counting(len(logs) + 1)
    table = emissions.memo.get((columns, form))
    if table is None:
        if form is as_probabilities:
            table = _padded(emissions.probs.T, columns, 0.0, 1.0), np.zeros(emissions.alphabet.size + 1)
        else:
            table = _from_logs(emissions.log_probs()[:-1], columns, form)
        emissions.memo[columns, form] = table
    index = np.concatenate((data.values, (emissions.alphabet.size,))) if block.open else data.values
    return *table, np.ascontiguousarray(index)


def counting(least: int) -> Ints:
    """0, 1, 2, ... to at least the given length."""
    global _counting
    numbers = _counting
    if len(numbers) < least:
        numbers = _counting = np.arange(2 * least)
    return numbers


def as_logs(logs: Floats) -> Floats:
    return logs


def as_probabilities(logs: Floats) -> Floats:
    _exponentiate(logs.reshape(-1, _PANEL), logs[:0])
    return logs


def as_wide(logs: Floats) -> Floats:
    """(2, rows, columns): mantissas and powers of two."""
    parts = np.empty((2, *logs.shape))
    parts[0] = logs
    _exponentiate(parts[0].reshape(-1, _PANEL), parts[1].reshape(-1, _PANEL))
    return parts


def _from_logs(logs: Floats, columns: int, form: Form) -> tuple[Floats, Floats]:
    table = _padded(np.asarray(logs, np.float64), columns, -np.inf, 0.0)
    shifts = np.empty(len(table))
    _set_aside_peaks(table, shifts)
    return form(table), shifts


def _padded(rows: Floats, columns: int, nothing: float, blank: float) -> Floats:
    table = aligned((len(rows) + LANES) // LANES * LANES, columns)
    _copy(rows, nothing, blank, table)
    return table


@kernel
def _copy(rows: StridedMatrix, nothing: float, blank: float, table: OutMatrix) -> None:
    count = rows.shape[1]
    for begin in range(0, len(table), 64):  # Columns are read in runs, whichever way `rows` is laid out.
        stop = min(begin + 64, len(table))
        given = max(min(stop, len(rows)), begin)
        for i in range(count):
            for t in range(np.uintp(begin), np.uintp(given)):
                table[t, i] = rows[t, i]
            for t in range(np.uintp(given), np.uintp(stop)):
                table[t, i] = blank
        for i in range(np.uintp(count), np.uintp(table.shape[1])):
            for t in range(np.uintp(begin), np.uintp(stop)):
                table[t, i] = nothing


@kernel
def _set_aside_peaks(table: OutMatrix, shifts: OutVector) -> None:
    for t in range(len(table)):
        peaks = load(table, t, 0, LANES)
        for column in range(LANES, table.shape[1], LANES):
            peaks = maximum(peaks, load(table, t, column, LANES))
        peak = first(row_max(peaks))
        shifts[t] = peak = peak if peak > -np.inf else 0.0
        for column in range(0, table.shape[1], LANES):
            store(table, t, column, load(table, t, column, LANES) - peak)


@kernel
def _exponentiate(logs: OutMatrix, powers: OutMatrix) -> None:
    """In place; the powers of two are kept apart if there is room for them."""
    for row in range(len(logs)):
        mantissa, power = split_exp(load(logs, row, 0, _PANEL))
        if len(powers):
            store(powers, row, 0, power)
        store(logs, row, 0, mantissa if len(powers) else mantissa * power_of_two(power))
