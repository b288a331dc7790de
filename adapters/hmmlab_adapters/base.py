"""What the adapters share. They convert inputs and results; the peer does the computing."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.backend import Backend, Prepared
from hmmlab.errors import HMMError, InvalidModelError, MissingBackendError, UnsupportedError
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences


class Adapter(Backend):
    """Answers come from the peer's public calls alone. `prepare` is for timing, and may take shortcuts."""

    library: str
    module: str
    """The part of the library that holds its HMMs."""

    def require(self) -> None:
        require(self.library)

    def load(self) -> None:
        self.require()
        import_module(self.module)

    def prepare(self, operation: str, model: HMM, data: Sequences, updates: int = 1) -> Prepared:
        raise NotImplementedError

    def _public(self, operation: str, model: HMM, data: Sequences) -> Prepared:
        """As `prepare`, for one run of the library as it ships."""
        raise NotImplementedError

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return np.asarray(self._answer("log_likelihoods", model, data), np.float64)

    def forward(self, model: HMM, data: Sequences) -> Floats:
        return np.asarray(self._answer("forward", model, data), np.float64)

    def backward(self, model: HMM, data: Sequences) -> Floats:
        return np.asarray(self._answer("backward", model, data), np.float64)

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        return np.asarray(self._answer("posteriors", model, data), np.float64)

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, None]:
        return np.asarray(self._answer("viterbi", model, data)[0], np.intp), None

    def em_step(self, model: HMM, data: Sequences) -> tuple[float, HMM]:
        score, updated = self._answer("em_step", model, data)
        return float(score), updated

    def _answer(self, operation: str, model: HMM, data: Sequences) -> Any:
        run, read = self._public(operation, model, data)
        with np.errstate(all="ignore"):  # What comes of a NaN is judged or refused afterwards.
            return read(run())

    def _require_plain(self, operation: str, model: HMM, data: Sequences) -> None:
        """Refuse what only pomegranate has."""
        if missing(model, data).any():
            raise lacking(self.name, "missing observations")
        if data.known is not None:
            raise lacking(self.name, "known states")
        if data.weights is not None and operation == "em_step":
            raise lacking(self.name, "sequence weights")

    def _updated(self, model: HMM, convert: Callable[[], HMM]) -> HMM:
        """The peer's updated model, with the names and array shapes of `model`."""
        try:
            new = convert()
        except HMMError as error:
            raise InvalidModelError(f"the update by {self.name} is no valid model: {error}") from None
        emissions = _shaped_like(model.emissions, list(parts(new.emissions)))
        return model.unchecked(start=new.start, transitions=new.transitions, end=new.end, emissions=emissions)


def _shaped_like(old: Any, new: list[Emissions]) -> Any:
    """`old` with the values of the first of `new`, which are used up. A peer may have split a part into columns."""
    if isinstance(old, hl.Product):
        return hl.Product([_shaped_like(part, new) for part in old.parts])
    pieces = [new.pop(0).parameters().values() for _ in range(old.n_features // new[0].n_features)]
    arrays = {
        name: np.concatenate(list(map(by_state, values)), axis=1).reshape(was.shape)
        for (name, was), *values in zip(old.parameters().items(), *pieces)
    }
    return type(old)(**arrays, **{name: getattr(old, name) for name in old.setting_names})


def require(library: str) -> None:
    if find_spec(library) is None:
        raise MissingBackendError(f"{library} is not installed: pip install {library}")


def lacking(name: str, what: str) -> UnsupportedError:
    return UnsupportedError(f"{name} does not support {what}")


def comes_from(library: str, foreign: object) -> bool:
    """Whether `foreign` is of one of the library's classes, found without importing it."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(foreign).__mro__)


def columns(data: Sequences) -> Array:
    """(T, D), as every peer takes its data."""
    return data.values.reshape(len(data.values), -1)


def by_state(parameter: Floats) -> Floats:
    """A (K,) or (K, D) parameter as (K, D)."""
    return parameter.reshape(len(parameter), -1)


def by_component(parameter: Floats) -> Floats:
    """A (K, C) or (K, C, D) parameter of a mixture as (K, C, D)."""
    return parameter.reshape(*parameter.shape[:2], -1)


def missing(model: HMM, data: Sequences) -> Mask:
    """(T, D)"""
    x = columns(data)
    # A missing symbol has the code after the last.
    codes = [
        part.alphabet.size if isinstance(part, hl.Categorical) else np.nan
        for part in parts(model.emissions)
        for _ in range(part.n_features)
    ]
    return np.asarray(np.isnan(x) | (x == codes))


def parts(emissions: Emissions) -> tuple[Emissions, ...]:
    return emissions.parts if isinstance(emissions, hl.Product) else (emissions,)


class Batches:
    """Sequences grouped by length, for peers that take (N, T, D) arrays."""

    def __init__(self, data: Sequences) -> None:
        lengths = data.lengths
        self.members = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        self.steps = [data.offsets[group, None] + np.arange(lengths[group[0]]) for group in self.members]

    def per_sequence(self, results: list[Any]) -> Array:
        """An (N,) result for each batch, back in the data's order."""
        return _in_order(results, self.members)

    def per_step(self, results: list[Any]) -> Array:
        """An (N, T, ...) result for each batch, as all steps end to end."""
        return _in_order(results, self.steps)


def _in_order(results: list[Any], places: list[Ints]) -> Array:
    parts = [np.asarray(result) for result in results]
    whole = np.empty((sum(place.size for place in places), *parts[0].shape[places[0].ndim :]), parts[0].dtype)
    for place, part in zip(places, parts):
        whole[place] = part
    return whole
