"""Models to and from hmmlearn."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from operator import methodcaller
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab_adapters.base import by_component, by_state, lacking, require
from hmmlab_adapters.faithful import OTHER_DENSITY, OTHER_SCORE, copied, probes, require_alike, require_sums, strip


@contextmanager
def quiet() -> Iterator[None]:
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
    with quiet():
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
    """A fitted hmmlearn estimator as an `HMM` that scores as it does. Refused if there is none."""
    model = read(peer)
    x, plain = probes(model.emissions)[:16], strip(copied(peer), _kind(peer))
    require_alike(lambda each: each.score(x), copied(peer), plain, precision_of(peer), "score", OTHER_SCORE)
    return model


def read(peer: Any) -> hl.HMM:
    """The model that the estimator's parameters and densities define, whatever its other methods make of them."""
    require("hmmlearn")
    kind = _kind(peer)
    try:
        require_sums(probabilities(peer), precision_of(peer))
        model = hl.HMM(peer.startprob_, peer.transmat_, _emissions(peer, kind.__name__.removeprefix("Variational")))
    except AttributeError as error:
        raise hl.HMMError(f"model is not fitted: {error}") from None
    x, own, plain = probes(model.emissions), copied(peer), strip(copied(peer), kind)
    for method, what in {"_compute_log_likelihood": "log density", "_compute_likelihood": "density"}.items():
        require_alike(methodcaller(method, x), own, plain, precision_of(peer), what)
    return model


def probabilities(peer: Any) -> dict[str, Any]:
    """Its arrays that must sum to 1."""
    names = "startprob_", "transmat_", "emissionprob_", "weights_"
    return {name: getattr(peer, name) for name in names if hasattr(peer, name)}


def precision_of(peer: Any) -> str:
    arrays = [value for name, value in vars(peer).items() if name.endswith("_") and isinstance(value, np.ndarray)]
    return "float32" if any(array.dtype == np.float32 for array in arrays) else "float64"


def _kind(peer: Any) -> type:
    """The class of hmmlearn's whose parameters it has."""
    from hmmlearn import hmm, vhmm

    kinds = [getattr(hmm, name) for name in hmm.__all__] + [vhmm.VariationalCategoricalHMM, vhmm.VariationalGaussianHMM]
    for kind in type(peer).__mro__:
        if kind in kinds:
            return kind
    raise hl.UnsupportedError(f"model is a {type(peer).__name__}, which has no counterpart in hmmlab; {OTHER_DENSITY}")


def _emissions(peer: Any, kind: str) -> hl.Emissions:
    match kind:
        case "CategoricalHMM":
            return hl.Categorical(peer.emissionprob_)
        case "PoissonHMM":
            return hl.Poisson(peer.lambdas_)
        case "MultinomialHMM":
            trials = set(np.ravel(peer.n_trials).tolist())  # None, a number, or one for each step of the last fit.
            return hl.Multinomial(peer.emissionprob_, trials.pop() if len(trials) == 1 else None)
        case "GaussianHMM":  # Its public covars_ has the wrong shape after a spherical fit.
            spread = _spread(peer.covariance_type, peer._covars_, np.shape(peer.means_))
            return (hl.Gaussian if "variances" in spread else hl.MultivariateGaussian)(peer.means_, **spread)
    spread = _spread(peer.covariance_type, peer.covars_, np.shape(peer.means_))
    return hl.GaussianMixture(peer.weights_, peer.means_, **spread)


def _spread(kind: str, covars: Floats, shape: tuple[int, ...]) -> dict[str, Any]:
    """The inverse of `_covariances`, as keywords for our families."""
    match kind:
        case "spherical":
            return {"variances": np.broadcast_to(np.reshape(covars, (*shape[:-1], -1)), shape), "spherical": True}
        case "tied":
            return {"covariances": np.broadcast_to(np.expand_dims(covars, -3), (*shape, shape[-1])), "tied": True}
    return {"variances" if kind == "diag" else "covariances": covars}
