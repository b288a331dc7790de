"""Row numbers for several sequences that advance together, as tuples that live in registers."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic

from hmmlab.arrays import Indices
from hmmlab.jit import helper

Rows = Any


@intrinsic(prefer_literal=True)
def repeated(_: Any, value: Any, count: Any) -> Any:
    """`(value,) * count`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [arguments[0]] * count.literal_value)

    return types.UniTuple(types.intp, count.literal_value)(types.intp, count), code


@helper
def group_of(offsets: Indices, order: Indices, places: Rows) -> tuple[Rows, Rows]:
    """First rows and lengths of the sequences from `places[0]` on in `order`; the very last fills spare lanes."""
    firsts = lengths = places
    for lane in range(len(places)):
        sequence = order[min(places[0] + lane, len(offsets) - 2)]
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
def looked_up(index: Indices, rows: Rows) -> Rows:
    found = rows
    for lane in range(len(rows)):
        found = tuple_setitem(found, lane, index[types.uintp(rows[lane])])
    return found
