"""Calls in another process, so that a crash or a hang costs one answer and not the run."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any, Self, TypeVar

import cloudpickle
import psutil
from loky.backend import get_context
from loky.backend.utils import kill_process_tree

T = TypeVar("T")


class TimedOut(Exception):
    """The call outlasted its limit, and the worker was killed."""


class Crashed(Exception):
    """The worker died during the call."""


class Worker:
    """A fresh Python process, started by the first call and again after a time-out or a crash.

    Functions and arguments travel by cloudpickle, and the main script is never imported again. What the worker prints
    goes to standard error, or nowhere if it is `quiet`. `env` adds environment variables.
    """

    def __init__(self, env: Mapping[str, str] | None = None, quiet: bool = False) -> None:
        self._env, self._quiet = dict(env or {}), quiet
        self._stop: Callable[[], object] | None = None

    @property
    def running(self) -> bool:
        """Whether the next call will find what earlier calls left in the process."""
        return self._stop is not None

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """Return `function(*arguments)` or raise what it raised. Starting Python is off the clock; imports are on."""
        request = cloudpickle.dumps((function, arguments))
        try:
            if not self.running:
                self._start()
            self._pipe.send_bytes(request)
            if not self._pipe.poll(timeout):
                raise TimedOut(f"no answer within {timeout:.3g} s")
            reply = self._pipe.recv_bytes()
        except (EOFError, ConnectionError):
            self._process.join(1)
            self.close()
            raise Crashed(f"the process died ({cause_of_death(self._process.exitcode)})") from None
        except BaseException:
            self.close()
            raise
        value: T
        value, error = pickle.loads(reply)
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        if self._stop is not None:
            self._stop()
            self._stop = None

    def _start(self) -> None:
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid(), self._quiet), env=self._env)
        self._process.start()
        theirs.close()
        # With a priority this also runs at exit, before multiprocessing would wait for the process.
        self._stop = Finalize(self, _kill, (self._process, self._pipe), exitpriority=10)
        self._pipe.recv_bytes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()


def _kill(process: Any, pipe: Connection) -> None:
    if process.is_alive():
        kill_process_tree(process)
    pipe.close()


def process_tree(pid: int) -> list[psutil.Process]:
    """A process and all that it has started, itself last."""
    try:
        return [*(root := psutil.Process(pid)).children(recursive=True), root]
    except psutil.NoSuchProcess:
        return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def cause_of_death(code: int | None) -> str:
    return str(signal.strsignal(-code)) if code is not None and code < 0 else f"exit status {code}"


def _serve(pipe: Connection, parent: int, quiet: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent takes Ctrl-C, and kills this process.
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # Under loky's, a lock such as tqdm's outlives the kill.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    if quiet:
        os.dup2(nowhere, 2)
    os.dup2(2, 1)
    pipe.send_bytes(b"")
    while True:
        try:
            request = pipe.recv_bytes()
        except (EOFError, ConnectionError):
            return
        pipe.send_bytes(_reply(request))


def _reply(request: bytes) -> Any:
    try:
        function, arguments = pickle.loads(request)
        return cloudpickle.dumps((function(*arguments), None))
    except (Exception, SystemExit) as error:
        return cloudpickle.dumps((None, _portable(error)))


def _portable(error: BaseException) -> Exception:
    """The error with its traceback as a note; a RuntimeError with its text if it cannot travel or would end Python."""
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = None
    portable = copy if isinstance(copy, Exception) else RuntimeError(f"{type(error).__name__}: {error}")
    portable.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
    return portable


def _die_with(parent: int) -> None:
    while psutil.pid_exists(parent):
        time.sleep(1)
    kill_all(process_tree(os.getpid()))
