"""The course of a fit, and the choice among fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmlab.backend import backend_names
from hmmlab.errors import HMMError
from hmmlab.model.checks import numbers
from hmmlab.plot.canvas import axes, labels
from hmmlab.plot.style import PALETTE, add_fonts, backend_style

MARKS = 12


def convergence(
    fits: Any, *, seconds: Any = None, gap: bool = False, legend: bool = True, ax: Axes | None = None
) -> Axes:
    """The objective after each update of a fit or a history, or of several in a list or a dict by name.

    `seconds`, laid out like the histories, puts time on the x axis. With `gap`, the y axis is the distance to the
    best value reached, on a log scale, which shows the slow end of a fit.
    """
    curves = _by_name(fits, "fits")
    times = None if seconds is None else _by_name(seconds, "seconds")
    if times is not None and any(len(times.get(name, ())) != len(curve) for name, curve in curves.items()):
        raise HMMError("seconds must hold one time for each entry of each history")
    by_backend = set(curves) <= set(backend_names())
    ax, best = axes(ax, (5, 3.2)), max(curve.max() for curve in curves.values())
    for n, ((name, curve), label) in enumerate(zip(curves.items(), labels(curves))):
        every = max(len(curve) // MARKS, 1)
        x = np.arange(len(curve)) if times is None else times[name]
        y = np.where(curve < best, best - curve, np.nan) if gap else curve
        look = backend_style(name) if by_backend else _style(n)
        ax.plot(x, y, label=label, linewidth=1.2, markevery=(n % every, every), **look)
    if gap:
        ax.set_yscale("log")
    else:
        ax.ticklabel_format(axis="y", useOffset=False)
    if times is None:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set_xlabel("EM updates" if times is None else "time (s)")
    ax.set_ylabel("gap to the best log-likelihood (nats)" if gap else "log-likelihood (nats)")
    if legend and isinstance(fits, Mapping):
        ax.legend(frameon=False, loc="upper right" if gap else "lower right")
    add_fonts(ax)
    return ax


def selection(choice: Any, *, ax: Axes | None = None) -> Axes:
    """What `hl.select_states` judged each number of states by. A ring marks the chosen one."""
    if not hasattr(choice, "criterion"):
        raise HMMError(f"choice must be a result of hl.select_states, not {type(choice).__name__}")
    held_out, ax = choice.criterion == "held_out", axes(ax, (5, 3.2))
    rows = {row["n_states"]: row for row in sorted(choice.rows, key=lambda row: row["n_states"])}
    for n, (key, name) in enumerate(({"held_out": "held out"} if held_out else {"bic": "BIC", "aic": "AIC"}).items()):
        ax.plot(list(rows), [row[key] for row in rows.values()], label=name, **_style(n))
    best = choice.best.model.n_states
    ax.plot(best, rows[best][choice.criterion], "ko", markersize=13, fillstyle="none", label=f"chosen: {best}")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.margins(0.08)
    ax.set_xlabel("states")
    ax.set_ylabel("held-out log-likelihood (nats)" if held_out else "criterion (lower is better)")
    ax.legend(frameon=False, labelspacing=0.9)
    return ax


def _by_name(fits: Any, argument: str) -> dict[Any, Any]:
    if not isinstance(fits, Mapping):
        several = isinstance(fits, list | tuple) and fits and not np.isscalar(fits[0])
        fits = dict(enumerate(fits if several else [fits]))
    if not fits:
        raise HMMError(f"{argument} is empty")
    return {name: numbers(argument, getattr(fit, "history", fit), 1) for name, fit in fits.items()}


def _style(n: int) -> dict[str, Any]:
    look = {"color": PALETTE[n % len(PALETTE)], "marker": "os^Dv"[n % 5], "linestyle": ("-", "--", ":")[n % 3]}
    return look | {"markersize": 4 + n % 3, "fillstyle": "none"}
