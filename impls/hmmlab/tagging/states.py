"""The hidden states: one for each tag, and more for words whose neighbours differ from those of their tag."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hmmlab.arrays import Floats, Ints

Split = tuple[str, str, str]
"""A state for the words with this tag, for which this trait has this value."""

TRAITS: dict[str, Callable[[str], str]] = {
    "word": str.lower,
    "case": lambda word: "capital" if word[:1].isupper() else "",
    "ending": lambda word: word.lower()[-1:],
}
"""If several splits fit a word, the first trait decides."""
MOST_SPLITS = {"word": 400, "case": 50, "ending": 150}
LEAST_GAIN = 2.0
"""In nats, what a split must add to the likelihood of the neighbouring tags."""
TRUST = 5.0
"""How many sightings of a split weigh as much as the habits of its tag."""


class States:
    """State i is tag i, and the splits follow. A word and a tag together decide the state."""

    def __init__(self, tags: Iterable[str], splits: Iterable[Sequence[str]]) -> None:
        self.tags, self.splits = tuple(tags), [(tag, trait, value) for tag, trait, value in splits]
        number = {tag: n for n, tag in enumerate(self.tags)}
        self.tag_of = np.array([*number.values(), *(number[tag] for tag, _, _ in self.splits)])
        self.names = [*self.tags, *(f"{tag} {trait}={value}" for tag, trait, value in self.splits)]
        own: dict[tuple[str, str], dict[int, int]] = {}
        for state, (tag, trait, value) in enumerate(self.splits, len(self.tags)):
            own.setdefault((trait, value), {})[number[tag]] = state
        self._words: dict[str, int] = {}
        self._endings: dict[str, int] = {}
        rows: list[list[int]] = []
        for trait, text in [("ending", ""), *(key for key in own if key[0] != "case")]:
            (self._words if trait == "word" else self._endings)[text] = len(rows)
            word = own[trait, text] if trait == "word" else {}
            for case in ({}, own.get(("case", "capital"), {})):
                chosen = own.get(("ending", text[-1:]), {}) | case | word
                rows.append([chosen.get(tag, tag) for tag in range(len(self.tags))])
        self.table = np.array(rows)
        """`table[row(word), tag]` is the state."""

    def row(self, word: str) -> int:
        lower = word.lower()
        return (self._words.get(lower) or self._endings.get(lower[-1:], 0)) + word[:1].isupper()


def choose_splits(tags: list[str], words: list[str], x: Ints, y: Ints, offsets: Ints) -> list[Split]:
    """The splits that tell most about the tags on either side, for tokens that are `words[x]` with `tags[y]`."""
    before, after = np.roll(y, 1), np.roll(y, -1)
    before[offsets[:-1]] = after[offsets[1:] - 1] = len(tags)
    splits: list[Split] = []
    for trait, value_of in TRAITS.items():
        numbers = {"": 0}
        group = np.array([numbers.setdefault(value_of(word), len(numbers)) for word in words])
        pairs, pair = np.unique(group[x] * len(tags) + y, return_inverse=True)
        gains = (_gains(pair, y, before) + _gains(pair, y, after)) * (pairs >= len(tags))
        best = np.argsort(-gains, kind="stable")[: min(MOST_SPLITS[trait], (gains > LEAST_GAIN).sum())]
        values = list(numbers)
        splits += [(tags[key % len(tags)], trait, values[key // len(tags)]) for key in pairs[best].tolist()]
        x, y, before, after = (tokens[~np.isin(pair, best)] for tokens in (x, y, before, after))
    return splits


def _gains(pair: Ints, y: Ints, neighbour: Ints) -> Floats:
    """For each candidate, the leave-one-out log-likelihood ratio of its neighbours against those of its tag."""
    usual = _sightings(y, neighbour) / np.bincount(y)[y]
    own = (_sightings(pair, neighbour) - 1 + TRUST * usual) / (np.bincount(pair)[pair] - 1 + TRUST)
    return np.asarray(np.bincount(pair, np.log(own / usual)), np.float64)


def _sightings(a: Ints, b: Ints) -> Ints:
    """For each token, how many have the same `a` and `b`."""
    _, cell, counts = np.unique(a * (b.max(initial=0) + 1) + b, return_inverse=True, return_counts=True)
    return counts[cell]
