"""What the spelling of a word says about its tag, learned from the rare words of the training data."""

import itertools
import operator
import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np

from hmmlab.arrays import Floats, Indices, Ints, Matrix, OutMatrix, OutVector, Vector
from hmmlab.jit import kernel

RARE = 10
"""Words seen at most so often stand for those never seen."""
PENALTY, PASSES, FIRST_RATE = 1.0, 20, 0.1
MOST_WEIGHTS = 2_000_000
LONGEST_AFFIX = 4
N_FEATURES = 15

_affixes = operator.itemgetter(*(slice(-n, None) for n in range(2, 7)), *(slice(n) for n in range(2, 5)))


class _Kinds(dict[int, str]):
    """For `str.translate`: A, a, x, 0 and ~ for capitals, small and caseless letters, digits and marks."""

    def __missing__(self, point: int) -> str:
        category = unicodedata.category(chr(point))
        broad = {"L": "x", "N": "0", "M": "~"}.get(category[0], chr(point))
        self[point] = kind = {"Lu": "A", "Lt": "A", "Ll": "a"}.get(category, broad)
        return kind


_KINDS = _Kinds()


def features(word: str, usual: Mapping[str, str]) -> tuple[str, ...]:
    """`N_FEATURES` facts that any script has or lacks. `usual` gives the commonest tag of each known word."""
    lower = word.lower()
    shape = "".join(dict.fromkeys(word.translate(_KINDS)))
    other_case = word.title() if word == lower else lower
    stem = ending = ""
    for cut in range(-1, -min(len(word), LONGEST_AFFIX + 1), -1):
        if lower[:cut] in usual:
            stem, ending = usual[lower[:cut]], lower[cut:]
            break
    return (
        *_affixes(f"^{lower}$"),
        f"shape {shape}",
        f"shape {shape[:2]} length {min(len(word), 8)}",
        f"shape {shape[:2]} ending {lower[-1:]}",
        f"shape {shape[:2]} ending {lower[-2:]}",
        f"shape {shape[:1]} recased {usual.get(other_case, '') if other_case != word else ''}",
        f"stem {stem}",
        f"stem {stem} ending {ending}",
    )


def feature_rows(described: list[tuple[str, ...]], index: Mapping[str, int]) -> Ints:
    """(words, N_FEATURES) rows of the weights; row 0 stands for a feature that has none."""
    rows = map(index.get, itertools.chain.from_iterable(described), itertools.repeat(0))
    return np.fromiter(rows, np.intp).reshape(-1, N_FEATURES)


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def learn_forms(words: list[str], counts: Floats, usual: Mapping[str, str]) -> dict[str, list[float]]:
    """By feature, a weight for each tag: a logistic regression with an L2 penalty, in which each word counts once."""
    totals, n_tags = counts.sum(axis=1), counts.shape[1]
    rare = np.flatnonzero(totals <= max(RARE, totals.min()))
    described = [features(words[n], usual) for n in rare]
    seen = Counter(itertools.chain.from_iterable(map(dict.fromkeys, described)))
    names = [name for name, count in seen.most_common(MOST_WEIGHTS // n_tags) if count > 1]
    if not names:
        return {}
    rows = feature_rows(described, {name: row for row, name in enumerate(names, 1)}).ravel()
    sightings = np.bincount(rows)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(rare)) for _ in range(PASSES)])
    weights, rates = np.zeros((len(names) + 1, n_tags)), np.linspace(FIRST_RATE, 0, len(order))
    _descend(
        rows, counts[rare] / totals[rare, None], order, rates, PENALTY / sightings.clip(1), np.empty(n_tags), weights
    )
    return dict(zip(names, (weights[1:].round(2) + 0.0).tolist()))


@kernel
def _descend(
    rows: Indices,
    targets: Matrix,
    order: Indices,
    rates: Vector,
    penalties: Vector,
    errors: OutVector,
    weights: OutMatrix,
) -> None:
    """Stochastic gradient descent. Each sighting of a feature pays its share of the penalty."""
    n_tags = len(errors)
    for step in range(len(order)):
        word, peak, total = order[step], -np.inf, 0.0
        first = word * N_FEATURES
        for j in range(n_tags):
            errors[j] = 0.0
        for n in range(first, first + N_FEATURES):
            row = np.uintp(rows[n])
            for j in range(n_tags):
                errors[j] += weights[row, j]
        for j in range(n_tags):
            peak = max(peak, errors[j])
        for j in range(n_tags):
            errors[j] = np.exp(errors[j] - peak)
            total += errors[j]
        for j in range(n_tags):
            errors[j] = rates[step] * (errors[j] / total - targets[word, j])
        for n in range(first, first + N_FEATURES):
            row = np.uintp(rows[n])
            kept = 1 - rates[step] * penalties[row]
            for j in range(n_tags if row else 0):
                weights[row, j] = kept * weights[row, j] - errors[j]
