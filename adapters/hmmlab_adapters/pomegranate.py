"""pomegranate's DenseHMM, with its end probabilities made neutral where the model has none."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats, Mask
from hmmlab.backend import Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, Batches, by_state, columns, comes_from, lacks, missing, require

THREADED_VALUES = 2**15
"""With fewer values in a step, torch's threads gain nothing, and on a busy machine they wait long for each other."""

_DEFAULT_DTYPE = threading.RLock()


@contextmanager
def _precision(dtype: str) -> Iterator[Any]:
    """pomegranate makes its buffers in torch's default type, which is global: lend it, then give it back."""
    require("pomegranate")
    import torch

    with _DEFAULT_DTYPE:
        before = torch.get_default_dtype()
        torch.set_default_dtype(getattr(torch, dtype))
        try:
            yield torch
        finally:
            torch.set_default_dtype(before)


def to_pomegranate(model: hl.HMM, dtype: str = "float64", check_data: bool = True, **options: Any) -> Any:
    """A `DenseHMM` that holds `model` and scores as it does. `options` go to its constructor."""
    with _precision(dtype):
        from pomegranate.hmm import DenseHMM

        ends = np.ones(model.n_states) if model.end is None else model.end
        chain = (_tensor(np.minimum(values, 1)) for values in (model.transitions, model.start, ends))
        return DenseHMM(_distributions(model.emissions, check_data), *chain, check_data=check_data, **options)


def _tensor(values: Any) -> Any:
    import torch

    return torch.tensor(np.array(values), dtype=torch.get_default_dtype() if values.dtype.kind == "f" else None)


def _distributions(emissions: hl.Emissions, check_data: bool) -> list[Any]:
    """One for each state."""
    from pomegranate import distributions

    def each(kind: str, *parameters: Floats, **settings: Any) -> list[Any]:
        make = getattr(distributions, kind)
        return [make(*map(_tensor, row), check_data=check_data, **settings) for row in zip(*parameters)]

    match emissions:
        case hl.Categorical(probs=probs):
            return each("Categorical", probs[:, None])
        case hl.Poisson(rates=rates):
            return each("Poisson", by_state(rates))
        case hl.Gaussian(means=means, variances=variances):
            return each("Normal", by_state(means), by_state(variances), covariance_type="diag")
        case hl.MultivariateGaussian(means=means, covariances=covariances):
            return each("Normal", means, covariances, covariance_type="full")
    lacks("pomegranate", f"{type(emissions).__name__} emissions")


def from_pomegranate(peer: Any) -> hl.HMM:
    """A `DenseHMM` or `SparseHMM` as an `HMM`.

    The end probabilities that pomegranate's `fit` learns are kept. Equal ones beside rows that already
    sum to 1 are its stand-in for none, and are dropped.
    """
    require("pomegranate")
    from pomegranate.hmm import DenseHMM, SparseHMM

    if not isinstance(peer, DenseHMM | SparseHMM):
        raise hl.HMMError(f"model must be a DenseHMM or SparseHMM, not {type(peer).__name__}")
    if peer.edges is None or not all(part._initialized for part in peer.distributions):
        raise hl.HMMError("model is not fitted: its edges or distributions have no values")
    start, end = (np.full(peer.k, 1 / peer.k) if logs is None else _exp(logs) for logs in (peer.starts, peer.ends))
    if isinstance(peer, SparseHMM):
        transitions = np.zeros((peer.k, peer.k))
        transitions[peer._edge_idx_starts.tolist(), peer._edge_idx_ends.tolist()] = _exp(peer._edge_log_probs)
    else:
        transitions = _exp(peer.edges)
    left = 1 - transitions.sum(axis=1)
    neutral = np.ptp(end) == 0 and abs(left).max() <= abs(left - end).max()
    return hl.HMM(start, transitions, _emissions(list(peer.distributions)), end=None if neutral else end)


def _array(tensor: Any) -> Floats:
    return np.asarray(tensor.detach().cpu(), np.float64)


def _exp(logs: Any) -> Floats:
    return np.exp(_array(logs))


def _emissions(parts: list[Any]) -> hl.Emissions:
    def stacked(name: str) -> Floats:
        return np.array([_array(getattr(part, name)) for part in parts])

    kinds = sorted({f"{getattr(part, 'covariance_type', '')} {type(part).__name__}".strip() for part in parts})
    match kinds:
        case ["Categorical"] if parts[0].d == 1:
            return hl.Categorical(stacked("probs")[:, 0])
        case ["Poisson"]:
            return hl.Poisson(stacked("lambdas"))
        case ["diag Normal"]:
            return hl.Gaussian(stacked("means"), stacked("covs"))
        case ["full Normal"]:
            return hl.MultivariateGaussian(stacked("means"), stacked("covs"))
    raise hl.UnsupportedError(f"model has {' and '.join(kinds)} emissions, which have no counterpart in hmmlab")


