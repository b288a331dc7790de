"""A progress line that appears only on long runs, and only in a terminal or a notebook."""

import math
import sys
import time
from typing import Any

QUIET_SECONDS = 2.0


class Progress:
    __slots__ = ("bar", "due")

    def __init__(self, shown: bool) -> None:
        self.due = time.monotonic() + QUIET_SECONDS if shown else math.inf
        self.bar: Any = None

    def show(self, stage: str, objective: float, updates: int) -> None:
        if time.monotonic() < self.due:
            return
        if self.bar is None:
            from tqdm import tqdm

            hidden = False if "ipykernel" in sys.modules else None  # None: unless standard error is a terminal.
            self.bar = tqdm(bar_format="{desc} [{elapsed}]", leave=False, disable=hidden)
        self.bar.set_description_str(f"{stage}: update {updates}, objective {objective:.10g}")
        self.due = time.monotonic() + 0.1

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
