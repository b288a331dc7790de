"""The tuned engine. docs/performance.md explains how it works."""

from hmmlab.arrays import Floats, Ints
from hmmlab.backend import Engine
from hmmlab.engines.native.jobs import Count, Decode, Score, Smooth
from hmmlab.engines.native.pairs import pairs_from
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
        return pairs_from(model, data, self.posteriors(model, data))

    def viterbi(self, model: HMM, data: Sequences) -> tuple[Ints, float]:
        job = Decode(model, data)
        scores = run(job)[0]
        return job.path, data.total(scores)

    def expectations(self, model: HMM, data: Sequences) -> Statistics:
        scores, statistics = run(Count(model, data))
        assert statistics is not None
        statistics.log_likelihood = data.total(scores)
        return statistics


ENGINE = Native()
