"""Someone's own functions as a backend."""

import difflib
import functools
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.backend import Backend
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.cases import as_given
from hmmlab.referee.contestant import Failure
from hmmlab.referee.judging import Malformed, numbers

FUNCTIONS = {"log-likelihood": "log_likelihood", "posteriors": "posteriors", "viterbi": "viterbi", "em": "em_step"}
DECLARATIONS = {"families": "FAMILIES", "end": "END_PROBABILITIES", "missing": "MISSING_VALUES"}
UNDECLARED = {"families": "categorical", "end": False, "missing": False}


class Functions(Backend):
    """A module, or any object, with some of `log_likelihood`, `posteriors`, `viterbi` and `em_step`."""

    def __init__(self, holder: object) -> None:
        self._holder, self.name = holder, getattr(holder, "__name__", type(holder).__name__)

    def holder(self) -> object:
        return self._holder

    def quantities(self) -> list[str]:
        """Those that have a function, of which there must be one."""
        found = [quantity for quantity, name in FUNCTIONS.items() if getattr(self.holder(), name, None) is not None]
        if not found:
            hints = "".join(f"; is {other} meant to be {name}?" for name, other in self.lookalikes().items())
            raise HMMError(f"{self.name} defines none of {', '.join(FUNCTIONS.values())}{hints}")
        return found

    def lookalikes(self) -> dict[str, str]:
        """For each function that is not defined, a name that may be a misspelling of it."""
        names = {other.lower(): other for other in dir(self.holder())}
        absent = [name for name in FUNCTIONS.values() if not hasattr(self.holder(), name)]
        return {name: names[other] for name in absent for other in difflib.get_close_matches(name, names, 1, 0.8)}

    def scope(self) -> dict[str, Any]:
        """What it declares, as keywords of `catalogue`."""
        return {key: getattr(self.holder(), name, UNDECLARED[key]) for key, name in DECLARATIONS.items()}

    def log_likelihoods(self, model: HMM, data: Sequences) -> Floats:
        return np.array([numbers(self._call("log_likelihood", model, x), ()) for x in _plain(model, data)])

    def posteriors(self, model: HMM, data: Sequences) -> Floats:
        parts = [numbers(self._call("posteriors", model, x), (len(x), model.n_states)) for x in _plain(model, data)]
        return np.concatenate(parts)

    def viterbi(self, model: HMM, data: Sequences) -> Any:
        return np.concatenate([numbers(self._call("viterbi", model, x), (len(x),)) for x in _plain(model, data)]), None

    def em_step(self, model: HMM, data: Sequences) -> Any:
        updated = self._call("em_step", model, _plain(model, data))
        if not isinstance(updated, HMM):
            raise Malformed(f"returned {type(updated).__name__}, not an hl.HMM")
        return None, updated

    def _call(self, name: str, model: HMM, x: Any) -> Any:
        if (function := getattr(self.holder(), name, None)) is None:
            raise UnsupportedError(f"{self.name} does not define {name}")
        before = _contents(model, x)
        try:
            result = function(model, x)
        except (Exception, SystemExit) as error:
            raise Failure(_described(error, getattr(self.holder(), "__file__", None))) from error
        if _contents(model, x) != before:
            raise Malformed("changed its arguments")
        return result


class File(Functions):
    """The functions of a Python file, which is run when they are first needed and again if it has changed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.name = Path(path).resolve(), Path(path).name

    def holder(self) -> object:
        return _imported(self.path, self.path.stat().st_mtime_ns)

    def require(self) -> None:
        self.holder()


def as_backend(subject: object) -> str | Backend:
    """Whatever a user hands the referee, as a backend or the name of one."""
    return subject if isinstance(subject, str | Backend) else Functions(subject)


@functools.cache
def _imported(path: Path, version: int) -> types.ModuleType:
    """As `import` would run it, under a name that hides no other module."""
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else f"checked_{version}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # Or an installed copy would be judged in place of the code beside the file.
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise HMMError(f"{path.name} cannot be imported: {_described(error, str(path))}") from error
    return module


def _plain(model: HMM, data: Sequences) -> list[Array]:
    return [as_given(model.emissions, x) for x in data.split(data.values)]


def _contents(model: HMM, x: Any) -> list[bytes]:
    return [np.asarray(part).tobytes() for part in (*model.parameters().values(), *(x if type(x) is list else [x]))]


def _described(error: BaseException, file: str | None) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__}{f' at line {lines[-1]}' if lines else ''}: {' '.join(str(error).split())}"
