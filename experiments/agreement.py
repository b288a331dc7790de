"""Every backend on the whole catalogue.

Each backend answers each case of the [catalogue](../../docs/referee.md): the log-likelihood, the posteriors, a Viterbi
path and one Baum-Welch update. The reference is `exhaustive` where it can be and else `textbook`, and is itself checked
in [the precision experiment](../precision/README.md). Most cases are hard on purpose, so the counts show where a
library fails and not how often everyday data would make it fail.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from harness import Page, Task, run
from hmmlab.backend import ENGINES
from hmmlab.display import table
from hmmlab.formats.rows import Row
from hmmlab.referee.cases import Case
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.isolated import Worker
from hmmlab.referee.kinds import KINDS
from hmmlab.referee.reproduction import script, source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab.referee.verdicts import AGREES, NOT_JUDGED, RAISED, REFERENCE, TIED, TIMED_OUT, UNSUPPORTED, WRONG, Verdict

DRAWN = ("native", "hmmlearn", "hmmlearn-scaling", "pomegranate", "pomegranate-float32", "dynamax")
TIMEOUT, LONGEST_SCRIPT = 120, 8000
# Nearly all of dynamax's time here is compilation, so it also gets two workers.
SETTINGS = {
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": "--xla_cpu_use_fusion_emitters=false",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
RIGHT, FAILED = (AGREES, TIED), (WRONG, RAISED, TIMED_OUT)
LOOKS = {  # From the worst on.
    WRONG: ("#D55E00", "x"),
    RAISED: ("#F0C566", "!"),
    TIMED_OUT: ("#CC79A7", "t"),
    TIED: ("#A9D3EE", "="),
    AGREES: ("#A9D3EE", ""),
    UNSUPPORTED: ("#EEEEEE", "-"),
}

Lane = tuple[Contestant, tuple[str, ...]]
"""A backend, and the quantities that it answers side by side with the other lanes."""


def answers(lane: Lane, truths: dict[Case, Truth]) -> list[Row]:
    """On cases of one kind. The first failure of each quantity is shrunk, and stands for those in other families."""
    (contestant, quantities), rows, reproduced = lane, [], set()
    for case, truth in truths.items():
        for quantity in (name for name in case.kind.quantities if name in quantities):
            if doubt := truth.doubt(quantity):
                verdict = Verdict(NOT_JUDGED, detail=doubt)
            elif contestant.name == truth.name:
                verdict = Verdict(REFERENCE)
            else:
                verdict = contestant.trial(quantity, truth)[0]
            row = {"family": case.family, "group": case.kind.group} | verdict.record()
            if verdict.failed and (quantity, verdict.verdict) not in reproduced:
                reproduced.add((quantity, verdict.verdict))
                row["smallest"] = smallest(contestant, case, truth, verdict)
            row |= {"backend": contestant.name, "quantity": quantity}
            rows.append({name: value for name, value in row.items() if value not in (None, "")})
    return rows


def smallest(contestant: Contestant, case: Case, truth: Truth, verdict: Verdict) -> Row:
    small, outcome = shrink(contestant, truth, verdict, 5 if contestant.name == "dynamax" else 20)
    if len(text := script(contestant, small, outcome)) > LONGEST_SCRIPT:  # Then its name says more than its numbers.
        lookup = (
            "from hmmlab.referee.catalogue import catalogue\n\n"
            f"(case,) = [case for case in catalogue({case.family!r}) if case.name == {case.name!r}]\n"
            "model, x = case.model, case.data"
        )
        small, outcome, text = truth, verdict, script(contestant, truth, verdict).replace(source(truth), lookup)
    return {"states": small.model.n_states, "steps": len(small.data.values), "note": outcome.note, "script": text}


def judge_all(lanes: list[Lane], cases: list[Case]) -> Iterator[Row]:
    truths = {case: Truth(case.model, case.data) for case in cases}
    with ThreadPoolExecutor(len(lanes)) as pool:
        for rows in pool.map(partial(answers, truths=truths), lanes):
            yield from rows


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    cases = catalogue(["categorical"] if options.quick else FAMILIES)
    lanes = [(Contestant(name), QUANTITIES) for name in ENGINES]
    for name in (name for name in DRAWN if name not in ENGINES):
        shares = (QUANTITIES[:2], QUANTITIES[2:]) if name == "dynamax" else (QUANTITIES,)
        lanes += [(Contestant(name, Worker(SETTINGS, quiet=True), TIMEOUT), share) for share in shares]
    for kind in KINDS:
        own = [case for case in cases if case.kind is kind]
        yield kind.name, partial(judge_all, lanes, own)


def by(rows: Iterable[Row], *fields: str) -> dict[tuple[str, ...], Counter[str]]:
    """The verdicts of the rows that agree in `fields`."""
    counts: dict[tuple[str, ...], Counter[str]] = {}
    for row in rows:
        counts.setdefault(tuple(row[field] for field in fields), Counter())[row["verdict"]] += 1
    return counts


def distinct(rows: Iterable[Row], field: str) -> list[str]:
    return list(dict.fromkeys(row[field] for row in rows))


def score(counts: Counter[str]) -> tuple[int, int]:
    """Right answers, and answers that were judged."""
    return sum(counts[verdict] for verdict in RIGHT), sum(counts[verdict] for verdict in RIGHT + FAILED)


def worst(counts: Counter[str]) -> str:
    return next((verdict for verdict in LOOKS if counts[verdict]), UNSUPPORTED)


def scoreboard(rows: list[Row], page: Page) -> None:
    groups = [*distinct(rows, "group"), "all"]
    counts = by([*rows, *(row | {"group": "all"} for row in rows)], "backend", "group")
    totals = ", ".join("`{}` {:,} of {:,}".format(name, *score(counts[name, "all"])) for name in DRAWN)
    sound = [f"`{name}`" for name in DRAWN if worst(counts[name, "ordinary"]) in RIGHT]
    finding = f"Right answers: {totals}. Right on every ordinary case that they support: {', '.join(sound)}."
    with page.figure("scoreboard", finding, (11.5, 3.3)) as figure:
        ax, cells = figure.subplots(), [[counts[name, group] for group in groups] for name in DRAWN]
        ax.imshow([[to_rgb(LOOKS[worst(cell)][0]) for cell in line] for line in cells], aspect="auto")
        for y, x in np.ndindex(len(DRAWN), len(groups)):
            (right, judged), ink = score(cells[y][x]), "white" if worst(cells[y][x]) == WRONG else "black"
            ax.text(x, y, f"{right}/{judged}" if judged else "-", ha="center", va="center", size=7.5, color=ink)
        label_grid(ax, groups, DRAWN)
        ax.set(xlabel="group of cases", title="Right answers of those that the backend supports")
        names = {AGREES: "all right", RAISED: "some raised an error", WRONG: "some wrong", UNSUPPORTED: "unsupported"}
        keys = [Patch(color=LOOKS[verdict][0], label=label) for verdict, label in names.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))


def label_grid(ax, columns, lines) -> None:
    ax.set(xticks=range(len(columns)), xticklabels=columns, yticks=range(len(lines)), yticklabels=lines)
    ax.hlines(np.arange(len(lines)) - 0.5, -0.5, len(columns) - 0.5, color="white")
    ax.vlines(np.arange(len(columns)) - 0.5, -0.5, len(lines) - 0.5, color="white")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def by_case(rows: list[Row], page: Page) -> None:
    kinds, counts = distinct(rows, "task"), by(rows, "backend", "task", "quantity")
    failing = Counter(quantity for (_, _, quantity), cell in counts.items() if worst(cell) in FAILED)
    tallies = ", ".join(f"{quantity} {failing[quantity]}" for quantity in QUANTITIES)
    finding = f"The worst verdict over the families. Cells that hold a failure, by quantity: {tallies}."
    with page.figure("cases", finding, (9.5, 10.5)) as figure:
        for name, ax in zip(DRAWN, figure.subplots(1, len(DRAWN), sharey=True)):
            cells = [[counts.get((name, kind, quantity)) for quantity in QUANTITIES] for kind in kinds]
            looks = [[LOOKS[worst(cell)] if cell else ("white", "") for cell in line] for line in cells]
            ax.imshow([[to_rgb(colour) for colour, _ in line] for line in looks], aspect="auto")
            for y, x in np.ndindex(len(kinds), len(QUANTITIES)):
                ax.text(x, y, looks[y][x][1], ha="center", va="center", size=8)
            label_grid(ax, QUANTITIES, kinds)
            ax.tick_params("x", rotation=90)
            ax.set_title(name, size=8.5)
        keys = [Patch(color=colour, label=f"{mark} {verdict}") for verdict, (colour, mark) in LOOKS.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))


def reproductions(rows: list[Row], page: Page) -> None:
    folder, sections = page.folder / "reproductions", []
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shrunk, counts = [row for row in rows if "smallest" in row], by(rows, "backend", "task", "quantity")
    for backend in distinct(shrunk, "backend"):
        lines = []
        for row in (row for row in shrunk if row["backend"] == backend):
            kind, quantity, verdict, small = row["task"], row["quantity"], row["verdict"], row["smallest"]
            name = "_".join([backend, kind, quantity, *verdict.split()]).replace("-", "_") + ".py"
            (folder / name).write_text(small["script"], encoding="utf-8")
            case, families = f"[{row['family']}/{kind}]({name})", counts[backend, kind, quantity][verdict]
            lines.append([case, quantity, verdict, families, small["states"], small["steps"], small["note"]])
        header = ["script", "quantity", "verdict", "families", "states", "steps", "on that input"]
        sections += [f"## {backend}", table(header, lines, "github")]
    about = "Each script exits with status 1 while its fault lasts. It stands for all families that fail in that way."
    (folder / "README.md").write_text("\n\n".join(["# Reproductions", about, *sections]) + "\n", encoding="utf-8")
    steps = np.median([row["smallest"]["steps"] for row in shrunk] or [0])
    page.text(
        f"[{len(shrunk)} scripts](reproductions/README.md) reproduce the failures, on a median of {steps:g} steps."
    )


def draw(rows: list[Row], page: Page) -> None:
    scoreboard(rows, page)
    by_case(rows, page)
    verdicts = distinct(rows, "verdict")
    lines = [[name, *(counts[verdict] for verdict in verdicts)] for (name,), counts in by(rows, "backend").items()]
    page.text(table(["backend", *verdicts], lines, "github"))
    page.text(
        "Three things count against a peer that it may see as choices. Tolerances are those of float64, for the "
        "float32 mode too. An update in which a state has no data must still give a valid model. And a zero must stay "
        "zero: dynamax needs a prior of 1e-15 to avoid NaN, so its zeros do not."
    )
    reproductions(rows, page)


if __name__ == "__main__":
    run(tasks, draw)
