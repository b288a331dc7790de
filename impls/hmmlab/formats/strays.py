"""Rows below a table's header that are no steps: blank rows, comments, totals and notes."""

import math
import re

import numpy as np
import polars as pl

from hmmlab.arrays import Mask
from hmmlab.errors import HMMError
from hmmlab.formats.spelling import COMMENT, DATE
from hmmlab.formats.table import Table

_TOTAL = r"(?i)^\s*((sub-?|grand )?totals?|(zwischen)?summe|sum|gesamt)\b|\btotal\s*$"
_FOOT = r"(?i)(source|note)s?\b|(total|mean|average|avg|median|min(imum)?|max(imum)?|count|n|sd|std?\.? ?(dev\w*)?)\W*$"
FOOT_ROWS = 20


def drop_strays(table: Table, times: list[int], clock: int | None, observed: list[int], split: bool) -> None:
    """Leave them out, and refuse any other row that does not fit. Each step has a value in the column `clock`."""
    width, something = len(table.cells), r"[^-\s]" if times else r"\S"
    alone = _empty(table, table.cells[1:], something)  # Nothing stands beside the first cell.
    blank = alone & _empty(table, table.cells[:1], something) if alone.any() else alone
    dated = ~blank if clock is None else _holds(table.cells[clock], _time_pattern(table.type(clock)))
    may_be_label = (table.type(0) == "text") & (table.sizes == width) & (~alone | (width == 1))
    stray = (_holds(table.cells[0], f"^({COMMENT})") & ~may_be_label) | (alone & ~blank & ~dated)
    # A step with nothing observed would still have its delimiters, and its date if the others have one.
    spacer = blank & (bool(times) or split or table.sizes < width)
    for column in times or {0} - {*observed}:
        totals = _holds(table.cells[column], _TOTAL)
        stray |= totals & (bool(times) or 3 * totals.sum() <= len(totals))
    for row in np.flatnonzero(~blank & ~stray)[::-1][:FOOT_ROWS] if width > 1 else ():  # From the foot up.
        if dated[row] and not _is_footnote(table, int(row), alone[row], bool(blank[max(row - 5, 0) : row].any())):
            spacer[row:] |= blank[row:]
            break
        stray[row] = True
    if not (steps := ~spacer & ~stray).any():
        raise HMMError(f"{table.name} has no rows of data; {table.contents()}")
    stray[np.flatnonzero(steps)[-1]] = any(_ends_in_sum(table.cells[n].filter(steps)) for n in observed[:3])
    table.left_out += table.lines[stray].tolist()
    table.keep(steps := steps & ~stray)
    _refuse_misfits(table)
    if clock is not None and not dated[steps].all():
        raise table.error(int(dated[steps].argmin()), clock, "is no time; delete the row, or keep it with --file-order")


def _refuse_misfits(table: Table) -> None:
    width = len(table.cells)
    same = [(cells == name).to_numpy() for cells, name in zip(table.cells[:9], (table.headers or [[]])[-1])]
    if len(same) > 1 and (again := np.flatnonzero(np.all(same, axis=0))).size:
        raise HMMError(f"{table.name}, {table.place(again[0])}: the header comes again, as when files are joined")
    if (ragged := np.flatnonzero(table.sizes != width)).size:
        usual = f"{'the header has' if table.headers else 'other rows have'} {width} cells"
        raise HMMError(f"{table.name}, {table.place(ragged[0])}: {usual}, but this row has {table.sizes[ragged[0]]}")


def _is_footnote(table: Table, row: int, alone: bool, below_gap: bool) -> bool:
    """In a column of words, "mean" may be just one more."""
    label = table.cells[0][row]
    if re.match(r"\W*(\d|$)", label) or (table.cells[0] == label).sum() > 1:
        return False
    stands_out = below_gap or table.type(0) != "text" or (label[0].isupper() and len(label) > 1)
    return (alone and below_gap) or (stands_out and bool(re.match(_FOOT, label.strip())))


def _ends_in_sum(cells: pl.Series) -> bool:
    """A total needs no label to be known."""
    recent = cells.tail(100).cast(pl.Float64, strict=False).fill_nan(0).fill_null(0).abs().to_numpy()
    if np.count_nonzero(recent) < 9 or not recent[:-1].max() < recent[-1] / 1.5 < np.inf:
        return False
    values = cells.cast(pl.Float64, strict=False).fill_nan(0)
    return math.isclose(values[:-1].sum(), values[-1], rel_tol=1e-6)


def _time_pattern(column_type: str) -> str:
    """A mistyped time still begins as one. Among dates, a bare number such as 2020 labels a total."""
    return rf"^\W*\d+ ?[^\d\s]|^\s*({DATE.pattern})\s*$" if column_type == "date" else r"^\W*\d"


def _empty(table: Table, columns: list[pl.Series], something: str) -> Mask:
    empty = np.ones(len(table.lines), bool)
    for cells in columns:
        if empty.any():
            empty &= ~_holds(cells, something)
    return empty


def _holds(cells: pl.Series, pattern: str) -> Mask:
    return cells.str.contains(pattern).to_numpy()
