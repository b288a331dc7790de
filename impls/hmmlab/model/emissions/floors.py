"""The floors at which a fitted variance or covariance stops."""

import numpy as np

from hmmlab.arrays import Floats, Matrix, OutVector
from hmmlab.jit import kernel

FLOOR_IN_GAPS = 1e-6
"""The smallest standard deviation, as a share of the smallest gap between two values of a feature."""
ROUNDING = 1e-15
"""A gap below this share of the values themselves is one number computed in two ways."""
SAMPLE, FEW_VALUES = 4096, 32
"""The steps that are looked at, unless they show so few distinct values that the rest could tell more."""
CORRELATION_FLOOR = 1e-10
"""The smallest eigenvalue of a fitted correlation matrix; float64 holds six digits of it."""


def variance_floor(x: Floats) -> Floats:
    """(D,): follows each feature's units, but neither its offset nor the spread of the wider states."""
    floors, stride = np.empty(x.shape[1]), len(x) // SAMPLE + 1
    if _floors(_sorted_columns(x[::stride]), floors) < FEW_VALUES and stride > 1:
        for d in range(len(floors)):
            _floors(_sorted_columns(x[:, d : d + 1]), floors[d : d + 1])
    return floors


def _sorted_columns(x: Floats) -> Floats:
    columns = x.T.copy()
    columns.sort()
    return columns


@kernel
def _floors(columns: Matrix, floors: OutVector) -> int:
    """From sorted columns, NaN last. Returns the fewest gaps that any of them has."""
    fewest = columns.shape[1]
    for d in range(len(columns)):
        smallest = smallest_real = np.inf
        gaps = real = 0
        for t in range(1, columns.shape[1]):
            gap = columns[d, t] - columns[d, t - 1]
            if gap > 0:
                gaps, smallest = gaps + 1, min(smallest, gap)
                if gap > ROUNDING * abs(columns[d, t]):
                    real, smallest_real = real + 1, min(smallest_real, gap)
        constant = abs(columns[d, 0]) if abs(columns[d, 0]) > 0 else 1.0
        deviation = FLOOR_IN_GAPS * (constant if gaps == 0 else smallest_real if 2 * real >= gaps else smallest)
        floors[d], fewest = max(deviation * deviation, 1e-307), min(fewest, gaps)
    return fewest


def scales(covariances: Floats) -> Floats:
    """What turns covariances into correlations."""
    deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return np.asarray(deviations[:, :, None] * deviations[:, None, :])


def floored(sample: Floats, old: Floats, floor: Floats) -> Floats:
    """The `sample` covariances, with collapsed features and directions raised to their floors."""
    new, features = sample.copy(), np.arange(len(floor))
    new[:, features, features] = np.maximum(sample[:, features, features], floor)
    scale = scales(new)
    for state in np.flatnonzero(np.linalg.eigvalsh(new / scale)[:, 0] < CORRELATION_FLOOR):
        values, vectors = np.linalg.eigh(new[state] / scale[state])
        raised = (vectors * np.maximum(values, CORRELATION_FLOOR)) @ vectors.T
        new[state] = (raised + raised.T) / 2 * scale[state]
    for state in np.flatnonzero((new != sample).any(axis=(1, 2))):
        # A floored matrix is no longer the maximiser, and must not fit worse than the one it replaces.
        pair = np.stack([new[state], old[state]]) / scale[state]
        misfit = np.linalg.slogdet(pair)[1] + np.linalg.solve(pair, sample[state] / scale[state]).trace(0, 1, 2)
        if misfit[1] < misfit[0]:
            new[state] = old[state]
    return new
