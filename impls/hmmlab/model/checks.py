"""Checks on the numbers and names that a model is built from."""

import operator
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats, Mask
from hmmlab.errors import HMMError, SumError

Label = str | int

KEPT_AS_GIVEN = 1e-12
TYPED_ROUNDING = 0.02


def numbers(name: str, values: ArrayLike, *dimensions: int) -> Floats:
    """A finite, non-empty float64 copy of `values` with one of the given numbers of dimensions."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex values")
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise HMMError(f"{name} must be a rectangular array of real numbers ({error})") from None
    if array.ndim not in dimensions or array.size == 0:
        wanted = " or ".join(map(str, dimensions))
        raise HMMError(f"{name} must be a non-empty array of {wanted} dimensions, not of shape {array.shape}")
    require(name, array, np.isfinite(array), "must be finite")
    return array


def require(name: str, array: Floats, holds: Mask, demand: str) -> None:
    """Name the first entry of `array` for which `holds` is false."""
    if not holds.all():
        where = np.argwhere(~holds)[0].tolist()
        raise HMMError(f"{name}{where or ''} is {array[tuple(where)]}, but {demand}")


def non_negative(name: str, values: ArrayLike, *dimensions: int) -> Floats:
    array = numbers(name, values, *dimensions)
    require(name, array, array >= 0, "must not be negative")
    return array


def require_shape(name: str, array: Floats, shape: tuple[int, ...], reason: str) -> None:
    if array.shape != shape:
        raise HMMError(f"{name} has shape {array.shape}, but must have shape {shape} to match {reason}")


def distributions(name: str, values: ArrayLike, dimensions: int) -> Floats:
    """Probabilities that sum to 1 along the last axis; rounding of typed decimals is repaired."""
    array = non_negative(name, values, dimensions)
    sums = array.sum(axis=-1, keepdims=True)
    off = np.abs(sums - 1)
    if off.max() > TYPED_ROUNDING + KEPT_AS_GIVEN:
        row = int(off.argmax())
        place = f"row {row} of {name}" if dimensions > 1 else name
        raise SumError(f"{place} sums to {sums.flat[row]:.6g}, but must sum to 1", float(sums.flat[row]))
    np.divide(array, sums, out=array, where=off > KEPT_AS_GIVEN)
    return array


def labels(name: str, values: Iterable[Any], count: int | None) -> tuple[Label, ...]:
    """Distinct strings or integers: `count` of them, or any number."""
    if isinstance(values, set | frozenset) or not isinstance(values, Iterable):
        raise HMMError(f"{name} must be a list of names in order, not {type(values).__name__}")
    names = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    for value in names:
        if not isinstance(value, str | int):
            raise HMMError(f"{name} must be strings or integers, but one is {value!r}")
    if count is not None and len(names) != count:
        raise HMMError(f"{name} has {len(names)} names, but the model has {count}")
    if len(set(names)) < len(names):
        raise HMMError(f"{name} holds {Counter(names).most_common(1)[0][0]!r} more than once")
    return names


def whole_number(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise HMMError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise HMMError(f"{name} must be at least {least}, not {number}")
    return number
