"""Inputs on which HMM libraries are known to go wrong. Each value is checked, and then its kind in every family."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import hmmlab as hl

CHAIN = [0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]]
ONE_WAY = [1, 0], [[0.9, 0.1], [0, 1]]
M = hl.HMM(*CHAIN, hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]))
Y = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
COVARIANCE = [[1, 0.5], [0.5, 2]]


def unit_gaussian(*means):
    return hl.Gaussian(means, np.ones(len(means)))


class Apart(NamedTuple):
    """Two states far apart: a typical step of each, and its (step, state) log-densities by SciPy."""

    emissions: hl.Emissions
    steps: np.ndarray
    logs: np.ndarray


ROWS, COUNTS, TINY = np.array([[0.0, 0], [50, -40]]), np.array([2, 900]), np.array([[1, 1e-290], [1e-290, 1]])
APART = {
    "categorical": Apart(hl.Categorical(TINY), np.arange(2), np.log(TINY)),
    "gaussian": Apart(unit_gaussian(0, 50), ROWS[:, 0], stats.norm.logpdf(ROWS[:, :1], [0, 50])),
    "diagonal": Apart(hl.Gaussian(ROWS, np.ones((2, 2))), ROWS, stats.norm.logpdf(ROWS[:, None], ROWS).sum(axis=2)),
    "full": Apart(
        hl.MultivariateGaussian(ROWS, [COVARIANCE] * 2),
        ROWS,
        np.column_stack([stats.multivariate_normal.logpdf(ROWS, mean, COVARIANCE) for mean in ROWS]),
    ),
    "poisson": Apart(hl.Poisson(COUNTS), COUNTS, stats.poisson.logpmf(COUNTS[:, None], COUNTS)),
    "mixture": Apart(
        hl.GaussianMixture([[0.5, 0.5]] * 2, [[-1, 1], [49, 51]], np.ones((2, 2))),
        ROWS[:, 0],
        np.logaddexp(*(stats.norm.logpdf(ROWS[:, :1], [shift, 50 + shift]) for shift in (-1, 1))) - np.log(2),
    ),
    "multinomial": Apart(hl.Multinomial(TINY), 2 * np.eye(2), 2 * np.log(TINY)),
    "bernoulli": Apart(hl.Bernoulli([[0.5, 1e-290], [1e-290, 0.5]]), np.eye(2), np.log([[0.5, 5e-291], [5e-291, 0.5]])),
    "product": Apart(
        hl.Product([unit_gaussian(0, 50), hl.Poisson(COUNTS)]),
        np.column_stack([ROWS[:, 0], COUNTS]),
        stats.norm.logpdf(ROWS[:, :1], [0, 50]) + stats.poisson.logpmf(COUNTS[:, None], COUNTS),
    ),
}
every_family = pytest.mark.parametrize("family", APART.values(), ids=APART)


@pytest.fixture(params=["native", "textbook", "exhaustive"])
def engine(request):
    return request.param


def smoothing_and_learning(engine):
    """The calls that have no answer on impossible data."""
    functions = hl.viterbi, hl.posteriors, hl.pairwise_posteriors, hl.posterior_decode, hl.baum_welch
    return [lambda *args, f=f, **options: f(*args, backend=engine, **options) for f in functions]


def entry_points(engine):
    functions = hl.log_likelihood, hl.forward, hl.backward
    scoring = [lambda *args, f=f, **options: f(*args, backend=engine, **options) for f in functions]
    others = [hl.filter, hl.sample_paths, lambda *args, **options: hl.n_best(*args, 2, **options)]
    return scoring + smoothing_and_learning(engine) + others


@pytest.mark.parametrize(
    ("model", "x", "expected"),
    [
        (M, [0, 2, 2, 1], -4.703907406393593),
        (M, [0, 2, 2, 1] * 2500, -11755.717091684),
        (
            hl.HMM([1, 0], [[0.99, 0.01], [0, 1]], hl.Categorical([[0.9, 0.1], [0.1, 0.9]])),
            [1] * 400 + [0] * 800,
            -1017.3715389881943,
        ),
        (hl.HMM(*ONE_WAY, unit_gaussian(0, 20)), [0, 20, 0, 0], -203.9918356797922),
        (hl.HMM(*ONE_WAY, unit_gaussian(0, 10)), [0] + [20] * 6 + [-10] * 7, -1564.2348261684174),
        (hl.HMM(*CHAIN, unit_gaussian(0, 3)), [0.2, 70, 2.9], -2249.839350192175),
        (M, [2], -1.2909841813155658),
        (M, [0, None, 2, 1], -3.5349590865207907),
        (M, [0, np.nan, 2, 1], -3.5349590865207907),
        (
            hl.HMM([0.5, 0.5], [[0.5, 0.5], [0.45, 0.45]], unit_gaussian(0, 40), end=[0, 0.1]),
            [0, 0],
            -805.5267565205232,
        ),
    ],
    ids=["short", "long", "fading", "false alarm", "comeback", "outlier", "one step", "None", "NaN", "unlikely end"],
)
def test_known_log_likelihoods(engine, model, x, expected):
    if engine == "exhaustive" and len(x) > 100:
        with pytest.raises(hl.UnsupportedError, match="paths"):
            hl.log_likelihood(model, x, backend=engine)
        return
    assert hl.log_likelihood(model, x, backend=engine) == pytest.approx(expected, rel=1e-12)
    joint = hl.forward(model, x, backend=engine) + hl.backward(model, x, backend=engine)
    assert_allclose(special.logsumexp(joint, axis=1), expected, rtol=1e-12)
    assert_allclose(hl.posteriors(model, x, backend=engine), np.exp(joint - expected), rtol=0, atol=1e-8)
    assert hl.baum_welch(model, x, max_iter=1, backend=engine).history[0] == pytest.approx(expected, rel=1e-12)


def test_known_paths_and_posteriors(engine):
    path = hl.viterbi(M, [0, 2, 2, 1], backend=engine)
    assert (path.names, path.log_prob) == ([0, 1, 1, 1], pytest.approx(-5.909049655289389, rel=1e-12))
    assert hl.posterior_decode(M, [0, 2, 2, 1], backend=engine).log_prob <= path.log_prob + 1e-12
    assert hl.viterbi(hl.HMM(*ONE_WAY, unit_gaussian(0, 20)), [0, 20, 0, 0], backend=engine).names == [0] * 4
    assert_allclose(hl.posteriors(M, [2], backend=engine), [[0.236364, 0.763636]], atol=5e-7)


@every_family
@pytest.mark.parametrize("runs", [(1, 0, 0), (1, 1, 2), (1, 4, 6), (2, 5, 4), (1, 400, 800)])
@pytest.mark.parametrize("end", [None, [0, 0.1]])
def test_a_state_that_fades_and_comes_back(engine, family, runs, end):
    """A one-way chain has one path for each step at which it can switch, so even long runs can be enumerated."""
    kinds = np.repeat([0, 1, 0], runs)
    if engine == "exhaustive":
        kinds = kinds[:12]
    size = len(kinds)
    model = hl.HMM([0.5, 0.5], [[0.9, 0.1], [0, 1 if end is None else 0.9]], family.emissions, end=end)
    paths, x = (np.arange(size) >= np.arange(size + 1)[:, None]).astype(int), family.steps[kinds]
    with np.errstate(divide="ignore"):
        joint = np.log(0.5) + np.log(model.transitions)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        joint += family.logs[kinds, paths].sum(axis=1) + (0 if end is None else np.log(end)[paths[:, -1]])
    score = special.logsumexp(joint)
    assert hl.log_likelihood(model, x, backend=engine) == pytest.approx(score, rel=1e-10)
    assert hl.viterbi(model, x, backend=engine).log_prob == pytest.approx(joint.max(), rel=1e-10)
    switched = np.exp(joint - score) @ paths
    assert_allclose(hl.posteriors(model, x, backend=engine)[:, 1], switched, rtol=0, atol=1e-8)
    assert_allclose(hl.pairwise_posteriors(model, x, backend=engine)[:, 0, 1], np.diff(switched), rtol=0, atol=1e-8)
    fit = hl.baum_welch(model, x, max_iter=1, tol=None, backend=engine)
    assert fit.model.start[1] == pytest.approx(switched[0], abs=1e-8)
    assert fit.history[1] >= fit.history[0]


@pytest.mark.parametrize(
    ("model", "x", "step"),
    [
        (hl.HMM([1, 0], np.eye(2), hl.Categorical(np.eye(2))), [0, 1, 0], 1),
        (hl.HMM([1, 0], np.eye(2), hl.Poisson([0, 3])), [0, 0, 2], 2),
        (hl.HMM([1, 0, 0], [[0, 1, 0], [0, 0, 1], [0, 0, 0]], unit_gaussian(0, 1, 2), end=[0, 0, 1]), [0.0] * 4, 3),
        (hl.HMM([1, 0], [[0, 1], [0, 0]], hl.MultivariateGaussian(ROWS, [COVARIANCE] * 2), end=[0, 1]), ROWS[:1], 0),
    ],
    ids=["categorical", "poisson", "too long", "too short"],
)
def test_impossible_data(engine, model, x, step):
    assert hl.log_likelihood(model, x, backend=engine) == -np.inf
    for call in smoothing_and_learning(engine):
        with pytest.raises(hl.ImpossibleSequenceError, match=f"sequence 0, step {step}"):
            call(model, x)


def test_one_impossible_sequence_among_others(engine):
    model, x = hl.HMM([1, 0], np.eye(2), hl.Categorical(np.eye(2))), [[0], [0, 0, 1], [0, 0]]
    assert_array_equal(hl.log_likelihood(model, x, per_sequence=True, backend=engine), [0, -np.inf, 0])
    for call in smoothing_and_learning(engine):
        with pytest.raises(hl.ImpossibleSequenceError, match="sequence 1, step 2"):
            call(model, x)


@every_family
def test_a_missing_step_is_two_moves_of_the_chain(engine, family):
    model, x = hl.HMM(*CHAIN, family.emissions), family.steps[[0, 0, 1]].astype(float)
    x[1] = np.nan
    joint = np.log(model.start[:, None] * (model.transitions @ model.transitions))
    joint += family.logs[0][:, None] + family.logs[1]
    assert hl.log_likelihood(model, x, backend=engine) == pytest.approx(special.logsumexp(joint), rel=1e-12)


def flat(emissions):
    """Three copies of state 0."""
    if isinstance(emissions, hl.Product):
        return hl.Product(map(flat, emissions.parts))
    return type(emissions)(**{name: values[[0, 0, 0]] for name, values in emissions.parameters().items()})


@every_family
def test_the_best_state_at_each_step_can_be_an_impossible_path(engine, family):
    model, x = hl.HMM([0.4, 0.3, 0.3], [[1, 0, 0], [0, 1, 0], [0, 1, 0]], flat(family.emissions)), family.steps[[0, 0]]
    best, stepwise = hl.viterbi(model, x, backend=engine), hl.posterior_decode(model, x, backend=engine)
    assert (best.names, best.possible) == ([0, 0], True)
    assert (stepwise.names, stepwise.possible, stepwise.log_prob) == ([0, 1], False, -np.inf)


def test_a_state_seen_only_at_the_end_keeps_its_row(engine):
    model = hl.HMM([1, 0], np.full((2, 2), 0.5), hl.Categorical([[0.5, 0.5, 0], [0, 0, 1]]))
    assert_allclose(hl.baum_welch(model, [0, 1, 0, 2], backend=engine).model.transitions, [[2 / 3, 1 / 3], [0.5, 0.5]])


@every_family
def test_rows_with_no_moves_stay(engine, family):
    model = hl.HMM(*CHAIN, family.emissions)
    singles = hl.baum_welch(model, family.steps[[0, 1, 1, 1]], lengths=[1] * 4, backend=engine).model
    assert_array_equal(singles.transitions, model.transitions)
    assert_allclose(singles.start, [0.25, 0.75])
    last_only = hl.baum_welch(model, family.steps[[0, 0, 0, 1]], backend=engine).model
    assert_allclose(last_only.transitions, [[2 / 3, 1 / 3], [0.25, 0.75]])


def test_sequences_of_one_step_leave_the_transitions(engine):
    assert_array_equal(hl.baum_welch(M, [[0], [2], [1], [2]], backend=engine).model.transitions, M.transitions)


def test_an_unused_gaussian_state(engine):
    fit = hl.baum_welch(hl.HMM(*CHAIN, unit_gaussian(0, 900)), [0.1, -0.3, 0.4, 0.2, -0.1, 0], backend=engine)
    assert_allclose(fit.model.emissions.means, [0.05, 900])
    assert list(fit.unused_states) == [1]


@every_family
def test_an_unused_state_stays_and_is_reported(engine, family):
    fit = hl.baum_welch(hl.HMM(*CHAIN, family.emissions), family.steps[[0] * 6], backend=engine)
    assert list(fit.unused_states) == [1]
    assert_array_equal(fit.model.transitions[1], CHAIN[1][1])
    for name, before in family.emissions.parameters().items():
        assert_array_equal(fit.model.parameters()[name][1], before[1])


def test_variances_around_frozen_means():
    """The squares about each true state's mean average 0.8891 and 0.9755. Steps at a switch are shared a little."""
    fit = hl.baum_welch(hl.HMM(*CHAIN, unit_gaussian(0, 6)), Y, freeze={"means"}, max_iter=30, tol=None)
    shares = hl.posteriors(fit.model, Y, backend="textbook")
    assert_allclose(fit.model.emissions.variances, np.average((Y[:, None] - [0, 6]) ** 2, 0, shares), rtol=1e-10)
    assert_array_equal(fit.model.emissions.means, [0, 6])
    assert_allclose(fit.model.emissions.variances, [0.8891, 0.9755], atol=5e-4)


