"""`hl.compare`: every backend on the same model and data, against a reference."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import ENGINES, Backend, ModelObject, as_model, get_backend
from hmmlab.errors import HMMError, MissingBackendError
from hmmlab.inference.asking import checked
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.calling import untracked
from hmmlab.referee.comparison import Comparison
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.isolated import Worker
from hmmlab.referee.reproduction import script
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.submission import File, as_backend
from hmmlab.referee.trajectory import Follower, trajectory, well_formed
from hmmlab.referee.truth import QUANTITIES, Truth, is_long
from hmmlab.referee.verdicts import NOT_JUDGED, REFERENCE, Verdict

DEFAULT_BACKENDS = ("native", "textbook", "hmmlearn", "pomegranate")
_FILE_WORKERS: WeakKeyDictionary[File, Worker] = WeakKeyDictionary()
"""Kept for as long as the `File` is, so that the parts of one report import it once."""


def compare(
    model: Any,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    backends: object = None,
    quantities: str | Iterable[str] = QUANTITIES,
    updates: int = 5,
    timeout: float | None = 120,
) -> Comparison:
    """Judge each backend's log-likelihood, posteriors, Viterbi path and first `updates` EM updates.

    `model` is an `HMM`, or another library's model object, which is then judged too, through its own methods.
    Backends other than our engines run in a worker process and get `timeout` seconds for each call; with None they run
    in this process, for as long as they take.
    """
    updates = whole_number("updates", updates, 0)
    asked = [quantities] if isinstance(quantities, str) else list(quantities)
    if not asked or set(asked) - set(QUANTITIES):
        raise HMMError(f"quantities must be some of {', '.join(QUANTITIES)}, not {asked}")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout <= 1e6):
        raise HMMError(f"timeout must be None or a number of seconds above 0 and up to 1e6, not {timeout!r}")
    entrants = _entrants(DEFAULT_BACKENDS if backends is None else backends)
    found = as_model(model, entrants)
    if isinstance(found, ModelObject):
        held, entrants = found.model, _entrants([found, *entrants])
    else:
        held = found
    truth = Truth(held, checked(held, _listed(x), lengths))
    reproducer = functools.partial(_reproduce, held, truth.data, entrants, updates, timeout)
    result = Comparison(truth.name, truth.log_likelihood, required=backends is not None, reproducer=reproducer)
    if isinstance(found, ModelObject):
        result.own, result.note = found.name, found.note
        result.log_likelihood = truth.data.total(truth.scores + found.offset)
    elif found is not model:
        result.note = f"Only the numbers in your {type(model).__name__} were used: none of its code was judged."
    long = is_long(held.n_states, truth.data)
    if long and backends is None:  # The compiled reference takes its place.
        entrants = [entrant for entrant in entrants if entrant != "textbook"]
    with ExitStack() as stack:
        everyone = [truth.name, *(entrant for entrant in entrants if entrant != truth.name)]
        contestants = [stack.enter_context(entered(backend, timeout, long)) for backend in everyone]
        verdicts = {
            quantity: _follow_em(contestants, truth, updates, result)
            if quantity == "em"
            else [_verdict(contestant, quantity, truth, result) for contestant in contestants]
            for quantity in QUANTITIES
            if quantity in asked and (updates or quantity != "em")
        }
    for n, contestant in enumerate(contestants):
        result.rows += [replace(each[n], backend=contestant.name, quantity=name) for name, each in verdicts.items()]
    return result


def _listed(x: Any) -> Any:
    """(N, T, D) arrays, alone or in a list, are several sequences, as pomegranate takes them."""
    x = untracked(x)
    batches = x if isinstance(x, list) and x else [x]
    if not all(getattr(batch, "ndim", 0) == 3 for batch in batches):
        return x
    # torch's MaskedTensor cannot be iterated over.
    plain = [np.where(b.get_mask(), b.get_data(), np.nan) if hasattr(b, "get_mask") else b for b in batches]
    return [sequence for batch in plain for sequence in batch]


def _entrants(backends: object) -> list[str | Backend]:
    listed = [backends] if isinstance(backends, str) or not isinstance(backends, Iterable) else list(backends)
    entrants: dict[str, str | Backend] = {}
    for backend in map(as_backend, listed):
        found, name = get_backend(backend), Contestant(backend).name
        entrant = name if name in ENGINES and found is get_backend(name) else backend
        if entrants.setdefault(name, entrant) != entrant or (name in ENGINES and entrant != name):
            raise HMMError(f"two backends are called {name!r}; give each a name of its own")
    return list(entrants.values())


@functools.lru_cache(maxsize=1)
def _idle_workers(process: int, import_path: tuple[str, ...]) -> dict[str, Worker]:
    """One for each backend's name, kept between calls because importing a peer takes seconds."""
    return {}


