"""The forms in which data and parameters reach a family."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hmmlab as hl
from family_examples import EXAMPLES, example

CHAIN = [0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]]
PROBS = [[0.55, 0.35, 0.10], [0.15, 0.25, 0.60]]
GAPPED = [0, None, 2, 1]
COLUMNS = {
    "None": GAPPED,
    "NaN": np.array(GAPPED, float),
    "float32": np.array(GAPPED, np.float32),
    "masked": np.ma.masked_equal([0, 9, 2, 1], 9),
    "pandas": pd.Series(GAPPED, dtype="Int64"),
    "pandas categories": pd.Series(GAPPED, dtype="category"),
    "pandas frame": pd.DataFrame({"x": pd.array(GAPPED, dtype="Int64")}),
    "polars": pl.Series(GAPPED),
}


@pytest.mark.parametrize("form", COLUMNS)
def test_every_way_to_write_a_gap(form):
    assert hl.log_likelihood(hl.HMM(*CHAIN, hl.Categorical(PROBS)), COLUMNS[form]) == pytest.approx(-3.5349590865207907)
    for emissions in (
        hl.Poisson([1, 3]),
        hl.Gaussian([0, 2], [1, 2]),
        hl.GaussianMixture([[1], [1]], [[0], [2]], [[1], [2]]),
    ):
        model = hl.HMM(*CHAIN, emissions)
        assert hl.log_likelihood(model, COLUMNS[form]) == hl.log_likelihood(model, COLUMNS["NaN"])


@pytest.mark.parametrize("make", [pd.DataFrame, lambda table: pd.DataFrame(table).convert_dtypes(), pl.DataFrame])
def test_a_frame_of_mixed_columns_with_gaps(make):
    table = {"time": [0.5, None, 2.0], "word": ["b", "c", None], "flag": [None, True, False]}
    parts = [hl.Gaussian([0, 2], [1, 2]), hl.Categorical(PROBS, "abc"), hl.Bernoulli([0.2, 0.7])]
    logs = sum(part.log_density(part.encode(np.array(x, object))) for part, x in zip(parts, table.values()))
    expected = hl.log_likelihood(hl.HMM(*CHAIN, hl.Precomputed(2)), logs)
    assert hl.log_likelihood(hl.HMM(*CHAIN, hl.Product(parts)), make(table)) == pytest.approx(expected, rel=1e-14)


def test_a_product_takes_a_structured_array():
    model = hl.HMM(*CHAIN, hl.Product([hl.Gaussian([0, 2], [1, 2]), hl.Categorical(PROBS, "abc")]))
    rows = [(0.5, "b"), (1.5, "c")]
    assert hl.log_likelihood(model, np.array(rows, "f8,U3")) == hl.log_likelihood(model, np.array(rows, object))


@pytest.mark.parametrize("name", EXAMPLES)
def test_gaps_at_the_end_are_steps_not_yet_seen(name):
    model, x = example(name, 0, length=12, gaps=0.2)
    longer = np.concatenate([x, np.full((2, *x.shape[1:]), None)])
    assert hl.log_likelihood(model, longer) == pytest.approx(hl.log_likelihood(model, x), rel=1e-13)
    ahead = hl.posteriors(model, x)[-1] @ model.transitions @ model.transitions
    assert_allclose(hl.posteriors(model, longer)[-1], ahead, rtol=1e-12)
    assert_allclose(np.exp(hl.forward(model, longer)[-1] - hl.log_likelihood(model, x)), ahead, rtol=1e-11)
    best = hl.viterbi(model, longer)
    assert hl.n_best(model, longer, 2)[0].log_prob == pytest.approx(best.log_prob)


@pytest.mark.parametrize(
    "family",
    [
        *("gaussian", "tied-gaussian", "spherical-gaussian", "multivariate-gaussian", "tied-multivariate-gaussian"),
        *("gaussian-mixture", "multivariate-gaussian-mixture", "poisson", "bernoulli", "multinomial", "categorical"),
        ["gaussian", "categorical", ("poisson", 2)],
    ],
    ids=str,
)
def test_a_fit_from_scratch_with_gaps_does_as_well_as_the_truth(family):
    source = {
        "gaussian": "diagonal",
        "tied-gaussian": "tied",
        "spherical-gaussian": "spherical",
        "multivariate-gaussian": "full",
        "tied-multivariate-gaussian": "tied full",
        "gaussian-mixture": "diagonal mixture",
        "multivariate-gaussian-mixture": "full mixture",
    }
    model, x = example("product" if isinstance(family, list) else source.get(family, family), 3, length=300, gaps=0.1)
    fit = hl.fit(x, 2, family)
    assert fit.log_likelihood > hl.log_likelihood(model, x) and not fit.floored_states
    assert fit.model.emissions.free_parameters() == model.emissions.free_parameters()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: hl.Gaussian([0, 1], [1, 2], tied=True), "same in all states if tied"),
        (lambda: hl.Gaussian([[0, 1]], [[1, 2]], spherical=True), "equal its row if spherical"),
        (lambda: hl.MultivariateGaussian([[0, 0]], [[[1, 2], [2, 1]]]), r"covariances\[0\] is not positive definite"),
        (lambda: hl.MultivariateGaussian([[0, 0]], [[[1, 0.5], [0, 1]]]), "must be symmetric"),
        (lambda: hl.GaussianMixture([[0.5, 0.5]], [[0, 1]]), "either variances"),
        (lambda: hl.GaussianMixture([[0.5, 0.5]], [[0, 1]], [[1, 0]]), r"state 0 .* variances\[1\] is 0"),
        (lambda: hl.Bernoulli([1.5]), "not be above 1"),
        (lambda: hl.Product([hl.Poisson([1]), hl.Poisson([1, 2])]), r"parts\[1\] has 2 states"),
    ],
)
def test_bad_parameters_are_named(build, cause):
    with pytest.raises(hl.HMMError, match=cause):
        build()


@pytest.mark.parametrize(
    ("emissions", "x", "cause"),
    [
        (hl.Bernoulli([0.5]), [0, 2], "step 1.*neither 0 nor 1"),
        (hl.Multinomial([[0.5, 0.5]], 3), [[1, 2], [2, 2]], "step 1.*sum to 4, but n_trials is 3"),
        (hl.Multinomial([[0.5, 0.5]], 3), [[4, np.nan]], "sum to 4"),
        (hl.Gaussian([[0, 0]], [[1, 1]]), [[1, "a"]], "'a' in column 1 is not a number"),
        (hl.Product([hl.Poisson([1]), hl.Categorical([[1]], "a")]), [[1, "b"]], "'b' is not one .* in column 1"),
        (hl.Product([hl.Poisson([1]), hl.Poisson([1])]), [[1, 2, 3]], r"needs \(steps, 2\)"),
    ],
)
def test_bad_observations_are_named(emissions, x, cause):
    with pytest.raises(hl.HMMError, match=cause):
        hl.log_likelihood(hl.HMM([1], [[1]], emissions), np.array(x, object))


@pytest.mark.parametrize("bad", [-1, 3, 1.5, np.inf, 1e300])
def test_a_bad_index_among_gaps_is_named(bad):
    with pytest.raises(hl.HMMError, match=r"step 2.*not a symbol index"):
        hl.log_likelihood(hl.HMM(*CHAIN, hl.Categorical(PROBS)), np.array([np.nan, 1, bad]))


def test_counting_with_gaps_gives_the_closed_form_for_a_monotone_pattern():
    """If only the second feature has gaps, its best mean is its regression at the first one's mean."""
    x = np.random.default_rng(0).multivariate_normal([0, 1], [[1, 0.8], [0.8, 1]], 200)
    x[x[:, 0] > 0.5, 1] = np.nan
    line = np.polyfit(*x[x[:, 0] <= 0.5].T, 1)
    means = hl.fit_supervised(x, [0] * 200, family="multivariate-gaussian").emissions.means
    assert_allclose(means, [[x[:, 0].mean(), np.polyval(line, x[:, 0].mean())]], atol=1e-4)


