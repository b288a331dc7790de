"""A correct implementation in PyTorch, on torch.distributions, that normalises each step by softmax."""

import torch
from torch import distributions

import hmmlab as hl

FAMILIES = ["categorical", "gaussian", "poisson", "multivariate-gaussian"]
FLOAT = torch.float64


def tensor(values):
    return torch.tensor(values.copy(), dtype=FLOAT)


def table(emissions, x):
    if isinstance(emissions, hl.Categorical):
        return tensor(emissions.probs).log().T[x]
    if isinstance(emissions, hl.Poisson):
        family = distributions.Poisson(tensor(emissions.rates))
    elif isinstance(emissions, hl.Gaussian):
        family = distributions.Normal(tensor(emissions.means), tensor(emissions.variances).sqrt())
    else:
        family = distributions.MultivariateNormal(tensor(emissions.means), tensor(emissions.covariances))
    return family.log_prob(tensor(x)[:, None])


def sweep(first, a, b, combine):
    """What arrives at each step, before that step's emission."""
    arriving = [first]
    for row in b[:-1]:
        arriving.append(combine((arriving[-1] + row)[:, None] + a, 0))
    return torch.stack(arriving)


def variables(model, x):
    a, b = tensor(model.transitions).log(), table(model.emissions, x)
    alpha = sweep(tensor(model.start).log(), a, b, torch.logsumexp) + b
    return a, b, alpha, sweep(torch.zeros_like(b[0]), a.T, b.flip(0), torch.logsumexp).flip(0)


def log_likelihood(model, x):
    a, b = tensor(model.transitions).log(), table(model.emissions, x)
    return (sweep(tensor(model.start).log(), a, b, torch.logsumexp)[-1] + b[-1]).logsumexp(0).item()


def posteriors(model, x):
    *_, alpha, beta = variables(model, x)
    return (alpha + beta).softmax(1)


def viterbi(model, x):
    a, b = tensor(model.transitions).log(), table(model.emissions, x)
    delta = sweep(tensor(model.start).log(), a, b, torch.amax) + b
    path = [delta[-1].argmax()]
    for row in delta.flip(0)[1:]:
        path.append((row + a[:, path[-1]]).argmax())
    return torch.stack(path[::-1])


def ratio(sums, weights, old):
    weights = weights.reshape(-1, *[1] * (sums.ndim - 1))
    return torch.where(weights > 0, sums / weights, tensor(old)).numpy()


def refitted(emissions, x, gamma):
    weights = gamma.sum(0)
    if isinstance(emissions, hl.Categorical):
        counts = torch.zeros(emissions.probs.T.shape, dtype=FLOAT).index_add(0, x.long(), gamma).T
        return hl.Categorical(ratio(counts, weights, emissions.probs))
    if isinstance(emissions, hl.Poisson):
        return hl.Poisson(ratio(gamma.T @ x, weights, emissions.rates))
    means = ratio(gamma.T @ x, weights, emissions.means)
    gaps = x[:, None] - tensor(means)
    if isinstance(emissions, hl.Gaussian):
        return hl.Gaussian(means, ratio((gamma * gaps**2).sum(0), weights, emissions.variances))
    scatter = torch.einsum("tk,tki,tkj->kij", gamma, gaps, gaps)
    return hl.MultivariateGaussian(means, ratio((scatter + scatter.mT) / 2, weights, emissions.covariances))


def em_step(model, sequences):
    gammas, counts = [], torch.zeros(model.transitions.shape, dtype=FLOAT)
    for x in sequences:
        a, b, alpha, beta = variables(model, x)
        gammas.append((alpha + beta).softmax(1))
        counts += (alpha[:-1, :, None] + a + (b + beta)[1:, None]).flatten(1).softmax(1).sum(0).view_as(a)
    start = torch.stack([gamma[0] for gamma in gammas]).mean(0).numpy()
    emissions = refitted(model.emissions, torch.cat([tensor(x) for x in sequences]), torch.cat(gammas))
    return hl.HMM(start, ratio(counts, counts.sum(1), model.transitions), emissions)