@pytest.mark.parametrize("seed", range(20))
def test_every_seed_finds_the_optimum(seed):
    fit = hl.fit(Y, 2, "gaussian", seed=seed)
    assert (fit.log_likelihood, fit.converged) == (pytest.approx(-150.9836, abs=5e-5), True)


@pytest.mark.parametrize("family", ["gaussian", "multivariate-gaussian"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1e9), (1e-4, 0)])
def test_units_and_offset_change_nothing(family, unit, offset):
    x = (unit * Y + offset)[:, None]
    fit = hl.fit(x, 2, family)
    _, spreads = fit.model.emissions.parameters().values()
    assert_array_equal(hl.viterbi(fit.model, x).states, np.repeat([0, 1, 0, 1], 25))
    assert_allclose(spreads.ravel() / unit**2, [0.889, 0.951], atol=5e-4)
    assert np.diff(fit.history).min(initial=0) > -1e-9


@pytest.mark.parametrize("updates", [1, 2, 3, 10, 100])
def test_the_floor_holds_and_moves_no_other_variance(updates):
    spread = np.linspace(4.8, 7.9, 10)
    model = hl.HMM(*CHAIN, hl.Gaussian([2, 6], [0.01, 1]))
    fit = hl.baum_welch(model, np.append([2.0] * 10, spread), max_iter=updates, tol=None)
    floored, free = fit.model.emissions.variances
    assert 0 < floored < 1e-3
    assert list(fit.floored_states) == [0]
    assert "floor" in " ".join(fit.warnings)
    assert np.diff(fit.history).min() > -1e-9
    assert updates == 1 or free == pytest.approx(spread.var(), rel=1e-5)


