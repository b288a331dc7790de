"""Observations that are rows of numbers."""

import numpy as np

from hmmlab.arrays import Array, Floats, Mask, OutMatrix, StridedMatrix, Vector
from hmmlab.buffers import aligned
from hmmlab.errors import HMMError, ObservationError
from hmmlab.jit import kernel
from hmmlab.model.labels import is_missing

CHUNK = 256
"""Steps whose values stay in the first-level cache."""


def as_features(x: Array, n_features: int | None = None) -> Floats:
    """(T, D) float64, finite or NaN."""
    rows = x[:, None] if x.ndim == 1 else x
    if rows.ndim != 2 or rows.shape[1] != (n_features or max(rows.shape[1], 1)):
        raise HMMError(f"x has shape {x.shape}, but the model needs (steps, {n_features or 'features'})")
    rows = np.ascontiguousarray(rows, np.float64) if rows.dtype.kind in "fiub" else _from_objects(rows)
    if _any_infinite(rows.ravel()):
        refuse(rows, np.isinf(rows), "is not a finite number")
    return rows


def require_observed(rows: Floats) -> Floats:
    """`rows`, if there is something to learn from in each column."""
    if (empty := np.isnan(rows).all(axis=0)).any():
        raise HMMError(f"{f'column {empty.argmax()} of x' if empty.size > 1 else 'x'} has no observed values")
    return rows


def refuse(rows: Array, bad: Mask, cause: str) -> None:
    """Raise for the first value that `bad` marks."""
    step, column = np.argwhere(bad)[0].tolist()
    place = f" in column {column}" if rows.shape[1] > 1 else ""
    raise ObservationError(f"{rows[step].tolist()[column]!r}{place} {cause}", step)


def _from_objects(rows: Array) -> Floats:
    items = rows.ravel().tolist()
    if set(map(type, items)) <= {float, int, bool, type(None)}:
        return rows.astype(np.float64, order="C")
    numbers = [item if isinstance(item, int | float) else _number(item) for item in items]
    if None in numbers:
        refuse(rows, np.reshape([number is None for number in numbers], rows.shape), "is not a number")
    return np.array(numbers, np.float64).reshape(rows.shape)


def _number(item: object) -> float | None:
    if is_missing(item):
        return np.nan
    return float(item) if hasattr(item, "__float__") and np.ndim(item) == 0 else None  # type: ignore[arg-type]


def by_column(rows: Floats) -> Floats:
    """The contiguous transpose, along whose rows loops over time vectorise."""
    if rows.flags.f_contiguous:
        return rows.T
    columns = aligned(*rows.shape[::-1])
    _transpose(rows, columns)
    return columns


@kernel
def _transpose(rows: StridedMatrix, columns: OutMatrix) -> None:
    for begin in range(0, len(rows), 64):
        for d in range(len(columns)):
            for t in range(np.uintp(begin), np.uintp(min(begin + 64, len(rows)))):
                columns[d, t] = rows[t, d]


@kernel
def _any_infinite(values: Vector) -> bool:
    found = False
    for t in range(len(values)):
        found |= abs(values[t]) == np.inf
    return found
