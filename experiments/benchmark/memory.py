"""How much memory a call needs, as the operating system counts it. Linux only."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path


def watch_memory() -> Callable[[], float | None]:
    """Start watching. The result gives how far, in MB, resident memory has since peaked above its present level."""
    if sys.platform != "linux":
        return lambda: None
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could hide in memory that earlier calls have freed.
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak()
    return lambda: _peak() - before


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
