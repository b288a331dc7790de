"""Immutability for models."""

from typing import Any, Self

import numpy as np


class Frozen:
    """Fields are set once and arrays are read-only, so what is derived from them can be kept in `memo`."""

    memo: dict[Any, Any]

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            if type(value) is np.ndarray:
                value.setflags(write=False)
        self.__dict__.update(fields, memo={})

    def unchecked(self, **fields: Any) -> Self:
        """A copy with some fields replaced by values known to be valid. It takes over their arrays."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        copy._set(**fields)
        return copy

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: build a new one to change {name}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "memo"}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._set(**fields)
