"""Delimited text as a header and columns of cells, each spelled as it was in the file."""

import csv
import io
import re
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, eq

import numpy as np
import polars as pl

from hmmlab.arrays import Ints, Mask
from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, listing, shown
from hmmlab.formats.dialect import ONE_COLUMN, SAMPLE_LINES, find_delimiter, one_row_of_steps
from hmmlab.formats.header import Head, is_note, is_units
from hmmlab.formats.spelling import DATE, NUMBER, key

_TOTAL = re.compile(r"((grand )?totals?|sum):?")
_STATISTIC = re.compile(r"(mean|average|avg|median|min(imum)?|max(imum)?|count|n|sd|std?\.? ?(dev\w*)?|variance)[.:]?")


@dataclass(eq=False)
class Table:
    name: str
    header: list[str] | None
    cells: list[pl.Series]
    """By column."""
    lines: Ints
    """The line on which each row starts."""
    delimiter: str
    decimal: str | None
    """The decimal mark, once it is known."""
    notes: list[str] = field(default_factory=list)

    def title(self, column: int) -> str:
        """A column's name, or else its number."""
        return (self.header and self.header[column].strip()) or str(column + 1)

    def find(self, name: str) -> int | None:
        """The column of this name, in any case, or else of this number."""
        for spell in (str.strip, key):
            found = [n for n, cell in enumerate(self.header or ()) if spell(cell) == spell(name)]
            if len(found) > 1:
                numbers = " or ".join(str(n + 1) for n in found)
                raise HMMError(f"{self.name} has several columns named {shown(name)}; choose by number, {numbers}")
            if found:
                return found[0]
        return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= len(self.cells) else None

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise HMMError(f"{self.name} has no column {shown(name)}; {self.contents()}")
        return found

    def contents(self) -> str:
        if self.header is None:
            return f"it has no header, so its columns are numbered 1 to {len(self.cells)}"
        return f"its columns are {listing([self.title(n) for n in range(len(self.cells))])}"

    def error(self, row: int, column: int, cause: str) -> HMMError:
        cell = f"{shown(self.cells[column][row])} in column {shown(self.title(column))}"
        return HMMError(f"{self.name}, line {self.lines[row]}: {cell} {cause}")

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            self.cells, self.lines = [cells.filter(rows) for cells in self.cells], self.lines[rows]


def read_table(text: str, name: str, request: Request) -> Table:
    if (values := one_row_of_steps(text, request)) is not None:
        return Table(name, None, [pl.Series(values)], np.ones(len(values), np.intp), ONE_COLUMN, request.decimal)
    delimiter = request.delimiter or find_delimiter(text, name, request)
    rows, lines = _split(text, name, delimiter)
    head = Head([[cell.strip() for cell in row] for row in rows.head(SAMPLE_LINES).to_list()], request)
    header_row, first = _header_row(head, lines, name)
    header = None if header_row is None else _names(rows[header_row].to_list(), head, delimiter)
    width = head.width if header is None else len(header)
    stop = _end_of_data(rows, first, width)
    if stop <= first:
        raise HMMError(f"{name} has no rows of data" + (f" below its header, {listing(header)}" if header else ""))
    rows, lines = rows[first:stop], lines[first:stop]

    sizes = rows.list.len().to_numpy()
    if (sizes != width).any():
        short, long = np.flatnonzero(sizes < width), np.flatnonzero(sizes > width)
        bad = np.union1d(short[_filled(rows.gather(short))], long[_filled(rows.gather(long).list.slice(width))])
        if len(bad):
            usual = "the header has" if header else "other rows have"
            raise HMMError(f"{name}, line {lines[bad[0]]}: {usual} {width} cells, but this row has {sizes[bad[0]]}")
        rows, lines = rows.filter(sizes >= width), lines[sizes >= width]  # The shorter ones are blank lines.
    cells = [rows.list.get(n) for n in range(width)]
    if header and width > 1 and (again := reduce(and_, map(eq, cells, header)).arg_true()).len():
        raise HMMError(f"{name}, line {lines[again[0]]}: the header comes again, as when files are joined")
    return Table(name, header, cells, lines, delimiter, request.decimal)


