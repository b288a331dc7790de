"""Compiled kernels on disk: one file for each kernel, Python and processor, valid for one state of the whole package.

Numba watches only a kernel's own file, though it compiles in helpers and constants from others, and it trusts what it
reads. Here a file begins with a hash of its content and of all that it was built from. One that is stale or damaged
fails that one check, and is overwritten.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from hmmlab.fingerprint import FINGERPRINT, fingerprint_on_disk
from hmmlab.formats.atomic import write_whole

_HASH_BYTES = 32


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba chooses the folder, and raises `RuntimeError` if none is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stem = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        own_source = Path(function.__code__.co_filename).read_bytes()  # It may lie outside the package.
        self._origin = f"{FINGERPRINT} {numba.__version__} {llvmlite.__version__}".encode() + own_source

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile, SciPy too: a third of a short program's time."""
        try:
            stored = self._path(context.codegen()).read_bytes()
        except OSError:
            return None
        content = stored[_HASH_BYTES:]
        return self._impl.rebuild(context, pickle.loads(content)) if stored == self._sealed(content) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only time.
            # After an upgrade under this process, it may have imported modules of both versions.
            if self._impl.check_cachable(compiled) and fingerprint_on_disk() == FINGERPRINT:
                self._impl.locator.ensure_cache_path()
                write_whole(self._path(compiled.codegen), self._sealed(dumps(self._impl.reduce(compiled))))

    def _path(self, codegen: Any) -> Path:
        processor = hashlib.sha256(repr(codegen.magic_tuple()).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._stem}.{processor}.nbc")

    def _sealed(self, content: bytes) -> bytes:
        return hashlib.sha256(self._stem.encode() + self._origin + content).digest() + content
