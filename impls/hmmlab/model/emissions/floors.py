"""The floors at which a fitted variance or covariance stops."""

from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Floats, Matrix, OutVector
from hmmlab.jit import kernel

FLOOR_IN_GAPS = 1e-6
"""The smallest standard deviation, as a share of the smallest gap between two values of a feature."""
ROUNDING = 1e-15
"""A gap below this share of the values themselves is one number computed in two ways."""
SAMPLE, FEW_VALUES = 1024, 32
"""The steps that are looked at, unless they show so few distinct values that the rest could tell more."""
CORRELATION_FLOOR = 1e-10
"""The smallest eigenvalue of a fitted correlation matrix; float64 holds six digits of it."""


def variance_floor(x: Floats) -> Floats:
    """(D,): follows each feature's units, but neither its offset nor the spread of the wider states."""
    if len(x) > SAMPLE:
        x = representative(x[:: sample_stride(len(x))], lambda d: distinct(x[:, d]))
    floors, columns = np.empty(x.shape[1]), x.T.copy()
    columns.sort()
    _floors(columns, floors)
    return floors


def sample_stride(n_steps: int) -> int:
    return -(-n_steps // SAMPLE)


def distinct(values: Floats) -> Floats:
    """The smallest different values. Those of the parts of a column give those of the whole."""
    return np.unique(values)[:SAMPLE]


def representative(sample: Floats, column: Callable[[int], Floats]) -> Floats:
    """A sample of rows, in which a feature that shows few values holds the `distinct` ones of its whole `column`."""
    ordered, sample = np.sort(sample, axis=0), sample.copy()
    for d in np.flatnonzero((ordered[1:] > ordered[:-1]).sum(axis=0) < FEW_VALUES).tolist():
        sample[:, d] = np.resize(column(d), len(sample))
    return sample


@kernel
def _floors(columns: Matrix, floors: OutVector) -> None:
    """From sorted columns, NaN last."""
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
        floors[d] = max(deviation * deviation, 1e-307)


def scales(covariances: Floats) -> Floats:
    """What turns covariances into correlations."""
    deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return np.asarray(deviations[:, :, None] * deviations[:, None, :])


def floored(sample: Floats, old: Floats, floor: Floats) -> Floats:
    """The `sample` covariances, with collapsed features and directions raised to their floors."""
    new, features = sample.copy(), np.arange(len(floor))
    new[:, features, features] = np.maximum(sample[:, features, features], floor)
    scale = scales(new)
    least = np.linalg.eigvalsh(new / scale)[:, 0]
    # Several features that collapse together may be above their floors, and yet below them in some direction.
    slanted = (least[:, None] * sample[:, features, features] < floor) & (sample[:, features, features] > floor)
    new[:, features, features] += slanted * floor
    flat = np.linalg.eigvalsh(new / scale)[:, 0] < CORRELATION_FLOOR if slanted.any() else least < CORRELATION_FLOOR
    for state in np.flatnonzero(flat):
        values, vectors = np.linalg.eigh(new[state] / scale[state])
        raised = (vectors * np.maximum(values, CORRELATION_FLOOR)) @ vectors.T
        new[state] = (raised + raised.T) / 2 * scale[state]
    for state in np.flatnonzero((new != sample).any(axis=(1, 2))):
        # A floored matrix is no longer the maximiser, and must not fit worse than the one it replaces.
        # Rounding blurs the determinant of a flat one, so that must gain more than the blur.
        pair = np.stack([new[state], old[state]]) / scale[state]
        misfit = np.linalg.slogdet(pair)[1] + np.linalg.solve(pair, sample[state] / scale[state]).trace(0, 1, 2)
        if misfit[1] < misfit[0] + flat[state] * len(floor) * ROUNDING / CORRELATION_FLOOR:
            new[state] = old[state]
    return new
