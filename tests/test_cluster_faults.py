"""A Dask cluster on loopback that loses every worker, or has one with other code."""

import logging
import operator
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import hmmlab as hl
from sharded_examples import assert_same_fit, problem

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

from hmmlab import fingerprint  # noqa: E402
from hmmlab.sharding import cluster, scheduler  # noqa: E402

PATIENCE = 120
LOCAL = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": 1,
    "silence_logs": logging.CRITICAL,
}


@pytest.fixture
def connect(monkeypatch):
    """Start a cluster, and return its client and a thread for calls that might hang."""
    monkeypatch.setattr(scheduler, "WATCH_SECONDS", 0.02)
    thread, clients = ThreadPoolExecutor(1), []

    def connect(**options):
        clients.append(distributed.LocalCluster(**LOCAL, **options).get_client())
        return clients[0], thread

    with mock.patch.dict(os.environ), dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}):
        yield connect
        clients[0].shutdown()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_fit_survives_the_death_of_the_only_worker(connect, tmp_path):
    def load(first):
        if first and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return x[first : first + 6]

    (client, thread), (model, x) = connect(n_workers=1), problem("categorical")
    fit = thread.submit(hl.baum_welch, model, hl.Shards([0, 6], load), client=client, max_iter=3, tol=None)
    assert_same_fit(fit.result(PATIENCE), hl.baum_welch(model, x, max_iter=3, tol=None))
    assert (tmp_path / "killed").exists()


def once_there(shard, gate):
    """`shard`, as soon as the file `gate` exists."""
    gate.with_name("reached").touch()
    while not gate.exists():
        time.sleep(0.005)
    return shard


STORES = {
    "sent": lambda client: cluster.sent(client, list(range(10))),
    "loaded": lambda client: cluster.loaded(client, hl.Shards(range(10), int), operator.attrgetter("x")),
    "lazy": lambda client: cluster.loaded(
        client, hl.Shards([dask.delayed(abs)(n) for n in range(10)], int), operator.attrgetter("x")
    ),
}
OPERATIONS = {
    "map": lambda store, gate: sum(store.map(once_there, [gate] * 10)),
    "sum": lambda store, gate: store.sum(once_there, gate),
    "pooled": lambda store, gate: store.pooled(once_there, [gate] * 10, sum).sum(operator.add, 0),
    "spread": lambda store, gate: max(store.pooled(operator.add, [0] * 10, sum).spread(once_there, [gate] * 3)),
}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("kind", STORES)
def test_work_goes_on_after_every_worker_is_lost(connect, kind, operation, tmp_path, caplog):
    client, thread = connect(n_workers=2, processes=False)
    result = thread.submit(OPERATIONS[operation], STORES[kind](client), tmp_path / "gate")
    wait_until((tmp_path / "reached").exists)
    for worker in list(client.cluster.workers.values()):
        client.sync(worker.close, executor_wait=False)
    wait_until(lambda: "waiting for a worker" in caplog.text)
    (tmp_path / "gate").touch()
    client.cluster.scale(3)
    assert result.result(PATIENCE) == 45


def test_data_that_only_the_lost_workers_had_are_named(connect):
    (client, _), (model, x) = connect(n_workers=1, processes=False), problem("categorical")
    futures = client.scatter([x[0]])
    client.cancel(futures)
    with pytest.raises(hl.HMMError, match="keeps losing the data"):
        hl.log_likelihood(model, futures, client=client)


@pytest.mark.parametrize("release", ["without a fingerprint", "with another"])
def test_a_worker_with_other_code_is_refused(connect, release, monkeypatch):
    client, _ = connect(n_workers=1, processes=False)
    if release == "with another":
        monkeypatch.setattr(fingerprint, "FINGERPRINT", "other")
    else:
        monkeypatch.delattr(fingerprint, "FINGERPRINT")
    with pytest.raises(hl.HMMError, match=r"worker tcp://127.0.0.1:\d+ does not run the same hmmlab code"):
        hl.log_likelihood(*problem("categorical"), client=client)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_task_checks_the_code_of_the_worker_that_it_reaches(connect, operation, monkeypatch, tmp_path):
    """As a worker does that joins in the middle of a pass, this one escapes the check of the whole cluster."""

    def with_other_code(code, as_task=cluster._as_task):
        return as_task(code[::-1])

    client, _ = connect(n_workers=1, processes=False)
    monkeypatch.setattr(cluster, "_as_task", with_other_code)
    with pytest.raises(hl.HMMError, match="a worker does not run the same hmmlab code"):
        OPERATIONS[operation](STORES["sent"](client), tmp_path)