@pytest.mark.parametrize("form", COLUMNS)
def test_a_stream_takes_every_way_to_write_a_gap(form):
    stream, x = hl.Filter(hl.HMM(*CHAIN, hl.Categorical(PROBS))), COLUMNS[form]
    for observation in x.to_numpy() if "frame" in form else x:
        stream.update(observation)
    assert stream.log_likelihood == pytest.approx(-3.5349590865207907)


def test_rows_in_other_forms():
    model, x = example("diagonal", 0, length=1100, gaps=0.1)
    frame, score = pd.DataFrame(x, columns=list("abc")), hl.log_likelihood(model, x)
    assert hl.log_likelihood(model, frame.to_records(index=False)) == score
    assert hl.log_likelihood(model, frame.astype("Float64")) == score
    assert_allclose(hl.Filter(model).update(None), model.start)
    with pytest.raises(hl.HMMError, match=r"sequence 1 of x has the columns .* the model has no names"):
        hl.log_likelihood(model, [frame, frame[["b", "a", "c"]]])


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, lambda x: [x, x], lambda x: np.rec.fromarrays([x])])
def test_durations_are_refused(wrap):
    with pytest.raises(hl.HMMError, match="durations"):
        hl.log_likelihood(hl.HMM(*CHAIN, hl.Gaussian([0, 2], [1, 2])), wrap(np.array([1, "NaT"], "m8[ns]")))


def test_a_decoded_path_stands_for_states_whatever_their_names():
    model = hl.HMM(*CHAIN, hl.Categorical(PROBS), states=[1, 0])
    path = hl.viterbi(model, [0, 2, 2, 1])
    for states in (path, pd.DataFrame({"state": path.names})):
        assert hl.score_path(model, [0, 2, 2, 1], states).log_joint == pytest.approx(-5.909049655289389)


@pytest.mark.parametrize("n_trials", [10**12, None])
def test_very_many_trials_with_gaps_keep_their_digits(n_trials):
    """Either way the step is binomial with 1e12 trials, at its mean, where Stirling's formula holds to 1e-12."""
    row, share = ([25e10, np.nan, np.nan], 0.25) if n_trials else ([5e11, 5e11, np.nan], 0.5)
    model = hl.HMM([1], [[1]], hl.Multinomial([[0.25, 0.25, 0.5]], n_trials))
    expected = -0.5 * np.log(2 * np.pi * 1e12 * share * (1 - share))
    assert hl.log_likelihood(model, np.array([row])) == pytest.approx(expected, rel=1e-11)


def test_counting_reports_a_variance_at_its_floor():
    with pytest.warns(UserWarning, match=r"\['b'\].* floor"):
        hl.fit_supervised([1.0, 2.0, 3.0], "aab", "gaussian")


def test_counting_a_mixture_with_priors_reaches_a_fixed_point():
    model, _ = example("mixture", 0)
    drawn, priors = hl.sample(model, 200, seed=0), {"variances": ([[1.0], [3.0]], [2, 5])}
    counted = hl.fit_supervised(drawn.observations, drawn.states, "gaussian-mixture", 0.5, priors=priors)
    again = hl.baum_welch(counted, drawn.observations, states=drawn.states, pseudocounts=0.5, priors=priors)
    assert again.history[-1] - again.history[0] < 1e-4
