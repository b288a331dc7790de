"""NumPy's .npy: (steps,), (steps, features) or (sequences, steps, features)."""

import io

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, Request, line_ranges, shown


def read_npy(content: bytes, name: str, request: Request) -> Data:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError) as error:
        raise HMMError(f"{name} is not a plain .npy array ({error})") from None
    if array.dtype.kind not in "biufUS" or not 1 <= array.ndim <= 3 or array.size == 0:
        found = f"an array of {array.dtype} with shape {array.shape}"
        raise HMMError(f"{name} holds {found}; it needs numbers or strings in 1 to 3 dimensions")
    if request.sequence_column or request.state_column:
        raise HMMError(f"{name} is an array; --sequence-column and --state-column need a table")
    if array.ndim < 3:
        request.check_unsplit(name)
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "replace")
    lengths = np.array([len(array)]) if array.ndim < 3 else np.full(len(array), array.shape[1])
    rows = array.reshape(lengths.sum(), -1)
    numbers = [str(n + 1) for n in range(rows.shape[1])]
    remembered = request.fitted_columns if set(request.fitted_columns) <= set(numbers) else ()
    columns = list(request.columns or remembered or numbers)
    if unknown := [column for column in columns if column not in numbers]:
        raise HMMError(f"{name} has no column {shown(unknown[0])}; its columns are numbered 1 to {len(numbers)}")
    if request.n_columns not in (None, len(columns)):
        needed = f"the model needs (steps, {request.n_columns})"
        raise HMMError(f"{name} has shape {array.shape}, but {needed}; choose with --column")
    if columns != numbers:
        rows = rows[:, [int(column) - 1 for column in columns]]

    def place(step: int) -> str:
        return f"index {step}" if array.ndim < 3 else f"index {divmod(step, array.shape[1])}"

    unused = [int(number) for number in numbers if number not in columns]
    notes = [f"left out {line_ranges(unused, 'column')}"] if unused else []
    return Data(name, "npy", rows[:, 0] if len(columns) == 1 else rows, lengths, place, columns, notes=notes)
