"""Options that several commands take."""

import argparse
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from hmmlab.errors import HMMError


def add_timeout_option(parser: argparse._ActionsContainer, default: float, what: str) -> None:
    parser.add_argument(
        "--timeout", type=_seconds, default=default, metavar="SECONDS", help=f"for {what} (default: {default})"
    )


def add_scheduler_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[dict[str, Any]]:
    """The keywords that send a call to the scheduler at `address`, if there is one."""
    if address is None:
        yield {}
        return
    try:
        from distributed import Client
    except ImportError:
        raise HMMError("--scheduler needs Dask: pip install 'hmmlab[dask]'") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HMMError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from None
    with client:
        yield {"client": client}


def at_least(least: int) -> Callable[[str], int]:
    """An argument type for whole numbers, which may be written as 1e6."""

    def parse(text: str) -> int:
        with contextlib.suppress(ValueError):
            if float(text).is_integer() and float(text) >= least:
                return int(text) if text.isdecimal() else int(float(text))
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")

    return parse


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 1e5:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to 1e5")
