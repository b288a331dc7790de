"""Variations for a state that is rare, or that shows only over many steps.

All the data are scanned, at several lengths, for the windows that a fitted model explains worst. Its least useful
state is then estimated anew from such a window.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.engines.native import ENGINE
from hmmlab.learning.search.merging import LOWEST, Merged, best_merged, likely_merges
from hmmlab.learning.search.trial import Entry, Trial
from hmmlab.learning.tally import tally
from hmmlab.learning.update import updated_chain
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.gaussian import moments_by_state
from hmmlab.model.emissions.moments import Moments
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import Sequences, one_sequence
from hmmlab.sharding.stores import Store

LENGTHS = 4, 8, 16, 32, 64, 256, 1024, 4096, 16384
FITTED = 4
"""The windows of each length to which a state is fitted."""
TRIED = 3
"""The lengths whose best window gives a variation."""
VISITS = 10
"""A state with more such windows than this in the sample would have been found there. That bounds its gain."""
CORRELATED = 10
"""The features whose products are scanned."""
ENTERING = 0.1
"""The probability of entering the new state, as a share of that of leaving it."""


class Window(NamedTuple):
    misfit: float
    """The squared sums of its standardised residuals, over its length: about chi-squared if the model is right."""
    values: Array


def window_variations(trial: Trial, store: Store, thinning: float, leader: Entry) -> list[HMM]:
    """`thinning` is the number of steps for each one in the sample that `leader` was found on."""
    model = leader.run.model
    if (merged := best_merged(trial, store, leader, likely_merges(store, leader))) is None:
        return []
    moments = tally(store, model, partial(_moments, model.emissions))
    scan = partial(_worst_windows, model, moments, list(trial.resolution.features))
    by_shard = [windows for windows in store.map(scan) if windows]
    best = [
        max(((_gain(trial, model, merged, x), x) for _, x in windows), key=lambda pair: pair[0])
        for same_length in zip(*by_shard)
        if (windows := _worst(itertools.chain(*same_length)))
    ]
    # There are more short windows, so chance alone gives the best of them a larger gain.
    best.sort(key=lambda pair: -pair[0] - np.log(len(pair[1])))
    loss = (leader.score - merged.entry.score) / trial.resolution.step_weight
    return [_with_state_from(trial, merged, x) for gain, x in best[:TRIED] if loss < VISITS * thinning * max(gain, 1)]


def _with_state_from(trial: Trial, merged: Merged, x: Array) -> HMM:
    """The freed state is fitted to the window `x`, lasts about as long, and is seldom entered."""
    counts, freed, blank = merged.statistics, merged.freed, trial.starts.blank
    transitions, end = counts.transitions.copy(), counts.end.copy()
    transitions[:, freed], transitions[freed] = ENTERING * counts.occupancy / len(x), counts.occupancy / len(x)
    transitions[freed, freed], end[freed] = counts.occupancy.sum(), end.sum()
    chain = updated_chain(blank, blank.start, transitions * (blank.transitions > 0), end, Rules())
    return blank.unchecked(emissions=_fitted(trial, merged, x), **chain)


def _fitted(trial: Trial, merged: Merged, x: Array) -> Emissions:
    """The emissions after the merge, with the freed state fitted to the steps `x`."""
    emissions = merged.entry.run.model.emissions
    weights = np.zeros((len(x), emissions.n_states))
    weights[:, merged.freed] = trial.resolution.step_weight
    return emissions.updated(merged.statistics.emissions + emissions.statistics(x, weights), trial.starts.rules)


def _gain(trial: Trial, model: HMM, merged: Merged, x: Array) -> float:
    """The log-likelihood that a state of its own adds to the window `x`. Odd and even steps score each other's fit."""
    halves = x[::2].copy(), x[1::2].copy()
    tables = (_fitted(trial, merged, one).log_density(other) for one, other in (halves, halves[::-1]))
    own = sum(float(table[:, merged.freed].sum()) for table in tables)
    return own - float(ENGINE.log_likelihoods(_from_anywhere(model), Sequences(x, one_sequence(len(x))))[0])


def _worst(windows: Iterable[Window]) -> list[Window]:
    return sorted(windows, key=lambda window: -window.misfit)[:FITTED]


