"""What holds for every emission family."""

import itertools
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import hmmlab as hl
from family_examples import EXAMPLES, draw, example, scipy_table
from hmmlab.model.emissions import mixing
from hmmlab.model.rules import Prior, Rules

every_family = pytest.mark.parametrize("name", EXAMPLES)


def random_rules(emissions, x, rng, priors, frozen):
    rules = Rules(floor=emissions.floor(x))
    for name, values in emissions.parameters().items():
        per_state = (len(values),) + (1,) * (values.ndim - 1)
        if priors and name.endswith(("probs", "weights")):
            rules.pseudocounts[name] = rng.uniform(0, 3, values.shape)
        elif priors:
            rules.priors[name] = Prior(values * 1.3, rng.uniform(0.5, 4, per_state))
        if frozen:
            shape = per_state if name.endswith("covariances") else values.shape
            rules.frozen[name] = np.broadcast_to(rng.random(shape) < 0.25, values.shape)
    return rules


@every_family
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_densities_are_scipys(name, gaps):
    model, x = example(name, 1, n_states=3, length=25, gaps=gaps)
    table = model.emissions.log_density(model.emissions.encode(x))
    np.testing.assert_allclose(table, scipy_table(model.emissions, x), rtol=1e-12, atol=1e-13)


@every_family
def test_inference_with_gaps_equals_the_sum_over_paths(name):
    model, x = example(name, 2, length=6, gaps=0.25)
    paths = np.array(list(itertools.product(range(2), repeat=6)))
    scores = scipy_table(model.emissions, x)[np.arange(6), paths].sum(axis=1)
    scores += np.log(model.start[paths[:, 0]] * model.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1))
    assert hl.log_likelihood(model, x) == pytest.approx(logsumexp(scores), rel=1e-12)
    assert hl.viterbi(model, x).log_prob == pytest.approx(scores.max(), rel=1e-12)
    np.testing.assert_allclose(hl.posteriors(model, x)[:, 1], np.exp(scores - logsumexp(scores)) @ paths, atol=1e-12)


@every_family
def test_blocks_and_threads_give_the_statistics_of_the_whole(name):
    """One long sequence is cut into blocks, whose statistics must add up."""
    model, x = example(name, 3, length=40_000, gaps=0.1)
    values = model.emissions.encode(x)
    whole = model.emissions.statistics(values, hl.posteriors(model, x))
    expected = model.emissions.updated(whole, Rules(floor=model.emissions.floor(values)))
    found = hl.baum_welch(model, x, max_iter=1, tol=None).model.emissions
    for key, array in expected.parameters().items():
        np.testing.assert_allclose(found.parameters()[key], array, rtol=1e-10, atol=1e-12)


@every_family
@pytest.mark.parametrize("constrained", [False, True])
def test_updates_end_at_a_maximum_of_the_marginal_objective(name, constrained):
    """No small step in any allowed direction does better: updates, gaps, priors and the log prior fit together."""
    rng = np.random.default_rng(4)
    emissions, states = EXAMPLES[name](rng, 2), rng.integers(2, size=300)
    x = emissions.encode(draw(emissions, states, rng, gaps=0.2))
    weights = np.eye(2)[states] * rng.uniform(0.5, 1, (300, 1))
    rules = random_rules(emissions, x, rng, priors=constrained, frozen=constrained)
    best = emissions.estimated(x, weights, rules, updates=2000)

    def objective(e):
        return (weights * e.log_density(x)).sum() + e.log_prior(rules)

    for key, mask in rules.frozen.items():
        assert np.array_equal(best.parameters()[key][mask], emissions.parameters()[key][mask])
    for _ in range(4):
        # Two models of the same form differ in a direction that keeps ties and sums.
        one, other = (EXAMPLES[name](rng, 2).parameters() for _ in range(2))
        for key, values in best.parameters().items():
            step = 1e-3 * (one[key] - other[key]) * (min(values.min(), 1) if key.endswith(".variances") else 1)
            if key in rules.frozen and rules.frozen[key].any():
                step = step * ~rules.frozen[key] * key.endswith(("means", "rates"))
            for moved in values + step, values - step:
                assert objective(best.with_parameters({key: moved})) <= objective(best) + 1e-8


@every_family
@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 60), st.sampled_from([0, 0.15, 0.6]), st.booleans())
def test_the_objective_never_falls_and_the_fit_saves(tmp_path, name, seed, n_states, length, gaps, foreign):
    model, x = example(name, seed, n_states, length, gaps)
    model = example(name, seed + foreign, n_states)[0]
    fit = hl.baum_welch(model, x, max_iter=15, tol=None)
    assert np.diff(fit.history).min() >= -1e-10 * max(1, abs(fit.history).max())
    hl.save(fit.model, tmp_path / "model.json")
    for copy in hl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit.model)):
        assert copy.parameters().keys() == fit.model.parameters().keys()
        assert all(np.array_equal(values, fit.model.parameters()[key]) for key, values in copy.parameters().items())
        assert copy.emissions.free_parameters() == model.emissions.free_parameters()
        assert hl.log_likelihood(copy, x) == pytest.approx(fit.log_likelihood, rel=1e-12, abs=1e-12)


