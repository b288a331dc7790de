"""The tagger."""

import bisect
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError, ImpossibleSequenceError, ObservationError
from hmmlab.formats.model_file import read_json, write_json
from hmmlab.inference.evaluation import posteriors
from hmmlab.model.checks import non_negative
from hmmlab.model.hmm import HMM
from hmmlab.tagging.chain import smoothed
from hmmlab.tagging.lattice import Lattice
from hmmlab.tagging.lexicon import Lexicon
from hmmlab.tagging.scores import Scores, Sentence, compare_tags
from hmmlab.tagging.states import States
from hmmlab.tagging.training import counted, tagged

FORMAT, VERSION = "hmmlab-tagger", 1
BATCH = 1024


class Tagger:
    """Tags words by Viterbi decoding. Make one with `train` or `load`."""

    model: HMM
    """Takes lists of words as data, new words too. Several of its states may stand for one tag."""
    tags: tuple[str, ...]

    def __init__(self, counts: Floats, lexicon: Lexicon) -> None:
        moves = smoothed(counts, lexicon.states)
        self.model = HMM(moves[-1, :-1], moves[:-1, :-1], lexicon, lexicon.states.names, moves[:-1, -1])
        self.tags, self._names = lexicon.states.tags, np.array(lexicon.states.tags, object)
        self._counts, self._lexicon, self._lattice = counts, lexicon, Lattice(moves, lexicon)

    @classmethod
    def train(cls, sentences: Iterable[Sentence], *, split: bool = True) -> Self:
        """Count sentences that are lists of (word, tag) pairs. Without `split`, each tag is one state."""
        return cls(*counted(tagged(sentences), split))

    def tag(self, words: Iterable[str]) -> list[str]:
        """The most probable tags of one sentence."""
        words = _listed(words)
        return self._decoded(self._lexicon.encode_words(words), (0, len(words)), len(words))

    def tag_all(self, sentences: Iterable[Iterable[str]]) -> list[list[str]]:
        """The same as `tag` for each sentence, and faster."""
        lists, tags = list(map(_listed, sentences)), []
        for begin in range(0, len(lists), BATCH):
            batch = lists[begin : begin + BATCH]
            offsets = [0, *itertools.accumulate(map(len, batch))]
            try:
                words = self._lexicon.encode_words(list(itertools.chain.from_iterable(batch)))
                found = self._decoded(words, offsets, max(map(len, batch)))
            except ObservationError as error:
                n = bisect.bisect(offsets, error.step) - 1
                raise type(error)(error.cause, error.step - offsets[n], begin + n) from None
            tags += [found[first:stop] for first, stop in itertools.pairwise(offsets)]
        return tags

    def _decoded(self, words: Ints, offsets: Sequence[int], longest: int) -> list[str]:
        found = self._lattice.best_tags(words, np.array(offsets), longest)
        if isinstance(found, int):
            raise ImpossibleSequenceError("no valid sequence of the tags has this length", offsets[found + 1] - 1)
        tags: list[str] = self._names[found].tolist()
        return tags

    def posteriors(self, words: Iterable[str]) -> Any:
        """(T, len(tags)): the probability of each tag at each word of one sentence."""
        return posteriors(self.model, _listed(words)) @ np.eye(len(self.tags))[self._lexicon.states.tag_of]

    def evaluate(self, sentences: Iterable[Sentence]) -> Scores:
        """Tag the words of tagged sentences, and compare."""
        gold = tagged(sentences)
        return compare_tags(gold, self.tag_all([word for word, _ in sentence] for sentence in gold), self._lexicon)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON from which `load` makes the same tagger."""
        lexicon, states = self._lexicon, self._lexicon.states
        chain = {
            "tags": states.tags,
            "splits": list(map(list, states.splits)),
            "moves": self._counts.astype(int).tolist(),
        }
        words = {"words": lexicon.counts, "forms": lexicon.forms}
        write_json({"format": FORMAT, "version": VERSION, **chain, **words}, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a tagger that `save` wrote. No code in the file is run."""
        record = read_json(path, FORMAT, VERSION)
        try:
            with np.errstate(all="raise", under="ignore"):
                lexicon = Lexicon(States(record["tags"], record["splits"]), record["words"], record["forms"])
                return cls(non_negative("moves", record["moves"], 2), lexicon)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise HMMError(f"{path} is damaged ({type(error).__name__}: {error})") from None

    def __repr__(self) -> str:
        return f"Tagger({len(self.tags)} tags, {self.model.n_states} states, {len(self._lexicon.counts)} known words)"


def _listed(words: Iterable[str]) -> list[str]:
    if type(words) is list:
        return words
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise HMMError(f"a sentence is a list of words, not {words!r}; split text with text.split()")
    return list(words)
