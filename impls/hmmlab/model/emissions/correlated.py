"""Densities and moments under full covariance matrices, with any features of any step missing.

Complete steps are whitened a chunk at a time. The others are visited in the order of their pattern of gaps,
so that a state's matrix is factorised once a pattern.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.arrays import Cube, Floats, Indices, Ints, Matrix, OutCube, OutIndices, OutMatrix, Vector
from hmmlab.buffers import aligned
from hmmlab.jit import helper, kernel, summing_kernel
from hmmlab.model.emissions.features import CHUNK, by_column
from hmmlab.model.emissions.gaussian import LOG_2PI
from hmmlab.model.emissions.moments import Moments, weighted_moments
from hmmlab.threads import interruptibly

LONG_CALL = 2**27
"""In multiplications."""


def whitening(covariances: Floats) -> tuple[Floats, Floats]:
    """(K, D, D) inverses of the Cholesky factors, and the (K,) log-densities at the means."""
    roots = np.linalg.cholesky(covariances)
    diagonals = np.diagonal(roots, axis1=1, axis2=2)
    # Inverting with a unit diagonal keeps features in very different units accurate.
    whiten = np.linalg.inv(roots / diagonals[:, :, None]) / diagonals[:, None, :]
    return np.ascontiguousarray(whiten), -0.5 * roots.shape[1] * LOG_2PI - np.log(diagonals).sum(axis=1)


def log_density(x: Floats, means: Floats, covariances: Floats, whiten: Floats, peaks: Floats) -> Floats:
    logs, size = aligned(len(means), len(x)), x.shape[1]
    _log_density(by_column(x), means, whiten, peaks, np.empty((size + 1, CHUNK)), logs)
    if len(steps := _incomplete(x)):
        rows, order, work = x[steps], np.empty(size, np.intp), np.empty((size + 1, size))
        _by_pattern(_marginal_log_density, rows, steps, means, covariances, order, work, logs)
    return logs.T


def expected_moments(x: Floats, weights: Floats, means: Floats, covariances: Floats) -> Moments:
    """Missing features count as they are distributed given the observed ones. An empty step does not count."""
    size, steps, by_state = x.shape[1], _incomplete(x), by_column(weights)
    moments = Moments(np.empty(means.shape), np.empty(means.shape), np.zeros(covariances.shape))
    gaps = np.empty((size + 1, CHUNK))
    if not len(steps):
        _moments(by_column(x), by_state, gaps, moments.weight, moments.mean, moments.scatter)
        return moments
    rows, columns, by_state = x[steps], x.T.copy(), by_state.copy()
    by_state[:, steps[np.isnan(rows).all(axis=1)]] = 0
    order, work = np.empty(size, np.intp), np.empty((size + 1, size))
    for i in range(len(means)):
        _by_pattern(_fill, rows, steps, by_state[i], means[i], covariances[i], order, work, columns, moments.scatter[i])
        one = slice(i, i + 1)
        _moments(columns, by_state[one], gaps, moments.weight[one], moments.mean[one], moments.scatter[one])
    return moments


def _by_pattern(compiled: Callable[..., None], rows: Floats, *arguments: Any) -> None:
    """Call a kernel that may factorise a matrix for each of `rows`, which can take long enough for Ctrl-C to matter."""
    if len(rows) * rows.shape[1] ** 3 > LONG_CALL:
        interruptibly(compiled, rows, *arguments)
    else:
        compiled(rows, *arguments)


def _incomplete(x: Floats) -> Ints:
    """The steps with gaps, those of one pattern together."""
    missing = np.isnan(x)
    if not missing.any():
        return np.empty(0, np.intp)
    patterns = missing @ 2.0 ** (np.arange(x.shape[1]) % 48)
    steps = np.flatnonzero(patterns)
    return np.asarray(steps[patterns[steps].argsort()])


@helper
def _starts_pattern(rows: Matrix, n: int) -> bool:
    differs = n == 0
    for d in range(rows.shape[1]):
        differs |= math.isnan(rows[n, d]) != math.isnan(rows[n - 1, d])
    return differs


@helper
def _factorise(row: Vector, covariance: Matrix, order: OutIndices, work: OutMatrix) -> int:
    """Put the observed features first in `order`, and count them. Factorise them as L D L' in `work`.

    Their columns then hold D on the diagonal and L below it, and the rest is the covariance given them.
    """
    size, seen = len(row), 0
    for d in range(size):
        if math.isnan(row[d]):
            order[size - 1 - (d - seen)] = d
        else:
            order[seen], seen = d, seen + 1
    for a in range(size):
        scaled = work[size]
        for b in range(a + 1):
            value = covariance[order[a], order[b]]
            for c in range(np.uintp(min(b, seen))):
                value -= scaled[c] * work[b, c]
            scaled[b] = value
            work[a, b] = value / work[b, b] if b < min(a, seen) else value
    return seen


@helper
def _explained(work: Matrix, a: int, seen: int) -> float:
    """The deviation of feature `order[a]` that the innovations in the last row of `work` predict."""
    total = 0.0
    for c in range(np.uintp(min(a, seen))):
        total += work[a, c] * work[work.shape[1], c]
    return total


@summing_kernel
def _marginal_log_density(
    rows: Matrix, steps: Indices, means: Matrix, covariances: Cube, order: OutIndices, work: OutMatrix, logs: OutMatrix
) -> None:
    seen, peak = 0, 0.0
    for i in range(len(means)):
        for n in range(len(rows)):
            if _starts_pattern(rows, n):
                seen, peak = _factorise(rows[n], covariances[i], order, work), 0.0
                for a in range(seen):
                    peak -= 0.5 * (LOG_2PI + math.log(work[a, a]))
            distance = 0.0
            for a in range(seen):
                work[-1, a] = rows[n, order[a]] - means[i, order[a]]
                work[-1, a] -= _explained(work, a, seen)
                distance += work[-1, a] * (work[-1, a] / work[a, a])
            logs[i, steps[n]] = peak - 0.5 * distance


@summing_kernel
def _fill(
    rows: Matrix,
    steps: Indices,
    weights: Vector,
    mean: Vector,
    covariance: Matrix,
    order: OutIndices,
    work: OutMatrix,
    columns: OutMatrix,
    scatter: OutMatrix,
) -> None:
    """Write one state's regression of the missing values into `columns`, and add what it leaves to `scatter`."""
    seen = 0
    for n in range(len(rows)):
        if _starts_pattern(rows, n):
            seen = _factorise(rows[n], covariance, order, work)
        for a in range(seen):
            work[-1, a] = rows[n, order[a]] - mean[order[a]]
            work[-1, a] -= _explained(work, a, seen)
        for a in range(seen, len(mean)):
            columns[order[a], steps[n]] = mean[order[a]] + _explained(work, a, seen)
            for b in range(seen, a + 1):  # Missing features stand in falling order, so this is the lower triangle.
                scatter[order[b], order[a]] += weights[steps[n]] * work[a, b]


