"""The answers again in mpmath, whose numbers neither underflow nor lose digits, to check the references themselves.

Nothing is shared with the engines: densities come from their definitions, and the recursions multiply plain
probabilities. It needs the `dev` extra.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import MPContext

from hmmlab.arrays import Array, Floats
from hmmlab.inference.paths import rescore
from hmmlab.model.hmm import HMM
from hmmlab.referee.cases import as_given
from hmmlab.referee.truth import Truth

mp = MPContext()
mp.dps = 50


@dataclass(frozen=True)
class Precise:
    """For one sequence. The two scores keep their 50 digits."""

    log_likelihood: Any
    best_path_score: Any
    posteriors: Floats
    moves: Floats
    """(K, K): expected transition counts."""


def reference_errors(truth: Truth) -> dict[str, tuple[float, float]]:
    """By quantity: the reference's largest error, and the tolerance there. For "em" it is that of the moves."""
    model, data, (in_logs, in_probabilities) = truth.model, truth.data, truth.tolerances
    exact = [solve(model, as_given(model.emissions, x)) for x in data.split(data.values)]
    found = {"log-likelihood": (list(map(_gap, truth.scores, (one.log_likelihood for one in exact))), in_logs)}
    if truth.possible:
        paths = (rescore(model, data.part(n, n + 1), path).log_joint for n, path in enumerate(data.split(truth.path)))
        gaps = abs(truth.posteriors - np.concatenate([one.posteriors for one in exact]))
        moves = np.sum([one.moves for one in exact], axis=0)
        shares = abs(truth.statistics.transitions - moves).sum(axis=1) / np.maximum(moves.sum(axis=1), 1)
        found["posteriors"] = [part.max() for part in data.split(gaps)], in_probabilities
        found["viterbi"] = list(map(_gap, paths, (one.best_path_score for one in exact))), in_logs
        found["em"] = [shares.max()], in_probabilities.max(keepdims=True)
    return {
        name: max(zip(map(float, errors), allowed.tolist()), key=_share) for name, (errors, allowed) in found.items()
    }


def _gap(given: float, exact: Any) -> float:
    return 0.0 if given == exact else float(abs(exact - float(given)))


def _share(pair: tuple[float, float]) -> float:
    return pair[0] / pair[1]


def solve(model: HMM, x: Array) -> Precise:
    """`x` is one sequence, with symbols as indices and NaN for what is missing."""
    rows, count = [tuple(row) for row in np.reshape(x, (len(x), -1)).tolist()], model.n_states
    densities = {
        row: np.array([_density(model.emissions, i, np.array(row)) for i in range(count)]) for row in set(rows)
    }
    b, a = [densities[row] for row in rows], _exact(model.transitions)
    alpha, beta = [_exact(model.start) * b[0]], [_exact(np.ones(count) if model.end is None else model.end)]
    delta = alpha[0]
    for t in range(1, len(b)):
        alpha.append(alpha[-1] @ a * b[t])
        beta.append(a @ (b[-t] * beta[-1]))
        delta = (delta[:, None] * a).max(axis=0) * b[t]
    total, forward, backward = alpha[-1] @ beta[0], np.array(alpha), np.array(beta[::-1])
    posteriors, moves = forward * backward, a * (forward[:-1].T @ (np.array(b) * backward)[1:])
    shares = ((part / (total or 1)).astype(float) for part in (posteriors, moves))
    return Precise(mp.log(total), mp.log((delta * beta[0]).max()), *shares)


def _exact(values: Array) -> Array:
    return np.asarray(np.frompyfunc(mp.mpf, 1, 1)(np.asarray(values, float)))


def _density(emissions: Any, state: int, row: Floats) -> Any:
    if emissions.family == "product":
        pieces = np.split(row, np.cumsum([part.n_features for part in emissions.parts])[:-1])
        return mp.fprod(_density(part, state, piece) for part, piece in zip(emissions.parts, pieces))
    seen = ~np.isnan(row)
    if not seen.any():
        return mp.one
    own: Any = {name: values[state] for name, values in emissions.parameters().items()}
    if emissions.family == "precomputed":
        return mp.exp(row[state])
    if emissions.family == "categorical":
        return mp.mpf(own["probs"][int(row[0])])
    if emissions.family == "gaussian-mixture":
        parts = zip(own["weights"], own["means"], own.get("variances", own.get("covariances")))
        return mp.fsum(_normal(row, seen, mean, spread) * float(weight) for weight, mean, spread in parts)
    if "means" in own:
        return _normal(row, seen, own["means"], own.get("variances", own.get("covariances")))
    pairs = list(zip(row[seen].astype(int).tolist(), _exact(np.ravel(own.get("rates", own.get("probs")))[seen])))
    if emissions.family == "bernoulli":
        return mp.fprod(p if k else 1 - p for k, p in pairs)
    powers = mp.fprod(p**k / mp.factorial(k) for k, p in pairs)
    if emissions.family == "multinomial":
        counted, mass = sum(k for k, _ in pairs), mp.fsum(_exact(own["probs"][~seen]))
        if emissions.n_trials is None:  # Given the total of the observed counts.
            return powers and powers * mp.factorial(counted) / (1 - mass) ** counted
        left = emissions.n_trials - counted
        return powers * mp.factorial(emissions.n_trials) * mass**left / mp.factorial(left)
    return powers * mp.exp(-mp.fsum(rate for _, rate in pairs))


def _normal(row: Floats, seen: Array, mean: Floats, spread: Floats) -> Any:
    gap = _exact(row[seen]) - _exact(np.ravel(mean)[seen])
    if np.ndim(spread) < 2:
        return mp.fprod(mp.npdf(one, 0, mp.sqrt(var)) for one, var in zip(gap, _exact(np.ravel(spread)[seen])))
    inverse, peak = _inverted(tuple(map(tuple, spread[np.ix_(seen, seen)].tolist())))
    return peak * mp.exp(-(gap @ inverse @ gap) / 2)


@functools.lru_cache(maxsize=1024)
def _inverted(rows: tuple[tuple[float, ...], ...]) -> tuple[Array, Any]:
    """The inverse of a covariance matrix, and the density at the mean."""
    covariance = mp.matrix(rows)
    return np.array(mp.inverse(covariance).tolist()), 1 / mp.sqrt(mp.det(2 * mp.pi * covariance))
