"""The `hmmlab` command. Each subcommand is a module here with `configure(parser)` and `run(arguments) -> int`."""

import argparse
import contextlib
import errno
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

from hmmlab.display import printable
from hmmlab.errors import HMMError

COMMANDS = {
    "compare": "run every backend on the same model and data, and say whether they agree",
    "check": "referee your own implementation",
    "fit": "fit a model to data",
    "score": "print the log-likelihood of data",
    "decode": "find the states behind data",
    "sample": "draw data from a model",
    "tag": "train, apply or evaluate a tagger",
}
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, by its number. Drafts are removed and checkpoints saved as on Ctrl-C."""


def main(argv: Sequence[str] | None = None) -> int:
    # Python has None for a closed stream, and `print` would drop results in silence and send notes among them.
    sys.stdout = sys.stdout or open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w", errors="backslashreplace")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are files in the making, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"{printable(str(message))}\n"  # Without our source line.
    try:
        with _unwinding_on_signals():
            return _run(list(sys.argv[1:] if argv is None else argv))
    finally:
        _flush_or_drop_output()


def _run(words: list[str]) -> int:
    try:
        arguments = _parser(words).parse_args(words or ["--help"])
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As after `| head`.
        return PIPE_CLOSED
    except _Terminated:
        raise
    except KeyboardInterrupt:
        status, message = INTERRUPTED, "interrupted"
    except MemoryError:
        status, message = BAD_INPUT, "there is not enough memory for this input"
    except OSError as error:
        status, message = BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else str(error)
        if error.errno == errno.EBADF and not error.filename and sys.__stdout__ is None:
            message = "standard output is closed"
    except HMMError as error:
        status, message = BAD_INPUT, str(error)
    with contextlib.suppress(OSError):
        print(printable(f"{' '.join(['hmmlab', *words[:1]])}: {message}"), file=sys.stderr)
    return status


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A signal that would end the process still does, but after the block has cleaned up. `nohup` is respected."""

    def unwind(number: int, _: object) -> None:
        if not isinstance(sys.exception(), _Terminated):  # A repeat must not cut the cleaning short.
            raise _Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    in_main_thread = threading.current_thread() is threading.main_thread()
    fatal = [number for number in numbers if in_main_thread and signal.getsignal(number) is signal.SIG_DFL]
    try:
        try:
            for number in fatal:
                signal.signal(number, unwind)
            yield
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
    except _Terminated as terminated:
        signal.raise_signal(*terminated.args)
        raise SystemExit(128 + terminated.args[0]) from None  # The first process of a container is immune.


def _flush_or_drop_output() -> None:
    """Python flushes once more on exit, where a failure would print a second message and change the exit status."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hmmlab",
        description="Hidden Markov models, exact and compared.",
        epilog="Exit status: 0 fine, 1 a disagreement or failed check, 2 bad input.",
    )
    if "--version" in words[:1]:
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=f"hmmlab {version('hmmlab')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if words[:1] == [name]:  # Only the chosen command pays for its imports.
            module = importlib.import_module(f"hmmlab.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser
