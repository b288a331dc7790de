"""Observed data: any number of sequences as one array plus offsets."""

import contextlib
import functools
import itertools
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError, ObservationError
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.frames import Columns, as_frame, common_columns, is_frame, listed, refuse_times, unmasked


@dataclass(slots=True, eq=False)
class Sequences:
    """Checked data. Public functions take it in place of `x`, and then check nothing again."""

    values: Array
    """All steps end to end, as the family's `encode` returns them."""
    offsets: Ints
    """(N + 1,): sequence n is `values[offsets[n]:offsets[n + 1]]`, and is never empty."""
    listed: bool = False
    """Whether the caller gave a list of sequences, and so gets per-step results as a list."""
    weights: Floats | None = None
    """(N,): how much each sequence counts in learning."""
    known: Ints | None = None
    """(T,): the state at each step, or K where it is not known."""
    columns: Columns | None = field(default=None, kw_only=True)
    """The names under which the values were read, if the data had any."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def spans(self) -> Iterator[slice]:
        return itertools.starmap(slice, itertools.pairwise(self.offsets.tolist()))

    def split(self, per_step: Array) -> list[Array]:
        return [per_step[span] for span in self.spans()]

    def like_input(self, per_step: Array) -> Any:
        return self.split(per_step) if self.listed else per_step

    def part(self, first: int, stop: int) -> "Sequences":
        """Sequences `first` to `stop - 1`, sharing memory with these."""
        steps = slice(self.offsets[first], self.offsets[stop])
        weights = None if self.weights is None else self.weights[first:stop]
        known = None if self.known is None else self.known[steps]
        return Sequences(self.values[steps], self.offsets[first : stop + 1] - steps.start, self.listed, weights, known)

    def reversed(self) -> "Sequences":
        """The same steps from last to first."""
        weights = None if self.weights is None else self.weights[::-1]
        known = None if self.known is None else self.known[::-1]
        return Sequences(self.values[::-1], self.offsets[-1] - self.offsets[::-1], self.listed, weights, known)

    def total(self, per_sequence: Floats) -> float:
        """The weighted sum of a number for each sequence."""
        if self.weights is not None:
            counted = self.weights > 0
            return float((per_sequence[counted] * self.weights[counted]).sum())
        return per_sequence.item() if len(per_sequence) == 1 else float(per_sequence.sum())

    def step_weights(self) -> Floats | None:
        """(T,): the weight of each step's sequence."""
        return None if self.weights is None else self.weights.repeat(self.lengths)

    def log_table(self, emissions: Emissions, steps: slice = slice(None)) -> Floats:
        """(steps, K): log P(x[t] | state t = i), and -inf for states that a known state rules out."""
        table = emissions.log_density(self.values[steps])
        if self.known is None:
            return table
        known, count = self.known[steps, None], emissions.n_states
        return np.where((known == count) | (known == np.arange(count)), table, -np.inf)


def as_sequences(
    encode: Callable[[Array], Array],
    x: Any,
    lengths: ArrayLike | None = None,
    name: str = "x",
    columns: Columns | None = None,
) -> Sequences:
    """Check data in any accepted form; `encode` turns the joined steps into what a family works on.

    Frames give their `columns`, in that order, or else all their own.
    """
    if type(x) is Sequences:
        return x
    data = unencoded(x, lengths, name, columns)
    try:
        data.values = encode(data.values)
    except ObservationError as error:
        sequence = int(np.searchsorted(data.offsets, error.step, side="right")) - 1
        cause = error.cause + _legend(error.cause, data.columns)
        raise ObservationError(cause, error.step - int(data.offsets[sequence]), sequence) from None
    except HMMError as error:
        if data.columns:
            raise type(error)(f"{error}{_legend(str(error), data.columns)}") from None
        if data.listed:
            hint = "a list of lists is several sequences; for one sequence of rows pass np.array(x)"
        elif data.values.ndim > 1 and "has shape" in str(error):
            hint = "an array is one sequence; for one along each row pass list(x)"
        else:
            raise
        raise HMMError(f"{error} ({hint})") from None
    return data


def _legend(message: str, columns: Columns | None) -> str:
    """Families know columns by number alone."""
    if columns and len(columns) > 1 and ("column" in message or "has shape" in message):
        return f" (the columns, counted from 0, are {listed(columns)})"
    return ""


def unencoded(x: Any, lengths: ArrayLike | None = None, name: str = "x", columns: Columns | None = None) -> Sequences:
    """The steps of `x` end to end, as they were given."""
    names = None
    if type(x) is not np.ndarray or x.dtype.kind in "VmM":
        if is_list_of_sequences(x):
            if lengths is not None:
                raise HMMError(f"lengths cuts one array into sequences, but {name} is already a list of sequences")
            return _join_list(x, name, columns)
        x, names = _as_array(x, name, columns)
    if not (x.ndim and len(x)):
        raise HMMError(f"{name} must be a sequence of at least one step, not {reprlib.repr(x.tolist())}")
    return Sequences(x, one_sequence(len(x)) if lengths is None else _offsets(lengths, len(x), name), columns=names)


