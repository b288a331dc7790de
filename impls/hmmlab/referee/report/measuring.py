"""One comparison as rows: verdicts, EM histories, times, and the decoded data."""

import contextlib
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import metadata

import numpy as np
from tqdm import tqdm

from hmmlab.arrays import Array
from hmmlab.backend import Backend, get_backend
from hmmlab.errors import HMMError
from hmmlab.formats.model_file import to_record
from hmmlab.formats.rows import Row
from hmmlab.inference.decoding import viterbi
from hmmlab.inference.evaluation import log_likelihood, posteriors
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.comparing import compare, entered
from hmmlab.referee.comparison import Comparison
from hmmlab.referee.report.starting import em_start
from hmmlab.referee.timing import time_operation
from hmmlab.referee.truth import QUANTITIES, is_long
from hmmlab.referee.verdicts import FLOAT32_ONLY, NOT_JUDGED, REFERENCE, TIMED_OUT, WRONG, Verdict
from hmmlab.threads import get_threads

TIMED_STEPS = 5_000
"""Timing repeats each call, and some backends loop over time in Python. With many states it takes fewer steps."""
FEWEST_STEPS = 50
TIMED = REFERENCE, WRONG, FLOAT32_ONLY
"""With the right ones, the verdicts of the answers that are timed."""
SHRINKING_SECONDS = 5
DRAWN_STEPS, DRAWN_VALUES, HELD_POSTERIORS = 20_000, 400_000, 50_000_000


@dataclass(frozen=True)
class Subject:
    """What is compared, with the words that the report uses for it."""

    model: HMM
    data: Sequences
    about: dict[str, str]
    """Under "data" and "model"."""
    columns: Sequence[str] = ()
    times: tuple[Array, str] | None = None
    """The date or number of each step, and their name."""
    start: tuple[HMM, str] | None = None
    """Where EM begins, and the words for it. None leaves that to `em_start`."""


def measure(
    subject: Subject,
    backends: Sequence[str | Backend] | None,
    updates: int,
    steps: int | None,
    em_steps: int | None,
    timeout: float,
) -> list[Row]:
    """All steps are judged, unless `steps`, or `em_steps` for EM, say how many."""
    model, data = subject.model, subject.data
    part = prefix(model, data, steps or len(data.values))
    em_part = prefix(model, part, em_steps or len(part.values))
    timed_steps = max(int(TIMED_STEPS / max(1, model.n_states**2 / 250)), FEWEST_STEPS)
    start, about_start = subject.start or em_start(model, em_part, updates)
    # The model itself is always updated too, since a fault may show at its numbers alone.
    questions = [(model, part, QUANTITIES[:-1], 0), (start, em_part, QUANTITIES[-1:], updates)]
    questions += [(model, em_part, QUANTITIES[-1:], 1)] * (start is not model)
    results = [
        compare(begin, x, backends=backends, quantities=asked, updates=count, timeout=timeout)
        for begin, x, asked, count in tqdm(questions, "comparing", leave=False, disable=None)
    ]
    whole, score = _joined(*results), log_likelihood(model, data)
    rows = [_overview(replace(subject, about=subject.about | {"start": about_start}), whole, score, updates)]
    for row in whole:
        rows.append(
            {"kind": "verdict", "steps": len((em_part if row.quantity == "em" else part).values)} | row.record()
        )
    for name, history in results[1].histories.items():
        rows.append({"kind": "history", "backend": name, "values": history[np.isfinite(history).cumprod() > 0]})
    rows += _timings(whole, backends or (), model, start, prefix(model, em_part, em_steps or timed_steps), timeout)
    return rows + _reproduction(*results) + ([_decoded(subject)] if score > -np.inf else [])


def _reproduction(*results: Comparison) -> list[Row]:
    """Of the first failure that shows again. A time-out cannot be shrunk, and would take as long once more."""
    for result in results:
        for row in (row for row in result if row.failed and row.verdict != TIMED_OUT):
            with contextlib.suppress(HMMError):
                script = result.reproduction(row.backend, row.quantity, SHRINKING_SECONDS)
                return [{"kind": "reproduction", "script": script}]
    return []


