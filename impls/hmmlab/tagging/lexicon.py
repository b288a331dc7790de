"""Emissions over an open vocabulary."""

import itertools
import struct
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import ObservationError
from hmmlab.model.emissions.base import Emissions
from hmmlab.tagging.forms import N_FEATURES, feature_rows, features, softmax
from hmmlab.tagging.states import States

Counts = Mapping[str, Mapping[str, int]]
"""By word and tag."""

FORM_WEIGHT = 0.6
"""For a known word, its spelling counts as so many more sightings."""
REMEMBERED = 2**17
"""How many new words keep their encoding."""

_pack = struct.Struct(f"{2 + N_FEATURES}n").pack
_ZEROS = itertools.repeat(0)


def count_table(counts: Counts, tags: Sequence[str]) -> tuple[Floats, dict[str, str]]:
    """(words, tags) counts, and each word's commonest tag."""
    table, column = np.zeros((len(counts), len(tags))), {tag: n for n, tag in enumerate(tags)}
    for row, by_tag in enumerate(counts.values()):
        for tag, count in by_tag.items():
            table[row, column[tag]] = count
    return table, {word: tags[n] for word, n in zip(counts, table.argmax(axis=1).tolist())}


class Lexicon(Emissions):
    """P(word | state) = P(tag | word) count(word) / count(state). A new word counts as seen once.

    A word is encoded as its row in `States.table` and the rows of `weights` that sum to its score for each tag:
    its own if it is known, else 0 and then those of its features.
    """

    def __init__(self, states: States, counts: Counts, forms: Mapping[str, list[float]]) -> None:
        self.states, self.counts, self.forms = states, counts, forms
        table, self._usual = count_table(counts, states.tags)
        self._features = {name: row for row, name in enumerate(forms, 1)}
        weights = np.array([[0.0] * len(states.tags), *forms.values()])
        rows = feature_rows([features(word, self._usual) for word in counts], self._features)
        guesses, totals = _guesses(weights, rows), table.sum(axis=1, keepdims=True)
        table = (table + FORM_WEIGHT * guesses) * (totals / (totals + FORM_WEIGHT))
        places, blank = [states.row(word) for word in counts], [0] * N_FEATURES
        # Each state keeps one count back for new words.
        self.log_totals = np.log(1 + np.bincount(states.table[places].ravel(), table.ravel(), self.n_states))
        self.weights = np.vstack([weights, np.log(table)])
        self._codes = {word: _pack(places[n], len(weights) + n, *blank) for n, word in enumerate(counts)}

    @property
    def n_states(self) -> int:
        return len(self.states.tag_of)

    def __contains__(self, word: Any) -> bool:
        return unicodedata.normalize("NFC", word) in self.counts

    def encode(self, x: Array) -> Ints:
        return self.encode_words(x.tolist())

    def encode_words(self, words: list[Any]) -> Ints:
        code = self._codes.get
        try:
            codes = b"".join([code(word) or self._new(word) for word in words])
        except TypeError:
            step = next(n for n, word in enumerate(words) if not isinstance(word, str))
            raise ObservationError(f"{words[step]!r} is not a word, which is a string", step) from None
        return np.ndarray((len(words), 2 + N_FEATURES), np.intp, codes)

    def _new(self, given: str) -> bytes:
        word = given if str.isascii(given) else self._as_known(unicodedata.normalize("NFC", given))
        rows = map(self._features.get, features(word, self._usual), _ZEROS)
        code = self._codes.get(word) or _pack(self.states.row(word), 0, *rows)
        if len(self._codes) < len(self.counts) + REMEMBERED:
            self._codes[given] = code
        return code

    def _as_known(self, word: str) -> str:
        """Curly quotes, ligatures and full-width letters give way to plain ones, if only that spelling is known."""
        plain = unicodedata.normalize("NFKC", word).replace("\u2018", "'").replace("\u2019", "'")
        plain = plain.replace("\u201c", '"').replace("\u201d", '"')
        return plain if word not in self.counts and plain in self.counts else word

    def log_density(self, x: Array) -> Floats:
        scores, new, states = self.weights[x[:, 1]], x[:, 1] == 0, self.states.table[x[:, 0]]
        scores[new] = np.log(_guesses(self.weights, x[new, 2:]))
        logs = np.full((len(x), self.n_states), -np.inf)
        np.put_along_axis(logs, states, scores - self.log_totals[states], axis=1)
        return logs


def _guesses(weights: Floats, rows: Ints) -> Floats:
    """P(tag | spelling)."""
    return softmax(np.asarray(sum(weights[column] for column in rows.T)))
