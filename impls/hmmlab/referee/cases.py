"""One case of the catalogue, and the means to build it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats
from hmmlab.inference.sampling import walk
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.product import Product
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.families import Family

Question = tuple[HMM, list[Array]]


@dataclass(frozen=True)
class Kind:
    """A recipe that gives a case for each family that it suits. Its docstring says what the case is."""

    build: Callable[["Maker"], Question]
    group: str
    suits: Callable[[str, Family], object]
    quantities: tuple[str, ...]
    needs: str

    @property
    def name(self) -> str:
        return self.build.__name__.replace("_", "-")

    @property
    def about(self) -> str:
        return str(self.build.__doc__)


@dataclass(frozen=True, eq=False)
class Case:
    family: str
    kind: Kind
    model: HMM
    data: Sequences

    @property
    def name(self) -> str:
        return f"{self.family}/{self.kind.name}"

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Maker:
    """Random models and data of one family."""

    family: Family
    rng: Generator

    def rows(self, count: int, size: int) -> Floats:
        return self.rng.dirichlet(np.full(size, 3.0), count)

    def emissions(self, count: int, gap: float = 1.5, **options: object) -> Emissions:
        return self.family.draw(self.rng, count, gap, **options)

    def model(self, count: int, emissions: Emissions | None = None) -> HMM:
        """With uneven, asymmetric and fairly sticky transitions."""
        transitions = 0.7 * self.rows(count, count) + 0.3 * np.eye(count)
        return HMM(self.rows(1, count)[0], transitions, emissions or self.emissions(count))

    def sampled(self, model: HMM, *lengths: int) -> Question:
        return self.along(model, *(walk(model, length, self.rng) for length in lengths))

    def along(self, model: HMM, *paths: ArrayLike) -> Question:
        return model, [model.emissions.sample(np.asarray(path), self.rng) for path in paths]

    def runs(self, model: HMM, *evidence: tuple[int, float]) -> Question:
        """For two states: from each given state in turn, observations that favour it by the given nats in all."""
        emissions, pieces = model.emissions, []
        for state, nats in evidence:
            x = emissions.sample(np.full(int(nats), state), self.rng)
            table = emissions.log_density(emissions.encode(x))
            pieces.append(x[: np.argmax((table[:, state] - table[:, 1 - state]).cumsum() > nats) + 1])
        return model, [np.concatenate(pieces)]


def steps(*observations: Any) -> Array:
    return np.array(observations)


def as_given(emissions: Emissions, values: Array) -> Array:
    """A copy of encoded steps as a user would write them: symbols as indices, counts as integers, NaN if missing."""
    if isinstance(emissions, Categorical):
        missing = values == emissions.alphabet.size
        return np.where(missing, np.nan, values) if missing.any() else values.copy()
    if isinstance(emissions, Product):
        return np.column_stack(list(map(as_given, emissions.parts, emissions.split(values)))).astype(np.float64)
    family, shapes = getattr(emissions, "family", ""), [array.shape for array in emissions.parameters().values()]
    scalar = bool(shapes) and max(map(len, shapes)) == (2 if family == "gaussian-mixture" else 1)
    counted = family in ("poisson", "bernoulli", "multinomial") and not np.isnan(values).any()
    return np.array(values[:, 0] if scalar and values.shape[1] == 1 else values, np.int64 if counted else np.float64)


def joined(parts: Sequence[Array]) -> Sequences:
    """Encoded sequences as one data set."""
    return Sequences(np.concatenate(parts), np.cumsum([0, *map(len, parts)]), listed=True)
