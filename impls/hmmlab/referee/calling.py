"""One call of someone's Python function: the arguments that it asks for, and its result as a backend's answer."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmlab.errors import HMMError, InvalidModelError, UnsupportedError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.cases import as_given
from hmmlab.referee.contestant import Failure
from hmmlab.referee.declaration import BATCH, QUANTITY
from hmmlab.referee.distributions import log_density
from hmmlab.referee.judging import Malformed, numbers
from hmmlab.referee.outside import reference_emissions

CHAIN = "start", "transitions", "end"
TABLE = "log_emissions"
ARRAYS = *CHAIN, *(f"log_{name}" for name in CHAIN), TABLE


def array_names(name: str, function: Callable[..., Any]) -> list[str]:
    """The parameters of a function on arrays, in order; none for a function of a model and data."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # Compiled code may have no signature.
        return []
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    names = [p.name for p in parameters if p.name in ARRAYS]
    if len(required) < 3 and TABLE not in names:
        return []
    parts = sorted(_part(name) for name in names if _part(name) != "end")
    if parts != ["emissions", "start", "transitions"] or set(required) - set(names):
        raise HMMError(
            f"{name} takes ({', '.join(required)}). It must take (model, x), or arrays whose names say what they are: "
            f"start or log_start, transitions or log_transitions, {TABLE}, and optionally end or log_end"
        )
    return names


def arrays(names: list[str], model: HMM, data: Sequences) -> dict[str, Any]:
    """New arrays under the given names. The table is a list, with a (T, K) array for each sequence."""
    end = np.ones(model.n_states) if model.end is None else model.end
    chain = dict(zip(ARRAYS, (model.start, model.transitions, end, *model.logs())))
    tables = data.split(np.array(log_density(model.emissions, data.values), order="C"))
    return {name: tables if name == TABLE else chain[name].copy() for name in names}


def called(name: str, function: Callable[..., Any], model: HMM, data: Sequences, file: str | None) -> Any:
    """The answer of the function `name`, whose errors are located in `file`."""
    quantity, names = QUANTITY[name], array_names(name, function)
    given = arrays(names, model, data) if names else {}
    sequences = given[TABLE] if names else [as_given(model.emissions, x) for x in data.split(data.values)]

    def call(x: Any) -> Any:
        if not names:
            return _guarded(lambda: function(model, x), [*model.parameters().values(), x], file)
        bound = inspect.signature(function).bind_partial()
        bound.arguments.update(given | {TABLE: x})
        return _guarded(lambda: function(*bound.args, **bound.kwargs), list(bound.arguments.values()), file)

    if quantity == "em":
        updated = call(sequences)
        if not names and not isinstance(updated, HMM):
            raise Malformed(f"returned {type(updated).__name__}, not an hl.HMM")
        return None, _with_chain(updated, names, model, data) if names else updated
    return assembled(quantity, call(sequences) if name in BATCH.values() else list(map(call, sequences)), model, data)


def assembled(quantity: str, parts: Any, model: HMM, data: Sequences, read: Callable[..., Any] = numbers) -> Any:
    """A backend's answer from one result for each sequence. `read(part, shape)` gives its numbers."""
    if quantity == "log-likelihood" and not isinstance(parts, list):
        return read(parts, (len(data),))
    if not (isinstance(parts, list) or getattr(parts, "shape", None)) or len(parts) != len(data):
        raise Malformed(f"did not return one result for each of the {len(data)} sequences")
    if quantity == "log-likelihood":
        return np.array([read(part, ()) for part in parts])
    shape = (model.n_states,) if quantity == "posteriors" else ()
    joined = np.concatenate([read(part, (steps, *shape)) for steps, part in zip(data.lengths.tolist(), parts)])
    return joined if quantity == "posteriors" else (joined, None)


def described(error: BaseException, file: str | None) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__}{f' at line {lines[-1]}' if lines else ''}: {' '.join(str(error).split())}"


def _guarded(call: Callable[[], Any], arguments: list[Any], file: str | None) -> Any:
    before = _contents(arguments)
    try:
        result = untracked(call())
    except (UnsupportedError, NotImplementedError) as error:
        raise UnsupportedError(str(error) or described(error, file).removesuffix(": ")) from error
    except (Exception, SystemExit) as error:
        if isinstance(error, InvalidModelError) or _from_constructor(error):
            raise InvalidModelError(described(error, file)) from error
        raise Failure(described(error, file)) from error
    if _contents(arguments) != before:
        raise Malformed("changed its arguments")
    return result


def _from_constructor(error: BaseException) -> bool:
    """Whether a model or a family refused the numbers from which it was to be built."""
    places = [(f.f_globals.get("__name__", ""), f.f_code.co_name) for f, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, HMMError) and any(m.startswith("hmmlab.model.") and f == "__init__" for m, f in places)


def _with_chain(result: Any, names: list[str], model: HMM, data: Sequences) -> HMM:
    """An update on arrays returns the arrays of the chain as it takes them: in that order, and as logs if so named."""
    names, chain = [name for name in names if name != TABLE], {}
    if not isinstance(result, list) or len(result) != len(names):
        raise Malformed(f"did not return the updated ({', '.join(names)})")
    for name, values in zip(names, result):
        if (old := getattr(model, _part(name))) is not None:
            with np.errstate(over="ignore"):
                chain[_part(name)] = (np.exp if name not in CHAIN else np.array)(numbers(values, old.shape))
    if model.end is None and "end" in map(_part, names):  # It has given the ends a share of each row.
        sums = chain["transitions"].sum(axis=1, keepdims=True)
        chain["transitions"] = np.divide(chain["transitions"], sums, out=model.transitions.copy(), where=sums != 0)
    emissions = reference_emissions(model, data)
    try:
        return HMM(chain["start"], chain["transitions"], emissions, end=chain.get("end"))
    except HMMError as error:
        raise InvalidModelError(str(error)) from error


def _part(name: str) -> str:
    return name.removeprefix("log_")


def untracked(value: Any) -> Any:
    """Tuples as lists, and torch's tensors without their gradients and off their devices."""
    if isinstance(value, list | tuple):
        return [untracked(item) for item in value]
    return value.detach().cpu() if hasattr(value, "detach") and not hasattr(value, "get_mask") else value


def _contents(value: Any) -> Any:
    return list(map(_contents, value)) if isinstance(value, list) else np.asarray(value).tobytes()
