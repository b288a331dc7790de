"""Choose a table's columns, and turn them into sequences of observations."""

import re

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Ints
from hmmlab.errors import HMMError
from hmmlab.formats import cells, genome
from hmmlab.formats.data import Data, Request, listing, shown
from hmmlab.formats.spelling import lookalikes
from hmmlab.formats.strays import drop_strays, refuse_totals
from hmmlab.formats.table import Table
from hmmlab.formats.times import in_time_order, time_columns

_SUBJECT = "subj(ect)?|participant|patient|animal|individual|station|trial|session|seq|series|group"
_GROUP = rf"(?i:(.*[_ .-])?id|({_SUBJECT})(.?(id|no))?)|.*[a-z]I[dD]"
_WRITTEN_BY_US = "(decoded_)*(state|posterior(_.*)?)"


def read_columns(table: Table, request: Request) -> Data:
    """Choose the columns, leave out the rows that are no steps, and put the others in order."""
    named, places = _named(table, request), genome.find_places(table)
    split = _sequence_column(table, request, named, places)
    known = table.column(request.state_column) if request.state_column else None
    free = [n for n in range(len(table.cells)) if n not in {split, known, *places, *named} and any(table.sample(n))]
    roles = time_columns(table, free[:50])
    chosen = named or _unnamed(table, request, free, list(roles))
    if request.n_columns not in (None, len(chosen)):
        titles = listing([table.title(n) for n in chosen])
        raise HMMError(f"{table.name}: the model needs {request.n_columns} columns, not {len(chosen)} ({titles})")
    times, unused = [n for n in roles if n not in chosen], [n for n in free if n not in chosen]

    clocks = [n for n in times if roles[n] != "row name" and not request.file_order]
    labels = times or ([] if 0 in (*chosen, known) else [0])
    drop_strays(table, labels, next(iter(clocks), None), keyed=bool(times) or split is not None)
    for column in free[:50] if split is None and not request.one_sequence else ():
        if column not in times and [column] != chosen and _may_split(table, column, times):
            advice = f"pass --sequence-column {shown(table.title(column))} if so, or --one-sequence to join the rows"
            raise HMMError(f"{table.name}: column {shown(table.title(column))} may tell sequences apart; {advice}")
    if len(chosen) == 1 and split is None and known is None and genome.holds_sequences(table, chosen[0], request):
        return genome.sequences_by_row(table, chosen[0], unused, request)
    columns = [_values(table, column, request, n) for n, column in enumerate(chosen)]

    names, sequence = _sequences(table, split)
    rows = in_time_order(table, {n: roles[n] for n in clocks}, sequence, joined=request.one_sequence)
    values = (columns[0] if len(columns) == 1 else np.column_stack(columns))[rows]
    data = Data(table.name, "table", values, np.bincount(sequence), lambda step: table.place(rows[step]), table=table)
    data.columns, data.rows = [table.title(n) for n in chosen], rows if (np.diff(rows) < 0).any() else None
    data.sequence_column, data.sequence_names = None if split is None else table.title(split), names
    data.states = None if known is None else _known_states(table, known, request)[rows]
    data.time_column = times[0] if times else None
    data.intervals = genome.intervals(table, places, rows, sequence) if places and split == places[0] else None
    data.notes = table.remarks(unused)
    return data


def _sequence_column(table: Table, request: Request, named: list[int], places: list[int]) -> int | None:
    if request.sequence_column:
        return table.column(request.sequence_column)
    if request.one_sequence:
        return None
    found = _as_fitted(table, request.fitted_sequence_column) if request.fitted_sequence_column else None
    if found is None and any({"state", "hidden_state"} & {*header} for header in table.headers):  # As we write them.
        found = None if table.find("sequence") in named else table.find("sequence")
    if found is None and not places:
        request.check_unsplit(table.name)
    return places[0] if found is None and places else found


def _as_fitted(table: Table, name: str) -> int | None:
    """A column that the model remembers. A number holds only for another table without a header."""
    found = table.find(name)
    return None if found is not None and name == str(found + 1) != table.title(found) else found


