"""What the spelling of a word says about its tag, learned from the rare words of the training data."""

import itertools
import operator
import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np

from hmmlab.arrays import Floats, Ints

RARE = 10
"""Words seen at most so often stand for those never seen."""
PENALTY, ITERATIONS = 1.0, 40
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
    from scipy import optimize, sparse

    totals, n_tags = counts.sum(axis=1), counts.shape[1]
    rare = np.flatnonzero(totals <= max(RARE, totals.min()))
    described = [features(words[n], usual) for n in rare]
    seen = Counter(itertools.chain.from_iterable(map(dict.fromkeys, described)))
    names = [name for name, count in seen.most_common(MOST_WEIGHTS // n_tags) if count > 1]
    if not names:
        return {}
    rows = feature_rows(described, {name: row for row, name in enumerate(names, 1)}).ravel()
    design = sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)) // N_FEATURES, rows)))[:, 1:]
    targets = counts[rare] / totals[rare, None]
    # Common features curve the loss more sharply; evening that out saves most of the iterations.
    scale = 1 / np.sqrt(0.1 * design.sum(axis=0) + PENALTY)[:, None]

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = point.reshape(-1, n_tags) * scale
        guesses = softmax(design @ weights)
        value = PENALTY / 2 * (weights**2).sum() - (targets[targets > 0] * np.log(guesses[targets > 0])).sum()
        return value, ((design.T @ (guesses - targets) + PENALTY * weights) * scale).ravel()

    options = {"maxiter": ITERATIONS, "maxcor": 5}
    best = optimize.minimize(loss, np.zeros(len(names) * n_tags), jac=True, method="L-BFGS-B", options=options).x
    return dict(zip(names, ((best.reshape(-1, n_tags) * scale).round(2) + 0.0).tolist()))
