"""How well tags match the right ones."""

from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from hmmlab.arrays import Mask
from hmmlab.display import Table, Tabular
from hmmlab.tagging.spans import marks_spans, spans

Sentence = Sequence[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Scores(Tabular):
    """Shares from 0 to 1, or None where they do not apply. A span is right if its ends and its kind are."""

    words: int
    unknown_words: int
    accuracy: float | None
    known_accuracy: float | None
    unknown_accuracy: float | None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None

    def tables(self) -> list[Table]:
        given = {name.replace("_", " "): value for name, value in asdict(self).items() if value is not None}
        rows = [[name, round(value, 4)] for name, value in given.items()]
        return [Table("", ["measure", "value"], rows)]


def compare_tags(gold: Sequence[Sentence], guesses: Sequence[Sequence[str]], vocabulary: Container[str]) -> Scores:
    answers = [[tag for _, tag in sentence] for sentence in gold]
    right = np.array([a == b for pair in zip(answers, guesses, strict=True) for a, b in zip(*pair, strict=True)], bool)
    known = np.array([word in vocabulary for sentence in gold for word, _ in sentence], bool)
    words = len(right), int((~known).sum()), _share(right), _share(right[known]), _share(right[~known])
    if not marks_spans(list({tag for tags in (*answers, *guesses) for tag in tags})):
        return Scores(*words)
    true, found = ({(n, span) for n, tags in enumerate(side) for span in spans(tags)} for side in (answers, guesses))
    hits = len(true & found)
    return Scores(*words, hits / max(len(found), 1), hits / max(len(true), 1), 2 * hits / (len(true) + len(found)))


def _share(right: Mask) -> float | None:
    return float(right.mean()) if len(right) else None
