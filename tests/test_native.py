"""`native` against `textbook`, on the inputs where speed tricks go wrong."""

import math
import multiprocessing
import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hmmlab as hl
from hmmlab.engines.native import blocks, schedule, tables, tiles
from hmmlab.inference.asking import checked

NATIVE, TEXTBOOK = hl.get_backend("native"), hl.get_backend("textbook")


def random_model(rng, count, structure="dense", gaussian=False, ends=False):
    moves = rng.random((count, count + 1)) + 3 * np.eye(count, count + 1)
    offset = np.arange(count + 1) - np.arange(count)[:, None]
    if structure == "zeros":
        moves *= (rng.random(moves.shape) < 0.5) | (offset == 0)
    if structure == "tiny":
        moves *= np.where(offset == 0, 1, 10.0 ** -rng.integers(0, 301, moves.shape))
    if structure == "banded":
        moves *= (offset >= 0) & (offset < 3)
    if structure == "ring":
        moves *= offset % count < 3
    moves[:, -1] = ends * 1e-3 * (rng.random(count) < 0.7)
    moves[-1, -1] += ends * 1e-3
    moves /= moves.sum(axis=1, keepdims=True)
    start = np.eye(count)[0] if structure == "banded" else rng.dirichlet(np.ones(count))
    if gaussian:
        emissions = hl.Gaussian(rng.normal(size=count) * rng.choice([1, 20]), rng.uniform(0.5, 2, count))
    else:
        emissions = hl.Categorical(rng.dirichlet(np.full(5, 0.3), count))
    return hl.HMM(start, moves[:, :-1], emissions, end=moves[:, -1] if ends else None)


def hostile_data(rng, model, length):
    """Long runs that favour one state and then another, with outliers and gaps."""
    states = rng.integers(model.n_states, size=length).repeat(rng.integers(1, 40, length))[:length]
    x = model.emissions.sample(states, rng).astype(float)
    if isinstance(model.emissions, hl.Gaussian):
        x[rng.random(length) < 0.02] += 100
    x[rng.random(length) < 0.02] = np.nan
    return x


def assert_same_answers(model, data):
    expected = TEXTBOOK.log_likelihoods(model, data)
    assert_allclose(NATIVE.log_likelihoods(model, data), expected, rtol=1e-12, atol=1e-13)
    for variable in "forward", "backward":
        ours, theirs = (getattr(engine, variable)(model, data) for engine in (NATIVE, TEXTBOOK))
        assert_allclose(ours, theirs, rtol=1e-11, atol=1e-11)
    if expected.min() == -np.inf:
        for function in hl.posteriors, hl.viterbi:
            with pytest.raises(hl.ImpossibleSequenceError):
                function(model, data)
        return
    assert_allclose(NATIVE.posteriors(model, data), TEXTBOOK.posteriors(model, data), rtol=0, atol=1e-9)
    pairs = NATIVE.pairwise_posteriors(model, data)
    assert_allclose(pairs, TEXTBOOK.pairwise_posteriors(model, data), rtol=0, atol=1e-9)
    ours, theirs = NATIVE.expectations(model, data), TEXTBOOK.expectations(model, data)
    for name in "log_likelihood", "start", "transitions", "end":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-9, err_msg=name)
    if isinstance(model.emissions, hl.Gaussian):
        assert_allclose(ours.emissions.scatter, theirs.emissions.scatter, rtol=1e-8, atol=1e-8)
    else:
        assert_allclose(ours.emissions, theirs.emissions, rtol=1e-9, atol=1e-9)
    path, best = hl.viterbi(model, data), hl.viterbi(model, data, backend="textbook").log_prob
    assert_allclose([path.log_prob, hl.score_path(model, data, path.states).log_joint], best, rtol=1e-12)


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([1, 2, 3, 4, 5, 8, 9, 17, 37, 59]),
    structure=st.sampled_from(["dense", "zeros", "tiny", "banded", "ring"]),
    lengths=st.lists(st.integers(1, 90), min_size=1, max_size=7),
    block=st.sampled_from([None, 3, 40]),
    flags=st.tuples(*[st.booleans()] * 5),
)
def test_agrees_with_textbook(seed, count, structure, lengths, block, flags):
    gaussian, ends, weighted, labelled, keep = flags
    rng = np.random.default_rng(seed)
    model = random_model(rng, count, structure, gaussian, ends)
    data = checked(model, hostile_data(rng, model, sum(lengths)), lengths)
    if weighted:
        data.weights = rng.uniform(0, 3, len(lengths))
    if labelled:
        data.known = np.where(rng.random(sum(lengths)) < 0.03, rng.integers(count, size=sum(lengths)), count)
    with pytest.MonkeyPatch.context() as patch:
        if block:  # Short data then take every route that long data take.
            patch.setattr(blocks, "THREAD_WORK", 0)
            patch.setattr(blocks, "BLOCK_VALUES", 0)
            patch.setattr(blocks, "FEWEST_STEPS", block)
            patch.setattr(blocks, "STEPS_PER_STATE", 0)
            patch.setattr(schedule, "KEPT_VALUES", 10**6 * keep)
        assert_same_answers(model, data)


