"""Models as readable, versioned JSON."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.formats.atomic import replacing
from hmmlab.model.emissions.base import FAMILIES, Emissions
from hmmlab.model.hmm import HMM

FORMAT = "hmmlab-model"
VERSION = 1


def save(model: HMM, path: str | os.PathLike[str]) -> None:
    """Write `model` so that `load` returns the same numbers bit for bit."""
    if not isinstance(model, HMM):
        raise HMMError(f"model must be an hl.HMM, not {type(model).__name__}; a fit holds its model in .model")
    write_json({"format": FORMAT, "version": VERSION, **to_record(model)}, path)


def load(path: str | os.PathLike[str]) -> HMM:
    """Read a model that `save` wrote. No code in the file is run."""
    record = read_json(path, FORMAT, VERSION)
    record.pop("source", None)  # What the command line read, which is no part of the model.
    try:
        return from_record(record)
    except HMMError as error:
        raise HMMError(f"{path}: {error}") from None


def write_json(record: dict[str, Any], path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_text(_laid_out(record) + "\n", encoding="utf-8")


def read_json(path: str | os.PathLike[str], kind: str, version: int) -> dict[str, Any]:
    """The fields of a file of the given format, without `format` and `version`."""
    try:
        record = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise HMMError(f"{path} is not an {kind} file: it is not JSON ({error})") from None
    if not isinstance(record, dict) or record.pop("format", None) != kind:
        raise HMMError(f'{path} is not an {kind} file: it lacks "format": "{kind}"')
    if (found := record.pop("version", None)) != version:
        raise HMMError(f"{path} has format version {found!r}, but this hmmlab reads version {version}")
    return record


def to_record(model: HMM) -> dict[str, Any]:
    return {name: _plain(getattr(model, name)) for name in ("states", "start", "transitions", "end", "emissions")}


def from_record(record: dict[str, Any]) -> HMM:
    try:
        return HMM(**{name: _rebuilt(value) for name, value in record.items()})
    except TypeError as error:
        raise HMMError(f"a field is missing or unknown: {error}") from None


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
    fields = {name: _rebuilt(item) for name, item in value.items()}
    if (family := fields.pop("family", None)) not in FAMILIES:
        raise HMMError(f"emission family {family!r} is unknown; if it is your own, import its class first")
    return FAMILIES[family](**fields)


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with one row of a matrix on each line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
