"""A table's cells as numbers or labels."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.formats.data import shown
from hmmlab.formats.spelling import NO_NUMBER, as_labels
from hmmlab.formats.table import Table
from hmmlab.model.checks import Label

_WORDS = {"true": "1", "false": "0"}
_SPACES = "[ '\u2019]"  # Between thousands.


def numbers(table: Table, column: int) -> Floats:
    """With NaN for a missing cell."""
    cells = table.cells[column]
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls() or table.delimiter == ";" or table.decimal == ",":
        cells = cells.str.strip_chars().str.to_lowercase()
        present = ~cells.is_in(list(NO_NUMBER))
        values = _respelled(table, column, cells.set(~present, "nan").replace(_WORDS)).cast(pl.Float64, strict=False)
    if values.has_nulls():
        raise table.error(values.is_null().arg_true()[0], column, "is not a number")
    return values.to_numpy()


def labels(table: Table, column: int, symbols: Sequence[Label] = ()) -> Array:
    """With None for a missing cell."""
    distinct, codes = factorised(table.cells[column])
    found = as_labels(distinct, symbols)
    if not symbols:
        note_lookalikes(table, column, found)
    return np.array(found, dtype=object)[codes]


def note_lookalikes(table: Table, column: int, names: Sequence[Label | None]) -> None:
    """Names such as "Dry", "DRY" and "Dry." stay apart, as "The" and "the" must, but may be slips."""
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, str) and len(name) > 1:
            other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if other != name:
                where = f"in column {shown(table.title(column))}"
                table.notes.append(f"{shown(other)} and {shown(name)} {where} look alike, but count as different")
                return


def factorised(cells: pl.Series) -> tuple[list[str], Ints]:
    """The distinct cells in the order in which they first appear, and each cell's index among them."""
    distinct = cells.unique(maintain_order=True)
    return distinct.to_list(), cells.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)


def _respelled(table: Table, column: int, cells: pl.Series) -> pl.Series:
    """With a decimal point, and nothing between thousands."""
    if cells.str.contains(r"[^\x00-\x7f]").any():  # Full-width digits, no-break spaces, the typographic minus.
        cells = cells.str.replace_all(r"[\u00b2\u00b3\u00b9\u2070-\u209f]", "^").str.normalize("NFKC")
        cells = cells.str.replace_all("\u2212", "-")
    decimal = table.decimal or _decimal_mark(table, column, cells)
    between = f"({_SPACES}|[{'.' if decimal == ',' else ','}])"
    grouped = cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({between}\d{{3}})+([{decimal}]\d*)?$")
    if grouped.any():
        cells = cells.str.replace_all(between, "").zip_with(grouped, cells)
    if decimal == ".":
        return cells
    if (points := cells.str.contains(".", literal=True)).any():
        raise table.error(points.arg_true()[0], column, "has a decimal point, but other numbers have a decimal comma")
    table.decimal = ","
    return cells.str.replace(",", ".", literal=True)


def _decimal_mark(table: Table, column: int, cells: pl.Series) -> str:
    marked = {mark: cells.str.contains(rf"^[-+]?[\d.,{_SPACES[1:-1]}]*[{mark}]\d+(e[-+]?\d+)?$") for mark in ".,"}
    thousands = cells.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    several = cells.str.contains(r"^[-+]?[1-9]\d{0,2}((\.\d{3}){2,}|(,\d{3}){2,})$")
    votes = {mark: int((marked[mark] & ~thousands & ~several).sum()) for mark in ".,"}
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if several.any():
        return "," if (several & marked["."]).any() else "."
    # All that is left looks like 1,234 or 1.234. Beside a plain 987, that may well be a thousand.
    beside_hundreds = cells.str.contains(r"^[-+]?\d{3}$").any()
    european = table.delimiter == ";"
    for mark, doubtful in ((",", beside_hundreds or not european), (".", beside_hundreds and european)):
        if marked[mark].any():
            if doubtful:
                cause = "may have a decimal mark or a thousands mark; pass --decimal . or --decimal ,"
                raise table.error(marked[mark].arg_true()[0], column, cause)
            return mark
    return "."
