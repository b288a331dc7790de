"""The `hmmlab` command. Each subcommand is a module here with `configure(parser)` and `run(arguments) -> int`."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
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


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are files in the making, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"{printable(str(message))}\n"  # Without our source line.
    try:
        arguments = _parser(words).parse_args(words or ["--help"])
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As after `| head`. Python would flush once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        status, message = INTERRUPTED, "interrupted"
    except MemoryError:
        status, message = BAD_INPUT, "there is not enough memory for this input"
    except OSError as error:
        status, message = BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except HMMError as error:
        status, message = BAD_INPUT, str(error)
    print(printable(f"{' '.join(['hmmlab', *words[:1]])}: {message}"), file=sys.stderr)
    return status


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
