"""The options and the reading of data that the commands share."""

import argparse
import dataclasses
import itertools
import sys
from typing import Any

import numpy as np
import polars as pl

from hmmlab.arrays import Array
from hmmlab.cli.options import at_least
from hmmlab.display import printable
from hmmlab.errors import HMMError
from hmmlab.formats import model_file
from hmmlab.formats.data import Data, Kind, Request, counted, listing
from hmmlab.formats.reading import FORMATS, read
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM

DATA_HELP = "a table (CSV, TSV, Excel, Parquet, bedGraph), text, FASTA or .npy, compressed or not; - for standard input"
MODEL_HELP = "a model saved by hmmlab fit --out or hl.save"
_REMEMBERED = {"one_sequence": bool, "file_order": bool, "missing": list, "alphabet": str}
"""The reading options that a model file keeps, with their types."""
_DAYS = [
    *(mark.join(order) for mark in "-/." for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%Y%m%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y"),
]
_CLOCKS = "", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p"
_MONTHS = "%Y-%m", "%Y/%m", "%m/%Y", "%B %Y"


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add(
        "--column",
        action="append",
        metavar="NAME",
        help="an observed column, by name or by number from 1; repeat for several "
        "(default: those the model was fitted on, or else all but dates and row names)",
    )
    add("--sequence-column", metavar="NAME", help="rows with the same value here form one sequence")
    add("--one-sequence", action="store_true", help="join the lines of a text, or all rows of a table")
    add("--file-order", action="store_true", help="take the rows as they stand, whatever their dates")
    add("--missing", action="append", metavar="TEXT", help="what stands for a missing value, such as -999; repeatable")
    add("--format", choices=FORMATS, help="default: from the file's name and content, and the model")
    add("--words", dest="format", action="store_const", const="words", help="short for --format words")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="a character, 'tab' or 'space' (default: found)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or , (default: found)")
    add("--header-line", type=at_least(0), metavar="N", help="the header's line, or 0 for none (default: found)")
    add("--sheet", metavar="NAME", help="of an Excel workbook that has several")
    add("--alphabet", choices=("dna", "protein"), help="of FASTA (default: found)")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8, or UTF-16 as Excel saves it)")


def read_data(
    path: str, arguments: argparse.Namespace, model: HMM | None = None, source: dict[str, Any] | None = None
) -> Data:
    """Read what `model` needs, as it was read for its fit. With no model, read what `--family` needs."""
    source = source or {}
    request = Request(
        columns=arguments.column or (),
        sequence_column=arguments.sequence_column,
        state_column=getattr(arguments, "state_column", None),
        fitted_columns=(model and model.columns) or source.get("columns", ()),
        fitted_sequence_column=source.get("sequence_column"),
        format=arguments.format,
        fitted_format=source.get("format"),
        one_sequence=arguments.one_sequence or source.get("one_sequence", False),
        file_order=arguments.file_order or source.get("file_order", False),
        missing=arguments.missing or source.get("missing"),
        sheet=arguments.sheet,
        alphabet=arguments.alphabet or source.get("alphabet"),
        encoding=arguments.encoding,
        delimiter=arguments.delimiter,
        decimal=arguments.decimal,
        header_line=arguments.header_line,
    )
    if model is not None:
        kinds = column_kinds(model.emissions)
        request = dataclasses.replace(request, kinds=kinds, n_columns=len(kinds), state_names=tuple(model.state_names))
    elif families := getattr(arguments, "family", None):
        kinds = ["labels" if family == "categorical" else "numbers" for family in families]
        request = dataclasses.replace(request, kinds=kinds, n_columns=len(kinds) if len(kinds) > 1 else None)
    return read(str(path), request)


def column_kinds(emissions: Emissions) -> list[Kind]:
    if isinstance(emissions, Categorical):
        return [emissions.symbols or tuple(range(emissions.alphabet.size))]
    if parts := getattr(emissions, "parts", None):
        return [kind for part in parts for kind in column_kinds(part)]
    return ["numbers"] * emissions.n_features


