"""Transitions from counts. Where a state's own are few, those of its tag stand in."""

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.tagging.spans import allowed_moves
from hmmlab.tagging.states import States

BACK_OFF = 8.0


def smoothed(counts: Floats, states: States) -> Floats:
    """(K + 1, K + 1) probabilities from such counts, where state K is the border between sentences."""
    tag_of = np.append(states.tag_of, len(states.tags))
    in_tag = np.eye(len(states.tags) + 1)[tag_of]
    overall, by_tag = counts.sum(axis=0) + 0.5, in_tag.T @ counts
    from_tag = _witten_bell(by_tag, overall / overall.sum(), 1.0)[tag_of]
    next_tag = _witten_bell(counts @ in_tag, from_tag @ in_tag, BACK_OFF)
    moves = _witten_bell(counts, from_tag * (next_tag / (from_tag @ in_tag))[:, tag_of], BACK_OFF)
    moves *= allowed_moves(states.tags, by_tag @ in_tag)[np.ix_(tag_of, tag_of)]
    moves[-1, -1] = 0  # No sentence is empty.
    return np.asarray(moves / moves.sum(axis=1, keepdims=True))


def _witten_bell(counts: Floats, fallback: Floats, strength: float) -> Floats:
    """A row leans on `fallback` by the number of different things seen in it."""
    weight = strength * np.maximum(np.count_nonzero(counts, axis=1, keepdims=True), 1)
    return np.asarray((counts + weight * fallback) / (counts.sum(axis=1, keepdims=True) + weight))
