"""The `hmmlab` command. Each subcommand is a module here with `configure(parser)` and `run(arguments) -> int`."""

import argparse
import importlib
import sys
from collections.abc import Sequence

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


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="hmmlab", description="Hidden Markov models, exact and compared.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # Only the chosen command pays for its imports.
            module = importlib.import_module(f"hmmlab.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    try:
        return int(arguments.run(arguments))
    except (HMMError, OSError) as error:
        print(f"hmmlab {arguments.command}: {error}", file=sys.stderr)
        return 2
