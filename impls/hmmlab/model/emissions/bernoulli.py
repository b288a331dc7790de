"""Features that are 0 or 1, independently given the state."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask, Matrix, OutMatrix
from hmmlab.jit import kernel
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features, by_column, refuse, require_observed
from hmmlab.model.emissions.poisson import weighted_logs, weighted_sums
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules


class Bernoulli(Frozen, Emissions):
    """`probs` is (K,), or (K, D) for D independent features: the probability of a 1, or True."""

    family = "bernoulli"
    parameter_names = ("probs",)
    probs: Floats

    def __init__(self, probs: ArrayLike) -> None:
        chances = checks.non_negative("probs", probs, 1, 2)
        checks.require("probs", chances, chances <= 1, "must not be above 1")
        self._set(probs=chances, n_features=chances[0].size)

    @classmethod
    def from_data(cls, x: Array, n_states: int) -> Self:
        rows = require_observed(_as_bits(x))
        # One more of each outcome keeps both possible.
        chances = (np.nansum(rows, axis=0) + 1) / ((rows == rows).sum(axis=0) + 2)
        return cls(np.resize(chances, (n_states, *x.shape[1:])))

    def encode(self, x: Array) -> Floats:
        return _as_bits(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        logs = np.zeros((self.n_states, len(x)))
        _add_log_density(by_column(x), self.probs.reshape(-1, self.n_features), logs)
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Floats:
        return weighted_sums(x, weights)

    def updated(self, statistics: Floats, rules: Rules) -> Self:
        weight, ones = statistics.reshape(2, *self.probs.shape)
        if "probs" in rules.pseudocounts:
            extra = self._pseudocounts(rules)
            weight, ones = weight + extra.sum(axis=0), ones + extra[0]
        probs = np.divide(np.minimum(ones, weight), weight, out=self.probs.copy(), where=weight >= NO_DATA)
        return self.unchecked(probs=rules.keep_frozen("probs", self.probs, probs))

    def _pseudocounts(self, rules: Rules) -> Floats:
        """For a 1 and for a 0; an impossible outcome stays impossible."""
        return np.asarray(rules.pseudocounts.get("probs", 0.0) * np.stack([self.probs > 0, self.probs < 1]))

    def _count_free(self, name: str, free: Mask) -> int:
        return int(free.sum())

    def log_prior(self, rules: Rules) -> float:
        return weighted_logs(self._pseudocounts(rules), np.stack([self.probs, 1 - self.probs]))

    def expected(self) -> Floats:
        return self.probs

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        chances = self.probs[states]
        return (rng.random(chances.shape) < chances).astype(np.intp)


def _as_bits(x: Array, n_features: int | None = None) -> Floats:
    rows = as_features(x, n_features)
    if x.dtype != bool and (bad := (rows != 0) & (rows != 1) & (rows == rows)).any():
        refuse(rows, bad, "is neither 0 nor 1")
    return rows


@kernel
def _add_log_density(columns: Matrix, probs: Matrix, logs: OutMatrix) -> None:
    for i in range(len(probs)):
        for d in range(len(columns)):
            one, zero = np.log(probs[i, d]), np.log1p(-probs[i, d])
            for t in range(columns.shape[1]):
                logs[i, t] += one if columns[d, t] == 1 else zero if columns[d, t] == 0 else 0.0
