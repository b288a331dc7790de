"""The tuned engine. docs/performance.md explains how it works."""

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.backend import Engine
from hmmlab.engines.native.jobs import Count, Decode, Score, Smooth
from hmmlab.engines.native.schedule import run
from hmmlab.engines.native.variables import log_variables
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics


class Native(Engine):
    name = "native"

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return run(Score(model, data))[0]

    def forward(self, model: HMM, data: Sequences) -> Floats:
        return log_variables(model, data)

    def backward(self, model: HMM, data: Sequences) -> Floats:
        return log_variables(model, data, reverse=True)

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        job = Smooth(model, data)
        run(job)
        return job.posteriors

    def pairwise_posteriors(self, model: HMM, data: Sequences) -> Floats:
        """P(state t+1 = j | x), shared among the states i in proportion to alpha[t, i] A[i, j]."""
        later = np.delete(self.posteriors(model, data), data.offsets[:-1], axis=0)
        alpha = np.delete(log_variables(model, data, levelled=True), data.offsets[1:] - 1, axis=0)
        pairs = (alpha - alpha.max(axis=1, keepdims=True))[:, :, None] + model.logs()[1]
        pairs -= np.nan_to_num(pairs.max(axis=1, keepdims=True), neginf=0.0)
        np.exp(pairs, out=pairs)
        pairs *= later[:, None, :] / np.maximum(pairs.sum(axis=1, keepdims=True), 1.0)
        return np.asarray(pairs)

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, float]:
        job = Decode(model, data)
        scores = run(job)[0]
        return job.path, scores.item() if len(scores) == 1 else float(scores.sum())

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        scores, statistics = run(Count(model, data))
        assert statistics is not None
        statistics.log_likelihood = data.total(scores)
        return statistics


ENGINE = Native()
