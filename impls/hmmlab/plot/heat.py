"""Heat maps of a model's parameters, with a row for each state."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize

from hmmlab.arrays import Floats
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked, require_chain, require_model
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.labels import is_missing
from hmmlab.model.printing import blocks, telling_digits
from hmmlab.model.sequences import unencoded
from hmmlab.plot.canvas import CellText, axes, probability_text, shortened, size_in_points, text_width
from hmmlab.plot.style import add_fonts, literal

MOST_COLUMNS, MOST_CELLS, MOST_NUMBERS = 40, 250, 450


def transitions(model: Chain, *, log: bool = False, ax: Axes | None = None) -> Axes:
    """P(column | row), under a row of start probabilities and beside any end probabilities. Zeros are grey."""
    require_chain(model)
    values, columns = np.vstack([model.start, model.transitions]), list(model.state_names)
    if model.end is not None:
        values, columns = np.column_stack([values, np.append(np.nan, model.end)]), [*columns, "(end)"]
    ax = _probabilities(ax, values, ["(start)", *model.state_names], columns, log, "probability")
    if model.n_states < MOST_CELLS:
        ax.axhline(0.5, color="white", linewidth=min(3, 60 / len(values)))
    ax.set(xlabel="to", ylabel="from")
    return ax


def emissions(
    model: HMM, *, at: Any = None, parameter: str | None = None, log: bool = False, ax: Axes | None = None
) -> Axes:
    """The probability of each symbol in each state or, for other families, the parameters. `parameter` picks one.

    With `at`, a sequence of observations, it shows their probability or density in each state, for any family.
    Of more than 40 symbols, the likeliest of each state are shown.
    """
    require_model(model)
    names = model.state_names
    if at is not None:
        at = list(at) if isinstance(at, range) else at
        values, columns = np.exp(checked(model, at).log_table(model.emissions)).T, observed(model, at)
        ax = _probabilities(ax, values, names, columns, log, "probability or density")
        ax.set(xlabel="observation", ylabel="state")
        return ax
    found = [block for block in blocks(model.emissions, model.columns) if parameter in (None, block.name)]
    if not found:
        known = ", ".join(model.emissions.parameters()) or "none; give at=, the observations to show"
        raise HMMError(f"parameter is {parameter!r}, but the emissions have {known}")
    if len(found) == 1 and found[0].probabilities:
        values, columns = found[0].values, list(found[0].columns or [found[0].title])
        ranked = np.argsort(-values, axis=1, kind="stable").T.ravel().tolist()
        kept = list(range(len(columns))) if len(columns) <= MOST_COLUMNS else list(dict.fromkeys(ranked))[:MOST_COLUMNS]
        ax = _probabilities(ax, values[:, kept], names, [columns[n] for n in kept], log, "probability")
        title, total = "symbol" if hasattr(model.emissions, "symbols") else found[0].name, len(columns)
    else:
        values = np.hstack([block.values for block in found])[:, :MOST_COLUMNS]
        columns = [block.title + tail for block in found for tail in [f"[{n}]" for n in block.columns] or [""]]
        ax = _parameters(ax, values, names, columns[:MOST_COLUMNS])
        title, total = "parameter", len(columns)
    ax.set(xlabel=literal(title) + f" ({MOST_COLUMNS} of {total})" * (total > MOST_COLUMNS), ylabel="state")
    return ax


def observed(model: HMM, x: Any) -> list[str]:
    """Each step of a sequence as text."""
    steps = unencoded(x, columns=model.columns).values
    rows = steps.reshape(len(steps), -1).tolist()
    return [", ".join(map(_value_text, row)) for row in rows]


def _value_text(value: Any) -> str:
    if is_missing(value):
        return "?"
    return _number_text(value, 4) if isinstance(value, float) else str(value)


def _number_text(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def _probabilities(
    ax: Axes | None, values: Floats, rows: Sequence[Any], columns: Sequence[Any], log: bool, meaning: str
) -> Axes:
    positive = values[values > 0] if (values > 0).any() else np.ones(1)
    top = positive.max()
    norm = LogNorm(np.clip(positive.min(), top * 1e-12, top / 10), top) if log else Normalize(0, top)
    texts = None
    if values.size <= MOST_NUMBERS:
        digits = 3 if len(columns) < 7 else 2
        texts = [[probability_text(value, digits) if value >= 0 else "" for value in row] for row in values.tolist()]
    return _heat_map(ax, np.where(values > 0, values, np.nan), norm, texts, rows, columns, meaning)


def _parameters(ax: Axes | None, values: Floats, rows: Sequence[Any], columns: Sequence[Any]) -> Axes:
    """Columns have different units, so each has its own scale."""
    spread = np.ptp(values, axis=0)
    shades = np.divide(values - values.min(axis=0), spread, out=np.full(values.shape, 0.5), where=spread > 0)
    texts = None
    if values.size <= MOST_NUMBERS:
        digits = [telling_digits(column[:, None], 3) for column in values.T]
        texts = [[_number_text(value, n) for value, n in zip(row, digits)] for row in values.tolist()]
    return _heat_map(ax, shades, Normalize(0, 1), texts, rows, columns, "scaled by column")


def _heat_map(
    ax: Axes | None,
    shades: Floats,
    norm: Normalize,
    texts: list[list[str]] | None,
    rows: Sequence[Any],
    columns: Sequence[Any],
    meaning: str,
) -> Axes:
    names = [shortened(columns), shortened(rows)]
    margin = text_width(names[1]) / 8
    height = np.clip(0.4 * len(rows), 1.4, 6) + 0.6 + text_width(names[0]) / 11
    ax = axes(ax, (np.clip(0.65 * len(columns), 2, 7.5) + 1.5 + margin, height))
    cell = size_in_points(ax) * 0.8 / shades.shape[::-1]
    colours = mpl.colormaps["Blues"].with_extremes(bad="0.85")
    extent = (-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5)
    image = ax.imshow(_pooled(shades), colours, norm, aspect="auto", interpolation="nearest", extent=extent)
    ax.figure.colorbar(image, ax=ax, label=meaning).outline.set_visible(False)
    room = 0.4 + max(map(text_width, texts or [[""]])), 1.3
    if texts and (cell / room).min() >= 4.5:
        for (i, j), shade in np.ndenumerate(shades):
            ink = "white" if shade == shade and norm(shade) > 0.55 else "black"
            ax.add_artist(CellText(ax, j, i, texts[i][j], room, color=ink))
    _name_ticks(ax.xaxis, names[0], cell[0])
    _name_ticks(ax.yaxis, names[1], cell[1])
    ax.spines[:].set_visible(False)
    add_fonts(ax)
    return ax


def _pooled(shades: Floats) -> Floats:
    """Cells that share a pixel show the largest, so that a sparse matrix does not fade."""
    for axis, count in enumerate(shades.shape):
        shades = np.fmax.reduceat(shades, np.unique(np.arange(MOST_CELLS) * count // MOST_CELLS), axis=axis)
    return shades


def _name_ticks(axis: Axis, names: list[str], spacing: float) -> None:
    """Names turn, shrink and at last thin out, as the `spacing` of the cells, in points, requires."""
    every = 1 if spacing > 5 else int(np.ceil(20 / spacing))
    size = min(9, 0.9 * spacing * every)
    turned = axis.axes.xaxis is axis and text_width(names) * size > spacing * every
    look: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor", "va": "center"} if turned else {}
    axis.set_ticks(range(0, len(names), every), list(map(literal, names[::every])), size=size, **look)
    axis.set_tick_params(length=0 if every == 1 else 2)