def _split(text: str, name: str, delimiter: str) -> tuple[pl.Series, Ints]:
    """Each row as a list of cells, and the line on which it starts."""
    if '"' not in text and delimiter != " ":
        return _unquoted(text, delimiter)
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    records, ends = [], [0]
    try:
        for row in reader:
            records.append(ONE_COLUMN.join(row))
            ends.append(reader.line_num)
        failure = None
    except csv.Error as error:
        failure = error
    if delimiter == "\t" and (failure or ends[-1] > len(records)):
        # Many TSV files know no quoting. A line break that is truly inside a cell leaves lines of different widths.
        rows, lines = _unquoted(text, delimiter)
        if rows.filter(_filled(rows)).list.len().n_unique() == 1:
            return rows, lines
    if failure:
        raise HMMError(f"{name}, line {ends[-1] + 1}: a quoted cell is not closed properly ({failure})")
    joined = pl.Series(records).str.strip_chars_end(ONE_COLUMN if delimiter == " " else "\0")
    return joined.str.split(ONE_COLUMN), np.array(ends[:-1]) + 1


def _unquoted(text: str, delimiter: str) -> tuple[pl.Series, Ints]:
    rows = pl.Series([text]).str.split("\n").explode().str.split(delimiter)
    return rows, np.arange(1, len(rows) + 1)


def _filled(rows: pl.Series) -> Mask:
    return (rows.list.join("").str.strip_chars() != "").to_numpy()


def _header_row(head: Head, lines: Ints, name: str) -> tuple[int | None, int]:
    """The header's row, and the first row of data."""
    line = head.request.header_line
    if line and line > lines[-1]:
        raise HMMError(f"{name} has no line {line}")
    row = head.header() if line is None else int(np.searchsorted(lines, line)) if line else None
    if row is not None:
        return row, row + 1 + any(map(is_units, head.rows[row + 1 : row + 2]))
    first = head.first_data()
    if line is None and head.counts_columns(head.rows[first]):
        advice = f"pass --header-line {lines[first]} if it is a name, or --header-line 0 if it is a value"
        raise HMMError(f"{name}, line {lines[first]}: '0' may be the name that pandas gives a column; {advice}")
    return None, first


def _names(header: list[str], head: Head, delimiter: str) -> list[str]:
    if header[0].startswith("# ") or (header[0] == "#" and len(header) > head.width):  # As numpy.savetxt writes it.
        header = header[1:] if header[0] == "#" else [header[0][2:], *header[1:]]
    while len(header) > head.width and not header[-1].strip():
        header = header[:-1]
    if len(header) == head.width - 1 and any(row[-1] for row in head.body):
        # R gives its row names no header. With commas, one cell too many may instead be a decimal comma.
        starts = [row[0] for row in head.rows if len(row) == head.width]
        if delimiter != "," or starts[:2] == ["1", "2"] or not NUMBER.fullmatch(starts[-1]):
            return ["", *header]
    return header


def _end_of_data(rows: pl.Series, first: int, width: int) -> int:
    """Where empty rows, notes and totals begin at the foot of a table."""
    stop = len(rows)
    if width == 1:
        return stop
    filled = (np.flatnonzero(_filled(rows.tail(2**16))) + max(stop - 2**16, 0)).tolist()
    while filled and filled[-1] >= first:
        last = filled.pop()
        row = [cell.strip() for cell in rows[last]]
        apart = not filled or filled[-1] < last - 1
        note = is_note(row) and (apart or re.match(r"#|(source|note)s?\b", row[0], re.IGNORECASE))
        if not note and not _sums_up(rows, first, last, apart):
            return last + 1
        stop = last
    return first if stop < len(rows) or len(rows) <= 2**16 else stop


def _sums_up(rows: pl.Series, first: int, last: int, apart: bool) -> bool:
    """Whether the row is a total, a mean or the like. In a column of words, "mean" may be just one more."""
    label, top = rows[last][0], rows[first][0].strip()
    counted = apart or NUMBER.fullmatch(top) or DATE.fullmatch(top)
    named = _TOTAL.fullmatch(key(label)) or (counted and _STATISTIC.fullmatch(key(label)))
    return bool(named and (rows.list.first() == label).sum() == 1)
