"""Between the (T, K * C) table of a mixture's components and the (T, K) table of its states."""

import math

import numpy as np

from hmmlab.arrays import Floats, Matrix, OutCube, OutMatrix
from hmmlab.buffers import aligned
from hmmlab.jit import helper, kernel, summing_kernel
from hmmlab.model.emissions.features import by_column

OVERLAP = 0.01
"""The share of all a state's data that each slice gets too, so that no component starts out collapsed."""
_LOWEST = -700.0
_LOG_2_HEAD, _LOG_2_REST = 0.6931471803691238, 1.9082149292705877e-10  # The head's multiples are exact.
_BIASED = 1.5 * 2.0**52 + 1023
_TAYLOR = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


def log_density(logs: Floats, weights: Floats) -> Floats:
    """Overwrites the components' `logs`."""
    _, peaks, totals = _summed(logs, weights)
    np.log(totals, out=totals)
    totals += peaks
    return totals.T


def shares(logs: Floats, weights: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
    """Each state's posterior, divided among its components, and the (K, C) sums of that. Overwrites their `logs`."""
    (terms, _, totals), counts = _summed(logs, weights), np.empty(weights.shape)
    _divide(by_column(posteriors), totals, terms, counts)
    return terms.reshape(-1, len(logs)).T, counts


def sliced(x: Floats, posteriors: Floats, weights: Floats) -> Floats:
    """Each state's posterior, cut into slices of equal weight across the direction in which its data vary most."""
    (n_states, count), filled, seen = weights.shape, np.nan_to_num(x), ~np.isnan(x)
    parts = np.zeros((n_states, count, len(x)))
    for state, column in enumerate(posteriors.T):
        if not len(steps := np.flatnonzero(column * seen.any(axis=1))):
            continue
        share = column[steps] / column[steps].sum()
        gaps = (filled[steps] - _ratio(share @ filled[steps], share @ seen[steps])) * seen[steps]
        gaps = _ratio(gaps, np.sqrt(share @ gaps**2))
        order = np.argsort(gaps @ np.linalg.eigh(gaps.T * share @ gaps)[1][:, -1], kind="stable")
        slices = np.minimum((share[order].cumsum() - share[order] / 2) * count, count - 1).astype(np.intp)
        parts[state] = OVERLAP / count * column
        parts[state, slices, steps[order]] += (1 - OVERLAP) * column[steps[order]]
    return (parts * (weights > 0)[:, :, None]).reshape(-1, len(x)).T


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, 1.0)


def _summed(logs: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """(K, C, T) ratios for `_divide`, and each state's density as a (K, T) log of its largest term and a factor."""
    ratios, totals = by_column(logs).reshape(*weights.shape, -1), aligned(len(weights), len(logs))
    _add_up(weights, ratios, totals)
    return ratios, ratios[:, 0], totals


@kernel
def _add_up(weights: Matrix, logs: OutCube, totals: OutMatrix) -> None:
    """A running log-sum-exp, which takes one exponential fewer than there are components.

    The first component's row becomes the largest term. Each other row becomes the ratio, at most 1, between its
    term and the largest before it, with a minus sign if its own is the larger.
    """
    for i in range(len(weights)):
        peaks, total, prior = logs[i, 0], totals[i], np.log(weights[i, 0])
        for t in range(len(total)):
            peaks[t], total[t] = peaks[t] + prior, 1.0
        for c in range(1, weights.shape[1]):
            values, prior = logs[i, c], np.log(weights[i, c])
            for t in range(len(total)):
                value, peak, so_far = values[t] + prior, peaks[t], total[t]
                ratio, larger = _exp(-abs(value - peak)), value > peak
                total[t] = so_far * ratio + 1 if larger else so_far + ratio
                peaks[t] = value if larger else peak
                values[t] = -ratio if larger else ratio


@helper
def _exp(x: float) -> float:
    """For x <= 0, within an ulp or two, in a form that vectorises. It is 0 below 1e-304, and for NaN."""
    inside = x if x > _LOWEST else _LOWEST
    biased = inside * (1 / math.log(2)) + _BIASED  # Its low bits are the exponent of the nearest power of two.
    rest = inside - (biased - _BIASED) * _LOG_2_HEAD - (biased - _BIASED) * _LOG_2_REST
    series = _TAYLOR[0]
    for n in range(1, len(_TAYLOR)):
        series = series * rest + _TAYLOR[n]
    power: float = np.int64(np.float64(biased).view(np.int64) << 52).view(np.float64)
    return series * power if x > _LOWEST else 0.0


@summing_kernel
def _divide(posteriors: Matrix, totals: Matrix, ratios: OutCube, counts: OutMatrix) -> None:
    """Walks `_add_up` backwards. The first row holds the share of the largest term among those still to come."""
    for i in range(len(ratios)):
        largest = ratios[i, 0]
        for t in range(len(largest)):
            largest[t] = posteriors[i, t] / totals[i, t]
        for c in range(ratios.shape[1] - 1, 0, -1):
            values = ratios[i, c]
            for t in range(len(largest)):
                share, lesser = largest[t], largest[t] * abs(values[t])
                larger = np.float64(values[t]).view(np.int64) < 0  # The sign bit, which a ratio of 0 has too.
                values[t], largest[t] = (share if larger else lesser), (lesser if larger else share)
        for c in range(ratios.shape[1]):
            count = 0.0
            for t in range(len(largest)):
                count += ratios[i, c, t]
            counts[i, c] = count
