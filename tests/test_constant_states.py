"""A state that really is constant is kept, and a spike on rounding or on a few values is not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.learning.rounding import Rounding

PATH = np.repeat([0, 1, 0, 1], 100)
OFF_OR_ON = PATH * np.random.default_rng(0).normal(10, 2, 400)
ON = OFF_OR_ON[PATH == 1]


def set_aside(fit):
    return any("set aside" in warning for warning in fit.warnings)


def heaped(seed, share=0.3):
    """Heights of one population, some of them rounded to 10 and the others to 0.5."""
    rng = np.random.default_rng(seed)
    heights = rng.normal(170, 6, 500)
    return np.where(rng.random(500) < share, heights.round(-1), (2 * heights).round() / 2)


@pytest.mark.parametrize(
    "family", ["gaussian", "spherical-gaussian", "multivariate-gaussian", "gaussian-mixture", ["gaussian"]], ids=str
)
def test_a_machine_that_is_off_or_on(family):
    fit = hl.fit(OFF_OR_ON, 2, family, restarts=6, max_iter=100)
    assert np.ravel(fit.model.emissions.expected()) == pytest.approx([0, ON.mean()], abs=1e-6)
    assert hl.viterbi(fit.model, OFF_OR_ON).states.tolist() == PATH.tolist()
    assert fit.floored_states == [0]


@pytest.mark.parametrize("held_out", [None, 0.4, OFF_OR_ON[50:350]], ids=["BIC", "share", "data"])
def test_it_has_two_states_and_not_one(held_out):
    assert hl.select_states(OFF_OR_ON, [1, 2], held_out=held_out, restarts=4).n_states == 2


def test_bic_does_not_pay_for_more_states_with_the_floor():
    assert hl.select_states(OFF_OR_ON, 4, restarts=6).n_states == 2


@settings(max_examples=15)
@given(st.sampled_from([-7, 0.2, 2.5, 6, 30]), st.integers(-6, 6), st.sampled_from([0, 1e3]), st.integers(15, 400))
def test_a_constant_state_is_found_wherever_it_lies(level, power, offset, length):
    rng = np.random.default_rng(length)
    path = np.tile(np.repeat([0, 1], [length, 60]), 3)
    x = (np.where(path, rng.normal(0, 2, len(path)), level) + offset) * 10.0**power
    decoded = hl.viterbi(hl.fit(x, 2, restarts=6).model, x).states
    assert len(set(zip(path, decoded))) == len(set(decoded)) == 2


def test_a_meter_of_whole_watts():
    path = np.tile(np.repeat([0, 1, 0, 2], [120, 20, 80, 15]), 8)
    x = np.random.default_rng(0).normal(np.take([0, 150, 2000], path), np.take([0, 8, 40], path)).round()
    assert hl.fit(x, 3, restarts=8).model.emissions.means == pytest.approx([x[path == n].mean() for n in range(3)])


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_a_sensor_that_rests_beside_others(gaps):
    rng, path = np.random.default_rng(0), np.tile(np.repeat([0, 1, 0, 2], [60, 15, 30, 15]), 5)
    x = rng.normal(np.array([[0, 20, 5], [8, 25, 6], [15, 21, 9]])[path], np.where(path[:, None], 1, [0, 1, 1]))
    x[rng.random(len(x)) < gaps, 0] = np.nan
    diagonal, full = (
        [hl.fit(x, 3, family, seed=seed, restarts=8) for seed in (0, 1)]
        for family in ("gaussian", "multivariate-gaussian")
    )
    for fit in diagonal + full:
        assert np.mean(hl.viterbi(fit.model, x).states == path) > 0.99
    assert diagonal[0].log_likelihood == pytest.approx(diagonal[1].log_likelihood, abs=0.01)
    assert min(fit.log_likelihood for fit in full) > diagonal[0].log_likelihood


@pytest.mark.parametrize(("dry", "rainy", "marks"), [(0.5, 0.8, 10), (0.2, 0.9, 1e6)], ids=["many", "few"])
def test_dry_days_beside_small_amounts(dry, rainy, marks):
    wet = hl.MarkovChain([0, 1], [[dry, 1 - dry], [1 - rainy, rainy]]).sample(2000, seed=0)
    x = wet * np.ceil(marks * np.random.default_rng(0).gamma(0.7, 7, 2000)) / marks
    assert hl.viterbi(hl.fit(x, 2, restarts=8).model, x).states.tolist() == wet.tolist()


@pytest.mark.parametrize(("title", "count"), [("duration", 3), ("duration", 4), ("duration", 6), ("waiting", 6)])
def test_old_faithfuls_whole_minutes_are_no_states(data_file, title, count):
    fit = hl.fit(np.genfromtxt(data_file("geyser.csv"), delimiter=",", names=True)[title], count, restarts=16)
    assert not fit.floored_states and fit.model.emissions.variances.min() > 1e-3
    assert set_aside(fit) or title == "waiting"


@pytest.mark.parametrize("family", ["gaussian", "gaussian-mixture"])
def test_heaps_of_rounded_values_are_no_states(family):
    x = heaped(0)
    fit = hl.fit(x, 2, family, restarts=8, max_iter=100)
    assert fit.model.emissions.variances.min() > 0.25


def test_the_result_says_that_a_spike_was_set_aside_and_so_does_its_checkpoint(tmp_path):
    x = heaped(0, share=0.6)
    fit, resumed = (hl.fit(x, 3, restarts=8, checkpoint=tmp_path / "run.json") for _ in range(2))
    spiked = hl.HMM([0.5, 0.5], np.full((2, 2), 0.5), hl.Gaussian([170, 170], [1e-3, 40]))
    assert hl.baum_welch(spiked, x).log_likelihood > fit.log_likelihood + 100
    assert set_aside(fit) and not fit.floored_states and resumed.warnings == fit.warnings
    assert hl.select_states(x, 2, restarts=8).n_states == 1


def test_a_plain_fit_has_nothing_to_report():
    assert hl.fit(OFF_OR_ON + np.random.default_rng(1).normal(size=400), 2).warnings == []


def resolution(x, value):
    return Rounding.of(x).resolution(np.array([value]), np.array([1e-12]))[0]


@pytest.mark.parametrize("odd", [[], [5.01], [5 + 1e-7] * 9], ids=["clean", "imputed", "float noise"])
def test_whole_numbers_have_a_resolution_of_one(odd):
    x = np.append(np.random.default_rng(0).permutation(np.tile(np.arange(20.0), 15)), odd)
    assert resolution(x, 5) == pytest.approx(1)


def test_a_value_is_a_heap_only_if_rounding_can_explain_it():
    even = np.random.default_rng(0).permutation(np.tile(np.arange(-40.0, 41), 10))
    # The 90 values within 4.5 of 0 become 0, and as many of the even values fill a range of 9.
    assert resolution(np.append(even, np.where(abs(even) < 4.5, 0, even)), 0) == pytest.approx(9, abs=2)
    assert resolution(np.append(even, np.zeros(90)), 0) == 1  # In one run.
    assert resolution(np.where(even < -30, -30, even), -30) == 1  # At the end of the range.


LEVELS = np.tile(np.repeat([0, 1], 50), 10)
COARSE = {
    "differences of timestamps": lambda r: np.diff(1.7e9 + np.cumsum([0, *r.normal(20 + 3 * LEVELS).round() / 10])),
    "logs of counts": lambda r: np.log1p(r.poisson(1 + 3 * LEVELS)),
    "a few exact values": lambda r: np.where(np.arange(1000) < 50, x := r.normal(3 * LEVELS), x.round()),
    "fives among whole numbers": lambda r: np.where(
        r.random(1000) < 0.5, 5 * ((x := r.normal(20 + 4 * LEVELS, 3)) / 5).round(), x.round()
    ),
}


@pytest.mark.parametrize("name", COARSE)
def test_no_kind_of_rounding_makes_a_constant_state(name):
    x = COARSE[name](np.random.default_rng(2))
    fit = hl.fit(x, 2, restarts=8)
    assert not fit.floored_states and np.mean(hl.viterbi(fit.model, x).states == LEVELS) > 0.85


def test_narrow_states_beside_a_wide_one_are_resolved_by_their_own_values():
    path = np.tile(np.repeat([0, 1, 2], [100, 100, 800]), 2)
    x = np.random.default_rng(0).normal(np.take([0, 0.01, 1000], path), np.take([0.001, 0.001, 300], path))
    assert hl.viterbi(hl.fit(x, 3, restarts=8).model, x).states.tolist() == path.tolist()


def test_zeros_that_come_and_go_among_exact_values():
    rng = np.random.default_rng(0)
    path = np.cumsum(rng.random(1000) < 0.4) % 2
    assert hl.fit(path * rng.normal(size=1000), 2, restarts=8).floored_states


def test_features_that_rest_together_reach_their_floors_from_any_start():
    rng = np.random.default_rng(2)
    x = np.column_stack([OFF_OR_ON, PATH * rng.normal(5, 1, 400), rng.normal(size=400)])
    fits = [hl.fit(x, 2, "multivariate-gaussian", seed=seed) for seed in range(3)]
    assert all(fit.floored_states == [0] for fit in fits)
    assert np.ptp([fit.log_likelihood for fit in fits]) < 0.01


class Normal(hl.CustomEmissions):
    parameter_names = ("means", "variances")

    def log_pdf(self, x):
        return -(np.log(2 * np.pi * self.variances) + (x[:, None] - self.means) ** 2 / self.variances) / 2

    def sums(self, x, weights):
        return [weights.sum(axis=0), x @ weights, x**2 @ weights]

    def best(self, name, sums):
        return sums[1] / sums[0] if name == "means" else sums[2] / sums[0] - self.means**2


def test_a_users_family_is_kept_off_spikes_in_any_units():
    x = np.random.default_rng(1).normal(size=60)
    for unit in (1e-3, 1e4):
        model = hl.fit(x * unit, 3, Normal([0], [1]), restarts=16).model
        assert model.emissions.variances.min() > 1e-3 * unit**2
