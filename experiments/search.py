"""How often `hl.fit` finds the best optimum, and what each of its heuristics earns.

Default fits are made of simulated problems and of public series. Each simulated shape is drawn several times, with new
parameters and data, and each public series is fitted with as many seeds. A simulated fit is a hit if it ends within 1
nat of Baum-Welch from the true model, or above. A fit of a public series is a hit if no variance collapses and it ends
within 1 nat of the best score that any variant reached. Each heuristic is then taken out in turn, on the kinds of
problem that it can affect. Times are CPU seconds on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import loky
import numpy as np
from tabulate import tabulate

import hmmlab as hl
from benchmark.fit_problems import SIMULATED, Problem, public, simulated
from harness import Page, Task, data_file, run
from hmmlab.formats.rows import Row
from hmmlab.learning.search import clusters
from hmmlab.plot.style import PALETTE

DEFAULT, PUBLIC, NEAR, NOTICEABLE = "nothing", "public series", 1.0, 0.1
SHORT = [kind for kind in [*SIMULATED, PUBLIC] if kind != "long"]
MANY_STATES = ["levels", "several features", "mixtures", "symbols", PUBLIC]


class Removal(NamedTuple):
    kinds: list[str]
    name: str = ""
    """What is replaced, within `hmmlab.learning`."""
    replacement: Any = None


def _views_but(name: str) -> tuple[Any, ...]:
    return tuple(view for view in clusters.VIEWS if view.__name__ != name)


REMOVALS = {
    DEFAULT: Removal([*SHORT, "long"]),
    "starts from the values": Removal(SHORT, "search.clusters.VIEWS", _views_but("_as_they_are")),
    "starts from local means": Removal(SHORT, "search.clusters.VIEWS", _views_but("_levels")),
    "starts from neighbouring steps": Removal(SHORT, "search.clusters.VIEWS", _views_but("_company")),
    "symbols placed by their neighbours": Removal(["symbols"], "search.sample.Categorical", type(None)),
    "greedy seeds for k-means": Removal(MANY_STATES, "search.clusters._candidates", lambda count: 1),
    "starts ordered by time": Removal(["structures"], "search.starts._by_time", lambda groups, *_: groups),
    "softened starts": Removal(SHORT, "search.starts.DOUBT", 1e-9),
    "successive halving": Removal(["levels", "symbols", PUBLIC], "search.race.FINALISTS", 1000),
    "giving up on runs far behind": Removal(["long"], "search.race.CATCHING_UP", np.inf),
    "split-merge": Removal(SHORT, "search.stages.split_merge_variations", lambda *_: []),
    "transitions in the choice of a merge": Removal(MANY_STATES, "search.merging._transition_gains", lambda _: 0),
    "halves side by side in a structure": Removal(
        ["structures"], "search.split_merge._beside", lambda count, *_: list(range(count))
    ),
    "several optima taken to all the data": Removal(["long"], "search.stages._optima", lambda entries, *_: entries[:1]),
    "a state for a repeated value": Removal(
        ["gaps and rounding", "constant states", PUBLIC], "search.stages.constant_state_variations", lambda *_: []
    ),
    "windows": Removal(["rare states", "long"], "search.stages.window_variations", lambda *_: []),
    "skipping windows that cannot pay": Removal(["long"], "search.windows.VISITS", np.inf),
    "removal of spikes": Removal(
        ["gaps and rounding", "constant states", PUBLIC], "search.spikes._simpler", lambda *_: None
    ),
    "coarser resolution of rounded values": Removal(
        ["gaps and rounding", "constant states", PUBLIC], "rounding.ON_HEAP", 0
    ),
}


def fitted(removed: str, seed: int, make: Callable[[], Problem]) -> dict[str, Any]:
    """In a process of its own, on one thread."""
    hl.set_threads(1)
    problem, (_, name, replacement) = make(), REMOVALS[removed]
    arguments = problem.x, problem.n_states, problem.family
    hl.fit(*arguments, restarts=1, max_iter=1, progress=False, **problem.options)  # Which loads the kernels.
    with patch(f"hmmlab.learning.{name}", replacement) if name else nullcontext():
        begin = time.process_time()
        fit = hl.fit(*arguments, seed=seed, progress=False, **problem.options)
        seconds = time.process_time() - begin
    if problem.truth is None:
        return {"score": None if fit.floored_states else fit.log_likelihood - fit._excess, "seconds": seconds}
    target = hl.baum_welch(problem.truth, problem.x, lengths=problem.options.get("lengths"), progress=False)
    return {"score": fit.log_likelihood - target.log_likelihood, "seconds": seconds}


def without(removed: str, options: argparse.Namespace) -> Iterator[Row]:
    """A row for each problem, with a score and a time for each draw. Simulated scores are counted from the target."""
    draws, find = (
        range(options.first_draw, options.first_draw + (1 if options.quick else 3)),
        partial(data_file, options),
    )
    pool, pending = loky.get_reusable_executor(hl.get_threads(), env={"OPENBLAS_NUM_THREADS": "1"}), {}
    for draw in draws:
        for kind, name, make in [*simulated(draw), *public(find)][:: 10 if options.quick else 1]:
            if kind in REMOVALS[removed].kinds:
                pending.setdefault((kind, name), []).append(pool.submit(fitted, removed, draw, make))
    for (kind, name), futures in pending.items():
        scores, seconds = zip(*(future.result().values() for future in futures))
        scores = [score and round(score, 3) for score in scores]
        yield {"kind": kind, "problem": name, "scores": scores, "seconds": np.round(seconds, 3)}


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    return ((removed, partial(without, removed, options)) for removed in REMOVALS)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--first-draw", type=int, default=200, help="the heuristics were chosen on draws below 200")


def draw(rows: list[Row], page: Page) -> None:
    for row in rows:
        row["scores"] = np.nan_to_num(np.array(row["scores"], float), nan=-np.inf)
    for row in rows:
        same = [other["scores"] for other in rows if other["problem"] == row["problem"]]
        row["gaps"] = (np.max(same) if row["kind"] == PUBLIC else 0) - row["scores"]
        row["behind"] = (np.max(same) if row["kind"] == PUBLIC else np.max(same, axis=0)) - row["scores"]
    default = {row["problem"]: row for row in rows if row["task"] == DEFAULT}
    draw_hits(list(default.values()), page)
    draw_removals([row for row in rows if row["task"] != DEFAULT], default, page)


def _joined(rows: list[Row], key: str) -> np.ndarray:
    return np.concatenate([row[key] for row in rows])


def draw_hits(rows: list[Row], page: Page) -> None:
    kinds = {kind: [row for row in rows if row["kind"] == kind] for kind in dict.fromkeys(row["kind"] for row in rows)}
    hits = _joined([row for row in rows if row["kind"] != PUBLIC], "gaps") <= NEAR
    real = _joined(kinds[PUBLIC], "gaps") <= NEAR
    finding = (
        f"Of {len(hits)} simulated problems, {hits.sum()} ({hits.mean():.1%}) end within 1 nat of Baum-Welch from the "
        f"truth. Of {len(real)} fits of public series, {real.sum()} end within 1 nat of the best score found. The "
        f"median fit takes {np.median(_joined(rows, 'seconds')):.2f} s."
    )
    with page.figure("hits", finding, (8, 4.2)) as figure:
        left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        labels, rng = [], np.random.default_rng(0)
        for n, (kind, own) in enumerate(kinds.items()):
            gaps = _joined(own, "gaps")
            places, colours = n + rng.uniform(-0.3, 0.3, len(gaps)), np.where(gaps <= NEAR, PALETTE[0], PALETTE[3])
            left.scatter(np.maximum(gaps, 0), places, 12, colours, alpha=0.6, clip_on=False)
            right.scatter(_joined(own, "seconds"), places, 12, colours, alpha=0.6)
            labels.append(f"{kind} ({(gaps <= NEAR).sum()} of {len(gaps)})")
        left.axvspan(0, NEAR, color="0.92", zorder=0)
        left.set_xscale("symlog", linthresh=NEAR, linscale=0.5)
        left.set_yticks(range(len(kinds)), labels)
        left.set(xlabel="shortfall in log-likelihood (nats)", xlim=(-0.1, None), ylim=(len(kinds) - 0.5, -0.5))
        right.set(xlabel="CPU time of a fit (s)", xscale="log")
    missed = [f"{row['problem']} by {gap:.0f}" for row in rows for gap in row["gaps"] if gap > NEAR]
    page.text(
        f"The misses, in nats: {'; '.join(missed) or 'none'}. `experiments/benchmark/fit_problems.py` has the shapes."
    )


def draw_removals(rows: list[Row], default: dict[str, Row], page: Page) -> None:
    table, collapses = [], {}
    for removed in dict.fromkeys(row["task"] for row in rows):
        own = [row for row in rows if row["task"] == removed]
        sides = [default[row["problem"]] for row in own], own
        counts = [(_joined(side, key) > NEAR).sum() for key in ("gaps", "behind") for side in sides]
        ratio = _joined(own, "seconds").sum() / _joined(sides[0], "seconds").sum()
        table.append([removed, len(_joined(own, "gaps")), *counts, ratio])
        collapses[removed] = int(np.isinf(_joined(own, "scores")).sum() - np.isinf(_joined(sides[0], "scores")).sum())
    idle = [name for name, _, a, b, c, d, ratio in table if b <= a and d <= c and ratio < 1 + NOTICEABLE]
    finding = (
        f"For {len(table) - len(idle)} of the {len(table)} heuristics, removal brings more misses, leaves more fits "
        f"over 1 nat behind the best that any variant reached, or makes fits at least {NOTICEABLE:.0%} slower. A "
        "difference of one or two fits can be chance."
    )
    spiked = [f"{name} ({count})" for name, count in collapses.items() if count > 0]
    finding += f" Fits of public series collapse without: {'; '.join(spiked)}." * bool(spiked)
    idle = [name for name in idle if collapses[name] <= 0]
    finding += f" These draws show no effect for: {'; '.join(idle)}." * bool(idle)
    with page.figure("removals", finding, (8, 0.24 * len(table) + 1)) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        names, _, _, _, before, after, ratios = zip(*table)
        left.barh(names, np.subtract(after, before), 0.6, color=PALETTE[0])
        right.barh(names, 100 * (np.array(ratios) - 1), 0.6, color=PALETTE[1])
        left.set(xlabel="more fits that end behind the best", ylabel="taken out", ylim=(len(table) - 0.5, -0.5))
        right.set_xlabel("more CPU time (%)")
        for ax in (left, right):
            ax.axvline(0, color="0.3", linewidth=0.8)
    lines = [[name, fits, f"{a} → {b}", f"{c} → {d}", f"{ratio:.2f}"] for name, fits, a, b, c, d, ratio in table]
    headers = ["Taken out", "Fits", "Misses, with → without", "Behind the best, with → without", "Time, without / with"]
    page.text(tabulate(lines, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    run(tasks, draw, configure)