def _worst_windows(model: HMM, moments: Moments, densities: list[int], data: Sequences) -> list[list[Window]]:
    """Some for each of the `LENGTHS`, and then the longest runs of one value in the columns that have `densities`.

    Windows overlap by half and lie within a sequence, so shards play no part.
    """
    worst: list[list[Window]] = [[] for _ in range(len(LENGTHS) + 1)]
    for part in _parts(data):
        worst[-1] = _worst(worst[-1] + [run for d in densities for run in _longest_run(part, d)])
        residuals = _residuals(model, moments, part)
        sums = np.vstack([np.zeros(residuals.shape[1]), residuals.cumsum(axis=0)])
        for n, length in enumerate(LENGTHS):
            begins, ends = _cuts(part.offsets, length // 2)
            stops = np.minimum(begins + length, ends)
            begins, stops = np.compress(stops - begins > length // 4, [begins, stops], axis=1)
            misfits = np.square(sums[stops] - sums[begins]).sum(axis=1) / (stops - begins)
            picked = np.argsort(-misfits, kind="stable")[:FITTED]
            worst[n] = _worst(worst[n] + [Window(misfits[w], part.values[begins[w] : stops[w]].copy()) for w in picked])
    return worst


def _longest_run(data: Sequences, column: int) -> list[Window]:
    """A sensor that is stuck at a typical value leaves no large residuals. Its length stands in for the misfit."""
    edges = np.union1d(np.flatnonzero(np.diff(data.values[:, column]) != 0) + 1, data.offsets)
    begin, stop = edges[np.diff(edges).argmax() :][:2]
    return [Window(float(stop - begin), data.values[begin:stop].copy())] if stop - begin >= LENGTHS[0] else []


def _parts(data: Sequences) -> Iterator[Sequences]:
    """The data in bounded parts. Long sequences are cut at multiples of the longest window."""
    offsets = np.append(_cuts(data.offsets, LENGTHS[-1])[0], len(data.values))
    firsts = np.unique(offsets[:-1] // LENGTHS[-1], return_index=True)[1].tolist()
    pieces = Sequences(data.values, offsets)
    return itertools.starmap(pieces.part, itertools.pairwise([*firsts, len(pieces)]))


def _cuts(offsets: Ints, stride: int) -> tuple[Ints, Ints]:
    """Every `stride`-th step of each sequence from its first, and where the sequence of each ends."""
    counts = -(-np.diff(offsets) // stride)
    within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return offsets[:-1].repeat(counts) + stride * within, offsets[1:].repeat(counts)


def _residuals(model: HMM, moments: Moments, data: Sequences) -> Floats:
    """(T, F): each step's `_features` in standard deviations from those of its state; 0 where missing."""
    posteriors = ENGINE.posteriors(_from_anywhere(model), data)
    deviations = np.sqrt(moments.scatter / np.maximum(moments.weight, 1e-300))
    scales = 1 / np.where(deviations > 1e-12 * abs(moments.mean) + 1e-150, deviations, np.inf)
    features = _features(model.emissions, data.values, posteriors)
    residuals = features * (posteriors @ scales) - posteriors @ (moments.mean * scales)
    return np.where(np.isnan(residuals), 0.0, residuals)


def _features(emissions: Emissions, x: Array, posteriors: Floats) -> Floats:
    """(T, F): numbers whose mean over a window would show that it is in a state which the model lacks."""
    coordinates, logs = emissions.coordinates(x), np.maximum(emissions.log_density(x), LOWEST)
    spread = np.where(emissions.missing(x), np.nan, np.einsum("tk,tk->t", posteriors, logs))
    features = [coordinates, spread[:, None]]
    if isinstance(emissions, MultivariateGaussian):  # Another correlation.
        deviations = (x - posteriors @ emissions.means)[:, :CORRELATED]
        first, second = np.triu_indices(deviations.shape[1], 1)
        features.append(deviations[:, first] * deviations[:, second])
    return np.hstack(features)


def _moments(emissions: Emissions, x: Array, weights: Floats) -> Moments:
    return moments_by_state(_features(emissions, x, weights / weights.sum(axis=1, keepdims=True)), weights)


def _from_anywhere(model: HMM) -> HMM:
    """For a piece from the middle of a sequence."""
    return model.unchecked(start=np.full(model.n_states, 1 / model.n_states), end=None)
