"""Models to and from pomegranate."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Floats
from hmmlab_adapters.base import by_state, lacking, parts, require
from hmmlab_adapters.faithful import (
    OTHER_DENSITY,
    OTHER_SCORE,
    ROUNDING,
    copied,
    probes,
    require_alike,
    require_sums,
    strip,
    sum_error,
)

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


class Reading(NamedTuple):
    """What a pomegranate model holds."""

    model: hl.HMM
    equal_ends: float
    """The factor that its end probabilities put on each sequence, where `model` leaves them out; else 1."""
    precision: str
    probabilities: dict[str, Floats]
    """Its arrays that must sum to 1."""


def from_pomegranate(peer: Any, *, drop_ends: bool = False) -> hl.HMM:
    """A `DenseHMM` or `SparseHMM` as an `HMM` that scores as it does. Refused if there is none.

    Equal end probabilities beside rows that already sum to 1, such as the default of 1/K, only put a factor on each
    sequence's probability. `drop_ends` gives the model without that factor.
    """
    model, factor, dtype, _ = read(peer, drop_ends)
    if factor != 1 and not drop_ends:
        raise hl.HMMError(
            f"model has end probabilities of {factor:.6g} beside rows that already sum to 1, so it scores each "
            f"sequence {-np.log(factor):.6g} lower than an HMM; from_pomegranate(model, drop_ends=True) leaves them out"
        )
    x, own = _typed(probes(model.emissions)[None, :16], model.emissions, dtype), _completed(peer)
    require_alike(lambda each: each.log_probability(x).detach().cpu(), own, _plain(own), dtype, "score", OTHER_SCORE)
    return model


def read(peer: Any, drop_ends: bool = False) -> Reading:
    """The model that its parameters and densities define, whatever its other methods make of them."""
    peer = _completed(peer)
    tensors = [peer.starts, peer.edges, peer.ends]  # Those of `add_edge` are not among its parameters.
    tensors += [value for part in tree(peer) for value in part.parameters(recurse=False)]
    dtype = "float32" if any(str(value.dtype) == "torch.float32" for value in tensors) else "float64"
    start, end = _exp(peer.starts), _exp(peer.ends)
    if _kind(peer).__name__ == "SparseHMM":
        transitions = np.zeros((peer.k, peer.k))
        edges = peer._edge_idx_starts.tolist(), peer._edge_idx_ends.tolist()
        np.add.at(transitions, edges, _exp(peer._edge_log_probs))
    else:
        transitions = _exp(peer.edges)
    rows = np.column_stack([transitions, end])
    rows_fit, ends_fit = (sum_error(values) <= ROUNDING[dtype] for values in (transitions, rows))
    neutral = np.ptp(end) == 0 and rows_fit and (drop_ends or not ends_fit)
    sums = {"starts": start} | ({"edges": transitions} if neutral else {"edges and ends": rows})
    inertia = ", as after a fit with inertia" if peer.inertia else ""
    require_sums(sums, dtype, inertia)
    emissions = _emissions(list(peer.distributions), dtype, sums)
    model = hl.HMM(start, transitions, emissions, end=None if neutral else end)
    return Reading(model, float(end[0]) if neutral else 1.0, dtype, sums)


def tree(peer: Any) -> Iterator[Any]:
    """`peer` after every distribution inside it. torch does not see those of IndependentComponents."""
    for part in getattr(peer, "distributions", ()):
        yield from tree(part)
    yield peer


def _completed(peer: Any) -> Any:
    """A copy with the defaults that pomegranate fills in at first use, and the edges of `add_edge` in their arrays."""
    require("pomegranate")
    from pomegranate.hmm import DenseHMM, SparseHMM

    if not isinstance(peer, DenseHMM | SparseHMM):
        raise hl.HMMError(f"model must be a DenseHMM or SparseHMM, not {type(peer).__name__}")
    if not peer.distributions or not all(part._initialized for part in peer.distributions):
        raise hl.HMMError("model is not fitted: its distributions have no values")
    peer = copied(peer)
    try:
        if not peer._initialized:
            peer._initialize()
    except Exception as error:
        raise hl.HMMError(f"model is not complete: pomegranate raises {error!r}; check its edges and starts") from None
    return peer


def _kind(part: Any) -> type:
    """The class of pomegranate's whose parameters it has."""
    from pomegranate import distributions, gmm, hmm

    names = "Bernoulli", "Categorical", "IndependentComponents", "Normal", "Poisson"
    kinds = [hmm.DenseHMM, hmm.SparseHMM, gmm.GeneralMixtureModel, *(getattr(distributions, name) for name in names)]
    return next((kind for kind in type(part).__mro__ if kind in kinds), type(part))


