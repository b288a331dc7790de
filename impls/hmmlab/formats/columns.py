"""Choose a table's columns, and turn them into sequences of observations."""

import re
from typing import get_args

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Ints
from hmmlab.errors import HMMError
from hmmlab.formats import cells, genome
from hmmlab.formats.data import Data, Request, listing, shown
from hmmlab.formats.spelling import key, lookalikes
from hmmlab.formats.strays import drop_strays
from hmmlab.formats.table import Table
from hmmlab.formats.times import Role, in_time_order, time_role

_SUBJECT = "subj(ect)?|participant|patient|animal|session|seq|series|group"
_GROUP = re.compile(rf"(?i:(.*[_ .-])?id|({_SUBJECT})(.?(id|no))?)|.*[a-z]I[dD]")
_WRITTEN_BY_US = re.compile(r"(decoded_)*(state|posterior(_.*)?)")


def read_columns(table: Table, request: Request) -> Data:
    named, places = _named(table, request), genome.find_places(table)
    split = _sequence_column(table, request, named, places)
    known = table.column(request.state_column) if request.state_column else None
    taken = {split, known, *places}
    found = {n: time_role(table, n) for n in range(len(table.cells))[:50] if n not in {*taken, *named}}
    roles = {n: role for role in get_args(Role) for n in found if found[n] == role}  # The surest come first.
    chosen = named or _unnamed(table, request, list(roles), taken)
    if request.n_columns not in (None, len(chosen)):
        titles = listing([table.title(n) for n in chosen])
        raise HMMError(f"{table.name}: the model needs {request.n_columns} columns, not {len(chosen)} ({titles})")
    times = [n for n in roles if n not in chosen]
    clocks = {n: roles[n] for n in times if roles[n] != "row name" and not request.file_order}
    drop_strays(
        table, times, next(iter(clocks), None), chosen if known is None else [*chosen, known], split is not None
    )
    unused = [n for n in range(len(table.cells)) if n not in {*taken, *chosen} and any(table.sample(n))]
    for column in unused[:50] if split is None and not request.one_sequence else ():
        if column not in times and _may_split(table, column, chosen, list(clocks)):
            title = shown(table.title(column))
            advice = f"pass --sequence-column {title} if so, or --one-sequence to join the rows"
            raise HMMError(f"{table.name}: column {title} may tell several sequences apart; {advice}")
    if len(chosen) == 1 and split is None and known is None and genome.holds_sequences(table, chosen[0], request):
        return genome.sequences_by_row(table, chosen[0], unused, request)

    names, sequence = _sequences(table, split)
    gathered = np.argsort(sequence, kind="stable")
    restarting = ["date", "counter"] if request.one_sequence else [] if split is None else ["counter"]
    rows = in_time_order(table, clocks, gathered, sequence[gathered], restarting)
    if rows is not gathered:
        table.notes.append("the newest row is first, so the rows are taken from the last up")
    columns = [_values(table, column, request, n) for n, column in enumerate(chosen)]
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
    return found if found is not None and key(name) in (key(table.title(found)), *table.names(found)) else None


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


def _unnamed(table: Table, request: Request, times: list[int], taken: set[int | None]) -> list[int]:
    """Without --column: all but times, row names and empty columns, if what is left can only be meant."""
    free = [n for n in range(len(table.cells)) if n not in taken and any(table.sample(n))]
    empty = [n for n in range(len(table.cells)) if any(table.names(n)) and n not in {*taken, *free}]
    if not free or (empty and set(free) <= set(times)):
        cause = f"column {shown(table.title(empty[0]))} is empty" if empty and free else "there are no rows of data"
        raise HMMError(f"{table.name}: {cause}; {table.contents()}")
    if len(free) == (request.n_columns or 1) and (len(free) == 1 or not table.headers):
        return free
    chosen = [n for n in free if n not in times]
    chosen = [n for n in chosen if not _WRITTEN_BY_US.fullmatch(key(table.title(n)))] or chosen
    chosen = [n for n in chosen if not _GROUP.fullmatch(table.title(n))] or chosen
    numeric = [n for n in chosen if table.type(n) not in ("text", "date")]
    if request.kind(0) == "numbers" and request.n_columns == 1:
        chosen = numeric or chosen
    if len(chosen) == (request.n_columns or 1) or (request.n_columns is None and chosen and chosen == numeric):
        return chosen
    raise HMMError(f"{table.name}: choose what is observed with --column; {table.contents()}")


def _may_split(table: Table, column: int, chosen: list[int], clocks: list[int]) -> bool:
    """Whether the column may name subjects, whose rows must not be joined unasked."""
    labels, title = table.cells[column], table.title(column)
    leads = column < min(chosen) and (column == 0 or table.type(column) == "text")
    if not (_GROUP.fullmatch(title) or leads) or _WRITTEN_BY_US.fullmatch(key(title)):
        return False
    if not 1 < (n_labels := labels.n_unique()) < len(labels):
        return False
    if _GROUP.fullmatch(title):
        return True
    if not clocks:  # Each label has one block of rows.
        return 5 * n_labels <= len(labels) and labels.rle_id().n_unique() == n_labels
    times = pl.DataFrame({str(n): table.cells[n] for n in clocks})  # Times repeat, but not under one label.
    return 1.5 * times.n_unique() <= len(labels) == times.with_columns(label=labels).n_unique()


def _sequences(table: Table, column: int | None) -> tuple[list[str] | None, Ints]:
    """The sequences' names, and each row's index among them. Sequences may be interleaved."""
    if column is None:
        return None, np.zeros(len(table.lines), np.intp)
    spelled = table.cells[column].str.strip_chars().str.normalize("NFC")
    if (unnamed := spelled == "").any():
        raise table.error(unnamed.arg_true()[0], column, "does not say which sequence the row belongs to")
    names, codes = cells.factorised(spelled)
    table.notes += lookalikes(names, "among the sequences")
    if len(names) == len(codes) > 1:
        table.notes.append(f"{shown(table.title(column))} makes each row a sequence; --one-sequence joins them")
    return names, codes


def _values(table: Table, column: int, request: Request, feature: int) -> Array:
    kind = request.kind(feature)
    if kind == "numbers" or (kind == "either" and table.type(column) not in ("text", "date")):
        advice = "; see --missing and --family" if kind == "either" else ""
        return cells.numbers(table, column, request.missing, advice)
    learned = isinstance(kind, str) and not request.state_column
    if learned and table.cells[column].n_unique() > max(0.9 * len(table.lines), 19):
        raise table.error(0, column, "and most other cells occur once, so they are no symbols; choose with --column")
    return cells.labels(table, column, kind if isinstance(kind, tuple) else (), request.missing)


def _known_states(table: Table, column: int, request: Request) -> Array:
    states = cells.labels(table, column, request.state_names, request.missing)
    if request.state_names and (foreign := set(states) - {*request.state_names, None}):
        row = next(row for row, state in enumerate(states) if state in foreign)
        raise table.error(row, column, f"is not one of the model's states ({listing(request.state_names)})")
    return states