def with_names(model: HMM, data: Data) -> HMM:
    """The model under the names of the columns that were read, if they have any."""
    columns = data.names_of_columns or model.columns
    return HMM(model.start, model.transitions, model.emissions, model.states, model.end, columns)


def step_times(data: Data) -> tuple[Array, str] | None:
    """(T,) dates or numbers for the axis of a picture, and their name; None unless they rise in just one reading."""
    if (table := data.table) is None or (column := data.time_column) is None:
        return None
    cells = table.cells[column].str.strip_chars()[slice(None) if data.rows is None else data.rows]
    name = table.title(column) if table.headers and table.headers[0][column] else ""
    text, firsts = cells.str.replace(r"(\d)T(\d)", "$1 $2"), cells + " 1"
    forms = [(text, "".join(form)) for form in itertools.product(_DAYS, _CLOCKS)]
    forms += [(firsts, f"{form} %d") for form in _MONTHS]
    # %Y would take a year of two digits for one in the first century.
    dates = [
        times
        for given, form in forms
        if _rising(given.head(1).str.to_datetime(form, strict=False))
        and _rising(times := given.str.to_datetime(form, strict=False, cache=False))
        and 1000 < times[0].year < 3000
    ]
    if dates:
        return (dates[0].to_numpy(), name or "date") if all(map(dates[0].equals, dates)) else None
    numbers = cells.cast(pl.Float64, strict=False)
    return (numbers.to_numpy(), name) if name and _rising(numbers) and numbers.is_finite().all() else None


def _rising(times: pl.Series) -> bool:
    return not times.has_nulls() and times.is_sorted() and (len(times) == 1 or times[0] != times[-1])


def model_record(model: HMM, data: Data, arguments: argparse.Namespace) -> dict[str, Any]:
    """What a model file holds, with how the data were read."""
    source = {
        "format": data.format,
        "columns": [] if model.columns else data.columns,  # Numbers, for a file without names.
        "sequence_column": data.sequence_column,
        **{name: getattr(arguments, name) for name in _REMEMBERED},
    }
    head = {"format": model_file.FORMAT, "version": model_file.VERSION}
    return head | {"source": {name: value for name, value in source.items() if value}} | model_file.to_record(model)


def load_model(model_path: str) -> tuple[HMM, dict[str, Any]]:
    """With the `source` of `model_record`, which is empty for a model saved from Python."""
    model, source = model_file.load_with_source(model_path)
    types = {"format": str, "columns": list, "sequence_column": str} | _REMEMBERED
    if not (
        isinstance(source, dict)
        and all(type(value) is types.get(name) for name, value in source.items())
        and all(isinstance(text, str) for name in ("columns", "missing") for text in source.get(name, ()))
    ):
        raise HMMError(f'{model_path}: "source" is not as hmmlab fit writes it; it may be deleted')
    return model, source


def described(data: Data) -> str:
    """What was read and left out, such as "x.csv: 107 steps of 'count' in 1 sequence; left out column 'year'"."""
    read = counted(len(data.values), data.unit)
    if data.table:
        read += (
            f" of {listing(data.columns)}"
            if data.table.headers
            else f" of column {', '.join(data.columns[:12])} (no header)"
        )
    parts = [f"{read} in {counted(len(data.lengths), 'sequence')}"]
    if (missing := data.missing()).any():
        first = f", the first on {data.place(np.argwhere(missing)[0, 0])}" if data.table else ""
        parts.append(counted(int(missing.sum()), "missing value") + first)
    return printable(f"{data.name}: {'; '.join([*parts, *data.notes])}")


def report_reading(data: Data) -> None:
    """Call this last, so that an error stays the only line."""
    print(described(data), file=sys.stderr)


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, 'tab' or 'space'")
    return mark
