"""What constrains an update of parameters, and the update of rows of probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hmmlab.arrays import Floats, Mask, Matrix, OutMatrix, StridedMatrix
from hmmlab.jit import kernel

T = TypeVar("T")

NO_DATA = 1e-280
"""An expected count below this has lost digits to underflow, and counts as no data."""
CHAIN = ("start", "transitions", "end")


def holds_probabilities(name: str) -> bool:
    return name in CHAIN or name.endswith(("probs", "weights"))


class Prior(NamedTuple):
    """A conjugate prior: as if each state had seen `weight` more observations that point to `centre`."""

    centre: Floats
    """In the parameter's shape."""
    weight: Floats
    """(K, 1, ...), with as many dimensions as the parameter."""


@dataclass(slots=True, eq=False)
class Rules:
    """The settings of one fit that families obey in `updated`. The dictionaries go by parameter name."""

    frozen: dict[str, Mask] = field(default_factory=dict)
    """The entries that keep their values, in the parameter's shape."""
    floor: Any = None
    """What the family's `floor` returned for the data."""
    pseudocounts: dict[str, Floats] = field(default_factory=dict)
    """For probabilities: what is added to each count, in the parameter's shape."""
    priors: dict[str, Prior] = field(default_factory=dict)
    """For the other parameters."""

    def keep_frozen(self, name: str, old: Floats, new: Floats) -> Floats:
        return np.where(self.frozen[name], old, new) if name in self.frozen else new

    def rows(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The update of a (rows, outcomes) parameter of probabilities."""
        if name in self.pseudocounts:
            counts = counts + self.pseudocounts[name]
        return normalised(counts, old, self.frozen.get(name))

    def log_dirichlet(self, name: str, probabilities: Floats) -> float:
        """What a parameter's pseudocounts add to the objective."""
        if name not in self.pseudocounts:
            return 0.0
        counted = self.pseudocounts[name] > 0
        return float(self.pseudocounts[name][counted] @ np.log(probabilities[counted]))

    def of_state(self, state: int) -> "Rules":
        """The rules for that state's emissions on their own."""
        own = slice(state, state + 1)
        frozen = {name: mask[own] for name, mask in self.frozen.items()}
        priors = {name: Prior(centre[own], weight[own]) for name, (centre, weight) in self.priors.items()}
        return Rules(frozen, self.floor, {name: extra[own] for name, extra in self.pseudocounts.items()}, priors)

    def within(self, prefix: str, floor: Any) -> "Rules":
        """The rules for one part of a composite family, whose parameters are named `prefix` + name."""

        def part(by_name: Mapping[str, T]) -> dict[str, T]:
            return {name.removeprefix(prefix): value for name, value in by_name.items() if name.startswith(prefix)}

        return Rules(part(self.frozen), floor, part(self.pseudocounts), part(self.priors))


def normalised(counts: Floats, old: Floats, frozen: Mask | None = None) -> Floats:
    """The rows of probabilities that make `counts` most likely. A row with no data stays as in `old`."""
    if frozen is None:
        new = np.empty(old.shape)
        normalise_into(counts, old, new)
        return new
    free = np.where(frozen, 0.0, counts)
    share = normalised(free, old) * np.where(frozen, 0.0, old).sum(axis=1, keepdims=True)
    return np.where(frozen | (free.sum(axis=1, keepdims=True) < NO_DATA), old, share)


@kernel
def normalise_into(counts: StridedMatrix, old: Matrix, new: OutMatrix) -> None:
    for i in range(len(old)):
        total = 0.0
        for j in range(old.shape[1]):
            total += counts[i, j]
        for j in range(old.shape[1]):
            new[i, j] = counts[i, j] / total if total >= NO_DATA else old[i, j]
