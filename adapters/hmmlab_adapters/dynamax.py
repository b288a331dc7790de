"""dynamax, jitted, in float64 and with flat priors."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, by_state, columns, lacks

FLAT = 1 + 1e-15
"""A Dirichlet concentration of exactly 1 gives NaN as soon as a count is 0."""


class Family(NamedTuple):
    """An emission family in dynamax's terms."""

    kind: str
    settings: dict[str, float]
    parameters: dict[str, Floats]
    read: Callable[..., hl.Emissions]
    """Takes arrays in the order of `parameters`."""


def _family(emissions: hl.Emissions, width: int) -> Family:
    def priors(**values: float) -> dict[str, float]:
        return {"emission_dim": width} | {f"emission_prior_{name}": value for name, value in values.items()}

    match emissions:
        case hl.Categorical(probs=probs):
            settings = priors(concentration=FLAT) | {"num_classes": probs.shape[1]}
            return Family("CategoricalHMM", settings, {"probs": probs[:, None]}, lambda new: hl.Categorical(new[:, 0]))
        case hl.Poisson(rates=rates):
            return Family("PoissonHMM", priors(concentration=FLAT, rate=0.0), {"rates": by_state(rates)}, hl.Poisson)
        case hl.Gaussian(means=means, variances=variances):
            return Family(
                "DiagonalGaussianHMM",
                priors(mean_concentration=0.0, concentration=-1.5, scale=0.0),
                {"means": by_state(means), "scale_diags": np.sqrt(by_state(variances))},
                lambda centres, scales: hl.Gaussian(centres, scales**2),
            )
        case hl.MultivariateGaussian(means=means, covariances=covariances):
            settings = priors(concentration=0.0, scale=0.0, extra_df=-2.0 * width - 2)
            return Family("GaussianHMM", settings, {"means": means, "covs": covariances}, hl.MultivariateGaussian)
    lacks("dynamax", f"{type(emissions).__name__} emissions")


@lru_cache(maxsize=64)
def _jitted(kind: str, n_states: int, updates: int, **settings: float) -> dict[str, Any]:
    """Kept between calls, since dynamax's own `fit_em` compiles anew each time."""
    import jax
    from dynamax import hidden_markov_model
    from dynamax.parameters import ParameterProperties

    flat = {"initial_probs_concentration": FLAT, "transition_matrix_concentration": FLAT}
    peer = getattr(hidden_markov_model, kind)(n_states, **flat, **settings)

    def batched(method: Any) -> Any:
        def apply(params: Any, batch: Any) -> Any:
            if len(batch) == 1:  # A lone sequence is faster without vmap.
                return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], method(params, batch[0]))
            return jax.vmap(method, (None, 0))(params, batch)

        return apply

    def em_step(params: Any, batches: list[Any]) -> Any:
        results = [batched(peer.e_step)(params, batch) for batch in batches]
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
        getattr(module, f"Params{family.kind}Emissions")(**family.parameters),
    )


class Dynamax(Adapter):
    name = library = "dynamax"
    module = "dynamax.hidden_markov_model"

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        self.require()
        if model.end is not None:
            lacks(self.name, "end probabilities")
        x, batches = columns(data), Batches(data)
        family = _family(model.emissions, x.shape[1])
        self._require_plain(operation, model, data)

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
            compute = _jitted(family.kind, model.n_states, updates, **family.settings)[operation]
            arguments = jax.device_put((_params(model, family), [x[steps] for steps in batches.steps]))

        def run() -> Any:
            with jax.enable_x64(True):
                return jax.block_until_ready(compute(*arguments))

        return Prepared(run, read)


FLOAT64 = Dynamax()
