"""The state diagram. States lie on a circle, and lengths are in radii of a state."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from hmmlab.arrays import Array, Floats
from hmmlab.errors import HMMError
from hmmlab.inference.asking import require_chain
from hmmlab.model.hmm import Chain
from hmmlab.plot.canvas import (
    axes,
    probability_text,
    shortened,
    size_in_points,
    state_colours,
    text_width,
    tints,
    within,
)
from hmmlab.plot.style import add_fonts, literal

MOST_STATES, MOST_LABELS, MOST_ARROWS = 60, 36, 150
LOOP = 2.0
"""How far a loop and its label reach beyond their state."""


def diagram(model: Chain, *, threshold: float | None = None, ax: Axes | None = None) -> Axes:
    """States with their start and end probabilities, and an arrow for each transition of at least `threshold`.

    By default every possible transition is drawn, or the likeliest 150. A note says how many are left out.
    """
    require_chain(model)
    count, moves = model.n_states, model.transitions
    within(MOST_STATES, count, "states", "hl.plot.transitions has no limit")
    if threshold is not None and not 0 <= threshold <= 1:
        raise HMMError(f"threshold must be a probability, not {threshold!r}")
    order = np.argsort(-moves, axis=None, kind="stable")[: np.count_nonzero(moves)]
    drawn = order[:MOST_ARROWS] if threshold is None else order[moves.flat[order] >= threshold]
    outward = np.exp(1j * np.pi * (1 - 2 * np.arange(count) / count)) * (1 if count == 2 else -1j)
    centres = outward * (0 if count == 1 else np.interp(count, [3, 5, 16], [2.6, 3.2, 1.5]) / np.sin(np.pi / count))
    ax, unit = _frame(ax, np.concatenate([centres, centres + (LOOP - 0.1) * outward]))
    colours = state_colours(count)
    _nodes(ax, model, centres, colours, unit)
    _arrows(ax, moves, list(zip(*np.divmod(drawn[::-1], count))), centres, colours, unit)
    if len(drawn) < len(order):
        largest = moves.flat[order[len(drawn)]]
        note = f"not drawn: {len(order) - len(drawn)} of {len(order)} transitions, the largest {largest:.2g}"
        ax.text(0.5, 0, note, transform=ax.transAxes, size=8, color="0.35", ha="center", va="top")
    add_fonts(ax)
    return ax


def _frame(ax: Axes | None, points: Array) -> tuple[Axes, float]:
    """Axes around the complex `points`, and the radius of a state in typographic points."""
    corners = np.c_[points.real, points.imag]
    low, high = corners.min(axis=0) - 1.3, corners.max(axis=0) + 1.3
    own, extent = ax is None, high - low
    inches = extent * min(0.42, np.clip(extent.max() / 4, 7, 11) / extent.max())
    ax = axes(ax, tuple(inches))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax, float(((inches * 68 if own else size_in_points(ax)) / extent).min())


def _nodes(ax: Axes, model: Chain, centres: Array, colours: Floats, unit: float) -> None:
    ends = {"start": model.start} | ({} if model.end is None else {"end": model.end})
    roomy = unit > 14 and model.n_states <= 12
    for i, (name, centre) in enumerate(zip(shortened(model.state_names, 30), centres)):
        ax.add_artist(Circle((centre.real, centre.imag), 1, fc=tints(colours[i], 0.25), ec=colours[i], zorder=2))
        notes = [f"{key} {probability_text(values[i])}" for key, values in ends.items() if values[i] and roomy]
        lines = textwrap.wrap(name, 12 if text_width([name]) < 0.8 * len(name) else 6)
        note_size = min(7, 1.45 * unit / text_width(notes)) if notes else 0
        below = 1.2 * note_size * len(notes)
        # The corners of the name's box stay inside the circle.
        size = min(11, 1.8 * unit / np.hypot(text_width(lines), 1.2 * len(lines) + below / 9))
        for text, points, shift in ((lines, size, below / 2), (notes, note_size, -0.6 * size * len(lines))):
            if text:
                place: dict[str, Any] = {
                    "xy": (centre.real, centre.imag),
                    "xytext": (0, shift),
                    "textcoords": "offset points",
                }
                ax.annotate(literal("\n".join(text)), size=points, ha="center", va="center", **place)


def _arrows(
    ax: Axes, moves: Floats, pairs: list[tuple[int, int]], centres: Array, colours: Floats, unit: float
) -> None:
    outward = np.exp(1j * np.angle(centres)) if len(centres) > 1 else [1j]
    lines = [
        _loop(centres[i], outward[i]) if i == j else _arc(centres[i], centres[j], moves[j, i] > 0) for i, j in pairs
    ]
    taken: list[complex] = []
    for (i, j), line in zip(pairs, lines):
        width = (0.6 + 2.4 * moves[i, j]) * min(unit / 22, 1) ** 0.5
        look = {"color": colours[i] * 0.85, "linewidth": width, "mutation_scale": min(4 + unit / 3, 12)}
        ax.add_artist(FancyArrowPatch(path=Path(np.c_[line.real, line.imag]), arrowstyle="-|>", **look))
        if len(pairs) > MOST_LABELS:
            continue
        if i == j:
            place = centres[i] + outward[i] * (LOOP + 0.05 + 0.4 * abs(outward[i].real))
        else:
            place = _clearest(
                line, np.concatenate([centres, *(other[::4] for other in lines if other is not line)]), taken
            )
        taken.append(place)
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.9}
        text, size = probability_text(moves[i, j], 3 if len(moves) < 4 else 2), np.clip(unit / 2.5, 5, 8.5)
        ax.text(place.real, place.imag, text, size=size, color=colours[i] * 0.6, ha="center", va="center", bbox=box)


def _clearest(line: Array, others: Array, labels: list[complex]) -> complex:
    """The point of `line` that keeps clear of other labels, then of other lines, then nearest to its middle."""
    places = line[len(line) // 6 : -len(line) // 4]

    def room(points: Array) -> Floats:
        gaps = places[:, None] - points
        return np.asarray(np.maximum(abs(gaps.real) / 2.5, abs(gaps.imag)).min(axis=1, initial=np.inf))

    merit = 10 * room(np.array(labels)).clip(0, 0.5) + room(others).clip(0, 0.3)
    return complex(places[np.argmax(merit - 0.01 * abs(places - line[len(line) // 2]))])


def _arc(source: complex, target: complex, two_way: bool) -> Array:
    """From rim to rim. Opposite arrows bend apart."""
    along, span = np.linspace(0, 1, 400), target - source
    line = source + span * along + 1j * span / abs(span) * two_way * 2.0 * along * (1 - along)
    return np.asarray(line[(abs(line - source) > 1) & (abs(line - target) > 1.05)])


def _loop(centre: complex, outward: complex) -> Array:
    line = 1.2 + 0.55 * np.exp(1j * np.linspace(np.pi, -np.pi, 200))
    return np.asarray(centre + outward * line[abs(line) > 1.02])
