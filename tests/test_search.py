"""The search behind `hl.fit`: all the data decide, a failed run is dropped, and what cannot be learned is refused."""

import numpy as np
import pytest

import hmmlab as hl
from benchmark import fit_problems
from hmmlab.cli import main

NOISE = np.random.default_rng(0).normal(size=40)


def shortfall(problem, **options):
    target = hl.baum_welch(problem.truth, problem.x, lengths=problem.options.get("lengths"))
    return target.log_likelihood - hl.fit(problem.x, problem.n_states, problem.family, **options).log_likelihood


def with_visit(common, rare, first, length, steps=80_000):
    """One visit to the last state of `rare`, between two stretches of the search's sample."""
    count = rare.n_states
    transitions = fit_problems.with_rare_state(np.array(common), 1 / steps, 1 / length)
    path = hl.MarkovChain(np.eye(count - 1)[0], common).sample(steps, seed=0)
    path[first : first + length] = count - 1
    x = rare.sample(path, np.random.default_rng(0))
    return fit_problems.Problem(x, count, rare.family, truth=hl.HMM(np.full(count, 1 / count), transitions, rare))


STICKY = [[0.95, 0.05], [0.05, 0.95]]
RARE = {
    "silent": (STICKY, hl.Poisson([2, 8, 0.01]), 200, 150),
    "quiet": (STICKY, hl.Gaussian([0, 4, 0], [1, 1, 0.01]), 200, 150),
    "constant": (STICKY, hl.Gaussian([0, 4, 0.5], [1, 1, 1e-40]), 200, 150),
    "stuck": (STICKY, hl.Gaussian([0, 5, 0.1], [1, 1, 1e-40]), 200, 30),
    "correlated": (
        STICKY,
        hl.MultivariateGaussian([[0, 0], [4, 4], [0, 0]], [np.eye(2), np.eye(2), [[1, 0.98], [0.98, 1]]]),
        200,
        250,
    ),
    "between": ([[0.999, 0.001], [0.001, 0.999]], hl.Gaussian([0, 4, 2], [1, 1, 1]), 200, 150),
    "burst": (STICKY, hl.Gaussian([0, 3, 12], [1, 1, 1]), 300, 8),
    "island": ([[1.0]], hl.Categorical([[0.3, 0.2, 0.2, 0.3], [0.15, 0.35, 0.35, 0.15]]), 150, 600),
}


