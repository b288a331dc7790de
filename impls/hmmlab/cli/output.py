"""Where the commands' results go."""

import argparse
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from hmmlab.errors import HMMError
from hmmlab.formats.atomic import replacing
from hmmlab.formats.reading import standard_input

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_json_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_plot_option(parser: argparse._ActionsContainer, what: str) -> None:
    parser.add_argument("--plot", type=_plot_path, metavar="FILE", help=f"draw {what} (.png, .svg or .pdf)")


def print_json(record: dict[str, Any]) -> None:
    """Strict JSON. It has no infinity, so -inf is -1e999, which parsers read back as -inf; NaN is null."""
    text = json.dumps(record, ensure_ascii=False, default=lambda array: array.tolist())
    if "Infinity" in text or "NaN" in text:
        words = {"Infinity": "1e999", "NaN": "null"}
        text = re.sub(r'"(?:\\.|[^"\\])*"|Infinity|NaN', lambda found: words.get(found[0], found[0]), text)
    print(text)


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Before any work: each output can be written, and is neither an input nor another output."""
    read = [os.stat(standard_input() if path == "-" else path) for path in inputs if path]
    written: set[Path] = set()
    for name in outputs:
        if name is None or name == "-":
            continue
        path = Path(name).resolve()
        if path.is_file() and any(os.path.samestat(path.stat(), other) for other in read):
            raise HMMError(f"{name} is an input, and would be overwritten; choose another name")
        if path in written:
            raise HMMError(f"{name} is named for two outputs")
        if path.is_dir() or name.endswith(os.sep):
            raise HMMError(f"{name} is a folder; name a file")
        if not os.path.exists(name) and not path.parent.is_dir():
            raise HMMError(f"{name} cannot be written: there is no folder {Path(name).parent}")
        if not os.access(name if os.path.exists(name) else path.parent, os.W_OK):
            raise HMMError(f"{name} cannot be written: permission denied")
        written.add(path)


@contextlib.contextmanager
def output(path: str | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears whole or not at all, compressed if its name says so."""
    if path in (None, "-"):
        yield sys.stdout.buffer
        return
    from xopen import xopen

    with replacing(str(path)) as draft, xopen(draft, "wb", threads=0) as file:
        yield file


def suffix(path: str | None) -> str:
    """Such as "csv", also for a compressed file."""
    return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", (path or "").lower())).suffix[1:]


def _plot_path(text: str) -> str:
    if Path(text).suffix.lower() not in PLOT_SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text!r} must end in {', '.join(PLOT_SUFFIXES)}")
    return text