def _joined(inference: Comparison, learning: Comparison, at_model: Comparison | None = None) -> Comparison:
    """A row for every backend and quantity, even if the parts of the data have different references."""
    given = {(row.backend, row.quantity): row for row in [*inference, *learning]}
    for row in () if at_model is None else at_model:
        if row.failed and not given[row.backend, row.quantity].failed:
            given[row.backend, row.quantity] = replace(row, detail=f"from the model itself, {row.detail}")
    rows = [
        given.get((backend, quantity), Verdict(NOT_JUDGED, backend=backend, quantity=quantity))
        for backend in dict.fromkeys(backend for backend, _ in given)
        for quantity in QUANTITIES
    ]
    references = dict.fromkeys([inference.reference, learning.reference])
    return replace(inference, rows=rows, reference=" and ".join(references))


def prefix(model: HMM, data: Sequences, limit: int) -> Sequences:
    """At most the first `limit` steps; whole sequences if that keeps half of them, or if the model has an end."""
    whole = int(np.searchsorted(data.offsets, limit, side="right")) - 1
    if whole == len(data) or 2 * data.offsets[whole] >= limit or (whole and model.end is not None):
        return data.part(0, whole)
    return Sequences(data.values[:limit], np.append(data.offsets[: whole + 1], limit))


def _overview(subject: Subject, result: Comparison, score: float, updates: int) -> Row:
    used = {"hmmlab", "numpy", "numba"} | {name.partition("-")[0] for name in result.compared}
    versions = sorted({f"{item.name} {item.version}" for item in metadata.distributions() if item.name in used})
    return {
        "kind": "overview",
        "agree": result.agree,
        "compared": result.compared,
        "reference": result.reference,
        "summary": result.summary,
        "log_likelihood": score if np.isfinite(score) else "-inf",
        "steps": len(subject.data.values),
        "sequences": len(subject.data),
        "updates": updates,
        "about": subject.about,
        "model": to_record(subject.model),
        "machine": f"{get_threads()} threads, {platform.machine()} {platform.system()}",
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def _timings(
    result: Comparison, backends: Sequence[str | Backend], model: HMM, start: HMM, data: Sequences, timeout: float
) -> Iterator[Row]:
    given = {get_backend(backend).name: backend for backend in backends}
    for name in tqdm(result.compared, "timing", leave=False, disable=None):
        with entered(given.get(name, name), timeout, is_long(model.n_states, data)) as contestant:
            for row in (row for row in result if row.backend == name and (row.right or row.verdict in TIMED)):
                updates = 1 if row.detail else 2  # A note on EM says that it could not go on.
                begin = start if row.quantity == "em" else model
                try:
                    times = contestant.call(_time, row.quantity, begin, data, updates)
                except Exception as error:  # A peer may raise anything on other data than it was judged on.
                    times = {"failure": str(error)}
                yield {"kind": "timing", "backend": name, "quantity": row.quantity, "steps": len(data.values)} | times


def _time(backend: str | Backend, quantity: str, model: HMM, data: Sequences, updates: int) -> Row:
    timing = time_operation(backend, quantity, model, data, updates=updates, seconds=0.1)
    return {"median": timing.median, "low": timing.low, "high": timing.high, "repeats": timing.repeats}


def _decoded(subject: Subject) -> Row:
    """All steps are decoded; of long data every n-th is kept for the picture."""
    model, data = subject.model, replace(subject.data, listed=False)
    count, width = len(data.values), data.values[0].size + model.n_states
    every = -(-count // max(min(DRAWN_STEPS, DRAWN_VALUES // width), FEWEST_STEPS))
    values, (times, axis) = data.values[::every], subject.times or (np.arange(count), "step")
    dated = times.dtype.kind == "M"
    return {
        "kind": "decoded",
        "every": every,
        "columns": list(subject.columns),
        "axis": axis,
        "dates": times[::every].astype(str) if dated else None,
        "times": None if dated else times[::every],
        "dtype": values.dtype.name,
        "values": np.where(np.isnan(values), np.array(None), values),
        "offsets": np.unique(-(-data.offsets // every)),
        "states": viterbi(model, data).states[::every],
        "posteriors": posteriors(model, data)[::every].round(3) if count * model.n_states <= HELD_POSTERIORS else None,
    }
