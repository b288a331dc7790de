"""Find where a table's data begin: at the first row that parses under the columns' types. Rows above are headers."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from hmmlab.formats.data import Request
from hmmlab.formats.spelling import CALENDAR, COMMENT, COUNTER, common_type, key, type_of, unescaped

Row = list[str]
_DAMAGED = re.compile(r"^#[A-Z]|^\W*\d|\s\d[\d.,]*$")
"""A bad value, which must not pass for a name: #DIV/0!, <0.5, about 12."""


def column_types(sample: list[Row]) -> tuple[int, list[str]]:
    """The usual number of cells, and their types. Rows of words alone do not count beside rows of numbers or dates."""
    filled = [row for row in sample if any(row) and not re.match(COMMENT, row[0])] or sample
    width = Counter(map(len, filled[len(filled) // 2 :])).most_common(1)[0][0]
    rows = [row for row in filled if len(row) == width]
    typed = [row for row in rows if any(type_of(cell) not in ("text", "missing") for cell in row)]
    columns = list(zip(*(typed if 3 * len(typed) >= len(rows) else rows)))
    while len(columns) > 1 and not any(columns[-1]):  # Left by a delimiter at the end of each line.
        columns.pop()
    return width, [common_type(column) for column in columns]


@dataclass
class Head:
    """The first rows of a table, with their cells stripped."""

    rows: list[Row]
    size: int
    """How many cells most rows have, with any empty ones at the end."""
    types: list[str]
    request: Request

    def headers(self, given: int | None) -> tuple[list[int], int]:
        """The rows that name columns, best first, and the first row of data. `given` is the user's header."""
        rows, asked = self.rows, self.request
        wanted = (*asked.columns, *asked.fitted_columns, asked.sequence_column, asked.state_column)
        names = {key(name) for name in wanted if name and not name.isdecimal()}
        wide = [n for n in range(given or 0, len(rows)) if self._spans_table(n)]
        named = [given] if given is not None else [n for n in wide[:100] if names & set(map(key, rows[n]))]
        data = (n for n in wide if n > min(named, default=-1) and len(rows[n]) >= len(self.types))
        first = next((n for n in data if self._parses(rows[n])[:1] == [True]), len(rows))
        if set(self.types) <= {"text", "missing"}:  # Every row parses, so there is one header at most.
            lines = (n for n in wide if not re.match(COMMENT, rows[n][0]))
            top = list(takewhile(lambda n: not self._recurs(rows[n]), islice(lines, 2)))
            above = (named or [n for n in top if self._is_filled(n + 1)] or top)[:1]  # A gap follows a title.
        else:
            above = [n for n in range(first) if n in named or self._is_words(n)]
        headers = [n for n in above if n in wide or n == given]
        if not headers and first - 1 in wide and self._parses(rows[first - 1])[:1] == [False]:
            headers = above = [first - 1]  # Such as "date,2020,2021".
        if not self._names_index(headers, above[-1] if above else 0):
            headers.sort(key=lambda n: (n in named, *self._merit(rows[n]), n), reverse=True)
        return (headers, above[-1] + 1) if headers and asked.header_line != 0 else ([], self._below_titles())

    def aligned(self, found: list[int], first: int, bare_commas: bool) -> list[Row]:
        """The columns' titles, and then each header, with a cell for each column."""
        width, names = len(self.types), list(map(unescaped, self.rows[found[0]]))
        names = names[1:] if names[0] == "#" and len(names) > self.size else names  # As numpy.savetxt writes them.
        names = [re.sub(r"^#\s*(?=.)", "", names[0]), *names[1:]]
        rows = [row for row in self.rows[first:] if len(row) == width]
        if len(names) == width - 1 and len({row[0] for row in rows}) == len(rows) > 0:  # R's row names have none.
            split = bare_commas and width > 2 and rows[0][0] != "1" and "." not in "".join(map("".join, rows))
            names = names if split else ["", *names]
        width = max(min(width, len(names)), *(n + 1 for n, name in enumerate(names) if name), 1)
        headers = [(row + [""] * width)[:width] for row in (names, *(self.rows[n] for n in found[1:]))]
        counts = Counter(names)
        titles = [" ".join(filter(None, each)) if counts[each[0]] > 1 else each[0] for each in zip(*headers)]
        if self._names_index(found, first - 1):
            titles[0] = self.rows[first - 1][0]
        return [titles, *headers]

    def _names_index(self, headers: list[int], n: int) -> bool:
        """Below several levels of names, the first of which says what is measured, pandas names its index."""
        return len(headers) > 1 and n not in headers and is_note(self.rows[n])

    def _spans_table(self, n: int) -> bool:
        """A title fills one cell. So may the header of two columns, if the first holds row names."""
        row, width = self.rows[n], len(self.types)
        if re.match(COMMENT, " ".join(row)) and ("#" not in row[0] or len(row) - self.size not in (0, row[0] == "#")):
            return False
        return sum(map(bool, row)) >= min(width, 2) or (width == 2 and bool(row[-1]) and self._is_filled(n + 1))

    def _is_filled(self, n: int) -> bool:
        return n < len(self.rows) and any(self.rows[n])

    def _parses(self, row: Row) -> list[bool]:
        """For each cell that is present in a column of numbers or dates, whether it is one."""
        pairs = [(type_of(cell), column) for cell, column in zip(row, self.types) if column not in ("text", "missing")]
        return [found in (column, column.split()[0]) for found, column in pairs if found != "missing"]

    def _is_words(self, n: int) -> bool:
        """Whether the row has words where data rows have numbers or dates, or ends before those."""
        row, parsed = self.rows[n], self._parses(self.rows[n])
        if set(row) - {""} == {"-"} and not self._recurs(row):  # Where a row of units has none.
            return True
        damaged = n > 0 and self._is_filled(n - 1) and _DAMAGED.search(row[0])
        if len(self.types) == 1 and not re.match(COMMENT, row[0]) and (damaged or self._recurs(row)):
            return False  # In a table of one column, no other cell shows that the row is data.
        return not any(parsed) and (bool(parsed) or (any(row) and len(row) < len(self.types)))

    def _recurs(self, row: Row) -> bool:
        """A label comes again in its column, or is one of the model's. A name is neither."""
        symbols = {key(str(symbol)) for symbol in self.request.symbols} if len(row) == 1 else ()
        counts = (sum(other[n : n + 1] == [cell] for other in self.rows) for n, cell in enumerate(row) if cell)
        return key(row[0]) in symbols or any(count > 1 for count in counts)

    def _merit(self, row: Row) -> tuple[int, bool]:
        """Unlike units, groups and titles, the columns' names are words, all differ, and often begin with a time."""
        words = {cell for cell in row if cell[:1].isalpha() and "/" not in cell}
        return -abs(len(words) - len(self.types)), bool(re.fullmatch(f"{CALENDAR}|{COUNTER}", key(row[0])))

    def _below_titles(self) -> int:
        titles = (
            not any(row) or re.match(COMMENT, " ".join(row)) or (self.types[1:] and is_note(row)) for row in self.rows
        )
        return next((n for n, title in enumerate(titles) if not title), 0)


def is_note(row: Row) -> bool:
    """Words in the first cell alone."""
    return type_of(row[0]) == "text" and not any(row[1:])


def counts_up(row: Row, above_integers: bool) -> bool:
    """Whether the row may be names: rising integers, and above others like them only 0, 1, ... or 2020, 2021, ..."""
    cells = row[1:] if len(row) > 1 and not row[0].isdecimal() else row
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    start, gaps = int(cells[0]), np.diff(list(map(int, cells)))
    if above_integers:
        return (start == 0 or 1900 < start < 2100) and bool((gaps == 1).all()) and (len(row) > 2 or not row[0])
    return bool((gaps > 0).all()) and (start == 0 or len(cells) > 1)
