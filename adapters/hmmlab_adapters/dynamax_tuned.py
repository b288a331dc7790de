"""dynamax as fast as we can make it, with two private parts replaced. For timing only: no verdict comes from here."""

from functools import lru_cache
from typing import Any
from unittest.mock import patch

from hmmlab_adapters.dynamax_models import Design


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
def jitted(design: Design, updates: int) -> dict[str, Any]:
    """By operation, a function of parameters and batches. Kept, since dynamax's `fit_em` compiles anew each time."""
    import jax
    from dynamax.parameters import ParameterProperties

    peer = design.build(flat=True)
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