def test_a_constant_column_with_full_covariance():
    x = np.column_stack([Y, np.full(100, 3.0)])
    fit = hl.fit(x, 2, "multivariate-gaussian")
    assert_array_equal(hl.viterbi(fit.model, x).states, np.repeat([0, 1, 0, 1], 25))
    assert_allclose(fit.model.emissions.covariances[:, 0, 0], [0.889, 0.951], atol=5e-4)
    assert list(fit.floored_states) == [0, 1]


@pytest.mark.parametrize("options", [{"max_iter": 0}, {"max_iter": 2}, {"max_iter": 3, "tol": None}])
def test_stopping_at_max_iter_is_not_convergence(engine, options):
    fit = hl.baum_welch(M, [0, 2, 2, 1, 0, 0, 1, 2], backend=engine, **options)
    assert (fit.converged, fit.stop_reason, len(fit.history)) == (False, "max_iter", options["max_iter"] + 1)


@pytest.mark.parametrize(
    ("family", "bad"),
    [("categorical", value) for value in (-1, 2, 3, 1.5, np.inf)]
    + [(family, value) for family in list(APART)[1:] for value in (np.inf, -np.inf)]
    + [(family, value) for family in ("poisson", "multinomial", "bernoulli", "product") for value in (-1, 1.5)],
)
def test_a_bad_observation_is_named(engine, family, bad):
    emissions, steps, _ = APART[family]
    x = steps[[0, 1, 0, 1]].astype(type(bad))
    x[3] = bad
    for call in entry_points(engine):
        with pytest.raises(hl.HMMError, match=f"sequence 1, step 1.*{bad}"):
            call(hl.HMM(*CHAIN, emissions), x, lengths=[2, 2])


