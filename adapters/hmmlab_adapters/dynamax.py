"""dynamax, jitted, in float64 and with flat priors."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, by_component, by_state, columns, lacks

FLAT = 1 + 1e-15
"""A Dirichlet concentration of exactly 1 gives NaN as soon as a count is 0."""


class Family(NamedTuple):
    """An emission family in dynamax's terms."""

    kind: str
    settings: dict[str, float]
    parameters: list[Floats]
    read: Callable[..., hl.Emissions]
    """Takes arrays like `parameters`."""


def _priors(**values: float) -> dict[str, float]:
    return {f"emission_prior_{name}": value for name, value in values.items()}


def _family(emissions: hl.Emissions, x: Array) -> Family:
    """Each Gaussian prior is the improper one under which the posterior mode is the maximum likelihood estimate."""
    flat_df = -2.0 * x.shape[1] - 2
    match emissions:
        case hl.Categorical(probs=probs):
            settings = _priors(concentration=FLAT) | {"num_classes": probs.shape[1]}
            return Family("CategoricalHMM", settings, [probs[:, None]], lambda new: hl.Categorical(new[:, 0]))
        case hl.Multinomial(probs=probs):
            if np.ptp(totals := x.sum(axis=1)) > 0:
                lacks("dynamax", "a number of trials that varies")
            settings = _priors(concentration=FLAT) | {"num_classes": probs.shape[1], "num_trials": totals[0]}
            return Family("MultinomialHMM", settings, [probs[:, None]], lambda new: hl.Multinomial(new[:, 0]))
        case hl.Bernoulli(probs=probs):
            settings = _priors(concentration0=FLAT, concentration1=FLAT)
            return Family("BernoulliHMM", settings, [by_state(probs)], hl.Bernoulli)
        case hl.Poisson(rates=rates):
            return Family("PoissonHMM", _priors(concentration=FLAT, rate=0.0), [by_state(rates)], hl.Poisson)
        case hl.Gaussian() | hl.MultivariateGaussian() if _shares_a_matrix(emissions):
            means, spreads = emissions.parameters().values()
            return Family(
                "SharedCovarianceGaussianHMM",
                _priors(concentration=0.0, scale=0.0, extra_df=flat_df + 1 - len(means)),
                [by_state(means), np.atleast_2d(spreads[0])],
                lambda centres, matrix: hl.MultivariateGaussian(centres, [matrix] * len(centres)),
            )
        case hl.Gaussian(means=means, variances=variances):
            return Family(
                "DiagonalGaussianHMM",
                _priors(mean_concentration=0.0, concentration=-1.5, scale=0.0),
                [by_state(means), np.sqrt(by_state(variances))],
                lambda centres, scales: hl.Gaussian(centres, scales**2),
            )
        case hl.MultivariateGaussian(means=means, covariances=covariances):
            settings = _priors(concentration=0.0, scale=0.0, extra_df=flat_df)
            return Family("GaussianHMM", settings, [means, covariances], hl.MultivariateGaussian)
        case hl.GaussianMixture():
            weights, means, spreads = emissions.parameters().values()
            settings = _priors(mean_concentration=0.0, scale=0.0)
            settings |= {"num_components": weights.shape[1], "emission_weights_concentration": FLAT}
            if emissions.covariances is not None:
                return Family(
                    "GaussianMixtureHMM",
                    settings | _priors(extra_df=flat_df),
                    [weights, means, spreads],
                    lambda shares, centres, matrices: hl.GaussianMixture(shares, centres, covariances=matrices),
                )
            return Family(
                "DiagonalGaussianMixtureHMM",
                settings | _priors(shape=-1.5),
                [weights, by_component(means), np.sqrt(by_component(spreads))],
                lambda shares, centres, scales: hl.GaussianMixture(shares, centres, scales**2),
            )
    lacks("dynamax", f"{type(emissions).__name__} emissions")


def _shares_a_matrix(emissions: hl.Emissions) -> bool:
    if isinstance(emissions, hl.Gaussian):
        return emissions.tied and emissions.n_features == 1
    return isinstance(emissions, hl.MultivariateGaussian) and emissions.tied


def _look_symbols_up(component: Any) -> None:
    """dynamax's categorical emissions build one-hot arrays over all symbols. Indexing gives the same, much sooner."""
    import jax

    def table(params: Any, x: Any, inputs: None = None) -> Any:
        return jax.numpy.log(params.probs[:, 0]).T[x[:, 0]]

    component._compute_conditional_logliks = table
    component.collect_suff_stats = lambda params, posterior, x, inputs: (posterior.smoothed_probs, x[:, 0])


