"""The steps that every public call on data shares."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, get_backend
from hmmlab.errors import HMMError, ImpossibleSequenceError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences, as_sequences

T = TypeVar("T")


def checked(model: HMM, x: Any, lengths: ArrayLike | None = None) -> Sequences:
    """`x` as checked data for `model`."""
    if not isinstance(model, HMM):
        raise HMMError(f"model must be an hl.HMM, not {type(model).__name__}")
    return as_sequences(model.emissions.encode, x, lengths)


def if_possible(backend: Backend, method: Callable[[HMM, Sequences], T], model: HMM, data: Sequences) -> T:
    """Call a method of `backend` that has no answer for data of probability 0."""
    try:
        if backend.detects_impossible or get_backend("native").log_likelihoods(model, data).min() > -np.inf:
            return method(model, data)
    except ImpossibleSequenceError:
        pass
    raise impossible(model, data)


def impossible(model: HMM, data: Sequences) -> ImpossibleSequenceError:
    """The error that names the first step that no path can reach."""
    native = get_backend("native")
    sequence = int(native.log_likelihoods(model, data).argmin())
    dead = np.isneginf(native.forward(model, data.part(sequence, sequence + 1)).max(axis=1))
    if dead.any():
        return ImpossibleSequenceError("no state that can be reached emits this", int(dead.argmax()), sequence)
    return ImpossibleSequenceError("no state that can be reached may end the sequence", len(dead) - 1, sequence)
