"""Problems for `hl.fit`: simulated ones, whose truth is known, and public series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

import hmmlab as hl

CONSTANT = 1e-30
"""The true variance of a state that repeats one value."""


@dataclass
class Problem:
    x: Any
    n_states: int
    family: Any = "gaussian"
    options: dict[str, Any] = field(default_factory=dict)
    truth: hl.HMM | None = None


def chain(rng: Generator, count: int, stay: float) -> np.ndarray:
    """Transitions with that diagonal, and the rest of each row drawn."""
    others = rng.dirichlet(np.ones(count), count) * (1 - np.eye(count))
    return stay * np.eye(count) + (1 - stay) * others / others.sum(axis=1, keepdims=True)


def with_rare_state(common: np.ndarray, enter: float, leave: float) -> np.ndarray:
    count = len(common)
    return np.block([[common * (1 - enter), np.full((count, 1), enter)], [np.full(count, leave / count), 1 - leave]])


def drawn(rng: Generator, transitions: Any, emissions: Any, steps: Any, family: Any, **options: Any) -> Problem:
    """`steps` is one length, or one for each sequence. The draw is repeated until it visits every state."""
    count = emissions.n_states
    start = np.eye(count)[0] if options.get("structure") in ("left-to-right", "linear") else np.full(count, 1 / count)
    truth = hl.HMM(start, transitions, emissions)
    first = truth if np.ndim(steps) else hl.HMM(np.eye(count)[0], transitions, emissions)
    while True:
        samples = [hl.sample(first, int(length), seed=rng) for length in np.atleast_1d(steps)]
        if np.bincount(np.concatenate([sample.states for sample in samples]), minlength=count).min() >= 10:
            break
    x = np.concatenate([sample.observations for sample in samples])
    return Problem(x, count, family, options | {"lengths": np.atleast_1d(steps)}, truth)


def changed(problem: Problem, change: Callable[[np.ndarray], np.ndarray]) -> Problem:
    problem.x = change(problem.x)
    return problem


def _spaced(rng: Generator, count: int, gap: float) -> np.ndarray:
    return np.cumsum(gap * rng.uniform(0.6, 1.4, count))


def _covariances(rng: Generator, *shape: int) -> np.ndarray:
    roots = rng.normal(size=(*shape, shape[-1] + 2))
    return roots @ roots.swapaxes(-1, -2) / (shape[-1] + 2)


def levels(count: int, gap: float, stay: float, steps: Any, rng: Generator) -> Problem:
    emissions = hl.Gaussian(_spaced(rng, count, gap), rng.uniform(0.5, 1.5, count))
    return drawn(rng, chain(rng, count, stay), emissions, steps, "gaussian")


def volatilities(count: int, stay: float, steps: int, rng: Generator) -> Problem:
    emissions = hl.Gaussian(np.zeros(count), np.exp(_spaced(rng, count, 1.3)))
    return drawn(rng, chain(rng, count, stay), emissions, steps, "gaussian")


def features(count: int, size: int, spread: float, stay: float, steps: int, rng: Generator) -> Problem:
    units = np.exp(rng.normal(0, 2, size))
    emissions = hl.Gaussian(rng.normal(0, spread, (count, size)) * units, rng.uniform(0.5, 2, (count, size)) * units**2)
    return drawn(rng, chain(rng, count, stay), emissions, steps, "gaussian")


def correlated(count: int, size: int, spread: float, stay: float, steps: int, rng: Generator) -> Problem:
    emissions = hl.MultivariateGaussian(rng.normal(0, spread, (count, size)), _covariances(rng, count, size))
    return drawn(rng, chain(rng, count, stay), emissions, steps, "multivariate-gaussian")


def mixture(count: int, parts: int, size: int, stay: float, steps: int, rng: Generator) -> Problem:
    means = rng.normal(0, 8 / size, (count, parts, size))
    emissions = hl.GaussianMixture(rng.dirichlet(np.full(parts, 8), count), means, rng.uniform(0.3, 1, means.shape))
    return drawn(rng, chain(rng, count, stay), emissions, steps, "gaussian-mixture", n_components=parts)


def symbols(count: int, size: int, evenness: float, stay: float, steps: Any, rng: Generator) -> Problem:
    emissions = hl.Categorical(0.999 * rng.dirichlet(np.full(size, evenness), count) + 0.001 / size)
    return drawn(rng, chain(rng, count, stay), emissions, steps, "categorical")


def counts(count: int, size: int, stay: float, steps: int, rng: Generator) -> Problem:
    rates = _spaced(rng, count, 1.1) ** 2 if size == 1 else rng.gamma(1.5, 1, (count, size))
    return drawn(rng, chain(rng, count, stay), hl.Poisson(rates), steps, "poisson")


def bits(count: int, size: int, stay: float, steps: int, rng: Generator) -> Problem:
    return drawn(rng, chain(rng, count, stay), hl.Bernoulli(rng.beta(0.8, 0.8, (count, size))), steps, "bernoulli")


def trials(count: int, stay: float, steps: int, rng: Generator) -> Problem:
    emissions = hl.Multinomial(rng.dirichlet(np.full(5, 2), count), 8)
    return drawn(rng, chain(rng, count, stay), emissions, steps, "multinomial")


def product(count: int, stay: float, steps: int, rng: Generator) -> Problem:
    parts = [hl.Gaussian(rng.normal(0, 2, count), np.ones(count)), hl.Categorical(rng.dirichlet(np.ones(4), count))]
    emissions = hl.Product([*parts, hl.Poisson(rng.gamma(2, 2, count))])
    return drawn(rng, chain(rng, count, stay), emissions, steps, ["gaussian", "categorical", "poisson"])


def structured(structure: str, count: int, dwell: float, steps: Any, rng: Generator) -> Problem:
    transitions = (1 - 1 / dwell) * np.eye(count) + np.roll(np.eye(count), 1, axis=1) / dwell
    if structure != "cyclic":
        transitions[-1] = np.eye(count)[-1]
    emissions = hl.Gaussian(rng.permutation(_spaced(rng, count, 2)), np.ones(count))
    return drawn(rng, transitions, emissions, steps, "gaussian", structure=structure)


def cycle(count: int, steps: int, rng: Generator) -> Problem:
    """Only their order tells the states apart well."""
    transitions = 0.9 * np.eye(count)[np.roll(np.arange(count), 1)] + 0.1 / count
    return drawn(rng, transitions, hl.Gaussian(rng.permutation(count), np.ones(count)), steps, "gaussian")


def memoryless(count: int, size: int, steps: int, rng: Generator) -> Problem:
    """Only their values tell the states apart."""
    emissions = hl.Gaussian(rng.normal(0, 2 * count ** (1 / size), (count, size)), np.ones((count, size)))
    return drawn(rng, np.tile(rng.dirichlet(np.full(count, 5)), (count, 1)), emissions, steps, "gaussian")


def gaps(make: Callable[[Generator], Problem], share: float, rng: Generator) -> Problem:
    return changed(make(rng), lambda x: np.where(rng.random(x.shape) < share, np.nan, x))


def rounded(make: Callable[[Generator], Problem], decimals: int, rng: Generator) -> Problem:
    return changed(make(rng), lambda x: x.round(decimals))


def resting(means: Any, deviations: Any, stay: float, steps: int, family: str, rng: Generator) -> Problem:
    """A deviation of 0 is a feature that is constant in that state."""
    variances = np.maximum(np.square(deviations), CONSTANT)
    problem = drawn(rng, chain(rng, len(means), stay), hl.Gaussian(means, variances), steps, family)
    if family == "multivariate-gaussian":
        full = hl.MultivariateGaussian(means, variances[:, :, None] * np.eye(variances.shape[1]))
        problem.truth = hl.HMM(problem.truth.start, problem.truth.transitions, full)
    problem.truth = _widened(problem.truth)
    return changed(problem, lambda x: x.round(12))


def _widened(truth: hl.HMM) -> hl.HMM:
    """Baum-Welch keeps a variance that starts below the floor, so the constant ones start above it."""
    name, spreads = list(truth.emissions.parameters().items())[-1]
    emissions = truth.emissions.with_parameters({name: np.where(spreads == CONSTANT, 1e-6, spreads)})
    return hl.HMM(truth.start, truth.transitions, emissions)


def blocks(means: Any, deviations: Any, states: Any, lengths: Any, repeats: int, rng: Generator) -> Problem:
    path, count = np.tile(np.repeat(states, lengths), repeats), len(means)
    truth = hl.HMM(np.full(count, 1 / count), chain(rng, count, 0.97), hl.Gaussian(means, np.square(deviations) + 1e-6))
    return Problem(rng.normal(np.take(means, path), np.take(deviations, path)), count, truth=truth)


def rain(dry: float, wet: float, decimals: int, steps: int, rng: Generator) -> Problem:
    truth = hl.HMM([0.5, 0.5], [[dry, 1 - dry], [1 - wet, wet]], hl.Gaussian([0, 5], [1e-6, 35]))
    amounts = np.ceil(rng.gamma(0.7, 7, steps) * 10**decimals) / 10**decimals
    return Problem(amounts * hl.sample(truth, steps, seed=rng).states, 2, truth=truth)


def rare(emissions: Any, family: str, stay: float, enter: float, leave: float, steps: int, rng: Generator) -> Problem:
    common = chain(rng, emissions.n_states - 1, stay) if emissions.n_states > 2 else np.ones((1, 1))
    return drawn(rng, with_rare_state(common, enter, leave), emissions, steps, family)


def faint(emissions: Any, family: str, stay: float, steps: int, rng: Generator) -> Problem:
    return drawn(rng, chain(rng, emissions.n_states, stay), emissions, steps, family)


def too_few(steps: int, rng: Generator) -> Problem:
    """Two states for three evenly spaced levels. The truth is the better of the two ways to merge neighbours."""
    transitions = 0.85 * np.eye(3) + 0.05
    x = drawn(rng, transitions, hl.Gaussian([0, 5, 10], [1, 1, 1]), steps, "gaussian").x
    merged = [hl.Gaussian([2.5, 10], [7, 1]), hl.Gaussian([0, 7.5], [1, 7])]
    fits = [hl.baum_welch(hl.HMM([0.5, 0.5], chain(rng, 2, 0.9), each), x, progress=False) for each in merged]
    return Problem(x, 2, truth=max(fits, key=lambda fit: fit.log_likelihood).model)


SENSORS = [[0, 20, 5], [0, 23, 3], [8, 25, 6], [15, 21, 9]], [[0, 1, 1], [0, 1, 1], [2, 1, 1], [3, 2, 1]]
BASES = [0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2], [0.26, 0.24, 0.24, 0.26]

SIMULATED: dict[str, list[partial[Problem]]] = {
    "levels": [
        partial(levels, *shape)
        for shape in [
            (2, 1, 0.9, 300), (3, 2, 0.2, 500), (3, 0.7, 0.98, 3000), (4, 1.5, 0.9, 800), (4, 2, 0.1, 2000),
            (5, 1, 0.97, 4000), (6, 2.5, 0.5, 2000), (8, 2, 0.95, 3000), (12, 3, 0.9, 4000), (3, 0.25, 0.999, 20_000),
            (4, 2, 0.7, [8] * 150), (20, 2.5, 0.8, 4000),
        ]
    ],
    "spreads and cycles": [
        partial(volatilities, 2, 0.9, 400), partial(volatilities, 3, 0.98, 2000), partial(volatilities, 4, 0.99, 5000),
        partial(volatilities, 3, 0.7, 3000), partial(cycle, 3, 600), partial(cycle, 5, 1500), partial(cycle, 7, 2500),
    ],
    "no memory": [partial(memoryless, *shape) for shape in [(3, 1, 100), (6, 1, 800), (8, 2, 600), (12, 5, 1000)]],
    "several features": [
        *(
            partial(features, *shape)
            for shape in [
                (3, 2, 1, 0.9, 500), (5, 3, 1, 0.3, 1500), (6, 10, 0.5, 0.9, 1500), (10, 2, 3, 0.8, 2500),
                (16, 4, 2, 0.9, 3000), (4, 40, 0.25, 0.8, 800), (30, 3, 4, 0.8, 4000),
            ]
        ),
        *(
            partial(correlated, *shape)
            for shape in [
                (2, 3, 0, 0.9, 500), (4, 4, 0, 0.95, 1500), (3, 2, 0.5, 0.3, 1000), (5, 6, 0.5, 0.8, 1500),
                (8, 3, 2, 0.9, 2000), (3, 12, 0.2, 0.9, 800),
            ]
        ),
    ],
    "mixtures": [
        partial(mixture, *shape)
        for shape in [
            (2, 2, 1, 0.9, 800), (2, 3, 1, 0.95, 1500), (3, 2, 2, 0.9, 1000), (3, 3, 2, 0.95, 2000),
            (2, 2, 2, 0.2, 1000), (3, 2, 3, 0.3, 1500), (4, 2, 4, 0.8, 1500), (3, 3, 2, 0.1, 2500),
            (4, 3, 2, 0.3, 3000), (5, 2, 2, 0.6, 2500),
        ]
    ],
    "symbols": [
        partial(symbols, *shape)
        for shape in [
            (2, 2, 1, 0.95, 1000), (2, 6, 3, 0.97, 1000), (3, 4, 1, 0.9, 2000), (3, 8, 0.5, 0.1, 2000),
            (4, 20, 0.5, 0.7, 3000), (5, 27, 0.2, 0.1, 4000), (6, 10, 0.5, 0.95, 4000), (8, 50, 0.1, 0.5, 5000),
            (4, 300, 0.1, 0.9, 8000), (5, 500, 0.05, 0.1, [15] * 800), (3, 4, 10, 0.998, 20_000),
            (8, 1000, 0.02, 0.1, 10_000), (10, 8, 0.2, 0.05, 4000),
        ]
    ],
    "counts and products": [
        partial(counts, 3, 1, 0.9, 200), partial(counts, 5, 1, 0.95, 1500), partial(counts, 4, 1, 0.2, 1500),
        partial(counts, 6, 12, 0.9, 1000), partial(bits, 3, 4, 0.9, 800), partial(bits, 6, 10, 0.5, 1500),
        partial(trials, 3, 0.8, 400), partial(trials, 6, 0.9, 1000), partial(product, 3, 0.9, 500),
        partial(product, 6, 0.7, 1500),
    ],
    "structures": [
        partial(structured, *shape)
        for shape in [
            ("linear", 4, 10, [50] * 10), ("linear", 8, 6, [60] * 20), ("left-to-right", 5, 80, 600),
            ("left-to-right", 4, 15, [40] * 25), ("cyclic", 4, 8, 800), ("cyclic", 7, 5, 1500),
            ("linear", 12, 5, [70] * 12), ("left-to-right", 9, 40, 600), ("cyclic", 10, 4, 1200),
        ]
    ],
    "gaps and rounding": [
        partial(gaps, partial(levels, 4, 2, 0.95, 2000), 0.5),
        partial(gaps, partial(features, 4, 5, 1, 0.8, 800), 0.3),
        partial(gaps, partial(correlated, 3, 3, 1, 0.9, 600), 0.2),
        partial(rounded, partial(levels, 3, 2, 0.9, 600), 0),
        partial(rounded, partial(levels, 5, 2.5, 0.5, 1500), 0),
        partial(rounded, partial(volatilities, 3, 0.97, 1500), 1),
    ],
    "constant states": [
        partial(blocks, [0, 10], [0, 2], [0, 1], 100, 2),
        partial(rounded, partial(blocks, [0, 150, 2000], [0, 8, 40], [0, 1, 0, 2], [120, 20, 80, 15], 8), 0),
        partial(blocks, [0, 10], [0, 2], [0, 1], [3000, 12], 2),
        partial(resting, [-10, 0, 10], [2, 0, 2], 0.9, 1000, "gaussian"),
        partial(resting, [0, 0.3, 4], [1, 0, 1], 0.95, 1000, "gaussian"),
        partial(resting, [0, 50, 80, 100], [0, 0, 5, 0], 0.8, 800, "gaussian"),
        partial(resting, *SENSORS, 0.97, 3000, "gaussian"),
        partial(resting, *SENSORS, 0.97, 3000, "multivariate-gaussian"),
        partial(gaps, partial(resting, *SENSORS, 0.95, 1500, "gaussian"), 0.3),
        partial(rain, 0.8, 0.55, 1, 1500),
        partial(rain, 0.5, 0.8, 1, 1500),
        partial(rain, 0.2, 0.9, 6, 3000),
    ],
    "rare states": [
        partial(rare, hl.Gaussian([0, 3, 1.5], [1, 1, 0.01]), "gaussian", 0.9, 1e-4, 0.02, 10_000),
        partial(rare, hl.Gaussian([0, 3, 6, -5], [1, 1, 1, 1]), "gaussian", 0.5, 5e-4, 0.3, 10_000),
        partial(rare, hl.Poisson([2, 8, 0.01]), "poisson", 0.95, 1e-4, 0.02, 15_000),
        partial(rare, hl.Categorical(BASES[:2]), "categorical", 1, 1e-4, 0.003, 20_000),
    ],
    "long": [
        partial(rare, hl.Poisson([2, 8, 0.01]), "poisson", 0.95, 1e-5, 0.003, 300_000),
        partial(rare, hl.Gaussian([0, 4, 0], [1, 1, 0.01]), "gaussian", 0.95, 1e-5, 0.003, 300_000),
        partial(rare, hl.Gaussian([0, 4, 2], [1, 1, 1]), "gaussian", 0.999, 1e-5, 0.005, 200_000),
        partial(rare, hl.Gaussian([0, 3, 10], [1, 1, 1]), "gaussian", 0.6, 2e-5, 0.25, 200_000),
        partial(rare, hl.Gaussian([0, 3, 6, 9, 4], [1, 1, 1, 1, 0.1]), "gaussian", 0.9, 1e-5, 0.01, 150_000),
        partial(rare, hl.Categorical(BASES[:2]), "categorical", 1, 5e-6, 1e-3, 1_000_000),
        partial(rare, hl.Categorical([BASES[0], BASES[2], BASES[1]]), "categorical", 0.9998, 1e-5, 1e-3, 400_000),
        partial(faint, hl.Gaussian([0, 0.1, 0.2], [1, 1, 1]), "gaussian", 0.9999, 300_000),
        partial(faint, hl.Gaussian([0, 0], [1, 1.2]), "gaussian", 0.999, 200_000),
        partial(faint, hl.Poisson([1, 1.1, 1.25]), "poisson", 0.9997, 200_000),
        partial(levels, 5, 1.5, 0.9, 100_000),
        partial(symbols, 4, 12, 0.5, 0.5, [40] * 2500),
        partial(too_few, 100_000),
        partial(too_few, 200_000),
    ],
}  # fmt: skip

PUBLIC = [
    # The file, its columns, the family and the numbers of states.
    ("earthquakes", ["count"], "poisson", (3, 4)),
    ("lamb", ["count"], "poisson", (2, 3)),
    ("coal", ["count"], "poisson", (3,)),
    ("geyser", ["waiting"], "gaussian", (3, 4, 5)),
    ("geyser", ["duration"], "gaussian", (2, 3, 4, 5)),
    ("geyser", ["waiting", "duration"], "multivariate-gaussian", (3, 4)),
    ("nile", ["volume"], "gaussian", (2, 3)),
    ("sp500", ["SP500"], "gaussian", (3, 4)),
    ("dax", ["log_return"], "gaussian", (3,)),
    ("fedfunds", ["rate"], "gaussian", (3, 5)),
    ("gnp", ["growth"], "gaussian", (2, 3)),
    ("speed", ["rt", "corr"], ["gaussian", "categorical"], (3,)),
    ("usmacro", ["rate", "ogap", "inf"], "multivariate-gaussian", (3,)),
    ("muskox", ["step"], "gaussian", (3,)),
]


def simulated(draw: int) -> Iterator[tuple[str, str, Callable[[], Problem]]]:
    """Each problem's kind, its name and its maker. Another `draw` has other parameters and data of the same shapes."""
    for group, (kind, makers) in enumerate(SIMULATED.items()):
        for n, make in enumerate(makers):
            yield kind, f"{kind} {n + 1}", partial(_seeded, make, [draw, group, n])


def _seeded(make: Callable[[Generator], Problem], seed: list[int]) -> Problem:
    return make(np.random.default_rng(seed))


def public(find: Callable[[str], Path]) -> Iterator[tuple[str, str, Callable[[], Problem]]]:
    for name, columns, family, numbers in PUBLIC:
        for count in numbers:
            label = f"{name} {' and '.join(columns)}, {count} states"
            yield "public series", label, partial(_read, find(f"{name}.csv"), columns, count, family)


def _read(path: Path, columns: list[str], count: int, family: Any) -> Problem:
    table = pl.read_csv(path, columns=columns, infer_schema_length=None, null_values="NA")
    return Problem(table.select(columns).to_numpy().squeeze(), count, family)
