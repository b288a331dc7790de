"""Split delimited text into rows of cells."""

import csv
import io
import re
from collections import Counter

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, shown
from hmmlab.formats.spelling import NO_NUMBER, NUMBER, common_type, key, type_of

ONE_COLUMN = "\x1f"
"""The delimiter of a table that has none: the ASCII unit separator."""

_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?( ?[^\d\s,]+)?")
_QUOTED = re.compile(r'(?<![^\n\t;|, ])("[^"]*")+(?![^\n\t;|, ])')


def first_lines(text: str) -> list[str]:
    """Up to 400 lines that are not blank, with each quoted cell emptied."""
    sample = _QUOTED.sub('""', "\n".join(text[: 2**22].lstrip().split("\n", 400)[:400])).split("\n")
    return [line.strip(" ") for line in sample if line.strip(" \t;,")] or sample


def find_delimiter(text: str, name: str, request: Request) -> str:
    """The mark that most lines hold, or else spaces, unless each line is one value."""
    lines = first_lines(text)
    body = lines[len(lines) // 2 :]  # Below any title.
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body)]
    if marks == [","] and _commas_are_decimal(lines, name, request):
        return ONE_COLUMN
    if marks:  # A mark that also stands inside cells comes a varying number of times.
        return min(marks, key=lambda mark: len({line.count(mark) for line in body if mark in line}))
    spaced = sum(" " in line and any(NUMBER.fullmatch(cell) or cell == '""' for cell in line.split()) for line in body)
    if 2 * spaced > len(body) and (common_type(body) in ("text", "number") or " " in lines[0]):
        return " "
    return next((mark for mark in "\t;," if mark in lines[0] and len(lines) < 3), ONE_COLUMN)


def one_row_of_steps(text: str, request: Request) -> list[str] | None:
    """The cells of a file that is a single line such as "3, 1, 4", where each is a step."""
    if "\n" in text or request.columns or (request.n_columns or 1) > 1:
        return None
    cells = text.split(request.delimiter or next((mark for mark in "\t;," if mark in text), None))
    others = set(map(key, set(cells))) - {key(str(symbol)) for symbol in request.symbols}
    return cells if len(cells) > 2 and "text" not in map(type_of, others) else None


def looks_like_table(text: str, request: Request) -> bool:
    """For a file whose name does not say, and which may be plain text."""
    lines = first_lines(text)
    if {key(name) for name in request.fitted_columns} & {key(c.strip('"')) for c in re.split("[\t;,\n]", text[:200])}:
        return True
    if request.fitted_format in ("characters", "words") and not re.match("(sequence,)?state,", lines[0]):
        return False
    if "," in text and "," not in request.symbols and one_row_of_steps(text, request):
        return True
    rows = [re.split(r"[\s;|]+|,(?!\d)", line[:2000]) for line in lines]
    values = [[cell == '""' or (type_of(cell) != "text" and len(cell) < 30) for cell in row] for row in rows]
    body = range(len(lines) // 2, len(lines))
    # Whole numbers alone may be symbols with a sequence on each line, unless they are below a header.
    symbols = request.kind(0) != "either" and any(values[0]) and not re.search(r'\d[.,]\d|""', "".join(lines))
    columns = Counter((len(rows[n]), values[n].index(True)) for n in body if any(values[n]))
    regular = len(body) > 1 and max(columns.values(), default=0) > 0.7 * len(body)
    if not symbols and (regular or np.mean([value for n in body for value in values[n]]) > 0.6):
        return True
    # Prose has a space after its commas, and a varying number of them.
    counts = (Counter(len(re.findall(rf"[{mark}](?! )", lines[n])) for n in body).most_common(1)[0] for mark in "\t;,|")
    return len(lines) > 1 and any(marks and rows > 0.7 * len(body) for marks, rows in counts)


def split_rows(text: str, name: str, delimiter: str) -> tuple[pl.Series, Ints]:
    """Each row as a list of cells, and the line on which it starts."""
    records, ends, failure = [], [0], None
    if quoted := '"' in text or delimiter == " ":
        stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                records.append(ONE_COLUMN.join(row))
                ends.append(reader.line_num)
        except csv.Error as error:
            failure = error
    if not quoted or (delimiter == "\t" and (failure or ends[-1] > len(records))):
        # Many TSV files know no quoting. A line break that is truly inside a cell leaves lines of different widths.
        rows = pl.Series([text]).str.split("\n").explode().str.split(delimiter)
        if not quoted or rows.filter(rows.list.join("").str.contains(r"\S")).list.len().n_unique() == 1:
            return rows, np.arange(1, len(rows) + 1)
    if failure:
        raise HMMError(f"{name}, line {ends[-1] + 1}: a quoted cell is not closed properly ({failure})")
    joined = pl.Series(records).str.strip_chars_end(ONE_COLUMN if delimiter == " " else "\0")
    return joined.str.split(ONE_COLUMN), np.array(ends[:-1]) + 1


def _commas_are_decimal(lines: list[str], name: str, request: Request) -> bool:
    """Lines such as "12,5" are two columns of integers, or one of decimals."""
    rows = [line for line in lines if key(line) not in NO_NUMBER]
    first = next((n for n, line in enumerate(rows) if _COMMA_NUMBER.fullmatch(line)), len(rows))
    numbers = [line for line in rows[first:] if _COMMA_NUMBER.fullmatch(line)]
    if 2 * len(numbers) <= len(rows) - first:
        return False
    if request.decimal:
        return request.decimal == ","
    if first:  # A header settles it, unless it is R's, which has no name for the row numbers.
        numbered = np.ptp([int(re.split(r"(?<=\d)\D", line)[0]) - n for n, line in enumerate(numbers)]) == 0
        return "," not in re.sub(r"\(.*\)", "", rows[first - 1]) and not (numbered and len(numbers) > 2)
    if any(re.search(r",0\d|^-0,|^[^,]*$", line) for line in numbers):
        return len(numbers) == len(rows)
    if request.columns or request.n_columns == 2 or len(numbers) < len(rows):
        return False
    advice = "pass --delimiter , for two columns or --decimal , for one"
    raise HMMError(f"{name}, line 1: {shown(rows[0])} may be two integers or one decimal number; {advice}")
