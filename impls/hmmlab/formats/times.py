"""Columns that say when a row was, or that number the rows, and the order that they give."""

import re
from typing import Literal, get_args

import numpy as np
import polars as pl

from hmmlab.arrays import Floats, Ints, Mask
from hmmlab.formats.spelling import CALENDAR, COUNTER, MONTH, WEEKDAY
from hmmlab.formats.table import Table

Role = Literal["date", "cycle", "counter", "row number", "row name"]
"""The first three order the rows, the longest unit first. Only a cycle, such as the month, may start again."""

_CYCLE = "quarter|month|week|day|hour|block|trial"
_ROW_NAME = "row(names?)?|unnamed: 0|__index_level_0__|years"
_PACKED_DATE = r"(1[89]|20)\d\d((0\d|1[012])([0-3]\d)?)?|1\d{9}(\d{3})?"  # 2020, 20200131, or Unix time.
_HOUR = 3600
_FIELDS = {  # What turns a date into its own strptime format, with %{} for a number that may be one of several.
    r"(?<!\d)\d\d?:\d\d": "%H:%M",
    r"(?<=%M):\d\d": ":%S",
    r"(?<=%S)\.\d+": "%.f",
    r"%H(.*)[AP]M": r"%I\1%p",
    r"([MSf] ?)([-+]\d\d:?\d\d|Z)$": r"\1%#z",
    WEEKDAY: "%A",
    rf"({MONTH})(?![a-z])": "%B",
    r"\d{8}": "%Y%m%d",
    r"\d{4}": "%Y",
    r"\d+": "%{}",
}
_ORDERS = ("", "j", "d", "y", "md", "dm", "dy", "ym", "mdy", "dmy", "ymd")  # %j also takes a quarter or a week.


def time_columns(table: Table, columns: list[int]) -> dict[int, Role]:
    found = {column: _role(table, column) for column in columns}
    return {column: role for role in get_args(Role) for column in columns if found[column] == role}


def _role(table: Table, column: int) -> Role | None:
    longest = max(table.sample(column), key=len)
    if table.type(column) == "date":
        if re.search(r"\d{4}|\d[-/.]\w+[-/.]\d", longest):  # It has a year.
            return "date"
        return "cycle" if column == 0 or table.is_named(column, COUNTER) else "row name"
    numeric = table.type(column).startswith("number")
    if table.is_named(column, _ROW_NAME) or (column == 0 and table.headers and not table.headers[0][0]):
        return "row number" if numeric else "row name"
    if table.is_named(column, CALENDAR):
        return "date" if re.search(r"\d", longest) else "row name"
    if not numeric and table.is_named(column, _CYCLE):
        return "cycle" if re.search(r"\d", longest) else "row name"  # Such as "Week 12", and "Monday".
    return _role_of_numbers(table, column) if numeric else None


def _role_of_numbers(table: Table, column: int) -> Role | None:
    """By how they run. A name is not enough: "time" may be a response time, and "step" the length of one."""
    values = _numbers(table.cells[column].head(1000)).drop_nulls().clip(-1e300, 1e300).to_numpy()
    gaps = np.diff(values)
    rises, falls = (gaps > 0).sum(), (gaps < 0).sum()
    if len(gaps) < 2 or not gaps.any() or (table.is_named(column, "trial") and not gaps.all()):
        return None  # Trials of several rows are sequences.
    falling = falls - rises >= 2 * np.sqrt(rises + falls) or (gaps == gaps[0]).mean() > 0.6  # Not just by chance.
    one_way = max(rises, falls * falling) / (rises + falls)
    shuffled = len({*values.round()}) == len(values) > 9 and np.ptp(values) < len(table.lines)  # Each number once.
    if table.is_named(column, _CYCLE) and (one_way >= 0.65 or shuffled):
        return "cycle"
    if table.is_named(column, COUNTER) and (one_way >= 0.8 or shuffled):
        return "counter"
    steady = one_way == 1 and (column == 0 or rises + falls >= 10)
    if steady and all(re.fullmatch(_PACKED_DATE, f"{value:.15g}") for value in values):
        return "date"
    even = steady and np.allclose(gaps, gaps[0])
    return "row number" if even or (one_way >= 0.8 and table.is_named(column, "index|pos(ition)?")) else None


