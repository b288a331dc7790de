"""One pool of threads for the whole library, and the means by which Ctrl-C stops their work."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

from hmmlab.model.checks import whole_number

T = TypeVar("T")
R = TypeVar("R")

POLL_SECONDS = 0.05

_count: int
_pool: "_Pool"
_alone = ContextVar("alone", default=False)
_failures = ContextVar[tuple[list[BaseException], ...]]("failures", default=())
"""What has been raised so far in each `in_parallel` call that the current work is part of."""
_blas_lock, _blas_limit, _blas_users = threading.Lock(), contextlib.ExitStack(), set[object]()


class _Cancelled(BaseException):
    """Another thread of the same call has failed or was interrupted."""


class _Pool:
    """Unlike a `ThreadPoolExecutor`, it still takes work after the main thread has ended."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size, self.tasks = limit, 0, SimpleQueue[Callable[[], None] | None]()

    def submit(self, function: Callable[[], None]) -> Future[None]:
        """Queue `function`, with the caller's context. It is never run if no thread can be started."""
        if self.size < self.limit and _started(functools.partial(_serve, self.tasks), daemon=True):
            self.size += 1
        future = Future[None]()
        if self.size:
            self.tasks.put(functools.partial(_fulfil, future, copy_context().run, function))
        return future

    def __del__(self) -> None:
        for _ in range(self.size):
            self.tasks.put(None)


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
    _pool = _Pool(_count - 1)


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The caller works too, so calls may nest and never wait for the pool.

    The first error or Ctrl-C stops every thread at its next `stop_if_cancelled`, and is then raised.
    """
    count = min(get_threads(), len(items))
    if count < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]
    failures: list[BaseException] = []
    helpers: list[Future[None]] = []

    def work() -> None:
        try:
            while not failures:
                try:
                    place, item = waiting.pop()
                except IndexError:
                    return
                results[place] = function(item)
        except BaseException as error:
            failures.append(error)

    token = _failures.set((*_failures.get(), failures))
    try:
        helpers.extend(_pool.submit(work) for _ in range(count - 1))
        work()
        _join(helpers)
    except BaseException as interrupt:
        failures.append(interrupt)
        _join(helpers)
        raise
    finally:
        _failures.reset(token)
    if failures:
        raise failures[0]
    return results


def stop_if_cancelled() -> None:
    """Long work calls this between its steps, since only the main thread hears Ctrl-C."""
    if any(_failures.get()):
        raise _Cancelled


def interruptibly(function: Callable[..., R], *arguments: Any, daemon: bool = True) -> R:
    """Call compiled code, which is deaf to Ctrl-C, on a thread of its own, and wait in a way that is not.

    After Ctrl-C the call runs to its end unheeded, so it must write to nothing that others read. Python waits for it
    before it exits, unless `daemon`.
    """
    future = Future[R]()
    if not _started(functools.partial(_fulfil, future, function, *arguments), daemon):
        return function(*arguments)
    while not _done_soon(future):
        stop_if_cancelled()
    return future.result()


def _join(helpers: list[Future[None]]) -> None:
    for helper in helpers:
        while not (helper.cancel() or _done_soon(helper)):
            pass


def _done_soon(future: Future[Any]) -> bool:
    """An endless wait would miss a signal that the system hands to another thread, and on Windows any."""
    with contextlib.suppress(TimeoutError):
        future.exception(POLL_SECONDS)
    return future.done()


def _started(function: Callable[[], None], daemon: bool) -> bool:
    try:
        threading.Thread(target=function, name="hmmlab", daemon=daemon).start()
    except RuntimeError:  # Python is shutting down, or the system allows no more threads.
        return False
    return True


def _fulfil(future: Future[R], function: Callable[..., R], *arguments: Any) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)


def _serve(tasks: SimpleQueue[Callable[[], None] | None]) -> None:
    while task := tasks.get():
        task()
        del task  # An idle thread must not keep the last call's data alive.


set_threads()
if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=lambda: set_threads(_count))
