"""The course of a fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmlab.backend import backend_names
from hmmlab.errors import HMMError
from hmmlab.model.checks import numbers
from hmmlab.plot.canvas import axes, labels
from hmmlab.plot.style import PALETTE, backend_style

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
    ax, best = axes(ax, (5, 3.2)), max(curve.max() for curve in curves.values())
    for n, ((name, curve), label) in enumerate(zip(curves.items(), labels(curves))):
        every = max(len(curve) // MARKS, 1)
        x = np.arange(len(curve)) if times is None else times[name]
        y = np.where(curve < best, best - curve, np.nan) if gap else curve
        ax.plot(x, y, label=label, linewidth=1.2, markevery=(n % every, every), **_style(name, n))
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
    return ax


def _by_name(fits: Any, argument: str) -> dict[Any, Any]:
    if not isinstance(fits, Mapping):
        several = isinstance(fits, list | tuple) and fits and not np.isscalar(fits[0])
        fits = dict(enumerate(fits if several else [fits]))
    if not fits:
        raise HMMError(f"{argument} is empty")
    return {name: numbers(argument, getattr(fit, "history", fit), 1) for name, fit in fits.items()}


def _style(name: Any, n: int) -> dict[str, Any]:
    if name in backend_names():
        return backend_style(name)
    look = {"color": PALETTE[n % len(PALETTE)], "marker": "os^Dv"[n % 5], "linestyle": ("-", "--", ":")[n % 3]}
    return look | {"markersize": 4 + n % 3, "fillstyle": "none"}
