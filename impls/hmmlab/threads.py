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
    global _count, _pool
    if count is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        setting = os.environ.get("HMMLAB_THREADS") or str(cores or 1)
        _count = whole_number("HMMLAB_THREADS", int(setting) if setting.isdecimal() else setting, 1)
    else:
        _count = whole_number("count", count, 1)
    _pool = ThreadPoolExecutor(max(_count - 1, 1), "hmmlab")


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The caller works too, so calls may nest and never wait for the pool."""
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    place, item = waiting.pop()
                except IndexError:
                    return
                results[place] = function(item)
        finally:
            waiting.clear()  # An error or Ctrl-C stops the other threads too.

    helpers = [_pool.submit(work) for _ in range(min(get_threads(), len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


set_threads()
if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=lambda: set_threads(_count))
