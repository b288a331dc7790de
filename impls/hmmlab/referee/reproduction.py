"""A case as Python source, and a script that reproduces a verdict on it."""

import base64
import contextlib
import os
import re
import sys
import textwrap
import types
from typing import Any

import cloudpickle
import numpy as np

from hmmlab.arrays import Array
from hmmlab.backend import ENGINES, Backend, get_backend
from hmmlab.display import printable
from hmmlab.errors import HMMError
from hmmlab.model.emissions.base import Emissions
from hmmlab.referee.calling import TABLE, arrays
from hmmlab.referee.cases import as_given
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.outside import Submission
from hmmlab.referee.submission import File, Functions
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import Verdict

WIDTH = 100


def source(truth: Truth) -> str:
    """Two assignments, to `model` and to the list of sequences `x`, which give the same numbers bit for bit."""
    model, data = truth.model, truth.data
    fields = [(name, getattr(model, name)) for name in ("start", "transitions", "emissions", "end")]
    lines = [f"    {name}={_value(value)}," for name, value in fields if value is not None]
    sequences = ", ".join(_sequence(as_given(model.emissions, x)) for x in data.split(data.values))
    return "\n".join(_wrapped(line) for line in ["model = hl.HMM(", *lines, ")", f"x = [{sequences}]"])


def array_source(names: list[str], truth: Truth) -> str:
    """The arguments of a function on arrays, with a table for each sequence."""
    given = arrays(names, truth.model, truth.data)
    tables = f"[{', '.join(map(_sequence, given.pop(TABLE)))}]"
    lines = [*(f"{name} = np.array({_value(array)})" for name, array in given.items()), f"{TABLE} = {tables}"]
    return "\n".join(map(_wrapped, lines))


def script(contestant: Contestant, truth: Truth, verdict: Verdict) -> str:
    """It prints the verdict and exits with status 1 for as long as the fault lasts."""
    emissions = truth.model.emissions
    families = [kind for kind in map(type, getattr(emissions, "parts", [emissions])) if not _public(kind)]
    imports, assignment = _backend(contestant.backend, verdict.precision)
    imports = sorted({*imports, *map(_import, families)})
    local = any(not line.startswith(("from hmmlab.", "import copy")) for line in imports)
    heading = printable(f"{contestant.name}, {verdict.quantity}: {verdict.verdict}; {verdict.note}")
    timeout = contestant.timeout
    return f"""{textwrap.fill(heading, WIDTH, initial_indent="# ", subsequent_indent="# ")}
{_import_path() * local}import numpy as np

import hmmlab as hl
{"".join(imports)}
{source(truth)}

{assignment}
result = hl.compare(model, x, backends=backend, quantities={verdict.quantity!r}, updates=1, timeout={timeout})
print(result)
raise SystemExit(0 if result.agree else 1)
"""


def _backend(backend: str | Backend, precision: str) -> tuple[list[str], str]:
    """Imports, and an assignment to `backend` that holds it to `precision`, which a small input might not show."""
    if isinstance(backend, str):
        if backend in ENGINES or get_backend(backend).precision:
            return [], f"backend = {backend!r}"
        imports, expression = ["import copy\n"], f"copy.copy(hl.get_backend({backend!r}))"
    elif isinstance(backend, Submission):
        imports, expression = _submission(backend.with_options(precision=precision))
        return imports, f"backend = {expression}"
    else:
        imports, expression = _object(backend)
    pinned = "" if getattr(backend, "precision", None) else f"\nbackend.precision = backend.precision or {precision!r}"
    return imports, f"backend = {expression}{pinned}"


def _submission(submission: Submission) -> tuple[list[str], str]:
    options = "".join(f", {name}={value!r}" for name, value in submission.options.items())
    if arguments := submission.arguments():
        return [_import(type(submission))], f"{type(submission).__name__}({', '.join(map(repr, arguments))}{options})"
    if type(submission) is not Functions:
        return _pickled(submission)
    holder = submission.holder()
    if not isinstance(holder, types.ModuleType):
        imports, expression = _object(holder)
    elif holder.__name__ == "__main__" or not os.path.isfile(file := getattr(holder, "__file__", None) or ""):
        return _pickled(submission)
    elif holder.__package__ or not file.endswith(".py"):
        imports, expression = [f"import {holder.__name__}\n"], holder.__name__
    else:
        return _submission(File(file, **submission.options))
    return [_import(Functions), *imports], f"Functions({expression}{options})"


def _object(item: object) -> tuple[list[str], str]:
    """A call of its class if that gives the same object, so that the script sees later edits."""
    kind = type(item)
    if kind.__module__ != "__main__" and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind:
        with contextlib.suppress(Exception):
            if _state(kind()) == _state(item):
                return [_import(kind)], f"{kind.__name__}()"
    return _pickled(item)


def _state(item: object) -> bytes:
    return bytes(cloudpickle.dumps({name: value for name, value in vars(item).items() if name != "name"}))


def _pickled(item: object) -> tuple[list[str], str]:
    try:
        text = base64.b64encode(cloudpickle.dumps(item)).decode()
    except Exception as error:
        raise HMMError(f"the backend cannot be written into a script ({error}); judge a file that makes it") from error
    lines = "".join(f'    "{line}"\n' for line in textwrap.wrap(text, WIDTH))
    note = "# The object as it was judged. Code in it that belongs to no module is a copy, which edits do not reach."
    return ["import base64\n", "import pickle\n"], f"pickle.loads(base64.b64decode(\n    {note}\n{lines}))"


def _import(kind: type) -> str:
    return f"from {kind.__module__} import {kind.__name__}\n"


def _import_path() -> str:
    """The folders from which this process imports code that is not installed."""
    folders = dict.fromkeys(map(os.path.abspath, sys.path))
    own = [folder for folder in folders if not folder.startswith((sys.prefix + os.sep, sys.base_prefix + os.sep))]
    return f"import sys\n\nsys.path[:0] = {own!r}\n\n"


def _public(kind: type) -> bool:
    return kind.__module__.startswith("hmmlab.model.")


def _value(value: Any) -> str:
    if isinstance(value, Emissions):
        fields = [
            (name, getattr(value, name)) for name in (*value.parameter_names, *value.setting_names) if name != "symbols"
        ]
        given = [f"{name}={_value(item)}" for name, item in fields if item is not None and item is not False]
        return f"{'hl.' * _public(type(value))}{type(value).__name__}({', '.join(given)})"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    return re.sub("nan|inf", r"np.\g<0>", repr(value.tolist())) if isinstance(value, np.ndarray) else repr(value)


def _sequence(x: Array) -> str:
    firsts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).reshape(len(x) - 1, x[0].size).any(axis=1)))
    if len(x) < 4 * len(firsts) + 4:
        return f"np.array({_value(x)})"
    return f"np.repeat({_value(x[firsts])}, {_value(np.diff(firsts, append=len(x)))}{', axis=0' * (x.ndim > 1)})"


def _wrapped(line: str) -> str:
    return textwrap.fill(line, WIDTH, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False)
