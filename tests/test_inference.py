"""Filtering, forecasts, the n best paths and posterior draws, against enumeration."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from test_native import hostile_data, random_model

M = hl.HMM([0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]))
CHANGE = hl.HMM([1, 0], [[0.99, 0.01], [0, 1]], hl.Categorical([[0.9, 0.1], [0.1, 0.9]]))
STUCK = hl.HMM([1, 0], np.eye(2), hl.Categorical(np.eye(2)))


@st.composite
def short_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    structure = draw(st.sampled_from(["dense", "zeros", "tiny", "banded"]))
    model = random_model(rng, draw(st.integers(1, 3)), structure, draw(st.booleans()), draw(st.booleans()))
    return model, hostile_data(rng, model, draw(st.integers(1, 5)))


def all_paths(model, x):
    """The joint log-probability of every possible path."""
    paths = itertools.product(range(model.n_states), repeat=len(x))
    scores = {path: hl.score_path(model, x, path).log_joint for path in paths}
    return {path: score for path, score in scores.items() if score > -np.inf}


@given(short_problems(), st.integers(1, 300))
def test_n_best_ranks_all_paths(problem, n):
    if not (scores := all_paths(*problem)):
        with pytest.raises(hl.ImpossibleSequenceError):
            hl.n_best(*problem, n)
        return
    found = {tuple(path.states): path.log_prob for path in hl.n_best(*problem, n)}
    assert_allclose(list(found.values()), sorted(scores.values(), reverse=True)[:n], rtol=1e-12, atol=1e-12)
    assert_allclose(list(found.values()), [scores[path] for path in found], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_n_best_gives_each_of_thousands_of_paths_once(tied):
    rng = np.random.default_rng(0)
    rows = np.full((7, 3), 1 / 3) if tied else rng.dirichlet(np.ones(3), 7)
    model, x = hl.HMM(rows[0], rows[1:4], hl.Categorical(rows[4:])), rng.integers(3, size=7)
    paths, logs = np.array(list(itertools.product(range(3), repeat=7))), np.log(rows)
    scores = logs[0, paths[:, 0]] + logs[1 + paths[:, :-1], paths[:, 1:]].sum(1) + logs[4 + paths, x].sum(1)
    found = hl.n_best(model, x, 10**9)
    places = [path.states @ 3 ** np.arange(7)[::-1] for path in found]
    assert sorted(places) == list(range(3**7))
    assert_allclose([path.log_prob for path in found], scores[places], rtol=1e-12)
    assert_allclose(scores[places], np.sort(scores)[::-1], rtol=1e-12)


def test_n_best_needs_little_more_memory_than_its_paths():
    x = hl.sample(M, 1000, seed=0).observations
    hl.n_best(M, x, 2)
    tracemalloc.start()
    paths = hl.n_best(M, x, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * sum(path.states.nbytes for path in paths)


def test_n_best_on_a_long_sequence_and_on_several():
    x = hl.sample(M, 30_000, seed=0).observations
    paths = hl.n_best(M, x, 5)
    assert len({path.states.tobytes() for path in paths}) == 5
    assert paths[0].log_prob == pytest.approx(hl.viterbi(M, x).log_prob, rel=1e-12)
    assert_allclose([p.log_prob for p in paths], [hl.score_path(M, x, p.states).log_joint for p in paths], rtol=1e-12)
    assert [len(ranked) for ranked in hl.n_best(M, [[0], [1, 2, 0]], 3)] == [2, 3]


@given(short_problems())
def test_drawn_paths_follow_the_posterior(problem):
    if not (scores := all_paths(*problem)):
        with pytest.raises(hl.ImpossibleSequenceError):
            hl.sample_paths(*problem)
        return
    total, n = np.logaddexp.reduce(list(scores.values())), 3000
    for path, count in zip(*np.unique(hl.sample_paths(*problem, n, seed=0), axis=0, return_counts=True)):
        expected = n * np.exp(scores[tuple(path)] - total)
        assert abs(count - expected) <= 5 * np.sqrt(expected) + 2


def test_drawn_paths_pass_through_a_faded_state():
    """Staying in state 0 throughout is e^800 times as likely as leaving it during the ones."""
    x = np.repeat([1, 0], [400, 800])
    first, second = hl.sample_paths(CHANGE, [x, x[:3]], 20, seed=1)
    assert not first[:, :1100].any()
    assert second.shape == (20, 3)


@given(short_problems())
def test_filter_and_stream_match_the_direct_sum(problem):
    model, x = problem
    alpha = hl.forward(model, x, backend="exhaustive")
    totals = np.logaddexp.reduce(alpha, axis=1, keepdims=True)
    expected, stream = np.exp(alpha - totals), hl.Filter(model)
    assert_allclose(hl.filter(model, x), expected, atol=1e-11)
    assert_allclose(hl.filter(model, x, backend="textbook"), expected, atol=1e-11)
    assert_allclose(hl.filter(model, [x[:1], x])[1], expected, atol=1e-11)
    assert_allclose([stream.update(value) for value in x], expected, atol=1e-11)
    assert_allclose(stream.log_likelihood, totals[-1, 0], rtol=1e-12, atol=1e-12)
    assert_allclose(stream.forecast(3).states, hl.forecast(model, x, 3).states, atol=1e-11)


def test_stream_keeps_a_faded_state_in_constant_memory():
    x, stream = np.repeat([0, 1, 0], [40_000, 400, 40_000]), hl.Filter(CHANGE)
    pieces = [stream.extend(piece) for piece in np.split(x, [40_390, 40_400, 40_401])]
    assert_allclose(np.concatenate(pieces), hl.filter(CHANGE, x), atol=1e-12)
    assert stream.probabilities[0] > 0.99
    tracemalloc.start()
    for _ in range(2000):
        stream.update(0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 20_000


def test_stream_survives_a_refused_observation():
    stream = hl.Filter(STUCK)
    stream.extend([0, 0])
    with pytest.raises(hl.ImpossibleSequenceError, match="step 3"):
        stream.extend([0, 1])
    with pytest.raises(hl.HMMError, match="step 2"):
        stream.update(7)
    assert_array_equal(stream.update(None), [1, 0])
    assert stream.n_steps == 3


@pytest.mark.parametrize("step", [0, 5, 16_000, 49_999])
@pytest.mark.parametrize("function", [hl.filter, hl.forecast, hl.viterbi, hl.sample_paths])
def test_impossible_step_is_named(function, step):
    x = np.zeros(50_000, int)
    x[step] = 1
    with pytest.raises(hl.ImpossibleSequenceError, match=f"sequence 1, step {step}:"):
        function(STUCK, [np.zeros(3, int), x])


def test_forecast_is_the_ratio_of_likelihoods():
    x = [0, 2, 2, 1]
    ahead = hl.forecast(M, x, 3)
    for gap in range(3):
        longer = [hl.log_likelihood(M, [*x, *[None] * gap, symbol], backend="exhaustive") for symbol in range(3)]
        assert_allclose(ahead.log_density([0, 1, 2])[gap], np.subtract(longer, -4.703907406393593), rtol=1e-12)
    assert_allclose(ahead.observations, np.exp(ahead.log_density([0, 1, 2])), rtol=1e-12)
    assert_allclose(hl.forecast(M, [x, x[:1]], 200)[1].states[-1], [0.625, 0.375])  # the stationary distribution


def test_forecast_with_end_probabilities():
    model = hl.HMM([1, 0], [[0, 0.8], [0, 0]], hl.Gaussian([0, 5], [1, 1]), end=[0.2, 1])
    ahead = hl.forecast(model, [0.3])
    assert_allclose([*ahead.survival, *ahead.observations], [0.8, 5])
    assert_array_equal(hl.Filter(model).extend([0.3, 4.0]), np.eye(2))
    with pytest.raises(hl.HMMError, match="certain to end within 1 more"):
        hl.forecast(model, [0.3], 2)
