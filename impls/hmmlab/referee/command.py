"""A program in any language as a backend: one long-running process that speaks the protocol."""

import collections
import contextlib
import itertools
import os
import queue
import re
import shlex
import subprocess
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from hmmlab.errors import HMMError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee import protocol
from hmmlab.referee.contestant import Failure
from hmmlab.referee.declaration import Declaration
from hmmlab.referee.isolated import cause_of_death, kill_all, process_tree
from hmmlab.referee.judging import Malformed
from hmmlab.referee.outside import Submission

FLUSH = "Each message must be one line, and standard output must be flushed after it"

_children: dict[str, "_Child"] = {}
"""By the key of a command, which its copies share, since a worker gets a new copy for each call."""


class Command(Submission):
    """`command` is a program with its arguments, as a list or as one string; no shell reads it.

    It runs in `folder`, by default the present one, and has `start_seconds` to declare itself.
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        folder: str | os.PathLike[str] = ".",
        name: str | None = None,
        start_seconds: float = 30,
        **options: Any,
    ) -> None:
        try:
            self.words = shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
        except ValueError as error:
            raise HMMError(f"the command {command!r} cannot be read: {error}") from None
        if not self.words:
            raise HMMError("the command is empty")
        super().__init__(name or " ".join(Path(word).name or word for word in self.words), **options)
        self.folder, self.start_seconds, self._key = str(Path(folder).resolve()), start_seconds, _Key()
        weakref.finalize(self._key, _stop, self._key.text)

    def arguments(self) -> tuple[Any, ...]:
        return self.words, self.folder, self.name, self.start_seconds

    def declared(self) -> Declaration:
        return self._child().speaker.declaration

    def call(self, function: str, model: HMM, data: Sequences) -> Any:
        child = self._child()
        request = protocol.question(function, model, data, bool(child.speaker.tables))
        try:
            reply = child.reply_to(request)
        except BaseException:  # Whatever it writes next would be taken for the next reply.
            self.close()
            raise
        return child.speaker.answer(reply, function, model, data)

    def close(self) -> None:
        """End the program. The next call starts it again."""
        _stop(self._key.text)

    def _child(self) -> "_Child":
        if self._key.text not in _children:
            try:
                _children[self._key.text] = _Child(self.words, self.folder, self.start_seconds)
            except (HMMError, Failure, Malformed, OSError) as error:
                raise HMMError(f"{self.name} cannot be checked: {error}") from None
        return _children[self._key.text]


class _Key:
    """The program ends when the last copy of its command in this process has gone, or the process does."""

    def __init__(self) -> None:
        self.text = uuid.uuid4().hex


def _stop(key: str) -> None:
    if child := _children.pop(key, None):
        child.stop()


class _Child:
    def __init__(self, words: list[str], folder: str, seconds: float) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            words, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace"
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._complaints: collections.deque[str] = collections.deque(maxlen=5)
        self._numbers = itertools.count(1)
        _drain(self._process.stdout, self._offer)
        self._listener = _drain(self._process.stderr, self._complaints.append)
        try:
            self.speaker = protocol.Speaker(self._next(protocol.DECLARING, time.monotonic() + seconds))
        except BaseException as error:
            self.stop()
            if isinstance(error, TimeoutError):
                raise HMMError(f"it wrote no declaration within {seconds:g} s. {FLUSH}") from None
            raise

    def reply_to(self, request: protocol.Message) -> protocol.Message:
        name = str(next(self._numbers))
        assert self._process.stdin
        with contextlib.suppress(OSError):  # It has ended, which reading will tell.
            self._process.stdin.write(protocol.line({"id": name} | request))
            self._process.stdin.flush()
        reply = self._next(protocol.REPLYING, float("inf"))
        if protocol.identifier(reply) != name:
            raise Malformed('replied without the "id" of the request')
        return reply

    def stop(self) -> None:
        """The end of its input lets it clear up after itself."""
        assert self._process.stdin
        family = process_tree(self._process.pid) if self._process.poll() is None else []
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._process.stdin.close()
            self._process.wait(0.2)
        kill_all(family)
        self._process.wait()

    def _offer(self, line: str) -> None:
        if not line or "{" in line:
            self._lines.put(line)

    def _next(self, pattern: re.Pattern[str], deadline: float) -> protocol.Message:
        while time.monotonic() < deadline:
            try:
                line = self._lines.get(timeout=0.5)
            except queue.Empty:  # A process that it started may keep its output open after it has ended.
                line = "\n" if self._process.poll() is None or not self._lines.empty() else ""
            if not line:
                raise Failure(self._last_words())
            if (message := protocol.found(pattern, line)) is not None:
                return message
        raise TimeoutError

    def _last_words(self) -> str:
        self._listener.join(1)
        try:
            ending = f"the program ended ({cause_of_death(self._process.wait(1))})"
        except subprocess.TimeoutExpired:
            ending = "the program closed its output"
        return ": ".join(filter(None, [ending, " ".join("".join(self._complaints).split())[-300:]]))


def _drain(stream: IO[str] | None, take: Callable[[str], object]) -> threading.Thread:
    """Hands over each line and then an empty string, so that the program never waits for a reader."""

    def read() -> None:
        assert stream
        with stream:
            for line in stream:
                take(line)
        take("")

    (thread := threading.Thread(target=read, daemon=True)).start()
    return thread
