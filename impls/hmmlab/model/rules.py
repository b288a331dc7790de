"""What constrains an update of parameters, and the update of rows of probabilities."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hmmlab.arrays import Floats, Mask, Matrix, OutMatrix, StridedMatrix
from hmmlab.jit import kernel

NO_DATA = 1e-280
"""An expected count below this has lost digits to underflow, and counts as no data."""


@dataclass(frozen=True)
class Rules:
    """The settings of one fit that families obey in `updated`."""

    frozen: dict[str, Mask] = field(default_factory=dict)
    """By parameter name: the entries that keep their values, in the parameter's shape."""
    floor: Any = None
    """What the family's `floor` returned for the data."""

    def keep_frozen(self, name: str, old: Floats, new: Floats) -> Floats:
        return np.where(self.frozen[name], old, new) if name in self.frozen else new


def normalised(counts: Floats, old: Floats, frozen: Mask | None = None) -> Floats:
    """The rows of probabilities that make `counts` most likely. A row with no data stays as in `old`."""
    if frozen is None:
        new = np.empty(old.shape)
        _normalise(counts, old, new)
        return new
    free = np.where(frozen, 0.0, counts)
    share = normalised(free, old) * np.where(frozen, 0.0, old).sum(axis=1, keepdims=True)
    return np.where(frozen | (free.sum(axis=1, keepdims=True) < NO_DATA), old, share)


@kernel
def _normalise(counts: StridedMatrix, old: Matrix, new: OutMatrix) -> None:
    for i in range(len(old)):
        total = 0.0
        for j in range(old.shape[1]):
            total += counts[i, j]
        for j in range(old.shape[1]):
            new[i, j] = counts[i, j] / total if total >= NO_DATA else old[i, j]