def _plain(peer: Any) -> Any:
    """As pomegranate's own classes would be with its parameters, their cached terms worked out anew."""
    plain = copied(peer)
    for part in tree(plain):
        strip(part, _kind(part))._reset_cache()
    return plain


def _typed(x: Array, emissions: hl.Emissions, dtype: str) -> Any:
    import torch

    symbols = any(isinstance(part, hl.Categorical) for part in parts(emissions))
    return torch.tensor(x).to(torch.int64 if symbols else getattr(torch, dtype))


def _array(values: Any) -> Floats:
    return np.asarray(values.detach().cpu().double())


def _exp(logs: Any) -> Floats:
    return np.exp(_array(logs))


def _emissions(states: list[Any], dtype: str, sums: dict[str, Floats]) -> hl.Emissions:
    """The family of one distribution for each state. Its arrays that must sum to 1 are added to `sums`."""
    emissions = _family(states, dtype, sums)
    x = _typed(probes(emissions), emissions, dtype)

    def densities(part: Any) -> Any:
        return part.log_probability(x.to(part.device)).detach().cpu()

    for part in states:
        stock = all(type(each) is _kind(each) for each in tree(part))
        remedy = "build it anew if you changed it in place, since it caches terms" if stock else OTHER_DENSITY
        require_alike(densities, part, _plain(part), dtype, "log density", remedy)
    return emissions


def _family(states: list[Any], dtype: str, sums: dict[str, Floats]) -> hl.Emissions:
    def stacked(name: str, parts: list[Any] = states) -> Floats:
        arrays = [_array(getattr(part, name)) for part in parts]
        if len({array.shape for array in arrays}) > 1:
            raise hl.HMMError(f"model has {name} of different shapes in different states; give all the same shape")
        return np.array(arrays)

    def summing(name: str) -> Floats:
        values = sums[f"{name} {len(sums)}"] = stacked(name)
        require_sums({name: values}, dtype)
        return values

    def normal(normals: list[Any], shape: tuple[int, ...]) -> dict[str, Any]:
        if not all(part.means.is_floating_point() for part in normals):
            raise hl.HMMError(
                "model has integer means, for which pomegranate cuts the data to integers; write 1.0 for 1"
            )
        kind, covs = normals[0].covariance_type, stacked("covs", normals)
        means = {"means": stacked("means", normals).reshape(shape)}
        if kind == "full":  # It scores by the lower triangle, from which rounding parts the upper in a fit.
            return means | {"covariances": (np.tril(covs) + np.tril(covs, -1).swapaxes(1, 2)).reshape(*shape, -1)}
        variances = np.broadcast_to(covs.reshape(*shape[:-1], -1), shape)
        return means | {"variances": variances, "spherical": kind == "sphere"}

    first = states[0]
    match _kinds(states):
        case ["Categorical"]:
            features = [hl.Categorical(probs) for probs in summing("probs").swapaxes(0, 1)]
            return hl.Product(features) if len(features) > 1 else features[0]
        case ["Poisson"]:
            return hl.Poisson(stacked("lambdas"))
        case ["Bernoulli"]:
            return hl.Bernoulli(stacked("probs"))
        case ["diag Normal" | "sphere Normal" | "full Normal"]:
            family = hl.MultivariateGaussian if first.covariance_type == "full" else hl.Gaussian
            return family(**normal(states, (len(states), first.d)))
        case ["IndependentComponents"] if len({part.d for part in states}) == 1:
            columns = zip(*(part.distributions for part in states))
            return hl.Product([_emissions(list(column), dtype, sums) for column in columns])
        case ["GeneralMixtureModel"] if len({part.k for part in states}) == 1:
            components = [part for state in states for part in state.distributions]
            if _kinds(components) in (["diag Normal"], ["sphere Normal"], ["full Normal"]):
                return hl.GaussianMixture(summing("priors"), **normal(components, (len(states), first.k, first.d)))
    found = " and ".join(_kinds([part for state in states for part in tree(state)]))
    raise hl.UnsupportedError(f"model has {found} emissions that have no counterpart in hmmlab; {OTHER_DENSITY}")


def _kinds(parts: list[Any]) -> list[str]:
    return sorted({f"{getattr(part, 'covariance_type', '')} {_kind(part).__name__}".strip() for part in parts})
