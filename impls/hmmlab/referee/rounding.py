"""How far a correct float64 program may be from the exact answer. docs/referee.md gives the derivation."""

from functools import singledispatch

import numpy as np
from scipy.special import gammaln

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.emissions.poisson import Poisson
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences

EPS = float(np.finfo(np.float64).eps)
PER_TERM = 4096
"""Roundings allowed in each log-probability: it must hold 12 digits. One float32 rounding is 2^28 of them."""
PER_STEP = 4
"""Roundings of the running total at each step. They can all fall the same way."""
PER_CANCELLED = 16
"""Roundings of the large terms that cancel inside a density."""
LOOSEST = 1e-6
"""Length alone never excuses a larger error in a probability."""
ZERO = 1e-250
"""What a learned probability of 0 may come back as: far below any floor that changes a result."""
NOT_ZERO = 1e-100
"""A learned probability above this may not come back as 0, from which no update would ever raise it."""
ROUNDED_ZERO = 64 * EPS
"""What a posterior of 0 may come back as."""


def allowances(model: HMM, data: Sequences, scores: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
    """(N,) each: the absolute error allowed in each sequence's log-probabilities, and in its probabilities."""

    def expected(table: Floats) -> Floats:
        terms = posteriors * np.where(posteriors > 0, table, 0.0)
        return np.add.reduceat(terms.sum(axis=1), data.offsets[:-1])

    table, steps = data.log_table(model.emissions), data.lengths
    # Size: the absolute log-probabilities along a typical path, of emissions and then of moves.
    moves = abs(scores - expected(table)) + steps * np.log(model.n_states)
    size = expected(abs(table)) + moves + steps * data.values[0].size
    in_densities = PER_CANCELLED * expected(cancelled(model.emissions, data.values))
    logs = EPS * ((PER_TERM + PER_STEP * steps) * size + in_densities)
    return logs, np.minimum(logs, np.maximum(LOOSEST, EPS * (PER_CANCELLED * size + in_densities)))


@singledispatch
def cancelled(emissions: Emissions, x: Array) -> Floats:
    """(T, K): the size of the terms that cancel in a sound formula for the log density."""
    return np.zeros((len(x), emissions.n_states))


@cancelled.register
def _(emissions: Gaussian, x: Array) -> Floats:
    shape = emissions.n_states, -1
    return _standardising(x, emissions.means.reshape(shape), emissions.variances.reshape(shape), 1.0)


@cancelled.register
def _(emissions: MultivariateGaussian, x: Array) -> Floats:
    variances = np.diagonal(emissions.covariances, axis1=1, axis2=2)
    deviations = np.sqrt(variances)
    correlations = emissions.covariances / deviations[:, :, None] / deviations[:, None, :]
    return _standardising(x, emissions.means, variances, np.linalg.cond(correlations))


@cancelled.register
def _(emissions: Poisson, x: Array) -> Floats:
    rates, counts = emissions.rates.reshape(emissions.n_states, -1), np.nan_to_num(x)
    logs = abs(np.log(np.where(rates > 0, rates, 1.0)))
    return np.asarray(counts @ logs.T + rates.sum(axis=1) + gammaln(counts + 1).sum(axis=1, keepdims=True))


def _standardising(x: Floats, means: Floats, variances: Floats, condition: Floats | float) -> Floats:
    """How much the log density magnifies a relative error in x or in the mean."""
    sizes = []
    for mean, deviation in zip(means, np.sqrt(variances)):
        terms = (1 + abs(x - mean) / deviation) * (abs(x) + abs(mean)) / deviation + 2 * abs(np.log(deviation)) + 1
        sizes.append(np.nansum(terms, axis=1))
    return np.asarray(np.transpose(sizes) * condition)
