"""Models as readable, versioned JSON."""

import inspect
import json
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.formats.atomic import write_whole
from hmmlab.model.emissions.base import FAMILIES, Emissions
from hmmlab.model.hmm import HMM

T = TypeVar("T")

FORMAT = "hmmlab-model"
VERSION = 2
"""Version 1 lacks `columns`, and loads as a model without names."""


def save(model: HMM, path: str | os.PathLike[str]) -> None:
    """Write `model` so that `load` returns the same numbers bit for bit."""
    if not isinstance(model, HMM):
        raise HMMError(f"model must be an hl.HMM, not {type(model).__name__}; a fit holds its model in .model")
    write_json({"format": FORMAT, "version": VERSION, **to_record(model)}, path)


def load(path: str | os.PathLike[str]) -> HMM:
    """Read a model that `save` wrote. No code in the file is run."""
    return load_with_source(path)[0]


def load_with_source(path: str | os.PathLike[str]) -> tuple[HMM, Any]:
    """With what the command line read for the fit, which is no part of the model."""
    record = read_json(path, FORMAT, VERSION)
    source = record.pop("source", {})
    try:
        return from_record(record), source
    except HMMError as error:
        raise HMMError(f"{path}: {error}") from None


def write_json(record: dict[str, Any], path: str | os.PathLike[str]) -> None:
    # A lone surrogate in a name has no UTF-8 form; its backslash form is JSON's own escape.
    write_whole(path, (_laid_out(record) + "\n").encode("utf-8", "backslashreplace"))


def read_json(path: str | os.PathLike[str], kind: str, version: int) -> dict[str, Any]:
    """The fields of a file of the given format, in any version up to `version`, without `format` and `version`."""
    try:
        record = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
    except HMMError as error:
        raise HMMError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise HMMError(f"{path} is not an {kind} file: it is not JSON ({error})") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise HMMError(f'{path} is not an {kind} file: it lacks "format": "{kind}"')
    if (found := record.pop("version", None)) not in range(1, version + 1):
        raise HMMError(f"{path} has format version {found!r}, but this hmmlab reads version {version} at most")
    return record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise HMMError(f"the field {Counter(name for name, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return fields


def to_record(model: HMM) -> dict[str, Any]:
    fields = ("states", "columns", "start", "transitions", "end", "emissions")
    return {name: _plain(getattr(model, name)) for name in fields}


def from_record(record: dict[str, Any]) -> HMM:
    return _built(HMM, record, "the model")


def _built(kind: Callable[..., T], fields: dict[str, Any], what: str) -> T:
    try:
        inspect.signature(kind).bind(**fields)
    except TypeError as error:
        raise HMMError(
            f"{what} has the fields {', '.join(fields)}, of which one is missing or unknown: {error}"
        ) from None
    return kind(**{name: _rebuilt(value) for name, value in fields.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, Emissions):
        if FAMILIES.get(getattr(value, "family", "")) is not type(value):
            raise HMMError(f"{type(value).__name__} cannot be saved: it needs a family name of its own")
        names = value.setting_names + value.parameter_names
        return {"family": value.family} | {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _rebuilt(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_rebuilt(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = dict(value)
    if not isinstance(family := fields.pop("family", None), str) or family not in FAMILIES:
        known = ", ".join(sorted(FAMILIES))
        raise HMMError(
            f"the emission family {family!r} is not one of {known}; if it is your own, import its class first"
        )
    return _built(FAMILIES[family], fields, f"the {family} family")


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with one row of a matrix on each line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
