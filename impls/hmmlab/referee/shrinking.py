"""From a failing case to a small one that fails in the same way."""

import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.formats.model_file import from_record, to_record
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.precomputed import Precomputed
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.cases import joined
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import INVALID, RAISED, TIMED_OUT, Verdict

Candidates = Iterator[tuple[HMM, Sequences]]

PLAIN_ERROR = 0.1
"""A smaller case keeps this much of an error, or a tenth of it, so that the fault stays plain to see."""
CUTS_PER_SIZE = 8


def shrink(contestant: Contestant, truth: Truth, verdict: Verdict, seconds: float) -> tuple[Truth, Verdict]:
    """Take the first simpler case that still fails, over and over, until none does or `seconds` have passed."""
    original, deadline = verdict, time.monotonic() + seconds
    simplifications = [_fewer_sequences, _fewer_steps, _fewer_states, _fewer_symbols, _rounder]
    if truth.model.n_states > len(truth.data.values):  # Then the states make each try slow.
        simplifications.insert(0, simplifications.pop(2))
    fruitless = 0
    while fruitless < len(simplifications) and verdict.verdict != TIMED_OUT:
        for model, data in simplifications[0](truth.model, truth.data):
            if time.monotonic() > deadline:
                return truth, contestant.located(verdict, truth)
            smaller = Truth(model, data)
            if smaller.possible == truth.possible and not smaller.doubt(verdict.quantity):
                outcome = contestant.trial(verdict.quantity, smaller)[0]
                if _same_fault(outcome, original):
                    truth, verdict, fruitless = smaller, outcome, 0
                    break
        else:
            simplifications.append(simplifications.pop(0))
            fruitless += 1
    return truth, contestant.located(verdict, truth)


def _same_fault(new: Verdict, old: Verdict) -> bool:
    if new.verdict != old.verdict:
        return False
    if old.verdict in (RAISED, INVALID):
        return re.sub(r"\d+", "", new.detail) == re.sub(r"\d+", "", old.detail)
    assert new.error is not None and old.error is not None
    return (new.error == np.inf) == (old.error == np.inf) and new.error >= min(old.error / 10, PLAIN_ERROR)


def _subsets(count: int) -> Iterator[Ints]:
    """What is left of `count` items when a run of them is cut out, long runs first."""
    size = count
    while size > 1:
        size = (size + 1) // 2
        cuts = min(2 * -(-count // size) - 1, CUTS_PER_SIZE)
        for begin in np.unique(np.linspace(0, count - size, cuts).round().astype(int))[::-1]:
            yield np.delete(np.arange(count), np.s_[begin : begin + size])


def _fewer_sequences(model: HMM, data: Sequences) -> Candidates:
    parts = data.split(data.values)
    return ((model, joined([parts[n] for n in kept])) for kept in _subsets(len(parts)))


def _fewer_steps(model: HMM, data: Sequences) -> Candidates:
    parts = data.split(data.values)
    for n in np.argsort(-data.lengths):
        for kept in _subsets(len(parts[n])):
            yield model, joined([*parts[:n], parts[n][kept], *parts[n + 1 :]])


def _fewer_states(model: HMM, data: Sequences) -> Candidates:
    for kept in _subsets(model.n_states):
        start, rows = model.start[kept], model.transitions[np.ix_(kept, kept)]
        rows = rows if model.end is None else np.column_stack([rows, model.end[kept]])
        if start.sum() > 0 and rows.sum(axis=1).min() > 0:
            rows, tabled = rows / rows.sum(axis=1, keepdims=True), isinstance(model.emissions, Precomputed)
            emissions = Precomputed(len(kept)) if tabled else model.emissions.reordered(kept)
            end = None if model.end is None else rows[:, -1]
            smaller = HMM(start / start.sum(), rows[:, : len(kept)], emissions, end=end)
            yield smaller, joined(data.split(data.values.take(kept, axis=1))) if tabled else data


def _fewer_symbols(model: HMM, data: Sequences) -> Candidates:
    """The symbols that never occur become one."""
    if isinstance(model.emissions, Categorical):
        probs = model.emissions.probs
        unseen = ~np.isin(np.arange(probs.shape[1]), data.values)
        if unseen.sum() > 1:
            merged = Categorical(np.column_stack([probs[:, ~unseen], probs[:, unseen].sum(axis=1)]))
            codes = np.append(np.cumsum(~unseen) - 1, merged.alphabet.size)
            yield model.unchecked(emissions=merged), joined(data.split(codes[data.values]))


def _rounder(model: HMM, data: Sequences) -> Candidates:
    try:
        record = to_record(model)
    except HMMError:  # A user's own family that cannot be saved.
        return
    for digits in (1, 2, 4):
        rounded = _rounded_record(record, digits)
        if model.end is not None:
            rows = _rounded(np.column_stack([model.transitions, model.end]), digits)
            rounded |= {"transitions": rows[:, :-1].tolist(), "end": rows[:, -1].tolist()}
        if rounded != record:
            with contextlib.suppress(HMMError):  # A covariance may no longer be one.
                yield from_record(rounded), data
        if data.values.dtype.kind == "f" and not np.array_equal(x := data.values.round(digits), data.values, True):
            yield model, joined(data.split(x))


def _rounded_record(value: Any, digits: int) -> Any:
    if isinstance(value, dict):
        return {name: _rounded_record(item, digits) for name, item in value.items()}
    if isinstance(value, list) and np.asarray(value).dtype.kind == "f":
        return _rounded(np.array(value), digits).tolist()
    return [_rounded_record(item, digits) for item in value] if isinstance(value, list) else value


def _rounded(values: Floats, digits: int) -> Floats:
    """To `digits` significant digits. Rows that summed to 1 still do, by a change to their largest entry."""
    rounded = np.reshape([float(f"{value:.{digits}g}") for value in values.flat], values.shape)
    if np.allclose(values.sum(axis=-1), 1, rtol=0, atol=1e-12):
        largest = np.arange(values.shape[-1]) == rounded.argmax(axis=-1, keepdims=True)
        rounded = np.where(largest, (rounded + 1 - rounded.sum(axis=-1, keepdims=True)).round(13), rounded)
    return rounded
