"""pomegranate's DenseHMM, with its end probabilities made neutral where the model has none."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Mask
from hmmlab.backend import ModelObject, Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, columns, comes_from, lacking, missing, parts
from hmmlab_adapters.pomegranate_models import from_pomegranate, precision, tensor, to_pomegranate
from hmmlab_adapters.pomegranate_object import PomegranateObject

THREADED_VALUES = 2**15
"""With fewer values in a step, torch's threads gain nothing, and on a busy machine they wait long for each other."""
BERNOULLI_MARGIN = float(np.finfo(np.float32).eps)


class Pomegranate(Adapter):
    library, module = "pomegranate", "pomegranate.hmm"

    def __init__(self, name: str, dtype: str) -> None:
        self.name, self.dtype, self.precision = name, dtype, dtype

    def wrap(self, foreign: Any) -> ModelObject | None:
        return PomegranateObject(foreign, self._inputs) if comes_from(self.library, foreign) else None

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_pomegranate(foreign) if comes_from(self.library, foreign) else None

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        if operation == "em_step" and data.lengths.min() == 1:
            raise lacking(self.name, "learning from a sequence of one step")
        return self._calls(operation, model, data, updates, timed=True)

    def _public(self, operation: str, model: hl.HMM, data: Sequences) -> Prepared:
        return self._calls(operation, model, data, 1, timed=False)

    def _calls(self, operation: str, model: hl.HMM, data: Sequences, updates: int, timed: bool) -> Prepared:
        self._require_accepted(model.emissions)
        batches, absent = Batches(data), missing(model, data)
        wide = max(map(len, batches.members)) * model.n_states**2 >= THREADED_VALUES
        tuned = partial(_tuned, self.dtype, bool(absent.any()), wide)
        with tuned():
            peer = to_pomegranate(model, self.dtype, check_data=False)
            inputs = self._inputs(model, data, batches, absent)
            if operation == "em_step":
                work, read = self._prepare_update(peer, inputs, model, data, batches, updates)
                work = _repeatable(peer, work) if timed else work
            else:
                compute, read = {
                    "log_likelihoods": (peer.log_probability, batches.per_sequence),
                    "forward": (peer.forward, batches.per_step),
                    "backward": (peer.backward, batches.per_step),
                    "posteriors": (partial(_posteriors, peer) if timed else peer.predict_proba, batches.per_step),
                    "viterbi": (peer.viterbi, lambda paths: (batches.per_step(paths), None)),
                }.get(operation) or self._cannot(operation)

        def run() -> Any:
            with tuned():
                return work() if operation == "em_step" else [compute(**batch) for batch in inputs]

        return Prepared(run, read)

    def _require_accepted(self, emissions: hl.Emissions) -> None:
        """Its constructor checks this in either precision, and says so."""
        for probs in (part.probs.astype(self.dtype) for part in parts(emissions) if isinstance(part, hl.Bernoulli)):
            if probs.min() < BERNOULLI_MARGIN or probs.max() > 1 - BERNOULLI_MARGIN:
                raise lacking(self.name, f"Bernoulli probabilities within {BERNOULLI_MARGIN:.1e} of 0 or 1")

    def _inputs(self, model: hl.HMM, data: Sequences, batches: Batches, absent: Mask) -> list[dict[str, Any]]:
        """The keyword arguments for each batch."""
        from torch.masked import MaskedTensor

        if absent.any() and not _takes_masks(model.emissions):
            raise lacking(self.name, f"missing observations with these {type(model.emissions).__name__} emissions")
        x, count = np.where(absent, 0, columns(data)), model.n_states
        inputs = [{"X": tensor(x[steps])} for steps in batches.steps]
        for batch, steps in zip(inputs, batches.steps):
            if absent[steps].any():
                batch["X"] = MaskedTensor(batch["X"], tensor(~absent[steps]))
            if data.known is not None:  # Priors multiply emissions, so a row of ones says nothing.
                batch["priors"] = tensor(np.vstack([np.eye(count), np.ones(count)])[data.known[steps]])
        return inputs

    def _prepare_update(
        self, peer: Any, inputs: list[dict[str, Any]], model: hl.HMM, data: Sequences, batches: Batches, updates: int
    ) -> Prepared:
        if any(getattr(part, "tied", False) for part in parts(model.emissions)):
            raise lacking(self.name, "learning tied variances")
        if any(getattr(part, "spherical", False) for part in parts(model.emissions)) and missing(model, data).any():
            raise lacking(self.name, "learning spherical variances with gaps: it weights all features equally")
        weights = [None if data.weights is None else tensor(data.weights[group]) for group in batches.members]

        def run() -> list[Any]:
            for _ in range(updates):
                scores = [peer.summarize(**batch, sample_weight=weight) for batch, weight in zip(inputs, weights)]
                before = peer.edges.clone()
                peer.from_summaries()
                if model.end is None:
                    _drop_ends(peer, before)
            return scores

        def read(scores: list[Any]) -> tuple[float, hl.HMM]:
            score = data.total(batches.per_sequence(scores).astype(np.float64))
            return score, self._updated(model, lambda: from_pomegranate(peer))

        return Prepared(run, read)


