"""Threads, Ctrl-C, and what a call leaves behind in the process."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import hmmlab as hl
from hmmlab import threads
from hmmlab.buffers import aligned
from hmmlab.engines.native import pairs, tiles
from hmmlab.threads import in_parallel, interruptibly, stop_if_cancelled
from sharded_examples import Watched
from test_native import random_model

PATIENCE = 60


@pytest.fixture(autouse=True)
def two_threads():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    hl.set_threads(2)
    yield
    hl.set_threads()
    signal.signal(signal.SIGINT, handler)


def ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def in_main_thread():
    return threading.current_thread() is threading.main_thread()


def watching(on_block):
    """A model that calls `on_block` for each block of data."""

    class Watching(Watched):
        def log_density(self, x):
            on_block()
            return super().log_density(x)

    return hl.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], Watching([0.0, 1.0]))


LATE = """
import atexit, threading

def score():
    import numpy as np, hmmlab as hl
    model = hl.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], hl.Categorical([[0.5, 0.5], [0.5, 0.5]]))
    print(round(hl.log_likelihood(model, np.zeros(400_000, int)) / np.log(0.5), 3))

{before}
atexit.register(score)
threading.Thread(target=lambda: (threading.main_thread().join(), score())).start()
"""


@pytest.mark.parametrize("before", ["", "score()"], ids=["first use", "later use"])
def test_calls_work_after_the_main_thread_has_ended(before):
    command, env = [sys.executable, "-c", LATE.format(before=before)], os.environ | {"HMMLAB_THREADS": "2"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert (done.stdout.split(), done.stderr) == (["400000.0"] * (3 if before else 2), "")


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert in_parallel(abs, [-1, -2, -3]) == [1, 2, 3]
    assert interruptibly(abs, -4) == 4


def test_nested_calls_use_every_thread_and_a_replaced_pool_ends():
    hl.set_threads(4)
    meeting = threading.Barrier(4, timeout=PATIENCE)

    def meet(_):
        meeting.wait()
        return threading.current_thread()

    used = {thread for pair in in_parallel(lambda _: in_parallel(meet, [0, 1]), [0, 1]) for thread in pair}
    hl.set_threads(1)
    for thread in used - {threading.current_thread()}:
        thread.join(PATIENCE)
    assert sorted(thread.is_alive() for thread in used) == [False, False, False, True]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux lets threads choose their cores")
def test_threads_that_a_family_starts_may_use_every_core():
    def start_a_thread():
        thread = threading.Thread(target=lambda: seen.append(os.sched_getaffinity(0)))
        thread.start()
        thread.join()

    cores, seen = os.sched_getaffinity(0), []
    hl.log_likelihood(watching(start_a_thread), np.zeros(200_000))
    assert len(seen) > 2
    assert all(found == cores for found in seen)


@pytest.mark.parametrize("lengths", [None, [1000] * 2000], ids=["one sequence", "many"])
@pytest.mark.parametrize("call", [hl.log_likelihood, hl.viterbi, hl.posteriors, hl.baum_welch])
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_when_one_thread_stops_the_other_begins_no_further_block(call, lengths, error):
    meeting, blocks = threading.Barrier(2, timeout=PATIENCE), []

    def on_block():
        blocks.append(None)
        if len(blocks) <= 2:
            meeting.wait()
            if in_main_thread() == (error is KeyboardInterrupt):
                raise error
            while not any(threads._failures.get()):
                time.sleep(0.001)

    with pytest.raises(error):
        call(watching(on_block), np.zeros(2_000_000), lengths=lengths)
    assert len(blocks) == 2


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_reaches_a_caller_that_only_waits_for_the_pool():
    meeting, cancelled = threading.Barrier(2, timeout=PATIENCE), []

    def work(_):
        meeting.wait()
        if not in_main_thread():
            time.sleep(0.02)
            ctrl_c()
            try:
                interruptibly(time.sleep, PATIENCE)
            finally:
                cancelled.append(sys.exception() is not None)

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, [0, 1])
    assert cancelled == [True]
    stop_if_cancelled()
    assert in_parallel(abs, [-1, -2]) == [1, 2]


CALLS = {
    "forward": hl.log_likelihood,
    "backward": hl.posteriors,
    "wide_forward": hl.forward,
    "wide_backward": lambda model, x: hl.posteriors(hl.HMM([1, 0], np.eye(2), model.emissions), x),
    "best_scores": lambda model, x: hl.n_best(model, x, 2)[1].states,
    "_share": hl.pairwise_posteriors,
}


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("kernel", CALLS)
def test_a_long_kernel_gives_the_same_result_and_does_not_hold_up_ctrl_c(kernel, monkeypatch):
    model, x, over = random_model(np.random.default_rng(0), 2), np.arange(20) % 3, threading.Event()
    expected = CALLS[kernel](model, x)
    monkeypatch.setattr(tiles, "LONG_WORK", 0)
    monkeypatch.setattr(pairs, "LONG_PAIRS", 0)
    np.testing.assert_array_equal(CALLS[kernel](model, x), expected)

    def stall():
        ctrl_c()
        over.wait(PATIENCE)
        over.set()

    def stalling(function, *arguments):
        return interruptibly(stall) if function.__name__ == kernel else function(*arguments)

    for module in tiles, pairs:
        monkeypatch.setattr(module, "interruptibly", stalling)
    with pytest.raises(KeyboardInterrupt):
        CALLS[kernel](model, x)
    assert not over.is_set()
    over.set()


def test_a_buffer_is_reused_only_when_its_last_view_has_gone():
    view = aligned(100, 100)[:, 0].T[:1]
    address, others = view.ctypes.data, [aligned(100, 100) for _ in range(40)]
    assert all(other.ctypes.data != address and other.ctypes.data % 64 == 0 for other in others)
    del view
    assert aligned(90, 110).ctypes.data == address
