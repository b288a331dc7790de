"""Someone's module or object on its way to a worker process."""

import functools
import importlib
import importlib.util
import pickle
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle

from hmmlab.errors import UnsupportedError


class Portable:
    """Unpickles as `holder`, or for a module as its attributes `names`, just as they are now.

    A worker unpickles it once, so that what the code has compiled or stored lasts from call to call.
    """

    def __init__(self, holder: object, names: Iterable[str]) -> None:
        self._holder, self._names = holder, list(names)

    def __reduce__(self) -> tuple[Any, ...]:
        holder, origin = self._holder, None
        if isinstance(holder, types.ModuleType):
            if sys.modules.get(holder.__name__) is holder and holder.__name__ != "__main__":
                origin = holder.__name__, getattr(holder, "__file__", None)
            holder = types.SimpleNamespace(
                **{name: getattr(holder, name) for name in self._names if hasattr(holder, name)}
            )
        try:
            return _restored, (cloudpickle.dumps(holder), origin, _wide_defaults())
        except Exception as error:
            raise UnsupportedError(
                f"it cannot be sent to a worker ({error}); pass its file, or timeout=None"
            ) from error


def _wide_defaults() -> tuple[bool, bool]:
    """Whether JAX and torch were switched to float64 here, which a script or a notebook does outside any function."""
    jax, torch = sys.modules.get("jax"), sys.modules.get("torch")
    return bool(jax and jax.config.jax_enable_x64), bool(torch and torch.get_default_dtype() == torch.float64)


@functools.lru_cache(maxsize=8)
def _restored(pickled: bytes, origin: tuple[str, str | None] | None, wide: tuple[bool, bool]) -> object:
    if wide[0]:
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    if wide[1]:
        (torch := importlib.import_module("torch")).set_default_dtype(torch.float64)
    if origin and origin[0] not in sys.modules and origin[1]:
        _import_from(origin[0], Path(origin[1]))
    return pickle.loads(pickled)


def _import_from(name: str, file: Path) -> None:
    """Its functions travel by name, though it may have been loaded from a place where `import` does not look."""
    if "." not in name and (spec := importlib.util.spec_from_file_location(name, file)) and spec.loader:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
