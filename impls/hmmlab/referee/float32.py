"""Which answers are float32 numbers, and which questions float32 can hold."""

import contextlib
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.errors import HMMError
from hmmlab.referee.distributions import cancelled
from hmmlab.referee.rounding import FLOAT32, VACUOUS, expected
from hmmlab.referee.truth import Truth

SMALLEST, LARGEST = float(np.finfo(np.float32).smallest_normal), float(np.finfo(np.float32).max)


def is_float32(answer: Any) -> bool:
    """By value, since `float()` and `.item()` hide the type. Numbers as round as 0.5 or 42 show nothing."""
    with contextlib.suppress(TypeError, ValueError), np.errstate(over="ignore"):
        values = np.asarray(answer, np.float64)
        values = values[np.isfinite(values)]
        return bool((values == values.astype(np.float32)).all() and (values != values.astype(np.float16)).any())
    return False


def beyond_float32(truth: Truth) -> str:
    """Why the model or the data lose their meaning in float32; empty if they do not."""
    values = truth.data.values
    if (abs(values[np.isfinite(values)]) > LARGEST).any() or _range_matters(truth):
        return "it needs numbers beyond the range of float32"
    rounding = FLOAT32.eps * expected(truth, cancelled(truth.model.emissions, values))
    if (rounding > VACUOUS * (1 + expected(truth, abs(truth.table)))).any():
        return "its densities need more digits than float32 has"
    return ""


def _range_matters(truth: Truth) -> bool:
    """Fitted models often have probabilities below 1e-38 on which nothing depends."""
    model = truth.model
    if all(np.array_equal(values, _in_range(values)) for values in model.parameters().values()):
        return False
    own = {name: _in_range(values) for name, values in model.emissions.parameters().items()}
    try:
        emissions = model.emissions.with_parameters(own)
    except HMMError:  # As for a variance of 0.
        return True
    end = None if model.end is None else _in_range(model.end)
    chain = {"start": _in_range(model.start), "transitions": _in_range(model.transitions), "end": end}
    scores = Truth(model.unchecked(emissions=emissions, **chain), truth.data).scores
    return not np.allclose(scores, truth.scores, rtol=0, atol=FLOAT32.eps)


def _in_range(values: Floats) -> Floats:
    """Subnormal numbers count as 0, as they do under XLA and on most GPUs."""
    return np.where(abs(values) < SMALLEST, 0.0, np.where(abs(values) > LARGEST, np.inf, values))
