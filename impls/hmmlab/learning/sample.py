"""The part of the data on which starting values are tried. It does not depend on how the data are sharded."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.inference.paths import BLOCK_VALUES
from hmmlab.learning.clusters import by_company, standardised
from hmmlab.learning.data import first_steps
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import COORDINATES, Categorical
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import stretches
from hmmlab.sharding.stores import Store

STRETCH = 128
"""The steps that are taken together from a long sequence."""
SECTIONS = 8
SURPRISES, SURPRISING = 8, 20.0
"""How many stretches may be added for being badly explained, and the loss of log-likelihood that counts as such."""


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
    total = sum(sizes)
    if 2 * steps >= total:
        return None
    # Known states give the others their names, however few they are.
    found = store.map(partial(_known_steps, n_states, total), first_steps(sizes))
    firsts = dict(pair for pairs in found[::-1] for pair in pairs or ())
    spacing = STRETCH * total / steps
    return Marks(spacing, np.arange(0, total, spacing).astype(np.intp), list(firsts.values()))


def _known_steps(n_states: int, total: int, data: Sequences, first: int) -> list[tuple[int, int]]:
    """For each state and each section of all the data, the first stretch in which that state is known."""
    if data.known is None:
        return []
    steps = np.flatnonzero(data.known < n_states)
    keys, places = np.unique(data.known[steps] * SECTIONS + (first + steps) * SECTIONS // total, return_index=True)
    return list(zip(keys.tolist(), (first + _stretch_of(steps[places], data)).tolist()))


def _stretch_of(steps: Ints, data: Sequences) -> Ints:
    return np.asarray(steps - (steps - data.offsets[data.offsets.searchsorted(steps, "right") - 1]) % STRETCH)


def surprises(store: Store, sizes: list[int], sample: Store, emissions: Emissions) -> list[int]:
    """Where stretches begin that no state explains nearly as well as anything in the `sample`."""
    (worst,) = sample.map(partial(_worst_fit, emissions))
    found = store.map(partial(_surprises, emissions, worst), first_steps(sizes))
    return [mark for _, mark in sorted(pair for pairs in found for pair in pairs or ())[:SURPRISES]]


def _best_fits(emissions: Emissions, data: Sequences) -> Floats:
    size = max(BLOCK_VALUES // emissions.n_states, STRETCH)
    blocks = (emissions.log_density(data.values[t : t + size]) for t in range(0, len(data.values), size))
    return np.concatenate([np.asfortranarray(logs).max(axis=1) for logs in blocks])


def _worst_fit(emissions: Emissions, data: Sequences) -> float:
    return float(_best_fits(emissions, data).min())


def _surprises(emissions: Emissions, worst: float, data: Sequences, first: int) -> list[tuple[float, int]]:
    gaps = _best_fits(emissions, data) - worst
    steps = np.flatnonzero(gaps < 0)
    marks, stretch = np.unique(_stretch_of(steps, data), return_inverse=True)
    losses = np.bincount(stretch, gaps[steps], len(marks))
    return [(losses[n], first + marks[n]) for n in losses.argsort(kind="stable")[:SURPRISES] if losses[n] < -SURPRISING]


def sampled(store: Store, sizes: list[int], marks: Marks | None, cut: bool, emissions: Emissions) -> Store:
    """A store of one `Sample` of the data at `marks`, or of all. Sequences stay whole unless `cut`."""
    return store.pooled(partial(_marked, marks, cut), first_steps(sizes), partial(_joined, emissions))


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
