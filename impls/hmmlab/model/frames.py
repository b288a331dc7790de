"""Data with named columns: frames and series of pandas, polars and Arrow, and NumPy's record arrays."""

import datetime
import reprlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmlab.arrays import Array
from hmmlab.errors import HMMError
from hmmlab.model.labels import is_missing

Columns = tuple[str, ...]

EXACT_INTEGERS = 2**53
"""From here on, float64 cannot tell neighbouring integers apart."""
DEFAULT_PREFIXES = ("", "column_")
"""pandas calls unnamed columns 0, 1, ..., and polars column_0, column_1, ..."""
SHORT = 2000
"""Rows up to which converting a whole frame of pandas costs less than picking its columns one by one."""
MOST_LISTED = 12


@dataclass(slots=True, eq=False)
class Frame:
    """A table whose columns are converted only when they are asked for."""

    labels: Columns
    """One for each column, as text."""
    named: bool
    """False if the labels are those that a library gives by default."""
    read: Callable[[Sequence[int]], list[Array]]
    """The columns at these positions."""
    is_series: bool = False

    @property
    def names(self) -> Columns | None:
        return self.labels if self.named else None

    def values(self, columns: Columns | None, name: str) -> Array:
        """(T, D): the `columns` in their order, or all if none are given. A series is (T,), whatever its name."""
        positions = range(len(self.labels)) if columns is None or self.is_series else self._find(columns, name)
        arrays = self.read(positions)
        if not arrays:
            raise HMMError(f"{name} has no columns")
        for position, values in zip(positions, arrays):
            refuse_times(values, name if self.is_series else f"column {self.labels[position]!r} of {name}")
        if self.is_series:
            return arrays[0]
        for position, values in zip(positions, arrays):
            if values.ndim > 1:
                raise HMMError(f"column {self.labels[position]!r} of {name} holds arrays; pass that column by itself")
        return _side_by_side(arrays)

    def _find(self, columns: Columns, name: str) -> Sequence[int]:
        positions = {label: position for position, label in enumerate(self.labels)}
        absent = [column for column in columns if column not in positions]
        if not absent:
            return [positions[column] for column in columns]
        if not self.named and len(absent) == len(columns):
            return range(len(self.labels))
        raise HMMError(
            f"{name} lacks the model's column{'s' * (len(absent) > 1)} {listed(absent)}: it has {listed(self.labels)}; "
            "rename its columns, or pass a plain array to have them taken by position"
        )


def is_frame(x: Any) -> bool:
    """Whether it looks like a frame or a series; asking Narwhals would import it."""
    return type(x) is Frame or hasattr(type(x), "columns") or hasattr(type(x), "to_numpy")


def as_frame(x: Any, name: str) -> Frame | None:
    """None if `x` is neither a frame, a series nor a record array."""
    if type(x) is Frame:
        return x
    if isinstance(x, np.ndarray):
        if not (fields := x.dtype.names) or x.ndim != 1:
            return None
        return _frame(fields, ("f",), lambda positions: [unmasked(x[fields[n]]) for n in positions], name)
    return (_short_pandas(x, name) or _through_narwhals(x, name)) if is_frame(x) else None


def _short_pandas(x: Any, name: str) -> Frame | None:
    """A short frame of floats, or series of numbers, in one conversion: lists of thousands of them are common."""
    pandas = sys.modules.get("pandas")
    if not pandas or type(x) not in (pandas.DataFrame, pandas.Series) or len(x) > SHORT:
        return None
    with np.errstate(invalid="ignore"):  # pandas may cast the gaps of categories to integers, which are not used.
        values = x.to_numpy()
    if values.dtype.kind not in ("fiub" if values.ndim == 1 else "f") or _beyond_floats(values):
        return None
    if values.ndim == 1:
        return _series(x.name, lambda: values)
    return _frame(x.columns.tolist(), DEFAULT_PREFIXES, lambda positions: [values[:, n] for n in positions], name)


