"""Find a table's header among titles, notes and data, from its first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from hmmlab.formats.data import Request
from hmmlab.formats.spelling import DATE, NO_NUMBER, NUMBER, key

_SPOILT = re.compile(r"^#[A-Z]|^\W*\d|\s\d[\d.,]*$")
"""A bad first value, which must not pass for a header below a title: #DIV/0!, <0.5, about 12."""


@dataclass
class Head:
    """The first rows of a table, with their cells stripped."""

    rows: list[list[str]]
    request: Request

    @cached_property
    def body(self) -> list[list[str]]:
        """Rows from below any title, of the usual width."""
        filled = [row for row in self.rows if any(row)] or self.rows
        lower = filled[len(filled) // 2 :]
        width = Counter(map(len, lower)).most_common(1)[0][0]
        return [row for row in lower if len(row) == width]

    @cached_property
    def numeric(self) -> list[bool]:
        present = ([cell for cell in column if cell.lower() not in NO_NUMBER] for column in zip(*self.body))
        return [2 * sum(map(_is_number, cells)) >= len(cells) > 0 for cells in present]

    @property
    def width(self) -> int:
        return len(self.numeric)

    def header(self) -> int | None:
        """The row that names the columns."""
        asked = self.request
        wanted = (*asked.columns, *asked.fitted_columns, asked.sequence_column, asked.state_column)
        names = {key(name) for name in wanted if name and not _is_number(name)}
        for n, row in enumerate(self.rows):
            if self._spans_table(row) and names & set(map(key, row)) and self.rows[n + 1 : n + 2] != [row]:
                return n
        found: list[int] = []
        after_data = False
        for n, row in enumerate(self.rows):
            if not self._spans_table(row):
                continue
            if self._is_names(row) and not (after_data and any(self.rows[n - 1])):
                found.append(n)
                after_data = False
            elif found and _kind(row[0]) in (_kind(self.body[-1][0]), "missing") and not is_units(row):
                break
            else:
                after_data = True
        if not found or found[0] > 50:
            return None
        if any(self.numeric):
            spoilt = self.width == 1 and found[-1] - 1 in found and _SPOILT.search(self.rows[found[-1]][0])
            return found[-2 if spoilt else -1]
        return next((n for n in found[:2] if n + 1 < len(self.rows) and any(self.rows[n + 1])), found[0])

    def first_data(self) -> int:
        """The first row below the title of a table that has no header."""
        titles = (not any(row) or (self.width > 1 and is_note(row)) or row[0].startswith("# ") for row in self.rows)
        return next((n for n, title in enumerate(titles) if not title), 0)

    def counts_columns(self, row: list[str]) -> bool:
        """Whether this is the header 0, 1, ... that pandas gives unnamed columns, above numbers unlike those."""
        names = row[1:] if row[0] == "" else row
        if not names or names != [str(n) for n in range(len(names))]:
            return False
        below = [cell for other in self.rows if other is not row for cell in other if _is_number(cell)]
        return row[0] == "" or (bool(below) and not any(cell.lstrip("-").isdecimal() for cell in below))

    def _spans_table(self, row: list[str]) -> bool:
        """A title fills one cell. A header may leave out one name, that of the row names."""
        used = sum(map(any, zip(*self.body)))
        return any(row) and (sum(map(bool, row)) >= min(used, 2) or (used == 2 and bool(row[-1])))

    def _is_names(self, row: list[str]) -> bool:
        if len(row) > 1 and self.counts_columns(row):
            return True
        if is_units(row) or all(cell.lower() in NO_NUMBER for cell in row):
            return False
        symbols = {key(str(symbol)) for symbol in self.request.symbols}
        for column, cell in enumerate(row[: self.width], max(self.width - len(row), 0)):
            if DATE.fullmatch(cell) or (self.numeric[column] and _is_number(cell)):
                return False
            if cell and not self.numeric[column]:
                repeated = any(other[column : column + 1] == [cell] for other in self.rows if other is not row)
                if repeated or (self.width == 1 and key(cell) in symbols):
                    return False
        return True


def is_note(row: list[str]) -> bool:
    """Words in the first cell alone."""
    return bool(row[0]) and not any(row[1:]) and not _is_number(row[0]) and not DATE.fullmatch(row[0])


def is_units(row: list[str]) -> bool:
    """Cells such as "(m/s)" or "[kg]"."""
    cells = [cell for cell in row if cell]
    return bool(cells) and all(cell[0] + cell[-1] in ("()", "[]") and not _is_number(cell[1:-1]) for cell in cells)


def _kind(cell: str) -> str:
    """By its first cell, a row of data differs from a line such as "Elevation,120" above the header."""
    if cell.lower() in NO_NUMBER:
        return "missing"
    return "date" if DATE.fullmatch(cell) else "number" if _is_number(cell) else "text"


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None
