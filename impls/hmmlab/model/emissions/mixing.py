"""Between the (T, K * C) table of a mixture's components and the (T, K) table of its states."""

import math

import numpy as np

from hmmlab.arrays import Floats, Matrix, OutCube, OutMatrix
from hmmlab.jit import kernel
from hmmlab.model.emissions.features import by_column

LOWEST = -700.0
"""A log below which the exponential is slow, and adds nothing to 1."""
NOTHING = 2 * math.exp(LOWEST)
OVERLAP = 0.01
"""The share of all a state's data that each slice gets too, so that no component starts out collapsed."""


def log_density(logs: Floats, weights: Floats) -> Floats:
    """Overwrites the components' `logs`."""
    terms, peaks = _relative(logs, weights)
    totals: Floats = terms.sum(axis=1)
    np.log(totals, out=totals)
    totals += peaks
    return totals.T


def shares(logs: Floats, weights: Floats, posteriors: Floats) -> Floats:
    """Each state's posterior, divided among its components. Overwrites their `logs`."""
    terms, scratch = _relative(logs, weights)
    _divide(by_column(posteriors), scratch, terms)
    return terms.reshape(-1, len(logs)).T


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


def _relative(logs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(K, C, T) weighted densities over the largest in their state, and the (K, T) logs of those."""
    terms, peaks = by_column(logs).reshape(*weights.shape, -1), np.empty((len(weights), len(logs)))
    _subtract_peaks(weights, terms, peaks)
    return np.exp(terms, out=terms), peaks


@kernel
def _subtract_peaks(weights: Matrix, logs: OutCube, peaks: OutMatrix) -> None:
    for i in range(len(weights)):
        for t in range(logs.shape[2]):
            peaks[i, t] = -np.inf
        for c in range(weights.shape[1]):
            prior = np.log(weights[i, c])
            for t in range(logs.shape[2]):
                value, peak = logs[i, c, t] + prior, peaks[i, t]
                peaks[i, t] = value if value > peak else peak
        for c in range(weights.shape[1]):
            prior = np.log(weights[i, c])
            for t in range(logs.shape[2]):
                value = logs[i, c, t] + prior - peaks[i, t]
                logs[i, c, t] = value if value > LOWEST else LOWEST


@kernel
def _divide(posteriors: Matrix, factors: OutMatrix, terms: OutCube) -> None:
    for i in range(len(terms)):
        for t in range(terms.shape[2]):
            factors[i, t] = 0.0
        for c in range(terms.shape[1]):
            for t in range(terms.shape[2]):
                factors[i, t] += terms[i, c, t]
        for t in range(terms.shape[2]):
            factors[i, t] = posteriors[i, t] / factors[i, t]
        for c in range(terms.shape[1]):
            for t in range(terms.shape[2]):
                term, factor = terms[i, c, t], factors[i, t]
                terms[i, c, t] = term * factor if term > NOTHING else 0.0
