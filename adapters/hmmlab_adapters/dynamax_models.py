"""Models to and from dynamax."""

import sys
from typing import Any, NamedTuple

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab_adapters.base import by_component, by_state, comes_from, lacking, require

Settings = tuple[tuple[str, float], ...]


class Design(NamedTuple):
    """All of a dynamax model but its parameters. Equal designs share their compiled code."""

    kind: str
    n_states: int
    sizes: Settings
    flat_priors: Settings

    def build(self, flat: bool) -> Any:
        """With flat priors, or with dynamax's default ones."""
        from dynamax import hidden_markov_model

        priors = dict(self.flat_priors) if flat else {}
        return getattr(hidden_markov_model, self.kind)(self.n_states, **dict(self.sizes), **priors)


def to_dynamax(model: hl.HMM) -> tuple[Any, Any]:
    """A dynamax model with flat priors, and its parameters. They stay float64 only with `jax_enable_x64` on."""
    design, params = described(model, getattr(model.emissions, "n_trials", None), "float64")
    import jax

    return design.build(flat=True), jax.device_put(params)


def described(model: hl.HMM, n_trials: int | None, precision: str) -> tuple[Design, Any]:
    """The parameters are built directly, since `initialize` would sample the priors."""
    require("dynamax")
    if model.end is not None:
        raise lacking("dynamax", "end probabilities")
    flat = 1 + 5 * float(np.finfo(precision).eps)  # A concentration of exactly 1 gives NaN as soon as a count is 0.
    kind, sizes, priors, arrays = _family(model.emissions, n_trials, flat)
    from dynamax import hidden_markov_model

    module = sys.modules[getattr(hidden_markov_model, kind).__module__]
    params = getattr(module, f"Params{kind}")(
        module.ParamsStandardHMMInitialState(model.start),
        module.ParamsStandardHMMTransitions(model.transitions),
        getattr(module, f"Params{kind}Emissions")(*arrays),
    )
    sizes = {"emission_dim": model.emissions.n_features} | sizes
    priors |= {"initial_probs_concentration": flat, "transition_matrix_concentration": flat}
    return Design(kind, model.n_states, tuple(sizes.items()), tuple(priors.items())), params


def _priors(**values: float) -> dict[str, float]:
    return {f"emission_prior_{name}": value for name, value in values.items()}


def _family(
    emissions: hl.Emissions, n_trials: int | None, flat: float
) -> tuple[str, dict[str, int], dict[str, float], list[Floats]]:
    """dynamax's class, its sizes, its flat priors and its parameters.

    Each Gaussian prior is the improper one under which the posterior mode is the maximum likelihood estimate.
    """
    flat_df = -2.0 * emissions.n_features - 2
    match emissions:
        case hl.Categorical(probs=probs):
            return "CategoricalHMM", {"num_classes": probs.shape[1]}, _priors(concentration=flat), [probs[:, None]]
        case hl.Multinomial(probs=probs):
            if n_trials is None:
                raise lacking("dynamax", "a number of trials that varies")
            sizes = {"emission_dim": 1, "num_classes": probs.shape[1], "num_trials": n_trials}
            return "MultinomialHMM", sizes, _priors(concentration=flat), [probs[:, None]]
        case hl.Bernoulli(probs=probs):
            return "BernoulliHMM", {}, _priors(concentration0=flat, concentration1=flat), [by_state(probs)]
        case hl.Poisson(rates=rates):
            return "PoissonHMM", {}, _priors(concentration=flat, rate=0.0), [by_state(rates)]
        case hl.Gaussian() | hl.MultivariateGaussian() if shares_a_matrix(emissions):
            means, spreads = emissions.parameters().values()
            priors = _priors(concentration=0.0, scale=0.0, extra_df=flat_df + 1 - len(means))
            return "SharedCovarianceGaussianHMM", {}, priors, [by_state(means), np.atleast_2d(spreads[0])]
        case hl.Gaussian(means=means, variances=variances):
            priors = _priors(mean_concentration=0.0, concentration=-1.5, scale=0.0)
            return "DiagonalGaussianHMM", {}, priors, [by_state(means), np.sqrt(by_state(variances))]
        case hl.MultivariateGaussian(means=means, covariances=covariances):
            return "GaussianHMM", {}, _priors(concentration=0.0, scale=0.0, extra_df=flat_df), [means, covariances]
        case hl.GaussianMixture():
            weights, means, spreads = emissions.parameters().values()
            sizes = {"num_components": weights.shape[1]}
            priors = _priors(mean_concentration=0.0, scale=0.0) | {"emission_weights_concentration": flat}
            if emissions.covariances is not None:
                return "GaussianMixtureHMM", sizes, priors | _priors(extra_df=flat_df), [weights, means, spreads]
            arrays = [weights, by_component(means), np.sqrt(by_component(spreads))]
            return "DiagonalGaussianMixtureHMM", sizes, priors | _priors(shape=-1.5), arrays
    raise lacking("dynamax", f"{type(emissions).__name__} emissions")


def shares_a_matrix(emissions: hl.Emissions) -> bool:
    if isinstance(emissions, hl.Gaussian):
        return emissions.tied and emissions.n_features == 1
    return isinstance(emissions, hl.MultivariateGaussian) and emissions.tied


def from_dynamax(params: Any) -> hl.HMM:
    """The parameters of a dynamax model, as its `initialize` and `fit_em` return them, as an `HMM`."""
    if not (comes_from("dynamax", params) and hasattr(params, "emissions")):
        raise hl.HMMError(f"model must be the parameters of a dynamax HMM, not {type(params).__name__}")
    (start,), (transitions,), arrays = ([np.asarray(leaf, np.float64) for leaf in part] for part in params)
    return hl.HMM(start, transitions, _emissions(type(params).__name__.removeprefix("Params"), arrays))


def _emissions(kind: str, arrays: list[Floats]) -> hl.Emissions:
    match kind, arrays:
        case "CategoricalHMM" | "MultinomialHMM", [probs]:
            family = hl.Categorical if kind == "CategoricalHMM" else hl.Multinomial
            features = [family(feature) for feature in probs.swapaxes(0, 1)]
            return hl.Product(features) if len(features) > 1 else features[0]
        case "BernoulliHMM", [probs]:
            return hl.Bernoulli(probs)
        case "PoissonHMM", [rates]:
            return hl.Poisson(rates)
        case "DiagonalGaussianHMM" | "SphericalGaussianHMM", [means, scales]:
            return hl.Gaussian(means, scales**2, spherical=kind == "SphericalGaussianHMM")
        case "GaussianHMM" | "SharedCovarianceGaussianHMM", [means, covariances]:
            return hl.MultivariateGaussian(means, covariances, tied=kind != "GaussianHMM")
        case "GaussianMixtureHMM", [weights, means, covariances]:
            return hl.GaussianMixture(weights, means, covariances=covariances)
        case "DiagonalGaussianMixtureHMM", [weights, means, scales]:
            return hl.GaussianMixture(weights, means, scales**2)
    raise hl.UnsupportedError(f"model is a {kind}, which has no counterpart in hmmlab")
