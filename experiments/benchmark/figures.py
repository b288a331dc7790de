"""The figures of the runtime experiment."""

from collections.abc import Callable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform

from benchmark.ranking import OPERATION_NAMES, Cell, correct, duration
from hmmlab.formats.rows import Row
from hmmlab.plot.style import PALETTE, backend_style

TIMES = "\N{MULTIPLICATION SIGN}"
LETTERS = {"wrong": "W", "timed out": "T", "outpaced": "S", "unsupported": "U", "raised": "E"}
KEY = "W wrong answer    T timed out    S stopped, over 3 times as slow as another peer    U unsupported    E error"


def distinct(rows: list[Row], key: str) -> list[str]:
    return list(dict.fromkeys(row[key] for row in rows))


def ratio_map(figure: Figure, cells: list[Cell], title: str) -> None:
    """A row for each shape and a column for each operation: our ratio, and under it the peer and its time."""
    shapes, ax = list(dict.fromkeys(cell.shape for cell in cells)), figure.subplots()
    ratios, norm = np.full((len(shapes), len(OPERATION_NAMES)), np.nan), LogNorm(1 / 40, 40)
    for cell in cells:
        row, column = shapes.index(cell.shape), list(OPERATION_NAMES).index(cell.operation)
        if cell.ratio is not None:
            ratios[row, column], head = cell.ratio, f"{cell.ratio:.{0 if cell.ratio >= 10 else 1}f}{TIMES}"
        else:
            head = "not run" if cell.ours is None else cell.ours["status"]
        foot = "no peer" if cell.peer is None else f"{cell.peer['backend']} {duration(cell.peer['median'])}"
        colour = "white" if abs(np.log(ratios[row, column])) > np.log(9) else "black"
        ax.text(column, row - 0.16, head, ha="center", va="center", color=colour, weight="bold")
        ax.text(column, row + 0.26, foot, ha="center", va="center", color=colour, size=6)
    edges = np.arange(len(OPERATION_NAMES) + 1) - 0.5, np.arange(len(shapes) + 1) - 0.5
    colours = colormaps["RdBu"].with_extremes(bad="0.9")
    ax.pcolormesh(*edges, np.ma.masked_invalid(ratios), cmap=colours, norm=norm, edgecolors="white", linewidth=1)
    ax.set_xticks(range(len(OPERATION_NAMES)), OPERATION_NAMES.values())
    ax.set_yticks(range(len(shapes)), shapes, size=8)
    ax.invert_yaxis()
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    figure.suptitle(title, size="medium", weight="bold")


def dots(figure: Figure, rows: list[Row], field: str, label: str, least: float = 0.0) -> None:
    """`field` of every backend in every cell, drawn at `least` if it is less. Failures are letters at the right."""
    shapes, backends = distinct(rows, "shape"), distinct(rows, "backend")
    axes = figure.subplots(1, len(OPERATION_NAMES), sharex=True, sharey=True)
    for ax, (operation, title) in zip(axes, OPERATION_NAMES.items()):
        own = [row for row in rows if row["operation"] == operation]
        for row in (row for row in own if correct(row) and row[field] is not None):
            style = backend_style(row["backend"]) | {"linestyle": "none"}
            spread = _spread([row]) if field == "median" else None
            ax.errorbar(max(row[field], least), shapes.index(row["shape"]), xerr=spread, **style)
        for y, shape in enumerate(shapes):
            _failures(ax, [row for row in own if row["shape"] == shape], (1, y), ax.get_yaxis_transform(), (8, 0))
        for y in range(0, len(shapes), 2):
            ax.axhspan(y - 0.5, y + 0.5, color="0.95", linewidth=0, zorder=0)
        ax.set(title=title, xlabel=label, xscale="log", ylim=(len(shapes) - 0.5, -0.5))
        ax.tick_params(axis="y", length=0)
    axes[0].set_yticks(range(len(shapes)), shapes, size=8)
    _legend(figure, backends)


def curves(figure: Figure, rows: list[Row], field: str, label: str) -> None:
    """Time against `field`, a panel for each operation. Failures are letters above the panel."""
    backends = distinct(rows, "backend")
    axes = figure.subplots(1, len(OPERATION_NAMES), sharex=True, sharey=True)
    for ax, (operation, title) in zip(axes, OPERATION_NAMES.items()):
        own, sizes = [row for row in rows if row["operation"] == operation], {row[field] for row in rows}
        for backend in backends:
            right = [row for row in own if row["backend"] == backend and correct(row)]
            _line(ax, right, lambda row: row[field], backend_style(backend))
        for size in sizes:
            _failures(ax, [row for row in own if row[field] == size], (size, 1), ax.get_xaxis_transform(), (0, 7))
        ax.set(xlabel=label, xscale="log", yscale="log", xlim=(min(sizes) / 1.6, max(sizes) * 1.6))
        ax.set_title(title, pad=28)
    axes[0].set_ylabel("Time (s)")
    _legend(figure, backends)


def by_edges(figure: Figure, series: dict[str, list[Row]]) -> None:
    """Our time against the number of edges, for each named series of shapes."""
    axes = figure.subplots(1, len(OPERATION_NAMES), sharex=True, sharey=True)
    for ax, (operation, title) in zip(axes, OPERATION_NAMES.items()):
        for (name, rows), colour, marker in zip(series.items(), (PALETTE[0], PALETTE[7]), "os"):
            style = {"color": colour, "marker": marker, "fillstyle": "none", "label": name}
            _line(ax, [row for row in rows if row["operation"] == operation], edge_count, style)
        ax.set(title=title, xlabel="Edges in all", xscale="log", yscale="log")
    axes[0].set_ylabel("Time (s)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(series))


def edge_count(row: Row) -> int:
    return int(row["states"] * row["edges"])


def _line(ax: Axes, rows: list[Row], position: Callable[[Row], float], style: dict[str, object]) -> None:
    rows = sorted(rows, key=position)
    ax.errorbar(list(map(position, rows)), [row["median"] for row in rows], _spread(rows), linewidth=1, **style)


def _spread(rows: list[Row]) -> list[list[float]]:
    return [[row["median"] - row["low"] for row in rows], [row["high"] - row["median"] for row in rows]]


def _failures(ax: Axes, rows: list[Row], start: tuple[float, float], frame: Transform, step: tuple[int, int]) -> None:
    """A letter in the backend's colour for each failure, `step` points apart."""
    for place, row in enumerate((row for row in rows if not correct(row)), 1):
        look = {"color": backend_style(row["backend"])["color"], "size": 7, "weight": "bold"}
        offset = place * step[0], place * step[1]
        ax.annotate(LETTERS[row["status"]], start, offset, frame, "offset points", ha="center", va="center", **look)


def _legend(figure: Figure, backends: list[str]) -> None:
    handles = [Line2D([], [], linewidth=1, label=backend, **backend_style(backend)) for backend in backends]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), title=KEY, title_fontsize=8)
