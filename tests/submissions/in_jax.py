"""A correct implementation in JAX: jitted scans that keep the filter's logs normalised. It follows `jax_enable_x64`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import stats
from jax.scipy.special import logsumexp

import hmmlab as hl

FAMILIES = ["categorical", "gaussian", "poisson"]


@jax.jit
def solve(start, transitions, b):
    """The log-likelihood, posteriors, expected transition counts and a best path."""
    a = jnp.log(transitions)

    def forward(arriving, row):
        scale = logsumexp(arriving + row)
        alpha = jnp.where(scale > -jnp.inf, arriving + row - scale, -jnp.inf)
        return logsumexp(alpha[:, None] + a, axis=0), (alpha, scale)

    def backward(beta, row):
        earlier = logsumexp(a + row + beta, axis=1)
        return earlier - earlier.max(), beta

    def to_come(later, row):
        return (a + row + later).max(axis=1), row + later

    def choose(entering, scores):
        state = (entering + scores).argmax()
        return a[state], state

    alpha, scales = jax.lax.scan(forward, jnp.log(start), b)[1]
    beta, best = (jax.lax.scan(step, jnp.zeros_like(start), b, reverse=True)[1] for step in (backward, to_come))
    xi = jax.nn.softmax(alpha[:-1, :, None] + a + (b + beta)[1:, None], axis=(1, 2))
    return scales.sum(), jax.nn.softmax(alpha + beta), xi.sum(axis=0), jax.lax.scan(choose, jnp.log(start), best)[1]


TABLES = {
    "categorical": jax.jit(lambda x, probs: jnp.log(probs).T[x]),
    "poisson": jax.jit(lambda x, rates: stats.poisson.logpmf(x[:, None], rates)),
    "gaussian": jax.jit(lambda x, means, variances: stats.norm.logpdf(x[:, None], means, jnp.sqrt(variances))),
}


def solved(model, x):
    table = TABLES[model.emissions.family](x, **model.emissions.parameters())
    return solve(model.start, model.transitions, table)


def log_likelihood(model, x):
    return solved(model, x)[0]


def posteriors(model, x):
    return solved(model, x)[1]


def viterbi(model, x):
    return solved(model, x)[3]


def em_step(model, sequences):
    _, gammas, counts, _ = zip(*(jax.device_get(solved(model, x)) for x in sequences))
    gamma, counts, old = np.concatenate(gammas), sum(counts), model.emissions
    x, weights = np.concatenate(sequences).astype(gamma.dtype), gamma.sum(axis=0)

    def ratio(sums, totals, unused):
        return np.divide(sums.T, totals, out=unused.T.astype(gamma.dtype), where=totals > 0).T

    if isinstance(old, hl.Categorical):
        new = hl.Categorical(ratio(gamma.T @ (x[:, None] == np.arange(old.probs.shape[1])), weights, old.probs))
    elif isinstance(old, hl.Poisson):
        new = hl.Poisson(ratio(x @ gamma, weights, old.rates))
    else:
        means = ratio(x @ gamma, weights, old.means)
        new = hl.Gaussian(means, ratio((gamma * (x[:, None] - means) ** 2).sum(axis=0), weights, old.variances))
    return hl.HMM(
        np.mean([one[0] for one in gammas], axis=0), ratio(counts, counts.sum(axis=1), model.transitions), new
    )
