"""Time every backend on one shape, each in a process of its own, and judge the answers."""

import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import psutil

import hmmlab as hl
from benchmark.memory import watch_memory
from benchmark.problems import Problem, problem
from benchmark.shapes import Shape
from hmmlab.backend import Prepared
from hmmlab.formats.rows import Row
from hmmlab.inference.paths import score_path
from hmmlab.referee.isolated import TimedOut, Worker
from hmmlab.referee.timing import measure, prepare_operation

# Far above float64 rounding, so that no peer loses a cell to it. Posteriors are absolute, the others relative.
TOLERANCES = {"log-likelihood": 1e-9, "viterbi": 1e-9, "posteriors": 1e-6, "em": 1e-8}
COMPILING = ("native", "dynamax")
COMPILING_LIMIT, LONGEST_LIMIT, SHORTEST_LIMIT = 180.0, 20.0, 0.4
"""Seconds for a first call."""
OUTPACED = 3
"""A peer that compiles nothing is stopped when it has taken this many times as long as a correct one."""
ROUNDS, SLOWEST_IN_TURN = 4, 0.1

_timed: list[Prepared] = []
"""In a worker, the call that it timed last."""


def trials(shape: Shape, workers: dict[str, Worker], operations: list[str], seconds: float) -> Iterator[Row]:
    """A row for each operation and backend."""
    case = problem(shape)
    for operation in operations:
        updates = shape.updates if operation == "em" else 1
        truth, limit, rows = expected(operation, case, updates), LONGEST_LIMIT, []
        for backend, worker in workers.items():
            # A new process may still have modules to load, and lost states are judged against hmmlearn's log mode.
            patient = not worker.running or (backend == "hmmlearn" and shape.chain == "change-point")
            allowed = COMPILING_LIMIT if backend in COMPILING else LONGEST_LIMIT if patient else limit
            row = _ask(worker, backend, operation, case, updates, seconds, allowed)
            if "answer" in row:
                row |= judged(operation, case, row.pop("answer"), truth)
            elif row["status"] == "timed out" and allowed < LONGEST_LIMIT:
                row["status"] = "outpaced"
            if backend != "native" and row["status"] == "correct":
                limit = min(limit, max(SHORTEST_LIMIT, OUTPACED * updates * row["median"]))
            rows.append({"operation": operation, "backend": backend, "updates": updates} | row)
        _take_turns(rows, workers, seconds / 4)
        yield from rows


def _take_turns(rows: list[Row], workers: dict[str, Worker], seconds: float) -> None:
    """Time native and the leading peers again, in turn, so that a change in the machine's speed meets them all."""
    right = [row for row in rows if row["status"] == "correct"]
    best = min((row["median"] * row["updates"] for row in right if row["backend"] != "native"), default=np.inf)
    close = [row for row in right if row["backend"] == "native" or row["median"] * row["updates"] < 2 * best]
    if best > SLOWEST_IN_TURN:
        return
    rounds = [
        [workers[row["backend"]].call(_again, n, seconds, row["updates"]) for row in close] for n in range(ROUNDS)
    ]
    for row, later in zip(close, zip(*rounds)):
        row |= {key: float(np.median([own[key] for own in (row, *later)])) for key in ("median", "low", "high")}
        row["repeats"] += sum(own["repeats"] for own in later)


def expected(operation: str, case: Problem, updates: int) -> Any:
    call = prepare_operation(hl.get_backend("logspace"), operation, *case, updates)
    return _comparable(operation, case, call.read(call.run()))


def judged(operation: str, case: Problem, answer: Any, truth: Any) -> Row:
    if isinstance(answer, hl.HMMError):
        return {"status": "wrong", "detail": str(answer)}
    with np.errstate(all="ignore"):
        scale = 1.0 if operation == "posteriors" else max(abs(truth), 1.0)
        error = float(np.abs(_comparable(operation, case, answer) - truth).max() / scale)
    if not np.isfinite(error):
        return {"status": "wrong", "detail": "NaN, or of probability 0"}
    return {"status": "correct" if error <= TOLERANCES[operation] else "wrong", "error": error}


def _comparable(operation: str, case: Problem, answer: Any) -> Any:
    """A path is judged by its probability, since paths can tie, and a fitted model by its likelihood."""
    if operation == "viterbi":
        return score_path(case.model, case.x, answer, lengths=case.lengths).log_joint
    if operation == "em":
        return hl.log_likelihood(answer, case.x, lengths=case.lengths, backend="logspace")
    return answer


def _ask(worker: Worker, *arguments: Any) -> Row:
    try:
        return worker.call(_trial, *arguments, timeout=1.5 * COMPILING_LIMIT)
    except TimedOut as error:
        return {"status": "timed out", "detail": str(error)}
    except hl.UnsupportedError as error:
        return {"status": "unsupported", "detail": str(error)}
    except Exception as error:
        return {"status": "raised", "detail": f"{type(error).__name__}: {error}".splitlines()[0][:200]}


def _trial(backend: str, operation: str, case: Problem, updates: int, seconds: float, limit: float) -> Row:
    """Runs in the worker. The alarm stops a slow first call without the cost of a new process."""
    with suppress(AttributeError):  # Only Linux and FreeBSD can keep a peer from taking all memory.
        psutil.Process().rlimit(psutil.RLIMIT_DATA, (psutil.virtual_memory().total * 2 // 3,) * 2)
    run, read = prepare_operation(hl.get_backend(backend), operation, *case, updates)
    _timed[:], peaks = [Prepared(run, lambda _: None)], []

    def ring(*_: object) -> None:
        raise TimedOut(f"no answer within {limit:.2g} s")

    def read_leniently(result: Any) -> Any:
        signal.setitimer(signal.ITIMER_REAL, 0)
        try:
            return read(result)
        except hl.HMMError as error:  # An update that is no valid model is a wrong answer, and has a time.
            return hl.HMMError(str(error))

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        timing = measure(Prepared(run, read_leniently), seconds, updates, lambda: peaks.append(watch_memory()))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return vars(timing) | {"megabytes": peaks[0]()}


def _again(turn: int, seconds: float, updates: int) -> Row:
    if hasattr(os, "sched_setaffinity"):  # Virtual cores differ in speed, so in a round all start on the same one.
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[turn % len(cores)]])
        os.sched_setaffinity(0, cores)
    return vars(measure(_timed[0], seconds, updates))
