"""Learning from scratch, and choosing the number of states."""

import numpy as np
import pytest
import threadpoolctl

import hmmlab as hl
from family_examples import EXAMPLES, draw
from hmmlab.learning.search import stages
from hmmlab.learning.search.race import Race

PATH = np.repeat([0, 1, 0, 1], 25)
Y = 6 * PATH + np.random.default_rng(0).normal(size=100)


def sticky(emissions, stay=0.9):
    count = emissions.n_states
    return hl.HMM(np.full(count, 1 / count), stay * np.eye(count) + (1 - stay) / count, emissions)


def column(data_file, name, title):
    return np.genfromtxt(data_file(f"{name}.csv"), delimiter=",", names=True)[title]


def assert_as_good_as_from(truth, x, fit, **options):
    assert fit.log_likelihood > hl.baum_welch(truth, x, max_iter=50, **options).log_likelihood - 0.05
    assert fit.log_likelihood == pytest.approx(hl.log_likelihood(fit.model, x, **options), rel=1e-11)
    assert np.diff(fit.history).min() > -1e-8


@pytest.mark.parametrize(
    ("name", "title", "n_states", "optimum"),
    [
        ("earthquakes", "count", 3, -328.527),
        ("geyser", "waiting", 3, -1050.326),
        ("nile", "volume", 2, -629.804),
        ("fedfunds", "rate", 3, -410.104),
        ("speed", "rt", 2, -88.731),
    ],
)
def test_the_best_known_optima(data_file, name, title, n_states, optimum):
    fit = hl.fit(column(data_file, name, title), n_states, "poisson" if title == "count" else "gaussian")
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(optimum, abs=2e-3)


def test_a_collapsed_variance_does_not_win(data_file):
    x = column(data_file, "geyser", "duration")
    collapsed = hl.baum_welch(sticky(hl.Gaussian([2, 4, 4.3], [0.1, 1e-4, 0.2]), 0), x)
    fit = hl.fit(x, 3, "gaussian")
    assert collapsed.floored_states
    assert collapsed.log_likelihood > fit.log_likelihood
    assert fit.model.emissions.variances.min() > 1e-3


def test_where_most_starts_collapse_more_states_still_fit_no_worse(data_file):
    x = column(data_file, "geyser", "duration")
    two, five = hl.fit(x, 2, restarts=8), hl.fit(x, 5, restarts=16)
    assert not five.floored_states
    assert five.log_likelihood > two.log_likelihood - 0.01


def test_two_close_values_do_not_make_a_state():
    x = Y.copy()
    x[[10, 11]] = 0.3, 0.3 + 1e-9
    spurious = hl.baum_welch(sticky(hl.Gaussian([0, 0.3, 6], [1, 1e-8, 1])), x)
    assert (spurious.floored_states, spurious.model.emissions.variances[1] < 1e-17) == ([], True)
    assert hl.fit(x, 3).model.emissions.variances.min() > 1e-4


@pytest.mark.parametrize(("unit", "offset", "seed"), [(1, 0, 0), (1, 1e9, 1), (1e-4, 0, 2), (1e100, 0, 3)])
def test_neither_seed_nor_units_nor_offset_matter(unit, offset, seed):
    fit = hl.fit(Y * unit + offset, 2, "gaussian", seed=seed)
    assert fit.log_likelihood + 100 * np.log(unit) == pytest.approx(-150.9836, abs=1e-4)
    assert fit.model.emissions.variances / unit**2 == pytest.approx([0.889, 0.951], abs=1e-3)
    assert hl.viterbi(fit.model, Y * unit + offset).states.tolist() == PATH.tolist()


def test_among_many_optima_each_features_units_and_the_threads_change_nothing(monkeypatch):
    x = np.random.default_rng(0).integers(30, size=(80, 2)).astype(float)
    plain = hl.fit(x, 3, restarts=8)
    monkeypatch.setattr(stages, "THREAD_WORTHY", 0)
    assert hl.fit(x, 3, restarts=8).history.tolist() == plain.history.tolist()
    scaled = hl.fit(x * [1e3, 1e-3] + [1e6, -5], 3, restarts=8)
    np.testing.assert_allclose(
        (scaled.model.emissions.means - [1e6, -5]) / [1e3, 1e-3], plain.model.emissions.means, 1e-4
    )


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "spherical" not in name])
def test_every_family_with_gaps(name):
    rng = np.random.default_rng(1)
    truth = sticky(EXAMPLES[name](rng, 2))
    x = draw(truth.emissions, hl.MarkovChain.of(truth).sample(300, seed=0), rng, gaps=0.05)
    assert_as_good_as_from(truth, x, hl.fit(x, 2, truth.emissions, restarts=4))


