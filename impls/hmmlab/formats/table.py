"""A table as its headers and columns of cells, each spelled as it was in the file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hmmlab.arrays import Ints, Mask
from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, line_ranges, listing, shown
from hmmlab.formats.dialect import ONE_COLUMN, find_delimiter, one_row_of_steps, split_rows
from hmmlab.formats.header import Row, column_types, find_headers, may_be_names
from hmmlab.formats.spelling import common_type, key, unescaped


@dataclass(eq=False)
class Table:
    name: str
    headers: list[Row]
    """Each row that names the columns. The first gives their titles, and there may be none."""
    cells: list[pl.Series]
    """By column."""
    lines: Ints
    """The line on which each row starts."""
    sizes: Ints
    """How many cells each row has in the file."""
    delimiter: str = ","
    decimal: str | None = None
    """The decimal mark, once it is known."""
    line_word: str = "line"
    left_out: list[int] = field(default_factory=list)
    """The lines that hold something, but neither the titles nor data."""
    notes: list[str] = field(default_factory=list)
    types: dict[int, str] = field(default_factory=dict)

    def title(self, column: int) -> str:
        """A column's first name that no other has, or else its number."""
        unique = (header[column] for header in self.headers if header.count(header[column]) == 1)
        return next(unique, "") or str(column + 1)

    def is_named(self, column: int, pattern: str) -> bool:
        """In any header and any case, and whatever unit follows."""
        names = (re.sub(r"_\w{1,3}$| ?[(\[].*", "", key(header[column])) for header in self.headers)
        return any(re.fullmatch(pattern, name) for name in names)

    def sample(self, column: int) -> list[str]:
        """About 100 cells that are not blank, from all over the column."""
        cells = self.cells[column]
        cells = cells.filter(cells != "")
        return [cell.strip() for cell in cells.gather_every(len(cells) // 100 + 1).to_list()]

    def type(self, column: int) -> str:
        if column not in self.types:
            self.types[column] = common_type(self.sample(column))
        return self.types[column]

    def holds(self, columns: Iterable[int], pattern: str) -> Mask:
        """The rows in which any of the columns holds the pattern."""
        found = np.zeros(len(self.lines), bool)
        for column in columns:
            found |= found.all() or self.cells[column].str.contains(pattern).to_numpy()
        return found

    def find(self, name: str) -> int | None:
        """The column of this name in any header and any case, or else of this number."""
        for header, spell in ((header, spell) for header in self.headers for spell in (str.strip, key)):
            found = [n for n, cell in enumerate(header) if spell(cell) == spell(name)]
            if len(found) > 1:
                choices = listing([self.title(n) for n in found])
                raise HMMError(f"{self.name} has several columns named {shown(name)}; choose from {choices}")
            if found:
                return found[0]
        return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= len(self.cells) else None

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise HMMError(f"{self.name} has no column {shown(name)}; {self.contents()}")
        return found

    def contents(self) -> str:
        if not self.headers:
            return f"it has no header, so its columns are numbered 1 to {len(self.cells)} (see --header-line)"
        return f"its columns are {listing([self.title(n) for n in range(len(self.cells))])}"

    def place(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"

    def error(self, row: int, column: int, cause: str) -> HMMError:
        cell = f"{shown(self.cells[column][int(row)])} in column {shown(self.title(column))}"
        return HMMError(f"{self.name}, {self.place(row)}: {cell} {cause}")

    def remarks(self, unused: list[int]) -> list[str]:
        """What was left out, and then the notes."""
        parts = [f"column{'s' * (len(unused) > 1)} {listing([self.title(n) for n in unused], 6)}"] if unused else []
        parts += [line_ranges(self.left_out, self.line_word)] if self.left_out else []
        return [f"left out {' and '.join(parts)}", *self.notes] if parts else self.notes

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            self.cells = [cells.filter(rows) for cells in self.cells]
            self.lines, self.sizes = self.lines[rows], self.sizes[rows]


def read_table(text: str, name: str, request: Request) -> Table:
    if (steps := one_row_of_steps(text, request)) is not None:
        ones = np.ones(len(steps), np.intp)
        return Table(name, [], [pl.Series(steps)], ones, ones, ONE_COLUMN, request.decimal)
    delimiter = request.delimiter or find_delimiter(text, name, request)
    bare_commas = delimiter == "," and '"' not in text[:4096]
    return replace(from_rows(*split_rows(text, name, delimiter), name, request, bare_commas), delimiter=delimiter)


def from_rows(rows: pl.Series, lines: Ints, name: str, request: Request, bare_commas: bool = False) -> Table:
    """`rows` holds each row as a list of cells. With `bare_commas`, a decimal comma would have split a cell."""
    samples = rows.head(400), rows.gather_every(len(rows) // 101 + 1)
    top, spread = ([[cell.strip() for cell in row] for row in sample.to_list()] for sample in samples)
    if request.header_line and request.header_line > lines[len(top) - 1]:
        raise HMMError(f"{name} has no line {request.header_line} among its first {len(top)} rows")
    given = int(np.searchsorted(lines, request.header_line)) if request.header_line else None
    if request.header_line is None and top[0][:2] == ["", "0"]:  # As pandas names an index and unnamed columns.
        given = 0
    types = column_types(spread if given is None else top[given + 1 :] or top)
    found, first = find_headers(top, types, request, given)
    if not found and request.header_line is None and may_be_names(top[first], top[first + 1 :]):
        advice = f"pass --header-line {lines[first]} if so, or --header-line 0 for values"
        raise HMMError(f"{name}, line {lines[first]}: {listing(top[first])} may name the columns; {advice}")
    headers = _aligned([top[n] for n in found], top[first:], len(types), bare_commas) if found else []
    width, body = len(headers[0] if headers else types), rows[first:]
    sizes = body.list.len().to_numpy().astype(np.intp)
    if (long := np.flatnonzero(sizes > width)).size:  # Empty cells at the end of a row do not count.
        sizes[long[~body.gather(long).list.slice(width).list.join("").str.contains(r"\S").to_numpy()]] = width
    cells = [body.list.get(n, null_on_oob=True).fill_null("") for n in range(width)]
    above = [lines[n] for n in range(first) if any(top[n]) and n not in found[:1]]
    return Table(name, headers, cells, lines[first:], sizes, decimal=request.decimal, left_out=above)


def _aligned(headers: list[Row], body: list[Row], width: int, bare_commas: bool) -> list[Row]:
    """With a cell for each column. numpy.savetxt puts "#" before the names, and R gives its row names none."""
    names = headers[0][1:] if headers[0][0] == "#" and len(headers[0]) == width + 1 else headers[0]
    names = [unescaped(re.sub(r"^#\s*(?=.)", "", name)) for name in names]
    rows = [row for row in body if len(row) == width]
    if len(names) == width - 1 and len({row[0] for row in rows}) == len(rows) > 0:
        split_decimals = bare_commas and width > 2 and rows[0][0] != "1" and all(row[-1].isdecimal() for row in rows)
        names = names if split_decimals else ["", *names]
    while len(names) > width and not names[-1]:
        names.pop()
    return [(row + [""] * len(names))[: len(names)] for row in (names, *headers[1:])]
