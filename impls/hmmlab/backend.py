"""The interface that engines and adapters share, and look-up by name."""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics

ENTRY_POINTS = "hmmlab.backends"
ENGINES = ("native", "textbook", "exhaustive", "logspace")


class Prepared(NamedTuple):
    """One operation with its inputs converted, so that a benchmark can time `run` alone."""

    run: Callable[[], Any]
    """Does the backend's work and waits for it. It can be repeated; the first call may compile."""
    read: Callable[[Any], Any]
    """Turns what `run` returned into what the operation's method returns."""


class Backend:
    """Answers for checked data. Per-step results cover all sequences end to end.

    A backend overrides what it can do. It raises `UnsupportedError` for a model or data beyond it, and
    `MissingBackendError` when its library is not installed.
    """

    detects_impossible = False
    """Whether decoding, smoothing and learning raise `ImpossibleSequenceError` on data of probability 0."""
    precision: str | None = None
    """Either "float32" or "float64": what the referee holds it to. None leaves that to the numbers that it returns."""

    @functools.cached_property
    def name(self) -> str:
        return type(self).__name__

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        """(N,): log P(x) of each sequence."""
        self._cannot("the log-likelihood")

    def forward(self, model: HMM, data: Sequences) -> Floats:
        """(T, K): log P(x[:t+1], state t = i)."""
        self._cannot("forward variables")

    def backward(self, model: HMM, data: Sequences) -> Floats:
        """(T, K): log P(x[t+1:] | state t = i)."""
        self._cannot("backward variables")

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        """(T, K): P(state t = i | x)."""
        self._cannot("posteriors")

    def pairwise_posteriors(self, model: HMM, data: Sequences) -> Floats:
        """(T - N, K, K): P(state t = i, state t+1 = j | x)."""
        self._cannot("pairwise posteriors")

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, float | None]:
        """(T,) states of a best path, and its score; None has the library score it. Adapters give None."""
        self._cannot("Viterbi paths")

    def em_step(self, model: HMM, data: Sequences) -> tuple[float, HMM]:
        """The log-likelihood of `model`, and the model after one Baum-Welch update by the backend's own code."""
        self._cannot("a Baum-Welch update")

    def prepare(self, operation: str, model: HMM, data: Sequences, updates: int = 1) -> Prepared:
        """The method named `operation`, split into the work and the reading of its result.

        For "em_step", `run` makes `updates` updates in a row, and the answer is that of the last.
        """

        def run() -> Any:
            answer = getattr(self, operation)(model, data)
            for _ in range(updates - 1 if operation == "em_step" else 0):
                answer = self.em_step(answer[1], data)
            return answer

        return Prepared(run, lambda answer: answer)

    def require(self) -> None:
        """Raise `MissingBackendError` if the backend's library is not installed."""

    def load(self) -> None:
        """Import the backend's library now, so that no time limit has to cover it."""
        self.require()

    def adopt(self, foreign: object) -> HMM | None:
        """`foreign` as an `HMM` if it is a model of the backend's own library, else None."""
        return None

    def wrap(self, foreign: object) -> "ModelObject | None":
        """`foreign` as a backend that answers by calling it, if it is a model of the backend's own library, else None.

        `hl.compare` tries this before `adopt`, with which it has only the model's numbers to go by.
        """
        return None

    def _cannot(self, what: str) -> NoReturn:
        raise UnsupportedError(f"{self.name} does not compute {what}")

    def __repr__(self) -> str:
        return f"<backend {self.name}>"


class Engine(Backend):
    """A backend that does the E-step and leaves the M-step, with its priors and constraints, to the library."""

    detects_impossible = True

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        raise NotImplementedError


class ModelObject(Backend):
    """Another library's model object as a backend. It answers for the one model that it holds, by its own methods."""

    offset = 0.0
    """What a documented convention of the library adds to each sequence's log-likelihood."""
    note = ""
    """A sentence for the summary, on what was allowed for."""

    def __init__(self, foreign: object, model: HMM) -> None:
        self.name, self.model = f"your {type(foreign).__name__}", model
        self.choices: dict[str, str] = {}
        """By quantity: the setting by which the object means to compute something else, so that it is not judged."""

    def answer(self, operation: str, data: Sequences) -> Any:
        """What the method of `Backend` named `operation` returns, from a copy of the object."""
        raise NotImplementedError

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return np.asarray(self._held("log_likelihoods", model, data), np.float64) - self.offset

    def posteriors(self, model: HMM, data: Sequences) -> Any:
        return self._held("posteriors", model, data)

    def viterbi(self, model: HMM, data: Sequences) -> Any:
        return self._held("viterbi", model, data)

    def em_step(self, model: HMM, data: Sequences) -> Any:
        return self._held("em_step", model, data)

    def _held(self, operation: str, model: HMM, data: Sequences) -> Any:
        asked, held = model.parameters(), self.model.parameters()
        if asked.keys() != held.keys() or not all(map(np.array_equal, asked.values(), held.values())):
            self._cannot("anything for another model than its own")
        return self.answer(operation, data)


def backend_names() -> list[str]:
    """Our engines, then every registered adapter, whether or not its library is installed."""
    from importlib.metadata import entry_points

    return [*ENGINES, *sorted(entry_points(group=ENTRY_POINTS).names)]


def as_model(model: object, backends: Iterable[str | Backend] = ()) -> HMM | ModelObject:
    """`model` itself, or what the first of `backends` or of the registered ones that knows its library makes of it."""
    if isinstance(model, HMM):
        return model
    for name in [*backends, *backend_names()[len(ENGINES) :]]:
        try:
            backend = get_backend(name)
        except HMMError:  # A broken plug-in must not stop the others.
            continue
        if (found := backend.wrap(model) or backend.adopt(model)) is not None:
            return found
    hint = "; a fit holds its model in .model" if hasattr(model, "model") else ""
    kinds = "an hl.HMM, a model of hmmlearn or pomegranate, or dynamax's (hmm, params)"
    raise HMMError(f"model must be {kinds}, not {type(model).__name__}{hint}")


def get_backend(backend: str | Backend) -> Backend:
    if isinstance(backend, str):
        return _load(backend)
    if not isinstance(backend, Backend):
        raise HMMError(f"backend must be a name or an hl.Backend, not {backend!r}")
    return backend


@functools.cache
def _load(name: str) -> Backend:
    if name in ENGINES:
        return cast(Backend, importlib.import_module(f"hmmlab.engines.{name}").ENGINE)
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=name):
        try:
            found = entry.load()
        except Exception as error:
            raise HMMError(f"backend {name!r} cannot be loaded from {entry.value}: {error!r}") from error
        if not isinstance(found, Backend):
            raise HMMError(f"backend {name!r} is registered as {entry.value}, which is not an instance of hl.Backend")
        return found
    raise HMMError(f"backend {name!r} is unknown; choose from {', '.join(backend_names())}")
