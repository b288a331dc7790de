"""One comparison as rows: verdicts, EM histories, times, and the decoded data."""

import contextlib
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import metadata

import numpy as np
from tqdm import tqdm

from hmmlab.arrays import Array
from hmmlab.errors import HMMError
from hmmlab.formats.model_file import to_record
from hmmlab.formats.rows import Row
from hmmlab.inference.decoding import viterbi
from hmmlab.inference.evaluation import log_likelihood, posteriors
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.comparing import compare, entered
from hmmlab.referee.comparison import Comparison
from hmmlab.referee.timing import time_operation
from hmmlab.referee.truth import QUANTITIES
from hmmlab.referee.verdicts import NOT_JUDGED, RAISED, REFERENCE, WRONG, Verdict
from hmmlab.threads import get_threads

STEPS, EM_STEPS = 200_000, 5_000
"""The reference and pomegranate loop over time in Python. With few states, they take seconds on this many steps."""
FEWEST_STEPS = 50
SHRINKING_SECONDS = 5
DRAWN_STEPS, DRAWN_VALUES, HELD_POSTERIORS = 20_000, 400_000, 50_000_000


@dataclass(frozen=True)
class Subject:
    """What is compared, with the words that the report uses for it."""

    model: HMM
    start: HMM
    """Where EM begins."""
    data: Sequences
    about: dict[str, str]
    """Under "data", "model" and "start"."""
    columns: Sequence[str] = ()
    dates: Array | None = None


def measure(
    subject: Subject,
    backends: Sequence[str] | None,
    updates: int,
    steps: int | None,
    em_steps: int | None,
    timeout: float,
) -> list[Row]:
    """EM is judged, and everything is timed, on the first `em_steps`; the rest is judged on the first `steps`."""
    model, data = subject.model, subject.data
    dearer = max(1, model.n_states**2 / 250)
    part = prefix(model, data, steps or max(int(STEPS / dearer), FEWEST_STEPS))
    em_part = prefix(model, part, em_steps or max(int(EM_STEPS / dearer), FEWEST_STEPS))
    questions = (model, part, QUANTITIES[:-1]), (subject.start, em_part, QUANTITIES[-1:])
    inference, learning = (
        compare(start, x, backends=backends, quantities=asked, updates=updates, timeout=timeout)
        for start, x, asked in tqdm(questions, "comparing", leave=False, disable=None)
    )
    whole, score = _joined(inference, learning), log_likelihood(model, data)
    rows = [_overview(subject, whole, score, updates)]
    for row in whole:
        rows.append(
            {"kind": "verdict", "steps": len((em_part if row.quantity == "em" else part).values)} | row.record()
        )
    for name, history in learning.histories.items():
        rows.append({"kind": "history", "backend": name, "values": history[np.isfinite(history).cumprod() > 0]})
    rows += _timings(whole, subject, em_part, timeout)
    return rows + _reproduction(inference, learning) + ([_decoded(subject)] if score > -np.inf else [])


def _reproduction(*results: Comparison) -> list[Row]:
    """Of the first failure that shows again. A time-out cannot be shrunk, and would take as long once more."""
    for result in results:
        for row in (row for row in result if row.verdict in (WRONG, RAISED)):
            with contextlib.suppress(HMMError):
                script = result.reproduction(row.backend, row.quantity, SHRINKING_SECONDS)
                return [{"kind": "reproduction", "script": script}]
    return []


def _joined(first: Comparison, second: Comparison) -> Comparison:
    """A row for every backend and quantity, even if only one part of the data was short enough to enumerate."""
    given = {(row.backend, row.quantity): row for row in [*first, *second]}
    rows = [
        given.get((backend, quantity), Verdict(NOT_JUDGED, backend=backend, quantity=quantity))
        for backend in dict.fromkeys(backend for backend, _ in given)
        for quantity in QUANTITIES
    ]
    return replace(first, rows=rows, reference=" and ".join(dict.fromkeys([first.reference, second.reference])))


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


def _timings(result: Comparison, subject: Subject, data: Sequences, timeout: float) -> Iterator[Row]:
    answered = [row for row in result if row.right or row.verdict in (REFERENCE, WRONG)]
    for row in tqdm(answered, "timing", leave=False, disable=None):
        model = subject.start if row.quantity == "em" else subject.model
        updates = 1 if row.detail else 2  # A note on EM says that it could not go on.
        with entered(row.backend, timeout) as contestant:
            try:
                times = contestant.call(_time, row.quantity, model, data, updates)
            except Exception as error:  # A peer may raise anything on other data than it was judged on.
                times = {"failure": str(error)}
        yield {"kind": "timing", "backend": row.backend, "quantity": row.quantity, "steps": len(data.values)} | times


def _time(backend: str, quantity: str, model: HMM, data: Sequences, updates: int) -> Row:
    timing = time_operation(backend, quantity, model, data, updates=updates, seconds=0.1)
    return {"median": timing.median, "low": timing.low, "high": timing.high, "repeats": timing.repeats}


def _decoded(subject: Subject) -> Row:
    """All steps are decoded; of long data every n-th is kept for the picture."""
    model, data = subject.model, replace(subject.data, listed=False)
    count, width = len(data.values), data.values[0].size + model.n_states
    every = -(-count // max(min(DRAWN_STEPS, DRAWN_VALUES // width), FEWEST_STEPS))
    values = data.values[::every]
    return {
        "kind": "decoded",
        "every": every,
        "columns": list(subject.columns),
        "dates": None if subject.dates is None else subject.dates[::every].astype(str),
        "dtype": values.dtype.name,
        "values": np.where(np.isnan(values), np.array(None), values),
        "offsets": np.unique(-(-data.offsets // every)),
        "states": viterbi(model, data).states[::every],
        "posteriors": posteriors(model, data)[::every].round(3) if count * model.n_states <= HELD_POSTERIORS else None,
    }
