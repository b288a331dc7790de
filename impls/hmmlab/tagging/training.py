"""From tagged sentences to counts."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.errors import HMMError
from hmmlab.learning.counts import chain_counts
from hmmlab.model.sequences import Sequences
from hmmlab.tagging.forms import learn_forms
from hmmlab.tagging.lexicon import Lexicon, count_table
from hmmlab.tagging.states import States, choose_splits

MOST_TAGS = 2000


def tagged(sentences: Iterable[Any]) -> list[list[tuple[str, str]]]:
    """Checked sentences, without the empty ones."""
    checked = []
    for n, sentence in enumerate(sentences):
        sentence = sentence.tolist() if isinstance(sentence, np.ndarray) else sentence
        pairs = list(sentence) if isinstance(sentence, Iterable) and not isinstance(sentence, str) else [sentence]
        for step, pair in enumerate(pairs):
            match pair:
                case (str(), str()):
                    continue
            shape = "each sentence is a list of (word, tag) pairs of strings"
            raise HMMError(f"sentences: sentence {n}, word {step} is {pair!r}, but {shape}")
        checked += [pairs] if pairs else []
    if not checked:
        raise HMMError("sentences holds no words")
    return checked


def counted(sentences: list[list[tuple[str, str]]], split: bool) -> tuple[Floats, Lexicon]:
    """The moves between states, with the border between sentences as the last, and the emissions."""
    pairs = [(unicodedata.normalize("NFC", word), tag) for sentence in sentences for word, tag in sentence]
    counts: dict[str, dict[str, int]] = {}
    for (word, tag), count in sorted(Counter(pairs).items()):
        counts.setdefault(word, {})[tag] = count
    words, tags = list(counts), sorted({tag for _, tag in pairs})
    if len(tags) > MOST_TAGS:
        raise HMMError(
            f"there are {len(tags)} different tags, but the limit is {MOST_TAGS}; are they the right column?"
        )
    word_number, tag_number = ({name: n for n, name in enumerate(names)} for names in (words, tags))
    x, y = np.array([word_number[word] for word, _ in pairs]), np.array([tag_number[tag] for _, tag in pairs])
    offsets = np.cumsum([0, *map(len, sentences)])
    states = States(tags, choose_splits(tags, words, x, y, offsets) if split else [])
    path = states.table[np.array([states.row(word) for word in words])[x], y]
    lexicon = Lexicon(states, counts, learn_forms(words, *count_table(counts, tags)))
    start, moves, end = chain_counts(path, Sequences(x, offsets), lexicon.n_states)
    return np.vstack([np.column_stack([moves, end]), np.append(start, 0)]), lexicon