@every_family
@settings(max_examples=5)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_no_update_under_priors_and_freezing_lowers_the_objective(name, seed, priors, frozen):
    rng = np.random.default_rng(seed)
    emissions = EXAMPLES[name](rng, 3)
    x = emissions.encode(example(name, seed + 1, length=120, gaps=0.1)[1])
    weights, rules, scores = rng.dirichlet(np.ones(3), 120), random_rules(emissions, x, rng, priors, frozen), []
    for _ in range(5):
        scores.append((weights * emissions.log_density(x)).sum() + emissions.log_prior(rules))
        emissions = emissions.updated(emissions.statistics(x, weights), rules)
    assert np.diff(scores).min() >= -1e-9


@every_family
def test_empty_steps_and_unused_states_teach_nothing(name):
    model, x = example(name, 5, length=50, gaps=0.1)
    emissions, empty = model.emissions, draw(model.emissions, np.zeros(20, int), np.random.default_rng(0), gaps=1)
    short, padded = emissions.encode(x), emissions.encode(np.concatenate([x, empty]))
    assert emissions.missing(padded)[50:].all() and not emissions.missing(padded).all()
    rules = Rules(floor=emissions.floor(short))
    fits = [emissions.updated(emissions.statistics(v, np.tile([1.0, 0], (len(v), 1))), rules) for v in (short, padded)]
    for key, values in fits[0].parameters().items():
        np.testing.assert_allclose(fits[1].parameters()[key], values, rtol=1e-12)
        if not ("ariances" in key and ("tied" in name or "clash" in name)):
            assert np.array_equal(values[1], emissions.parameters()[key][1])


@every_family
def test_reordering_moves_the_columns_of_the_table(name):
    model, x = example(name, 6, n_states=3, gaps=0.1)
    values, order = model.emissions.encode(x), np.array([2, 0, 0, 1])
    table = model.emissions.log_density(values)
    np.testing.assert_allclose(model.emissions.reordered(order).log_density(values), table[:, order], rtol=1e-14)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "any total" not in name])
def test_samples_have_the_expected_mean_and_give_the_parameters_back(name):
    rng = np.random.default_rng(7)
    emissions, states = EXAMPLES[name](rng, 2), np.arange(40_000) % 2
    x = emissions.encode(emissions.sample(states, rng))
    learned = emissions.updated(emissions.statistics(x, np.eye(2)[states]), Rules(floor=emissions.floor(x)))
    for key, values in emissions.parameters().items():
        np.testing.assert_allclose(learned.parameters()[key], values, rtol=0.08, atol=0.08)
    parts = zip(emissions.parts, emissions.split(x)) if isinstance(emissions, hl.Product) else [(emissions, x)]
    for part, values in parts:
        points = np.eye(4)[values] if isinstance(part, hl.Categorical) else values
        np.testing.assert_allclose(points[::2].mean(axis=0), part.expected()[0], atol=0.12)


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "categorical": 3 * 3,
        "diagonal": 9 + 9,
        "spherical": 9 + 3,
        "tied": 9 + 3,
        "tied spherical": 6 + 1,
        "full": 12 + 3 * 10,
        "tied full": 9 + 6,
        "spherical mixture": 3 + 18 + 6,
        "full mixture": 3 + 18 + 6 * 6,
        "tied mixture": 3 + 18 + 3 * 6,
        "bernoulli": 9,
        "multinomial": 3 * 3,
        "product": 6 + 9 + 6,
    }.items(),
)
def test_free_parameters(name, count):
    emissions = example(name, 0, n_states=3)[0].emissions
    assert emissions.free_parameters() == count
    assert emissions.free_parameters({k: np.ones(v.shape, bool) for k, v in emissions.parameters().items()}) == 0


@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([0.1, 30, 2000]))
def test_mixing_is_exact_for_far_apart_and_impossible_components(seed, count, spread):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(count), 2) * (rng.random((2, count)) > 0.2)
    logs = np.where(rng.random((70, 2, count)) < 0.2, -np.inf, rng.normal(0, spread, (70, 2, count)))
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = logs + np.log(weights)
        totals = np.logaddexp.reduce(terms, axis=2)
        posteriors = rng.random((70, 2)) * (totals > -np.inf)
        expected = np.nan_to_num(softmax(terms, axis=2)) * posteriors[:, :, None]
    table = logs.reshape(70, -1)
    np.testing.assert_allclose(mixing.log_density(table.copy(), weights), totals, rtol=1e-15, atol=2e-15)
    shares, counts = mixing.shares(table.copy(), weights, posteriors)
    np.testing.assert_allclose(shares, expected.reshape(70, -1), rtol=1e-12, atol=1e-300)
    np.testing.assert_allclose(counts, expected.sum(axis=0), rtol=1e-12, atol=1e-298)


@pytest.mark.parametrize("trials", [300, 2000, 10**6, 10**12])
def test_many_trials_lose_no_digits(trials):
    probs = np.array([[0.25, 0.75 - 2.0**-40, 2.0**-40, 0], [0.5, 0.25, 0.125, 0.125], [0, 0.5, 0.5, 0]])
    counts = np.random.default_rng(0).multinomial(trials, probs[0]).tolist()
    with mpmath.workdps(40):
        orders = mpmath.loggamma(trials + 1) - sum(mpmath.loggamma(count + 1) for count in counts)
        exact = [float(orders + sum(n * mpmath.log(p) for n, p in zip(counts, row) if n)) for row in probs]
    found = hl.Multinomial(probs).log_density(np.array([counts], float))[0]
    np.testing.assert_allclose(found, exact, rtol=1e-12 + 1e-16 * trials**0.5)
