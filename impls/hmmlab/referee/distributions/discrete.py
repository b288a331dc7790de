"""Symbols and counts."""

from typing import Any

import numpy as np
import scipy

from hmmlab.arrays import Array, Floats
from hmmlab.referee.distributions.entry import Distribution, by_state, over_observed, proportions, ratio


class Categorical(Distribution):
    """The index after the last symbol is a missing step."""

    def log_density(self, emissions: Any, x: Array) -> Floats:
        size = emissions.probs.shape[1]
        return np.where(x[:, None] < size, np.log(emissions.probs.T[x % size]), 0.0)

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        return np.outer(x < emissions.probs.shape[1], np.ones(emissions.n_states))

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        size = emissions.probs.shape[1]
        counts = np.array([np.bincount(x, column, size + 1)[:size] for column in weights.T], float)
        return emissions.unchecked(probs=proportions(counts, emissions.probs))


class Poisson(Distribution):
    def log_density(self, emissions: Any, x: Array) -> Floats:
        return over_observed(scipy.stats.poisson.logpmf(x[:, None], by_state(emissions.rates)), x)

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        rates = by_state(emissions.rates)
        return over_observed(_powers(x[:, None], rates) + rates, x)

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        rates = ratio(weights.T @ np.nan_to_num(x), weights.T @ ~np.isnan(x), emissions.rates)
        return emissions.unchecked(rates=rates)


class Bernoulli(Distribution):
    def log_density(self, emissions: Any, x: Array) -> Floats:
        zero, one = (scipy.stats.bernoulli.logpmf(outcome, by_state(emissions.probs)) for outcome in (0, 1))
        return over_observed(np.where(x[:, None] == 1, one, zero), x)

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        probs = by_state(emissions.probs)
        return over_observed(np.where(x[:, None] == 1, 1.0, np.where(probs < 1, probs / (1 - probs), 0.0)), x)

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        zeros, ones = weights.T @ (x == 0), weights.T @ (x == 1)
        total = np.maximum(ones + zeros, np.where(zeros > 0, np.nextafter(ones, np.inf), 0))  # A 0 stays possible.
        return emissions.unchecked(probs=ratio(ones, total, emissions.probs))


class Multinomial(Distribution):
    """By the formula, since `scipy.stats.multinomial` may replace the last probability by 1 minus the others."""

    def log_density(self, emissions: Any, x: Array) -> Floats:
        counts, probs = _outcomes(emissions, x)
        terms = scipy.special.xlogy(counts, probs) - scipy.special.gammaln(counts + 1)
        return np.asarray(scipy.special.gammaln(counts.sum(axis=2) + 1) + terms.sum(axis=2))

    def cancelled(self, emissions: Any, x: Array) -> Floats:
        counts, probs = _outcomes(emissions, x)
        return np.asarray(scipy.special.gammaln(counts.sum(axis=2) + 1) + _powers(counts, probs).sum(axis=2))

    def estimate(self, emissions: Any, x: Array, weights: Floats) -> Any:
        """Missing counts share the trials that are left; without `n_trials`, they are in proportion to the others."""
        probs, missing, seen = emissions.probs, np.isnan(x), np.nansum(x, axis=1, keepdims=True)
        trials, among = (emissions.n_trials - seen, missing) if emissions.n_trials else (seen, ~missing)
        mass = among @ probs.T
        scale = np.where((mass > 0) & ~missing.all(axis=1, keepdims=True), weights * trials / mass, 0.0)
        counts = weights.T @ np.nan_to_num(x) + probs * (scale.T @ missing)
        return emissions.unchecked(probs=proportions(counts, probs))


def _outcomes(emissions: Any, x: Floats) -> tuple[Floats, Floats]:
    """(T, 1, M) counts and (T, K, M) probabilities. With `n_trials`, the missing outcomes are one more."""
    counts, missing = np.nan_to_num(x)[:, None], np.isnan(x)[:, None]
    probs = np.where(missing, 0.0, emissions.probs)
    if emissions.n_trials is None:
        return counts, proportions(probs, probs)
    left = emissions.n_trials - counts.sum(axis=2, keepdims=True)
    rest = np.where(missing, emissions.probs, 0.0).sum(axis=2, keepdims=True)
    return np.dstack([counts, np.where(missing.all(axis=2, keepdims=True), 0, left)]), np.dstack([probs, rest])


def _powers(counts: Floats, bases: Floats) -> Floats:
    """What cancels in log(base^count / count!): its two terms, and `count` times an error in the base."""
    logs = abs(np.log(np.where(bases > 0, bases, 1.0)))
    return np.asarray(counts * (logs + 1) + scipy.special.gammaln(counts + 1))
