"""Where EM begins. At an optimum it shows nothing, and an update that does nothing would pass."""

import contextlib

import numpy as np

from hmmlab.arrays import Floats, Mask
from hmmlab.errors import HMMError
from hmmlab.learning.baum_welch import baum_welch
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.distributions import estimate
from hmmlab.referee.distributions.entry import Collapsed
from hmmlab.referee.truth import Truth

LEAST_GAIN = 1.0
"""In nats. A model that gains less from all the updates counts as fitted."""
BLUR = 0.25


def em_start(model: HMM, data: Sequences, updates: int) -> tuple[HMM, str]:
    """`model`, or a blurred copy if it is fitted to `data`; and the words for it."""
    with contextlib.suppress(HMMError):  # Where there is no update, the verdicts say why.
        history = baum_welch(model, data, max_iter=updates, tol=None).history
        if history[-1] - history[0] < LEAST_GAIN:
            return _blurred(model, data), "that model with its states blurred, since it is already at an optimum"
    return model, "that model"


def _blurred(model: HMM, data: Sequences) -> HMM:
    """Each state takes in some of the others' data, and the chain forgets some of its habits. Zeros stay."""
    truth, emissions = Truth(model, data), model.emissions
    resampled = np.random.default_rng(0).exponential(size=(len(data.values), 1))  # Which blurs a single state too.
    with contextlib.suppress(Collapsed):
        emissions = estimate(emissions, data.values, resampled * _evened(truth.posteriors, truth.table > -np.inf))
    start, transitions = (_evened(rows, rows > 0) for rows in (model.start, model.transitions))
    return model.unchecked(start=start, transitions=transitions, emissions=emissions)


def _evened(rows: Floats, allowed: Mask) -> Floats:
    """With `BLUR` of each row's sum spread evenly over its allowed entries."""
    share = rows.sum(axis=-1, keepdims=True) / np.maximum(allowed.sum(axis=-1, keepdims=True), 1)
    return np.asarray((1 - BLUR) * rows + BLUR * share * allowed)
