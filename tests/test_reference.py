"""The referee's densities, estimates and long-data engine are right, and share nothing with what they judge."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import hmmlab as hl
from family_examples import EXAMPLES, draw, example
from hmmlab.engines import exhaustive, logspace, textbook
from hmmlab.engines.native import inplace
from hmmlab.inference.asking import checked
from hmmlab.learning.update import updated_chain
from hmmlab.model.emissions.base import FAMILIES
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.distributions import REGISTRY, cancelled, estimate, log_density
from hmmlab.referee.truth import Truth

every_family = pytest.mark.parametrize("name", EXAMPLES)
CHAIN = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]


def wrong(model, x, **options):
    """The quantities on which native is found wrong."""
    result = hl.compare(model, x, **{"backends": "native", "updates": 1} | options)
    assert not (result.agree and any(row.failed for row in result))
    return {row.quantity for row in result if row.failed}


def test_every_built_in_family_has_an_entry():
    assert set(REGISTRY) == {kind for kind in FAMILIES.values() if kind.__module__.startswith("hmmlab.")}


@every_family
def test_the_reference_runs_without_the_families_arithmetic(name, monkeypatch):
    model, x = example(name, 0, length=80, gaps=0.1)
    data, history = checked(model, x), hl.baum_welch(model, x, max_iter=1, tol=None).history
    for kind in REGISTRY:
        for method in "log_density", "statistics", "updated":
            monkeypatch.setattr(kind, method, None)
    monkeypatch.setattr("hmmlab.model.rules.normalise_into", None)
    truth = Truth(model, data)
    assert [truth.scores[0], truth.after_update.scores[0]] == pytest.approx(history, rel=1e-11)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "clash" not in name])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_estimates_climb_to_a_maximum_of_the_density(name, gaps):
    """Where nothing but the state is hidden, one estimate must arrive."""
    rng = np.random.default_rng(4)
    best, states = EXAMPLES[name](rng, 2), rng.integers(2, size=300)
    x = best.encode(draw(best, states, rng, gaps))
    weights = np.eye(2)[states] * rng.uniform(0.5, 1, (300, 1))

    def objective(emissions):
        return (weights * log_density(emissions, x)).sum()

    hides = "mixture" in name or (gaps and best.fills_gaps)
    for _ in range(500 if hides else 1):
        before, best = objective(best), estimate(best, x, weights)
        gain = objective(best) - before
        assert gain > -1e-10
        if gain < 1e-8:
            break
    for _ in range(3):
        # Two models of the same form differ in a direction that keeps ties and sums.
        one, other = (EXAMPLES[name](rng, 2).parameters() for _ in range(2))
        for key, values in best.parameters().items():
            for step in 1e-3, -1e-3:
                moved = best.with_parameters({key: values + step * (one[key] - other[key])})
                assert objective(moved) <= objective(best)


def test_the_update_maximises_the_expectation_over_all_paths():
    """With ends, weights and known states. The expectation is taken path by path."""
    rng = np.random.default_rng(0)

    def random_model():
        rows = rng.dirichlet(np.ones(3), 2)
        return hl.HMM(rng.dirichlet([1, 1]), rows[:, :2], hl.Poisson(rng.uniform(1, 6, 2)), end=rows[:, 2])

    model, x = random_model(), rng.poisson(3, (3, 4))
    known, weights = np.where(rng.random(12) < 0.3, rng.integers(2, size=12), 2), np.array([0.5, 2, 1])
    paths = np.array(list(np.ndindex(2, 2, 2, 2)))
    allowed = ((known.reshape(3, 1, 4) == 2) | (known.reshape(3, 1, 4) == paths)).all(axis=2)

    def joint(start, transitions, end, rates):
        chain = start[paths[:, 0]] * transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1) * end[paths[:, -1]]
        return np.log(chain) + stats.poisson.logpmf(x[:, None], rates[paths]).sum(axis=2)

    shares = weights[:, None] * special.softmax(np.where(allowed, joint(**model.parameters()), -np.inf), axis=1)
    best = Truth(model, replace(checked(model, list(x)), weights=weights, known=known)).updated.parameters()
    for _ in range(50):
        near = {key: best[key] + 1e-5 * (values - best[key]) for key, values in random_model().parameters().items()}
        assert -1e-7 < (shares * (joint(**near) - joint(**best))).sum() < 0


@every_family
def test_cancelled_bounds_what_an_error_in_the_parameters_does_and_is_not_far_above(name):
    model, x = example(name, 1, gaps=0.1)
    emissions, rng, errors = model.emissions, np.random.default_rng(0), []
    values = emissions.encode(x)

    def shaken(part):
        if isinstance(part, hl.Product):
            return part.unchecked(parts=tuple(map(shaken, part.parts)))
        named = part.parameters().items()
        return part.unchecked(**{key: array * (1 + 1e-8 * rng.choice([-1, 1], array.shape)) for key, array in named})

    for _ in range(20):
        errors.append(abs(log_density(shaken(emissions), values) - log_density(emissions, values)) / 1e-8)
    sizes = cancelled(emissions, values)
    assert (np.max(errors, axis=0) <= 1.001 * sizes + 1e-5).all()
    assert sizes.sum() < 20 * np.max(errors, axis=0).sum()  # The rest is for the data and the large terms.


def test_wrapping_a_family_changes_nothing_that_cancels():
    case = next(case for case in catalogue("multivariate-gaussian") if case.kind.name == "offset")
    plain, x = case.model.emissions, case.data.values
    mixture = hl.GaussianMixture(np.ones((2, 1)), plain.means[:, None], covariances=plain.covariances[:, None])
    assert cancelled(plain, x).min() > 1e9
    for wrapped in mixture, hl.Product([plain]):
        np.testing.assert_allclose(cancelled(wrapped, x), cancelled(plain, x), rtol=1e-12)
    diagonal = hl.Gaussian(plain.means, plain.covariances.diagonal(0, 1, 2))
    full = hl.MultivariateGaussian(plain.means, plain.covariances * np.eye(3))
    np.testing.assert_allclose(cancelled(full, x), cancelled(diagonal, x), rtol=1e-12)


def test_a_bernoulli_probability_near_one_magnifies_its_rounding():
    sizes = cancelled(hl.Bernoulli([1 - 2.0**-30, 1]), np.array([[0.0], [1], [np.nan]]))
    assert sizes.tolist() == [[2**30 - 1, 0], [1, 1], [0, 0]]


@every_family
def test_a_fault_in_our_own_density_shows(name, monkeypatch):
    model, x = example(name, 2, length=60)
    kind, right = type(model.emissions), type(model.emissions).log_density
    assert not wrong(model, x)
    monkeypatch.setattr(kind, "log_density", lambda self, x: right(self, x) * (1 + 1e-6))
    if kind is hl.Categorical:  # The engine looks symbols up by itself.
        monkeypatch.setattr("hmmlab.engines.native.tiles.symbol_probs", lambda own: own.probs ** (1 + 1e-6))
    assert wrong(model.unchecked(), x) >= {"log-likelihood", "posteriors"}


@every_family
def test_a_fault_in_our_own_update_of_any_parameter_shows(name, monkeypatch):
    model, x = example(name, 2, length=60, gaps=0.1)
    kind, right = type(model.emissions), type(model.emissions).updated
    if kind is hl.Categorical:  # Without ends, the engine updates a small model by itself.
        model = hl.HMM(model.start, 0.9 * model.transitions, model.emissions, end=[0.1, 0.1])

    def updated(self, statistics, rules, key):
        new = right(self, statistics, rules)
        return new.with_parameters({key: 0.9999 * new.parameters()[key] + 0.0001 * self.parameters()[key]})

    assert not wrong(model, x)
    for key in model.emissions.parameters():
        monkeypatch.setattr(kind, "updated", functools.partialmethod(updated, key=key))
        assert wrong(model, x) == {"em"}, key


@pytest.mark.parametrize("backend", ["native", "textbook", "exhaustive", "logspace"])
@pytest.mark.parametrize("counts", range(3), ids=["start", "transitions", "end"])
def test_a_fault_in_our_own_update_of_the_chain_shows_under_any_engine(backend, counts, monkeypatch):
    def faulty(chain, *arguments):
        return updated_chain(chain, *(each + 1e-5 if n == counts else each for n, each in enumerate(arguments)))

    model = hl.HMM(CHAIN[0], np.multiply(CHAIN[1], 0.9), hl.Poisson([1, 4]), end=[0.1, 0.1])
    x = [[0, 1, 5, 3], [2, 6, 0]]
    assert not wrong(model, x, backends=backend)
    monkeypatch.setattr("hmmlab.learning.update.updated_chain", faulty)
    assert wrong(model, x, backends=backend) == {"em"}


@pytest.mark.parametrize("rows", [2, 3], ids=["symbols", "chain"])
def test_a_fault_in_the_engines_own_update_of_a_small_model_shows(rows, monkeypatch):
    def normalise(counts, old, new):
        counts = counts[: len(old)] + 1e-5 * (len(old) == rows)
        new[:] = counts / counts.sum(axis=1, keepdims=True)

    right = inplace.trusted
    monkeypatch.setattr(inplace, "trusted", lambda f: normalise if f is inplace.normalise_into else right(f))
    assert wrong(*example("categorical", 2, length=60)) == {"em"}


class Normal(hl.CustomEmissions):
    parameter_names = ("variances", "means")  # In this order one update does not reach the joint maximum.

    def log_pdf(self, x):
        return -((x[:, None] - self.means) ** 2 / self.variances + np.log(2 * np.pi * self.variances)) / 2

    def sums(self, x, weights):
        return [x**power @ weights for power in range(3)]

    def best(self, name, sums):
        return sums[1] / sums[0] if name == "means" else (sums[2] - 2 * self.means * sums[1]) / sums[0] + self.means**2


class TiedNormal(Normal):
    def best(self, name, sums):
        best = super().best(name, sums)
        return best if name == "means" else np.full(2, best @ sums[0] / sums[0].sum())


class Student(Normal):
    """With 4 degrees of freedom. Each step has a hidden precision."""

    def log_pdf(self, x):
        return (
            -2.5 * np.log1p((x[:, None] - self.means) ** 2 / self.variances / 4) - np.log(self.variances * 64 / 9) / 2
        )

    def sums(self, x, weights):
        precisions = 5 / (4 + (x[:, None] - self.means) ** 2 / self.variances)
        return [*super().sums(x, weights * precisions), weights.sum(axis=0)]

    def best(self, name, sums):
        return super().best(name, sums) * (1 if name == "means" else sums[0] / sums[3])


class Sign(hl.CustomEmissions):
    """Its rows sum to 1, which nothing but `best` knows."""

    parameter_names = ("shares",)

    def log_pdf(self, x):
        return np.log(self.shares.T[(x > 0).astype(int)])

    def sums(self, x, weights):
        return weights.T @ np.c_[x <= 0, x > 0]

    def best(self, name, sums):
        return sums / sums.sum(axis=1, keepdims=True)


OWN = [Normal([1, 2], [1, 2]), TiedNormal([2, 2], [1, 2]), Student([1, 2], [1, 2]), Sign([[0.5, 0.5], [0.2, 0.8]])]
FAULTS = {
    "a little off": lambda best, old: 0.99 * best + 0.01 * best.mean() + 0.01 * best * (best.ndim == 1),
    "not updated": lambda best, old: old,
    "states swapped": lambda best, old: best[::-1],
}


def levels(seed, length=150):
    return hl.sample(hl.HMM(*CHAIN, hl.Gaussian([0, 3], [1, 2])), length, seed=seed).observations


@pytest.mark.parametrize("emissions", OWN, ids=lambda emissions: type(emissions).__name__)
def test_a_right_family_of_ones_own_agrees(emissions):
    for seed, length in enumerate([12, 40, 150]):
        assert not wrong(hl.HMM(*CHAIN, emissions), levels(seed, length), updates=3)


@pytest.mark.parametrize("emissions", OWN, ids=lambda emissions: type(emissions).__name__)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_best_does_not_agree_with_itself(emissions, fault, monkeypatch):
    right, last = type(emissions).best, emissions.parameter_names[-1]

    def best(self, name, sums):
        return FAULTS[fault](right(self, name, sums), getattr(self, name)) if name == last else right(self, name, sums)

    monkeypatch.setattr(type(emissions), "best", best)
    assert wrong(hl.HMM(*CHAIN, emissions), levels(0)) == {"em"}


@pytest.mark.parametrize(
    "best",
    [
        lambda self, name, sums: sums[1] / sums[0],
        lambda self, name, sums: -sums[0] / sums[1],
        lambda self, name, sums: (sums[0] - 1) / sums[1],
        lambda self, name, sums: (sums[0] / sums[1] + self.rates) / 2,
    ],
    ids=["inverse", "negative", "unbiased", "half way"],
)
def test_a_wrong_best_is_held_to_the_true_maximum(best):
    methods = {
        "parameter_names": ("rates",),
        "log_pdf": lambda self, x: np.log(self.rates) - x[:, None] * self.rates,
        "sums": lambda self, x, weights: [weights.sum(axis=0), x @ weights],
        "best": best,
    }
    model, x = hl.HMM(*CHAIN, type("Exponential", (hl.CustomEmissions,), methods)([2, 0.5])), abs(levels(1))
    weights = hl.posteriors(model, x)
    assert wrong(model, x) == {"em"}
    assert Truth(model, checked(model, x)).updated.emissions.rates == pytest.approx(
        weights.sum(0) / (x @ weights), 1e-4
    )


def test_a_subclass_is_held_to_its_own_density_and_one_that_cannot_learn_is_not_judged_on_em():
    class Wider(hl.Gaussian):
        def log_density(self, x):
            return super().log_density(x / 2) - np.log(2)

    class Fixed(Normal):
        sums = hl.CustomEmissions.sums

    assert wrong(hl.HMM(*CHAIN, Wider([0, 1], [1, 1])), levels(0)) == {"em"}
    result = hl.compare(hl.HMM(*CHAIN, Fixed([1, 2], [0, 3])), levels(0), backends="native")
    assert (result.agree, result.rows[-1].verdict) == (True, "not judged")


@pytest.mark.parametrize("family", ["categorical", "gaussian", "bernoulli"])
def test_logspace_is_right_on_the_catalogue(family):
    for case in catalogue(family):
        truth = Truth(case.model, case.data)
        assert truth.name != "logspace", "a check must not wait for it to compile"
        for quantity in (quantity for quantity in case.kind.quantities if not truth.doubt(quantity)):
            verdict = Contestant("logspace").trial(quantity, truth)[0]
            assert verdict.right and verdict.error <= 0.05 * verdict.tolerance, (case, verdict)


@pytest.mark.parametrize("seed", range(20))
def test_the_references_agree_under_zeros_ends_weights_and_impossible_sequences(seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((3, 4)) ** rng.choice([1, 100]) * (rng.random((3, 4)) < 0.7) + 1e-3 * np.eye(3, 4)
    rows /= rows.sum(axis=1, keepdims=True)
    model, lengths = hl.HMM([0.3, 0, 0.7], rows[:, :3], hl.Precomputed(3), end=rows[:, 3]), rng.integers(1, 6, 8)
    table = np.where(
        rng.random((lengths.sum(), 3)) < 0.15, -np.inf, rng.normal(0, 300 ** (seed % 2), (sum(lengths), 3))
    )
    data = checked(model, table, lengths)
    exact, ours = (engine.ENGINE.solve(model, table, data) for engine in (exhaustive, logspace))
    np.testing.assert_allclose(ours.scores, exact.scores, rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(ours.posteriors(), exact.posteriors(), rtol=1e-10, atol=1e-270)
    if possible := [part for part, score in zip(data.split(table), exact.scores) if score > -np.inf]:
        data = replace(checked(model, possible), weights=rng.random(len(possible)))
        exact, *others = (engine.ENGINE.solve(model, data.values, data) for engine in (exhaustive, logspace, textbook))
        for other in others:
            np.testing.assert_allclose(other.transitions(), exact.transitions(), rtol=1e-10, atol=1e-270)
            assert other.path().tolist() == exact.path().tolist()


def test_logspace_loses_no_digits_over_millions_of_steps():
    """Equal rows make the steps independent, so that all answers are known. Equal steps let errors pile up."""
    count, shares, densities = 3_000_000, np.array([0.3, 0.7]), np.array([0.11, 0.05])
    model, table = hl.HMM(shares, [shares, shares], hl.Precomputed(2)), np.tile(np.log(densities), (count, 1))
    answers = logspace.ENGINE.solve(model, table, checked(model, table))
    posterior = shares * densities / (shares @ densities)
    assert answers.scores[0] == pytest.approx(count * np.log(shares @ densities), rel=1e-14)
    assert abs(answers.posteriors() - posterior).max() < 1e-14
    np.testing.assert_allclose(answers.transitions(), (count - 1) * np.outer(posterior, posterior), rtol=1e-14)
    assert answers.path().all()
