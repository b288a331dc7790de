"""Recovering the parameters that made the data.

Data of growing length are sampled from three known models of three states. Counting (`hl.fit_supervised`) sees the
states. Baum-Welch (`hl.fit`, from scratch) does not, so its states are first matched to the true ones by the assignment
with the least emission error. Errors are root mean squares over a parameter's entries. Lines are medians over seeds,
and bands their quartiles.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

import hmmlab as hl
from harness import Page, Task, run
from hmmlab.formats.rows import Row
from hmmlab.plot.style import PALETTE

CHAIN = [0.5, 0.3, 0.2], [[0.90, 0.07, 0.03], [0.05, 0.80, 0.15], [0.10, 0.05, 0.85]]
DICE = [[0.45, 0.30, 0.10, 0.05, 0.05, 0.05], [0.05, 0.10, 0.45, 0.30, 0.05, 0.05], [0.10, 0.05, 0.05, 0.10, 0.3, 0.4]]
MODELS = {
    "categorical": hl.HMM(*CHAIN, hl.Categorical(DICE)),
    "Gaussian": hl.HMM(*CHAIN, hl.Gaussian([0, 2, 5], [1, 0.5, 2])),
    "Poisson": hl.HMM(*CHAIN, hl.Poisson([2, 6, 12])),
}
METHODS = {"counting": (PALETTE[7], "s", "--"), "Baum-Welch": (PALETTE[0], "o", "-")}
LARGE = 3000
"""The steps from which the slope of the error is measured."""


def errors(found: hl.HMM, truth: hl.HMM) -> dict[str, float]:
    ours, true = (np.column_stack(list(model.emissions.parameters().values())) for model in (found, truth))
    misfit = np.square(true[:, None] - ours).mean(axis=2)
    states, matched = linear_sum_assignment(misfit)
    moves = found.transitions[np.ix_(matched, matched)] - truth.transitions
    return {"transitions": np.sqrt(np.square(moves).mean()), "emissions": np.sqrt(misfit[states, matched].mean())}


def recover(name: str, steps: int, seeds: int) -> Iterator[Row]:
    truth = MODELS[name]
    options = {"family": name.lower()} | ({"symbols": range(len(DICE[0]))} if name == "categorical" else {})
    for seed in range(seeds):
        drawn = hl.sample(truth, steps, seed=np.random.default_rng([seed, steps]))
        counted = hl.fit_supervised(drawn.observations, drawn.states, **options)
        learned = hl.fit(drawn.observations, truth.n_states, progress=False, **options).model
        for method, found in zip(METHODS, (counted, learned)):
            yield {"model": name, "steps": steps, "seed": seed, "method": method} | errors(found, truth)


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    lengths, seeds = ((300, 3000, 30_000), 3) if options.quick else ((100, 300, 1000, 3000, 10**4, 30_000, 10**5), 10)
    return ((f"{name} {steps}", partial(recover, name, steps, seeds)) for name in MODELS for steps in lengths)


def draw(rows: list[Row], page: Page) -> None:
    lengths, parts = np.unique([row["steps"] for row in rows]), ("transitions", "emissions")

    def quartiles(*key: str) -> np.ndarray:
        own = [row for row in rows if (row["model"], row["method"]) == key[:2]]
        return np.array(
            [np.quantile([r[key[2]] for r in own if r["steps"] == n], [0.25, 0.5, 0.75]) for n in lengths]
        ).T

    curves = {(name, way, part): quartiles(name, way, part) for name in MODELS for way in METHODS for part in parts}
    large, medians = lengths >= LARGE, {key: curve[1] for key, curve in curves.items()}
    pooled = (np.log([curve[large] for key, curve in medians.items() if key[1] == way]).mean(axis=0) for way in METHODS)
    counting, learning = (np.polyfit(np.log(lengths[large]), curve, 1)[0] for curve in pooled)
    prices = [
        f"{np.median([medians[name, 'Baum-Welch', p][large] / medians[name, 'counting', p][large] for p in parts]):.1f}"
        f" ({name})"
        for name in MODELS
    ]
    finding = (
        f"From {LARGE:,} steps on, errors fall as the length to the power {counting:.2f} by counting and "
        f"{learning:.2f} by Baum-Welch; sampling error alone gives -0.5. Not seeing the states multiplies them by "
        f"{', '.join(prices)}."
    )
    with page.figure("recovery", finding, (8, 5)) as figure:
        grid = figure.subplots(len(parts), len(MODELS), sharex=True)
        for (name, way, part), (low, median, high) in curves.items():
            ax, (colour, marker, dashes) = grid[parts.index(part), list(MODELS).index(name)], METHODS[way]
            ax.fill_between(lengths, low, high, color=colour, alpha=0.15, linewidth=0)
            ax.loglog(lengths, median, color=colour, marker=marker, linestyle=dashes, fillstyle="none", label=way)
            if way == "counting":
                guide = 0.5 * median[-1] * (lengths / lengths[-1]) ** -0.5
                ax.loglog(lengths, guide, ":", color="black", linewidth=0.8, label="slope -1/2")
            ax.tick_params(which="minor", labelleft=False)
        for name, (above, below) in zip(MODELS, grid.T):
            above.set(title=name, ylabel="error in transitions")
            learned = " and ".join(MODELS[name].emissions.parameters()).replace("probs", "symbol probabilities")
            below.set(xlabel="sequence length (steps)", ylabel=f"error in {learned}")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)


if __name__ == "__main__":
    run(tasks, draw)
