"""A correct implementation as most people write it: log space, and nothing set aside. The mutants are edits of it."""

import numpy as np
from scipy.special import gammaln, xlogy

import hmmlab as hl

FAMILIES = ["categorical", "gaussian", "poisson"]
END_PROBABILITIES = True
MISSING_VALUES = True
FLOAT = np.float64

log_sum = np.logaddexp.reduce


def log(p):
    with np.errstate(divide="ignore"):
        p = np.asarray(p, FLOAT)
        return np.log(p)


def densities(emissions, x):
    if isinstance(emissions, hl.Categorical):
        return log(emissions.probs).T[x.astype(int)]
    if isinstance(emissions, hl.Poisson):
        rates = FLOAT(emissions.rates)
        return xlogy(x[:, None], rates) - rates - gammaln(x + 1)[:, None]
    means, variances = FLOAT(emissions.means), FLOAT(emissions.variances)
    return -((x[:, None] - means) ** 2 / variances + np.log(2 * np.pi * variances)) / 2


def logs(model, x):
    x = FLOAT(x)
    seen, b = ~np.isnan(x), np.zeros((len(x), model.n_states), FLOAT)
    b[seen] = densities(model.emissions, x[seen])
    end = np.zeros(model.n_states, FLOAT) if model.end is None else log(model.end)
    return log(model.start), log(model.transitions), b, end


def forward(start, a, b, end):
    alpha = np.empty(b.shape, FLOAT)
    alpha[0] = start + b[0]
    for t in range(1, len(b)):
        alpha[t] = log_sum(alpha[t - 1][:, None] + a, axis=0) + b[t]
    return alpha, log_sum(alpha[-1] + end)


def backward(start, a, b, end):
    beta = np.zeros(b.shape, FLOAT)
    beta[-1] = end
    for t in range(len(b) - 2, -1, -1):
        beta[t] = log_sum(a + b[t + 1] + beta[t + 1], axis=1)
    return beta


def log_likelihood(model, x):
    return forward(*logs(model, x))[1]


def posteriors(model, x):
    alpha, total = forward(*logs(model, x))
    return np.exp(alpha + backward(*logs(model, x)) - total)


def best(scores):
    return scores.argmax(axis=0)


def viterbi(model, x):
    start, a, b, end = logs(model, x)
    delta, pointers = start + b[0], np.zeros(b.shape, int)
    for t in range(1, len(b)):
        scores = delta[:, None] + a
        pointers[t], delta = best(scores), scores.max(axis=0) + b[t]
    path = [best(delta + end)]
    for t in range(len(b) - 1, 0, -1):
        path.append(pointers[t, path[-1]])
    return np.array(path[::-1])


def ratio(counts, totals, old):
    return np.divide(counts, totals, out=np.array(old, FLOAT), where=totals > 0)


def rows(counts, old):
    return ratio(counts, counts.sum(axis=1, keepdims=True), old)


def refitted(emissions, x, gamma):
    x, gamma = FLOAT(x)[~np.isnan(x)], gamma[~np.isnan(x)]
    if isinstance(emissions, hl.Categorical):
        counts = gamma.T @ (x[:, None] == np.arange(emissions.probs.shape[1]))
        return hl.Categorical(rows(counts, emissions.probs))
    weights = gamma.sum(axis=0)
    if isinstance(emissions, hl.Poisson):
        return hl.Poisson(ratio(x @ gamma, weights, emissions.rates))
    means = ratio(x @ gamma, weights, emissions.means)
    scatter = (gamma * (x[:, None] - means) ** 2).sum(axis=0)
    return hl.Gaussian(means, ratio(scatter, weights, emissions.variances))


def em_step(model, sequences):
    gammas, moves = [], np.zeros(model.transitions.shape, FLOAT)
    for x in sequences:
        _, a, b, _ = parts = logs(model, x)
        (alpha, total), beta = forward(*parts), backward(*parts)
        gammas.append(np.exp(alpha + beta - total))
        xi = np.exp(alpha[:-1, :, None] + a + (b + beta)[1:, None] - total)
        moves += xi.sum(axis=0)
    start = np.mean([gamma[0] for gamma in gammas], axis=0)
    emissions = refitted(model.emissions, np.concatenate(sequences), np.concatenate(gammas))
    if model.end is None:
        return hl.HMM(start, rows(moves, model.transitions), emissions)
    stops = sum(gamma[-1] for gamma in gammas)
    both = rows(np.column_stack([moves, stops]), np.column_stack([model.transitions, model.end]))
    return hl.HMM(start, both[:, :-1], emissions, end=both[:, -1])
