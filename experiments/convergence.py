"""How EM converges, and where.

Every backend first makes the same updates from one start, on 2,780 daily returns with three Gaussian states. Its
seconds are the number of updates times its median time for one, without compilation. Baum-Welch then runs to
convergence from random starts on public series, and each library fits them in its own default way for 20 seeds. Every
fitted model is rescored by hmmlab, and is at the best optimum if it comes within 0.05 of the best known log-likelihood.
"""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from tabulate import tabulate

import hmmlab as hl
from benchmark.default_fits import DEFAULT_FITS
from harness import Page, Task, data_file, run
from hmmlab.formats.rows import Row
from hmmlab.plot.style import PALETTE, backend_style
from hmmlab.referee.timing import time_operation
from published import BEST_KNOWN, Find, column

BACKENDS = ["textbook", "hmmlearn", "hmmlearn-scaling", "pomegranate", "dynamax", "native"]
START = hl.HMM([0.5, 0.3, 0.2], 0.7 * np.eye(3) + 0.1, hl.Gaussian([-0.5, 0, 0.5], [2, 0.3, 1]))
NEAR = 0.05
Series = tuple[str, str, str, int]
SERIES = [key for key in BEST_KNOWN if key[3] == 3 or key[0] in ("nile", "speed")]
SHORT_SERIES = [key for key in SERIES if key[0] not in ("sp500", "fedfunds")]
"""Few and short enough for the slowest library to make all its fits within a minute."""


def label(series: Series) -> str:
    return f"{series[0]}, {series[3]} states"


def trajectory(find: Find, backend: str, updates: int) -> Iterator[Row]:
    x, row = column(find, "sp500", "SP500"), {"backend": backend}
    try:
        history = hl.baum_welch(START, x, max_iter=updates, tol=None, backend=backend, progress=False).history
        yield row | {"history": history, "each": time_operation(backend, "em", START, x, updates=5).median}
    except hl.MissingBackendError as error:
        yield row | {"missing": str(error)}


def random_starts(find: Find, series: Series, starts: int) -> Iterator[Row]:
    """Rows of probabilities are uniform on the simplex, means are drawn from the data, and variances are the data's."""
    (name, heading, family, count), rng = series, np.random.default_rng(0)
    x = column(find, name, heading)
    for _ in range(starts):
        means, (start, *moves) = rng.choice(np.unique(x), count, replace=False), rng.dirichlet([1] * count, count + 1)
        emissions = hl.Poisson(means) if family == "poisson" else hl.Gaussian(means, [x.var()] * count)
        fit = hl.baum_welch(hl.HMM(start, moves, emissions), x, max_iter=5000, progress=False)
        gap = BEST_KNOWN[series] - fit.log_likelihood
        yield {"spread": label(series), "gap": gap, "collapsed": bool(fit.floored_states)}


def default_fits(find: Find, series: Series, way: str, seeds: int) -> Iterator[Row]:
    (name, heading, family, count), row = series, {"way": way, "series": label(series)}
    x = column(find, name, heading)
    try:
        fit, convert = DEFAULT_FITS[way](x, count, family)
    except ImportError as error:
        yield row | {"missing": f"{error.name} is not installed"}
        return
    with suppress(Exception):
        fit(0)  # Which compiles.
    for seed in range(seeds):
        begin, seconds = time.perf_counter(), None
        try:
            fitted, seconds = fit(seed), time.perf_counter() - begin
            finished = hl.baum_welch(convert(fitted), x, max_iter=5000, progress=False)
            reached, in_basin = abs(BEST_KNOWN[series] - finished.history[[0, -1]]) <= NEAR
            outcome = {"reached": reached, "in_basin": in_basin}
        except Exception as error:  # It raised, or returned no valid model.
            outcome = {"reached": False, "in_basin": False, "failed": repr(error)[:200]}
        yield row | outcome | {"seed": seed, "seconds": seconds or time.perf_counter() - begin}


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    find = partial(data_file, options)
    updates, starts, seeds = (8, 10, 2) if options.quick else (30, 100, 20)
    yield from ((name, partial(trajectory, find, name, updates)) for name in BACKENDS)
    yield from ((label(series), partial(random_starts, find, series, starts)) for series in SERIES)
    for way in DEFAULT_FITS:
        yield from ((f"{way}: {label(each)}", partial(default_fits, find, each, way, seeds)) for each in SHORT_SERIES)


def draw(rows: list[Row], page: Page) -> None:
    draw_trajectories({row["backend"]: row for row in rows if "history" in row}, page)
    draw_spread([row for row in rows if "spread" in row], page)
    draw_defaults([row for row in rows if "reached" in row], page)
    if missing := sorted({row["missing"] for row in rows if "missing" in row}):
        page.text(f"Left out: {'; '.join(missing)}.")


