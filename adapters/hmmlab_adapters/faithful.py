"""What a conversion must establish before an `HMM` may stand for a peer's object.

A class's name and ancestry say only which parameters to read. What they mean is settled by behaviour: the object must
give the same numbers as the library's own class does with those parameters. A numerical fault of the library shows on
both sides, and so is left for the referee to find.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats
from hmmlab.errors import InvalidModelError
from hmmlab.model.checks import KEPT_AS_GIVEN

T = TypeVar("T")

ROUNDING = {"float32": 2.0**-17, "float64": 2.0**-21}
"""Relative. 64 roundings of a float32 fit; 4 for float64 parameters, which may have been float32 once."""
OTHER_DENSITY = "for a density of your own, subclass hl.CustomEmissions or give its table to hl.Precomputed"
OTHER_SCORE = "hl.compare(model, x) judges the object itself"


def copied(peer: T) -> T:
    """The peers' methods complete and update their objects in place, so they are only ever called on a copy."""
    try:
        return copy.deepcopy(peer)
    except Exception as error:
        raise hl.HMMError(
            f"model cannot be copied ({error}); remove what it holds besides its parameters and settings"
        ) from None


def strip(peer: Any, kind: type) -> Any:
    """Make `peer` a plain `kind`, without what a subclass or the instance overrides."""
    peer.__class__ = kind
    for name in [name for name in vars(peer) if callable(getattr(kind, name, None))]:
        del vars(peer)[name]
    return peer


def probes(emissions: Any) -> Array:
    """(T, D): observations typical of each state, then others far in the tails. Discrete ones are integers."""
    rng, states = np.random.default_rng(0), np.arange(max(32, emissions.n_states)) % emissions.n_states
    if isinstance(emissions, hl.Categorical):
        return np.arange(emissions.alphabet.size)[:, None]
    if isinstance(emissions, hl.Product):
        columns = [probes(part) for part in emissions.parts]
        return np.hstack([part[np.arange(max(map(len, columns))) % len(part)] for part in columns])
    if isinstance(emissions, hl.Multinomial):
        return rng.multinomial(emissions.n_trials or 5, emissions.probs[states])
    x, other = (emissions.sample(states, rng).reshape(len(states), -1) for _ in range(2))
    if isinstance(emissions, hl.Bernoulli):
        return np.vstack([x, 1 - x]).astype(np.int64)
    if isinstance(emissions, hl.Poisson):
        return np.vstack([x, 0 * x, 4 * x + 9]).astype(np.int64)
    return np.vstack([x + stretch * (x - other) for stretch in (0, 3, 30)])


def require_alike(
    ask: Callable[[Any], Any], peer: Any, plain: Any, precision: str, what: str, remedy: str = OTHER_DENSITY
) -> None:
    """`ask` must get the same numbers from `peer` as from `plain`. Raising, as both may, counts as NaN."""

    def outcome(subject: Any) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return np.asarray(ask(subject), np.float64).ravel()
        except Exception:
            return np.array([np.nan])

    given, usual = outcome(peer), outcome(plain)
    given, usual = (given, usual) if given.shape == usual.shape else (given[:1], usual[:1])
    if not (close := np.isclose(given, usual, ROUNDING[precision], ROUNDING[precision], equal_nan=True)).all():
        first = close.argmin()
        raise hl.UnsupportedError(
            f"model has no counterpart in hmmlab: its {type(peer).__name__} gives a {what} of {given[first]:.8g} where "
            f"a new {type(plain).__name__} with the same parameters gives {usual[first]:.8g}; {remedy}"
        )


def sum_error(probabilities: Any) -> float:
    """How far the sums along the last axis are from 1."""
    return float(abs(np.sum(probabilities, axis=-1, dtype=np.float64) - 1).max())


def require_sums(arrays: Mapping[str, Any], precision: str, cause: str = "") -> None:
    """`hl.HMM` would rescale a sum that is up to 0.02 off, where the peers compute with it as it is."""
    for name, probabilities in arrays.items():
        if sum_error(probabilities) > ROUNDING[precision]:
            sums = np.asarray(np.sum(probabilities, axis=-1, dtype=np.float64))
            place = [int(n) for n in np.unravel_index(abs(sums - 1).argmax(), sums.shape)]
            raise hl.HMMError(
                f"model is no HMM: the sum of {name}{f' in row {place}' if place else ''} is "
                f"{sums[tuple(place)]:.8g}, not 1{cause}; divide these probabilities by their sum"
            )


def held_to(precision: str, arrays: Mapping[str, Any]) -> str:
    """Probabilities that sum to 1 only as closely as float32 can do not fix any answer more closely than that."""
    return "float32" if max(map(sum_error, arrays.values())) > KEPT_AS_GIVEN else precision


def updated(read: Callable[[Any], hl.HMM], fitted: Any) -> hl.HMM:
    """The model in an object that has just made an update."""
    try:
        return read(fitted)
    except hl.HMMError as error:
        raise InvalidModelError(f"after its fit, {error}") from None
