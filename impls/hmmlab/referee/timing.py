"""The one way in which backends are timed."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, Engine, Prepared, get_backend
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked
from hmmlab.inference.decoding import viterbi
from hmmlab.inference.evaluation import log_likelihood, posteriors
from hmmlab.learning.baum_welch import baum_welch
from hmmlab.model.hmm import HMM

OPERATIONS = ("log-likelihood", "viterbi", "posteriors", "em")
REPEATS = 3
PATIENCE = 5
"""A slow call gets fewer than `REPEATS` repeats once they have taken this many times the seconds asked for."""


@dataclass(frozen=True, eq=False)
class Timing:
    """Seconds for one call, or for one update of EM."""

    first: float
    """The whole first call, with any compilation. The other figures leave it out."""
    median: float
    low: float
    high: float
    """`low` and `high` are the quartiles."""
    repeats: int
    answer: Any
    """Of the first call: the summed log-likelihood, (T,) states, (T, K) posteriors, or the model after EM."""


def time_operation(
    backend: str | Backend,
    operation: str,
    model: HMM,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    updates: int = 3,
    seconds: float = 0.3,
) -> Timing:
    """Time one of `OPERATIONS` for about `seconds`. An update of EM is a run of `updates`, divided by their number."""
    call = prepare_operation(get_backend(backend), operation, model, x, lengths, updates)
    return measure(call, seconds, updates if operation == "em" else 1)


def prepare_operation(
    backend: Backend, operation: str, model: HMM, x: Any, lengths: ArrayLike | None, updates: int
) -> Prepared:
    """A backend's own work on converted inputs. Engines go through the public functions, checks and all."""
    if operation not in OPERATIONS:
        raise HMMError(f"operation {operation!r} is unknown; choose from {', '.join(OPERATIONS)}")
    if isinstance(backend, Engine) and type(backend).prepare is Backend.prepare:
        return {
            "log-likelihood": Prepared(lambda: log_likelihood(model, x, lengths=lengths, backend=backend), float),
            "viterbi": Prepared(
                lambda: viterbi(model, x, lengths=lengths, backend=backend), lambda path: _joined(path.states)
            ),
            "posteriors": Prepared(lambda: posteriors(model, x, lengths=lengths, backend=backend), _joined),
            "em": Prepared(
                lambda: baum_welch(model, x, lengths=lengths, max_iter=updates, tol=None, backend=backend),
                lambda fit: fit.model,
            ),
        }[operation]
    methods: dict[str, tuple[str, Callable[[Any], Any]]] = {
        "log-likelihood": ("log_likelihoods", lambda scores: float(np.sum(scores))),
        "viterbi": ("viterbi", lambda best: best[0]),
        "posteriors": ("posteriors", np.asarray),
        "em": ("em_step", lambda update: update[1]),
    }
    method, answer = methods[operation]
    run, read = backend.prepare(method, model, checked(model, x, lengths), updates if operation == "em" else 1)
    return Prepared(run, lambda result: answer(read(result)))


def _joined(per_step: Any) -> Any:
    return np.concatenate(per_step) if isinstance(per_step, list) else per_step


def measure(
    call: Prepared,
    seconds: float = 0.3,
    parts: int = 1,
    warmed: Callable[[], object] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    """Run `call` once, then `warmed`, then `call` again for about `seconds`; each repeat counts as `parts` units."""
    run, times = call.run, []
    with np.errstate(all="ignore"):  # What comes of a NaN is for the caller to judge.
        begin = clock()
        result = run()
        first = clock() - begin
        answer = call.read(result)
        warmed()
        start = clock()
        for repeats in itertools.count(1):
            begin = clock()
            run()
            end = clock()
            times.append((end - begin) / parts)
            if end - start >= (seconds if repeats >= REPEATS else PATIENCE * seconds):
                break
    low, median, high = np.quantile(times, [0.25, 0.5, 0.75]).tolist()
    return Timing(first, median, low, high, len(times), answer)