class Pomegranate(Adapter):
    library, module = "pomegranate", "pomegranate.hmm"

    def __init__(self, name: str, dtype: str) -> None:
        self.name, self.dtype = name, dtype

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_pomegranate(foreign) if comes_from(self.library, foreign) else None

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        batches, absent = Batches(data), missing(model, data)
        wide = max(map(len, batches.members)) * model.n_states**2 >= THREADED_VALUES
        tuned = partial(_tuned, self.dtype, bool(absent.any()), wide)
        with tuned():
            peer = to_pomegranate(model, self.dtype, check_data=False)
            inputs = self._inputs(model, data, batches, absent)
            if operation == "em_step":
                work, read = self._prepare_update(peer, inputs, model, data, batches, updates)
            else:
                compute, read = {
                    "log_likelihoods": (peer.log_probability, batches.per_sequence),
                    "forward": (peer.forward, batches.per_step),
                    "backward": (peer.backward, batches.per_step),
                    "posteriors": (partial(_posteriors, peer), batches.per_step),
                    "viterbi": (peer.viterbi, lambda paths: (batches.per_step(paths), None)),
                }.get(operation) or self._cannot(operation)

        def run() -> Any:
            with tuned():
                return work() if operation == "em_step" else [compute(**batch) for batch in inputs]

        return Prepared(run, read)

    def _inputs(self, model: hl.HMM, data: Sequences, batches: Batches, absent: Mask) -> list[dict[str, Any]]:
        """The keyword arguments for each batch."""
        from torch.masked import MaskedTensor

        if absent.any() and not isinstance(model.emissions, hl.Categorical | hl.Gaussian | hl.Poisson):
            lacks(self.name, f"missing observations with {type(model.emissions).__name__} emissions")
        x, count = np.where(absent, 0, columns(data)), model.n_states
        inputs = [{"X": _tensor(x[steps])} for steps in batches.steps]
        for batch, steps in zip(inputs, batches.steps):
            if absent[steps].any():
                batch["X"] = MaskedTensor(batch["X"], _tensor(~absent[steps]))
            if data.known is not None:  # Priors multiply emissions, so a row of ones says nothing.
                batch["priors"] = _tensor(np.vstack([np.eye(count), np.ones(count)])[data.known[steps]])
        return inputs

    def _prepare_update(
        self, peer: Any, inputs: list[dict[str, Any]], model: hl.HMM, data: Sequences, batches: Batches, updates: int
    ) -> Prepared:
        if data.lengths.min() == 1:
            lacks(self.name, "learning from a sequence of one step")
        weights = [None if data.weights is None else _tensor(data.weights[group]) for group in batches.members]
        parameters = [value for part in (peer, *_leaves(peer)) for value in part.parameters(recurse=False)]
        initial = [value.clone() for value in parameters]

        def run() -> list[Any]:
            for value, was in zip(parameters, initial):  # An earlier run has updated them in place.
                value.copy_(was)
            peer._reset_cache()
            for _ in range(updates):
                scores = [peer.summarize(**batch, sample_weight=weight) for batch, weight in zip(inputs, weights)]
                peer.from_summaries()
                if model.end is None:  # It always learns end probabilities, out of each row's mass.
                    peer.edges -= peer.edges.logsumexp(dim=1, keepdim=True)
                    peer.ends.zero_()
            return scores

        def read(scores: list[Any]) -> tuple[float, hl.HMM]:
            score = data.total(batches.per_sequence(scores).astype(np.float64))
            return score, self._updated(model, lambda: from_pomegranate(peer))

        return Prepared(run, read)


@contextmanager
def _tuned(dtype: str, masked: bool, wide: bool) -> Iterator[None]:
    """torch's fastest settings, for the time of one call. Masked tensors do not work in inference mode."""
    with _precision(dtype) as torch, torch.no_grad() if masked else torch.inference_mode(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*MaskedTensor")
        threads = torch.get_num_threads()
        torch.set_num_threads(threads if wide else 1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _leaves(peer: Any) -> Iterator[Any]:
    """Every distribution inside `peer`; torch does not see those of IndependentComponents."""
    for part in getattr(peer, "distributions", ()):
        yield part
        yield from _leaves(part)


def _posteriors(peer: Any, **batch: Any) -> Any:
    """As `predict_proba`, without the (N, T, K, K) array that it also fills."""
    emissions = peer._emission_matrix(**batch)
    return (peer.forward(emissions=emissions) + peer.backward(emissions=emissions)).softmax(dim=2)


FLOAT64 = Pomegranate("pomegranate", "float64")
FLOAT32 = Pomegranate("pomegranate-float32", "float32")
