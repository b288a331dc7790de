"""Viterbi over the states that can emit each word.

A word rules out all states but one for each tag, so a step costs by the tags, however many states there are. The
path is as good as that of `hl.viterbi` on the same model, which visits every state.
"""

from typing import Annotated

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, Matrix, OutIndices, OutMatrix, Vector
from hmmlab.jit import helper, kernel
from hmmlab.tagging.lexicon import Lexicon

Codes = Annotated[Ints, ("intp", 2, "C", True)]


class Lattice:
    def __init__(self, moves: Floats, lexicon: Lexicon) -> None:
        """`moves` are the transitions, with the border between sentences as the last state."""
        with np.errstate(divide="ignore"):
            logs = np.log(moves) - np.append(lexicon.log_totals, 0.0)
        self._tables = lexicon.weights, lexicon.states.table, logs, logs.max(axis=0)
        self.best_tags(
            lexicon.encode_words([]), np.zeros(1, np.intp), 0
        )  # So the first sentence waits for no compiler.

    def best_tags(self, words: Ints, offsets: Ints, longest: int) -> Ints | int:
        """The tag of each encoded word, or else the number of the first sentence that has no possible tags."""
        tags, delta = np.empty(len(words), np.intp), np.empty((longest, self._tables[0].shape[1]))
        impossible = _viterbi(words, offsets, *self._tables, delta, tags)
        return tags if impossible < 0 else impossible


@kernel
def _viterbi(
    words: Codes,
    offsets: Indices,
    weights: Matrix,
    states: Codes,
    moves: Matrix,
    best_moves: Vector,
    delta: OutMatrix,
    tags: OutIndices,
) -> int:
    n_tags, border = weights.shape[1], len(moves) - 1
    for n in range(len(offsets) - 1):
        first, length = offsets[n], offsets[n + 1] - offsets[n]
        leader, lead, source = 0, 0.0, border
        for t in range(length):
            row, reach = words[first + t, 0], np.inf
            # Arrive from the best state first. One whose score is below `reach` cannot beat it anywhere.
            for j in range(n_tags):
                state = np.uintp(states[row, j])
                delta[t, j] = lead + moves[source, state]
                if best_moves[state] > -np.inf:
                    reach = min(reach, delta[t, j] - best_moves[state])
            for i in range(n_tags if t else 0):
                if i != leader and delta[t - 1, i] > reach:
                    score, source = delta[t - 1, i], states[words[first + t - 1, 0], i]
                    for j in range(n_tags):
                        delta[t, j] = max(delta[t, j], score + moves[source, np.uintp(states[row, j])])
            for column in range(1, 2 if words[first + t, 1] else words.shape[1]):
                for j in range(n_tags):
                    delta[t, j] += weights[words[first + t, column], j]
            leader = 0
            for j in range(n_tags):
                leader = j if delta[t, j] > delta[t, leader] else leader
            lead, source = delta[t, leader], states[row, leader]
        following = border
        for t in range(length - 1, -1, -1):
            row = words[first + t, 0]
            tags[first + t] = tag = _best_source(delta, t, states, row, moves, following)
            if tag < 0:
                return n
            following = states[row, tag]
    return -1


@helper
def _best_source(delta: Matrix, t: int, states: Codes, row: int, moves: Matrix, following: int) -> int:
    best, tag = -np.inf, -1
    for i in range(delta.shape[1]):
        score = delta[t, i] + moves[np.uintp(states[row, i]), following]
        tag = i if score > best else tag
        best = max(best, score)
    return tag
