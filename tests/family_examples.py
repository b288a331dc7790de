"""Random emissions of every family, data for them, and their densities by SciPy."""

import numpy as np

import hmmlab as hl
from hmmlab.referee.distributions import log_density


def covariances(rng, *shape):
    factors = rng.normal(size=(*shape, shape[-1] + 2))
    return factors @ factors.swapaxes(-1, -2) / shape[-1] + 0.2 * np.eye(shape[-1])


def _rows(rng, *shape):
    return rng.dirichlet(np.full(shape[-1], 3.0), shape[:-1])


def _spreads(rng, *shape):
    return rng.uniform(0.4, 2.5, shape)


def _centres(rng, *shape):
    return rng.normal(0, 3, shape)


def _mixture(rng, k, *features, **settings):
    return hl.GaussianMixture(_rows(rng, k, 2), _centres(rng, k, 2, *features), **settings)


EXAMPLES = {
    "categorical": lambda r, k: hl.Categorical(_rows(r, k, 4), "acgt"),
    "gaussian": lambda r, k: hl.Gaussian(_centres(r, k), _spreads(r, k)),
    "diagonal": lambda r, k: hl.Gaussian(_centres(r, k, 3), _spreads(r, k, 3)),
    "spherical": lambda r, k: hl.Gaussian(_centres(r, k, 3), _spreads(r, k), spherical=True),
    "tied": lambda r, k: hl.Gaussian(_centres(r, k, 3), _spreads(r, 3), tied=True),
    "tied spherical": lambda r, k: hl.Gaussian(_centres(r, k, 2), 1.7, tied=True, spherical=True),
    "full": lambda r, k: hl.MultivariateGaussian(_centres(r, k, 4), covariances(r, k, 4)),
    "tied full": lambda r, k: hl.MultivariateGaussian(_centres(r, k, 3), covariances(r, 3), tied=True),
    "mixture": lambda r, k: _mixture(r, k, variances=_spreads(r, k, 2)),
    "diagonal mixture": lambda r, k: _mixture(r, k, 3, variances=_spreads(r, k, 2, 3)),
    "spherical mixture": lambda r, k: _mixture(r, k, 3, variances=_spreads(r, k, 2), spherical=True),
    "full mixture": lambda r, k: _mixture(r, k, 3, covariances=covariances(r, k, 2, 3)),
    "tied mixture": lambda r, k: _mixture(r, k, 3, covariances=covariances(r, k, 3), tied=True),
    "poisson": lambda r, k: hl.Poisson(r.uniform(0.5, 20, (k, 2))),
    "bernoulli": lambda r, k: hl.Bernoulli(r.uniform(0.1, 0.9, (k, 3))),
    "multinomial": lambda r, k: hl.Multinomial(_rows(r, k, 4), 6),
    "multinomial of any total": lambda r, k: hl.Multinomial(_rows(r, k, 4)),
    "product": lambda r, k: hl.Product([EXAMPLES[name](r, k) for name in ("gaussian", "categorical", "poisson")]),
    "product with clashes": lambda r, k: hl.Product([EXAMPLES[name](r, k) for name in ("tied full", "mixture")]),
}


def draw(emissions, states, rng, gaps=0.0):
    """Raw observations, with a share of the values missing."""
    if isinstance(emissions, hl.Multinomial) and emissions.n_trials is None:
        x = rng.multinomial(rng.integers(0, 9, len(states)), emissions.probs[states])
    else:
        x = emissions.sample(states, rng)
    if not gaps:
        return x
    return np.where(rng.random(x.shape) < gaps, np.nan if x.dtype.kind in "fi" else None, x)


def example(name, seed, n_states=2, length=30, gaps=0.0):
    """A model and raw data from it."""
    rng = np.random.default_rng(seed)
    model = hl.HMM(_rows(rng, n_states), _rows(rng, n_states, n_states), EXAMPLES[name](rng, n_states))
    return model, draw(model.emissions, rng.integers(n_states, size=length), rng, gaps)


def scipy_table(emissions, x):
    """(T, K) log-densities of raw observations, by the referee's registry."""
    return log_density(emissions, emissions.encode(x))