@kernel
def _log_density(columns: Matrix, means: Matrix, whiten: Cube, peaks: Vector, gaps: OutMatrix, logs: OutMatrix) -> None:
    z = gaps[-1]
    for begin in range(0, columns.shape[1], CHUNK):
        for i in range(len(means)):
            out = logs[i, begin : begin + CHUNK]
            for t in range(len(out)):
                out[t] = peaks[i]
            for d in range(len(columns)):
                values, mean, factor = columns[d, begin:], means[i, d], whiten[i, d, d]
                for t in range(len(out)):
                    gaps[d, t] = values[t] - mean
                for t in range(len(out)):
                    z[t] = factor * gaps[d, t]
                for e in range(d):
                    factor = whiten[i, d, e]
                    for t in range(len(out)):
                        z[t] += factor * gaps[e, t]
                for t in range(len(out)):
                    out[t] -= 0.5 * z[t] * z[t]


@summing_kernel
def _moments(
    columns: Matrix, weights: Matrix, gaps: OutMatrix, weight: OutMatrix, mean: OutMatrix, scatter: OutCube
) -> None:
    weighted = gaps[-1]
    for i in range(len(weights)):
        for d in range(len(columns)):
            weight[i, d], mean[i, d], _ = weighted_moments(columns[d], weights[i])
        for begin in range(0, columns.shape[1], CHUNK):
            w = weights[i, begin : begin + CHUNK]
            for d in range(len(columns)):
                values, centre = columns[d, begin:], mean[i, d]
                for t in range(len(w)):
                    gaps[d, t] = values[t] - centre
                for t in range(len(w)):
                    weighted[t] = w[t] * gaps[d, t]
                for e in range(d + 1):
                    total = 0.0
                    for t in range(len(w)):
                        total += weighted[t] * gaps[e, t]
                    scatter[i, d, e] += total
                    scatter[i, e, d] = scatter[i, d, e]
