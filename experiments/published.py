"""Published values beside ours.

Every value is computed by `native` through the public functions. It is reproduced if it lies within half a unit of
the last digit that its source prints, or within 1e-12 where that gives full precision. Stata's probabilities are also
allowed what the rounding of its printed parameters can move them by. Of a table of values, the entry nearest its limit
is shown. The figures of Zucchini and MacDonald and most textbook examples were read from reproductions, not from the
books. The best known optima are not published: each is the best of 60 converged runs of hmmlearn.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tabulate import tabulate

import hmmlab as hl
from harness import Page, Task, data_file, run
from hmmlab.formats.rows import Row
from hmmlab.plot.style import PALETTE

Find = Callable[[str], Path]
ZUCCHINI = "Zucchini & MacDonald (2009)"
BEST_KNOWN = {
    # By file, column, family and states; with a free start.
    ("earthquakes", "count", "poisson", 2): -341.879,
    ("earthquakes", "count", "poisson", 3): -328.527,
    ("geyser", "waiting", "gaussian", 2): -1092.399,
    ("geyser", "waiting", "gaussian", 3): -1050.326,
    ("nile", "volume", "gaussian", 2): -629.804,
    ("sp500", "SP500", "gaussian", 2): -3492.988,
    ("sp500", "SP500", "gaussian", 3): -3444.975,
    ("fedfunds", "rate", "gaussian", 2): -495.795,
    ("fedfunds", "rate", "gaussian", 3): -410.104,
    ("speed", "rt", "gaussian", 2): -88.731,
}


def column(find: Find, name: str, heading: str) -> np.ndarray:
    return pl.read_csv(find(f"{name}.csv"), infer_schema_length=None)[heading].to_numpy()


def value(source: str, quantity: str, published: Any, ours: Any, allowed: Any) -> Row:
    """The entry that takes the largest share of its allowed difference."""
    assert np.shape(published) == np.shape(ours), quantity
    published, ours, allowed = (each.ravel() for each in np.broadcast_arrays(published, ours, allowed))
    worst = int(np.argmax(abs(ours - published) / allowed))
    numbers = {"published": published[worst], "ours": ours[worst], "allowed": allowed[worst]}
    return {"source": source, "quantity": quantity, "entries": len(ours)} | {k: float(v) for k, v in numbers.items()}


def share(row: Row) -> float:
    return abs(row["ours"] - row["published"]) / row["allowed"]


def stationary_model(transitions: list[list[float]], emissions: hl.Emissions) -> hl.HMM:
    any_start = np.eye(len(transitions))[0]
    return hl.HMM(hl.stationary(hl.MarkovChain(any_start, transitions)), transitions, emissions)


def textbooks(find: Find) -> Iterator[Row]:
    for example in json.loads(find("textbook.json").read_text(encoding="utf-8")):
        emissions, x = hl.Categorical(example["emissions"], example["symbols"]), example["observations"]
        model = hl.HMM(example["start"], example["transitions"], emissions, example["states"], example.get("end"))
        once, tenth = (hl.baum_welch(model, x, max_iter=count, tol=None) for count in (1, 10))
        best, score = hl.viterbi(model, x), hl.log_likelihood(model, x)
        answers = {
            "probability": ("P(x)", np.exp(score)),
            "log_probability": ("log P(x)", score),
            "alpha_last": ("last forward variables", np.exp(hl.forward(model, x)[-1])),
            "posterior": ("posteriors", hl.posteriors(model, x)),
            "viterbi_probability": ("P(x, best path)", np.exp(best.log_prob)),
            "viterbi_path": ("best path, as indices", best.states),
            "probability_before_iteration_1_to_10": ("P(x) after 0 to 9 updates", np.exp(tenth.history[:-1])),
            "after_1_iteration": ("parameters after 1 update", _joined(once.model.parameters())),
            "after_10_iterations": ("parameters after 10 updates", _joined(tenth.model.parameters())),
        }
        for key, published in example["published"].items():
            (quantity, ours), allowed = answers[key], example["abs_tolerance"]
            if key == "viterbi_path":
                published, allowed = [example["states"].index(name) for name in published], 0.5
            elif isinstance(published, dict):
                published = _joined(published | {"probs": published["emissions"]})
            elif np.abs(published).max() < allowed:
                allowed = allowed * np.abs(published)
            yield value(
                example["source"].split(",")[0].replace("Durbin", "Durbin et al."), quantity, published, ours, allowed
            )


def _joined(parameters: dict[str, Any]) -> np.ndarray:
    return np.concatenate([np.ravel(parameters.get(name, [])) for name in ("start", "transitions", "end", "probs")])


def earthquakes(find: Find) -> Iterator[Row]:
    for rates, stay, trace, optimum, fitted in (
        ([10, 30], 0.9, [413.27542, 343.76023, 343.13618], 341.87870, [15.421, 26.018]),
        ([10, 20, 30], 0.8, [342.90781, 332.12143, 330.63689], 328.52748, [13.134, 19.713, 29.710]),
    ):
        count = len(rates)
        model = hl.HMM(np.full(count, 1 / count), np.where(np.eye(count), stay, 0.1), hl.Poisson(rates))
        fit, name = (
            hl.baum_welch(model, column(find, "earthquakes", "count"), tol=1e-12),
            f"earthquakes, {count} states",
        )
        yield value(ZUCCHINI, f"{name}: -log L after 0, 1, 2 updates", trace, -fit.history[:3], 5e-6)
        yield value(ZUCCHINI, f"{name}: -log L at convergence", optimum, -fit.log_likelihood, 5e-6)
        yield value(ZUCCHINI, f"{name}: rates", fitted, fit.model.emissions.rates, 5e-4)


def geyser(find: Find) -> Iterator[Row]:
    moves = [[0, 0, 1], [0.298, 0.575, 0.127], [0.662, 0.276, 0.062]]
    model = stationary_model(moves, hl.Gaussian([55.30, 75.30, 84.93], np.square([5.809, 3.808, 5.433])))
    score = hl.log_likelihood(model, column(find, "geyser", "waiting"))
    yield value(ZUCCHINI, "geyser waiting time: -log L", 1051.138, -score, 5e-4)


def speed(find: Find) -> Iterator[Row]:
    table = pl.read_csv(find("speed.csv"), columns=["rt", "corr"])
    yield value("depmixS4", "response time: fitted log L", -88.73, hl.fit(table["rt"], 2).log_likelihood, 5e-3)
    times = hl.Gaussian([5.52, 6.39], np.square([0.202, 0.24]))
    answers = hl.Categorical([[0.528, 0.472], [0.902, 0.098]], ["cor", "inc"])
    model = hl.HMM([0, 1], [[0.899, 0.101], [0.084, 0.916]], hl.Product([times, answers]))
    score = hl.log_likelihood(model, table, lengths=[168, 134, 137])
    yield value("depmixS4", "response time and accuracy: log L", -296.115107102, score, 5e-10)


def federal_funds(find: Find) -> Iterator[Row]:
    def model(stay: float, leave: float, low: float, high: float, deviation: float) -> hl.HMM:
        emissions = hl.Gaussian([low, high], deviation**2, tied=True)
        return stationary_model([[stay, 1 - stay], [leave, 1 - leave]], emissions)

    printed, rounding = np.array([0.9820939, 0.0503587, 3.70877, 9.556793, 2.107562]), [5e-8, 5e-8, 5e-6, 5e-7, 5e-7]
    rate = column(find, "fedfunds", "rate")
    yield value("Stata", "federal funds: log L", -508.63592, hl.log_likelihood(model(*printed), rate), 5e-6)
    for kind, compute in ("filtered", hl.filter), ("smoothed", hl.posteriors):
        published = column(find, "fedfunds", f"stata_{kind}_low")
        ours, *moved = (compute(model(*each), rate)[:, 0] for each in [printed, *printed + np.diag(rounding)])
        # Stata worked from unrounded parameters, and keeps its results in float32.
        allowed = 5e-8 + published * 2.0**-24 + np.abs(moved - ours).sum(axis=0)
        row = value("Stata", f"federal funds: {kind} probabilities", published, ours, allowed)
        yield row | {"kind": kind, "curves": [published, ours]}


def optima(find: Find) -> Iterator[Row]:
    for (name, heading, family, count), best in BEST_KNOWN.items():
        score = hl.fit(column(find, name, heading), count, family, tol=1e-11).log_likelihood
        yield value("best known optimum", f"{name}, {count} states: log L of hl.fit", best, score, 5e-4)


SOURCES = [textbooks, earthquakes, geyser, speed, federal_funds, optima]


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    return ((source.__name__, partial(source, partial(data_file, options))) for source in SOURCES)


def draw(rows: list[Row], page: Page) -> None:
    shares = np.array([share(row) for row in rows])
    missed = "".join(f" Not reproduced: {row['quantity']}." for row in rows if not share(row) <= 1)
    entries = sum(row["entries"] for row in rows)
    finding = f"{(shares <= 1).sum()} of {len(rows)} results, {entries:,} numbers in all, are reproduced.{missed}"
    with page.figure("differences", finding, (7.5, 0.17 * len(rows) + 0.9)) as figure:
        ax = figure.subplots()
        ax.axvspan(0, 1, color="0.94")
        ax.scatter(shares, range(len(rows)), 16, np.where(shares <= 1, PALETTE[0], PALETTE[3]), clip_on=False, zorder=3)
        ax.set_yticks(range(len(rows)), [f"{row['source']}: {row['quantity']}" for row in rows], fontsize=7)
        ax.set(xlabel="difference / allowed difference", xlim=(0, max(1.2, 1.05 * shares.max())), ylim=(len(rows), -1))
        ax.grid(axis="y", linewidth=0.3)
    _draw_stata([row for row in rows if "curves" in row], page)
    lines = [
        [row["source"], row["quantity"], f"{row['published']:.12g}", f"{row['ours']:.12g}", f"{row['allowed']:.0e}"]
        for row in rows
    ]
    page.text(tabulate(lines, ["Source", "Quantity", "Published", "Ours", "Allowed"], "github", disable_numparse=True))


def _draw_stata(rows: list[Row], page: Page) -> None:
    gaps = " and ".join(f"{np.ptp(row['curves'], axis=0).max():.1e} ({row['kind']})" for row in rows)
    finding = f"On the federal funds rate, our probabilities of the low state differ from Stata's by at most {gaps}."
    with page.figure("stata", finding) as figure:
        for ax, row in zip(figure.subplots(len(rows), sharex=True), rows):
            ax.plot(row["curves"][0], "o", color=PALETTE[1], markersize=4, fillstyle="none", label="Stata")
            ax.plot(row["curves"][1], color=PALETTE[0], linewidth=1, label="hmmlab")
            ax.set_ylabel(f"{row['kind']} P(low state)")
        ax.set_xlabel("time (quarters from the start of the series)")
        ax.legend(loc="center left")


if __name__ == "__main__":
    run(tasks, draw)
