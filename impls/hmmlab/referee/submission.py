"""Someone's own Python code as a backend: a file, a module or any object."""

import difflib
import functools
import inspect
import os
import sys
import types
from pathlib import Path
from typing import Any

from hmmlab.backend import Backend, Engine, get_backend
from hmmlab.errors import HMMError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.calling import array_names, called, described
from hmmlab.referee.contestant import METHODS, START_SECONDS, answer
from hmmlab.referee.declaration import BACKEND_SCOPE, QUANTITY, SINGLE, TABLE_SCOPE, Declaration, Scope
from hmmlab.referee.isolated import Crashed, TimedOut, Worker
from hmmlab.referee.outside import Submission
from hmmlab.referee.portable import Portable

DECLARATIONS = "FAMILIES", "END_PROBABILITIES", "MISSING_VALUES"


class Functions(Submission):
    """A module, or any object, with some of the functions that `hmmlab check` takes, or with a backend in it."""

    def __init__(self, holder: object, **options: Any) -> None:
        name = holder.name if isinstance(holder, Backend) else getattr(holder, "__name__", type(holder).__name__)
        super().__init__(name, **options)
        self._holder = holder

    def holder(self) -> object:
        return self._holder

    def declared(self) -> Declaration:
        return _declaration(self.name, self.holder())

    def require(self) -> None:
        if backend := _backend_in(self.holder()):
            backend.require()

    def load(self) -> None:
        super().load()
        if backend := _backend_in(self.holder()):
            backend.load()

    def call(self, function: str, model: HMM, data: Sequences) -> Any:
        if backend := _backend_in(holder := self.holder()):
            return answer(backend, QUANTITY[function], model, data)
        return called(function, getattr(holder, function), model, data, getattr(holder, "__file__", None))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if (holder := state.get("_holder")) is not None:
            names = [*QUANTITY, *DECLARATIONS, "PRECISION", "__file__", "__name__", *_backends_in(holder)]
            state["_holder"] = Portable(holder, names)
        return state


class File(Functions):
    """The code of a Python file, which is run when it is first needed and again if it has changed."""

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        Submission.__init__(self, Path(path).name, **options)
        self.path = Path(path).resolve()
        if not self.path.is_file():
            raise HMMError(f"{path} is not a file")

    def holder(self) -> object:
        return _imported(self.path, self.path.stat().st_mtime_ns)

    def declared(self) -> Declaration:
        return _declaration_of_file(self.name, self.holder())

    def arguments(self) -> tuple[Any, ...]:
        return (str(self.path),)

    def require(self) -> None:
        """Nothing, since the file may run only where it is judged."""


def as_backend(subject: object) -> str | Backend:
    """Whatever a user hands the referee, as a backend or the name of one. Code that cannot be judged is refused."""
    backend = _wrapped(subject)
    if isinstance(backend, File) and backend is not subject:
        with Worker(quiet=True) as worker:
            declaration_in(worker, backend, START_SECONDS)
    elif isinstance(backend, Functions) and backend is not subject:
        backend.declaration()
    return backend


def as_submission(subject: object, **options: Any) -> Submission:
    """As `as_backend`, but with a declaration to ask for, and without running any of the code."""
    backend = _wrapped(subject)
    return (backend if isinstance(backend, Submission) else Functions(get_backend(backend))).with_options(**options)


def _wrapped(subject: object) -> str | Backend:
    if isinstance(subject, os.PathLike) or (isinstance(subject, str) and _is_path(subject)):
        return File(subject)
    if isinstance(subject, str | Backend):
        return subject
    if isinstance(subject, type) and issubclass(subject, Backend):
        return _instance(subject)  # type: ignore[arg-type]
    if callable(subject) and (name := getattr(subject, "__name__", "")) in QUANTITY:
        return Functions(types.SimpleNamespace(**{name: subject, "__name__": name}))
    return Functions(subject)


def declaration_in(worker: Worker, submission: Submission, seconds: float | None) -> Declaration:
    """What the code declares, which it has `seconds` to say."""
    worker.call(_is_path, "")  # Importing hmmlab is not on its clock.
    try:
        return worker.call(submission.declaration, timeout=seconds)
    except (Crashed, TimedOut) as error:
        raise HMMError(f"{submission.name} cannot be imported: {error}") from None


def _is_path(text: str) -> bool:
    return text.lower().endswith(".py") or Path(text).name != text


def _declaration(name: str, holder: object) -> Declaration:
    families, end, missing = (getattr(holder, key, None) for key in DECLARATIONS)
    precision, scopes = getattr(holder, "PRECISION", None), {}
    if backend := _backend_in(holder):
        for quantity, method in METHODS.items():
            inherited = getattr(getattr(backend, method), "__func__", None) is getattr(Backend, method)
            if isinstance(backend, Engine) or not inherited:
                scopes[SINGLE[quantity]] = BACKEND_SCOPE.declaring(families, end, missing)
        precision = precision or backend.precision
    arrays = {function: array_names(function, getattr(holder, function)) for function in _defined(holder)}
    for function, names in arrays.items():
        if names:
            scopes[function] = TABLE_SCOPE.declaring(families, end=bool({"end", "log_end"} & set(names)))
        else:
            scopes[function] = Scope().declaring(families, end, missing)
    others = {other.lower(): other for other in dir(holder) if other not in QUANTITY}
    absent = [function for function in QUANTITY if function not in scopes]
    lookalikes = {}
    for other in others:
        for function in set(absent) & set(difflib.get_close_matches(other, QUANTITY, 1, 0.8)):
            lookalikes[function] = others[other]
    if not scopes:
        hints = "".join(f"; is {other} meant to be {function}?" for function, other in lookalikes.items())
        raise HMMError(f"{name} is no backend, and defines none of {', '.join(QUANTITY)}{hints}")
    return Declaration(scopes, precision, lookalikes, arrays)


_declaration_of_file = functools.cache(_declaration)


def _defined(holder: object) -> list[str]:
    return [] if isinstance(holder, Backend) else [name for name in QUANTITY if callable(getattr(holder, name, None))]


def _backend_in(holder: object) -> Backend | None:
    """The backend of a module that defines no functions: `BACKEND`, else its one instance, else its one subclass."""
    if isinstance(holder, Backend):
        return holder
    if _defined(holder) or not (found := _backends_in(holder)):
        return None
    instances = {name: value for name, value in found.items() if isinstance(value, Backend)}
    choices = {"BACKEND": found["BACKEND"]} if "BACKEND" in found else instances or found
    if len(set(map(id, choices.values()))) > 1:
        raise HMMError(f"there are several backends ({', '.join(choices)}); name the one to judge BACKEND")
    choice = next(iter(choices.values()))
    return choice if isinstance(choice, Backend) else _instance(choice)


def _backends_in(holder: object) -> dict[str, Any]:
    def counts(name: str, value: object) -> bool:
        own = name == "BACKEND" or getattr(value, "__module__", "") == getattr(holder, "__name__", None)
        return isinstance(value, Backend) or (isinstance(value, type) and issubclass(value, Backend) and own)

    attributes = vars(holder) if isinstance(holder, types.ModuleType | types.SimpleNamespace) else {}
    return {name: value for name, value in attributes.items() if counts(name, value)}


@functools.cache
def _instance(kind: type[Backend]) -> Backend:
    try:
        inspect.signature(kind).bind()
    except TypeError:
        raise HMMError(f"{kind.__name__} takes arguments, so make an instance of it") from None
    return kind()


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
        raise HMMError(f"{path.name} cannot be imported: {described(error, str(path))}") from error
    return module
