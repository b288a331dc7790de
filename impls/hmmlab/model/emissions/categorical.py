"""One of M symbols at each step."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, OutMatrix, StridedIndices, StridedMatrix
from hmmlab.errors import HMMError
from hmmlab.jit import kernel
from hmmlab.model import checks
from hmmlab.model.checks import Label
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.frozen import Frozen
from hmmlab.model.labels import Alphabet
from hmmlab.model.rules import Rules, normalised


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

    def encode(self, x: Array) -> Ints:
        if x.ndim > 1:
            if x.shape[1:] != (1,):
                raise HMMError(f"x has shape {x.shape}, but a categorical model needs one symbol a step")
            x = x[:, 0]
        return self.alphabet.encode(x)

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
        return self.unchecked(probs=normalised(statistics[:-1].T, self.probs, rules.frozen.get("probs")))

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        codes = np.empty(len(states), np.intp)
        for state in np.unique(states):
            steps = np.flatnonzero(states == state)
            codes[steps] = rng.choice(self.alphabet.size, len(steps), p=self.probs[state])
        return self.alphabet.decode(codes)


@kernel
def _count(x: StridedIndices, weights: StridedMatrix, counts: OutMatrix) -> None:
    for t in range(len(x)):
        symbol = np.uintp(x[t])
        for i in range(counts.shape[1]):
            counts[symbol, i] += weights[t, i]
