"""Where a fitted variance stops, for every family that has one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hmmlab as hl
from hmmlab.model.emissions.floors import variance_floor

CHAIN = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]
Y = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
FORMS = {
    "gaussian": hl.Gaussian,
    "spherical": lambda m, v: hl.Gaussian(m[:, None], v, spherical=True),
    "full": lambda m, v: hl.MultivariateGaussian(m[:, None], v[:, None, None]),
    "mixture": lambda m, v: hl.GaussianMixture([[1], [1]], m[:, None], v[:, None]),
    "full mixture": lambda m, v: hl.GaussianMixture([[1], [1]], m[:, None, None], covariances=v.reshape(2, 1, 1, 1)),
    "product": lambda m, v: hl.Product([hl.Gaussian(m, v)]),
}
every_form = pytest.mark.parametrize("form", FORMS)


def fitted(form, means, variances, x, **options):
    model = hl.HMM(*CHAIN, FORMS[form](np.array(means, float), np.array(variances, float)))
    fit = hl.baum_welch(model, x, **options)
    return fit, next(values for name, values in fit.model.parameters().items() if "variances" in name).ravel()


@every_form
def test_variances_are_taken_about_frozen_means(form):
    fit, variances = fitted(form, [0, 6], [1, 1], Y, freeze={"means"})
    assert fit.model.parameters()["means"].ravel().tolist() == [0, 6]
    weights = hl.posteriors(fit.model, Y, backend="textbook")
    assert_allclose(variances, np.average((Y[:, None] - [0, 6]) ** 2, axis=0, weights=weights), rtol=1e-5)
    assert (variances * 1000).astype(int).tolist() == [889, 975]


@every_form
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-4), (0, 1e-100), (0, 1e100)])
def test_offsets_and_units_change_nothing(form, offset, unit):
    fit, variances = fitted(form, offset + unit * np.array([1, 4]), [unit**2] * 2, offset + unit * Y)
    assert_allclose(variances / unit**2, [0.889, 0.951], atol=5e-4)
    assert fit.converged and not fit.floored_states


@every_form
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-30)])
def test_a_collapse_stops_at_the_floor_and_is_reported(form, offset, unit):
    x = offset + unit * np.concatenate([np.full(10, 2.0), np.linspace(4.8, 7.9, 10)])
    fit, variances = fitted(form, offset + unit * np.array([2, 6]), [unit**2] * 2, x, max_iter=30, tol=None)
    assert fit.floored_states == [0] and "floor" in str(fit)
    assert np.diff(fit.history).min() > -1e-9
    assert_allclose(variances, [(1e-6 * unit * 3.1 / 9) ** 2, x[10:].var()], rtol=1e-5)


@every_form
@given(st.integers(-9, 0), st.integers(1, 12), st.sampled_from([10, 3000]))
def test_no_variance_that_the_data_determine_is_moved(form, narrow, apart, size):
    rng = np.random.default_rng(size)
    near, far = rng.normal(0, 10.0**narrow, 10), rng.normal(2 * 10.0**apart, 1, size)
    fit, variances = fitted(form, [0, 2 * 10.0**apart], [1, 1], np.concatenate([near, far]), max_iter=3)
    assert_allclose(variances, [near.var(), far.var()], rtol=1e-6)
    assert not fit.floored_states


@pytest.mark.parametrize("common", [0.0, 1e3, np.nan])
def test_rare_values_among_many_equal_ones_set_the_floor(common):
    x = np.full(50_000, common)
    x[1:6] = 1e-9 * np.array([10, 11, 13, 14, 17])
    assert variance_floor(x[:, None]) == pytest.approx(1e-30, rel=1e-9, abs=0)
    _, variances = fitted("gaussian", [13e-9, common if common == common else 1], [1e-16, 1e-40], x, max_iter=1)
    assert variances[0] == pytest.approx(x[1:6].var(), rel=1e-6, abs=0)


@pytest.mark.parametrize("second", [np.full(100, 7.0), 2 * Y + 1], ids=["constant", "collinear"])
@pytest.mark.parametrize("tied", [False, True])
def test_a_feature_that_adds_nothing_gives_a_usable_fit(second, tied):
    x = np.column_stack([Y, second])
    model = hl.HMM(*CHAIN, hl.MultivariateGaussian(x[[0, 30]], [4 * np.eye(2)] * 2, tied=tied))
    fit = hl.baum_welch(model, x)
    assert fit.converged and fit.floored_states == [0, 1]
    assert hl.viterbi(fit.model, x).states.tolist() == np.repeat([0, 1, 0, 1], 25).tolist()
