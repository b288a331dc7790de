"""Result rows as JSON lines: a header that names the format, then one object a line."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.formats.atomic import replacing

Row = dict[str, Any]
HEADER = {"format": "hmmlab-rows", "version": 1}


def write_rows(rows: Iterable[Row], path: str | os.PathLike[str]) -> None:
    """Replace the file whole, so that an interruption never leaves half a row."""
    lines = (json.dumps(row, ensure_ascii=False, default=_plain) + "\n" for row in [HEADER, *rows])
    with replacing(path) as draft:
        draft.write_text("".join(lines), encoding="utf-8")


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    try:
        header, *rows = (json.loads(line) for line in Path(path).read_bytes().splitlines() if line.strip())
    except ValueError as error:
        raise HMMError(f"{path} is not a file of hmmlab rows: it is not JSON lines ({error})") from None
    if header != HEADER:
        raise HMMError(f"{path} is not a file of hmmlab rows: its first line is not {json.dumps(HEADER)}")
    return rows


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tolist()
