"""One contract for every backend. The expected values come from summing over paths, with SciPy's densities."""

import functools
import itertools
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hmmlab as hl

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # Compiling is nearly all of dynamax's time here.

ENGINES = ["native", "textbook", "exhaustive"]
BACKENDS = [*ENGINES, "hmmlearn", "hmmlearn-scaling", "pomegranate", "dynamax"]

START = [0.5, 0.2, 0.3]
TRANSITIONS = np.array([[0.7, 0.2, 0.1], [0.05, 0.6, 0.35], [0.3, 0.15, 0.55]])
END = np.array([0.1, 0.3, 0.05])
MEANS = np.array([[0, 1], [2, -1], [-1.5, 3]])
VARIANCES = np.array([[0.5, 2], [1.5, 0.3], [3, 0.8]])
COVARIANCES = np.array([[[0.5, 0.4], [0.4, 2]], [[1.5, -0.3], [-0.3, 0.3]], [[3, 1], [1, 0.8]]])
PROBS = np.array([[0.5, 0.3, 0.15, 0.05], [0.1, 0.2, 0.3, 0.4], [0.25, 0.05, 0.6, 0.1]])
RATES = np.array([[1.0, 6], [4, 2], [9, 3.5]])
SHARES = np.array([[0.4, 0.6], [0.55, 0.45], [0.35, 0.65]])
CENTRES = np.array([[-9.0, -3], [0, 6], [10, 17]])


def normal(x, mean, variance):
    """Summed over features. A missing one adds nothing."""
    return np.nansum(stats.norm.logpdf(x, mean, variance**0.5).reshape(len(x), -1), axis=1)


# Each family with the log-density of steps x in state i.
FAMILIES = {
    "categorical": (hl.Categorical(PROBS), lambda x, i: [0 if np.isnan(m) else np.log(PROBS[i, int(m)]) for m in x]),
    "gaussian": (hl.Gaussian(MEANS[:, 0], VARIANCES[:, 0]), lambda x, i: normal(x, MEANS[i, 0], VARIANCES[i, 0])),
    "diagonal": (hl.Gaussian(MEANS, VARIANCES), lambda x, i: normal(x, MEANS[i], VARIANCES[i])),
    "spherical": (
        hl.Gaussian(MEANS, VARIANCES[:, 0], spherical=True),
        lambda x, i: normal(x, MEANS[i], VARIANCES[i, 0]),
    ),
    "full": (
        hl.MultivariateGaussian(MEANS, COVARIANCES),
        lambda x, i: stats.multivariate_normal.logpdf(x, MEANS[i], COVARIANCES[i]),
    ),
    "tied": (
        hl.MultivariateGaussian(MEANS, COVARIANCES[0], tied=True),
        lambda x, i: stats.multivariate_normal.logpdf(x, MEANS[i], COVARIANCES[0]),
    ),
    "mixture": (
        hl.GaussianMixture(SHARES, CENTRES, VARIANCES),
        lambda x, i: np.log(SHARES[i] @ np.exp([normal(x, *pair) for pair in zip(CENTRES[i], VARIANCES[i])])),
    ),
    "poisson": (hl.Poisson(RATES), lambda x, i: np.nansum(stats.poisson.logpmf(x, RATES[i]), axis=1)),
    "bernoulli": (hl.Bernoulli(PROBS * 1.5), lambda x, i: stats.bernoulli.logpmf(x, PROBS[i] * 1.5).sum(axis=1)),
    "multinomial": (hl.Multinomial(PROBS, 7), lambda x, i: stats.multinomial.logpmf(x, 7, PROBS[i])),
    "product": (
        hl.Product([hl.Gaussian(MEANS, VARIANCES), hl.Categorical(PROBS)]),
        lambda x, i: normal(x[:, :2].astype(float), MEANS[i], VARIANCES[i]) + np.log(PROBS[i, x[:, 2].astype(int)]),
    ),
}

# What a peer lacks. It must say so; everything else it must get right.
HMMLEARN_LACKS = {"end", "missing", "pairwise_posteriors", "bernoulli", "product", "mixture update"}
LACKS = {
    "hmmlearn": HMMLEARN_LACKS,
    "hmmlearn-scaling": HMMLEARN_LACKS | {"forward", "backward"},
    "pomegranate": {"pairwise_posteriors", "multinomial", "product", "tied update"},
    "dynamax": {"end", "missing", "pairwise_posteriors", "forward", "backward", "product", "spherical update"},
}
CASES = [(family, "plain") for family in FAMILIES]
CASES += [(family, "end") for family in ("categorical", "full")]
CASES += [(family, "missing") for family in ("categorical", "diagonal", "poisson", "mixture")]


@pytest.fixture(params=BACKENDS)
def backend(request):
    try:
        hl.get_backend(request.param).require()
    except hl.MissingBackendError as error:
        pytest.skip(str(error))
    return request.param