@pytest.mark.parametrize("name", RARE)
def test_a_rare_state_outside_the_sample_is_found(name):
    problem = with_visit(*RARE[name])
    fit = hl.fit(problem.x, problem.n_states, problem.family, restarts=4)
    _, _, first, length = RARE[name]
    path = hl.viterbi(fit.model, problem.x).states
    visit = np.flatnonzero(path == path[first + length // 2])
    assert len(np.setxor1d(visit, np.arange(first, first + length))) < length / 4


def test_shards_find_it_as_one_array_does():
    problem = with_visit(*RARE["silent"], steps=60_000)
    x = np.split(problem.x, 6)
    whole, sharded = (hl.fit(data, 3, "poisson", restarts=2) for data in (x, hl.Shards([x[:1], x[1:4], x[4:]], list)))
    assert whole.model.emissions.rates[0] < 0.1
    assert sharded.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-6)


def test_states_that_show_only_over_thousands_of_steps():
    emissions = hl.Gaussian([0, 0.1, 0.2], [1, 1, 1])
    assert shortfall(fit_problems.faint(emissions, "gaussian", 0.9999, 150_000, np.random.default_rng(0))) < 1


@pytest.mark.parametrize("seed", range(4))
def test_all_the_data_choose_between_optima_that_the_sample_cannot_tell_apart(seed):
    assert shortfall(fit_problems.too_few(60_000, np.random.default_rng(seed)), restarts=8) < 1


def test_even_where_the_sample_prefers_the_wrong_one_by_hundreds_of_nats():
    assert shortfall(fit_problems.too_few(200_000, np.random.default_rng([101, 11, 13])), restarts=8) < 1


class Fragile(hl.CustomEmissions):
    """A normal family of variance 1, whose density is NaN for a mean in the range `broken`."""

    parameter_names, setting_names = ("means",), ("broken",)

    def log_pdf(self, x):
        low, high = self.broken
        return np.where((low < self.means) & (self.means < high), np.nan, -0.919 - (x[:, None] - self.means) ** 2 / 2)

    def sums(self, x, weights):
        return [weights.sum(axis=0), x @ weights]

    def best(self, name, sums):
        return sums[1] / sums[0]


def test_a_run_whose_density_fails_is_dropped_and_reported():
    path = np.tile(np.repeat([0, 1, 2], 20), 4)
    x = np.random.default_rng(0).normal(np.take([0, 6, 20], path))
    fit = hl.fit(x, 3, Fragile([0], (20.5, 99)))
    assert fit.model.emissions.means == pytest.approx([x[path == n].mean() for n in range(3)], abs=0.01)
    assert any("dropped" in warning and "Fragile.log_pdf is nan" in warning for warning in fit.warnings)
    with pytest.raises(hl.HMMError, match=r"Fragile\.log_pdf is nan"):
        hl.fit(x, 3, Fragile([0], (-99, 99)))


ROWS = [[0.1], [0.3], [5.2], [5.0]]


@pytest.mark.parametrize(
    "learn",
    [
        lambda: hl.fit(ROWS, 2),
        lambda: hl.fit(np.array(ROWS), 2, lengths=[1] * 4),
        lambda: hl.fit([[*row, None] for row in ROWS], 2),
        lambda: hl.fit(hl.Shards([ROWS[:2], ROWS[2:]], list), 2),
        lambda: hl.select_states(ROWS, 2),
        lambda: hl.fit_supervised(ROWS, [[0], [0], [1], [1]], "gaussian"),
        lambda: hl.MarkovChain.fit([["a"], ["b"]]),
    ],
)
def test_data_without_a_transition_are_refused(learn):
    with pytest.raises(hl.HMMError, match=r"no transition.*np\.array"):
        learn()


def test_rows_that_may_be_meant_as_one_sequence_are_pointed_out():
    model = hl.HMM([0.5, 0.5], STICKY, hl.Gaussian([0, 5], [1, 1]))
    assert "transitions were not learned" in str(hl.baum_welch(model, ROWS))
    assert "read as 20 sequences of 2 steps" in str(hl.fit(NOISE.reshape(20, 2).tolist(), 2, restarts=1))
    assert "read as 20" in str(hl.fit(list(NOISE.reshape(20, 2)), 2, restarts=1))
    assert "read as" not in str(hl.fit(list(NOISE.reshape(4, 10)), 2, restarts=1))


@pytest.mark.parametrize(
    ("learn", "cause"),
    [
        (lambda: hl.fit(NOISE, 5000), "5000.* 40 steps"),
        (lambda: hl.fit(hl.Shards([NOISE[:9], NOISE[9:]], np.array), 41), "41.* 40 steps"),
        (lambda: hl.fit(NOISE, 2, "gaussian-mixture", n_components=10**8), "n_components"),
        (lambda: hl.fit(NOISE, 2, [("gaussian-mixture", 1, {"n_components": 30})]), "30.* 40 steps"),
        (lambda: hl.select_states(NOISE, 5000), "5000.* 40 steps"),
        (lambda: hl.select_states(NOISE, range(1, 10**12)), "at most"),
    ],
)
def test_more_states_than_steps_are_refused(learn, cause):
    with pytest.raises(hl.HMMError, match=cause):
        learn()


def test_a_choice_at_the_edge_of_the_range_says_so(tmp_path, capsys):
    x = np.tile(np.repeat([0, 10, 20], 10), 3) + np.random.default_rng(0).normal(size=90)
    assert "2 is the largest" in str(hl.select_states(x, 2, restarts=4))
    assert "4 is the smallest" in hl.select_states(x, [4, 5], restarts=4).warnings[0]
    assert hl.select_states(x, 4, restarts=4).warnings == []
    np.save(tmp_path / "x.npy", x)
    assert main(["fit", str(tmp_path / "x.npy"), "--states", "1-2", "--json"]) == 0
    assert all("2 is the largest" in stream for stream in capsys.readouterr())
