"""The part of the data on which starting values are tried. It does not depend on how the data are sharded."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.learning.data import first_steps
from hmmlab.learning.search.clusters import by_company, standardised
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import COORDINATES, Categorical
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import stretches
from hmmlab.sharding.stores import Store

STRETCH = 128
"""The steps that are taken together from a long sequence."""
SECTIONS = 8


@dataclass(slots=True, eq=False)
class Sample(Sequences):
    spaces: list[Floats] = field(default_factory=list)
    """The steps as (T, C) standardised points, in one way or several."""

    def points(self, turn: int) -> Floats:
        return self.spaces[turn % len(self.spaces)]


class Marks(NamedTuple):
    """Where stretches begin, among all steps."""

    spacing: float
    even: Ints
    special: list[int]
    """Those that the sample must not lack."""


def marks_for(store: Store, sizes: list[int], steps: int, n_states: int) -> Marks | None:
    """For a sample of about so many `steps`; None if all steps might as well be taken."""
    if (marks := _even_marks(sum(sizes), steps)) is not None:
        # Known states give the others their names, however few they are.
        found = store.map(partial(_known_steps, n_states, sum(sizes)), first_steps(sizes))
        marks.special.extend(dict(pair for pairs in found[::-1] for pair in pairs or ()).values())
    return marks


def _even_marks(total: int, steps: int) -> Marks | None:
    spacing = STRETCH * total / steps
    return None if 2 * steps >= total else Marks(spacing, np.arange(0, total, spacing).astype(np.intp), [])


def _known_steps(n_states: int, total: int, data: Sequences, first: int) -> list[tuple[int, int]]:
    """For each state and each section of all the data, the first stretch in which that state is known."""
    if data.known is None:
        return []
    steps = np.flatnonzero(data.known < n_states)
    keys, places = np.unique(data.known[steps] * SECTIONS + (first + steps) * SECTIONS // total, return_index=True)
    return list(zip(keys.tolist(), (first + _stretch_of(steps[places], data)).tolist()))


def _stretch_of(steps: Ints, data: Sequences) -> Ints:
    return np.asarray(steps - (steps - data.offsets[data.offsets.searchsorted(steps, "right") - 1]) % STRETCH)


def sampled(store: Store, sizes: list[int], marks: Marks | None, cut: bool, emissions: Emissions) -> Store:
    """A store of one `Sample` of the data at `marks`, or of all. Sequences stay whole unless `cut`."""
    return store.pooled(partial(_marked, marks, cut), first_steps(sizes), partial(_joined, emissions))


def some_steps(store: Store, sizes: list[int], steps: int) -> Array:
    """About so many encoded steps in even stretches, whatever the number of states is."""
    pieces = store.map(partial(_marked, _even_marks(sum(sizes), steps), True), first_steps(sizes))
    return np.concatenate([piece.values for piece in pieces if piece is not None])


def _marked(marks: Marks | None, cut: bool, data: Sequences, first: int) -> Sequences | None:
    """The sequences that begin within a stretch after a mark, and the long ones in which a mark lies."""
    begins, stops = data.offsets[:-1], data.offsets[1:]
    if marks is None:
        return Sequences(data.values, data.offsets, False, data.weights, data.known)
    special, short = np.array(marks.special, np.intp) - first, data.lengths <= STRETCH
    at = np.union1d(marks.even - first, special)
    chosen = short & (begins - at[at.searchsorted(begins, "right") - 1] < STRETCH)
    inside = at[(at >= 0) & (at < stops[-1])]
    owners = stops.searchsorted(inside, "right")
    inside, owners = inside[~short[owners]], owners[~short[owners]]
    if cut:
        inside = np.minimum(inside, stops[owners] - STRETCH)
        pairs = np.array([np.append(begins[chosen], inside), np.append(stops[chosen], inside + STRETCH)])
    else:
        # A sequence is taken once for about each of its lengths that the marks before it stand for.
        every = -(-data.lengths[owners] // STRETCH)
        chosen[owners[(np.rint((inside + first) / marks.spacing) % every == 0) | np.isin(inside, special)]] = True
        pairs = np.array([begins[chosen], stops[chosen]])
    return stretches(data, *pairs[:, pairs[0].argsort(kind="stable")]) if pairs.size else None


def _joined(emissions: Emissions, pieces: list[Sequences | None]) -> Sample:
    parts = [part for part in pieces if part is not None]
    values, lengths = np.concatenate([part.values for part in parts]), np.concatenate([part.lengths for part in parts])
    weights: Floats | None = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([np.ones(len(part)) if part.weights is None else part.weights for part in parts])
    known = None
    if any(part.known is not None for part in parts):
        unknown = partial(np.full, fill_value=emissions.n_states)
        known = np.concatenate([unknown(len(part.values)) if part.known is None else part.known for part in parts])
    offsets = np.append(0, lengths.cumsum())
    symbols = emissions.alphabet.size if isinstance(emissions, Categorical) else 0
    spaces = [by_company(values, emissions.n_states)] if min(symbols, len(values)) > emissions.n_states else []
    if not spaces or symbols <= COORDINATES:
        spaces.append(standardised(emissions.coordinates(values)))
    return Sample(values, offsets, False, weights, known, spaces)
