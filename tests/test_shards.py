"""Shards that stream through one process."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from family_examples import EXAMPLES
from sharded_examples import assert_same_fit, problem, saved, watched_problem

FEW = {"max_iter": 3, "tol": None}


@given(st.sampled_from(sorted(EXAMPLES)), st.integers(0, 99), st.lists(st.integers(0, 12), max_size=6))
def test_no_way_of_cutting_the_data_changes_the_fit(name, seed, cuts):
    model, x = problem(name, seed, gaps=0.1)
    edges = [0, *sorted(cuts), 12]
    shards = hl.Shards(map(slice, edges, edges[1:]), x.__getitem__)
    assert_same_fit(hl.baum_welch(model, shards, **FEW), hl.baum_welch(model, x, **FEW))
    expected = hl.log_likelihood(model, x, per_sequence=True, backend="textbook")
    np.testing.assert_allclose(hl.log_likelihood(model, shards, per_sequence=True), expected, rtol=1e-12)


@pytest.mark.parametrize(("family", "count"), [("categorical", 12), ("gaussian", 12), ("gaussian", 600)])
def test_a_fit_from_scratch_does_not_depend_on_the_shards(family, count):
    x = problem(family, count=count)[1]
    if family == "categorical":
        x[-1][3] = "n"  # A symbol that one shard alone holds.
    shards = hl.Shards([slice(5), slice(5, 6), slice(6, None)], x.__getitem__)
    assert_same_fit(hl.fit(shards, 2, family, restarts=4), hl.fit(x, 2, family, restarts=4))


def test_a_shard_holds_its_weights_and_states(tmp_path):
    (model, x), weights = problem(), np.arange(12) // 3
    assert_same_fit(
        hl.baum_welch(model, saved(tmp_path, x, weights=weights), **FEW),
        hl.baum_welch(model, x, weights=weights, **FEW),
    )
    states = [[n % 3] + [None] * (len(item) - 1) for n, item in enumerate(x)]
    shards = hl.Shards(range(12), lambda n: {"x": x[n], "states": states[n]})
    assert_same_fit(hl.baum_welch(model, shards, **FEW), hl.baum_welch(model, x, states=states, **FEW))


def test_ways_to_name_files(tmp_path):
    (model, x), folder = problem(), tmp_path / "run [1]"
    folder.mkdir()
    paths = [folder / f"day{n}.npy" for n in range(12)]
    for path, item in zip(paths, x):
        np.save(path, item)
    expected = hl.log_likelihood(model, x, per_sequence=True)
    for shards in paths, folder, hl.Shards(str(folder)), hl.Shards(map(str, paths)), hl.Shards(tmp_path / "**/*.npy"):
        np.testing.assert_allclose(hl.log_likelihood(model, shards, per_sequence=True), expected, rtol=1e-12)
    assert hl.log_likelihood(model, paths[3]) == pytest.approx(expected[3], rel=1e-12)


def test_three_dimensions_are_several_sequences(tmp_path):
    model, x = problem()
    x = [item[:20] for item in x]
    np.save(tmp_path / "all.npy", x)
    assert hl.log_likelihood(model, hl.Shards(tmp_path)) == pytest.approx(hl.log_likelihood(model, x), rel=1e-12)


def test_memory_does_not_grow_with_the_number_of_shards():
    def peak(count):
        shards = hl.Shards(range(count), lambda seed: np.random.default_rng(seed).normal(size=50_000))
        tracemalloc.start()
        try:
            hl.baum_welch(problem("gaussian")[0], shards, max_iter=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(40) < peak(4) + 4 * 50_000 * 8


def test_errors_name_the_sequence_and_the_file(tmp_path):
    model, x = watched_problem()
    x[10][4] = np.inf
    with pytest.raises(hl.HMMError, match=r"sequence 10, step 4.*sequence 1 of .*part3\.npz"):
        hl.log_likelihood(model, saved(tmp_path, x))
    x[10][4] = 666
    with pytest.raises(ZeroDivisionError, match=r"sequence 1 of .*part3\.npz"):
        hl.baum_welch(model, saved(tmp_path, x))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "not a .npy or .npz file"),
        (lambda path: path.write_bytes(b""), "not a .npy or .npz file"),
        (lambda path: path.write_text("1,2,3\n"), "other formats need load="),
        (lambda path: np.savez(path, x=np.array([{}])), "of plain arrays"),
        (lambda path: np.savez(path, np.ones((5, 3))), 'a shard holds "x"'),
        (lambda path: np.savez(path, x=np.ones((5, 3)), lengths=[2, 2]), "lengths sum to 4"),
        (lambda path: np.savez(path, x=np.ones((5, 2))), r"needs \(steps, 3\)"),
        (lambda path: np.savez(path, x=1.0), "at least one step"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, message):
    model, x = problem()
    shards = saved(tmp_path, x)
    spoil(tmp_path / "part2.npz")
    with pytest.raises(hl.HMMError, match=rf"part2\.npz: .*{message}"):
        hl.baum_welch(model, shards)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, _: hl.Shards("no such folder/*.npy"), "no file matches"),
        (lambda model, _: hl.Shards([]), "no shards"),
        (lambda model, _: hl.Shards([1, 2]), "need load="),
        (lambda model, _: hl.Shards([1, 2], "x"), "load must be a function"),
        (lambda model, _: hl.log_likelihood(model, hl.Shards([1], lambda _: None)), "returned None"),
        (lambda model, _: hl.log_likelihood(model, hl.Shards([1], lambda _: [])), "every shard is empty"),
        (lambda model, _: hl.baum_welch(model, hl.Shards([1], lambda _: [])), "no sequence"),
        (lambda model, shards: hl.baum_welch(model, shards, lengths=[5]), "belongs in each shard"),
        (lambda model, shards: hl.viterbi(model, shards), "one shard's data at a time"),
    ],
)
def test_misuse(tmp_path, call, message):
    model, x = problem()
    with pytest.raises(hl.HMMError, match=message):
        call(model, saved(tmp_path, x))


def test_streaming_does_not_import_dask(tmp_path):
    model, x = problem()
    saved(tmp_path, x)
    hl.save(model, tmp_path / "model.json")
    script = "import sys, hmmlab as hl; hl.baum_welch(hl.load('model.json'), hl.Shards('*.npz'), max_iter=1)"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'dask' not in sys.modules"], cwd=tmp_path, check=True)
