"""dynamax, in float64 or in its default float32."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.backend import ModelObject, Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, columns, comes_from, lacking
from hmmlab_adapters.dynamax_models import Design, described, from_dynamax, shares_a_matrix
from hmmlab_adapters.dynamax_object import DynamaxObject, is_pair
from hmmlab_adapters.dynamax_tuned import jitted

HEADROOM_BITS = 16
"""How far the statistics of all copies of the data stay below overflow."""


@lru_cache(maxsize=64)
def _as_shipped(design: Design) -> dict[str, Any]:
    """By operation, a function of parameters and batches that makes dynamax's public calls, with its default priors."""
    import jax

    peer = design.build(flat=False)
    m_step = jax.jit(partial(_m_step_without_priors, peer))

    def each(method: Any) -> Any:
        batched = jax.jit(jax.vmap(method, (None, 0)))
        return lambda params, batches: [batched(params, batch) for batch in batches]

    e_steps = each(peer.e_step)

    def em_step(params: Any, batches: list[Any]) -> Any:
        results = e_steps(params, batches)
        statistics, score = jax.tree.map(lambda *parts: np.concatenate(parts).sum(axis=0, keepdims=True), *results)
        return score[0], m_step(params, statistics)

    return {
        "log_likelihoods": each(peer.marginal_log_prob),
        "posteriors": each(lambda params, x: peer.smoother(params, x).smoothed_probs),
        "viterbi": each(peer.most_likely_states),
        "em_step": em_step,
    }


def _m_step_without_priors(peer: Any, params: Any, statistics: Any) -> Any:
    """dynamax's own M-step, as if the data came so many times over that its priors do not show.

    It has no setting for maximum likelihood: flat priors give NaN as soon as a count is 0. The number of copies is a
    power of 2, which rounds nothing. A state without data gets the mode of the prior, as it does for any user.
    """
    import jax
    import jax.numpy as jnp
    from dynamax.parameters import ParameterProperties

    total = jnp.asarray(sum(abs(leaf).sum() for leaf in jax.tree.leaves(statistics)))
    copies = jnp.ldexp(jnp.ones_like(total), jnp.finfo(total.dtype).maxexp - HEADROOM_BITS - jnp.frexp(total)[1])
    free = jax.tree.map(lambda _: ParameterProperties(), params)

    def update(copies: Any) -> Any:
        return peer.m_step(params, free, jax.tree.map(lambda leaf: copies * leaf, statistics), (None, None, None))[0]

    # A value that halves when the data double is the prior's alone, on a count of 0.
    both = jax.vmap(update)(jnp.stack([copies, 2 * copies]))
    return jax.tree.map(lambda pair: jnp.where(pair[0] == 2 * pair[1], 0, pair[1]), both)


class Dynamax(Adapter):
    library, module = "dynamax", "dynamax.hidden_markov_model"

    def __init__(self, name: str, precision: str) -> None:
        self.name, self.precision = name, precision

    def wrap(self, foreign: Any) -> ModelObject | None:
        return DynamaxObject(*foreign) if is_pair(foreign) else None

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_dynamax(foreign) if comes_from(self.library, foreign) else None

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        return self._calls(operation, model, data, partial(jitted, updates=updates))

    def _public(self, operation: str, model: hl.HMM, data: Sequences) -> Prepared:
        return self._calls(operation, model, data, _as_shipped)

    def _calls(
        self, operation: str, model: hl.HMM, data: Sequences, functions: Callable[[Design], dict[str, Any]]
    ) -> Prepared:
        self.require()
        self._require_plain(operation, model, data)
        x, batches, n_trials = columns(data), Batches(data), None
        constraints = [name for name in ("tied", "spherical") if getattr(model.emissions, name, False)]
        if operation == "em_step" and constraints and not shares_a_matrix(model.emissions):
            raise lacking(self.name, f"the Baum-Welch update of {' and '.join(constraints)} variances in this family")
        if operation == "em_step" and isinstance(model.emissions, hl.Categorical) and model.emissions.alphabet.size < 2:
            raise lacking(self.name, "learning with one symbol: its Dirichlet prior needs two")
        if isinstance(model.emissions, hl.Multinomial):
            x, totals = x[:, None], np.unique(x.sum(axis=1))
            n_trials = int(totals[0]) if len(totals) == 1 else None
        readers: dict[str, Callable[[Any], Any]] = {
            "log_likelihoods": batches.per_sequence,
            "posteriors": batches.per_step,
            "viterbi": lambda paths: (batches.per_step(paths), None),
            "em_step": lambda result: (float(result[0]), self._updated(model, lambda: from_dynamax(result[1]))),
        }
        read = readers.get(operation) or self._cannot(f"{operation} variables")
        design, params = described(model, n_trials, str(self.precision))
        x64 = self.precision == "float64"
        import jax

        with jax.enable_x64(x64):
            compute = functions(design)[operation]
            arguments = jax.device_put((params, [x[steps] for steps in batches.steps]))

        def run() -> Any:
            with nullcontext() if jax.config.jax_enable_x64 == x64 else jax.enable_x64(x64):
                return jax.block_until_ready(compute(*arguments))

        return Prepared(run, read)


FLOAT64 = Dynamax("dynamax", "float64")
FLOAT32 = Dynamax("dynamax-float32", "float32")
