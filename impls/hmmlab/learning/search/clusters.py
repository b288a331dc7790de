"""Ways to sort the steps of a sample into groups, from which starting values are estimated."""

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints

JITTER = 1e-4
"""Noise that breaks ties, so that rounding, and with it the data's units, does not."""
CLUSTERED, CLUSTERED_PER_GROUP = 1500, 100
MOST_DIRECTIONS = 64
ITERATIONS, PRIOR_COUNT = 6, 3


def standardised(coordinates: Floats) -> Floats:
    """Columns without offset, units or gaps. One with two values spans 1, lest a rare symbol look like an outlier."""
    seen = coordinates == coordinates
    if not seen.all():  # A gap takes the last value before it, or else the first.
        last = np.maximum.accumulate(np.where(seen, np.arange(len(seen))[:, None], seen.argmax(axis=0)))
        coordinates = np.nan_to_num(np.take_along_axis(coordinates, last, axis=0))
    columns = coordinates.T.copy()
    columns -= columns.min(axis=1, keepdims=True)
    spans = columns.max(axis=1, keepdims=True)
    columns /= np.where(spans > 0, spans, 1.0)
    graded = ((columns > 0) & (columns < 1)).any(axis=1, keepdims=True)
    columns -= columns.mean(axis=1, keepdims=True)
    return np.asarray((columns / np.where(graded, columns.std(axis=1, keepdims=True), 0.5)).T)


def by_company(symbols: Ints, count: int) -> Floats:
    """(T, 2 count): each step's symbol, placed by the symbols that tend to stand before and after it.

    These are the leading canonical directions between one step and the next, found by subspace iteration.
    """
    if len(symbols) < 2:
        return np.zeros((1, 1))
    codes = np.unique(symbols, return_inverse=True)[1]
    sizes = np.bincount(codes) + PRIOR_COUNT
    rng, earlier, later = np.random.default_rng(0), codes[:-1], codes[1:]

    def passed(places: Floats, source: Ints, target: Ints) -> Floats:
        columns = (np.bincount(target, (column := row[source]) - column.mean(), len(sizes)) for row in places)
        return np.asarray(np.array(list(columns)) / sizes)

    before = rng.normal(size=(min(count, len(sizes), MOST_DIRECTIONS // 2), len(sizes)))
    for _ in range(ITERATIONS):
        before = np.linalg.qr((before * np.sqrt(sizes)).T)[0].T / np.sqrt(sizes)
        after = passed(before, earlier, later)
        before = passed(after, later, earlier)
    places = np.vstack([side / (side.std() or 1.0) for side in (before, after)]).T
    return np.asarray((places / np.sqrt(np.square(places).mean(axis=1, keepdims=True) + 0.1))[codes])


def k_means(points: Floats, count: int, rng: Generator, rounds: int = 4, weights: Floats | None = None) -> Ints:
    """(T,): the nearest of `count` centres, seeded by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
    size = CLUSTERED + CLUSTERED_PER_GROUP * count
    if weights is not None:
        some = points[_drawn(weights, min(size, 2 * len(points)), rng)]
    else:
        some = points if len(points) <= size else points[rng.integers(len(points), size=size)]
    middle = some.mean(axis=0)
    some = some - middle
    some += JITTER * (some.std() or 1.0) * (rng.random(some.shape) - 0.5)
    centres = _seeds(some, count, rng)
    for _ in range(rounds):
        members = (_nearest(some, centres) == np.arange(count)[:, None]).astype(float)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ some / np.maximum(sizes, 1), centres)
    return _nearest(points - middle, centres)


def view(points: Floats, kind: int, count: int, rng: Generator) -> Floats:
    """The steps as points in which one kind of difference between `count` states stands out."""
    if points.shape[1] > MOST_DIRECTIONS:
        points = points @ rng.normal(size=(points.shape[1], MOST_DIRECTIONS)) / np.sqrt(MOST_DIRECTIONS)
    return VIEWS[kind % len(VIEWS)](points, count, rng)


def _as_they_are(points: Floats, count: int, rng: Generator) -> Floats:
    return points


def _levels(points: Floats, count: int, rng: Generator) -> Floats:
    """Means over the steps around each, for states that overlap but last."""
    window = round(np.exp(rng.uniform(0, np.log(np.clip(len(points) / (4 * count), 2, 50)))))
    sums = np.zeros((len(points) + 1, points.shape[1]))
    np.cumsum(points, axis=0, out=sums[1:])
    steps = np.arange(len(points))
    first, stop = np.maximum(steps - window, 0), np.minimum(steps + window + 1, len(points))
    return np.asarray((sums[stop] - sums[first]) / (stop - first)[:, None])


def _company(points: Floats, count: int, rng: Generator) -> Floats:
    """Small clusters placed by those that come before and after, for states that only transitions hold together."""
    return by_company(k_means(points, min(int(rng.integers(3, 9)) * count, 2 * MOST_DIRECTIONS), rng, 1), count)


VIEWS = (_as_they_are, _levels, _company)


def _seeds(points: Floats, count: int, rng: Generator) -> Floats:
    """Each is the best of a few that are drawn by their squared distance from the seeds before them."""
    squares = np.square(points).sum(axis=1)
    chosen, gaps = [], np.full(len(points), np.inf)
    for n in range(count):
        tried = _drawn(gaps, _candidates(count), rng) if n else rng.integers(len(points), size=1)
        distances = np.minimum(gaps, np.maximum(squares - 2 * points[tried] @ points.T + squares[tried, None], 0))
        best = distances.sum(axis=1).argmin()
        chosen.append(tried[best])
        gaps = distances[best]
    return points[chosen]


def _candidates(count: int) -> int:
    return 2 + int(np.log(count))


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray((np.dot(points, centres.T) - np.square(centres).sum(axis=1) / 2).argmax(axis=1))


def _drawn(weights: Floats, size: int, rng: Generator) -> Ints:
    limits = weights.cumsum()
    return np.asarray(np.minimum(limits.searchsorted(rng.random(size) * limits[-1], "right"), len(weights) - 1))