def _drop_ends(peer: Any, before: Any) -> None:
    """It always learns end probabilities, out of each row's mass: condition the rows on going on.

    A state that only ever ends a sequence is valid in its terms, and says nothing of its row, which stays as `before`.
    """
    going_on = peer.edges.logsumexp(dim=1, keepdim=True)
    peer.edges.copy_(before.where(going_on.isneginf(), peer.edges - going_on))
    peer.ends.zero_()


def _takes_masks(emissions: hl.Emissions) -> bool:
    if isinstance(emissions, hl.Product):
        return all(isinstance(part, hl.Gaussian | hl.Poisson) for part in emissions.parts)
    if isinstance(emissions, hl.GaussianMixture):
        return emissions.covariances is None
    return isinstance(emissions, hl.Categorical | hl.Gaussian | hl.Poisson)


@contextmanager
def _tuned(dtype: str, masked: bool, wide: bool) -> Iterator[None]:
    """torch's fastest settings, for the time of one call. Masked tensors do not work in inference mode."""
    with precision(dtype) as torch, torch.no_grad() if masked else torch.inference_mode(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*MaskedTensor")
        threads = torch.get_num_threads()
        torch.set_num_threads(threads if wide else 1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _repeatable(peer: Any, update: Callable[[], Any]) -> Callable[[], Any]:
    """For timing: every run starts from the present parameters, which `update` changes in place."""
    parameters = [value for part in (peer, *_leaves(peer)) for value in part.parameters(recurse=False)]
    initial = [value.clone() for value in parameters]

    def run() -> Any:
        for value, was in zip(parameters, initial):
            value.copy_(was)
        peer._reset_cache()
        with _weights_unrounded():
            return update()

    return run


@contextmanager
def _weights_unrounded() -> Iterator[None]:
    """Mixtures and products round the posteriors to float32, whatever the model's type, unless their cast is lifted."""
    from pomegranate import gmm
    from pomegranate.distributions import independent_components

    cast = gmm._cast_as_tensor
    with ExitStack() as stack:
        for module in (gmm, independent_components):
            stack.enter_context(patch.object(module, "_cast_as_tensor", lambda value, dtype=None: cast(value)))
        yield


def _leaves(peer: Any) -> Iterator[Any]:
    """Every distribution inside `peer`; torch does not see those of IndependentComponents."""
    for part in getattr(peer, "distributions", ()):
        yield part
        yield from _leaves(part)


def _posteriors(peer: Any, **batch: Any) -> Any:
    """For timing: as `predict_proba`, without the (N, T, K, K) array that it also fills."""
    return (peer.forward(**batch) + peer.backward(**batch)).softmax(dim=2)


FLOAT64 = Pomegranate("pomegranate", "float64")
FLOAT32 = Pomegranate("pomegranate-float32", "float32")
