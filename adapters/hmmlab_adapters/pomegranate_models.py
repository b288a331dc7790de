"""Models to and from pomegranate."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab_adapters.base import by_state, lacking, require

_DEFAULT_DTYPE = threading.RLock()


@contextmanager
def precision(dtype: str) -> Iterator[Any]:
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
    with precision(dtype):
        from pomegranate.hmm import DenseHMM

        ends = np.ones(model.n_states) if model.end is None else model.end
        chain = (tensor(np.minimum(values, 1)) for values in (model.transitions, model.start, ends))
        return DenseHMM(_distributions(model.emissions, check_data), *chain, check_data=check_data, **options)


def tensor(values: Any) -> Any:
    import torch

    return torch.tensor(np.array(values), dtype=torch.get_default_dtype() if values.dtype.kind == "f" else None)


def _distributions(emissions: hl.Emissions, check_data: bool) -> list[Any]:
    """One for each state."""
    from pomegranate.distributions import Bernoulli, Categorical, IndependentComponents, Normal, Poisson
    from pomegranate.gmm import GeneralMixtureModel

    def each(kind: Any, *parameters: Floats, **settings: Any) -> list[Any]:
        return [kind(*map(tensor, row), check_data=check_data, **settings) for row in zip(*parameters)]

    def normals(family: Any, means: Floats, spreads: Floats) -> list[Any]:
        kind = "full" if spreads.ndim == 3 else "sphere" if family.spherical else "diag"
        return each(Normal, by_state(means), spreads if kind == "full" else by_state(spreads), covariance_type=kind)

    match emissions:
        case hl.Categorical(probs=probs):
            return each(Categorical, probs[:, None])
        case hl.Poisson(rates=rates):
            return each(Poisson, by_state(rates))
        case hl.Bernoulli(probs=probs):
            return each(Bernoulli, by_state(probs))
        case hl.Gaussian(means=means, variances=spreads) | hl.MultivariateGaussian(means=means, covariances=spreads):
            return normals(emissions, means, spreads)
        case hl.GaussianMixture(weights=weights, means=means):
            *_, spreads = emissions.parameters().values()
            return [
                GeneralMixtureModel(normals(emissions, *components), tensor(shares), check_data=check_data)
                for shares, *components in zip(weights, means, spreads)
            ]
        case hl.Product(parts=factors) if emissions.n_features > 1:
            if any(isinstance(part, hl.Categorical) for part in factors):
                raise lacking("pomegranate", "a categorical part in a product of floats, by which it cannot index")
            states = zip(*(_distributions(column, check_data) for part in factors for column in _single_columns(part)))
            return [IndependentComponents(list(state)) for state in states]
    raise lacking("pomegranate", f"{type(emissions).__name__} emissions")


def _single_columns(part: hl.Emissions) -> list[hl.Emissions]:
    """pomegranate's product has one distribution for each column."""
    if part.n_features == 1:
        return [part]
    if not isinstance(part, hl.Gaussian | hl.Poisson | hl.Bernoulli) or getattr(part, "spherical", False):
        raise lacking("pomegranate", "a product in which one part joins several columns")
    return [type(part)(*arrays) for arrays in zip(*(values.T for values in part.parameters().values()))]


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


def _array(values: Any) -> Floats:
    return np.asarray(values.detach().cpu(), np.float64)


def _exp(logs: Any) -> Floats:
    return np.exp(_array(logs))


def _emissions(states: list[Any]) -> hl.Emissions:
    def stacked(name: str, parts: list[Any] = states) -> Floats:
        return np.array([_array(getattr(part, name)) for part in parts])

    def spread(normals: list[Any], shape: tuple[int, ...]) -> dict[str, Any]:
        kind, covs = normals[0].covariance_type, stacked("covs", normals)
        if kind == "full":
            return {"covariances": covs.reshape(*shape, -1)}
        return {"variances": np.broadcast_to(covs.reshape(*shape[:-1], -1), shape), "spherical": kind == "sphere"}

    first = states[0]
    match _kinds(states):
        case ["Categorical"]:
            features = [hl.Categorical(probs) for probs in stacked("probs").swapaxes(0, 1)]
            return hl.Product(features) if len(features) > 1 else features[0]
        case ["Poisson"]:
            return hl.Poisson(stacked("lambdas"))
        case ["Bernoulli"]:
            return hl.Bernoulli(stacked("probs"))
        case ["diag Normal" | "sphere Normal" | "full Normal"]:
            family = hl.MultivariateGaussian if first.covariance_type == "full" else hl.Gaussian
            return family(stacked("means"), **spread(states, (len(states), first.d)))
        case ["IndependentComponents"]:
            return hl.Product([_emissions(list(column)) for column in zip(*(part.distributions for part in states))])
        case ["GeneralMixtureModel"] if len({part.k for part in states}) == 1:
            components = [part for state in states for part in state.distributions]
            shape = len(states), first.k, first.d
            if _kinds(components) in (["diag Normal"], ["sphere Normal"], ["full Normal"]):
                means = stacked("means", components).reshape(shape)
                return hl.GaussianMixture(stacked("priors"), means, **spread(components, shape))
    raise hl.UnsupportedError(f"model has {' and '.join(_kinds(states))} emissions that have no counterpart in hmmlab")


def _kinds(parts: list[Any]) -> list[str]:
    return sorted({f"{getattr(part, 'covariance_type', '')} {part.name}".strip() for part in parts})
