"""Questions and answers as lines of JSON, for code in any language. docs/protocol.md is the specification."""

import difflib
import json
import re
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.errors import HMMError, InvalidModelError, UnsupportedError
from hmmlab.formats.model_file import to_record
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.product import Product
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.calling import assembled
from hmmlab.referee.cases import as_given
from hmmlab.referee.contestant import Failure
from hmmlab.referee.declaration import QUANTITY, SINGLE, TABLE_SCOPE, Declaration, Scope
from hmmlab.referee.distributions import log_density
from hmmlab.referee.judging import Malformed, numbers
from hmmlab.referee.outside import reference_emissions

VERSION = 1
SWITCHES = "end_probabilities", "missing_values", "log_emissions"
FIELDS = "protocol", "functions", "families", "precision", "first_state", *SWITCHES
OUTCOMES = "result", "unsupported", "error"
DECLARING = re.compile(r'\{.*"(protocol|functions)"\s*:.*')
REPLYING = re.compile(rf'\{{.*"({"|".join(OUTCOMES)})"\s*:.*')
"""These find the messages among whatever else a program prints."""

Message = dict[str, Any]


class Speaker:
    """A program as its first message declares it, which says how to put questions to it and read its replies."""

    def __init__(self, message: Message) -> None:
        fields = {name: _unboxed(value) for name, value in message.items() if value is not None}
        if fields.get("protocol") != VERSION:
            raise HMMError(f'it must declare "protocol": {VERSION}, not {json.dumps(fields.get("protocol"))}')
        for name in fields.keys() - set(FIELDS):
            close = difflib.get_close_matches(name.lower(), FIELDS, 1) or [f"one of {', '.join(FIELDS)}"]
            raise HMMError(f"it declares {name!r}, which is unknown; is it meant to be {close[0]}?")
        functions = given if isinstance(given := fields.get("functions"), list) else [given]
        if not functions or any(name not in SINGLE.values() for name in functions):
            raise HMMError(f'"functions" must be some of {", ".join(SINGLE.values())}; not {json.dumps(given)}')
        for name in (*SWITCHES, "first_state"):
            if fields.get(name, 0) not in (0, 1):
                raise HMMError(f'"{name}" must be {"true or false" if name in SWITCHES else "0 or 1"}')
        end, missing, self.tables = (fields.get(name) for name in SWITCHES)
        scope = (TABLE_SCOPE if self.tables else Scope()).declaring(fields.get("families"), end, missing)
        self.first_state = fields.get("first_state", 0)
        scopes = {name: scope for name in SINGLE.values() if name in functions}
        self.declaration = Declaration(scopes, fields.get("precision"))

    def answer(self, reply: Message, function: str, model: HMM, data: Sequences) -> Any:
        """In the form of the backend's method."""
        if (error := reply.get("error")) not in (None, {}):  # R writes NULL as {}.
            raise Failure(" ".join(str(_unboxed(error)).split()))
        if (reason := reply.get("unsupported")) not in (None, {}):
            raise UnsupportedError(str(_unboxed(reason)))
        quantity, result = QUANTITY[function], reply.get("result")
        if quantity == "em":
            return None, self._model(result, model, data)
        answer = assembled(quantity, result if isinstance(result, list) else [result], model, data, _numbers)
        return (answer[0] - self.first_state, None) if quantity == "viterbi" else answer

    def _model(self, result: Any, model: HMM, data: Sequences) -> HMM:
        names = ["start", "transitions", *["end"] * (model.end is not None)]
        chain = {name: _numbers(_field(result, name), getattr(model, name).shape) for name in names}
        try:
            if self.tables and "emissions" not in result:
                emissions = reference_emissions(model, data)
            else:
                emissions = _emissions(result.get("emissions"), model.emissions)
            return HMM(chain["start"], chain["transitions"], emissions, end=chain.get("end"))
        except HMMError as error:
            raise InvalidModelError(str(error)) from error


def question(function: str, model: HMM, data: Sequences, tables: bool) -> Message:
    """A request without its id."""
    sequences = [{"x": _listed(as_given(model.emissions, x))} for x in data.split(data.values)]
    if tables:
        for sequence, table in zip(sequences, data.split(log_density(model.emissions, data.values))):
            sequence["log_emissions"] = _listed(table)
    chain = {
        name: _listed(array) for name in ("start", "transitions", "end") if (array := getattr(model, name)) is not None
    }
    try:
        chain["emissions"] = to_record(model)["emissions"]
    except HMMError as error:
        if not tables:
            raise UnsupportedError(str(error)) from error
    return {"function": function, "model": chain, "sequences": sequences}


def line(message: Message) -> str:
    """Strict JSON in ASCII, whose numbers read back bit for bit."""
    return json.dumps(message, allow_nan=False, separators=(",", ":")) + "\n"


def found(pattern: re.Pattern[str], text: str) -> Message | None:
    """The message in a line of output, if there is one of that sort."""
    if not (match := pattern.match(text, max(text.find("{"), 0))):
        return None
    try:
        return dict(json.JSONDecoder().raw_decode(match[0])[0])
    except (ValueError, RecursionError) as error:
        at = getattr(error, "pos", 0)
        raise Malformed(
            f"wrote a line that is not JSON, near {match[0][max(at - 20, 0) : at + 20]!r}; a message is one whole "
            'line, and infinity is the string "-Inf"'
        ) from None


def identifier(reply: Message) -> str:
    return str(_unboxed(reply.get("id", "")))


def _listed(array: Array) -> Any:
    if np.isfinite(array).all():
        return array.tolist()
    items = array.astype(object)
    items[np.isnan(array)], items[array == -np.inf], items[array == np.inf] = None, "-Inf", "Inf"
    return items.tolist()


def _numbers(value: Any, shape: tuple[int, ...]) -> Floats:
    """Axes of length 1 may come and go, as they do in R. Null and "NA" are NaN; other strings spell a number."""
    try:
        items = np.array(value, dtype=object)
        items[items == "NA"] = None
        array = items.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"returned {json.dumps(value)[:60]}, not numbers of shape {shape}") from None
    return numbers(array.reshape(shape) if array.squeeze().shape == tuple(n for n in shape if n != 1) else array, shape)


def _emissions(record: Any, old: Emissions) -> Emissions:
    if not isinstance(old, Product):
        new = {name: _numbers(_field(record, name), np.shape(array)) for name, array in old.parameters().items()}
        return old.with_parameters(new) if new else old
    if not isinstance(parts := _field(record, "parts"), list) or len(parts) != len(old.parts):
        raise Malformed(f'did not return {len(old.parts)} "parts"')
    return Product(map(_emissions, parts, old.parts))


def _field(record: Any, name: str) -> Any:
    if not isinstance(record, dict) or name not in record:
        raise Malformed(f'returned a model without "{name}"')
    return record[name]


def _unboxed(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value
