"""Columns on their way into a CSV, TSV or BED file."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data
from hmmlab.formats.spelling import FORMULA, NO_NUMBER, NUMBER, inert, key
from hmmlab.model.checks import Label


@dataclass(eq=False)
class Sheet:
    header: list[str] = field(default_factory=list)
    columns: list[pl.Series] = field(default_factory=list)
    delimiter: str = ","
    decimal_comma: bool = False
    bed: bool = False
    """No header and no quotes."""
    quote_text: bool = False

    @staticmethod
    def like(data: Data) -> "Sheet":
        """In the dialect of the input, so that it opens wherever that did."""
        if data.table is None:
            return Sheet()
        comma = data.table.decimal == ","
        mark = data.table.delimiter if data.table.delimiter in ",;|\t" else ";" if comma else ","
        return Sheet(delimiter=mark, decimal_comma=comma and mark != ",")

    def add(self, name: str, column: pl.Series | Array) -> None:
        self.header.append(name)
        self.columns.append(pl.Series(values=column))

    def add_cells(self, name: str, cells: pl.Series) -> None:
        """Cells of the input as they are, unless a spreadsheet would run them."""
        suspects = cells.filter(cells.str.contains(FORMULA))
        risky = suspects.filter(~suspects.str.contains(f"(?i)^({NUMBER.pattern}) *$")).unique().to_list()
        if escaped := {cell: inert(cell) for cell in risky if key(cell) not in NO_NUMBER}:
            cells = cells.replace(escaped)
        self.add(name, cells)

    def free_name(self, name: str) -> str:
        return self.free_name(f"decoded_{name}") if key(name) in map(key, self.header) else name

    def add_labels(self, name: str, labels: Sequence[Label | None], codes: Ints) -> None:
        cells = [None if label is None else inert(label) for label in labels]
        self.quote_text |= any(cell and cell != cell.strip() for cell in cells)
        self.add(name, pl.Series(cells, dtype=pl.String).gather(codes))

    def add_values(self, name: str, values: Array) -> None:
        """Numbers, or labels of any type."""
        if values.dtype.kind in "biuf":
            self.add(name, pl.Series(values).fill_nan(None) if values.dtype.kind == "f" else values)
            return
        items = values.tolist()
        index = {item: n for n, item in enumerate(dict.fromkeys(items))}
        self.add_labels(name, list(index), np.fromiter(map(index.__getitem__, items), np.intp, len(items)))

    def write(self, file: IO[bytes], suffix: str = "") -> None:
        if suffix in ("xlsx", "xls", "parquet", "npy", "npz", "json"):
            raise HMMError(f"a table cannot be written as .{suffix}; let --out end in .csv or .tsv")
        own = "," if (suffix, self.delimiter) == ("csv", "\t") else self.delimiter
        mark = "\t" if self.bed or suffix == "tsv" else own
        if not self.bed:
            header = io.StringIO()
            csv.writer(header, delimiter=mark, lineterminator="\n").writerow(map(inert, self.header))
            file.write(header.getvalue().encode())
        frame = pl.DataFrame({str(n): column for n, column in enumerate(self.columns)})
        for rows in frame.iter_slices(2**18):
            text = rows.with_columns(pl.col(pl.String).replace("", None)).write_csv(
                include_header=False,
                separator=mark,
                decimal_comma=self.decimal_comma,
                quote_style="never" if self.bed else "non_numeric" if self.quote_text else "necessary",
            )
            file.write(text.encode())


def score_sheet(data: Data, scores: Floats) -> Sheet:
    sheet = Sheet()
    sheet.add_labels("sequence", data.names(), np.arange(len(scores)))
    sheet.add("steps", data.lengths)
    sheet.add("log_likelihood", scores)
    return sheet
