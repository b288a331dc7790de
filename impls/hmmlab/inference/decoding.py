"""Problem 2: which path produced the data?"""

from typing import Any

from numpy.typing import ArrayLike

from hmmlab.backend import Backend, get_backend
from hmmlab.inference.asking import checked, if_possible
from hmmlab.inference.paths import Path, rescore
from hmmlab.model.hmm import HMM


def viterbi(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Path:
    """A most probable path, the same one on every run."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    states, log_prob = if_possible(engine, engine.viterbi, model, data)
    if log_prob is None:
        log_prob = rescore(model, data, states).log_joint
    return Path(data.like_input(states), log_prob, model)


def posterior_decode(
    model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native"
) -> Path:
    """The most probable state at each step on its own. The whole may be impossible: see `.possible`."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    states = if_possible(engine, engine.posteriors, model, data).argmax(axis=1)
    return Path(data.like_input(states), rescore(model, data, states).log_joint, model)
