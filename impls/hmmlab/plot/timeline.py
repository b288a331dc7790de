"""Data over time, coloured by state."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateLocator
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.inference import decoding, evaluation
from hmmlab.inference.asking import checked
from hmmlab.inference.paths import state_indices
from hmmlab.model.hmm import HMM
from hmmlab.plot.canvas import axes, labels, size_in_points, state_colours
from hmmlab.plot.series import Steps, draw_series
from hmmlab.plot.style import add_fonts, literal

STRIP, DATA_TOP = 0.2, 0.76
"""Shares of the axes' height: the posteriors take the first at the top, and the data end at the second."""
MOST_IN_LEGEND, MOST_BORDERS = 36, 50


def states(
    model: HMM,
    x: Any,
    path: Any = None,
    *,
    lengths: ArrayLike | None = None,
    posteriors: Any = True,
    column: int | str = 0,
    times: ArrayLike | None = None,
    ylabel: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """One `column` of the data, coloured by `path` (Viterbi's unless given), under a strip of state posteriors.

    `posteriors` may be False, or (T, K) probabilities to show instead, such as filtered ones. `times` are rising
    numbers or dates for the x axis. Dashed lines part the sequences.
    """
    data = checked(model, x, lengths)
    indices = state_indices(model, decoding.viterbi(model, data) if path is None else path, data)
    shares = None if posteriors is False or posteriors is None else _shares(model, data, posteriors)
    ax, colours = axes(ax, (7.5, 3.4)), state_colours(model.n_states)
    steps = Steps(*_clock(ax, times, len(indices)), indices, np.vstack([colours, [0.7] * 3]), data.offsets)
    name = draw_series(ax, model, x, data, column, steps)
    ax.set_xlim(steps.edges[0], steps.edges[-1])
    ax.set_xlabel("step" if times is None else literal(getattr(times, "name", None) or "time"))
    ax.set_ylabel(literal(ylabel or name))
    if shares is not None:
        _strip(ax, shares, steps)
    if len(data) <= MOST_BORDERS:
        for border in steps.edges[data.offsets[1:-1]]:
            ax.axvline(border, color="black", linewidth=0.7, linestyle="--")
    if legend and model.n_states <= MOST_IN_LEGEND:
        _legend(ax, model, colours)
    add_fonts(ax)
    return ax


def _shares(model: HMM, data: Any, given: Any) -> Floats:
    found = evaluation.posteriors(model, data) if given is True else given
    shares = np.vstack(found) if isinstance(found, list) else np.asarray(found)
    if shares.shape != (wanted := (len(data.values), model.n_states)):
        raise HMMError(f"posteriors has shape {shares.shape}, but must have shape {wanted}")
    return shares


def _clock(ax: Axes, times: ArrayLike | None, count: int) -> tuple[Floats, Floats]:
    """Where each step lies on the x axis, and the T + 1 edges between steps."""
    if times is None:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        return np.arange(count, dtype=np.float64), np.arange(-0.5, count, dtype=np.float64)
    given = np.asarray(times)
    if given.shape != (count,) or given.dtype.kind in "US" or isinstance(given[0], str):
        raise HMMError(f"times must be {count} numbers or dates, one for each step")
    if hasattr(given[0], "to_timestamp"):  # The periods of pandas.
        given = np.array([period.to_timestamp() for period in given])
    ax.xaxis.update_units(given)  # type: ignore[no-untyped-call]
    if isinstance(ax.xaxis.get_major_locator(), DateLocator):
        most = max(int(size_in_points(ax)[0] / 45), 7)
        locator = AutoDateLocator(minticks=3, maxticks=most)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    at = np.asarray(ax.xaxis.convert_units(given), np.float64)  # type: ignore[no-untyped-call]
    if not (np.diff(at) >= 0).all():
        raise HMMError(f"times must rise, but do not at step {np.argmin(np.diff(at) >= 0) + 1}")
    half = (at[-1] - at[0]) / max(count - 1, 1) / 2 or 0.5
    return at, np.concatenate(([at[0] - half], (at[1:] + at[:-1]) / 2, [at[-1] + half]))


def _strip(ax: Axes, shares: Floats, steps: Steps) -> None:
    """Stacked probabilities, inside the axes, so that any layout has room for them."""
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(low, low + (high - low) / DATA_TOP)
    ax.spines["left"].set_bounds(low, high)
    ax.yaxis.label.set_y(DATA_TOP / 2)
    strip = ax.inset_axes((0, 1 - STRIP, 1, STRIP), sharex=ax, zorder=1)
    cuts: Ints = steps.cuts(600)
    means = np.add.reduceat(shares, cuts[:-1]) / np.diff(cuts)[:, None]
    strip.stackplot(steps.edges[cuts], np.vstack([means, means[-1]]).T, colors=steps.colours, step="post", linewidth=0)
    strip.set(ylim=(0, 1), yticks=[0, 1], xlim=(steps.edges[0], steps.edges[-1]))
    strip.set_ylabel("P(state)", fontsize=ax.yaxis.label.get_fontsize())
    strip.tick_params(axis="x", bottom=False, labelbottom=False)
    strip.spines[["top", "right", "bottom"]].set_visible(False)


def _legend(ax: Axes, model: HMM, colours: Floats) -> None:
    names = labels(model.states or [f"state {i}" for i in range(model.n_states)])
    rows = max(int(size_in_points(ax)[1] / 12), 4)
    ax.legend(
        [Patch(color=colour) for colour in colours.tolist()],
        names,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(names) // rows),
        fontsize=8,
        frameon=False,
        handlelength=1,
        columnspacing=1,
        borderaxespad=0.2,
    )
