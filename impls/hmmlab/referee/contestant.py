"""A backend under judgement: ask it a question, survive whatever it does, and judge the answer."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hmmlab.backend import Backend, Engine, get_backend
from hmmlab.errors import HMMError, InvalidModelError, MissingBackendError, SumError, UnsupportedError
from hmmlab.learning.baum_welch import baum_welch
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.grading import Undeclared, graded
from hmmlab.referee.isolated import Crashed, TimedOut, Worker
from hmmlab.referee.judging import Malformed
from hmmlab.referee.rounding import Precision, precision_named
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import INVALID, MISSING, RAISED, TIMED_OUT, UNSUPPORTED, WRONG, Verdict

METHODS = {"log-likelihood": "log_likelihoods", "posteriors": "posteriors", "viterbi": "viterbi", "em": "em_step"}
START_SECONDS = 120
"""The least time that a new worker gets to import the backend."""
COMPILE_FACTOR, COMPILE_SECONDS = 5, 60
"""The first call for a quantity gets this many times the limit on top, but at most so many seconds."""
SEARCH_SECONDS = 2
"""After this long, the search for the step at which a log-likelihood goes wrong gives up."""


class Failure(Exception):
    """An error in the code under judgement, already put into words."""


class _Invalid(InvalidModelError):
    def __init__(self, message: str, drift: float = math.inf) -> None:
        super().__init__(message)
        self.drift = drift


def answer(backend: str | Backend, quantity: str, model: HMM, data: Sequences) -> Any:
    """What the backend's method for `quantity` returns."""
    found, copy = get_backend(backend), replace(data, values=data.values.copy())
    if quantity == "em" and isinstance(found, Engine):
        fit = baum_welch(model, copy, max_iter=1, tol=None, backend=found)
        return fit.history[0], fit.model
    try:
        return getattr(found, METHODS[quantity])(model, copy)
    except HMMError as error:
        # A bare error comes from our constructors, to which the backend handed its update.
        if quantity == "em" and type(error) in (HMMError, SumError, InvalidModelError):
            raise _Invalid(str(error), _drift(error)) from error
        raise


def _drift(error: BaseException | None) -> float:
    """The absolute log of the sum that made a model invalid; infinite if something else did."""
    while error is not None and not isinstance(error, SumError):
        error = error.__context__
    return abs(math.log(error.total)) if error is not None and error.total > 0 else math.inf


def _loaded(backend: str | Backend) -> str | None:
    """The precision that it declares."""
    (found := get_backend(backend)).load()
    return found.precision


class Contestant:
    """Runs `backend` in `worker`, with `timeout` seconds for each call; without a worker, in this process.

    A backend that declares no precision shows it on the question `first`, by default the first that it is asked.
    """

    def __init__(
        self,
        backend: str | Backend,
        worker: Worker | None = None,
        timeout: float | None = None,
        first: Truth | None = None,
    ) -> None:
        self.backend, self.worker, self.timeout = backend, worker, timeout
        self.name = backend if isinstance(backend, str) else backend.name
        self._undeclared = first and Undeclared(first, self._ask)
        self._declared: Precision | None = None
        self._ready = False
        self._compiled: set[str] = set()
        """The quantities that the present worker has been asked."""
        self._first_calls: dict[str, float] = {}
        """Seconds, by quantity; 0 if the call gave no answer."""

    def trial(
        self, quantity: str, truth: Truth, model: HMM | None = None, *, timeout: float | None = None
    ) -> tuple[Verdict, Any]:
        """The verdict, and the answer if there was one. The backend gets `model` in place of the truth's, if given."""
        outcome = self._ask(quantity, truth, model, timeout)
        if self._declared:
            verdict = graded(quantity, truth, outcome, self._declared)
        else:
            self._undeclared = self._undeclared or Undeclared(truth, self._ask)
            verdict = self._undeclared.graded(quantity, truth, outcome)
        return replace(verdict, backend=self.name, quantity=quantity), None if isinstance(outcome, Verdict) else outcome

    def _ask(self, quantity: str, truth: Truth, model: HMM | None = None, timeout: float | None = None) -> Any:
        """The answer, or the verdict on a call that gave none."""
        try:
            self._get_ready()
            limit, begin = self._limit(quantity, timeout or self.timeout), time.monotonic()
            is_first = quantity not in self._first_calls
            self._first_calls.setdefault(quantity, 0.0)
            self._compiled.add(quantity)
            given = self._run(answer, quantity, model or truth.model, truth.data, timeout=limit)
        except MissingBackendError as error:
            return Verdict(MISSING, detail=str(error))
        except UnsupportedError as error:
            return Verdict(UNSUPPORTED, detail=str(error))
        except InvalidModelError as error:
            return Verdict(INVALID, getattr(error, "drift", math.inf), detail=str(error))
        except TimedOut as error:
            return Verdict(TIMED_OUT, detail=str(error))
        except (Crashed, Failure) as error:
            return Verdict(RAISED, detail=str(error)[:200])
        except Malformed as error:
            return Verdict(WRONG, np.inf, detail=str(error))
        except Exception as error:
            return Verdict(RAISED, detail=" ".join(f"{type(error).__name__}: {error}".split())[:200])
        if is_first:
            self._first_calls[quantity] = time.monotonic() - begin
        return given

    def _limit(self, quantity: str, timeout: float | None) -> float | None:
        """A first call may compile. In a later worker it gets what compiling is known to take, so hangs stay cheap."""
        if timeout is None or quantity in self._compiled:
            return timeout
        if quantity in self._first_calls:
            return timeout + 2 * max(self._first_calls.values())
        return timeout + min(COMPILE_FACTOR * timeout, COMPILE_SECONDS)

    def located(self, verdict: Verdict, truth: Truth) -> Verdict:
        """A wrong log-likelihood's verdict with the step at which prefixes of the sequence turn wrong."""
        if verdict.quantity != "log-likelihood" or verdict.sequence is None:
            return verdict
        values, deadline = truth.data.split(truth.data.values)[verdict.sequence], time.monotonic() + SEARCH_SECONDS
        right, wrong = 0, len(values) + 1  # Lengths. Even the whole sequence may be right when it is alone.
        while wrong - right > 1 and time.monotonic() < deadline:
            length = min(2 * right + 1, (right + wrong) // 2)
            prefix = Truth(truth.model, Sequences(values[:length], np.array([0, length])))
            right, wrong = (right, length) if self.trial(verdict.quantity, prefix)[0].failed else (length, wrong)
        return replace(verdict, step=right) if wrong - right == 1 and right < len(values) else verdict

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(backend, *arguments)`, where the backend runs and within its time limit."""
        self._get_ready()
        return self._run(function, *arguments, timeout=self.timeout)

    def _get_ready(self) -> None:
        if not self._ready or (self.worker is not None and not self.worker.running):
            self._ready = False
            self._compiled.clear()
            declared = self._run(_loaded, timeout=START_SECONDS)
            self._declared, self._ready = None if declared is None else precision_named(declared), True

    def _run(self, function: Callable[..., Any], *arguments: Any, timeout: float | None) -> Any:
        if self.worker is None:
            return function(self.backend, *arguments)
        return self.worker.call(function, self.backend, *arguments, timeout=timeout)
