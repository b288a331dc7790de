"""A backend under judgement: ask it a question, survive whatever it does, and judge the answer."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hmmlab.backend import Backend, Engine, get_backend
from hmmlab.errors import InvalidModelError, MissingBackendError, UnsupportedError
from hmmlab.learning.baum_welch import baum_welch
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.isolated import Crashed, TimedOut, Worker
from hmmlab.referee.judging import Malformed, judge
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import INVALID, MISSING, RAISED, TIMED_OUT, UNSUPPORTED, WRONG, Verdict

METHODS = {"log-likelihood": "log_likelihoods", "posteriors": "posteriors", "viterbi": "viterbi", "em": "em_step"}
START_SECONDS = 120
"""The least time that a new worker gets to import the backend."""
SEARCH_SECONDS = 2
"""After this long, the search for the step at which a log-likelihood goes wrong gives up."""


class Failure(Exception):
    """An error in the code under judgement, already put into words."""


def answer(backend: str | Backend, quantity: str, model: HMM, data: Sequences) -> Any:
    """What the backend's method for `quantity` returns."""
    found, copy = get_backend(backend), replace(data, values=data.values.copy())
    if quantity == "em" and isinstance(found, Engine):
        fit = baum_welch(model, copy, max_iter=1, tol=None, backend=found)
        return fit.history[0], fit.model
    return getattr(found, METHODS[quantity])(model, copy)


def _get_ready(backend: str | Backend) -> None:
    get_backend(backend).load()


class Contestant:
    """Runs `backend` in `worker`, with `timeout` seconds for each call; without a worker, in this process."""

    def __init__(self, backend: str | Backend, worker: Worker | None = None, timeout: float | None = None) -> None:
        self.backend, self.worker, self.timeout = backend, worker, timeout
        self.name = backend if isinstance(backend, str) else backend.name
        self._ready = False

    def trial(self, quantity: str, truth: Truth, model: HMM | None = None) -> tuple[Verdict, Any]:
        """The verdict, and the answer if there was one. The backend gets `model` in place of the truth's, if given."""
        given = None
        try:
            given = self.call(answer, quantity, model or truth.model, truth.data)
        except MissingBackendError as error:
            verdict = Verdict(MISSING, detail=str(error))
        except UnsupportedError as error:
            verdict = Verdict(UNSUPPORTED, detail=str(error))
        except InvalidModelError as error:
            verdict = Verdict(INVALID, detail=str(error))
        except TimedOut as error:
            verdict = Verdict(TIMED_OUT, detail=str(error))
        except (Crashed, Failure) as error:
            verdict = Verdict(RAISED, detail=str(error)[:200])
        except Malformed as error:
            verdict = Verdict(WRONG, np.inf, detail=str(error))
        except Exception as error:
            verdict = Verdict(RAISED, detail=" ".join(f"{type(error).__name__}: {error}".split())[:200])
        else:
            verdict = judge(quantity, truth, given)
        return replace(verdict, backend=self.name, quantity=quantity), given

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
        if self.worker is None:
            return function(self.backend, *arguments)
        if not (self._ready and self.worker.running):
            self.worker.call(_get_ready, self.backend, timeout=START_SECONDS)
            self._ready = True
        return self.worker.call(function, self.backend, *arguments, timeout=self.timeout)
