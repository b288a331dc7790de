"""hmmlearn, with its priors switched off."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, by_component, by_state, columns, comes_from, lacking, require


@contextmanager
def _quiet() -> Iterator[None]:
    """hmmlearn logs advice for every MultinomialHMM that is made, and for every fit to little data."""
    loggers, silence = [logging.getLogger(f"hmmlearn.{name}") for name in ("base", "hmm")], logging.Filter("nothing")
    for logger in loggers:
        logger.addFilter(silence)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(silence)


def to_hmmlearn(model: hl.HMM, **options: Any) -> Any:
    """An estimator that holds `model`, and whose `fit` goes on from it. `options` go to its constructor."""
    require("hmmlearn")
    from hmmlearn import hmm

    if model.end is not None:
        raise lacking("hmmlearn", "end probabilities")
    kind, settings, fitted = _describe(model.emissions)
    with _quiet():
        peer = getattr(hmm, kind)(model.n_states, **{"init_params": "", **settings, **options})
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    for name, value in fitted.items():
        setattr(peer, name, np.array(value))
    peer.n_features = settings.get("n_features", model.emissions.n_features)
    return peer


def _describe(emissions: hl.Emissions) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """hmmlearn's class, constructor arguments and fitted attributes."""
    match emissions:
        case hl.Categorical(probs=probs):
            return "CategoricalHMM", {"n_features": probs.shape[1]}, {"emissionprob_": probs}
        case hl.Multinomial(probs=probs, n_trials=n_trials):
            return "MultinomialHMM", {"n_trials": n_trials}, {"emissionprob_": probs}
        case hl.Poisson(rates=rates):
            return "PoissonHMM", {}, {"lambdas_": by_state(rates)}
        case hl.Gaussian() | hl.MultivariateGaussian():
            means = by_state(emissions.means)
            kind, covars = _covariances(emissions, means.shape)
            return "GaussianHMM", {"covariance_type": kind, "covars_prior": 0}, {"means_": means, "covars_": covars}
        case hl.GaussianMixture(weights=weights):
            means = by_component(emissions.means)
            kind, covars = _covariances(emissions, means.shape)
            settings = {"n_mix": weights.shape[1], "covariance_type": kind}
            return "GMMHMM", settings, {"weights_": weights, "means_": means, "covars_": covars}
    raise lacking("hmmlearn", f"{type(emissions).__name__} emissions")


def _covariances(emissions: Any, shape: tuple[int, ...]) -> tuple[str, Floats]:
    """hmmlearn's `covariance_type` and `covars_`, for means of `shape`. It ties only full matrices."""
    if (matrices := getattr(emissions, "covariances", None)) is not None:
        return ("tied", matrices[..., 0, :, :]) if emissions.tied else ("full", matrices)
    variances = emissions.variances.reshape(shape)
    if emissions.tied and shape[-1] == 1:
        return "tied", variances[..., :1, :]
    return ("spherical", variances[..., 0]) if emissions.spherical else ("diag", variances)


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
        case hmm.MultinomialHMM():
            trials = set(np.ravel(peer.n_trials).tolist())  # None, a number, or one for each step of the last fit.
            return hl.Multinomial(peer.emissionprob_, trials.pop() if len(trials) == 1 else None)
        case hmm.GaussianHMM():  # Its public covars_ has the wrong shape after a spherical fit.
            spread = _spread(peer.covariance_type, peer._covars_, np.shape(peer.means_))
            return (hl.Gaussian if "variances" in spread else hl.MultivariateGaussian)(peer.means_, **spread)
        case hmm.GMMHMM():
            spread = _spread(peer.covariance_type, peer.covars_, np.shape(peer.means_))
            return hl.GaussianMixture(peer.weights_, peer.means_, **spread)
    raise hl.UnsupportedError(f"model is a {type(peer).__name__}, which has no counterpart in hmmlab")


def _spread(kind: str, covars: Floats, shape: tuple[int, ...]) -> dict[str, Any]:
    """The inverse of `_covariances`, as keywords for our families."""
    match kind:
        case "spherical":
            return {"variances": np.broadcast_to(np.reshape(covars, (*shape[:-1], -1)), shape), "spherical": True}
        case "tied":
            return {"covariances": np.broadcast_to(np.expand_dims(covars, -3), (*shape, shape[-1])), "tied": True}
    return {"variances" if kind == "diag" else "covariances": covars}


class Hmmlearn(Adapter):
    library, module = "hmmlearn", "hmmlearn.hmm"

    def __init__(self, name: str, implementation: str) -> None:
        self.name, self.implementation = name, implementation

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_hmmlearn(foreign) if comes_from(self.library, foreign) else None

    def log_likelihoods(self, model: hl.HMM, data: Sequences) -> Floats:
        peer, x = self._converted("log_likelihoods", model, data)
        with np.errstate(all="ignore"):
            return np.array([peer.score(part) for part in data.split(x)])

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        """The prepared log-likelihoods are one number, their sum, since that is all that one call of `score` gives."""
        (peer, x), lengths = self._converted(operation, model, data, updates), data.lengths
        match operation:
            case "log_likelihoods":
                return Prepared(lambda: peer.score(x, lengths), np.atleast_1d)
            case "forward" | "backward" if self.implementation == "log":  # No public method returns them.
                peer._check()
                lattice, parts = 3 if operation == "forward" else 4, data.split(x)
                return Prepared(lambda: [peer._fit_log(part)[lattice] for part in parts], np.concatenate)
            case "posteriors":
                return Prepared(lambda: peer.predict_proba(x, lengths), np.asarray)
            case "viterbi":
                return Prepared(lambda: peer.predict(x, lengths), lambda states: (states, None))
            case "em_step":
                self._require_textbook_update(model.emissions)
                return Prepared(
                    lambda: _fitted(copy.copy(peer), x, lengths),
                    lambda new: (new.monitor_.history[-1], self._updated(model, lambda: from_hmmlearn(new))),
                )
        raise lacking(self.name, f"{operation} variables")

    def _converted(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> tuple[Any, Array]:
        peer, x = to_hmmlearn(model, implementation=self.implementation, n_iter=updates, tol=-np.inf), columns(data)
        self._require_plain(operation, model, data)
        if isinstance(model.emissions, hl.Multinomial):
            x = x.astype(np.intp)
            peer.n_trials = x.sum(axis=1)
        return peer, x

    def _require_textbook_update(self, emissions: hl.Emissions) -> None:
        if isinstance(emissions, hl.GaussianMixture):
            raise lacking(self.name, "the Baum-Welch update of a mixture: it centres covariances on the previous means")
        if isinstance(emissions, hl.Gaussian) and emissions.tied and emissions.n_features > 1:
            raise lacking(self.name, "learning tied variances of independent features")


def _fitted(peer: Any, x: Array, lengths: Ints) -> Any:
    with _quiet():
        return peer.fit(x, lengths)


LOG = Hmmlearn("hmmlearn", "log")
SCALING = Hmmlearn("hmmlearn-scaling", "scaling")
