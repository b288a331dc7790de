"""A seeded model of each shape, and data sampled from it."""

from typing import NamedTuple

import numpy as np

import hmmlab as hl
from benchmark.shapes import Shape
from hmmlab.arrays import Array, Floats, Ints
from hmmlab.inference.sampling import walk

COMPONENTS = 3


class Problem(NamedTuple):
    model: hl.HMM
    x: Array
    lengths: Ints | None


def problem(shape: Shape) -> Problem:
    rng = np.random.default_rng([shape.seed, shape.states, shape.steps, shape.sequences])
    model = hl.HMM(*_chain(shape, rng), _emissions(shape, rng))
    lengths = rng.integers(shape.shortest or shape.steps, shape.steps + 1, shape.sequences)
    if shape.chain == "change-point":
        states = np.tile(_there_and_back(shape), shape.sequences)
    else:
        states = np.concatenate([walk(model, length, rng) for length in lengths.tolist()])
    x = model.emissions.sample(states, rng)
    if shape.missing:
        x = np.where(rng.random(x.shape) < shape.missing, np.nan, x)
    return Problem(model, x, lengths if shape.sequences > 1 else None)


def _chain(shape: Shape, rng: np.random.Generator) -> tuple[Floats, Floats]:
    count, stay = shape.states, np.eye(shape.states)
    if shape.chain == "dense":
        return rng.dirichlet(np.ones(count)), (stay + rng.dirichlet(np.ones(count), count)) / 2
    if shape.chain == "sparse":
        # A ring keeps every state reachable; the other edges go anywhere.
        order = (rng.random((count, count)) - np.roll(stay, 1, axis=1)).argsort(axis=1)
        moves = np.zeros((count, count))
        np.put_along_axis(moves, order[:, : shape.edges], rng.dirichlet(np.ones(shape.edges), count), axis=1)
        return np.full(count, 1 / count), moves
    # The chain is expected to reach its last state shortly before the data end.
    leaving = min(count / shape.steps, 0.5) if shape.chain == "banded" else 0.01
    onward = sum(np.eye(count, k=jump) for jump in range(1, shape.edges)) * leaving / (shape.edges - 1)
    return stay[0], onward + stay * (1 - onward.sum(axis=1))


def _there_and_back(shape: Shape) -> Ints:
    """States that visit the chain in order, twice. Scaling drops the early ones, which the second visit needs."""
    first = np.linspace(0, shape.states, shape.steps // 3, endpoint=False)
    second = np.linspace(0, shape.states, shape.steps - len(first), endpoint=False)
    return np.concatenate([first, second]).astype(np.intp)


def _emissions(shape: Shape, rng: np.random.Generator) -> hl.Emissions:
    count, features = shape.states, shape.features
    size = (count, features) if features > 1 else (count,)
    if shape.chain == "change-point":
        if shape.family == "categorical":
            return hl.Categorical(0.8 * np.eye(count) + 0.2 / count)
        return hl.Gaussian(6.0 * np.arange(count), rng.uniform(0.5, 2, count))
    if shape.family == "categorical":
        return hl.Categorical(rng.dirichlet(np.ones(shape.symbols), count))
    if shape.family == "poisson":
        return hl.Poisson(rng.uniform(1, 30, size))
    if shape.family == "gaussian":
        return hl.Gaussian(rng.normal(0, 2, size), rng.uniform(0.5, 2, size))
    if shape.family == "full":
        roots = rng.normal(size=(count, features, 2 * features))
        return hl.MultivariateGaussian(rng.normal(0, 2, size), roots @ roots.swapaxes(1, 2) / (2 * features))
    size = (count, COMPONENTS, features)
    weights = rng.dirichlet(np.full(COMPONENTS, 5.0), count)
    return hl.GaussianMixture(weights, rng.normal(0, 2, size), rng.uniform(0.5, 2, size))