@every_family
@pytest.mark.parametrize("lengths", [[5, -1], [3], [4, 0], [2.5, 1.5], [], [[2, 2]]])
def test_bad_lengths(engine, family, lengths):
    for call in entry_points(engine):
        with pytest.raises(hl.HMMError, match="lengths"):
            call(hl.HMM(*CHAIN, family.emissions), family.steps[[0, 1, 0, 1]], lengths=lengths)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: hl.Gaussian(np.zeros((2, 1)), np.ones((2, 3))), "variances has shape"),
        (lambda: hl.MultivariateGaussian(np.zeros((2, 1)), [COVARIANCE] * 2), "covariances has shape"),
        (lambda: hl.HMM(*CHAIN, hl.Poisson([1, 2, 3])), "3 states"),
        (lambda: hl.HMM([1], CHAIN[1], M.emissions), "transitions has shape"),
        (lambda: hl.log_likelihood(hl.HMM(*CHAIN, APART["diagonal"].emissions), np.zeros((4, 1))), "shape"),
        (lambda: hl.HMM([0.5, 0.4], CHAIN[1], M.emissions), "start sums to 0.9"),
        (lambda: hl.HMM(CHAIN[0], [[1, 0], [0.5, 0.4]], M.emissions), "row 1 of transitions sums to 0.9"),
        (lambda: hl.HMM(*CHAIN, M.emissions, end=[0.1, 0.1]), "end sums to 1.1"),
        (lambda: hl.Categorical([[0.5, 0.4]]), "probs sums to 0.9"),
        (lambda: hl.Categorical([[1.5, -0.5]]), "probs.*negative"),
        (lambda: hl.HMM([1.5, -0.5], CHAIN[1], M.emissions), "start.*negative"),
        (lambda: hl.HMM(CHAIN[0], [[1, 0], [np.nan, 1]], M.emissions), "transitions.*nan"),
        (lambda: hl.Gaussian([0, np.nan], [1, 1]), "means.*nan"),
        (lambda: hl.Gaussian([0, 1], [1, 0]), "variances.*above 0"),
        (lambda: hl.MultivariateGaussian([[0, 0]], [[[1, 2], [2, 1]]]), "positive definite"),
        (lambda: hl.Poisson([1, -2]), "rates.*negative"),
    ],
)
def test_a_bad_model_is_named(build, cause):
    with pytest.raises(hl.HMMError, match=cause):
        build()


def test_typed_decimals_are_renormalised():
    thirds = [0.333] * 3
    model = hl.HMM(thirds, [thirds] * 3, hl.Categorical([thirds] * 3))
    for values in model.parameters().values():
        assert_allclose(values, 1 / 3, rtol=1e-15)
