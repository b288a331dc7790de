"""dynamax, jitted, in float64 and with flat priors."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any
from unittest.mock import patch

import numpy as np

import hmmlab as hl
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, columns, comes_from, lacking
from hmmlab_adapters.dynamax_models import Design, described, from_dynamax, shares_a_matrix


def _look_symbols_up(component: Any) -> None:
    """dynamax's categorical emissions build one-hot arrays over all symbols. Indexing gives the same, much sooner."""
    import jax

    def table(params: Any, x: Any, inputs: None = None) -> Any:
        return jax.numpy.log(params.probs[:, 0]).T[x[:, 0]]

    component._compute_conditional_logliks = table
    component.collect_suff_stats = lambda params, posterior, x, inputs: (posterior.smoothed_probs, x[:, 0])


def _counted(statistics: Any, n_symbols: int) -> Any:
    """What the look-up collected from all batches, as the statistics of one sequence."""
    import jax

    start, moves, (posteriors, symbols) = statistics
    counts = jax.ops.segment_sum(posteriors.reshape(symbols.size, -1), symbols.ravel(), n_symbols)
    return start, moves, {"sum_x": counts.T[None, :, None]}


@lru_cache(maxsize=64)
def _jitted(design: Design, updates: int) -> dict[str, Any]:
    """Kept between calls, since dynamax's own `fit_em` compiles anew each time."""
    import jax
    from dynamax.parameters import ParameterProperties

    peer = design.build()
    if categorical := design.kind == "CategoricalHMM":
        _look_symbols_up(peer.emission_component)

    def batched(method: Any) -> Any:
        # For dynamax's own `A.T @ probs`, XLA transposes the matrix at every step: most of the time on many states.
        @patch("dynamax.hidden_markov_model.inference._predict", lambda probs, moves: probs @ moves)
        def apply(params: Any, batch: Any) -> Any:
            if len(batch) == 1:  # A lone sequence is faster without vmap.
                return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], method(params, batch[0]))
            return jax.vmap(method, (None, 0))(params, batch)

        return apply

    def em_step(params: Any, batches: list[Any]) -> Any:
        results = [batched(peer.e_step)(params, batch) for batch in batches]
        if categorical:
            results = [((*chain, [jax.lax.collapse(a, 0, 2) for a in steps]), s) for (*chain, steps), s in results]
        statistics, scores = jax.tree.map(lambda *parts: jax.numpy.concatenate(parts), *results)
        statistics = _counted(statistics, peer.emission_component.num_classes) if categorical else statistics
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


class Dynamax(Adapter):
    name = library = "dynamax"
    module = "dynamax.hidden_markov_model"

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_dynamax(foreign) if comes_from(self.library, foreign) else None

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        self.require()
        self._require_plain(operation, model, data)
        x, batches, n_trials = columns(data), Batches(data), None
        constraints = [name for name in ("tied", "spherical") if getattr(model.emissions, name, False)]
        if operation == "em_step" and constraints and not shares_a_matrix(model.emissions):
            raise lacking(self.name, f"the Baum-Welch update of {' and '.join(constraints)} variances in this family")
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
        design, params = described(model, n_trials)
        import jax

        with jax.enable_x64(True):
            compute = _jitted(design, updates)[operation]
            arguments = jax.device_put((params, [x[steps] for steps in batches.steps]))

        def run() -> Any:
            with nullcontext() if jax.config.jax_enable_x64 else jax.enable_x64(True):
                return jax.block_until_ready(compute(*arguments))

        return Prepared(run, read)


FLOAT64 = Dynamax()
