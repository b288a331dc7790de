"""The report's figures. Each function draws on an empty figure and returns the caption."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from hmmlab import plot
from hmmlab.arrays import Array
from hmmlab.formats.model_file import from_record
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.product import Product
from hmmlab.model.sequences import Sequences
from hmmlab.plot.style import backend_style, literal
from hmmlab.referee.report.findings import Findings
from hmmlab.referee.verdicts import AGREES, FAILED, REFERENCE

WIDTH = 8.0
DRAWN_COLUMNS = 3
LEAST_NATS = 0.01
UNITS = {"log-likelihood": "nats", "posteriors": "probability", "viterbi": "nats", "em": "probability, nats"}


def errors(found: Findings, figure: Figure) -> str:
    judged = {name for (name, _), row in found.verdicts.items() if row["verdict"] != REFERENCE}
    names = [name for name in found.backends if name in judged] or found.backends
    for quantity, ax in _panels(found, figure, names).items():
        rows = [found.verdicts[name, quantity] for name in names]
        for y, row in enumerate(rows):
            outcome = found.outcome(row["backend"], quantity)
            if row["error"]:
                ax.plot(row["error"], y, **_mark(row["backend"]))
                ax.plot(row["tolerance"] or np.nan, y, "k|", markersize=14)
                if outcome != AGREES:
                    _label(ax, 0.5, y, outcome, ax.get_yaxis_transform())
            else:
                _say(ax, y, "no difference" if row["verdict"] == AGREES else outcome)
        _log_axis(ax, [row[name] for row in rows if row["error"] for name in ("error", "tolerance") if row[name]])
        ax.set(title=found.title(quantity), xlabel=f"error ({UNITS[quantity]})")
    tolerance = Line2D([], [], color="black", marker="|", markersize=10, linestyle="none")
    figure.legend([tolerance], ["what rounding can explain"], loc="outside lower right")
    part = ", on part of the data only" * found.partial
    return f"The largest absolute difference from {found.overview['reference']}{part}. A path is judged by its score."


def states(found: Findings, figure: Figure) -> str:
    if (row := found.decoded) is None:
        return _nothing(figure, "The data have probability 0 under the model, so they cannot be decoded.")
    model, every = from_record(found.overview["model"]), int(row["every"])
    data = Sequences(np.array(row["values"], row["dtype"]), np.array(row["offsets"]))
    width = model.emissions.n_features
    x, lengths = (
        (_labelled(model.emissions, data), data.lengths) if isinstance(model.emissions, Product) else (data, None)
    )
    names = row["columns"] if len(row["columns"]) == width else [None] * width
    numbers = row.get("times") or every * np.arange(len(data.values))
    times = np.array(row["dates"], "datetime64") if row["dates"] else np.array(numbers)
    axis = row.get("axis", "date" if row["dates"] else "step")
    shown = min(width, DRAWN_COLUMNS)
    figure.set_size_inches(WIDTH, 1.8 + 1.4 * shown)
    axes = figure.subplots(shown, sharex=True, squeeze=False, height_ratios=[1.3, 1, 1][:shown])[:, 0]
    for column, ax in enumerate(axes):
        shares = np.array(row["posteriors"]) if row["posteriors"] and column == 0 else False
        options: dict[str, Any] = {"column": column, "times": times, "ylabel": names[column], "legend": column == 0}
        plot.states(model, x, np.array(row["states"]), lengths=lengths, posteriors=shares, ax=ax, **options)
        if not row["dates"]:
            ax.xaxis.set_major_formatter("{x:,.10g}" if axis == "step" else "{x:.10g}")
        ax.set_xlabel("" if column < shown - 1 else literal(axis))
    return (
        "The data, coloured by the Viterbi path that native finds."
        + f" All steps were decoded, and one in {every:,} is drawn." * (every > 1)
        + f" These are the first {shown} of {width} columns." * (shown < width)
    )


def _labelled(product: Product, data: Sequences) -> Array:
    """The columns of a product with symbols in place of their codes."""
    table = data.values.astype(object)
    for column, part in enumerate(each for each in product.parts for _ in range(each.n_features)):
        if isinstance(part, Categorical):
            symbols = np.array([*(part.symbols or range(part.alphabet.size)), None], object)
            table[:, column] = symbols[data.values[:, column].astype(int)]
    return table


def convergence(found: Findings, figure: Figure) -> str:
    if not found.histories:
        return _nothing(figure, "No EM update could be judged.")
    figure.set_size_inches(WIDTH, 3.2)
    left, right = figure.subplots(1, 2)
    plot.convergence(found.histories, ax=left)
    pace = {name: found.seconds(name, "em") for name, history in found.histories.items() if len(history) > 1}
    if later := {name: found.histories[name][1:] for name, seconds in pace.items() if seconds}:
        scale = found.steps["em"] / found.timed_steps
        seconds = {name: np.arange(1, len(history) + 1) * scale * (pace[name] or 0) for name, history in later.items()}
        plot.convergence(later, seconds=seconds, legend=False, ax=right)
        right.set_xscale("log")
    for ax in left, right:  # A flat history would otherwise have its rounding magnified.
        low, high = ax.get_ylim()
        ax.set_ylim(min(low, high - LEAST_NATS), max(high, low + LEAST_NATS))
    right.set(xlabel="time (s)", ylabel="log-likelihood (nats)")
    return (
        f"Each backend's own updates from the same start, on {found.extent(found.steps['em'])}. "
        "Time is the number of updates times the median time of one"
        + (f", scaled up from {found.extent(found.timed_steps)}." if found.timed_steps < found.steps["em"] else ".")
    )


def runtime(found: Findings, figure: Figure) -> str:
    if not found.timings:
        return _nothing(figure, "No backend gave an answer to time.")
    for quantity, ax in _panels(found, figure, found.backends).items():
        for y, name in enumerate(found.backends):
            verdict, row = found.verdicts[name, quantity]["verdict"], found.timings.get((name, quantity), {})
            if "median" not in row:
                _say(ax, y, "not timed" if row else verdict)
                continue
            median = 1000 * row["median"]
            ax.hlines(y, 1000 * row["low"], 1000 * row["high"], color=_mark(name)["color"])
            ax.plot(median, y, **_mark(name))
            remark = f", {verdict}" if verdict in FAILED else ", float32" * (found.outcome(name, quantity) != verdict)
            _label(ax, median, y, f"{float(f'{median:.2g}'):,g}{remark}")
        _log_axis(ax, [1000 * row["median"] for row in found.timings.values() if "median" in row])
        ax.set(title="one EM update" if quantity == "em" else found.title(quantity), xlabel="time (ms)")
    return (
        f"Median and quartiles of repeated calls on {found.extent(found.timed_steps)}, "
        "without imports, compilation or the conversion of a peer's inputs."
        + " hmmlearn is in its default log mode; --backend hmmlearn-scaling times its faster one."
        * (("hmmlearn", "posteriors") in found.timings and "hmmlearn-scaling" not in found.backends)
    )


def _panels(found: Findings, figure: Figure, names: list[str]) -> dict[str, Axes]:
    """A panel for each quantity, with a line for each backend."""
    figure.set_size_inches(WIDTH, 1.2 + 0.38 * len(names))
    axes = figure.subplots(1, len(found.steps), sharey=True)
    axes[0].set_yticks(range(len(names)), map(literal, names))
    axes[0].set_ylim(len(names) - 0.5, -0.7)
    for ax in axes:
        ax.grid(axis="y", color="0.92")
        ax.tick_params(axis="y", length=0)
        ax.set_axisbelow(True)
    return dict(zip(found.steps, axes))


def _log_axis(ax: Axes, values: list[float]) -> None:
    if not values:
        ax.set_xticks([])
        return
    low, high = np.log10(min(values)), np.log10(max(values))
    margin = max(0.2 * (high - low), 0.6)
    ax.set_xscale("log")
    ax.set_xlim(10 ** max(low - margin, -320), 10 ** min(high + margin, 308))
    first, last = np.ceil(max(low - margin, -320)), np.floor(min(high + margin, 308))
    ax.set_xticks(10 ** np.arange(first, last + 1, (last - first) // 3 + 1))
    ax.xaxis.set_minor_locator(NullLocator())


def _mark(backend: str) -> dict[str, Any]:
    return backend_style(backend) | {"linestyle": "none", "markersize": 6.5, "markeredgewidth": 1.4}


def _label(ax: Axes, x: float, y: int, text: str, coordinates: Any = "data") -> None:
    ax.annotate(text, (x, y), (0, 6), xycoords=coordinates, textcoords="offset points", ha="center", fontsize=7.5)


def _say(ax: Axes, y: int, text: str) -> None:
    look: dict[str, Any] = {"ha": "center", "va": "center", "color": "0.35", "backgroundcolor": "white", "size": 8}
    ax.text(0.5, y, text, transform=ax.get_yaxis_transform(), **look)


def _nothing(figure: Figure, reason: str) -> str:
    figure.set_size_inches(WIDTH, 0.6)
    figure.text(0.5, 0.5, reason, ha="center", va="center")
    return ""
