"""One column of observations, drawn step by step or, when the steps outnumber the pixels, as a raster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.features import as_features
from hmmlab.model.hmm import HMM
from hmmlab.model.labels import is_missing
from hmmlab.model.sequences import Sequences, unencoded
from hmmlab.plot.canvas import labels

MOST_DOTS, MOST_SYMBOL_DOTS, MOST_ROWS = 5000, 400, 16


@dataclass(frozen=True)
class Steps:
    at: Floats
    """(T,) places on the x axis."""
    edges: Floats
    """(T + 1,)"""
    states: Ints
    """(T,), with K where the state is not known."""
    colours: Floats
    """(K + 1, 3)"""
    offsets: Ints

    def cuts(self, windows: int) -> Ints:
        """The bounds of at most so many windows of equal length."""
        return np.unique(np.arange(windows + 1) * len(self.at) // windows)

    def blended(self, rows: Ints, n_rows: int, cuts: Ints) -> tuple[Ints, Floats]:
        """For each row and window: how many steps fall in it, and their mean colour. Row `n_rows` is left out."""
        width = len(cuts) - 1
        cells, size = rows * width + np.arange(width).repeat(np.diff(cuts)), n_rows * width
        counts = np.bincount(cells, minlength=size)[:size].reshape(n_rows, width)
        sums = [np.bincount(cells, channel[self.states], size)[:size] for channel in self.colours.T]
        means = np.stack(sums, axis=-1).reshape(n_rows, width, 3) / np.maximum(counts, 1)[..., None]
        return counts, means.clip(0, 1)


def draw_series(ax: Axes, model: HMM, x: Any, data: Sequences, column: int | str, steps: Steps) -> str:
    """Returns a name for the y axis."""
    if isinstance(emissions := model.emissions, Categorical):
        noun = (data.columns or model.columns or [None])[0]
        return _symbols(ax, data.values, list(emissions.symbols or range(emissions.alphabet.size)), steps, noun)
    values, name = _column(model, x, data, column)
    try:
        numbers = as_features(values)[:, 0]
    except HMMError:  # A column of symbols in a product of families.
        items = values.tolist()
        symbols = sorted({item for item in set(items) if not is_missing(item)}, key=str)
        codes = {symbol: code for code, symbol in enumerate(symbols)}
        _symbols(ax, np.array([codes.get(item, len(codes)) for item in items]), symbols, steps)
    else:
        (_dots if len(numbers) <= MOST_DOTS else _cloud)(ax, numbers, steps)
    return name


def _column(model: HMM, x: Any, data: Sequences, column: int | str) -> tuple[Array, str]:
    """`column` is one of the model's, by name or by its place among them."""
    values = data.values if x is data else unencoded(x, columns=model.columns).values
    values = values.reshape(len(values), -1)
    unnamed = [f"feature {n}" for n in range(values.shape[1])] if values.shape[1] > 1 else ["observation"]
    names = list(data.columns or model.columns or unnamed)
    if column in range(len(names)):
        return values[:, int(column)], names[int(column)]
    if str(column) not in names:
        raise HMMError(f"column is {column!r}, but the model reads the columns {names}")
    return values[:, names.index(str(column))], str(column)


def _dots(ax: Axes, values: Floats, steps: Steps) -> None:
    at, parted = (np.insert(line, steps.offsets[1:-1], np.nan) for line in (steps.at, values))
    ax.plot(at, parted, color="0.75", linewidth=0.7 if len(values) < 500 else 0.25, zorder=1)
    area = np.clip(3000 / len(values), 3, 22)
    ax.scatter(steps.at, values, area, steps.colours[steps.states], linewidths=0, zorder=2)


def _cloud(ax: Axes, values: Floats, steps: Steps, n_rows: int = 100) -> None:
    """Each cell has the mean colour of its steps. A lone outlier stays visible."""
    seen = ~np.isnan(values)
    bounds = np.histogram_bin_edges(values[seen], n_rows)
    rows = np.where(seen, ((values - bounds[0]) / (bounds[-1] - bounds[0]) * n_rows).clip(0, n_rows - 1), n_rows)
    cuts = steps.cuts(400)
    counts, colours = steps.blended(rows.astype(np.intp), n_rows, cuts)
    opacity = np.where(counts > 0, 0.55 + 0.45 * np.log1p(counts) / np.log1p(max(counts.max(), 1)), 0)
    ax.pcolormesh(steps.edges[cuts], bounds, np.dstack([colours, opacity]), rasterized=True)
    margin = (bounds[-1] - bounds[0]) * 0.03
    ax.set_ylim(bounds[0] - margin, bounds[-1] + margin)


def _symbols(ax: Axes, codes: Ints, symbols: list[Any], steps: Steps, noun: str | None = None) -> str:
    """A row for each symbol that occurs: dots, or bars for its share of each window of steps."""
    counts = np.bincount(codes, minlength=len(symbols) + 1)[:-1]
    present = np.flatnonzero(counts)
    crowded = len(present) > MOST_ROWS
    shown = np.argsort(-counts, kind="stable")[: MOST_ROWS - 1] if crowded else present
    names = [*["(others)"] * crowded, *labels(symbols[code] for code in shown[::-1])]
    row_of = np.zeros(len(symbols) + 1, np.intp)
    row_of[shown[::-1]], row_of[-1] = np.arange(len(shown)) + crowded, len(names)
    rows = row_of[codes]
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(axis="y", labelsize=7 if len(names) > 10 else None)
    ax.set_ylim(-0.5, max(len(names), 1) - 0.5)
    if len(codes) <= MOST_SYMBOL_DOTS:
        _dots(ax, np.where(rows < len(names), rows, np.nan), steps)
        return noun or "symbol"
    cuts = steps.cuts(min(len(codes) // 20, 300))
    counts, colours = steps.blended(rows, len(names), cuts)
    shares = counts / np.diff(cuts)
    # Rare symbols would be flat on the scale of the rest taken together, so that row has a scale of its own.
    top = shares[crowded:].max(initial=1e-9)
    scale = np.full((len(names), 1), top)
    scale[:crowded] = shares[:crowded].max(initial=1e-9)
    pixels = 240 // max(len(names), 1)
    filled = (np.arange(pixels)[:, None] + 0.5) / pixels < 0.92 * (shares / scale)[:, None, :]
    image = np.dstack([colours.repeat(pixels, axis=0), filled.reshape(-1, len(cuts) - 1)])
    ax.pcolormesh(steps.edges[cuts], np.arange(len(image) + 1) / pixels - 0.5, image, rasterized=True)
    return f"{f'{noun}: ' if noun else ''}share (0 to {top:.0%})"