@pytest.mark.parametrize(
    ("emissions", "family"),
    [
        (hl.Gaussian([0, 6, 1e6, 1e6 + 6], np.ones(4)), "gaussian"),
        (hl.Gaussian([0, 0, 0], [1, 9, 81]), "gaussian"),
        (hl.Gaussian(np.mgrid[:4, :3].reshape(2, -1).T * 6, np.ones((12, 2))), "gaussian"),
        (hl.Categorical(np.random.default_rng(0).dirichlet(np.full(90, 0.1), 4)), "categorical"),
    ],
    ids=["far apart", "spreads alone", "many states", "many symbols"],
)
def test_hard_shapes(emissions, family):
    x = hl.sample(sticky(emissions), 1500, seed=0).observations
    assert_as_good_as_from(sticky(emissions), x, hl.fit(x, emissions.n_states, family, restarts=8))


def test_a_symbol_that_the_sample_lacks():
    truth = sticky(hl.Categorical([[0.8, 0.2 - 1e-9, 1e-9], [0.1, 0.9 - 1e-9, 1e-9]]), 0.98)
    x = hl.sample(truth, 40_000, seed=0).observations
    x[300] = 2
    assert_as_good_as_from(truth, x, hl.fit(x, 2, "categorical", restarts=4))


def test_a_rare_state_that_the_sample_lacks():
    x = hl.sample(sticky(hl.Gaussian([0, 3], [1, 1])), 60_000, seed=0).observations
    x[300:330] = np.random.default_rng(0).normal(-6, 0.5, 30)
    assert hl.fit(x, 3, restarts=4).model.emissions.means == pytest.approx([-6, 0, 3], abs=0.3)


@pytest.mark.parametrize("structure", ["left-to-right", "linear", "cyclic", np.eye(3) + np.eye(3)[[2, 0, 1]]])
def test_structures(structure):
    rng, named = np.random.default_rng(0), isinstance(structure, str)
    laps = 1 if named and structure != "cyclic" else 3
    x = [np.tile(np.repeat([9.0, 0, 5], rng.integers(5, 15, 3)), laps) for _ in range(5)]
    model = hl.fit([steps + rng.normal(size=len(steps)) for steps in x], 3, structure=structure, restarts=8).model
    order = hl.viterbi(model, [9, 9, 0, 5]).states[1:]
    assert model.emissions.means[order] == pytest.approx([9, 0, 5], abs=0.5)
    if laps == 1:
        assert (order.tolist(), model.start.tolist()) == ([0, 1, 2], [1, 0, 0])
        assert not np.tril(model.transitions, -1).any()
    else:
        assert not model.transitions[order, np.roll(order, 1)].any()


def test_end_probabilities():
    fit = hl.fit(Y, 2, lengths=[50, 50], end=True, restarts=4)
    assert fit.model.end == pytest.approx([0, 2 / 50], abs=1e-4)


def test_known_states_name_and_order_the_states():
    states = [None] * 100
    states[3], states[30] = "low", "high"
    model = hl.fit(Y, 2, states=states, restarts=4).model
    assert model.states == ("high", "low")
    assert model.emissions.means == pytest.approx([6, 0], abs=0.3)
    assert hl.fit([Y[:25], Y[25:]], 2, states=[["low"] * 25, None], restarts=4).model.states == ("low", "state 1")


def test_weights_and_priors():
    fit = hl.fit([Y, Y + 100], 2, weights=[2, 0], restarts=4)
    assert fit.log_likelihood == pytest.approx(2 * -150.9836, abs=1e-3)
    pulled = hl.fit(Y, 2, priors={"means": ([6, 0], 5)}, pseudocounts=1, restarts=8)
    assert pulled.model.emissions.means == pytest.approx([6, 0], abs=0.3)


@pytest.mark.parametrize("family", ["gaussian", "multivariate-gaussian"])
def test_a_constant_feature_is_fitted_and_reported(family):
    x = np.column_stack([Y, np.full(100, 3.3)])
    fit = hl.fit(x, 2, family, restarts=4)
    assert fit.floored_states == [0, 1]
    assert hl.viterbi(fit.model, x).states.tolist() == PATH.tolist()


@pytest.mark.parametrize("family", ["gaussian", "categorical", "poisson", "bernoulli", "gaussian-mixture"])
@pytest.mark.parametrize("x", [[1, 1], [0, 0, 0], [0, 1], [[1, 0], [0], [None]]], ids=str)
def test_more_states_than_the_data_can_fill(family, x):
    fit = hl.fit(x, 3, family, restarts=7, max_iter=50)
    assert fit.log_likelihood == pytest.approx(hl.log_likelihood(fit.model, x), abs=1e-9)


def test_max_iter_and_tol():
    noise = np.random.default_rng(0).normal(size=200)
    assert (hl.fit(noise, 2, max_iter=2).stop_reason, hl.fit(noise, 2, max_iter=0).n_updates) == ("max_iter", 0)
    assert hl.fit(Y, 2, max_iter=60, tol=None, restarts=2).n_updates == 60


