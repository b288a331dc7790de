"""Fits on a real Dask cluster of two worker processes, on loopback."""

import json
import logging
import os
import pickle
import platform
import time
from functools import partial
from unittest import mock

import numpy as np
import psutil
import pytest

import hmmlab as hl
from hmmlab.cli import main
from sharded_examples import assert_same_fit, problem, saved, watched_problem

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

from dask import array as da  # noqa: E402
from dask import bag  # noqa: E402

from hmmlab.sharding.cluster import dealt, sent  # noqa: E402

FEW = {"max_iter": 4, "tol": None}


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        mock.patch.dict(os.environ),  # Dask sets variables that would slow the processes of later tests.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),  # A busy machine restarts one slowly.
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def kill_a_worker(client):
    psutil.Process(min(client.run(os.getpid).values())).kill()


def test_the_cluster_listens_on_loopback_alone(client):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


@pytest.mark.parametrize("name", ["categorical", "diagonal", "full mixture", "product"])
def test_the_fit_and_the_score_equal_the_local_ones(client, name):
    model, x = problem(name, gaps=0.1)
    before = tasks_done(client)
    assert_same_fit(hl.baum_welch(model, x, client=client, **FEW), hl.baum_welch(model, x, **FEW))
    assert all(count - before[worker] >= 5 for worker, count in tasks_done(client).items())
    scores = hl.log_likelihood(model, x, per_sequence=True, backend="textbook")
    np.testing.assert_allclose(hl.log_likelihood(model, x, per_sequence=True, client=client), scores, rtol=1e-12)
    assert hl.log_likelihood(model, x, client=client) == pytest.approx(scores.sum(), rel=1e-12)


@pytest.mark.parametrize("train", [hl.baum_welch, hl.viterbi_training])
def test_weights_known_states_and_rules_reach_the_workers(client, train):
    model, x = problem()
    states = [[n % 3] * len(item) if n % 5 == 0 else None for n, item in enumerate(x)]
    options = FEW | {"weights": np.arange(12) % 4, "states": states, "freeze": {"start"}, "pseudocounts": 0.5}
    assert_same_fit(train(model, x, client=client, **options), train(model, x, **options))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting at fault is glibc's")
def test_workers_do_not_fault_their_scratch_memory_in_again_for_every_block(client):
    def faults():
        return sum(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt).values())

    import resource

    model, x = problem("categorical")[0], list(np.random.default_rng(0).choice(list("acgt"), (100, 1000)))
    hl.baum_welch(model, x, client=client, max_iter=1)
    before = faults()
    hl.baum_welch(model, x, client=client, max_iter=10, tol=None)
    assert faults() - before < 10 * 100_000 * 3 * 8 / 4096  # One (T, K) table for each update.


@pytest.mark.parametrize("in_files", [False, True], ids=["sent", "files"])
def test_a_fit_from_scratch_equals_the_local_one(client, in_files, tmp_path):
    x = problem("gaussian")[1]
    found = hl.fit(saved(tmp_path, x) if in_files else x, 2, "gaussian", restarts=4, client=client)
    assert_same_fit(found, hl.fit(x, 2, "gaussian", restarts=4))


def test_restarts_spread_over_the_workers_from_the_one_that_has_the_sample(client):
    sample = sent(client, [np.arange(3)])
    items, pids = zip(*sample.spread(lambda shard, item: (shard.sum() + item, os.getpid()), range(5)))
    assert items == (3, 4, 5, 6, 7)
    assert set(pids) == set(client.run(os.getpid).values())


@pytest.mark.parametrize("held_out", [None, 0.25])
def test_the_choice_of_state_count_equals_the_local_one(client, held_out):
    x, before = problem("gaussian")[1], tasks_done(client)
    found, local = (hl.select_states(x, 3, held_out=held_out, restarts=2, client=where) for where in (client, None))
    assert all(count > before[worker] for worker, count in tasks_done(client).items())
    for ours, expected in zip([found.best, *found.fits], [local.best, *local.fits], strict=True):
        assert_same_fit(ours, expected)


