"""A table's cells as numbers or labels."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.formats.data import shown
from hmmlab.formats.spelling import NO_LABEL, NO_NUMBER, as_labels, common_type, lookalikes, type_of
from hmmlab.formats.table import Table
from hmmlab.model.checks import Label

_WORDS = {"true": "1", "false": "0"}
_DIGITS = {mark: rf"([1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+|\d*)([{mark}]\d*)?" for mark, other in (".,", ",.")}
"""A number under each decimal mark, with any marks between its thousands."""


def numbers(table: Table, column: int, missing: Sequence[str] | None, advice: str) -> Floats:
    """With NaN for a missing cell. `missing` adds to the usual words."""
    cells = table.cells[column]
    decimal = _decimal_mark(table, column)
    plain = cells.str.replace_many([",", "."], [".", "?"]) if decimal == "," else cells
    values = (plain.set(cells == "", "nan") if (cells == "").any() else plain).cast(pl.Float64, strict=False)
    if values.has_nulls() or missing:
        cells = cells.str.strip_chars()
        absent = cells.str.to_lowercase().is_in([*NO_NUMBER, *map(str.lower, missing or ())])
        cells = _without_unit(table, column, cells.set(absent, "nan")).str.to_lowercase().replace(_WORDS)
        values = _respelled(table, column, cells, decimal).cast(pl.Float64, strict=False)
        values = values.set(values.is_in(pl.Series(missing or [""]).cast(float, strict=False).to_list()), np.nan)
    if values.has_nulls():
        raise table.error(values.is_null().arg_true()[0], column, f"is not a number{advice}")
    table.decimal = "," if decimal == "," else table.decimal
    return values.to_numpy()


def labels(table: Table, column: int, symbols: Sequence[Label], missing: Sequence[str] | None) -> Array:
    """With None for a missing cell. `missing` replaces the usual words."""
    distinct, codes = factorised(table.cells[column])
    present, where = {cell.strip() for cell in distinct}, f"in column {shown(table.title(column))}"
    words = NO_LABEL if missing is None else {"", *missing}
    among_codes = len(present - words) > 0 and all(re.fullmatch("[A-Z]{2}", label) for label in present - words)
    if missing is None and not symbols and "NA" in present and among_codes:
        words = NO_LABEL - {"NA"}
        table.notes.append(f"'NA' {where} is a label like the others, unless you pass --missing NA")
    elif missing is None and (taken := sorted(present & words - {"", *symbols})):
        table.notes.append(f"{shown(taken[0])} {where} is missing, unless you pass --missing ''")
    found = as_labels(distinct, symbols, words)
    table.notes += [] if symbols else lookalikes(found, where)
    return np.array(found, dtype=object)[codes]


def factorised(cells: pl.Series) -> tuple[list[str], Ints]:
    """The distinct cells in the order in which they first appear, and each cell's index among them."""
    distinct = cells.unique(maintain_order=True)
    return distinct.to_list(), cells.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)


def _without_unit(table: Table, column: int, cells: pl.Series) -> pl.Series:
    """A column has one unit or currency, and only 0 may go without it."""
    sized = cells.str.contains("[1-9]")
    if not (unit := common_type(cells.filter(sized).head(100)).partition(" ")[2]):
        return cells
    if (bare := sized & ~cells.str.contains(unit, literal=True)).any():
        raise table.error(bare.arg_true()[0], column, f"is not a number in {shown(unit)}, as the others are")
    table.notes.append(f"column {shown(table.title(column))} is in {shown(unit)}")
    return cells.str.replace(rf"^([-+(\u2212]?){pl.escape_regex(unit)}\s*|\s*{pl.escape_regex(unit)}(\)?)$", "$1$2")


def _respelled(table: Table, column: int, cells: pl.Series, decimal: str) -> pl.Series:
    """With a minus sign for an accountant's brackets, a decimal point, and nothing between thousands."""
    if cells.str.contains(r"[^\x00-\x7f]|\(").any():  # Full-width digits, no-break spaces, the typographic minus.
        cells = cells.str.replace_all(r"[\u00b2\u00b3\u00b9\u2070-\u209f]", "^").str.normalize("NFKC")
        cells = cells.str.replace_all("\u2212", "-").str.replace(r"^\((.*)\)$", "-$1")
    between = ["," if decimal == "." else ".", " ", "'", "\u2019"]
    cells = cells.str.replace_many(between, [""]).zip_with(cells.str.contains(f"^[-+]?{_DIGITS[decimal]}$"), cells)
    if decimal == "," and (points := cells.str.contains(".", literal=True)).any():
        raise table.error(points.arg_true()[0], column, "has a decimal point, but other numbers have a decimal comma")
    return cells.str.replace(decimal, ".", literal=True)


def _decimal_mark(table: Table, column: int) -> str:
    """The mark that the column's numbers show, or else the table's, or else the one that goes with the delimiter."""
    if mark := table.decimal or _mark_shown(table.sample(column)):
        return mark
    cells = table.cells[column]
    if not len(marked := cells.str.contains(r"[.,]\d").arg_true()):
        return "."
    own = cells.gather(marked.head(200)).to_list()
    numeric = (n for n in range(len(table.cells))[:50] if table.type(n).startswith("number"))
    if mark := _mark_shown(own) or _mark_shown([cell for n in numeric for cell in table.sample(n)]):
        return mark
    usual = "," if table.delimiter == ";" else "."
    # Who writes 70 for 70.000 would write 1.22 for 1.220.
    padded = cells.str.contains(r"^\D*[1-9]\d*\D*$").any() and re.search(r",|\.\d\d0", " ".join(own))
    if (usual not in own[0] or padded) and type_of(own[0].strip()).startswith("number"):
        cause = "may have a decimal mark or a thousands mark; pass --decimal . or --decimal ,"
        raise table.error(marked[0], column, cause)
    return usual


def _mark_shown(cells: list[str]) -> str | None:
    """The decimal mark under which more of the numbers can be read. 1,234 and 1.234 can be read under both."""
    digits = [re.sub(r"^[^\d.,]+|[^\d]+$|\s", "", re.sub(r"(?i)e[-+]?\d+", "0", cell)) for cell in cells]
    point, comma = (sum(bool(re.fullmatch(_DIGITS[mark], cell)) for cell in digits) for mark in ".,")
    return None if point == comma else "." if point > comma else ","