def _named(table: Table, request: Request) -> list[int]:
    fitted = [found for name in request.fitted_columns if (found := _as_fitted(table, name)) is not None]
    complete = len(fitted) == len(request.fitted_columns)
    if request.columns:
        chosen = [table.column(name) for name in request.columns]
        if len(set(chosen)) < len(chosen):
            raise HMMError(f"--column names one column of {table.name} twice")
        return fitted if complete and sorted(fitted) == sorted(chosen) else chosen
    if not complete and table.headers and not all(map(str.isdecimal, request.fitted_columns)):
        fitted_on = f"the model was fitted on {listing(request.fitted_columns)}"
        raise HMMError(f"{table.name}: {fitted_on}, but {table.contents()}; choose with --column")
    return fitted if complete else []


def _unnamed(table: Table, request: Request, free: list[int], times: list[int]) -> list[int]:
    """Without --column: all but times, row names and the names of sequences, if what is left can only be meant."""
    wanted = request.n_columns or 1
    empty = [n for n in range(len(table.cells)) if table.is_named(n, ".+") and not any(table.sample(n))]
    if empty and free and {*free} <= {*times}:
        raise HMMError(f"{table.name}: column {shown(table.title(empty[0]))} is empty")
    if len(free) == wanted and (wanted == 1 or not table.headers):
        return free
    chosen = [n for n in free if n not in times]
    chosen = [n for n in chosen if not re.fullmatch(f"{_WRITTEN_BY_US}|{_GROUP}", table.title(n))] or chosen
    numeric = [n for n in chosen if table.type(n) not in ("text", "date")]
    if request.kind(0) == "numbers" and request.n_columns == 1:
        chosen = numeric or chosen
    if len(chosen) == wanted or (request.n_columns is None and chosen and chosen == numeric):
        return chosen
    cause = "choose what is observed with --column" if free else "there are no rows of data"
    raise HMMError(f"{table.name}: {cause}; {table.contents()}")


def _may_split(table: Table, column: int, times: list[int]) -> bool:
    """Whether the column is named like a subject, or has labels that lead in blocks or set equal times apart."""
    labels = table.cells[column]
    if re.fullmatch(_GROUP, table.title(column)):
        return 1 < labels.n_unique() < len(labels)
    if table.type(column) != "text":
        return False
    if not times:
        return column == 0 and 1 < labels.rle_id().n_unique() == labels.n_unique() <= len(labels) / 5
    top = pl.DataFrame({str(n): table.cells[n].head(1000) for n in (*times, column)})
    return top.n_unique() == len(top) >= 1.5 * max(top.drop(str(column)).n_unique(), top[str(column)].n_unique())


def _sequences(table: Table, column: int | None) -> tuple[list[str] | None, Ints]:
    """The sequences' names, and each row's index among them. Sequences may be interleaved."""
    if column is None:
        return None, np.zeros(len(table.lines), np.intp)
    spellings, codes = cells.factorised(table.cells[column])
    names, merged = cells.factorised(pl.Series(spellings).str.strip_chars().str.normalize("NFC"))
    if "" in names:
        row = int(np.argmax(merged[codes] == names.index("")))
        raise table.error(row, column, "does not say which sequence the row belongs to")
    table.notes += lookalikes(names, "among the sequences")
    if len(names) == len(codes) > 1:
        table.notes.append(f"{shown(table.title(column))} makes each row a sequence; --one-sequence joins them")
    return names, merged[codes]


def _values(table: Table, column: int, request: Request, feature: int) -> Array:
    kind = request.kind(feature)
    if kind == "numbers" or (kind == "either" and table.type(column) not in ("text", "date")):
        advice = "; see --missing and --family" if kind == "either" else ""
        values = cells.numbers(table, column, request.missing, advice)
        if feature == 0 and not request.file_order:
            refuse_totals(table, column, values)
        return values
    learned, top = isinstance(kind, str) and not request.state_column, table.cells[column].head(100_000)
    if learned and top.n_unique() > max(0.9 * len(top), 19):
        raise table.error(0, column, "and most other cells occur once, so they are no symbols; choose with --column")
    return cells.labels(table, column, kind if isinstance(kind, tuple) else (), request.missing)


def _known_states(table: Table, column: int, request: Request) -> Array:
    states = cells.labels(table, column, request.state_names, request.missing)
    if request.state_names and (foreign := set(states) - {*request.state_names, None}):
        row = next(row for row, state in enumerate(states) if state in foreign)
        raise table.error(row, column, f"is not one of the model's states ({listing(request.state_names)})")
    return states
