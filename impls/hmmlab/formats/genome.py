"""Tables from genomics: a value for each interval of a chromosome, as in bedGraph, or a sequence in each row."""

import re

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.formats.data import Data, Request, has_suffix
from hmmlab.formats.fasta import residues
from hmmlab.formats.table import Table

_NAMED_PLACES = re.compile(
    r"'?(chr|chrom|chromosome|contig|seqnames?)'?\t('?\w*start'?\t'?\w*(end|stop)|pos(ition)?)'?(\t|$)"
)
_CHROMOSOME = r"(?i)^(chr|scaffold|contig|[a-z]{2}_?\d{6})"
_STRING = r"^\s*((?i:[acgtun-]{8,})|[A-Z*-]{20,})\s*$"


def find_places(table: Table) -> list[int]:
    """The columns of the chromosome and of either start and end or a position, if the table has them."""
    if table.headers:
        titles = [title.lower() for title in table.headers[0][:8]]
        for n in range(len(titles)):
            if match := _NAMED_PLACES.match("\t".join(titles[n:])):
                return list(range(n, n + 2 + ("\t" in match[2])))
        return []
    if [table.type(n) for n in range(len(table.cells))[1:3]] != ["number"] * 2:
        return []
    start, end = (table.cells[n].head(100).cast(pl.Int64, strict=False).fill_null(-1).to_numpy() for n in (1, 2))
    chromosomes = table.cells[0].head(100).str.contains(_CHROMOSOME).any()
    tiled = len(start) > 3 and np.mean(start[1:] == end[:-1]) > 0.7
    spans = len(table.cells) > 3 and np.mean(start < end) > 0.9 and (chromosomes or tiled)
    if spans or has_suffix(table.name, "bed|bedgraph|bg|bdg"):
        return [0, 1, 2]
    return [0, 1] if chromosomes and (start > 0).all() else []


def intervals(table: Table, places: list[int], rows: Ints, sequence: Ints) -> Ints:
    """(T, 2): the start from 0 and the end of each of `rows`, which must run along each chromosome."""
    bounds = []
    for column in (places[1], places[-1]):
        values = table.cells[column].str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
        if not (whole := (np.abs(values) < 2**53) & (values == np.round(values))).all():
            raise table.error(int(whole.argmin()), column, "is no position on a chromosome")
        bounds.append(values.astype(np.int64)[rows])
    (start, end), same = bounds, np.diff(sequence[rows]) == 0
    if (back := same & (np.diff(start) < 0)).any():
        raise table.error(rows[back.argmax() + 1], places[1], "is before the row above; sort the rows by position")
    gaps = (start[1:] - end[:-1])[same]
    if len(places) == 2 or (table.headers and start.min() > 0 and gaps.size and (gaps == 1).all()):  # Counted from 1.
        start = start - 1
    if np.unique((end - start)[:-1][same]).size > 1:
        table.notes.append("the intervals differ in length, but each is one step")
    return np.column_stack([start, end])


def holds_sequences(table: Table, column: int, request: Request) -> bool:
    """Whether each cell is a string of bases or amino acids, and no symbol."""
    if request.kind(0) == "numbers" or any(len(str(symbol)) > 1 for symbol in request.symbols):
        return False
    sample = pl.Series(table.sample(column), dtype=pl.String)
    return 2 * sample.str.contains(_STRING).sum() > len(sample) and 3 * sample.n_unique() > len(sample)


def sequences_by_row(table: Table, column: int, others: list[int], request: Request) -> Data:
    """As FASTA, with the names in the first of the `others` that has a different cell in each row."""
    strings = table.cells[column].str.strip_chars().str.to_uppercase()
    if (bad := ~strings.str.contains(r"^[A-Z*.?-]+$")).any():
        raise table.error(bad.arg_true()[0], column, "is no string of bases or amino acids")
    lengths = strings.str.len_bytes().to_numpy().astype(np.intp)
    ends, letters = np.cumsum(lengths), np.frombuffer(strings.str.join("")[0].encode(), np.uint8)

    def place(step: int) -> str:
        row = int(np.searchsorted(ends, step, side="right"))
        return f"{table.place(row)} (position {step - ends[row] + lengths[row] + 1})"

    data = residues(table.name, letters, lengths, place, request)
    data.columns = [table.title(column)]
    data.sequence_names = next((table.cells[n].to_list() for n in others if table.cells[n].is_unique().all()), None)
    data.notes = [*table.remarks(others), *data.notes]
    return data
