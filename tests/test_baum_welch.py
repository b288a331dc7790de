"""Learning from a given model. Expected values come from enumerating paths, or from a derivation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from family_examples import example
from hmmlab.engines.native import inplace
from hmmlab.learning import progress

M = hl.HMM([0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]), "ab")
X = [[0, 2, 2, 1, 0], [1, 2, 0]]
Y = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
ENGINES = pytest.mark.parametrize("backend", ["native", "textbook", "exhaustive"])


def gaussian(means, variances=(1.0, 1.0)):
    return hl.HMM(M.start, M.transitions, hl.Gaussian(means, variances))


def enumerated(model, sequences, weights=(1, 1), known=None, best_only=False):
    """The log-likelihood, and the expected counts of starts, moves and symbols."""
    total, start, moves, symbols = 0.0, np.zeros(2), np.zeros((2, 2)), np.zeros((2, 3))
    for n, x in enumerate(sequences):
        given = (known and known[n]) or [None] * len(x)
        paths = np.array(list(itertools.product(*([0, 1] if state is None else [state] for state in given))))
        joint = model.start[paths[:, 0]] * model.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        joint *= model.emissions.probs[paths, x].prod(axis=1)
        joint *= joint == joint.max() if best_only else 1
        total += weights[n] * np.log(joint.sum())
        for path, share in zip(paths, weights[n] * joint / joint.sum()):
            start[path[0]] += share
            np.add.at(moves, (path[:-1], path[1:]), share)
            np.add.at(symbols, (path, x), share)
    return total, {"start": start, "transitions": moves, "probs": symbols}


def assert_counted(model, counts, extra=0.0):
    for name, values in counts.items():
        expected = (values + extra) / (values + extra).sum(axis=-1, keepdims=True)
        np.testing.assert_allclose(model.parameters()[name], expected, rtol=1e-12)


@ENGINES
@pytest.mark.parametrize("weights", [None, [0.3, 2.5]])
@pytest.mark.parametrize("known", [None, [[None, 0, None, None, 1], None]])
@pytest.mark.parametrize("extra", [0.0, 0.7])
def test_an_update_weights_every_path(backend, weights, known, extra):
    fit = hl.baum_welch(M, X, max_iter=1, weights=weights, states=known, pseudocounts=extra, backend=backend)
    score, counts = enumerated(M, X, weights or (1, 1), known)
    assert_counted(fit.model, counts, extra)
    prior = extra * sum(np.log(values).sum() for values in M.parameters().values())
    assert fit.history[0] == pytest.approx(score + prior, rel=1e-13)
    assert fit.log_likelihood == pytest.approx(enumerated(fit.model, X, weights or (1, 1), known)[0], rel=1e-13)


@ENGINES
@pytest.mark.parametrize("known", [None, [[None, 0, None, None, 1], None]])
def test_viterbi_training_counts_the_best_path(backend, known):
    fit = hl.viterbi_training(M, X, max_iter=1, weights=[0.3, 2.5], states=known, pseudocounts=1, backend=backend)
    assert_counted(fit.model, enumerated(M, X, (0.3, 2.5), known, best_only=True)[1], 1.0)
    assert fit.log_likelihood == pytest.approx(enumerated(fit.model, X, (0.3, 2.5), known)[0], rel=1e-13)


@given(st.sampled_from(["categorical", "diagonal", "full", "poisson", "mixture"]), st.integers(0, 99))
def test_viterbi_training_climbs_the_best_paths_score(name, seed):
    model, x = example(name, seed, length=80)
    fit = hl.viterbi_training(model, x, max_iter=8)
    assert np.diff(fit.history).min() > -1e-6
    assert fit.history[-1] == pytest.approx(hl.viterbi(fit.model, x).log_prob, rel=1e-9)


def test_whole_weights_repeat_sequences_and_weight_0_drops_an_impossible_one():
    model = hl.HMM(M.start, M.transitions, hl.Categorical([[0.5, 0.3, 0.2, 0], [0.2, 0.2, 0.6, 0]]))
    weighted = hl.baum_welch(model, [X[0], [3], X[1]], weights=[2, 0, 1], max_iter=5, tol=None)
    repeated = hl.baum_welch(model, [X[0], *X], max_iter=5, tol=None)
    np.testing.assert_allclose(weighted.history, repeated.history, rtol=1e-13)
    assert weighted.bic == pytest.approx(repeated.bic)


@pytest.mark.parametrize("family", ["categorical", "gaussian", "poisson"])
@given(st.integers(0, 999), st.sampled_from([1, 2, 3, 7]), st.sampled_from([None, 1e-8]), st.sampled_from([1, 2, 6]))
def test_updates_in_place_are_the_usual_ones(family, seed, n_states, tol, pieces):
    model, x = example(family, seed, n_states, length=36, gaps=0.1)
    options = {"lengths": [36 // pieces] * pieces, "max_iter": 200, "tol": tol}
    before = hl.log_likelihood(model, x)
    quick, usual = hl.baum_welch(model, x, **options), hl.baum_welch(model, x, weights=np.ones(pieces), **options)
    assert quick.history.tolist() == usual.history.tolist()
    assert (quick.stop_reason, quick.unused_states) == (usual.stop_reason, usual.unused_states)
    assert all(map(np.array_equal, quick.model.parameters().values(), usual.model.parameters().values()))
    assert hl.log_likelihood(model, x) == before


@pytest.mark.parametrize(
    ("freeze", "held", "n_parameters"),
    [
        ("start", {"start": ...}, 6),
        ({"emissions"}, {"probs": ...}, 3),
        ({"probs": ["b"]}, {"probs": 1}, 5),
        ({"probs": [(0, 2)]}, {"probs": (0, 2)}, 6),
        ({"transitions": [("a", "b")]}, {"transitions": 0}, 6),
        ({"states": [0]}, {"transitions": 0, "probs": 0}, 4),
        ({"probs": [[True, False, False], [False, False, False]]}, {"probs": (0, 0)}, 6),
    ],
)
def test_what_is_frozen_stays_and_the_rest_is_at_its_best(freeze, held, n_parameters):
    fit, counts = hl.baum_welch(M, X, max_iter=1, freeze=freeze), enumerated(M, X)[1]
    assert fit.n_parameters == n_parameters
    for name, old in M.parameters().items():
        free, new = np.ones(old.shape, bool), fit.model.parameters()[name]
        free[held.get(name, slice(0))] = False
        np.testing.assert_allclose(new[~free], old[~free], rtol=1e-15)
        left = (old * free).sum(axis=-1, keepdims=True) / np.maximum(
            (counts[name] * free).sum(-1, keepdims=True), 1e-99
        )
        np.testing.assert_allclose(new[free], (counts[name] * left)[free], rtol=1e-12)


def test_zeros_stay_zeros_under_pseudocounts():
    model = hl.HMM([1, 0], [[0.9, 0.1], [0, 1]], M.emissions)
    fit = hl.baum_welch(model, X, pseudocounts=1)
    assert (fit.model.start[1], fit.model.transitions[1, 0], fit.n_parameters) == (0, 0, 5)


def test_priors_count_as_further_observations():
    one = hl.HMM([1], [[1]], hl.Gaussian([0.0], [1.0]))
    fit = hl.baum_welch(one, [1.0, 2.0, 6.0], priors={"means": (8, 2), "variances": (5, 4)})
    assert fit.model.emissions.means == pytest.approx([25 / 5])
    assert fit.model.emissions.variances == pytest.approx([(16 + 9 + 1 + 2 * 9 + 4 * 5) / (3 + 4)])


def test_variances_about_frozen_means():
    fit = hl.baum_welch(gaussian([0, 6]), Y, freeze={"means"})
    assert fit.model.emissions.means.tolist() == [0, 6]
    assert fit.model.emissions.variances == pytest.approx([0.889, 0.975], abs=1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_floor_holds_is_reported_and_moves_no_other_variance(unit):
    spread = np.linspace(4.8, 7.9, 10) * unit
    fit = hl.baum_welch(gaussian([2 * unit, 6 * unit], [unit**2] * 2), np.append(np.full(10, 2.0 * unit), spread))
    assert np.isfinite(fit.history).all()
    assert fit.floored_states == [0]
    assert "floor" in str(fit)
    assert fit.model.emissions.variances[1] == pytest.approx(spread.var(), rel=1e-6)


def test_rare_values_set_the_floor_of_data_that_are_nearly_constant():
    x = np.zeros(50_000)
    x[101:104] = [1e-9, 2e-9, 3e-9]
    for data in (x, hl.Shards([x[:20_000], x[20_000:]], np.asarray)):
        fit = hl.baum_welch(gaussian([0, 2e-9], [1e-20, 1e-18]), data, max_iter=5)
        assert fit.model.emissions.variances[1] == pytest.approx(2e-18 / 3, rel=1e-3, abs=0)


def test_the_report():
    fit = hl.baum_welch(gaussian([1, 5]), np.append(Y, np.nan))
    assert (fit.stop_reason, fit.converged, fit.warnings, fit.n_observations) == ("tol", True, [], 100)
    assert fit.history[-1] == fit.log_likelihood == pytest.approx(hl.log_likelihood(fit.model, np.append(Y, np.nan)))
    assert fit.history[-1] - fit.history[-2] <= 1e-8 * 100 < fit.history[-2] - fit.history[-3]
    assert (fit.aic, fit.bic) == pytest.approx((14 - 2 * fit.history[-1], 7 * np.log(100) - 2 * fit.history[-1]))


@pytest.mark.parametrize("updates", [0, 1, 300])
def test_without_tol_there_are_exactly_max_iter_updates(updates):
    fit = hl.baum_welch(M, X, max_iter=updates, tol=None)
    assert (fit.n_updates, fit.stop_reason, fit.converged) == (updates, "max_iter", False)


def test_twin_states_are_reported():
    twins = hl.HMM([0.5, 0.5], np.full((2, 2), 0.5), hl.Gaussian([1, 1], [1, 1]))
    assert hl.baum_welch(twins, Y).warnings == [
        "state 1: the same as an earlier state, so fewer states would fit as well"
    ]


def test_a_falling_objective_is_not_convergence(monkeypatch):
    monkeypatch.setattr(hl.Gaussian, "updated", lambda *_: gaussian([50, 60]).emissions)
    assert hl.baum_welch(gaussian([0, 6]), Y).stop_reason == "fell"


def test_ctrl_c_keeps_the_fit_so_far(monkeypatch):
    def show(self, stage, objective, updates):
        if updates == 3:
            raise KeyboardInterrupt

    expected = hl.baum_welch(gaussian([2, 3]), Y, max_iter=3)
    monkeypatch.setattr(progress.Progress, "show", show)
    monkeypatch.setattr(inplace, "SECONDS", -1)
    with pytest.raises(KeyboardInterrupt) as caught:
        hl.baum_welch(gaussian([2, 3]), Y)
    assert caught.value.fit.stop_reason == "interrupted"
    assert caught.value.fit.history.tolist() == expected.history.tolist()


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_in_a_terminal_alone(monkeypatch, capsys, terminal, wanted):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(inplace, "SECONDS", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    hl.baum_welch(gaussian([2, 3]), Y, progress=wanted)
    shown = capsys.readouterr()
    assert ("update 1" in shown.err, shown.out) == (terminal and wanted, "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_iter": -1}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"freeze": {"means"}}, "freeze names"),
        ({"freeze": {"probs": ["z"]}}, "'z'"),
        ({"freeze": 3}, "freeze"),
        ({"weights": [1]}, "weights"),
        ({"weights": [0, 0]}, "weight above 0"),
        ({"weights": [1, -1]}, "weights"),
        ({"pseudocounts": -1}, "pseudocounts"),
        ({"priors": {"probs": (1, 1)}}, "priors names"),
        ({"states": [["a"] * 5, ["c"] * 3]}, "sequence 1, step 0"),
        ({"states": ["a"] * 7}, "7 steps"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(hl.HMMError, match=cause):
        hl.baum_welch(M, X, **options)