def columns_in(x: Any) -> Columns | None:
    """The names that a fit to `x` gives its model. Several frames may have them in any order."""
    if isinstance(x, Sequences):
        return x.columns
    if not is_list_of_sequences(x):
        return frame.names if (frame := as_frame(x, "x")) else None
    others = ((n, item) for n, item in enumerate(x) if type(item) is not np.ndarray or item.dtype.names)
    frames = ((place := f"sequence {n} of x", as_frame(item, place)) for n, item in others)
    return common_columns(((where, frame.names) for where, frame in frames if frame), any_order=True)


@functools.lru_cache(1024)
def one_sequence(n_steps: int) -> Ints:
    """Its offsets. Building them anew would be a tenth of a short call."""
    offsets = np.array((0, n_steps), np.intp)
    offsets.setflags(write=False)
    return offsets


def is_sequence(item: Any) -> bool:
    """A lazy frame is one, though it has no length."""
    return (hasattr(item, "__len__") and not isinstance(item, str | bytes)) or hasattr(type(item), "columns")


def is_list_of_sequences(x: Any) -> bool:
    return isinstance(x, list | tuple) and len(x) > 0 and is_sequence(x[0])


def _as_array(x: Any, name: str, columns: Columns | None = None) -> tuple[Array, Columns | None]:
    """One sequence, and the names under which it was read."""
    if isinstance(x, str):
        return np.frombuffer(x.encode("utf-32-le", "surrogatepass"), "<U1"), None
    try:
        if isinstance(x, list | tuple):
            array = np.array(x, dtype=object if x and isinstance(x[0], str) else None)
            if array.dtype.kind not in "UVmM":
                return array, None
            # NumPy turns numbers and NaN that stand beside strings into strings.
            x = np.array(x, dtype=object) if array.dtype.kind == "U" else array
        elif not (isinstance(x, np.ma.MaskedArray) or is_frame(x)):
            x = np.asarray(x)
    except HMMError:
        raise
    except ValueError:
        raise HMMError(f"{name} mixes single values and lists, or has rows of different sizes") from None
    if frame := as_frame(x, name):
        # A series stands for the model's one column, but keeps its own name for pictures.
        return frame.values(columns, name), frame.names if frame.is_series else frame.names and (columns or frame.names)
    array = np.asanyarray(x)
    if array.dtype.kind in "mM":
        refuse_times(array, name)
    return unmasked(array), None


def _join_list(x: Sequence[Any], name: str, columns: Columns | None) -> Sequences:
    if set(map(type, x)) == {np.ndarray} and x[0].dtype.kind not in "VmM":
        with contextlib.suppress(TypeError, HMMError):  # Records or dates among them are dealt with below.
            if (data := _end_to_end(x, name)).values.dtype.kind != "m":
                return data
    places = [f"sequence {n} of {name}" for n in range(len(x))]
    arrays, names = zip(*map(_as_array, x, places, itertools.repeat(columns)))
    shared = common_columns(zip(places, names), any_order=False) if any(names) else None
    return _end_to_end(arrays, name, shared)


def _end_to_end(x: Sequence[Array], name: str, columns: Columns | None = None) -> Sequences:
    try:
        sizes = np.fromiter(map(len, x), np.intp, len(x))
    except TypeError:
        raise HMMError(f"{name} mixes sequences and single values") from None
    if not sizes.all():
        raise HMMError(f"sequence {sizes.argmin()} of {name} is empty")
    try:
        values = np.concatenate(x)
    except ValueError:
        odd = next(n for n, item in enumerate(x) if item.shape[1:] != x[0].shape[1:])
        raise HMMError(f"sequence {odd} of {name} has shape {x[odd].shape}, but sequence 0 has {x[0].shape}") from None
    if values.dtype.kind == "U" and any(item.dtype.kind != "U" for item in x):
        values = np.concatenate(x, dtype=object)
    return Sequences(values, np.concatenate(([0], sizes.cumsum())), True, columns=columns)


def _offsets(lengths: ArrayLike, n_steps: int, name: str) -> Ints:
    sizes = _as_array(lengths, "lengths")[0]
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or sizes.size == 0:
        raise HMMError("lengths must be a flat, non-empty list of integers")
    bad = ~((sizes >= 1) & (sizes == np.floor(sizes)))
    if bad.any():
        raise HMMError(f"lengths[{bad.argmax()}] is {sizes[bad.argmax()]}, but must be a whole number above 0")
    if (total := sizes.sum(dtype=np.float64)) != n_steps:
        raise HMMError(f"lengths sum to {total:.0f}, but {name} has {n_steps} steps")
    return np.concatenate(([0], sizes.cumsum(dtype=np.intp)))
