"""Log-likelihoods that something else has worked out, such as a neural network."""

from typing import Self

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features, refuse
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import Rules


class Precomputed(Frozen, Emissions):
    """Data are the (T, K) table of log P(x[t] | state t = i). A row of NaN is a missing step."""

    family = "precomputed"
    setting_names = ("n_states",)

    def __init__(self, n_states: int) -> None:
        self._set(n_features=checks.whole_number("n_states", n_states, 1))

    @classmethod
    def from_data(cls, x: Array, n_states: int) -> Self:
        return cls(n_states)

    @property
    def n_states(self) -> int:
        return self.n_features

    def reordered(self, order: Ints) -> Self:
        if not np.array_equal(order, np.arange(self.n_states)):
            raise UnsupportedError(
                "the states of Precomputed are the table's columns; learn the chain with hl.baum_welch"
            )
        return self

    def encode(self, x: Array) -> Floats:
        if x.shape[1:] != (self.n_states,):
            raise HMMError(f"x has shape {x.shape}, but a table of log-likelihoods needs (steps, {self.n_states})")
        if x.dtype.kind == "f" and x.max() < np.inf:
            return np.ascontiguousarray(x, np.float64)
        impossible = x == -np.inf
        table = np.where(impossible, -np.inf, as_features(np.where(impossible, 0, x) if impossible.any() else x))
        if (partial := np.isnan(table) & ~self.missing(table)[:, None]).any():
            refuse(table, partial, "is no log-likelihood; a missing step is a whole row of NaN")
        return table

    def coordinates(self, x: Array) -> Floats:
        return np.where(self.missing(x)[:, None], np.nan, x == x.max(axis=1, keepdims=True))

    def log_density(self, x: Array) -> Floats:
        return np.where(np.isnan(x), 0.0, x) if np.isnan(x[:, 0]).any() else x

    def statistics(self, x: Array, weights: Floats) -> int:
        return 0

    def updated(self, statistics: int, rules: Rules) -> Self:
        return self
