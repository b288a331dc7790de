"""The trellis of a short sequence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.inference import decoding, evaluation
from hmmlab.inference.asking import checked
from hmmlab.model.hmm import HMM
from hmmlab.plot.canvas import (
    CellText,
    axes,
    probability_text,
    shortened,
    size_in_points,
    state_colours,
    text_width,
    tints,
    within,
)
from hmmlab.plot.heat import observed
from hmmlab.plot.style import add_fonts, literal

MOST_STEPS, MOST_STATES = 40, 24
MEANINGS = {
    "viterbi": "P(best path to this state, observations so far)",
    "forward": "P(observations so far, state)",
    "backward": "P(later observations | state)",
    "posteriors": "P(state | all observations)",
}


def trellis(model: HMM, x: Any, values: str = "viterbi", *, log: bool | None = None, ax: Axes | None = None) -> Axes:
    """A node for each step and state, holding its "viterbi", "forward", "backward" or "posteriors" value.

    The best path is bold. Thin lines are the possible moves or, for "viterbi", the best way into each node.
    Values are shown as natural logs with `log`, and by default where they would underflow.
    """
    if values not in MEANINGS:
        raise HMMError(f"values must be one of {', '.join(MEANINGS)}, not {values!r}")
    data = checked(model, x)
    if len(data) > 1:
        raise HMMError(f"a trellis shows one sequence, but x holds {len(data)}")
    within(MOST_STEPS, len(data.values), "steps", "take a slice of x, or use hl.plot.states")
    within(MOST_STATES, model.n_states, "states", "use hl.plot.states")
    path = np.ravel(decoding.viterbi(model, data).states)
    logs, moves = _nodes_and_moves(model, data, values)
    if log is None:
        log = values != "posteriors" and np.abs(logs[np.isfinite(logs)]).max() > 700
    texts = [f"{value:.5g}" if log else probability_text(np.exp(value), 3) for value in logs.ravel()]
    steps, states = shortened(observed(model, x), 16), shortened(model.state_names)
    width = max(text_width(texts), 3) + 0.8
    inches = min(len(path) * max(width / 5.5, 1), 26) + 0.8 + text_width(states) / 8, 0.5 * min(len(states), 16) + 1.3
    ax = axes(ax, (max(inches[0], 4.5), inches[1]))
    cell = size_in_points(ax) / logs.shape
    ax.add_collection(LineCollection(list(moves), colors="0.65", linewidths=0.8 if len(moves) < 200 else 0.3))
    ax.plot(path, color="black", linewidth=2.2, label="best path")
    _draw_nodes(ax, logs, texts, path, (1.15 * width, 2))
    turned = text_width(steps) * 9 > cell[0]
    look: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if turned else {}
    ax.set_xticks(range(len(steps)), list(map(literal, steps)), **look)
    ax.set_yticks(range(len(states)), list(map(literal, states)))
    ax.set(xlim=(-0.5, len(steps) - 0.5), ylim=(len(states) - 0.5, -0.5), xlabel="observation", ylabel="state")
    ax.set_title(f"{values.capitalize()}: {'log ' * bool(log)}{MEANINGS[values]}", size=9)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    add_fonts(ax)
    return ax


def _nodes_and_moves(model: HMM, data: Any, values: str) -> tuple[Floats, Ints]:
    """(T, K) log values, and (lines, 2, 2) pairs of (step, state)."""
    (start, transitions, _), emitted = model.logs(), data.log_table(model.emissions)
    delta = start + emitted
    for t in range(1, len(delta)):
        delta[t] = (delta[t - 1, :, None] + transitions).max(axis=0) + emitted[t]
    arriving = delta[:-1, :, None] + transitions + emitted[1:, None]
    drawn = np.isfinite(arriving)
    if values == "viterbi":
        logs = delta
        drawn &= np.arange(model.n_states)[:, None] == arriving.argmax(axis=1, keepdims=True)
    else:
        found = np.reshape(getattr(evaluation, values)(model, data), delta.shape)
        with np.errstate(divide="ignore"):
            logs = np.log(found) if values == "posteriors" else found
    step, source, target = np.nonzero(drawn)
    return logs, np.c_[step, source, step + 1, target].reshape(-1, 2, 2)


def _draw_nodes(ax: Axes, logs: Floats, texts: list[str], path: Ints, room: tuple[float, float]) -> None:
    """A node's colour deepens with its share of its step."""
    colours, shares = state_colours(logs.shape[1]), np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
    for ((t, i), share), text in zip(np.ndenumerate(shares), texts):
        best, possible = path[t] == i, logs[t, i] > -np.inf
        box = {
            "boxstyle": "round,pad=0.35",
            "facecolor": tints(colours[i], 0.45 * share),
            "edgecolor": "black" if best else colours[i] if possible else "0.85",
            "linewidth": 1.8 if best else 0.8,
        }
        ax.add_artist(CellText(ax, t, i, text, room, color="black" if possible else "0.55", bbox=box))
