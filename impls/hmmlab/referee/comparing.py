"""`hl.compare`: every backend on the same model and data, against a reference."""

import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import ENGINES, Backend, as_model, get_backend
from hmmlab.errors import HMMError, MissingBackendError
from hmmlab.inference.asking import checked
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.comparison import Comparison
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.isolated import Worker
from hmmlab.referee.reproduction import script
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab.referee.verdicts import NOT_JUDGED, REFERENCE, WRONG, Verdict

DEFAULT_BACKENDS = ("native", "textbook", "hmmlearn", "pomegranate")


def compare(
    model: Any,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    backends: str | Backend | Iterable[str | Backend] | None = None,
    quantities: str | Iterable[str] = QUANTITIES,
    updates: int = 5,
    timeout: float | None = 120,
) -> Comparison:
    """Judge each backend's log-likelihood, posteriors, Viterbi path and first `updates` EM updates.

    `model` is an `HMM`, or a model of hmmlearn or pomegranate. Backends other than our engines run in a worker
    process and get `timeout` seconds for each call; with None they run in this process, for as long as they take.
    """
    model, updates = as_model(model), whole_number("updates", updates, 0)
    asked = [quantities] if isinstance(quantities, str) else list(quantities)
    if not asked or set(asked) - set(QUANTITIES):
        raise HMMError(f"quantities must be some of {', '.join(QUANTITIES)}, not {asked}")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout <= 1e6):
        raise HMMError(f"timeout must be None or a number of seconds above 0 and up to 1e6, not {timeout!r}")
    entrants = _entrants(DEFAULT_BACKENDS if backends is None else backends)
    x = list(x) if getattr(x, "ndim", 0) == 3 else x  # As pomegranate takes several sequences.
    truth = Truth(model, checked(model, x, lengths))
    reproducer = functools.partial(_reproduce, model, truth.data, entrants, updates, timeout)
    result = Comparison(truth.name, _total(truth), required=backends is not None, reproducer=reproducer)
    for backend in [truth.name, *(entrant for entrant in entrants if entrant != truth.name)]:
        with entered(backend, timeout) as contestant:
            for quantity in (name for name in QUANTITIES if name in asked and (updates or name != "em")):
                verdict = _verdict(contestant, quantity, truth, updates, result)
                result.rows.append(replace(verdict, backend=contestant.name, quantity=quantity))
    return result


def _entrants(backends: str | Backend | Iterable[str | Backend]) -> list[str | Backend]:
    listed = [backends] if isinstance(backends, str) or not isinstance(backends, Iterable) else list(backends)
    entrants: dict[str, str | Backend] = {}
    for backend in listed:
        found, name = get_backend(backend), Contestant(backend).name
        entrant = name if name in ENGINES and found is get_backend(name) else backend
        if entrants.setdefault(name, entrant) != entrant or (name in ENGINES and entrant != name):
            raise HMMError(f"two backends are called {name!r}; give each a name of its own")
    return list(entrants.values())


@functools.lru_cache(maxsize=1)
def _shared_worker(process: int, import_path: tuple[str, ...]) -> tuple[Worker, threading.Lock]:
    """Kept between calls, because importing a peer takes seconds."""
    return Worker(), threading.Lock()


@contextmanager
def entered(backend: str | Backend, timeout: float | None) -> Iterator[Contestant]:
    """Our engines, and a backend that is not installed, need no worker."""
    if timeout is None or backend in ENGINES or not _installed(backend):
        yield Contestant(backend)
    elif isinstance(backend, str):
        worker, lock = _shared_worker(os.getpid(), tuple(sys.path))
        with lock:
            yield Contestant(backend, worker, timeout)
    else:  # Its code may have been edited and reloaded since the last call.
        with Worker() as worker:
            yield Contestant(backend, worker, timeout)


def _installed(backend: str | Backend) -> bool:
    try:
        get_backend(backend).require()
    except Exception as error:  # Any other error comes again in the worker, and is a verdict there.
        return not isinstance(error, MissingBackendError)
    return True


def _verdict(contestant: Contestant, quantity: str, truth: Truth, updates: int, result: Comparison) -> Verdict:
    """Also notes the backend's path or history in `result`."""
    if doubt := truth.doubt(quantity):
        return Verdict(NOT_JUDGED, detail=doubt)
    if contestant.name == truth.name:
        if quantity == "viterbi":
            result.paths[truth.name] = truth.path
        if quantity == "em":
            result.histories[truth.name] = np.array([_total(step) for step in _trajectory(truth, updates)])
        return Verdict(REFERENCE)
    if quantity == "em":
        verdict, history = _follow_em(contestant, truth, updates)
        if history:
            result.histories[contestant.name] = np.array(history)
        return verdict
    verdict, given = contestant.trial(quantity, truth)
    if quantity == "viterbi" and verdict.tolerance is not None:
        result.paths[contestant.name] = np.asarray(given[0], np.intp)
    return contestant.located(verdict, truth)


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
    with entered(backend, timeout) as contestant:
        truth = Truth(model, data)
        for step in _trajectory(truth, updates)[:-1] if row.quantity == "em" else [truth]:
            if (verdict := contestant.trial(row.quantity, step)[0]).failed:
                return script(contestant, *shrink(contestant, step, verdict, seconds))
    raise HMMError(f"{row.backend} did not fail on {row.quantity} when it was asked again")


def _trajectory(truth: Truth, updates: int) -> list[Truth]:
    steps = [truth]
    while len(steps) <= updates and not steps[-1].doubt("em"):
        steps.append(steps[-1].after_update)
    return steps


def _total(truth: Truth) -> float:
    return truth.data.total(truth.scores)


def _follow_em(contestant: Contestant, truth: Truth, updates: int) -> tuple[Verdict, list[float]]:
    """The backend's own trajectory: the verdict on its first failed update, else on its least accurate one."""
    steps, model = _trajectory(truth, updates), truth.model
    verdicts: list[Verdict] = []
    history: list[float] = []
    for number, step in enumerate(steps[:-1], 1):
        verdict, given = contestant.trial("em", step, model)
        if verdict.verdict == WRONG and verdicts and all(earlier.right for earlier in verdicts):
            # EM can magnify earlier rounding. The update is right if it is right from where the backend stood.
            own = Truth(model, truth.data)
            verdict = verdict if own.doubt("em") else contestant.trial("em", own)[0]
        verdicts.append(replace(verdict, detail=f"update {number}: {verdict.detail}") if verdict.failed else verdict)
        if verdict.tolerance is None:
            break
        history.append(np.nan if given[0] is None else float(given[0]))
        model = given[1]
    else:
        verdict, scores = contestant.trial("log-likelihood", steps[-1], model)
        history += [] if verdict.tolerance is None else [truth.data.total(np.asarray(scores))]
    if faults := [verdict for verdict in verdicts if not verdict.right]:
        return faults[0], history
    detail = "" if len(verdicts) == updates else f"{len(verdicts)} of {updates} updates; then {steps[-1].doubt('em')}"
    return replace(max(verdicts, key=lambda verdict: verdict.error or 0.0), detail=detail), history
