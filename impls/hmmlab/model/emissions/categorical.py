"""One of M symbols at each step."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask, OutIndices, OutMatrix, StridedIndices, StridedMatrix, Vector
from hmmlab.errors import HMMError, ObservationError
from hmmlab.jit import kernel
from hmmlab.model import checks
from hmmlab.model.checks import Label
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.frozen import Frozen
from hmmlab.model.labels import Alphabet, is_missing
from hmmlab.model.rules import Rules

COORDINATES = 64
"""Clustering tells apart this many of the commonest symbols."""


class Categorical(Frozen, Emissions):
    """`probs[i, m]` is P(symbol m | state i). With `symbols`, data are labels; without, indices.

    Encoded data are (T,) indices, with M for a missing step.
    """

    family = "categorical"
    parameter_names = ("probs",)
    setting_names = ("symbols",)
    probs: Floats
    symbols: tuple[Label, ...] | None
    alphabet: Alphabet

    def __init__(self, probs: ArrayLike, symbols: Iterable[Label] | None = None) -> None:
        table = checks.distributions("probs", probs, 2)
        names = None if symbols is None else checks.labels("symbols", symbols, table.shape[1])
        self._set(probs=table, symbols=names, alphabet=Alphabet(table.shape[1], names, "symbol"))

    @classmethod
    def from_data(cls, x: Array, n_states: int, symbols: Iterable[Label] | None = None) -> Self:
        """The symbols are those that occur, sorted; if they are 0, 1, ..., M - 1, they are plain indices."""
        names = _symbols_in(_flat(x)) if symbols is None else list(symbols)
        indices = symbols is None and names == list(range(len(names)))
        flat = cls(np.full((1, len(names)), 1 / max(len(names), 1)), None if indices else names)
        # One more of each keeps the symbols that were named but not seen possible.
        counts = np.bincount(flat.encode(x), minlength=len(names) + 1)[:-1] + 1
        return flat.unchecked(probs=np.tile(counts / counts.sum(), (n_states, 1)))

    def encode(self, x: Array) -> Ints:
        values = x if x.ndim == 1 else _flat(x)
        if values.dtype.kind == "f" and self.symbols is None:  # Indices with gaps: one pass, unless one is bad.
            codes = np.empty(len(values), np.intp)
            if _as_indices(np.ascontiguousarray(values, np.float64), self.alphabet.size, codes):
                return codes
        return self.alphabet.encode(values)

    def from_columns(self, columns: Floats) -> Ints:
        return columns[:, 0].astype(np.intp)

    def missing(self, x: Array) -> Mask:
        return np.equal(x, self.alphabet.size)

    def coordinates(self, x: Array) -> Floats:
        common = np.sort(np.argsort(-self.probs.sum(axis=0), kind="stable")[:COORDINATES])
        return np.where(x[:, None] == self.alphabet.size, np.nan, x[:, None] == common)

    def log_probs(self) -> Floats:
        """(M + 1, K): the log-probability of each symbol, then 0 for a missing one."""
        if "logs" not in self.memo:
            with np.errstate(divide="ignore"):
                self.memo["logs"] = np.vstack([np.log(self.probs.T), np.zeros(self.n_states)])
        logs: Floats = self.memo["logs"]
        return logs

    def log_density(self, x: Array) -> Floats:
        return self.log_probs().take(x, axis=0)

    def statistics(self, x: Array, weights: Floats) -> Floats:
        counts = np.zeros((self.alphabet.size + 1, len(self.probs)))
        _count(x, weights, counts)
        return counts

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        return self.unchecked(probs=rules.rows("probs", statistics[:-1].T, self.probs))

    def log_prior(self, rules: Rules) -> float:
        return rules.log_dirichlet("probs", self.probs)

    def expected(self) -> Floats:
        return self.probs

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        codes = np.empty(len(states), np.intp)
        for state in np.unique(states):
            steps = np.flatnonzero(states == state)
            codes[steps] = rng.choice(self.alphabet.size, len(steps), p=self.probs[state])
        return self.alphabet.decode(codes)


def _flat(x: Array) -> Array:
    if x.shape[1:] not in ((), (1,)):
        raise HMMError(f"x has shape {x.shape}, but a categorical model needs one symbol a step")
    return x.reshape(len(x))


def _symbols_in(x: Array) -> list[Label]:
    """Integers in order, then strings in order. A column with gaps holds its integers as floats."""
    try:
        found = set(x.tolist()) if x.dtype == object else np.unique(x).tolist()
    except TypeError:
        raise HMMError("x must hold one symbol a step, a string or an integer") from None
    if not all(map(_may_be_symbol, found)):
        step, item = next((step, item) for step, item in enumerate(x.tolist()) if not _may_be_symbol(item))
        raise ObservationError(f"{item!r} is not a symbol, a string or an integer", step)
    plain = (item.item() if isinstance(item, np.generic) else item for item in found if not is_missing(item))
    names = [int(item) if isinstance(item, float) else item for item in plain]
    if not names:
        raise HMMError("x has no observed values")
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _may_be_symbol(item: object) -> bool:
    whole = isinstance(item, float | np.floating) and float(item).is_integer()
    return whole or isinstance(item, str | int | np.integer | np.bool_) or is_missing(item)


@kernel
def _as_indices(values: Vector, size: int, codes: OutIndices) -> bool:
    bad = False
    for t in range(len(values)):
        value = values[t]
        whole = (value >= 0) & (value < size) & (value == np.floor(value))
        bad |= (value == value) & ~whole
        codes[t] = int(value if whole else size)
    return not bad


@kernel
def _count(x: StridedIndices, weights: StridedMatrix, counts: OutMatrix) -> None:
    for t in range(len(x)):
        symbol = np.uintp(x[t])
        for i in range(counts.shape[1]):
            counts[symbol, i] += weights[t, i]