def draw_trajectories(rows: dict[str, Row], page: Page) -> None:
    histories = {name: np.array(row["history"]) for name, row in rows.items()}
    seconds = {name: rows[name]["each"] * np.arange(1, len(history)) for name, history in histories.items()}
    apart = max(abs(history / histories["textbook"] - 1).max() for history in histories.values())
    times = ", ".join(
        f"{name} {1e3 * rows[name]['each']:.3g} ms" for name in sorted(rows, key=lambda n: rows[n]["each"])
    )
    finding = f"The {len(rows)} backends follow one trajectory, to {apart:.0e} relative. An update takes: {times}."
    with page.figure("trajectories", finding, (8, 3.4)) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        hl.plot.convergence(histories, ax=left)
        later = {name: history[1:] for name, history in histories.items()}
        hl.plot.convergence(later, seconds=seconds, legend=False, ax=right).set(xscale="log", ylabel="")


def draw_spread(rows: list[Row], page: Page) -> None:
    names, rng = list(dict.fromkeys(row["spread"] for row in rows)), np.random.default_rng(0)
    gaps = [np.array([row["gap"] for row in rows if row["spread"] == name and not row["collapsed"]]) for name in names]
    starts = len(rows) // len(names)
    reached = [int((abs(own) <= NEAR).sum()) for own in gaps]
    finding = (
        f"Of {starts} random starts, between {min(reached)} ({names[np.argmin(reached)]}) and {max(reached)} end at "
        f"the best known optimum; the worst ends {np.concatenate(gaps).max():.0f} nats below it. "
        f"{sum(row['collapsed'] for row in rows)} of all {len(rows)} runs collapse a variance and are not drawn, and "
        f"{(np.concatenate(gaps) < -NEAR).sum()} of the others end above the best known value."
    )
    with page.figure("optima", finding, (7, 3.2)) as figure:
        ax = figure.subplots()
        for n, own in enumerate(gaps):
            ax.plot(own, n + rng.uniform(-0.3, 0.3, len(own)), "o", color=PALETTE[0], markersize=3, alpha=0.5)
        ax.axvspan(-NEAR, NEAR, color="0.92", zorder=0)
        ax.set_xscale("symlog", linthresh=0.1, linscale=0.5)
        ax.set_yticks(range(len(names)), [f"{name} ({count} of {starts})" for name, count in zip(names, reached)])
        ax.set(xlabel="log-likelihood below the best known optimum (nats)", ylim=(len(names) - 0.5, -0.5))


def draw_defaults(rows: list[Row], page: Page) -> None:
    ways, names = (list(dict.fromkeys(row[key] for row in rows)) for key in ("way", "series"))
    reached, in_basin, seconds = (
        np.array([[[r[key] for r in rows if (r["way"], r["series"]) == (way, name)] for name in names] for way in ways])
        for key in ("reached", "in_basin", "seconds")
    )
    shares = "; ".join(f"{way} {own.mean():.0%} ({near.mean():.0%})" for way, own, near in zip(ways, reached, in_basin))
    finding = (
        f"Fits that reach the best known optimum: {shares}. Brackets and hollow bars count those that get there once "
        "plain Baum-Welch has finished them, which is the fairer figure for pomegranate and dynamax: by default one "
        "learns end probabilities and the other has priors, so they climb another objective. hmmlearn stops after 10 "
        "updates unless told otherwise. dynamax is compiled once for all seeds, which its own `fit_em` does not do."
    )
    if quicker := [way for way, times in zip(ways, seconds) if np.median(times) < np.median(seconds[0])]:
        finding += f" hmmlab searches from many starts, so one fit takes it longer than it takes {', '.join(quicker)}."
    with page.figure("defaults", finding, (8, 4.6)) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        for n, way in enumerate(ways):
            places, colour = np.arange(len(names)) + 0.16 * (n - (len(ways) - 1) / 2), _colour(way)
            left.barh(places, 100 * in_basin[n].mean(axis=1), 0.13, fill=False, edgecolor=colour, linewidth=0.8)
            left.barh(places, 100 * reached[n].mean(axis=1), 0.13, color=colour, label=way)
            _quartiles(right, seconds[n], places, colour)
        left.set_yticks(range(len(names)), names)
        left.set(xlabel="seeds at the best known optimum (%)", xlim=(0, 100), ylim=(len(names) - 0.5, -0.5))
        right.set(xlabel="time for one fit (s): median and quartiles", xscale="log")
        figure.legend(loc="outside upper center", ncols=len(ways))
    table = {
        "Fit": ways,
        "At the best optimum": [f"{hits.sum()} of {hits.size}" for hits in reached],
        "Once finished": in_basin.sum(axis=(1, 2)),
        "Raised, or no valid model": [sum("failed" in row for row in rows if row["way"] == way) for way in ways],
        "Median time (s)": [f"{np.median(times):.3g}" for times in seconds],
        "Time per success (s)": [
            f"{t.sum() / hits.sum():.3g}" if hits.any() else "" for t, hits in zip(seconds, reached)
        ],
    }
    page.text(tabulate(table, "keys", "github", disable_numparse=True))


def _colour(way: str) -> str:
    return backend_style({"hmmlab": "native", "hmmlearn to convergence": "hmmlearn-scaling"}.get(way, way))["color"]


def _quartiles(ax: Axes, values: np.ndarray, places: np.ndarray, colour: str) -> None:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
    ax.errorbar(median, places, xerr=(median - low, high - median), fmt="o", color=colour, markersize=4)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # On series this short, threads only slow torch and k-means down.
    run(tasks, draw)