def test_a_finished_fit_leaves_nothing_on_the_workers(client):
    before = set(client.futures)
    fit = hl.fit(problem("gaussian")[1], 2, restarts=2, client=client)
    for _ in range(100):  # Futures are released by the client's own thread.
        if not (left := set(client.futures) - before):
            break
        time.sleep(0.05)
    assert fit.converged
    assert not left


def test_one_sequence_is_one_shard(client):
    model, (x, *_) = problem()
    assert_same_fit(hl.baum_welch(model, x, client=client, **FEW), hl.baum_welch(model, x, **FEW))


def test_only_workers_load_shards_and_each_is_loaded_once(client, tmp_path):
    def load(path):
        with open(tmp_path / "loads", "a") as log:
            log.write(f"{os.getpid()}\n")
        return dict(np.load(path))

    model, x = problem(count=20)  # More shards than the client fetches without a tree of sums.
    shards = hl.Shards(saved(tmp_path, x, size=1).sources, load)
    assert_same_fit(hl.baum_welch(model, shards, client=client, **FEW), hl.baum_welch(model, x, **FEW))
    loaders = list(map(int, (tmp_path / "loads").read_text().split()))
    assert len(loaders) == 20
    assert set(loaders) == set(client.run(os.getpid).values())


def test_a_relative_path_is_the_clients(client, tmp_path, monkeypatch):
    model, x = problem()
    saved(tmp_path, x)
    monkeypatch.chdir(tmp_path)
    assert hl.log_likelihood(model, hl.Shards("*.npz"), client=client) == pytest.approx(hl.log_likelihood(model, x))


COLLECTIONS = {
    "array": lambda x, _: (da.from_array(np.concatenate(x), chunks=(170, 2)), list(map(len, x))),
    "array of unknown size": lambda x, _: (
        (rows := da.from_array(np.concatenate(x), chunks=(170, 3)))[rows[:, 0] < np.inf],
        list(map(len, x)),
    ),
    "bag": lambda x, _: (bag.from_sequence(x, npartitions=3), None),
    "bag with empty parts": lambda x, _: (bag.from_sequence([[]] * 8 + x, partition_size=4).filter(len), None),
    "delayed": lambda x, _: (dask.delayed(list)(x), None),
    "list of delayed": lambda x, _: ([dask.delayed(list)(x[:5]), dask.delayed(list)(x[5:])], None),
    "futures": lambda x, client: (client.map(pickle.loads, [pickle.dumps(x[:5]), pickle.dumps(x[5:])]), None),
}


@pytest.mark.parametrize("on_cluster", [True, False], ids=["cluster", "streamed"])
@pytest.mark.parametrize("kind", COLLECTIONS)
def test_dask_collections(client, kind, on_cluster):
    model, x = problem()
    lazy, lengths = COLLECTIONS[kind](x, client)
    found = hl.baum_welch(model, lazy, lengths=lengths, client=client if on_cluster else None, max_iter=1)
    assert_same_fit(found, hl.baum_welch(model, x, max_iter=1))


@pytest.mark.parametrize("in_files", [False, True], ids=["sent", "files"])
def test_a_killed_worker_changes_nothing(client, in_files, tmp_path, monkeypatch):
    model, x = watched_problem()
    data, pids = saved(tmp_path, x) if in_files else x, set(client.run(os.getpid).values())
    undisturbed = hl.baum_welch(model, data, client=client, max_iter=6, tol=None)
    restarted = partial(client.wait_for_workers, 2, timeout=120)
    watched_problem(monkeypatch, at_2=partial(kill_a_worker, client), at_4=restarted)
    found = hl.baum_welch(model, data, client=client, max_iter=6, tol=None)
    assert len(pids & set(client.run(os.getpid).values())) == 1
    assert all(tasks_done(client).values())  # The worker that took its place got a share.
    assert_same_fit(found, undisturbed, tolerance=0)
    assert_same_fit(found, hl.baum_welch(model, x, max_iter=6, tol=None))