def in_time_order(table: Table, roles: dict[int, Role], sequence: Ints, joined: bool) -> Ints:
    """The rows of each sequence in turn, from the last up if the newest is first. Rows in no order are refused."""
    rows = np.argsort(sequence, kind="stable")
    clocks, groups, ordered = [n for n in roles if roles[n] != "row number"], sequence[rows], False
    for column in clocks:
        direction, misplaced = _direction(table.cells[column].gather(rows), groups, joined or roles[column] == "cycle")
        if misplaced is not None and not ordered:
            advice = "pass --sequence-column if a new sequence starts there; else sort the rows, or pass --file-order"
            cause = f"is out of order; {advice}" if misplaced else "does not show the order of rows; pass --file-order"
            raise table.error(rows[misplaced], column, cause)
        if direction < 0:
            rows = rows[np.lexsort((-np.arange(len(rows)), groups))]
            table.notes += [] if ordered else ["the newest row is first, so the rows are taken from the last up"]
        if column != clocks[-1]:  # The next column orders rows with the same time, such as the months of a year.
            ties = pl.DataFrame({"group": groups, "time": table.cells[column].gather(rows)}).to_struct().rle_id()
            groups, ordered = ties.to_numpy().astype(np.intp), ordered or direction != 0
    return rows


def has_room(table: Table, column: int) -> Mask:
    """For each row, whether the times above and below it are as far apart as is usual for their rows."""
    room = np.zeros(len(table.lines), bool)
    for times in _readings(table.cells[column]):
        if len(known := np.flatnonzero(np.isfinite(times))) > 2:
            pace = np.diff(times[known]) / np.diff(known)
            usual = np.abs(pace - np.median(pace)) < 0.12 * np.abs(np.median(pace))  # Months differ by a tenth.
            room[known[0] : known[-1]] |= np.repeat(usual, np.diff(known))
    return room


def _direction(cells: pl.Series, groups: Ints, may_restart: bool) -> tuple[int, int | None]:
    """1 if the times rise within `groups`, -1 if they fall, 0 if they do not say; and any row that is out of order."""
    if re.match(r"\d{4}-\d\d-|\d{8} ", cells[0]) and cells.is_sorted() and cells[0] != cells[-1]:
        return 1, None  # The common case, at less cost.
    directions, misplaced = set(), []
    for times in _readings(cells):
        known = np.flatnonzero(np.isfinite(times))
        gaps = np.diff(times[known]) * (np.diff(groups[known]) == 0)
        direction = -1 if (gaps < 0).sum() > (gaps > 0).sum() else int(gaps.any())
        against = known[1:][direction * gaps < 0]
        if ":" in cells[0]:  # When summer time ends, an hour between 1 and 3 at night comes twice.
            short = np.abs(gaps[direction * gaps < 0]) <= _HOUR
            against = against[~short | (np.abs(times[against] % (24 * _HOUR) - 2 * _HOUR) > _HOUR)]
        if len(against) > (1 + np.count_nonzero(gaps) / 3 if may_restart else 0):
            misplaced.append(int(against[0]))
        else:
            directions.add(direction)
    return (directions.pop(), None) if len(directions) == 1 else (0, max(misplaced, default=None if may_restart else 0))


def _readings(cells: pl.Series) -> list[Floats]:
    """The cells as numbers or seconds, or NaN. Dates such as 01/02/2024 have several readings."""
    sample = cells.gather_every(len(cells) // 100 + 1).str.strip_chars()
    if 2 * _numbers(sample).null_count() <= len(sample):
        return [_numbers(cells).to_numpy()]
    shape = re.sub("[%{}]", "", max(sample, key=len))
    for pattern, field in _FIELDS.items():
        shape = re.sub(pattern, field, shape, flags=re.IGNORECASE)
    forms = [shape.format(*order) for order in _ORDERS if len(order) == shape.count("{")]
    parsed = {form: np.isfinite(_seconds(sample, form)).sum() for form in forms}
    return [_seconds(cells.str.strip_chars(), form) for form in parsed if parsed[form] == max(parsed.values()) > 0]


def _seconds(cells: pl.Series, form: str) -> Floats:
    """Any year, month or day that `form` lacks is 4, which is a leap year."""
    absent = [f"%{codes[0]}" for codes in ("Yy", "mBj", "dj") if not re.search(f"%[{codes}]", form)]
    cells = cells + " 4" * len(absent) if absent else cells
    dates = cells.str.to_datetime(" ".join([form, *absent]), strict=False, cache=False)
    seconds = (dates.dt.epoch("ms") / 1000).to_numpy(writable=True)
    if "%y" in form:  # After the year 99 comes 00.
        seconds[np.isfinite(seconds)] = np.unwrap(seconds[np.isfinite(seconds)], period=36525 * 24 * _HOUR)
    return seconds


def _numbers(cells: pl.Series) -> pl.Series:
    if (numbers := cells.cast(pl.Float64, strict=False)).has_nulls():
        return cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers
