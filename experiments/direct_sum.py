"""The direct sum against the forward algorithm.

`exhaustive` adds up the probabilities of all K^T paths, as the definition of the likelihood says. `textbook` and
`native` run the forward recursion, which takes K^2 T multiplications. Models are random and categorical, with K
states, and each time is the median of repeated calls of `hl.log_likelihood`.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np

import hmmlab as hl
from harness import Page, Task, run
from hmmlab.engines.exhaustive import MAX_PATHS, count_paths
from hmmlab.formats.rows import Row
from hmmlab.plot.style import backend_style
from hmmlab.referee.timing import time_operation

BACKENDS, STATES = ("exhaustive", "textbook", "native"), (2, 3, 4)
LONGER = (30, 100, 300, 1000, 10_000, 100_000)
EPS = np.finfo(float).eps


def timed(states: int, lengths: list[int], seconds: float) -> Iterator[Row]:
    rng = np.random.default_rng(states)
    start, *transitions = rng.dirichlet(np.full(states, 3.0), states + 1)
    model = hl.HMM(start, transitions, hl.Categorical(rng.dirichlet(np.full(5, 3.0), states)))
    x = hl.sample(model, lengths[-1], seed=rng).observations
    for steps in lengths:
        for backend in BACKENDS[count_paths(states, steps) > MAX_PATHS :]:
            timing = time_operation(backend, "log-likelihood", model, x[:steps], seconds=seconds)
            yield {
                "backend": backend,
                "states": states,
                "steps": steps,
                "seconds": timing.median,
                "score": timing.answer,
            }


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    for states in STATES:
        short = [steps for steps in range(1, LONGER[0]) if count_paths(states, steps) <= MAX_PATHS]
        lengths, seconds = ([*short, *LONGER[:-1]], 0.005) if options.quick else ([*short, *LONGER], 0.1)
        yield f"{states} states", partial(timed, states, lengths, seconds)


def draw(rows: list[Row], page: Page) -> None:
    def curve(backend: str, states: int, field: str) -> np.ndarray:
        return np.array([row[field] for row in rows if (row["backend"], row["states"]) == (backend, states)])

    def gaps(backend: str, states: int) -> np.ndarray:
        direct = curve("exhaustive", states, "score")
        return abs((curve(backend, states, "score")[: len(direct)] - direct) / direct)

    def growth(backend: str, states: int, field: str, last: int) -> float:
        values = curve(backend, states, field)
        return values[-1] / values[-1 - last]

    factors = ", ".join(f"{growth('exhaustive', k, 'seconds', 3) ** (1 / 3):.1f} with {k} states" for k in STATES)
    powers = [np.log(growth("textbook", k, "seconds", 2)) / np.log(growth("textbook", k, "steps", 2)) for k in STATES]
    finding = (
        f"The answers differ by at most {max(gaps(name, k).max() for name in BACKENDS[1:] for k in STATES):.0e} of "
        f"their size. One more step multiplies the direct sum's time by {factors}. The time of `textbook` grows as "
        f"the length to the power {np.mean(powers):.2f}."
    )
    with page.figure("direct_sum", finding, (9, 5)) as figure:
        for states, (above, below) in zip(
            STATES, figure.subplots(2, len(STATES), sharey="row", height_ratios=[2, 1]).T
        ):
            short = curve("exhaustive", states, "steps")
            for name in BACKENDS:
                above.loglog(
                    curve(name, states, "steps"),
                    curve(name, states, "seconds"),
                    label=name,
                    markevery=0.05,
                    **backend_style(name),
                )
            for name in BACKENDS[1:]:
                below.plot(short, gaps(name, states) / EPS, **backend_style(name) | {"linestyle": "none"})
            below.margins(y=0.15)
            above.set(title=f"{states} states", xlabel="sequence length (steps)")
            below.set(xlabel="sequence length (steps)", xticks=short[1 :: 2 + 2 * (states == 2)])
        figure.axes[0].set_ylabel("time for the log-likelihood (s)")
        figure.axes[len(STATES)].set_ylabel("relative gap to the\ndirect sum ($2^{-52}$)")
        figure.legend(*above.get_legend_handles_labels(), loc="outside lower center", ncols=len(BACKENDS))


if __name__ == "__main__":
    run(tasks, draw)
