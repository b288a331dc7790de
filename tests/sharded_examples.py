"""Data in several sequences, the same in files, and a family that lets a test act in the middle of a fit."""

import itertools

import numpy as np

import hmmlab as hl
from family_examples import draw, example


def problem(name="diagonal", seed=0, count=12, gaps=0.0):
    """A model of three states, and sequences of 20 to 90 steps that it did not make."""
    rng, source = np.random.default_rng(seed), example(name, seed + 1, 3)[0].emissions
    paths = [rng.integers(3, size=size).repeat(5) for size in rng.integers(4, 19, count)]
    return example(name, seed, 3)[0], [draw(source, path, rng, gaps) for path in paths]


def saved(folder, sequences, size=3, **per_sequence):
    """`size` sequences to a file."""
    for number, first in enumerate(range(0, len(sequences), size)):
        group, extra = sequences[first : first + size], {k: v[first : first + size] for k, v in per_sequence.items()}
        np.savez(folder / f"part{number}.npz", x=np.concatenate(group), lengths=list(map(len, group)), **extra)
    return hl.Shards(folder / "part*.npz")


def assert_same_fit(found, expected, tolerance=1e-10):
    assert found.stop_reason == expected.stop_reason
    assert found.n_observations == expected.n_observations
    np.testing.assert_allclose(found.history, expected.history, rtol=tolerance, atol=0)
    for name, values in expected.model.parameters().items():
        np.testing.assert_allclose(found.model.parameters()[name], values, tolerance, tolerance, err_msg=name)


class Watched(hl.Emissions):
    """Unit-variance Gaussians of a user's own, with a fault at the value 666."""

    family, parameter_names = "watched", ("means",)
    on_update = None
    """What a test does before each M-step, which runs in the test's own process."""

    def __init__(self, means):
        self.means = np.asarray(means)

    def log_density(self, x):
        if (x == 666).any():
            raise ZeroDivisionError("a fault in the family")
        return -0.5 * (x - self.means) ** 2

    def statistics(self, x, weights):
        return np.array([weights.sum(axis=0), x[:, 0] @ weights])

    def updated(self, statistics, rules):
        if Watched.on_update is not None:
            Watched.on_update()
        return Watched(statistics[1] / statistics[0])


def watched_problem(monkeypatch=None, **actions):
    """`at_3=f` calls f before the third update."""
    model, x = problem("gaussian")
    updates = itertools.count(1)
    if actions:
        monkeypatch.setattr(Watched, "on_update", lambda: actions.get(f"at_{next(updates)}", int)())
    return hl.HMM(model.start, model.transitions, Watched(model.emissions.means.ravel())), x
