"""Split delimited text into rows of cells."""

import csv
import io
import re
from collections import Counter

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, has_suffix, shown
from hmmlab.formats.spelling import common_type, key, type_of

ONE_COLUMN = "\x1f"
"""The delimiter of a table that has none: the ASCII unit separator."""

_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?( ?[^\d\s,]+)?")
_QUOTED = re.compile(r'(?<![^\n\t;|, ])("[^"]*")+(?![^\n\t;|, ])')


def looks_like_table(text: str, name: str, request: Request) -> bool:
    """For a file whose name does not say. A table has many values, or as many delimiters on most lines."""
    lines = _first_lines(text)
    if {*map(key, request.fitted_columns)} & {key(cell.strip('"')) for cell in re.split("[\t;,\n]", text[:200])}:
        return True
    fitted_on_text = request.fitted_format in ("characters", "words") and not re.match("(sequence,)?state,", lines[0])
    if fitted_on_text or (request.kind(0) != "either" and re.fullmatch(r"[-\d\s]+", "".join(lines))):
        return False  # Whole numbers may be symbols, with a sequence on each line.
    body = lines[len(lines) // 2 :]
    if np.mean([_is_value(cell) for line in body for cell in re.split(r"[\s;|]+|,(?!\d)", line[:2000])]) > 0.45:
        return True
    if len(lines) == 1:
        return "," in text and "," not in request.symbols and one_row_of_steps(text, request) is not None
    if any(_is_even(body, f"[{mark}](?! )", 0.7) for mark in "\t;,|"):  # Prose has a space after its commas.
        return True
    even = len(lines) > 2 and any(_is_even(lines[1:], mark, 0.9) for mark in (",", " +"))
    if even and not request.symbols and re.search(r"\w\w", text):
        raise HMMError(f"{name} has as many words or commas on each line; pass --format table, words or characters")
    return False


def find_delimiter(text: str, name: str, request: Request) -> str:
    """The mark that most lines hold, or else spaces, unless each line is one value."""
    lines = _first_lines(text)
    body = lines[len(lines) // 2 :]  # Below any title.
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body)]
    if marks == [","] and _commas_are_decimal(lines, name, request):
        return ONE_COLUMN
    if marks:  # A mark that also stands inside cells comes a varying number of times.
        return min(marks, key=lambda mark: len({line.count(mark) for line in body if mark in line}))
    with_values = 2 * sum(" " in line and any(map(_is_value, line.split())) for line in body) > len(body)
    if with_values and (common_type(body) in ("text", "number") or " " in lines[0]):  # Unlike "13 mm" or a date.
        return " "
    return " " if " " in lines[0] and _is_even(lines, " +", 1) and not has_suffix(name, "csv|tsv") else ONE_COLUMN


def one_row_of_steps(text: str, request: Request) -> list[str] | None:
    """The cells of a file that is a single line such as "3, 1, 4", where each is a step."""
    if "\n" in text or request.columns or (request.n_columns or 1) > 1:
        return None
    cells = text.split(request.delimiter or next((mark for mark in "\t;," if mark in text), None))
    others = set(map(key, set(cells))) - {key(str(symbol)) for symbol in request.symbols}
    return cells if len(cells) > 2 and "text" not in map(type_of, others) else None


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
    """Lines such as "12,5" are two columns of integers, or one of decimals. The header says which."""
    numbers = [line for line in lines if _COMMA_NUMBER.fullmatch(line)]
    if not numbers or 2 * len(numbers) <= sum(type_of(line) != "missing" for line in lines[lines.index(numbers[0]) :]):
        return False
    if request.decimal:
        return request.decimal == ","
    above = [line for line in lines[: lines.index(numbers[0])] if type_of(line) != "missing"]
    if "," in re.sub(r"\(.*\)", "", above[-1]) if above else request.columns or request.n_columns == 2:
        return False
    wholes = [int(re.split(r"(?<=\d)\D", line)[0]) for line in numbers]
    if above and (len(wholes) < 3 or (np.diff(wholes) != 1).any()):  # R's header has no name for its row numbers.
        return True
    cause = "may be two integers or one decimal number; pass --delimiter , for two columns or --decimal , for one"
    raise HMMError(f"{name}, line {len(above) + 1}: {shown(numbers[0])} {cause}")


def _first_lines(text: str) -> list[str]:
    """Up to 400 lines that are not blank, with each quoted cell emptied."""
    sample = _QUOTED.sub('""', "\n".join(text[: 2**22].lstrip().split("\n", 400)[:400])).split("\n")
    return [line.strip(" ") for line in sample if line.strip(" \t;,")] or sample


def _is_value(cell: str) -> bool:
    """A number, a date or a quoted cell, which are rare in prose."""
    return cell == '""' or (len(cell) < 30 and type_of(cell) != "text")


def _is_even(lines: list[str], pattern: str, share: float) -> bool:
    """Whether that share of the lines holds the pattern, and equally often."""
    count, n_lines = Counter(len(re.findall(pattern, line)) for line in lines).most_common(1)[0]
    return count > 0 and n_lines >= share * len(lines)
