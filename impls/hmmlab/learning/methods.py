"""The ways to make one update. Each has an E-step on one shard, whose results add up, and an M-step."""

from typing import Any, NamedTuple

from hmmlab.backend import Backend, Engine
from hmmlab.inference.asking import if_possible
from hmmlab.inference.paths import rescore
from hmmlab.learning.counts import path_statistics
from hmmlab.learning.update import maximise
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import Sequences


class Method:
    """Baum-Welch: count every path by its posterior probability."""

    __slots__ = ("backend",)

    def __init__(self, backend: Any) -> None:
        self.backend: Engine = backend

    def expect(self, data: Sequences, model: HMM) -> Any:
        """What `update` needs, with what `score` would return as its `log_likelihood`."""
        return if_possible(self.backend, self.backend.expectations, model, data)

    def score(self, data: Sequences, model: HMM) -> float:
        return data.total(self.backend.log_likelihoods(model, data))

    def update(self, model: HMM, expected: Any, rules: Rules) -> HMM:
        return maximise(model, expected, rules)


class ViterbiTraining(Method):
    """Count the best path alone. The score is that path's joint log-probability."""

    def expect(self, data: Sequences, model: HMM) -> Any:
        path, score = if_possible(self.backend, self.backend.viterbi, model, data)
        statistics = path_statistics(model, data, path)
        statistics.log_likelihood = rescore(model, data, path).log_joint if score is None else score
        return statistics

    def score(self, data: Sequences, model: HMM) -> float:
        return float(self.expect(data, model).log_likelihood)


class _Step(NamedTuple):
    log_likelihood: float
    following: HMM


class PeerUpdate(Method):
    """Another library does the whole update, so it knows nothing of our rules."""

    def expect(self, data: Sequences, model: HMM) -> Any:
        peer: Backend = self.backend
        return _Step(*if_possible(peer, peer.em_step, model, data))

    def update(self, model: HMM, expected: _Step, rules: Rules) -> HMM:
        return expected.following
