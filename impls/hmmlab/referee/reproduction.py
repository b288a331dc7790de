"""A case as Python source, and a script that reproduces a verdict on it."""

import re
import textwrap
from typing import Any

import numpy as np

from hmmlab.arrays import Array
from hmmlab.display import printable
from hmmlab.model.emissions.base import Emissions
from hmmlab.referee.cases import as_given
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.submission import File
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


def script(contestant: Contestant, truth: Truth, verdict: Verdict) -> str:
    """It prints the verdict and exits with status 1 for as long as the fault lasts."""
    backend, emissions = contestant.backend, truth.model.emissions
    own = {type(item) for item in (backend, *getattr(emissions, "parts", [emissions])) if not isinstance(item, str)}
    imports = sorted(f"from {kind.__module__} import {kind.__name__}\n" for kind in own if not _public(kind))
    arguments = repr(str(backend.path)) if isinstance(backend, File) else ""
    entrant = repr(backend) if isinstance(backend, str) else f"{type(backend).__name__}({arguments})"
    heading = printable(f"{contestant.name}, {verdict.quantity}: {verdict.verdict}; {verdict.note}")
    timeout = contestant.timeout
    return f"""{textwrap.fill(heading, WIDTH, initial_indent="# ", subsequent_indent="# ")}
import numpy as np

import hmmlab as hl
{"".join(imports)}
{source(truth)}

backend = {entrant}
result = hl.compare(model, x, backends=backend, quantities={verdict.quantity!r}, updates=1, timeout={timeout})
print(result)
raise SystemExit(0 if result.agree else 1)
"""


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
