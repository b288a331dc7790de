"""A user's own dynamax model and its parameters as a backend."""

from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array
from hmmlab.backend import ModelObject
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import columns, comes_from, lacking, missing, parts
from hmmlab_adapters.dynamax_models import from_dynamax
from hmmlab_adapters.faithful import copied, held_to, probes, require_alike, require_sums, strip


def is_pair(foreign: object) -> bool:
    """Whether it is `(hmm, params)`."""
    return isinstance(foreign, tuple | list) and len(foreign) == 2 and all(comes_from("dynamax", x) for x in foreign)


class DynamaxObject(ModelObject):
    def __init__(self, peer: Any, params: Any) -> None:
        import jax

        super().__init__(peer, from_dynamax(params))
        # As NumPy arrays, which keep their type on the way to a process that has not enabled float64 yet.
        self.peer, self.params, self._x64 = copied(peer), jax.tree.map(np.array, params), jax.config.jax_enable_x64
        exact = self._x64 and all(leaf.dtype != np.float32 for leaf in jax.tree.leaves(self.params))
        precision = "float64" if exact else "float32"
        sums = {"initial.probs": self.params.initial[0], "transition_matrix": self.params.transitions[0]}
        if isinstance(parts(self.model.emissions)[0], hl.Categorical | hl.Multinomial | hl.GaussianMixture):
            sums[f"emissions.{params.emissions._fields[0]}"] = self.params.emissions[0]
        require_sums(sums, precision)
        self.precision = held_to(precision, sums)
        self.choices["em"] = 'its fit_em applies its priors; backends="dynamax" judges the update with flat ones'
        component, x = copied(peer.emission_component), self._shaped(probes(self.model.emissions))
        kind = next(kind for kind in type(component).__mro__ if kind.__module__.startswith("dynamax."))
        require_alike(
            lambda part: part._compute_conditional_logliks(params.emissions, x),
            component,
            strip(copied(component), kind),
            precision,
            "log density",
        )

    def _shaped(self, x: Array) -> Any:
        import jax

        whole = isinstance(parts(self.model.emissions)[0], hl.Categorical)
        return jax.numpy.asarray(x.astype(int if whole else float).reshape(len(x), *self.peer.emission_shape))

    def answer(self, operation: str, data: Sequences) -> Any:
        import jax

        if missing(self.model, data).any() or data.known is not None:
            raise lacking("dynamax", "missing observations or known states")
        with jax.enable_x64(self._x64):
            peer, params = copied(self.peer), jax.device_put(self.params)
            sequences = [self._shaped(x) for x in data.split(columns(data))]
            if operation == "log_likelihoods":
                return np.array([peer.marginal_log_prob(params, x) for x in sequences])
            if operation == "posteriors":
                return np.concatenate([peer.smoother(params, x).smoothed_probs for x in sequences])
            return np.concatenate([peer.most_likely_states(params, x) for x in sequences]), None
