"""From the `freeze`, `pseudocounts` and `priors` that users write to the `Rules` that updates obey."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats, Mask
from hmmlab.errors import HMMError
from hmmlab.model import checks
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Prior, Rules, holds_probabilities

Freeze = str | Iterable[str] | Mapping[str, Any] | None
Pseudocounts = float | Mapping[str, ArrayLike] | None
Priors = Mapping[str, tuple[ArrayLike, ArrayLike]] | None


def rules_for(model: HMM, floor: Any, freeze: Freeze, pseudocounts: Pseudocounts, priors: Priors) -> Rules:
    return Rules(
        {} if freeze is None else _frozen(model, freeze),
        floor,
        {} if pseudocounts is None else checked_pseudocounts(model, pseudocounts),
        {} if priors is None else _priors(model, priors),
    )


def checked_pseudocounts(model: HMM, given: Pseudocounts, argument: str = "pseudocounts") -> dict[str, Floats]:
    """A probability of 0 gets none, so that it stays 0."""
    takers = {name: values for name, values in model.parameters().items() if holds_probabilities(name)}
    by_name: Mapping[str, Any] = given if isinstance(given, Mapping) else dict.fromkeys(takers, given)
    _require_known(argument, by_name, takers)
    result = {}
    for name, value in by_name.items():
        label = f"{argument}[{name!r}]" if by_name is given else argument
        counts = _broadcast(label, checks.non_negative(label, value, 0, 1, 2, 3), takers[name].shape)
        if counts.any():
            result[name] = np.where(takers[name] > 0, counts, 0.0)
    return result


def _priors(model: HMM, given: Priors) -> dict[str, Prior]:
    if not isinstance(given, Mapping):
        raise HMMError('priors must be a dict such as {"means": (centre, weight)}')
    takers = {name: values for name, values in model.parameters().items() if not holds_probabilities(name)}
    _require_known("priors", given, takers)
    result = {}
    for name, pair in given.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise HMMError(f"priors[{name!r}] must be a pair (centre, weight), not {pair!r}")
        label, shape = f"the centre of priors[{name!r}]", takers[name].shape
        centre = checks.numbers(label, pair[0], *range(5))
        if name.endswith("covariances"):
            matrices = _broadcast(label, centre * np.eye(shape[-1]) if centre.ndim < 2 else centre, shape)
            if not np.allclose(matrices, matrices.swapaxes(-1, -2), atol=0) or np.linalg.eigvalsh(matrices).min() <= 0:
                raise HMMError(f"{label} must be symmetric and positive definite")
            centre = matrices
        elif name.endswith(("variances", "rates")):
            checks.require(label, centre, centre > 0, "must be above 0")
        strength = f"the weight of priors[{name!r}]"
        weight = _broadcast(strength, checks.non_negative(strength, pair[1], 0, 1), shape[:1])
        result[name] = Prior(_broadcast(label, centre, shape), weight.reshape(-1, *[1] * (len(shape) - 1)))
    return result


def _frozen(model: HMM, freeze: Freeze) -> dict[str, Mask]:
    parameters = model.parameters()
    groups = {name: [name] for name in parameters}
    groups |= {"emissions": list(model.emissions.parameters()), "states": [n for n in parameters if n != "start"]}
    if not isinstance(freeze, Iterable):
        raise HMMError(f"freeze must name parameters, such as {{'start'}}, not {freeze!r}")
    chosen = (
        freeze if isinstance(freeze, Mapping) else dict.fromkeys([freeze] if isinstance(freeze, str) else freeze, True)
    )
    _require_known("freeze", chosen, groups)
    masks: dict[str, Mask] = {}
    for group, which in chosen.items():
        for name in groups[group]:
            masks[name] = _mask(model, f"freeze[{group!r}]", which, parameters[name].shape) | masks.get(name, False)
    return {name: mask for name, mask in masks.items() if mask.any()}


def _mask(model: HMM, label: str, which: Any, shape: tuple[int, ...]) -> Mask:
    """From True, a mask, or a list of states and (state, column) entries."""
    if isinstance(which, bool | np.bool_):
        return np.full(shape, which)
    items = list(which) if isinstance(which, Iterable) and not isinstance(which, str | tuple) else [which]
    if items and np.asarray(items[0]).dtype == bool:
        given = np.array(items, bool)
        if given.shape not in (shape, shape[:1]):
            raise HMMError(f"{label} has shape {given.shape}, but a mask must have shape {shape} or {shape[:1]}")
        return np.broadcast_to(given.T, shape[::-1]).T.copy()
    mask = np.zeros(shape, bool)
    columns = model.states if "transitions" in label else getattr(model.emissions, "symbols", None)
    for item in items:
        if isinstance(item, list | np.ndarray):
            raise HMMError(f"{label} must be a mask of True and False, or list states and (state, column) tuples")
        entry = item if isinstance(item, tuple) else (item,)
        if not 0 < len(entry) <= len(shape):
            raise HMMError(f"{label} holds {item!r}, but the parameter has shape {shape}")
        names = [model.states, columns, None, None]
        mask[tuple(_index(label, *axis) for axis in zip(entry, names, shape))] = True
    return mask


def _index(label: str, key: Any, names: tuple[checks.Label, ...] | None, size: int) -> int:
    """Integers are indices unless some of the names are integers."""
    if names and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < size and all(isinstance(name, str) for name in names or ()):
        return int(key)
    raise HMMError(f"{label} holds {key!r}, but the choices are {list(names[:20]) if names else f'0 to {size - 1}'}")


def _broadcast(label: str, values: Floats, shape: tuple[int, ...]) -> Floats:
    try:
        return np.broadcast_to(values, shape).copy()
    except ValueError:
        raise HMMError(f"{label} has shape {values.shape}, which does not fit {shape}") from None


def _require_known(argument: str, given: Iterable[str], known: Iterable[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise HMMError(f"{argument} names {unknown}, but for this model it takes {list(known)}")
