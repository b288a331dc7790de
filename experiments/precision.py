"""Rounding error against the length of the sequence.

The exact answers come from mpmath at 50 digits, by code that shares nothing with any backend. The data are sampled
from a categorical model of two states. "Unscaled" is the forward-backward recursion on plain float64 probabilities.
Errors below 1e-18 are drawn at 1e-18. The same arithmetic then checks the referee's reference on the catalogue: every
case, but the long and the wide ones for categorical emissions alone.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np

import hmmlab as hl
from harness import Page, Task, run
from hmmlab.formats.rows import Row
from hmmlab.inference.asking import checked
from hmmlab.plot.style import PALETTE, backend_style
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.precise import reference_errors, solve
from hmmlab.referee.truth import Truth

MODEL = hl.HMM([0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]))
PEERS = ("hmmlearn", "hmmlearn-scaling", "pomegranate", "pomegranate-float32", "dynamax")
LENGTHS = (10, 30, 100, 300, 600, 680, 700, 720, 1000, 3000, 10_000, 30_000, 100_000)
NEAR_UNDERFLOW = range(600, 1000)
"""Only the unscaled recursion is run on these lengths."""
LABELS = {"log-likelihood": "relative error of the log-likelihood", "posteriors": "largest error of a posterior"}
LEAST, BROKEN = 1e-18, 10.0


def unscaled(x: np.ndarray) -> tuple[float, np.ndarray]:
    b, a = MODEL.emissions.probs.T[x], MODEL.transitions
    alpha, beta = MODEL.start * b, np.ones(b.shape)
    for t in range(1, len(x)):
        alpha[t], beta[-t - 1] = alpha[t - 1] @ a * b[t], a @ (b[-t] * beta[-t])
    with np.errstate(all="ignore"):
        return np.log(alpha[-1].sum()), alpha * beta / alpha[-1].sum()


def errors_at(x: np.ndarray) -> Iterator[Row]:
    exact, data, answers = solve(MODEL, x), checked(MODEL, x), {"unscaled": unscaled(x)}
    for name in () if len(x) in NEAR_UNDERFLOW else ("native", "textbook", *PEERS):
        backend = hl.get_backend(name)
        answers[name] = backend.log_likelihoods(MODEL, data)[0], backend.posteriors(MODEL, data)
    for name, (score, posteriors) in answers.items():
        errors = float(abs(float(score) / exact.log_likelihood - 1)), abs(posteriors - exact.posteriors).max()
        finite = {quantity: error if np.isfinite(error) else None for quantity, error in zip(LABELS, errors)}
        yield {"backend": name, "steps": len(x)} | finite
    in_logs, in_probabilities = (allowed[0] for allowed in Truth(MODEL, data).tolerances)
    allowed = in_logs / abs(float(exact.log_likelihood)), in_probabilities
    yield {"backend": "tolerance", "steps": len(x)} | dict(zip(LABELS, allowed))


def reference(family: str) -> Iterator[Row]:
    for case in catalogue(family):
        if family == "categorical" or case.kind.group not in ("long", "wide"):
            for quantity, (error, tolerance) in reference_errors(Truth(case.model, case.data)).items():
                row = {"case": case.name, "group": case.kind.group, "quantity": quantity}
                yield row | {"error": error, "tolerance": tolerance}


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    x = hl.sample(MODEL, LENGTHS[-1], seed=0).observations
    for length in LENGTHS[:-3] if options.quick else LENGTHS:
        yield f"{length} steps", partial(errors_at, x[:length])
    for family in ["gaussian", "multinomial"] if options.quick else FAMILIES:
        yield family, partial(reference, family)


def draw_lengths(rows: list[Row], page: Page) -> None:
    curves = {name: [row for row in rows if row["backend"] == name] for name in ("native", "textbook", *PEERS)}
    at_end = [
        f"`{name}` {own[-1]['log-likelihood']:.0e} and {own[-1]['posteriors']:.0e}" for name, own in curves.items()
    ]
    curves |= {name: [row for row in rows if row["backend"] == name] for name in ("unscaled", "tolerance")}
    lost = next(row["steps"] for row in curves["unscaled"] if row["log-likelihood"] is None)
    finding = (
        f"The unscaled recursion has underflowed to 0 by {lost:,} steps. At {rows[-1]['steps']:,} steps the errors of "
        f"the log-likelihood and of the posteriors are: {', '.join(at_end)}."
    )
    with page.figure("length", finding, (9, 4)) as figure:
        for (quantity, label), ax in zip(LABELS.items(), figure.subplots(1, 2, sharey=True)):
            for name, own in curves.items():
                errors = [BROKEN if row[quantity] is None else max(row[quantity], LEAST) for row in own]
                style = {"color": "0.75", "linewidth": 3, "zorder": 0} if name == "tolerance" else backend_style(name)
                legend = "tolerance in float64" if name == "tolerance" else name
                ax.loglog([row["steps"] for row in own], errors, label=legend, **style)
            powers = range(-18, 0, 3)
            ax.set_yticks([*(10.0**n for n in powers), BROKEN], [*(f"$10^{{{n}}}$" for n in powers), "-inf or NaN"])
            ax.set(xlabel="sequence length (steps)", ylabel=label)
        figure.legend(*ax.get_legend_handles_labels(), loc="outside right center")


def draw_reference(rows: list[Row], page: Page) -> None:
    groups, worst = list(dict.fromkeys(row["group"] for row in rows)), max(rows, key=share)
    finding = (
        f"On {len({row['case'] for row in rows})} cases the reference uses at most {share(worst):.2%} of a tolerance "
        f"({worst['case']}, {worst['quantity']})."
    )
    with page.figure("reference", finding, (9, 3.2)) as figure:
        ax = figure.subplots()
        for n, (quantity, marker) in enumerate(zip([*LABELS, "viterbi", "em"], "os^x")):
            shares = [
                max((share(r) for r in rows if (r["group"], r["quantity"]) == (g, quantity)), default=0) for g in groups
            ]
            style = {"marker": marker, "color": PALETTE[n], "fillstyle": "none", "linestyle": "none"}
            label = "expected moves" if quantity == "em" else quantity
            ax.semilogy(np.arange(len(groups)) + (n - 1.5) / 8, [s or np.nan for s in shares], label=label, **style)
        ax.tick_params("x", rotation=30)
        ax.axhline(1, color="0.75", linewidth=3, label="tolerance")
        ax.set(
            xticks=range(len(groups)), xticklabels=groups, xlabel="group of cases", ylabel="largest error / tolerance"
        )
        figure.legend(loc="outside right center")


def share(row: Row) -> float:
    return row["error"] / row["tolerance"]


def draw(rows: list[Row], page: Page) -> None:
    draw_lengths([row for row in rows if "steps" in row], page)
    draw_reference([row for row in rows if "case" in row], page)


if __name__ == "__main__":
    run(tasks, draw)
