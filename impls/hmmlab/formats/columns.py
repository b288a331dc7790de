"""Choose a table's columns, and turn them into sequences of observations."""

import itertools
import re

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Ints
from hmmlab.errors import HMMError
from hmmlab.formats import cells
from hmmlab.formats.data import Data, Kind, Request, listing, shown
from hmmlab.formats.spelling import DATE, NO_NUMBER, NUMBER, key
from hmmlab.formats.table import Table, read_table
from hmmlab.model.checks import Label

_TIME_COLUMNS = 50
"""How far to the right a column of times is looked for."""
_TIME = re.compile(r"years?|yr|date(time)?|timestamp|row(names?)?|unnamed: 0")
_MAYBE_TIME = re.compile(r"t|time|month|week|day|quarter|period|step|trial|pos(ition)?|frame|index|id")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d|1\d{9}(\d{3})?")
"""Such as 20200131, or seconds or milliseconds since 1970."""
_GROUP = re.compile(r"(.*[_ .])?id|subject|participant|seq|series|session|group")
_WRITTEN_BY_US = re.compile(r"(decoded_)*(state|posterior(_.*)?)")


def read_columns(text: str, name: str, request: Request) -> Data:
    table = read_table(text, name, request)
    split = _sequence_column(table, request)
    known = table.column(request.state_column) if request.state_column else None
    times = [n for n in range(len(table.cells))[:_TIME_COLUMNS] if n not in (split, known) and _is_time(table, n)]
    named = _named(table, request)
    chosen = named or _unnamed(table, request, times, {split, known})
    if request.n_columns not in (None, len(chosen)):
        titles = listing([table.title(n) for n in chosen])
        raise HMMError(f"{name}: the model needs {request.n_columns} columns, not {len(chosen)} ({titles})")
    times = [n for n in times if n not in chosen]
    if times or split is not None:  # A step with nothing observed would still have its date, so these are spacers.
        filled = np.zeros(len(table.lines), bool)
        for cell in table.cells:
            if not filled.all():
                filled |= cell.str.contains(r"[^-\s]").to_numpy()
        if not filled.any():
            raise HMMError(f"{name} has no rows of data")
        table.keep(filled)

    columns = [_values(table, column, request.kind(n)) for n, column in enumerate(chosen)]
    values = columns[0] if len(columns) == 1 else np.column_stack(columns)
    data = Data(name, "table", values, np.array([len(values)]), lambda step: f"line {table.lines[step]}", table=table)
    data.columns = [table.title(n) for n in chosen]
    data.notes = table.notes
    if not named and len(table.cells) > 1:
        data.notes.append(f"used column{'s' * (len(chosen) > 1)} {listing(data.columns)}; --column chooses others")
    data.states = None if known is None else _known_states(table, known, request.state_names)
    data.time_column = times[-1] if times else None
    if len(table.cells) == 1 and (blank := table.cells[0].str.strip_chars() == "").any():
        data.notes.append(f"blank cells, the first on line {table.lines[blank.arg_true()[0]]}, count as missing steps")
    if {cell[0].strip() for cell in table.cells} - {""} == {"-"}:
        data.notes.append(f"the dashes on line {table.lines[0]} count as a missing step; delete them if they are units")
    if times and _runs_backwards(_sample(table, times[-1])):
        data.notes.append(f"{shown(table.title(times[-1]))} runs backwards, but rows are taken in the file's order")
    if split is not None:
        _split(data, table, split)
        if not request.sequence_column and len(data.lengths) == len(values) > 1:
            data.notes.append(f"{shown(table.title(split))} makes each row a sequence; --one-sequence joins them")
    return data


def _sequence_column(table: Table, request: Request) -> int | None:
    if request.sequence_column:
        return table.column(request.sequence_column)
    if request.one_sequence:
        return None
    if request.fitted_sequence_column and (found := _as_fitted(table, request.fitted_sequence_column)) is not None:
        return found
    observed = map(key, (*request.columns, *request.fitted_columns))
    return table.find("sequence") if table.find("state") is not None and "sequence" not in observed else None


def _as_fitted(table: Table, name: str) -> int | None:
    """A column that the model remembers. A number holds only for another table without a header."""
    found = table.find(name)
    return found if found is not None and key(table.title(found)) == key(name) else None


def _named(table: Table, request: Request) -> list[int]:
    fitted = [found for name in request.fitted_columns if (found := _as_fitted(table, name)) is not None]
    complete = len(fitted) == len(request.fitted_columns)
    if request.columns:
        chosen = [table.column(name) for name in request.columns]
        if len(set(chosen)) < len(chosen):
            raise HMMError(f"--column names one column of {table.name} twice")
        return fitted if complete and sorted(fitted) == sorted(chosen) else chosen
    if not complete and table.header and not all(map(str.isdecimal, request.fitted_columns)):
        fitted_on = f"the model was fitted on {listing(request.fitted_columns)}"
        raise HMMError(f"{table.name}: {fitted_on}, but {table.contents()}; choose with --column")
    return fitted if complete else []


