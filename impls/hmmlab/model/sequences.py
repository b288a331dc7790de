"""Observed data: any number of sequences as one array plus offsets."""

import functools
import itertools
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError, ObservationError
from hmmlab.model.emissions.base import Emissions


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
    encode: Callable[[Array], Array], x: Any, lengths: ArrayLike | None = None, name: str = "x"
) -> Sequences:
    """Check data in any accepted form; `encode` turns the joined steps into what a family works on."""
    if type(x) is Sequences:
        return x
    values, offsets, listed = join(x, lengths, name)
    try:
        return Sequences(encode(values), offsets, listed)
    except ObservationError as error:
        sequence = int(np.searchsorted(offsets, error.step, side="right")) - 1
        raise ObservationError(error.cause, error.step - int(offsets[sequence]), sequence) from None
    except HMMError as error:
        if listed:
            hint = "a list of lists is several sequences; for one sequence of rows pass np.array(x)"
        elif values.ndim > 1 and "has shape" in str(error):
            hint = "an array is one sequence; for one along each row pass list(x)"
        else:
            raise
        raise HMMError(f"{error} ({hint})") from None


def join(x: Any, lengths: ArrayLike | None = None, name: str = "x") -> tuple[Array, Ints, bool]:
    """The steps of `x` end to end, the sequences' offsets, and whether `x` is a list of sequences."""
    if type(x) is not np.ndarray:
        if isinstance(x, list | tuple) and x and is_sequence(x[0]):
            if lengths is not None:
                raise HMMError(f"lengths cuts one array into sequences, but {name} is already a list of sequences")
            return *_join_list(x, name), True
        x = _as_array(x, name)
    if not (x.ndim and len(x)):
        raise HMMError(f"{name} must be a sequence of at least one step, not {reprlib.repr(x.tolist())}")
    if x.dtype.kind in "VmM":
        x = _plain(x, name)
    return x, one_sequence(len(x)) if lengths is None else _offsets(lengths, len(x), name), False


@functools.lru_cache(1024)
def one_sequence(n_steps: int) -> Ints:
    """Its offsets. Building them anew would be a tenth of a short call."""
    offsets = np.array((0, n_steps), np.intp)
    offsets.setflags(write=False)
    return offsets


def is_sequence(item: Any) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, str | bytes)


def _as_array(x: Any, name: str) -> Array:
    if isinstance(x, str):
        return np.frombuffer(x.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(x, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(x), np.nan if x.dtype.kind in "iufb" else np.array(None), x.data)
    if hasattr(x, "to_numpy"):  # pandas and polars
        if hasattr(x, "select_dtypes") and _is_large_and_numeric(x):
            return np.asarray(x.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(x.to_numpy())
    try:
        if not isinstance(x, list | tuple):
            return np.asarray(x)
        array = np.array(x, dtype=object if x and isinstance(x[0], str) else None)
    except HMMError:
        raise
    except ValueError:
        raise HMMError(f"{name} mixes single values and lists, or has rows of different sizes") from None
    # NumPy turns numbers and NaN that stand beside strings into strings.
    return np.array(x, dtype=object) if array.dtype.kind == "U" else array


def _is_large_and_numeric(frame: Any) -> bool:
    """Unless asked for floats, pandas makes an object of each cell if a column is nullable or boolean."""
    return len(frame) > 1000 and {"f"} <= {dtype.kind for dtype in frame.dtypes} <= set("fiub")


def _plain(values: Array, name: str) -> Array:
    """Records as rows. Times are refused, since their numbers depend on a unit that the user may never have chosen."""
    fields = [values.dtype[field] for field in values.dtype.names or ()]
    if any(dtype.kind in "mM" for dtype in (values.dtype, *fields)):
        raise HMMError(f"{name} holds dates or durations; convert them to numbers, such as seconds")
    return np.array(values.tolist(), dtype=object)


def _require_same_order(frames: Sequence[Any], name: str) -> None:
    """Columns are taken by position."""
    columns = {n: list(frame.columns) for n, frame in enumerate(frames) if hasattr(frame, "columns")}
    first = next(iter(columns.values()), [])
    for n, own in columns.items():
        if own != first and set(own) == set(first):
            raise HMMError(f"sequence {n} of {name} has its columns in the order {own}, but those before have {first}")


def _join_list(x: Sequence[Any], name: str) -> tuple[Array, Ints]:
    if set(map(type, x)) != {np.ndarray}:
        _require_same_order(x, name)
        x = [_as_array(item, f"sequence {n} of {name}") for n, item in enumerate(x)]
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
    return _plain(values, name) if values.dtype.kind in "VmM" else values, np.concatenate(([0], sizes.cumsum()))


def _offsets(lengths: ArrayLike, n_steps: int, name: str) -> Ints:
    sizes = _as_array(lengths, "lengths")
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or sizes.size == 0:
        raise HMMError("lengths must be a flat, non-empty list of integers")
    bad = ~((sizes >= 1) & (sizes == np.floor(sizes)))
    if bad.any():
        raise HMMError(f"lengths[{bad.argmax()}] is {sizes[bad.argmax()]}, but must be a whole number above 0")
    if (total := sizes.sum(dtype=np.float64)) != n_steps:
        raise HMMError(f"lengths sum to {total:.0f}, but {name} has {n_steps} steps")
    return np.concatenate(([0], sizes.cumsum(dtype=np.intp)))
