"""How finely each value of a feature was recorded, as far as the values themselves show it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmmlab.arrays import Floats, Ints

ON_GRID, GRID_POINTS = 3, 4
"""Data lie on a grid if most of them take values that occur so often, and there are so many such values."""
NEGLIGIBLE = 1e-3
"""This share of a grid's spacing is floating-point noise."""
NEIGHBOURS = 3
"""The values on each side whose spacing tells a gap between two states from a step of the grid."""
COMPARABLE = 1 / 8
"""Rounding makes several heaps, so a value is one only if another has at least this share of its arrivals."""
ON_HEAP = 0.15
"""A state sits on a heap if it lies within this share of the heap's interval."""


class Rounding(NamedTuple):
    values: Floats
    """The different values, in order."""
    spacing: Floats
    """The distance from each to the values around it."""
    intervals: Floats
    """The range that each may have been rounded from. It exceeds `spacing` for a heap, such as a whole minute among
    values in seconds."""

    @staticmethod
    def of(column: Floats) -> "Rounding":
        """From a feature's (T,) values in the order of time."""
        column, grid = _gridded(column[~np.isnan(column)])
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(values) < 2:
            return Rounding(np.zeros(1), np.zeros(1), np.zeros(1))
        gaps, arrivals = np.diff(values), np.bincount(codes[np.diff(codes, prepend=-1) != 0])
        spacing = _spacing(gaps)
        if len(grid):  # A few odd values, such as imputed ones, must not hide its spacing.
            spacing[values.searchsorted(grid)] = _spacing(np.diff(grid))
        intervals = np.minimum(_heaps(gaps, spacing, counts, arrivals), column.std())
        return Rounding(values, spacing, np.maximum(intervals, spacing))

    def resolution(self, means: Floats, widths: Floats) -> Floats:
        """The resolution of the values in each state, which is given by its mean and width."""
        n = _nearest(self.values, means)
        on_heap = abs(means - self.values[n]) + widths < ON_HEAP * self.intervals[n]
        return np.where(on_heap, self.intervals[n], self.spacing[n])


def _nearest(values: Floats, points: Floats) -> Ints:
    return np.asarray((values[:-1] + np.diff(values) / 2).searchsorted(points))


def _gridded(column: Floats) -> tuple[Floats, Floats]:
    """The column with the noisy copies of each point of its grid made equal, and those points, if it has a grid."""
    values, counts = np.unique(column, return_counts=True)
    common = counts >= ON_GRID
    if common.sum() < GRID_POINTS or 2 * counts[common].sum() < len(column):
        return column, np.empty(0)
    gaps = np.diff(values[common])
    noise = NEGLIGIBLE * np.quantile(gaps, 0.9, method="higher")
    grid = values[common][np.append(True, gaps > noise)]
    nearest = grid[_nearest(grid, column)]
    return np.where(abs(column - nearest) <= noise, nearest, column), grid


def _spacing(gaps: Floats) -> Floats:
    """For each value the gap to the nearest other, but no more than twice the median of the gaps around."""
    around = sliding_window_view(np.pad(gaps, NEIGHBOURS + 1, constant_values=np.inf), 2 * NEIGHBOURS + 2)
    medians = np.sort(around)[np.arange(len(around)), (np.isfinite(around).sum(axis=1) - 1) // 2]
    return np.asarray(np.minimum(around[:, NEIGHBOURS : NEIGHBOURS + 2].min(axis=1), 2 * medians))


def _heaps(gaps: Floats, spacing: Floats, counts: Ints, arrivals: Ints) -> Floats:
    """For each value, the interval around it that holds as many other values as the series has arrivals at it.

    Half must lie on each side. So a value at the end of the range, beyond a gap or repeated in long runs is no heap.
    """
    own, below, half = np.arange(len(counts)), counts.cumsum() - counts, arrivals // 2
    lowest = np.maximum(below.searchsorted(below - half, "right") - 1, 0)
    highest = below.searchsorted(below + counts + half) - 1
    has_peer = np.sort(arrivals)[-2] >= np.maximum(COMPARABLE * arrivals, 2)
    intervals = np.zeros(len(counts))
    for n in np.flatnonzero((lowest < own - 1) & (highest > own + 1) & has_peer):
        # The largest gap on a side may lie between two states, and counts as one step.
        reach = min(side.sum() - side.max() + spacing[n] for side in (gaps[lowest[n] : n], gaps[n : highest[n]]))
        intervals[n] = 2 * reach - spacing[n]
    return intervals
