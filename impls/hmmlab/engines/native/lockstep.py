"""Row numbers for several sequences that advance together, as tuples that live in registers."""

from typing import Any

from numba.cpython.unsafe.tuple import tuple_setitem

from hmmlab.arrays import Indices, Matrix, StridedIndices
from hmmlab.engines.native.tables import row_of
from hmmlab.jit import helper

Rows = Any


@helper
def group_of(offsets: Indices, order: Indices, places: Rows) -> tuple[Rows, Rows]:
    """First rows and lengths of the sequences at `places` in `order`."""
    firsts = lengths = places
    for lane in range(len(places)):
        sequence = order[places[lane]] if len(places) > 1 else places[0]
        firsts = tuple_setitem(firsts, lane, offsets[sequence])
        lengths = tuple_setitem(lengths, lane, offsets[sequence + 1] - offsets[sequence])
    return firsts, lengths


@helper
def pair_at(firsts: Rows, lengths: Rows, step: int) -> tuple[Rows, Rows]:
    """The rows of steps `step - 1` and `step`. A lane that has ended repeats the work of lane 0, the longest."""
    before = rows = firsts
    for lane in range(len(firsts)):
        row = (firsts[lane] if step < lengths[lane] else firsts[0]) + step
        before, rows = tuple_setitem(before, lane, row - 1), tuple_setitem(rows, lane, row)
    return before, rows


@helper
def looked_up(index: StridedIndices, table: Matrix, rows: Rows, ahead: int) -> Rows:
    found = rows
    for lane in range(len(rows)):
        found = tuple_setitem(found, lane, row_of(index, table, rows[lane] + ahead))
    return found
