"""Columns that say when a row was, or number the rows, and the order that they give."""

import contextlib
import re
from datetime import UTC
from typing import Literal

import numpy as np
import polars as pl

from hmmlab.arrays import Floats, Ints
from hmmlab.formats.data import shown
from hmmlab.formats.spelling import CALENDAR, COUNTER
from hmmlab.formats.table import Table

Role = Literal["date", "counter", "cycle", "row name"]
"""A date or a counter runs one way through a sequence. A cycle, such as the month, starts again."""

_NAMES: dict[Role, str] = {
    "date": CALENDAR,
    "counter": COUNTER,
    "cycle": "quarter|month|week|day|hour",
    "row name": "row(names?)?|unnamed: 0|__index_level_0__|years",
}
_PACKED_DATE = r"(1[89]|20)\d\d((0\d|1[012])([0-3]\d)?)?|1\d{9}(\d{3})?"
"""Such as 2020, 20200131, or seconds or milliseconds since 1970."""


def time_role(table: Table, column: int) -> Role | None:
    """By the column's type, then by its name, then by how its first numbers run."""
    names = [re.sub(r"_\w{1,3}$| ?[(\[].*", "", name) for name in table.names(column)]  # Without any unit.
    named = next((role for role, pattern in _NAMES.items() if any(re.fullmatch(pattern, n) for n in names)), None)
    if not named and column == 0 and names[:1] == [""]:
        named = "row name"
    if (named or table.type(column) == "date") and 2 * (table.cells[column] == "").sum() > len(table.lines):
        return "row name"  # Too few rows have one for it to order them.
    if table.type(column) == "date":  # A time of day, or a month's name, has no year.
        return "cycle" if re.fullmatch(r"\d\d?:.*|\D*", table.sample(column)[0]) else "date"
    if not table.type(column).startswith("number"):
        if named == "date" and table.type(column) == "text":
            table.notes.append(f"{shown(table.title(column))} cannot be read as dates, so the order is the file's")
        return "row name" if named and named != "counter" else None
    cells = table.cells[column].head(1000).str.strip_chars()
    gaps = np.diff(_numbers(cells).drop_nulls().clip(-1e300, 1e300).to_numpy())
    one_way = max((gaps > 0).sum(), (gaps < 0).sum()) / max(np.count_nonzero(gaps), 1) if len(gaps) > 1 else 0
    steady = one_way == 1 and gaps.all() and (column == 0 or len(gaps) >= 10)
    if steady and 2 * cells.str.contains(f"^({_PACKED_DATE})$").sum() > len(cells):
        return "date"
    if named and one_way >= {"counter": 0.8, "cycle": 0.65}.get(named, 0):  # "time" may be a response time.
        return named
    return "row name" if steady and ("id" in names or np.allclose(gaps, gaps[0])) else None


def in_time_order(table: Table, clocks: dict[int, Role], rows: Ints, groups: Ints, restarting: list[str]) -> Ints:
    """`rows`, with each of their `groups` turned round if its newest is first. `restarting` clocks may go back."""
    for column, role in clocks.items():
        direction = _direction(table, column, rows, groups, role == "cycle" or role in restarting)
        if direction > 0:
            break
        if direction < 0:  # The next clock orders rows with the same time, such as the months of a year.
            rows = rows[np.lexsort((-np.arange(len(rows)), groups))]
            ties = pl.DataFrame({"group": groups, "time": table.cells[column][rows]}).to_struct().rle_id()
            groups, restarting = ties.to_numpy().astype(np.intp), ["date", "counter"]
    return rows


def _direction(table: Table, column: int, rows: Ints, groups: Ints, may_restart: bool) -> int:
    """1 if the column rises within `groups`, -1 if it falls, and 0 if it does not say."""
    cells, dates = table.cells[column].gather(rows).str.strip_chars(), table.type(column) == "date"
    directions, first_doubt = set(), 0
    for times in _date_readings(cells) if dates else [_numbers(cells).to_numpy()]:
        known = np.flatnonzero(np.isfinite(times))
        gaps = np.diff(times[known]) * (np.diff(groups[known]) == 0)
        if not gaps.any():
            continue
        direction = -1 if np.mean(gaps[gaps != 0] < 0) > (0.8 if may_restart else 0.5) else 1
        slack = 3600 if dates and np.ptp(times[known]) > 86400 else 0  # Clocks go back when summer time ends.
        against = known[1:][direction * gaps < -slack]
        if against.size and not may_restart:
            first_doubt = max(first_doubt, against[0])
        else:
            directions.add(direction)
    if len(directions) > 1 or (first_doubt and not directions):
        advice = "pass --sequence-column if a new sequence starts there; else sort the rows, or pass --file-order"
        raise table.error(rows[first_doubt], column, f"is out of order; {advice}")
    return sum(directions)


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _date_readings(cells: pl.Series) -> list[Floats]:
    """The cells in seconds, or NaN. Dates such as 01/02/2024 have two readings."""
    if re.match(r"\d{4}-\d\d-\d\d([^/]*[^mM])?$", cells[0]):
        if cells.is_sorted():
            return [cells.rle_id().to_numpy().astype(float)]  # Which says that they rise, at less cost.
        with contextlib.suppress(pl.exceptions.ComputeError):
            return [cells.str.to_datetime(strict=False, time_zone="UTC").dt.epoch("ms").to_numpy() / 1e3]
    readings = np.full((2, len(cells)), np.nan)  # Other forms are slow, so 400 rows and 200 more stand for all.
    for row in {*range(len(cells))[:400], *range(0, len(cells), len(cells) // 200 + 1)}:
        with contextlib.suppress(ValueError, OverflowError):
            readings[0, row] = _seconds(cells[row], day_first=False)
            readings[1, row] = _seconds(cells[row], day_first=True)
    for reading in readings if re.match(r"\d\d?\W\w+\W\d\d\b", cells[0]) else ():  # After the year 99 comes 00.
        reading[np.isfinite(reading)] = np.unwrap(reading[np.isfinite(reading)], period=36525 * 86400)
    return list(readings)


def _seconds(cell: str, day_first: bool) -> float:
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    cell = re.sub(r"(?i)^(q\d)\W(\d+)$", r"\2\1", cell)
    if period := re.fullmatch(r"(?i)(\d{4})\W?[-/qmw年](\d\d?)(?:[-月](\d*)(?:日|/.*)?)?", cell):  # Such as 2020Q3.
        return (int(period[1]) * 10000 + int(period[2]) * 100 + int(period[3] or 0)) * 86400.0
    moment = parse(cell, dayfirst=day_first and not cell[:4].isdecimal(), ignoretz=True)
    return float(moment.replace(tzinfo=UTC).timestamp())
