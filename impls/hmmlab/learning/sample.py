"""The part of the data on which starting values are tried. It does not depend on how the data are sharded."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.learning.clusters import by_company, standardised
from hmmlab.learning.data import first_steps
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import COORDINATES, Categorical
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import stretches
from hmmlab.sharding.stores import Store

STRETCH = 128
"""The steps that are taken together from a long sequence."""


@dataclass(slots=True, eq=False)
class Sample(Sequences):
    spaces: list[Floats] = field(default_factory=list)
    """The steps as (T, C) standardised points, in one way or several."""

    def points(self, turn: int) -> Floats:
        return self.spaces[turn % len(self.spaces)]


def sampled(store: Store, sizes: list[int], wanted: int, cut: bool, emissions: Emissions) -> Store:
    """A store of one `Sample` of about `wanted` steps, evenly spread, or of all. Sequences stay whole unless `cut`."""
    marks = np.arange(0, sum(sizes), STRETCH * sum(sizes) / wanted).astype(np.intp) if wanted < sum(sizes) else None
    return store.pooled(partial(_marked, marks, cut), first_steps(sizes), partial(_joined, emissions))


def _marked(marks: Any, cut: bool, data: Sequences, first: int) -> Sequences | None:
    """The sequences that begin within a stretch after a mark, and the long ones in which a mark lies."""
    begins, stops = data.offsets[:-1], data.offsets[1:]
    if marks is None:
        return Sequences(data.values, data.offsets, False, data.weights, data.known)
    marks, short = marks - first, data.lengths <= STRETCH
    chosen = short & (begins - marks[marks.searchsorted(begins, "right") - 1] < STRETCH)
    inside = marks[(marks >= 0) & (marks < stops[-1])]
    owners = stops.searchsorted(inside, "right")
    inside, owners = inside[~short[owners]], owners[~short[owners]]
    if cut:
        inside = np.minimum(inside, stops[owners] - STRETCH)
        pairs = np.array([np.append(begins[chosen], inside), np.append(stops[chosen], inside + STRETCH)])
    else:
        # A sequence is taken once for about each of its lengths that the marks before it stand for.
        gap = marks[1] - marks[0] if len(marks) > 1 else stops[-1]
        every = -(-data.lengths[owners] // STRETCH)
        chosen[owners[np.rint((inside + first) / gap) % every == 0]] = True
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
