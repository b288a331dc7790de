"""The steps that every public call on data shares."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.backend import Backend, get_backend
from hmmlab.engines.native.filtering import Walk
from hmmlab.errors import HMMError, ImpossibleSequenceError
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.sequences import Sequences, as_sequences

T = TypeVar("T")


def checked(model: HMM, x: Any, lengths: ArrayLike | None = None) -> Sequences:
    """`x` as checked data for `model`."""
    if type(model) is not HMM:
        require_model(model)
    return as_sequences(model.emissions.encode, x, lengths, "x", model.columns)


def require_model(model: HMM) -> None:
    if not isinstance(model, HMM):
        hint = "; a fit holds its model in .model" if hasattr(model, "model") else ""
        raise HMMError(f"model must be an hl.HMM, not {type(model).__name__}{hint}")


def require_chain(model: Chain) -> None:
    """A plain Markov chain will do where emissions play no part."""
    if not isinstance(model, Chain):
        require_model(model)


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
    sequence = int(get_backend("native").log_likelihoods(model, data).argmin())
    part = data.part(sequence, sequence + 1)
    try:
        Walk(model, part).last_filtered()
    except ImpossibleSequenceError as error:
        return ImpossibleSequenceError(error.cause, error.step, sequence)
    return ImpossibleSequenceError("no state that can be reached may end the sequence", len(part.values) - 1, sequence)