def _unnamed(table: Table, request: Request, times: list[int], taken: set[int | None]) -> list[int]:
    """Without --column: all but dates, row names and empty columns, if what is left can only be meant."""
    free = [n for n, column in enumerate(table.cells) if n not in taken and column.str.contains(r"\S").any()]
    empty = [n for n, title in enumerate(table.header or ()) if title.strip() and n not in {*taken, *free}]
    if empty and set(free) <= set(times):
        raise HMMError(f"{table.name}: column {shown(table.title(empty[0]))} is empty")
    if not free:
        raise HMMError(f"{table.name} has no column of observations; {table.contents()}")
    if len(free) == (request.n_columns or 1) and (len(free) == 1 or not table.header):
        return free
    chosen = [n for n in free if n not in times]
    chosen = [n for n in chosen if not _WRITTEN_BY_US.fullmatch(key(table.title(n)))] or chosen
    if len(chosen) != request.n_columns and request.kind(0) == "numbers" and request.n_columns == 1:
        chosen = [n for n in chosen if _is_numeric(table, n)] or chosen
    if groups := [table.title(n) for n in free if n not in times and _GROUP.fullmatch(key(table.title(n)))]:
        advice = f"pass --sequence-column {shown(groups[0])} if it splits sequences, or choose with --column"
        raise HMMError(f"{table.name}: {shown(groups[0])} does not look like an observation; {advice}")
    if len(chosen) == (request.n_columns or 1):
        return chosen
    if chosen and request.n_columns is None and all(_is_numeric(table, n) for n in chosen):
        return chosen
    raise HMMError(f"{table.name}: choose what is observed with --column; {table.contents()}")


def _sample(table: Table, column: int) -> list[str]:
    return [cell for cell in map(key, table.cells[column].head(1000)) if cell not in NO_NUMBER]


def _is_numeric(table: Table, column: int) -> bool:
    sample = _sample(table, column)
    return 2 * sum(NUMBER.fullmatch(cell.strip("%$€£¥ ")) is not None for cell in sample) >= len(sample)


def _is_time(table: Table, column: int) -> bool:
    """Dates, row names and counters."""
    title, sample = key(table.title(column)), _sample(table, column)
    if _TIME.fullmatch(title) or (column == 0 and table.header and not table.header[0].strip()):
        return True
    if sample and all(map(DATE.fullmatch, sample[:20])):
        return True
    if len(sample) < 3 or not all(map(NUMBER.fullmatch, sample)):
        return False
    steps = pl.Series(sample).str.replace(",", ".").cast(pl.Float64, strict=False).diff().drop_nulls().to_numpy()
    if len(steps) < 2 or not (np.abs(steps) < 1e300).all():
        return False
    if (steps > 0).all() and all(map(_PACKED_DATE.fullmatch, sample)):
        return True
    if _MAYBE_TIME.fullmatch(title):  # "time" may also be a response time, which does not keep rising.
        return bool((steps > 0).all() or (title != "id" and np.mean(steps > 0) >= 0.8))
    return bool(steps[0] != 0 and np.allclose(steps, steps[0]) and (column == 0 or len(steps) >= 10))


def _runs_backwards(times: list[str]) -> bool:
    """Years or ISO dates with the newest first, as prices are often exported."""
    dated = len(times) > 1 and all(re.match(r"\d{4}(-\d|$)", time) for time in times)
    return dated and all(earlier > later for earlier, later in itertools.pairwise(times))


def _values(table: Table, column: int, kind: Kind) -> Array:
    if kind == "numbers" or (kind == "either" and _is_numeric(table, column)):
        return cells.numbers(table, column)
    return cells.labels(table, column, kind if isinstance(kind, tuple) else ())


def _known_states(table: Table, column: int, names: tuple[Label, ...]) -> Array:
    states = cells.labels(table, column, names)
    if names and (foreign := set(states) - {*names, None}):
        row = next(row for row, state in enumerate(states) if state in foreign)
        raise table.error(row, column, f"is not one of the model's states ({listing(names)})")
    return states


def _split(data: Data, table: Table, column: int) -> None:
    """Rows with the same name are one sequence, in the file's order, even where sequences are interleaved."""
    names = table.cells[column].str.strip_chars().str.normalize("NFC")
    if (unnamed := names == "").any():
        raise table.error(unnamed.arg_true()[0], column, "does not say which sequence the row belongs to")
    data.sequence_column = table.title(column)
    data.sequence_names, codes = cells.factorised(names)
    cells.note_lookalikes(table, column, data.sequence_names)
    data.lengths = np.bincount(codes)
    if (np.diff(codes) < 0).any():
        rows: Ints = np.argsort(codes, kind="stable")
        data.rows, data.values = rows, data.values[rows]
        data.states = None if data.states is None else data.states[rows]
        data.place = lambda step: f"line {table.lines[rows[step]]}"