@functools.cache
def problem(family, variant, lengths):
    emissions = FAMILIES[family][0]
    model = hl.HMM(START, TRANSITIONS, emissions)
    x = hl.sample(model, sum(lengths), seed=1).observations
    if variant == "missing":
        x = np.where(np.random.default_rng(2).random(x.shape) < 0.3, np.nan, x)
    if variant == "end":
        model = hl.HMM(START, TRANSITIONS * (1 - END[:, None]), emissions, end=END)
    return model, np.split(x, np.cumsum(lengths)[:-1])


def summed_over_paths(model, density, x):
    table = np.column_stack([density(x, state) for state in range(3)])
    paths, steps = np.array(list(itertools.product(range(3), repeat=len(x)))), np.arange(len(x))
    moves = np.log(np.column_stack([model.start[paths[:, 0]], model.transitions[paths[:, :-1], paths[:, 1:]]]))
    prefixes = (moves + table[steps, paths]).cumsum(axis=1)
    joint = prefixes[:, -1] + (0 if model.end is None else np.log(model.end[paths[:, -1]]))
    score, at = special.logsumexp(joint), np.eye(3)[paths]
    weights = np.exp(joint - score)
    posteriors = np.einsum("p,pti->ti", weights, at)
    # Each prefix occurs once for every way to go on from it.
    forward = special.logsumexp(prefixes[:, :, None], b=at, axis=0) - np.log(3) * steps[::-1, None]
    return {
        "log_likelihood": score,
        "forward": forward,
        "backward": np.log(posteriors) + score - forward,
        "posteriors": posteriors,
        "pairwise_posteriors": np.einsum("p,pti,ptj->tij", weights, at[:, :-1], at[:, 1:]),
        "viterbi": joint.max(),
    }


def refuses(backend, needs, call):
    """Whether the backend lacks one of `needs`, having checked that `call` then says so."""
    if not LACKS.get(backend, set()) & needs:
        return False
    with pytest.raises(hl.UnsupportedError, match=backend.partition("-")[0]):
        call()
    return True


@pytest.mark.parametrize(("family", "variant"), CASES)
def test_evaluation_and_decoding(backend, family, variant):
    # dynamax compiles for each length, so it gets the ragged batch only once.
    lengths = (6, 6) if backend == "dynamax" and family != "gaussian" else (6, 1, 4, 6)
    # pomegranate's predict_proba crashes on one step, as test_adapters.py shows.
    model, x = problem(family, variant, (6, 2, 4, 6) if backend == "pomegranate" else lengths)
    truths = [summed_over_paths(model, FAMILIES[family][1], sequence) for sequence in x]
    # And it is the same code for every family from the table of densities on.
    for quantity in truths[0] if backend != "dynamax" or family in ("categorical", "gaussian") else ["log_likelihood"]:
        options = {"per_sequence": True} if quantity == "log_likelihood" else {}
        call = functools.partial(getattr(hl, quantity), model, x, backend=backend, **options)
        if refuses(backend, {family, variant, quantity}, call):
            continue
        answer, expected = call(), [truth[quantity] for truth in truths]
        if quantity == "viterbi":
            assert answer.log_prob == pytest.approx(sum(expected), rel=1e-10)
            assert hl.score_path(model, x, answer.states).log_joint == pytest.approx(sum(expected), rel=1e-10)
        elif quantity == "log_likelihood":
            assert_allclose(answer, expected, rtol=1e-10, atol=1e-14)
        else:
            assert [part.shape for part in answer] == [part.shape for part in expected]
            assert_allclose(np.concatenate(answer), np.concatenate(expected), rtol=0, atol=1e-8, err_msg=quantity)


@functools.cache
def ten_updates(family, variant, backend):
    lengths = (5,) * 24 + (3,) * 10 * (family == "gaussian" or variant != "plain")
    return hl.baum_welch(*problem(family, variant, lengths), max_iter=10, tol=None, backend=backend)


@pytest.mark.parametrize(("family", "variant"), CASES)
def test_ten_em_updates(backend, family, variant):
    call = functools.partial(ten_updates, family, variant, backend)
    if refuses(backend, {family, variant, f"{family} update"}, call):
        return
    fit, expected = call(), ten_updates(family, variant, "textbook" if backend == "exhaustive" else "exhaustive")
    assert len(fit.history) == 11
    assert fit.history[-1] > fit.history[0] + 1
    assert_allclose(fit.history, expected.history, rtol=0, atol=1e-7)
    for name, values in expected.model.parameters().items():
        assert_allclose(fit.model.parameters()[name], values, rtol=0, atol=1e-7, err_msg=name, strict=True)


def test_a_long_sequence(backend):
    model, (x,) = problem("diagonal", "plain", (1500,))
    if backend == "exhaustive":
        with pytest.raises(hl.UnsupportedError, match="paths"):
            hl.log_likelihood(model, x, backend=backend)
        return
    reference = "native" if backend == "textbook" else "textbook"
    score, posteriors, path = (
        [function(model, x, backend=name) for name in (backend, reference)]
        for function in (hl.log_likelihood, hl.posteriors, hl.viterbi)
    )
    assert_allclose(*score, rtol=1e-10)
    assert_allclose(*posteriors, rtol=0, atol=1e-8)
    assert path[0].log_prob == pytest.approx(path[1].log_prob, rel=1e-10)
