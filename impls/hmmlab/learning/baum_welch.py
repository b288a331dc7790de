"""Learning from a given model."""

import math
import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, Engine, get_backend
from hmmlab.engines.native import ENGINE as NATIVE
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.inference.asking import require_model
from hmmlab.learning.checkpoints import Checkpoint
from hmmlab.learning.constraints import Freeze, Priors, Pseudocounts, rules_for
from hmmlab.learning.data import prepared, survey
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.methods import Method, PeerUpdate, ViterbiTraining
from hmmlab.learning.progress import Progress
from hmmlab.learning.result import Fit
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.stores import InMemory, open_store, stored_columns


def baum_welch(
    model: HMM,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    max_iter: int = 1000,
    tol: float | None = 1e-8,
    freeze: Freeze = None,
    states: Any = None,
    weights: ArrayLike | None = None,
    pseudocounts: Pseudocounts = None,
    priors: Priors = None,
    backend: str | Backend = "native",
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
    _method: type[Method] = Method,
) -> Fit:
    """Improve `model` until an update gains no more than `tol` per observation, or for `max_iter` updates.

    `freeze` names what stays as it is: `{"start"}`, or `{"means": [0], "transitions": [(0, 1)]}`. `states` is laid out
    like `x`, with None where the state is not known. `weights` has a number for each sequence. `pseudocounts` is added
    to the counts behind probabilities, and `priors` holds a (centre, weight) for other parameters. With a Dask
    `client`, its workers hold the data. A `checkpoint` file is written as the fit runs, and resumed if it exists.
    """
    require_model(model)
    engine, max_iter = get_backend(backend), whole_number("max_iter", max_iter, 0)
    store = open_store(Batch(x, lengths, states, weights), partial(prepared, model), client)
    if model.columns is None and (columns := stored_columns(store, x)):
        model = model.unchecked(columns=columns)
    sizes, n_observations, _, floor = survey(store, model.emissions)
    rules = rules_for(model, floor, freeze, pseudocounts, priors)
    ours = rules.frozen or rules.pseudocounts or rules.priors or states is not None or weights is not None
    plain = not ours and type(store) is InMemory and _method is Method
    if not isinstance(engine, Engine):
        if not plain:
            raise UnsupportedError(
                f"{engine.name} does plain Baum-Welch updates alone: freeze, states, weights, pseudocounts, priors, "
                "shards, client and Viterbi training need one of hmmlab's own engines"
            )
        _method = PeerUpdate
    climber = Climber(store, _method(engine), rules, least_gain(tol, n_observations))
    if plain and engine is NATIVE and checkpoint is None and max_iter:
        climber.in_place = store.shard  # type: ignore[attr-defined]
    saved = None if checkpoint is None else Checkpoint(checkpoint, model, rules, [_method.__name__, tol, sum(sizes)])
    run = (saved and saved.load(climber)) or Run(model)
    return finish(climber, run, max_iter, model, n_observations, saved, Progress(progress))


def viterbi_training(model: HMM, x: Any, **options: Any) -> Fit:
    """Like `baum_welch`, but each update counts along the best path alone.

    The objective in `history` is that path's joint log-probability.
    """
    return baum_welch(model, x, _method=ViterbiTraining, **options)


def least_gain(tol: Any, n_observations: float) -> float | None:
    if tol is None:
        return None
    if not isinstance(tol, int | float | np.integer | np.floating) or not 0 <= tol < math.inf:
        raise HMMError(f"tol must be None or a number from 0 up, not {tol!r}")
    return float(tol) * n_observations


def finish(
    climber: Climber,
    run: Run,
    max_iter: int,
    first: HMM,
    n_observations: float,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> Fit:
    """Climb to the end. Ctrl-C raises as usual, with the fit so far in the exception's `fit`."""

    def watch(run: Run) -> None:
        progress.show("fitting", run.history[-1], len(run.history) - 1)
        if checkpoint is not None:
            checkpoint.save_if_due(run)

    if len(run.history) > max_iter + 1:
        raise HMMError(f"max_iter is {max_iter}, but the checkpoint already holds {len(run.history) - 1} updates")
    try:
        climber.climb(run, max_iter, watch, final=True)
    except KeyboardInterrupt as interrupt:
        if run.history:
            interrupt.fit = _report(climber, run, "interrupted", first, n_observations)  # type: ignore[attr-defined]
            interrupt.add_note("The fit so far is this exception's .fit (at a prompt: sys.last_value.fit).")
        raise
    finally:
        progress.close()
        if checkpoint is not None and run.history:
            checkpoint.save(run)
    reason = run.stop_reason if run.stop_reason and len(run.history) <= max_iter else "max_iter"
    return _report(climber, run, reason, first, n_observations)


def _report(climber: Climber, run: Run, reason: str, first: HMM, n_observations: float) -> Fit:
    score = run.score
    if type(climber.method) is ViterbiTraining:
        score = climber.store.sum(Method(climber.method.backend).score, run.model)
    # Neither a checkpoint nor another library's update holds the names.
    model = run.model if run.model.columns == first.columns else run.model.unchecked(columns=first.columns)
    return Fit(model, score, np.array(run.history), reason, n_observations, first, climber.rules, run.expected)
