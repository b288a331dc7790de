"""Families that users write, and ready tables of log-likelihoods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hmmlab as hl
from family_examples import example, scipy_table

CHAIN = [0.6, 0.4], [[0.9, 0.1], [0.3, 0.7]]


class Normal(hl.CustomEmissions):
    """What `hl.Gaussian` is, so that the two can be held side by side."""

    family = "plain-normal"
    parameter_names = ("means", "variances")

    def log_pdf(self, x):
        return stats.norm.logpdf(x[:, None], self.means, np.sqrt(self.variances))

    def sums(self, x, weights):
        return [weights.sum(axis=0), x @ weights, x**2 @ weights]

    def best(self, name, sums):
        count, total, squares = sums
        return total / count if name == "means" else (squares - 2 * self.means * total) / count + self.means**2


def series(length, gaps=0.1):
    x = hl.sample(hl.HMM(*CHAIN, hl.Gaussian([0, 3], [1, 2])), length, seed=0).observations
    return np.where(np.random.default_rng(1).random(length) < gaps, np.nan, x)


def assert_same_fit(own, built_in, x, **options):
    fits = [hl.baum_welch(hl.HMM(*CHAIN, e), x, max_iter=4, tol=None, **options) for e in (own, built_in)]
    assert_allclose(fits[0].history, fits[1].history, rtol=1e-11)
    for name, values in fits[1].model.parameters().items():
        assert_allclose(fits[0].model.parameters()[name], values, rtol=1e-9, err_msg=name)
    return fits[0]


@pytest.mark.parametrize(("backend", "length"), [("exhaustive", 9), ("textbook", 60), ("native", 100_000)])
@pytest.mark.parametrize("freeze", [None, {"means"}, {"variances": [1], "means": [0]}])
def test_it_learns_as_the_built_in_family_does(backend, length, freeze):
    values = [-0.5, 2], [1.5, 3]
    assert_same_fit(Normal(*values), hl.Gaussian(*values), series(length), backend=backend, freeze=freeze)


def test_a_state_with_no_data_stays_and_so_does_all_on_empty_data():
    values = [0, 900], [1, 1]
    assert assert_same_fit(Normal(*values), hl.Gaussian(*values), series(30)).unused_states == [1]
    fit = hl.baum_welch(hl.HMM(*CHAIN, Normal(*values)), [None] * 3, max_iter=1)
    assert fit.model.emissions.means.tolist() == [0, 900]


def test_it_fits_from_scratch_and_by_counting():
    x, form = series(300), Normal([0], [1])
    assert hl.fit(x, 2, form).log_likelihood == pytest.approx(hl.fit(x, 2, "gaussian").log_likelihood, abs=1e-3)
    states = np.arange(300) % 2
    assert_allclose(hl.fit_supervised(x, states, family=form).emissions.variances, np.nanvar(x.reshape(-1, 2), axis=0))


def test_it_saves_as_part_of_a_product(tmp_path):
    model = hl.HMM(*CHAIN, hl.Product([Normal(variances=[1, 2], means=[0, 3]), hl.Poisson([1, 4])]))
    hl.save(model, tmp_path / "model.json")
    x = np.array([[0.5, 1], [np.nan, 3], [2.5, np.nan]])
    plain = hl.HMM(*CHAIN, hl.Product([hl.Gaussian([0, 3], [1, 2]), hl.Poisson([1, 4])]))
    assert hl.log_likelihood(hl.load(tmp_path / "model.json"), x) == pytest.approx(hl.log_likelihood(plain, x))
    assert not model.emissions.checks_parameters


def variant(**methods):
    return hl.HMM(*CHAIN, type("Faulty", (Normal,), methods)([0, 3], [1, 2]))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Normal([0, 1]), "Normal takes means, variances"),
        (lambda: Normal([0, 1], [1]), "variances has 1 states, but means has 2"),
        (lambda: hl.viterbi(hl.HMM(*CHAIN, Normal([0, 1], [1, -1])), [0.5]), "log_pdf is nan for 0.5 in state 1"),
        (lambda: hl.posteriors(variant(log_pdf=lambda self, x: x), [1, 2]), r"log_pdf has shape \(2,\)"),
        (lambda: hl.baum_welch(variant(best=lambda *_: 1.0), [1, 2]), r"best\('means'\) has shape"),
        (lambda: hl.baum_welch(variant(best=lambda *_: [1, np.inf]), [1, 2]), "must be finite"),
        (lambda: hl.baum_welch(variant(), [1, 2], priors={"means": (0, 1)}), "takes no prior"),
        (lambda: hl.sample(variant(), 3), "no sample method"),
        (lambda: variant(family="poisson"), "taken by hl.Poisson"),
    ],
)
def test_a_slip_is_named(attempt, cause):
    with pytest.raises(hl.HMMError, match=cause):
        attempt()


@pytest.mark.parametrize("backend", ["native", "textbook", "exhaustive"])
def test_a_ready_table_gives_what_its_family_gives(backend):
    model, x = example("full mixture", 0, length=8)
    x[3] = np.nan
    table, ready = scipy_table(model.emissions, x), hl.HMM(model.start, model.transitions, hl.Precomputed(2))
    table[3] = np.nan
    assert hl.log_likelihood(ready, table, backend=backend) == pytest.approx(hl.log_likelihood(model, x), rel=1e-12)
    assert_allclose(hl.posteriors(ready, table, backend=backend), hl.posteriors(model, x), atol=1e-12)
    assert hl.viterbi(ready, table, backend=backend).log_prob == pytest.approx(hl.viterbi(model, x).log_prob)
    learned = hl.baum_welch(ready, table, max_iter=3, tol=None, backend=backend).model
    expected = hl.baum_welch(model, x, max_iter=3, tol=None, freeze="emissions").model
    assert_allclose(learned.transitions, expected.transitions, atol=1e-12)


def test_a_ready_table_may_rule_states_out_and_is_left_as_it_was():
    ready, table = hl.HMM(*CHAIN, hl.Precomputed(2)), np.array([[-np.inf, 1.0], [-2.0, -np.inf]])
    assert hl.log_likelihood(ready, table) == pytest.approx(np.log(0.4 * 0.3) - 1)
    assert_allclose(hl.forward(ready, table)[0], [-np.inf, np.log(0.4) + 1])
    assert table.tolist() == [[-np.inf, 1.0], [-2.0, -np.inf]]
    for bad, cause in ([[0, np.nan]], "whole row of NaN"), ([[0, np.inf]], "finite"), ([[0, 1, 2]], "shape"):
        with pytest.raises(hl.HMMError, match=cause):
            hl.log_likelihood(ready, np.array(bad, float))
