"""A user's own hmmlearn estimator as a backend."""

from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.backend import ModelObject
from hmmlab.model.sequences import Sequences
from hmmlab.referee.judging import Malformed, numbers
from hmmlab_adapters.base import columns, lacking, missing
from hmmlab_adapters.faithful import copied, held_to, updated
from hmmlab_adapters.hmmlearn_models import precision_of, probabilities, quiet, read

NO_PRIOR = {
    "startprob_prior": 1,
    "transmat_prior": 1,
    "emissionprob_prior": 1,
    "means_weight": 0,
    "covars_prior": 0,
    "covars_weight": 1,
    "lambdas_prior": 0,
    "lambdas_weight": 0,
}
LEARNED = {hl.Categorical: "ste", hl.Multinomial: "ste", hl.Poisson: "stl"}


class HmmlearnObject(ModelObject):
    def __init__(self, peer: Any) -> None:
        super().__init__(peer, read(peer))
        self.peer, self.precision = copied(peer), held_to(precision_of(peer), probabilities(peer))
        if reason := _other_update(peer, self.model.emissions):
            self.choices["em"] = reason
        if peer.algorithm == "map":
            self.note = 'Its predict gives each step\'s best state, so its path is from decode(algorithm="viterbi").'

    def answer(self, operation: str, data: Sequences) -> Any:
        if missing(self.model, data).any() or data.known is not None:
            raise lacking("hmmlearn", "missing observations or known states")
        peer, x, lengths = copied(self.peer), columns(data), data.lengths
        if isinstance(self.model.emissions, hl.Multinomial | hl.Poisson):
            x = x.astype(np.int64)
        with quiet(), np.errstate(all="ignore"):
            match operation:
                case "log_likelihoods":
                    return _scores(peer, x, data)
                case "posteriors":
                    return peer.predict_proba(x, lengths)
                case "viterbi":
                    return _path(peer, x, lengths)
            if data.weights is not None:
                raise lacking("hmmlearn", "sequence weights")
            peer.init_params, peer.n_iter, peer.monitor_.verbose = "", 1, False
            if np.ndim(getattr(peer, "n_trials", 0)):  # Those of the data of its last fit.
                peer.n_trials = None
            peer.fit(x, lengths)
        return None, updated(read, peer)


def _scores(peer: Any, x: Array, data: Sequences) -> Floats:
    scores = np.array([numbers(peer.score(part), ()) for part in data.split(x)])
    if len(scores) > 1:
        total = numbers(peer.score(x, data.lengths), ())
        if not np.isclose(total, scores.sum(), rtol=0, atol=1e-9 * abs(scores[np.isfinite(scores)]).sum()):
            raise Malformed(f"score(X, lengths) is {total:.10g}, but the sequences' scores sum to {scores.sum():.10g}")
    return scores


def _path(peer: Any, x: Array, lengths: Ints) -> tuple[Ints, float]:
    if peer.algorithm == "map":
        score, states = peer.decode(x, lengths, algorithm="viterbi")
    else:
        score, states = peer.decode(x, lengths)
        if not np.array_equal(peer.predict(x, lengths), states):
            raise Malformed("predict and decode give different paths")
    return states, score


def _other_update(peer: Any, emissions: hl.Emissions) -> str:
    """Why its `fit` is not meant to make the Baum-Welch update; empty if it is."""
    from hmmlearn.base import VariationalBaseHMM

    if isinstance(peer, VariationalBaseHMM):
        return "its fit is variational Bayes, not maximum likelihood"
    if isinstance(emissions, hl.GaussianMixture):
        return "hmmlearn centres a mixture's covariances on the previous means"
    if not set(needed := LEARNED.get(type(emissions), "stmc")) <= set(peer.params):
        return f"params={peer.params!r} holds some fixed; Baum-Welch is params={needed!r}"
    priors = [
        f"{name}={flat}" for name, flat in NO_PRIOR.items() if np.any(getattr(peer, name, flat) != np.array(flat))
    ]
    return f"its fit has a prior; Baum-Welch is {', '.join(priors)}" if priors else ""
