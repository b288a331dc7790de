"""Learning by counting, and the plain Markov chain."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from family_examples import draw, example

FACES, COINS = [1, 1, 1, 2, 3, 3, 2, 1, 2, 3, 3, 1], list("HHTTHTTHTHHH")


def rows(counts):
    return np.array(counts) / np.sum(counts, axis=-1, keepdims=True)


@pytest.mark.parametrize("smoothing", [0, 1, 0.25])
def test_two_coins(smoothing):
    model = hl.fit_supervised(FACES, COINS, smoothing=smoothing)
    assert (model.states, model.emissions.symbols) == (("H", "T"), (1, 2, 3))
    for name, counts in {"start": [1, 0], "transitions": [[3, 3], [3, 2]], "probs": [[4, 0, 3], [1, 3, 1]]}.items():
        np.testing.assert_allclose(model.parameters()[name], rows(np.add(counts, smoothing)))


def test_ends_weights_and_no_move_between_sequences():
    model = hl.fit_supervised([["x", "y"], ["y", None, "x"]], [[0, 1], [0, 0, 1]], weights=[3, 1], end=True)
    assert model.states is None
    np.testing.assert_allclose(np.column_stack([model.transitions, model.end]), rows([[1, 4, 0], [0, 0, 4]]))
    np.testing.assert_allclose(model.emissions.probs, rows([[3, 1], [1, 3]]))


def test_numbers_get_their_states_moments():
    rng = np.random.default_rng(0)
    path = rng.choice([10, 30], 200)
    x = rng.normal(size=(200, 2)) + path[:, None]
    full, apart = (hl.fit_supervised(x, path, family) for family in ("multivariate-gaussian", "gaussian"))
    for state, name in enumerate(full.states):
        np.testing.assert_allclose(full.emissions.covariances[state], np.cov(x[path == name].T, bias=True))
        np.testing.assert_allclose(apart.emissions.means[state], x[path == name].mean(axis=0))


@pytest.mark.parametrize("name", ["mixture", "full", "product", "multinomial", "bernoulli", "poisson"])
def test_no_update_along_the_known_path_improves_on_counting(name):
    rng, form = np.random.default_rng(0), example(name, 0)[0].emissions
    path = rng.integers(2, size=400)
    x = draw(form, path, rng, gaps=0.1)
    history = hl.baum_welch(hl.fit_supervised(x, path, form), x, states=path, max_iter=1).history
    assert history[1] == pytest.approx(history[0], abs=1e-3)


@pytest.mark.parametrize(
    ("states", "options", "cause"),
    [
        (COINS[:-1], {}, "11 steps"),
        ([None, *COINS[1:]], {}, "position 0"),
        ([None] * 12, {}, "no state"),
        ([0.5] * 12, {}, "not a state"),
        (COINS, {"smoothing": -1}, "smoothing"),
        (COINS, {"family": "gauss"}, "unknown"),
    ],
)
def test_bad_input_is_named(states, options, cause):
    with pytest.raises(hl.HMMError, match=cause):
        hl.fit_supervised(FACES, states, **options)


def test_a_markov_chain_is_counted_and_scored():
    chain = hl.MarkovChain.fit([list("aaba"), ["b", "b", None, "a"]])
    np.testing.assert_allclose(chain.transitions, rows([[1, 1], [1, 1]]))
    chain = hl.MarkovChain.fit("aaaba", smoothing=1)
    np.testing.assert_allclose(chain.transitions, rows([[3, 2], [2, 1]]))
    assert chain.log_likelihood("ab") == pytest.approx(np.log(2 / 3 * 2 / 5))
    assert chain.log_likelihood(["a", None, "b"]) == pytest.approx(np.log(2 / 3 * (3 / 5 * 2 / 5 + 2 / 5 * 1 / 3)))
    assert hl.MarkovChain.fit("aab").log_likelihood("ba") == -np.inf
    with pytest.raises(hl.HMMError, match="step 1: 'c' is not one of the model's states"):
        chain.log_likelihood("ac")


def test_a_markov_chain_is_relearned_from_its_sample():
    chain = hl.MarkovChain([1, 0], [[0.9, 0.1], [0.3, 0.7]], ["dry", "wet"])
    again = hl.MarkovChain.fit(chain.sample(20_000, seed=0))
    assert again.states == chain.states
    np.testing.assert_allclose(again.transitions, chain.transitions, atol=0.02)


@pytest.mark.parametrize(
    ("start", "transitions", "end", "expected"),
    [
        ([1, 0], [[0.9, 0.1], [0.3, 0.7]], None, [0.75, 0.25]),
        ([1, 0], [[0, 1], [1, 0]], None, [0.5, 0.5]),
        ([1, 0], [[1, 1e-300], [3e-300, 1]], None, [0.75, 0.25]),
        ([1, 0], [[0.5, 0.5], [0, 1]], None, [0, 1]),
        ([0.5, 0.5, 0], [[0.2, 0.2, 0.6], [0, 1, 0], [0, 0, 1]], None, [0, 5 / 8, 3 / 8]),
        ([1, 0], [[0.5, 0.5], [0, 0.75]], [0, 0.25], [1 / 3, 2 / 3]),
    ],
)
def test_stationary_distributions(start, transitions, end, expected):
    assert hl.MarkovChain(start, transitions, end=end).stationary() == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 7))
def test_the_stationary_distribution_is_the_long_run_share(seed, count):
    rng = np.random.default_rng(seed)
    moves = rows(rng.uniform(0.1, 1, (count, count)) * (rng.random((count, count)) < 0.3) + np.eye(count))
    chain = hl.MarkovChain(rng.dirichlet(np.ones(count)), moves)
    np.testing.assert_allclose(hl.stationary(chain), chain.start @ np.linalg.matrix_power(moves, 2**14), atol=1e-9)