@pytest.mark.parametrize("in_files", [False, True], ids=["sent", "files"])
def test_a_workers_error_names_the_sequence(client, in_files, tmp_path):
    model = hl.HMM([1, 0], [[0.5, 0.5], [0, 1]], hl.Categorical([[0.5, 0.5, 0], [0.2, 0.8, 0]]))
    x = [np.arange(10) % 2 for _ in range(12)]
    for symbol, kind in (2, hl.ImpossibleSequenceError), (7, hl.HMMError):
        x[10][4] = symbol
        with pytest.raises(kind, match="sequence 10, step 4" + ".*sequence 1 of .*part3.npz" * in_files):
            hl.baum_welch(model, saved(tmp_path, x) if in_files else x, client=client)


@pytest.mark.parametrize("call", [hl.baum_welch, hl.log_likelihood])
def test_a_fault_in_a_users_family_names_the_sequence(client, call):
    model, x = watched_problem()
    x[10][4] = 666
    with pytest.raises(ZeroDivisionError, match="sequence 10 of x"):
        call(model, x, client=client)


def test_a_sequence_keeps_its_number_when_others_have_no_weight(client):
    model, x = problem("poisson")
    model = hl.HMM(model.start, model.transitions, hl.Poisson(model.emissions.rates * [1, 0]))
    x = [item * [1, n == 9] for n, item in enumerate(x)]
    with pytest.raises(hl.ImpossibleSequenceError, match="sequence 9,"):
        hl.baum_welch(model, x, weights=np.arange(12) % 2, client=client)
    with pytest.raises(hl.HMMError, match="weight above 0"):
        hl.baum_welch(model, x, weights=np.zeros(12), client=client)


def test_a_worker_that_goes_just_before_data_are_sent_changes_nothing(client, monkeypatch):
    listed = iter([{"tcp://127.0.0.1:0": 2}] * 2)  # The scheduler knows no such worker.
    monkeypatch.setattr(client, "nthreads", lambda real=client.nthreads: next(listed, None) or real())
    assert hl.log_likelihood(*problem(), client=client) == pytest.approx(hl.log_likelihood(*problem()), rel=1e-12)


def test_sources_reach_load_as_they_were_given(client):
    model, x = problem()
    shards = hl.Shards([(0, 5), [5, 7], {7: "first", 12: "stop"}], lambda ends: x[slice(*ends)])
    assert hl.log_likelihood(model, shards, client=client) == pytest.approx(hl.log_likelihood(model, x), rel=1e-12)


def test_the_command_line_fits_and_scores_on_a_scheduler(client, tmp_path, monkeypatch, capsys):
    def run(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["log_likelihood"]

    monkeypatch.chdir(tmp_path)
    np.save("x.npy", [item[:20, None] for item in problem("gaussian")[1]])
    for line in "fit x.npy --states 2 --restarts 2 --out model.json", "score model.json x.npy":
        local, before = run(line), tasks_done(client)
        assert run(f"{line} --scheduler {client.scheduler.address}") == pytest.approx(local, rel=1e-10)
        assert all(count > before[worker] for worker, count in tasks_done(client).items())


def test_a_missing_file_is_named(client, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy"):
        hl.log_likelihood(problem()[0], hl.Shards([tmp_path / "absent.npy"]), client=client)


def test_a_checkpoint_moves_between_a_cluster_and_one_process(client, tmp_path):
    (model, x), options = problem(), {"tol": None, "checkpoint": tmp_path / "run.json"}
    hl.baum_welch(model, x, max_iter=2, client=client, **options)
    hl.baum_welch(model, x, max_iter=4, **options)
    found = hl.baum_welch(model, x, max_iter=6, client=client, **options)
    assert_same_fit(found, hl.baum_welch(model, x, max_iter=6, tol=None))


def test_what_is_no_open_client_is_refused(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    for wrong, message in (client.scheduler.address, "must be a distributed.Client"), (closed, "client is closed"):
        with pytest.raises(hl.HMMError, match=message):
            hl.log_likelihood(*problem(), client=wrong)


def test_shards_are_dealt_by_threads_and_move_only_when_they_must():
    assert sorted(dealt([""] * 8, {"a": 1, "b": 3})) == list("aabbbbbb")
    assert dealt(list("abab"), {"b": 1, "a": 1}) == list("abab")
    assert dealt(list("abab"), {"b": 1, "c": 1}) == list("cbcb")
    assert dealt(list("aaaa"), {"a": 1, "b": 1}) == list("aabb")
