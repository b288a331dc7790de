"""The EM loop."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats
from hmmlab.backend import Backend, Engine, get_backend
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.inference.asking import checked, if_possible
from hmmlab.learning.update import maximise
from hmmlab.model.checks import whole_number
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules

FLOOR_SAMPLE = 1024


@dataclass(frozen=True, eq=False)
class Fit:
    model: HMM
    log_likelihood: float
    history: Floats
    """The objective after 0, 1, 2, ... updates; the last entry scores `model`."""
    stop_reason: str

    @property
    def converged(self) -> bool:
        return self.stop_reason == "tol"


def baum_welch(
    model: HMM,
    x: Any,
    *,
    lengths: ArrayLike | None = None,
    max_iter: int = 1000,
    tol: float | None = 1e-8,
    freeze: Iterable[str] = (),
    backend: str | Backend = "native",
) -> Fit:
    """Improve `model` until an update gains less than `tol` per observation, or for `max_iter` updates."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    max_iter, parameters = whole_number("max_iter", max_iter, 0), model.parameters()
    if unknown := set(freeze) - set(parameters):
        raise HMMError(f"freeze names {sorted(unknown)}, but the model has {list(parameters)}")
    frozen = {name: np.ones(parameters[name].shape, bool) for name in freeze}
    rules = Rules(frozen, model.emissions.floor(data.values[:: len(data.values) // FLOOR_SAMPLE + 1]))
    if frozen and not isinstance(engine, Engine):
        raise UnsupportedError(f"{engine.name} does not take freeze")
    history: list[float] = []
    for _ in range(max_iter):
        if isinstance(engine, Engine):
            statistics = if_possible(engine, engine.expectations, model, data)
            score, better = statistics.log_likelihood, maximise(model, statistics, rules)
        else:
            score, better = if_possible(engine, engine.em_step, model, data)
        history.append(score)
        if tol is not None and len(history) > 1 and score - history[-2] < tol * len(data.values):
            return Fit(model, score, np.array(history), "tol")
        model = better
    history.append(data.total(engine.log_likelihoods(model, data)))
    return Fit(model, history[-1], np.array(history), "max_iter")
