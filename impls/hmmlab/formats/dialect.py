"""Find what separates a table's cells, from its first lines."""

import re

from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, shown
from hmmlab.formats.spelling import DATE, NO_NUMBER, NUMBER, key

SAMPLE_LINES = 400
ONE_COLUMN = "\x1f"
"""The delimiter of a table that has none: the ASCII unit separator."""

_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
_QUOTED_CELL = re.compile(r'(?<![^\n\t;|,])("[^"]*")+(?![^\n\t;|,])')


def find_delimiter(text: str, name: str, request: Request) -> str:
    lines = _first_lines(text)
    body = lines[len(lines) // 2 :]  # Below any title.
    bare = [re.sub(r'"[^"]*"', '""', line) for line in body]
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in bare) >= len(bare)]
    if len(marks) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(body[:50]), delimiters=marks)
        return str(dialect and dialect.delimiter) if dialect and dialect.delimiter else marks[0]
    if marks == [","] and _commas_are_decimal(lines, name, request):
        return ONE_COLUMN
    if marks:
        return marks[0]
    spaced = sum(len(cells) > 1 and any(NUMBER.fullmatch(c) or c == '""' for c in cells) for cells in map(_words, bare))
    if 2 * spaced > len(bare):
        return " "
    return next((mark for mark in "\t;," if mark in lines[0] and len(lines) < 3), ONE_COLUMN)


def one_row_of_steps(text: str, request: Request) -> list[str] | None:
    """The cells of a file that is a single line such as "3, 1, 4", where each is a step."""
    if "\n" in text or request.columns or (request.n_columns or 1) > 1:
        return None
    mark = request.delimiter or next((mark for mark in "\t;," if mark in text), None)
    cells, symbols = text.split(mark), {key(str(symbol)) for symbol in request.symbols}
    plain = all(cell in symbols or cell in NO_NUMBER or NUMBER.fullmatch(cell) for cell in map(key, set(cells)))
    return cells if len(cells) > 2 and plain else None


def looks_like_table(text: str, request: Request) -> bool:
    """For a file whose name does not say, and which may be plain text."""
    lines = _first_lines(text)
    if {key(name) for name in request.fitted_columns} & {key(c.strip('"')) for c in re.split("[\t;,]", lines[0])}:
        return True
    if request.fitted_format in ("characters", "words") and not re.match("(sequence,)?state,", lines[0]):
        return False
    if "," in text and "," not in request.symbols and one_row_of_steps(text, request):
        return True
    body = lines[len(lines) // 2 :]
    if request.kind(0) == "either":
        cells = [cell for line in body for cell in re.split("[\t; ]+", line) if key(cell) not in NO_NUMBER]
        if all(NUMBER.fullmatch(cell) and len(cell) < 30 for cell in cells):
            return True
    # Prose has a space after its commas, and a varying number of them.
    counts = ({len(re.findall(rf"{mark}(?! )", re.sub(r'"[^"]*"', "", line))) for line in body} for mark in "\t;,")
    return len(lines) > 1 and any(len(found) == 1 and found != {0} for found in counts)


def _first_lines(text: str) -> list[str]:
    sample = "\n".join(text[: 2**22].lstrip().split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    lines = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), sample).split("\n")
    return [line.strip(" ") for line in lines if line.strip(" \t;,")] or lines


def _words(line: str) -> list[str]:
    return [] if DATE.fullmatch(line) and line[0].isalpha() else line.split(" ")


def _commas_are_decimal(lines: list[str], name: str, request: Request) -> bool:
    """Lines such as "12,5" are two columns of integers, or one of decimals."""
    rows = [line for line in lines if key(line.strip('"')) not in NO_NUMBER]
    first = next((n for n, line in enumerate(rows) if _COMMA_NUMBER.fullmatch(line)), len(rows))
    numbers = [line for line in rows[first:] if _COMMA_NUMBER.fullmatch(line)]
    if 2 * len(numbers) <= len(rows) - first:
        return False
    if request.decimal:
        return request.decimal == ","
    if first:  # A header settles it, unless it is R's, which has no name for the row numbers.
        numbered = all(line.startswith(f"{n},") for n, line in enumerate(numbers, 1))
        return "," not in re.sub(r'"[^"]*"|\(.*\)', "", rows[first - 1]) and not numbered
    if len(numbers) < len(rows):
        return False
    if any(re.search(r",0\d|^-0,|^[^,]*$", line) for line in numbers):
        return True
    if request.columns or request.n_columns == 2:
        return False
    advice = "pass --delimiter , for two columns or --decimal , for one"
    raise HMMError(f"{name}, line 1: {shown(rows[0])} may be two integers or one decimal number; {advice}")