def _through_narwhals(x: Any, name: str) -> Frame | None:
    import narwhals as nw

    try:
        table = nw.from_native(_for_narwhals(x), allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise _repeated(getattr(x, "column_names", x.columns), name) from None
    if isinstance(table, nw.Series) and isinstance(table.dtype, nw.Struct):
        fields = [field.name for field in table.dtype.fields]
        return _frame(fields, (), lambda positions: [_column(table.struct.field(fields[n])) for n in positions], name)
    if isinstance(table, nw.Series):
        return _series(None if table.dtype == nw.Array else table.name, lambda: _column(table))
    if not isinstance(table, nw.DataFrame | nw.LazyFrame):
        return None
    keys = table.collect_schema().names() if isinstance(table, nw.LazyFrame) else table.columns

    def read(positions: Sequence[int]) -> list[Array]:
        chosen = [keys[n] for n in positions]
        eager = table.select(chosen).collect() if isinstance(table, nw.LazyFrame) else table
        return [_column(eager.get_column(key)) for key in chosen]

    return _frame(keys, DEFAULT_PREFIXES, read, name)


def collected(x: Any) -> Any:
    """`x`, or its rows if it is a lazy frame."""
    return x.collect() if hasattr(type(x), "collect") and is_frame(x) else x


def labelled_row(row: Any) -> Frame | None:
    """One step as a frame, if it is a dict, a named tuple, a record, a row of pandas or a frame of one row."""
    name = "observation"
    if isinstance(row, tuple) and hasattr(row, "_asdict"):
        row = row._asdict()
    if isinstance(row, Mapping) or (getattr(row, "ndim", 0) == 1 and hasattr(row, "items")):
        keys, cells = [key for key, _ in row.items()], [cell for _, cell in row.items()]
        frame = _frame(
            keys, DEFAULT_PREFIXES, lambda positions: [np.array([cells[n]], object) for n in positions], name
        )
        # A slice of a pandas column is labelled by row numbers or dates, which name no column.
        frame.named &= any(isinstance(key, str) for key in keys)
        return frame
    table = as_frame(np.array([row]) if isinstance(row, np.void) else row, name)
    if table is None or table.is_series:
        return None
    if table.labels and (count := len(table.read([0])[0])) != 1:
        raise HMMError(f"{name} has {count} rows, but update takes one; extend takes several")
    return table


def common_columns(found: Iterable[tuple[str, Columns | None]], *, any_order: bool) -> Columns | None:
    """The names that several frames share, in the first one's order, from each one's description and names.

    Single columns cannot be mixed up, so they may differ in name, and then have none.
    """
    named = [(place, names) for place, names in found if names]
    if not named:
        return None
    origin, first = named[0]
    for place, names in named:
        if names == first or (any_order and set(names) == set(first)):
            continue
        if all(len(each) == 1 for _, each in named):
            return None
        remedy = "give them the same columns"
        if set(names) == set(first):
            remedy = "the model has no names to match them by, so give it hl.HMM(..., columns=) or give them one order"
        raise HMMError(f"{place} has the columns {listed(names)}, but {origin} has {listed(first)}; {remedy}")
    return first


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(map(repr, names[:MOST_LISTED])) + f" and {more} more" * (more > 0) or "none"


def unmasked(values: Array) -> Array:
    """With NaN or None in place of masked entries."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.where(np.ma.getmaskarray(values), np.nan if values.dtype.kind in "iufb" else np.array(None), values.data)


def refuse_times(values: Array, name: str) -> None:
    """Their numbers would depend on a unit that the user may never have chosen."""
    first = next((item for item in values.flat if not is_missing(item)), None) if values.dtype == object else None
    is_time = isinstance(first, datetime.date | datetime.time | datetime.timedelta) or hasattr(first, "to_timestamp")
    if is_time or values.dtype.kind in "mM":
        raise HMMError(f"{name} holds dates or durations; leave them out, or convert them to numbers, such as seconds")


def _frame(
    keys: Sequence[Any], default_prefixes: Iterable[str], read: Callable[[Sequence[int]], list[Array]], name: str
) -> Frame:
    labels = tuple(map(str, keys))
    if len(set(labels)) < len(labels):
        raise _repeated(labels, name)
    by_default = any(all(label == f"{prefix}{n}" for n, label in enumerate(labels)) for prefix in default_prefixes)
    return Frame(labels, not by_default, read)


def _series(key: Any, read: Callable[[], Array]) -> Frame:
    label = "" if key is None else str(key)
    return Frame((label,), label not in ("", "0", "column_0"), lambda _: [read()], is_series=True)


def _repeated(keys: Iterable[Any], name: str) -> HMMError:
    ((label, count),) = Counter(map(str, keys)).most_common(1)
    return HMMError(f"{name} has {count} columns called {reprlib.repr(label)}; rename them, or pass a plain array")


def _for_narwhals(x: Any) -> Any:
    """Narwhals takes neither Dask's frames nor the single chunks of Arrow's tables and arrays."""
    if hasattr(type(x), "to_dask_array"):
        return x.compute()
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(x, arrow.RecordBatch):
            return arrow.table(x)
        if isinstance(x, arrow.Array):
            return arrow.chunked_array([x])
    return x


def _column(series: Any) -> Array:
    """The values of a Narwhals series, with a missing value for each null and no integer rounded."""
    import narwhals as nw

    dtype = series.dtype
    # NumPy has no 128-bit integers, and Arrow turns a null in a dictionary column into one of the categories.
    if dtype == nw.Int128 or dtype == nw.UInt128 or (dtype == nw.Categorical and series.null_count()):
        return np.array(series.to_list(), object)
    values: Array = series.to_numpy()
    if values.dtype.kind == "f" and dtype.is_integer() and _beyond_floats(values):  # Nulls have made floats of them.
        return np.array(series.to_list(), object)
    return np.stack(list(values)) if values.dtype == object and dtype == nw.Array and len(values) else values


def _side_by_side(arrays: list[Array]) -> Array:
    """(T, D) numbers, or objects if no numeric type holds every value."""
    numeric = all(values.dtype.kind in "fiub" for values in arrays)
    dtype = np.result_type(*{values.dtype for values in arrays}) if numeric else np.dtype(object)
    if dtype.kind == "f" and any(values.dtype.kind in "iu" and _beyond_floats(values) for values in arrays):
        dtype = np.dtype(object)
    return np.stack(arrays, axis=1, dtype=dtype)


def _beyond_floats(values: Array) -> bool:
    return bool((np.abs(values, dtype=np.float64) >= EXACT_INTEGERS).any())