@contextmanager
def entered(backend: str | Backend, timeout: float | None, long: bool = False) -> Iterator[Contestant]:
    """A backend that is not installed needs no worker. Nor do our engines, but for those in Python on `long` data."""
    quick = backend in ENGINES and not (long and backend in ("textbook", "exhaustive"))
    if timeout is None or quick or not _installed(backend):
        yield Contestant(backend)
    elif isinstance(backend, str | File):
        idle: Any = _idle_workers(os.getpid(), tuple(sys.path)) if isinstance(backend, str) else _FILE_WORKERS
        worker = idle.pop(backend, None) or Worker()
        try:
            yield Contestant(backend, worker, timeout)
        finally:
            idle[backend] = worker
    else:  # Its code may have been edited and reloaded since the last call.
        with Worker() as worker:
            yield Contestant(backend, worker, timeout)


def _installed(backend: str | Backend) -> bool:
    try:
        get_backend(backend).require()
    except Exception as error:  # Any other error comes again in the worker, and is a verdict there.
        return not isinstance(error, MissingBackendError)
    return True


def _choice(contestant: Contestant, quantity: str) -> str:
    """Why a model object is not meant to give the textbook `quantity`; empty if it is."""
    return contestant.backend.choices.get(quantity, "") if isinstance(contestant.backend, ModelObject) else ""


def _verdict(contestant: Contestant, quantity: str, truth: Truth, result: Comparison) -> Verdict:
    """On any quantity but "em". Also notes the backend's path in `result`."""
    if doubt := _choice(contestant, quantity) or truth.doubt(quantity):
        return Verdict(NOT_JUDGED, detail=doubt)
    if contestant.name == truth.name:
        if quantity == "viterbi":
            result.paths[truth.name] = truth.path
        return Verdict(REFERENCE)
    verdict, given = contestant.trial(quantity, truth)
    if quantity == "viterbi" and well_formed(verdict, given):
        result.paths[contestant.name] = np.asarray(given[0], np.intp)
    return contestant.located(verdict, truth) if verdict.failed else verdict


def _follow_em(contestants: list[Contestant], truth: Truth, updates: int, result: Comparison) -> list[Verdict]:
    """All backends go in step, so each of the reference's updates is worked out once and then let go.

    The first is the reference engine. Its M-step is the library's, so it is judged like any other.
    """
    if doubt := truth.doubt("em"):
        return [Verdict(NOT_JUDGED, detail=doubt)] * len(contestants)
    followers = {
        contestant: Follower(contestant, truth.model, updates)
        for contestant in contestants
        if not isinstance(contestant.backend, ModelObject)
    }
    history = []
    for step in trajectory(truth, updates):
        history.append(step.log_likelihood)
        for follower in followers.values():
            follower.follow(step)
    result.histories |= {who.name: np.array(each.history) for who, each in followers.items() if each.history}
    result.histories[truth.name] = np.array(history)
    first, *others = (followers[who].verdict() if who in followers else _own_update(who, truth) for who in contestants)
    return [replace(first, verdict=REFERENCE, detail="") if first.right else first, *others]


def _own_update(contestant: Contestant, truth: Truth) -> Verdict:
    """A model object holds one model, so it makes one update."""
    if choice := _choice(contestant, "em"):
        return Verdict(NOT_JUDGED, detail=choice)
    verdict = contestant.trial("em", truth)[0]
    return replace(verdict, detail="one update") if verdict.right else verdict


def _reproduce(
    model: HMM,
    data: Sequences,
    entrants: list[str | Backend],
    updates: int,
    timeout: float | None,
    row: Verdict,
    seconds: float,
) -> str:
    backend = next(entrant for entrant in entrants if Contestant(entrant).name == row.backend)
    with entered(backend, timeout, is_long(model.n_states, data)) as contestant:
        truth = Truth(model, data)
        for step in trajectory(truth, updates - 1 if row.quantity == "em" else 0):
            if not step.doubt(row.quantity) and (verdict := contestant.trial(row.quantity, step)[0]).failed:
                return script(contestant, *shrink(contestant, step, verdict, seconds))
    raise HMMError(f"{row.backend} did not fail on {row.quantity} when it was asked again")
