"""Find a table's headers: the rows above the first one that parses under the columns' types."""

import re
from collections.abc import Iterator
from itertools import takewhile
from statistics import mode

import numpy as np

from hmmlab.formats.data import Request
from hmmlab.formats.spelling import CALENDAR, COMMENT, COUNTER, common_type, key, type_of

Row = list[str]
_BAD_VALUE = r"^#[A-Z]|^\W*\d|\s\d[\d.,]*$"  # Such as #DIV/0!, <0.5 or "about 12".


def column_types(sample: list[Row]) -> list[str]:
    """From the rows of the usual width. Rows of words alone do not count beside rows with numbers or dates."""
    rows = [row for row in sample if any(row) and not re.match(COMMENT, row[0])] or sample
    width = mode(len(row) for row in rows[len(rows) // 2 :])
    rows = [row for row in rows if len(row) == width]
    typed = [row for row in rows if {*map(type_of, row)} - {"text", "missing"}]
    columns = list(zip(*(typed if 3 * len(typed) >= len(rows) else rows)))
    while len(columns) > 1 and not any(columns[-1]):  # Left by a delimiter at the end of each line.
        columns.pop()
    return [common_type(column) for column in columns]


def find_headers(rows: list[Row], types: list[str], request: Request, given: int | None) -> tuple[list[int], int]:
    """The headers, of which the first gives the titles, and the first row of data. `given` is the user's header."""
    wide = [n for n in range(len(rows)) if _spans_table(rows, n, len(types))]
    plain = [n for n in wide if not re.match(COMMENT, rows[n][0])] or [0]
    asked = (*request.columns, *request.fitted_columns, request.sequence_column, request.state_column)
    names = {key(name) for name in asked if name and not name.isdecimal()}
    named = [n for n in wide[:100] if names & {*map(key, rows[n])}][:1] if given is None else [given]
    if {*types} <= {"text", "missing"}:
        above = named or _header_of_labels(rows, plain, request)
    else:
        start = named[0] + 1 if named else 0
        above = [*range(start), *_rows_of_words(rows, types, request, start)]
    headers = [n for n in above if n in wide or n == given]
    if not headers or request.header_line == 0:
        return [], plain[0]
    if above[-1] in headers:  # Else it names pandas' index, below levels of which the first says what is measured.
        headers.sort(key=lambda n: (n in named, *_likeness_to_names(rows[n], len(types)), n), reverse=True)
    return headers, above[-1] + 1


def may_be_names(row: Row, below: list[Row]) -> bool:
    """For rising whole numbers above decimals, and for 0, 1, ... or 2020, 2021, ... above any numbers."""
    cells = row[1:] if row[1:] and type_of(row[0]) == "text" else row
    if not (below and all(map(str.isdecimal, cells)) and (row == ["0"] or cells[1:])) or row in below:
        return False
    gaps = np.diff([float(cell) for cell in cells])
    if any(cell.isdecimal() for other in below for cell in other):
        return bool(re.fullmatch(r"0|(19|20)\d\d", cells[0]) and (gaps == 1).all())
    return bool((gaps > 0).all())


def _header_of_labels(rows: list[Row], plain: list[int], request: Request) -> list[int]:
    """Where every row parses: the first row without a label, or the second if a gap sets the first apart."""
    top = list(takewhile(lambda n: not _holds_label(rows, n, request), plain[:2]))
    return top[1:] if len(top) == 2 and top[1] > top[0] + 1 else top[:1]


def _rows_of_words(rows: list[Row], types: list[str], request: Request, start: int) -> Iterator[int]:
    """From `start` down to the data, the rows with a word for the first number or date, or that end before it."""
    for n, row in enumerate(rows[start:], start):
        parsed, short = _parses(row, types), len(row) < len(types)
        if parsed[:1] == [True] and not short:
            return
        if not (parsed or (short and any(row)) or {*row} - {""} == {"-"}):  # A row of units has dashes for none.
            continue
        # Right below a header, a row may instead be data with a bad value, which is refused later.
        below_header = n > 0 and _spans_table(rows, n - 1, len(types)) and not re.match(COMMENT, row[0])
        bad_value = len(types) == 1 and re.search(_BAD_VALUE, row[0])
        if not (below_header and (any(parsed) or bad_value or _holds_label(rows, n, request))):
            yield n


def _parses(row: Row, types: list[str]) -> list[bool]:
    """For each cell that is present in a column of numbers or dates, whether it is one."""
    pairs = [(type_of(cell), column) for cell, column in zip(row, types) if column not in ("text", "missing")]
    return [found in (column, column.split()[0]) for found, column in pairs if found != "missing"]


def _spans_table(rows: list[Row], n: int, width: int) -> bool:
    """A title fills only its first cell. So does R's header for one column, but with no gap below."""
    row, from_r = rows[n], (width, len(rows[n])) == (2, 1) and any(map(any, rows[n + 1 : n + 2]))
    if re.match(COMMENT, " ".join(row)):  # numpy.savetxt writes its header as a comment.
        return "#" in row[0] and sum(map(bool, row)) - width in (0, row[0] == "#")
    return any(row[1:]) or (any(row) and (width == 1 or from_r or type_of(row[0]) != "text"))


def _holds_label(rows: list[Row], n: int, request: Request) -> bool:
    """A label comes again in its column, or is one of the model's symbols. A name is neither."""
    symbols = {key(str(symbol)) for symbol in request.symbols} if len(rows[n]) == 1 else ()
    others = (row for row in rows if row is not rows[n] and len(row) == len(rows[n]))
    return key(rows[n][0]) in symbols or any(a == b != "" for row in others for a, b in zip(rows[n], row))


def _likeness_to_names(row: Row, width: int) -> tuple[int, bool]:
    """Unlike units, groups and titles, names are a different word for each column, and often begin with a time."""
    words = {cell for cell in row if cell[:1].isalpha() and "/" not in cell}
    return -abs(len(words) - width), bool(re.fullmatch(f"{CALENDAR}|{COUNTER}", key(row[0])))