@pytest.mark.parametrize("fading", [300, 410, 470, 3000])
def test_state_that_fades_and_comes_back_at_real_block_size(fading):
    model = hl.HMM([1, 0], [[0.99, 0.01], [0, 1]], hl.Categorical([[0.9, 0.1], [0.1, 0.9]]))
    x = np.repeat([0, 1, 0], [20_000, fading, 20_000])
    # A path is fixed by the number of steps that it spends in state 0.
    first, second = (np.concatenate([[0], np.log(row)[x].cumsum()]) for row in model.emissions.probs)
    stay = np.arange(1, len(x) + 1)
    paths = first[stay] + second[-1] - second[stay] + (stay - 1) * np.log(0.99) + (stay < len(x)) * np.log(0.01)
    assert hl.log_likelihood(model, x) == pytest.approx(np.logaddexp.reduce(paths), rel=1e-11)
    assert hl.viterbi(model, x).log_prob == pytest.approx(paths.max(), rel=1e-11)
    in_first = np.exp(paths - np.logaddexp.reduce(paths))[::-1].cumsum()[::-1]
    assert_allclose(hl.posteriors(model, x)[:, 0], in_first, atol=1e-8)


def test_huge_outlier_costs_no_digits_later():
    """Only the twin states 0 and 1 can be reached, so the outlier favours neither."""
    moves = [[0.8, 0.2, 0], [0.3, 0.7, 0], [0, 0, 1]]
    model = hl.HMM([0.5, 0.5, 0], moves, hl.Gaussian([[0, 0], [0, 2], [1e6, 0]], np.ones((3, 2))))
    x = np.column_stack([np.zeros(30), np.random.default_rng(0).normal(1, 1, 30)])
    x[5, 1] = np.nan
    expected = hl.posteriors(model, x, backend="textbook")
    x[5, 0] = 1e6
    assert_allclose(hl.posteriors(model, x), expected, atol=1e-12)


def test_exp_is_right_to_an_ulp():
    logs = -np.concatenate([np.geomspace(1e-18, 700, 4093), [0, 800, np.inf]])
    expected = [math.exp(value) for value in logs.flat]
    model = hl.HMM([0.5, 0.5], np.eye(2), hl.Precomputed(2))
    data = checked(model, np.column_stack([logs, np.zeros(len(logs))]))
    table = tables.tabulate(model.emissions, data, tiles.Tiles(model, 2), tables.PROBABILITIES)[0]
    assert_allclose(table[: len(logs), 0], expected, rtol=2 * np.finfo(float).eps)


def test_sparse_transitions_are_stored_by_edge():
    model = random_model(np.random.default_rng(0), 500, "banded")
    assert tiles.Tiles(model, tiles.tile_width(model)).weights[0].size <= 4 * 3 * 500


@pytest.fixture(scope="module")
def workload():
    model = random_model(np.random.default_rng(1), 4, gaussian=True)
    return model, hl.sample(model, 200_000, seed=1).observations


def answers(model, x, lengths=None):
    fit = hl.baum_welch(model, x, lengths=lengths, max_iter=2, tol=None)
    path, posteriors = hl.viterbi(model, x, lengths=lengths), hl.posteriors(model, x, lengths=lengths)
    return np.concatenate([fit.history, *fit.model.parameters().values(), path.states, posteriors], axis=None)


@pytest.mark.parametrize("lengths", [None, [100] * 2000, [7] * 1000 + [190_000, 3000]])
def test_threads_change_nothing_beyond_rounding(workload, lengths):
    expected = answers(*workload, lengths)
    assert_array_equal(answers(*workload, lengths), expected)
    try:
        for count in 1, 5:
            hl.set_threads(count)
            assert hl.get_threads() == count
            assert_allclose(answers(*workload, lengths), expected, rtol=1e-11, atol=1e-13)
    finally:
        hl.set_threads()


def test_concurrent_callers(workload):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: answers(*workload), range(4)))
    assert_array_equal(results, [answers(*workload)] * 4)


FORKING = """
import multiprocessing, numpy as np, hmmlab as hl
model = hl.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], hl.Categorical([[0.9, 0.1], [0.3, 0.7]]))
x = hl.sample(model, 200_000, seed=0).observations
here = hl.log_likelihood(model, x)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(hl.log_likelihood, (model, x)) == here, flush=True)
hl.baum_welch(model, x, max_iter=1)
print("fitting", flush=True)
hl.baum_welch(model, x, max_iter=10**9, tol=None)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork and SIGINT")
def test_works_after_fork_and_stops_on_ctrl_c():
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + FORKING
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "env": os.environ | {"HMMLAB_THREADS": "2"},
    }
    with subprocess.Popen([sys.executable, "-c", script], text=True, **options) as child:
        try:
            assert [child.stdout.readline(), child.stdout.readline()] == ["True\n", "fitting\n"]
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_memory_does_not_grow_with_steps_times_states():
    model = random_model(np.random.default_rng(2), 16)
    x = np.random.default_rng(2).integers(5, size=3_000_000)  # A (T, K) table would take 384 MB.
    answers(model, x[:100_000])
    for function, limit in (hl.log_likelihood, 10e6), (hl.viterbi, 170e6), (NATIVE.expectations, 150e6):
        tracemalloc.start()
        function(model, checked(model, x))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < limit
