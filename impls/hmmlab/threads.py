"""One pool of threads for the whole library."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from hmmlab.model.checks import whole_number

T = TypeVar("T")
R = TypeVar("R")

_count: int
_pool: ThreadPoolExecutor
_dealing: threading.Lock
_cores: list[int] = []
_alone = ContextVar("alone", default=False)
_blas_lock, _blas_limit, _blas_users = threading.Lock(), contextlib.ExitStack(), set[object]()


def get_threads() -> int:
    """How many threads one call may use."""
    return 1 if _alone.get() else _count


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Calls from this thread use no other, as a task on somebody else's pool should."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait, which beside other threads makes small products ten times as slow."""
    token = object()
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users.add(token)
    try:
        yield
    finally:
        with _blas_lock:  # The setting belongs to the process, so the last to leave restores it.
            _blas_users.remove(token)
            if not _blas_users:
                _blas_limit.close()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def set_threads(count: int | None = None) -> None:
    """Set that number. The default is `HMMLAB_THREADS`, or else the cores that this process may use."""
    global _count, _pool, _dealing
    if count is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        setting = os.environ.get("HMMLAB_THREADS") or str(cores or 1)
        _count = whole_number("HMMLAB_THREADS", int(setting) if setting.isdecimal() else setting, 1)
    else:
        _count = whole_number("count", count, 1)
    _pool, _dealing = ThreadPoolExecutor(max(_count - 1, 1), "hmmlab"), threading.Lock()


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The caller works too, so calls may nest and never wait for the pool."""
    count = min(get_threads(), len(items))
    if count < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]

    def work(cores: list[int]) -> None:
        try:
            _move_to(cores)
            while True:
                try:
                    place, item = waiting.pop()
                except IndexError:
                    return
                results[place] = function(item)
        finally:
            waiting.clear()  # An error or Ctrl-C stops the other threads too.

    with _apart(count) as (own, *others):
        helpers = [_pool.submit(work, cores) for cores in others]
        work(own)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


@contextlib.contextmanager
def _apart(count: int) -> Iterator[list[list[int]]]:
    """The cores for the caller and for each other thread. The caller has all its own back afterwards.

    Threads that wake each other, as the GIL makes them, are often put on one core by Linux in a virtual machine. So
    one call at a time deals the cores out. Any other leaves its caller alone and lets its threads go anywhere.
    """
    global _cores
    dealing = _dealing
    if not hasattr(os, "sched_setaffinity") or not dealing.acquire(blocking=False):
        yield [[]] + [_cores] * (count - 1)
        return
    _cores = cores = sorted(os.sched_getaffinity(0))
    try:
        yield [cores[n::count] if count <= len(cores) else cores for n in range(count)]
    finally:
        _move_to(cores)
        dealing.release()


def _move_to(cores: list[int]) -> None:
    if cores:
        with contextlib.suppress(OSError):  # A sandbox may forbid it, which costs only speed.
            os.sched_setaffinity(0, cores)


set_threads()
if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=lambda: set_threads(_count))
