"""hmmlearn, with its priors switched off."""

import copy
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, by_state, columns, comes_from, lacks, require


def to_hmmlearn(model: hl.HMM, **options: Any) -> Any:
    """An estimator that holds `model`, and whose `fit` goes on from it. `options` go to its constructor."""
    require("hmmlearn")
    from hmmlearn import hmm

    if model.end is not None:
        lacks("hmmlearn", "end probabilities")
    kind, settings, fitted = _describe(model.emissions)
    peer = getattr(hmm, kind)(model.n_states, **{"init_params": "", **settings, **options})
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    for name, value in fitted.items():
        setattr(peer, name, np.array(value))
    peer._check()  # Sets n_features, as fit would.
    return peer


def _describe(emissions: hl.Emissions) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """hmmlearn's class, constructor arguments and fitted attributes."""
    match emissions:
        case hl.Categorical(probs=probs):
            return "CategoricalHMM", {"n_features": probs.shape[1]}, {"emissionprob_": probs}
        case hl.Poisson(rates=rates):
            return "PoissonHMM", {}, {"lambdas_": by_state(rates)}
        case hl.Gaussian(means=means, variances=variances):
            kind, covars = "diag", by_state(variances)
        case hl.MultivariateGaussian(means=means, covariances=covars):
            kind = "full"
        case _:
            lacks("hmmlearn", f"{type(emissions).__name__} emissions")
    return "GaussianHMM", {"covariance_type": kind, "covars_prior": 0}, {"means_": by_state(means), "covars_": covars}


def from_hmmlearn(peer: Any) -> hl.HMM:
    """A fitted hmmlearn estimator as an `HMM`."""
    require("hmmlearn")
    try:
        emissions = _emissions(peer)
        return hl.HMM(peer.startprob_, peer.transmat_, emissions)
    except AttributeError as error:
        raise hl.HMMError(f"model is not fitted: {error}") from None


def _emissions(peer: Any) -> hl.Emissions:
    from hmmlearn import hmm

    match peer:
        case hmm.CategoricalHMM():
            return hl.Categorical(peer.emissionprob_)
        case hmm.PoissonHMM():
            return hl.Poisson(peer.lambdas_)
        # The public covars_ has the wrong shape for spherical models.
        case hmm.GaussianHMM(covariance_type="diag"):
            return hl.Gaussian(peer.means_, peer._covars_)
        case hmm.GaussianHMM(covariance_type="full"):
            return hl.MultivariateGaussian(peer.means_, peer._covars_)
    raise hl.UnsupportedError(f"model is a {type(peer).__name__}, which has no counterpart in hmmlab")


class Hmmlearn(Adapter):
    library, module = "hmmlearn", "hmmlearn.hmm"

    def __init__(self, name: str, implementation: str) -> None:
        self.name, self.implementation = name, implementation

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_hmmlearn(foreign) if comes_from(self.library, foreign) else None

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        peer = to_hmmlearn(model, implementation=self.implementation)
        self._require_plain(operation, model, data)
        x, lengths = columns(data), data.lengths
        match operation:
            case "log_likelihoods":
                # The body of score, which itself gives only the sum and checks the model on every call.
                score, parts = getattr(peer, f"_score_{self.implementation}"), data.split(x)
                return Prepared(lambda: [score(part, compute_posteriors=False)[0] for part in parts], np.array)
            case "forward" | "backward" if self.implementation == "log":
                lattice, parts = 3 if operation == "forward" else 4, data.split(x)
                return Prepared(lambda: [peer._fit_log(part)[lattice] for part in parts], np.concatenate)
            case "posteriors":
                return Prepared(lambda: peer.predict_proba(x, lengths), np.asarray)
            case "viterbi":
                return Prepared(lambda: peer.predict(x, lengths), lambda states: (states, None))
            case "em_step":
                return Prepared(
                    lambda: _update(copy.copy(peer), x, lengths, updates),
                    lambda result: (result[0], self._updated(model, lambda: from_hmmlearn(result[1]))),
                )
        self._cannot(f"{operation} variables" if operation in ("forward", "backward") else operation)


def _update(peer: Any, x: Any, lengths: Any, updates: int) -> tuple[float, Any]:
    """The loop of `fit`, without the set-up that a whole fit pays only once."""
    for _ in range(updates):
        statistics, score = peer._do_estep(x, lengths)
        peer._do_mstep(statistics)
    return score, peer


LOG = Hmmlearn("hmmlearn", "log")
SCALING = Hmmlearn("hmmlearn-scaling", "scaling")