def _counted(statistics: Any, n_symbols: int) -> Any:
    """What the look-up collected from one batch, as the statistics of one sequence."""
    import jax

    start, moves, (posteriors, symbols) = statistics
    counts = jax.ops.segment_sum(posteriors.reshape(symbols.size, -1), symbols.ravel(), n_symbols)
    return start, moves, {"sum_x": counts.T[None, :, None]}


@lru_cache(maxsize=64)
def _jitted(kind: str, n_states: int, updates: int, **settings: float) -> dict[str, Any]:
    """Kept between calls, since dynamax's own `fit_em` compiles anew each time."""
    import jax
    from dynamax import hidden_markov_model
    from dynamax.parameters import ParameterProperties

    flat = {"initial_probs_concentration": FLAT, "transition_matrix_concentration": FLAT}
    peer = getattr(hidden_markov_model, kind)(n_states, **flat, **settings)
    if categorical := kind == "CategoricalHMM":
        _look_symbols_up(peer.emission_component)

    def batched(method: Any) -> Any:
        def apply(params: Any, batch: Any) -> Any:
            if len(batch) == 1:  # A lone sequence is faster without vmap.
                return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], method(params, batch[0]))
            return jax.vmap(method, (None, 0))(params, batch)

        return apply

    def em_step(params: Any, batches: list[Any]) -> Any:
        results = [batched(peer.e_step)(params, batch) for batch in batches]
        if categorical:
            results = [(_counted(found, int(settings["num_classes"])), scores) for found, scores in results]
        statistics, scores = jax.tree.map(lambda *parts: jax.numpy.concatenate(parts), *results)
        free = jax.tree.map(lambda _: ParameterProperties(), params)
        return scores.sum(), peer.m_step(params, free, statistics, (None, None, None))[0]

    def em_steps(params: Any, batches: list[Any]) -> Any:
        return jax.lax.fori_loop(0, updates, lambda _, last: em_step(last[1], batches), (0.0, params))

    def each(method: Any) -> Any:
        return jax.jit(lambda params, batches: [batched(method)(params, batch) for batch in batches])

    return {
        "log_likelihoods": each(peer.marginal_log_prob),
        "posteriors": each(lambda params, x: peer.smoother(params, x).smoothed_probs),
        "viterbi": each(peer.most_likely_states),
        "em_step": jax.jit(em_steps),
    }


def _params(model: hl.HMM, family: Family) -> Any:
    """Built directly, since `initialize` would sample the priors."""
    from dynamax import hidden_markov_model

    module = sys.modules[getattr(hidden_markov_model, family.kind).__module__]
    return getattr(module, f"Params{family.kind}")(
        module.ParamsStandardHMMInitialState(model.start),
        module.ParamsStandardHMMTransitions(model.transitions),
        getattr(module, f"Params{family.kind}Emissions")(*family.parameters),
    )


class Dynamax(Adapter):
    name = library = "dynamax"
    module = "dynamax.hidden_markov_model"

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        self.require()
        if model.end is not None:
            lacks(self.name, "end probabilities")
        x, batches = columns(data), Batches(data)
        self._require_plain(operation, model, data)
        family = _family(model.emissions, x)
        constraints = [name for name in ("tied", "spherical") if getattr(model.emissions, name, False)]
        if operation == "em_step" and constraints and not _shares_a_matrix(model.emissions):
            lacks(self.name, f"the Baum-Welch update of {' and '.join(constraints)} variances in this family")
        x = x[:, None] if family.kind == "MultinomialHMM" else x

        def read_update(result: Any) -> tuple[float, hl.HMM]:
            score, ((start,), (transitions,), emissions) = jax.device_get(result)
            return float(score), self._updated(model, lambda: hl.HMM(start, transitions, family.read(*emissions)))

        readers: dict[str, Callable[[Any], Any]] = {
            "log_likelihoods": batches.per_sequence,
            "posteriors": batches.per_step,
            "viterbi": lambda paths: (batches.per_step(paths), None),
            "em_step": read_update,
        }
        read = readers.get(operation) or self._cannot(f"{operation} variables")
        import jax

        with jax.enable_x64(True):
            compute = _jitted(family.kind, model.n_states, updates, emission_dim=x.shape[1], **family.settings)[
                operation
            ]
            arguments = jax.device_put((_params(model, family), [x[steps] for steps in batches.steps]))

        def run() -> Any:
            with jax.enable_x64(True):
                return jax.block_until_ready(compute(*arguments))

        return Prepared(run, read)


FLOAT64 = Dynamax()
