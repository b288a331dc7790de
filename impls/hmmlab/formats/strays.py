"""Rows below a table's header that are no steps. Blank rows, totals and footnotes are left out, and others refused."""

import re

import numpy as np

from hmmlab.arrays import Floats, Mask
from hmmlab.errors import HMMError
from hmmlab.formats.spelling import DATE, NO_LABEL, type_of
from hmmlab.formats.table import Table
from hmmlab.formats.times import has_room

_TOTAL = r"(?i)^\s*((sub-?|grand )?totals?|(zwischen)?summe|sum|gesamt)\b|\btotal\s*$"
_FOOTNOTE = r"(?i)# |(source|note)s?\b|(total|mean|average|avg|median|(min|max)(imum)?|count|sd|std?\W*(dev\w*)?)\W*$"
_TIMES = {"date": rf"^\W*\d+ ?[^\d\s]|^\s*({DATE.pattern})\s*$", "number": r"^\W*\d"}
"""A mistyped time still begins as one. Among dates, a bare number such as 2020 labels a total."""
_KEEP = "delete the row, or keep it with --file-order"


def drop_strays(table: Table, labels: list[int], clock: int | None, keyed: bool) -> None:
    """A total is named in one of the columns `labels`. If the rows are `keyed`, each has a time or a sequence."""
    timed = table.holds([] if clock is None else [clock], _TIMES.get(table.type(clock or 0), r"\d"))
    filled = timed if timed.all() else table.holds(range(len(table.cells)), r"[^-\s]" if keyed else r"\S")
    if 2 * timed.sum() <= filled.sum():  # There is no clock, or a year stands only beside its first month.
        timed = filled
    strays = table.holds(labels, _TOTAL)
    if not keyed and 3 * strays.sum() > len(strays):  # A label like the others.
        strays[:] = False
    if len(table.cells) > 1:
        strays[_last_step(table, timed & ~strays, filled) + 1 :] = True
    missing_steps = (table.sizes == len(table.cells)) & (not keyed)  # They keep their delimiters.
    if not (steps := ~strays & (filled | missing_steps)).any():
        raise HMMError(f"{table.name} has no rows of data; {table.contents()}")
    table.left_out += table.lines[strays & filled].tolist()
    table.keep(steps)
    _refuse_misshapen(table)
    if clock is not None and not timed[steps].all():
        gaps = table.cells[clock].is_in([*NO_LABEL, "NaT"]).to_numpy() & has_room(table, clock)
        if not (known := timed[steps] | gaps).all():
            raise table.error(int(known.argmin()), clock, f"is no time; {_KEEP}")


def refuse_totals(table: Table, column: int, values: Floats) -> None:
    """A total under any label shows by its value: it is the last row, or the rows below it have a total too."""
    row = _first_total(values := values.clip(-1e290, 1e290))
    if row and (row == len(values) - 1 or _first_total(values[row + 1 :])):
        raise table.error(row, column, f"is the sum of the rows above; {_KEEP}")


def _first_total(values: Floats) -> int:
    """The first value that is the sum of five or more before it, and well above each of them, or else 0."""
    rows = np.flatnonzero(np.abs(values[1:]) > 1.5 * np.fmax.accumulate(np.abs(values[:-1]))) + 1
    sums = (row for row in rows.tolist() if np.isclose(values[row], np.nansum(values[:row]), rtol=1e-4, atol=0))
    return next((row for row in sums if np.count_nonzero(values[:row]) >= 5), 0)


def _last_step(table: Table, timed: Mask, filled: Mask) -> int:
    """The last row that has a time and is no footnote. Below it, 20 rows at most may hold anything."""
    for row in np.flatnonzero(filled)[::-1][:20].tolist():
        label, *others = (cells[row].strip() for cells in table.cells)
        # In a column of words, "mean" may be just one more, unlike "Mean".
        named = re.match(_FOOTNOTE, label) and (not label.islower() or table.type(0) != "text")
        set_apart = type_of(label) == "text" and not any(others) and not filled[max(row - 5, 0) : row].all()
        if timed[row] and not ((named or set_apart) and (table.cells[0] == label).sum() <= 1):
            return int(row)
    return len(filled) if filled.sum() > 20 else -1


def _refuse_misshapen(table: Table) -> None:
    width = len(table.cells)
    same = [(cells == name).to_numpy() for cells, name in zip(table.cells[:9], (table.headers or [[]])[0])]
    if len(same) > 1 and (again := np.flatnonzero(np.all(same, axis=0))).size:
        raise HMMError(f"{table.name}, {table.place(again[0])}: the header comes again, as when files are joined")
    if (ragged := np.flatnonzero(table.sizes != width)).size:
        usual = f"{'the header has' if table.headers else 'other rows have'} {width} cells"
        cause = f"{usual}, but this row has {table.sizes[ragged[0]]}; see --delimiter and --header-line"
        raise HMMError(f"{table.name}, {table.place(ragged[0])}: {cause}")