def test_ctrl_c_stops_the_search(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Race, "_goes_on", interrupt)
    with pytest.raises(KeyboardInterrupt):
        hl.fit(Y, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_states": 0}, "n_states"),
        ({"n_states": 10**6}, "n_states"),
        ({"family": "normal"}, "unknown"),
        ({"family": "poisson"}, "sequence 0, step 0"),
        ({"x": [[1.0], [2.0, np.inf]]}, "sequence 1, step 1"),
        ({"x": [np.nan] * 3}, "no observed"),
        ({"structure": "banded"}, "structure"),
        ({"structure": [[1, 1], [0, 0]]}, "state 1"),
        ({"restarts": 0}, "restarts"),
        ({"seed": -1}, "seed"),
        ({"n_iter": 5}, "n_iter"),
        ({"freeze": {"means"}}, "baum_welch"),
        ({"states": list("abc") + [None] * 97}, "3 different"),
        ({"x": [0.0, 1.0], "states": [1, 0], "structure": "linear"}, "probability 0"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(hl.HMMError, match=cause):
        hl.fit(**{"x": Y, "n_states": 2} | options)


def test_bic_chooses_the_number_of_states():
    selection = hl.select_states(Y, 3, restarts=4)
    assert (selection.n_states, selection.best, selection.criterion) == (2, selection.fits[1], "bic")
    one = -50 * (np.log(2 * np.pi * Y.var()) + 1)
    assert [row["bic"] for row in selection.rows[:2]] == pytest.approx(
        [2 * np.log(100) - 2 * one, 7 * np.log(100) + 2 * 150.9836]
    )
    assert "334.20  chosen" in str(selection)
    assert selection.plot().lines


def test_a_held_out_share_is_scored_given_what_came_before():
    selection = hl.select_states(Y, [1, 2], held_out=0.3, restarts=4)
    mean, variance = Y[:70].mean(), Y[:70].var()
    tail = -0.5 * (np.log(2 * np.pi * variance) + (Y[70:] - mean) ** 2 / variance).sum()
    assert selection.rows[0]["held_out"] == pytest.approx(tail)
    assert selection.best.log_likelihood == pytest.approx(-150.9836, abs=1e-4)


def test_held_out_data_may_begin_in_another_state():
    selection = hl.select_states(Y + 100 * PATH, [1, 2], held_out=(Y + 100 * PATH)[30:40], restarts=4)
    assert (selection.n_states, selection.criterion) == (2, "held_out")


def test_held_out_symbols_that_were_never_seen():
    x = list("abab" * 10 + "c")
    with pytest.raises(hl.HMMError, match="pseudocounts"):
        hl.select_states(x, 2, "categorical", held_out=0.2, restarts=2)
    assert hl.select_states(x, 2, "categorical", held_out=0.2, pseudocounts=0.1, restarts=4).n_states == 2


@pytest.mark.parametrize("names", ["abc", "cab"])
def test_known_states_outside_the_sample_still_name_the_states(names):
    drawn = hl.sample(sticky(hl.Gaussian([0, 5, 10], [1, 1, 1])), 40_000, seed=0)
    states = [names[state] if 150 < t < 350 else None for t, state in enumerate(drawn.states)]
    model = hl.fit(drawn.observations, 3, states=states, restarts=2).model
    assert [model.emissions.means[model.states.index(name)] for name in names] == pytest.approx([0, 5, 10], abs=0.1)


def test_the_sequence_that_holds_the_weight_decides():
    x = [Y if n == 2 else np.random.default_rng(n).normal(3, 9, 100) for n in range(300)]
    fit = hl.fit(x, 2, weights=np.where(np.arange(300) == 2, 1, 1e-12), restarts=2)
    assert fit.log_likelihood == pytest.approx(-150.9836, abs=1e-3)


def test_zeros_in_a_template_are_free_parameters():
    fit = hl.fit(PATH, 2, hl.Categorical(np.eye(2)), pseudocounts=1, restarts=2)
    assert fit.n_parameters == 5 and fit.model.emissions.probs.all()


def test_a_fit_leaves_the_blas_threads_as_they_were():
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        hl.fit(Y, 2, restarts=1)
        assert threadpoolctl.threadpool_info() == before


def test_a_collapse_that_no_run_avoids_lets_no_other_win(data_file):
    x = column(data_file, "geyser", "duration")
    assert hl.fit(np.where(np.arange(299) == 100, -9999, x), 3, restarts=8).floored_states == [0]
    assert hl.fit(np.column_stack([x, np.ones(299)]), 3, restarts=16).model.emissions.variances[:, 0].min() > 1e-3


def test_states_in_which_a_feature_really_is_constant_are_kept():
    path, rng = np.tile(np.repeat([0, 1, 2, 1], 15), 5), np.random.default_rng(0)
    x = np.column_stack([(path > 0) * rng.normal(5, 1, 300), (path > 1) * rng.normal(9, 1, 300)])
    fit = hl.fit(x, 3, restarts=16)
    assert len(fit.floored_states) == 2 and len(set(zip(path, hl.viterbi(fit.model, x).states))) == 3
