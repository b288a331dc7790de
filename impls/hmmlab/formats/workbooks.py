"""Parquet files and Excel workbooks as tables."""

import functools
import io
from dataclasses import replace

import numpy as np
import polars as pl

from hmmlab.errors import HMMError
from hmmlab.formats.data import Request, listing, shown
from hmmlab.formats.table import Table, from_rows


def read_parquet(content: bytes, name: str, request: Request) -> Table:
    try:
        frame = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise HMMError(f"{name} cannot be read as Parquet ({str(error).splitlines()[0]})") from None
    if frame.is_empty():
        raise HMMError(f"{name} has no rows of data")
    cells, rows = [_spelled(column) for column in frame], np.arange(1, len(frame) + 1)
    return Table(name, [frame.columns], cells, rows, np.full(len(frame), frame.width), decimal=".", line_word="row")


def read_excel(content: bytes, name: str, request: Request) -> Table:
    """The sheet that the user names, or else the only one with more than a line or two."""
    try:
        import fastexcel
    except ImportError:
        raise HMMError(f"{name} is an Excel workbook, which needs: pip install 'hmmlab[excel]'") from None
    try:
        book = fastexcel.read_excel(content)
        names = book.sheet_names
        if request.sheet not in (None, *names):
            raise HMMError(f"{name} has no sheet {shown(request.sheet)}; its sheets are {listing(names)}")
        load = functools.partial(book.load_sheet, header_row=None, skip_rows=0)
        texts = {sheet: load(sheet, dtypes="string").to_polars() for sheet in names if request.sheet in (None, sheet)}
        least = min(max(map(len, texts.values()), default=0), 3)
        filled = [sheet for sheet, rows in texts.items() if len(rows) >= least > 0]
        if len(filled) != 1:
            cause = f"has the sheets {listing(filled)}; choose with --sheet" if filled else "is empty"
            raise HMMError(f"{name} {cause}")
        numbers = load(filled[0], dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise HMMError(f"{name} is no readable Excel workbook ({cause}); unpack it, if it is an archive") from None
    # As text, a number is rounded to nine decimals.
    exact = (
        _spelled(number).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text).fill_null("")
        for text, number in zip(texts[filled[0]], numbers)
    )
    rows = pl.select(pl.concat_list(cells.alias(str(n)) for n, cells in enumerate(exact))).to_series()
    table = from_rows(rows, np.arange(1, len(rows) + 1), name, request)
    return replace(table, decimal=request.decimal or ".", line_word="row")


def _spelled(column: pl.Series) -> pl.Series:
    """As text from which each number comes back bit for bit."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series([str(value) if value is not None else "" for value in column.to_list()])
    return (column.cast(pl.Float64) if column.dtype.is_float() else column).cast(pl.String).fill_null("")
