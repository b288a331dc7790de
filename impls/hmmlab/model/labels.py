"""Between names (of symbols or states) and indices."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Indices, Ints
from hmmlab.errors import ObservationError
from hmmlab.jit import kernel
from hmmlab.model.checks import Label


class Alphabet:
    """`size` items, named or known by index. A missing item (None, NaN) gets the index `size`."""

    def __init__(self, size: int, names: Sequence[Label] | None, noun: str) -> None:
        self.size, self.names, self.noun = size, names, noun
        self._index: dict[Any, int] = {name: i for i, name in enumerate(range(size) if names is None else names)}
        self._index[None] = size

    def encode(self, values: Array) -> Ints:
        kind = values.dtype.kind
        if self.names is None and kind in "iub":
            codes = np.ascontiguousarray(values, np.intp)
        elif values.dtype == "U1":
            codes = self._through_table(values.view(np.uint32), chr)
        elif kind in "iu" and values.min() >= 0 and values.max() < len(values):
            codes = self._through_table(values, int)
        elif kind in "iufb":
            distinct, inverse = np.unique(values, return_inverse=True)
            codes = self._one_by_one(distinct.tolist())[inverse]
        else:
            codes = self._one_by_one(values.tolist())
        if not _all_within(codes, limit := self.size + (kind in "fOT")):
            step = int(np.argmax((codes < 0) | (codes >= limit)))
            raise ObservationError(self._unknown(values[step : step + 1].tolist()[0]), step)
        return codes

    def decode(self, codes: Ints) -> Array:
        if self.names is None:
            return codes
        mixed = len(set(map(type, self.names))) > 1
        return np.array(self.names, dtype=object if mixed else None)[codes]

    def _through_table(self, points: Array, as_name: Any) -> Ints:
        """For characters and small integers: look up each value that occurs once."""
        table = np.zeros(int(points.max()) + 1, np.intp)
        table[points] = 1
        present = np.flatnonzero(table)
        table[present] = self._one_by_one([as_name(point) for point in present.tolist()])
        return table.take(points)

    def _one_by_one(self, items: list[Any]) -> Ints:
        try:
            codes = np.fromiter(map(self._index.get, items, itertools.repeat(-1)), np.intp, len(items))
        except TypeError:  # An item has no hash.
            return self._one_by_one([item if item.__hash__ else object for item in items])
        codes[[t for t in np.flatnonzero(codes < 0).tolist() if is_missing(items[t])]] = self.size
        return codes

    def _unknown(self, item: Any) -> str:
        if self.names is None:
            return f"{item!r} is not a {self.noun} index, a whole number from 0 to {self.size - 1}"
        shown = ", ".join(map(repr, self.names[:8])) + (", ..." if self.size > 8 else "")
        message = f"{item!r} is not one of the model's {self.noun}s ({shown})"
        if isinstance(item, str) and len(item) > 1 and all(letter in self._index for letter in item):
            message += "; a list of strings is one sequence, so pass [list(s) for s in x] for several"
        return message


def is_missing(item: Any) -> bool:
    """None, NaN or pandas' NA: the last two do not equal themselves."""
    return item is None or (isinstance(item, float | np.floating) and bool(np.isnan(item))) or repr(item) == "<NA>"


@kernel
def _all_within(codes: Indices, limit: int) -> bool:
    outside = 0
    for t in range(len(codes)):
        outside |= codes[t] | (limit - 1 - codes[t])
    return outside >= 0
