"""The agreement experiment's page: the defects, then the verdicts."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from harness import Page
from hmmlab.backend import ENGINES
from hmmlab.display import table
from hmmlab.formats.rows import Row
from hmmlab.referee import verdicts
from hmmlab.referee.truth import QUANTITIES
from scoreboard.defects import LESSER, STILL_FAILS, described, rules_of

LOOKS = {  # Colour and mark, from the worst on.
    verdicts.WRONG: ("#D55E00", "x"),
    verdicts.INVALID: ("#EE9F55", "i"),
    verdicts.RAISED: ("#F5DA81", "!"),
    verdicts.TIMED_OUT: ("#CC79A7", "t"),
    verdicts.FLOAT32_ONLY: ("#D9C2E9", "f"),
    verdicts.TIED: ("#A9D3EE", "="),
    verdicts.AGREES: ("#A9D3EE", ""),
    verdicts.NOT_JUDGED: ("#CFCFCF", "?"),
    verdicts.UNSUPPORTED: ("#F0F0F0", "-"),
}
ONLY_LESSER = "#E6DFF2"
Counts = Counter[str]


def by(rows: Iterable[Row], *fields: str) -> dict[tuple[str, ...], Counts]:
    """The verdicts of the rows that agree in `fields`."""
    counts: dict[tuple[str, ...], Counts] = {}
    for row in rows:
        counts.setdefault(tuple(row[field] for field in fields), Counter())[row["verdict"]] += row["cases"]
    return counts


def distinct(rows: Iterable[Row], field: str) -> list[str]:
    return list(dict.fromkeys(row[field] for row in rows))


def score(counts: Counts) -> tuple[int, int]:
    """Right answers, and answers that were judged."""
    right, failed = (sum(counts[verdict] for verdict in some) for some in (verdicts.RIGHT, verdicts.FAILED))
    return right, right + failed


def worst(counts: Counts) -> str:
    return next((verdict for verdict in LOOKS if counts[verdict]), verdicts.UNSUPPORTED)


def n_cases(rows: Iterable[Row]) -> int:
    """Each case of the failed `rows` once, however many quantities and modes failed on it."""
    return len({(row["task"], family) for row in rows for family in row["families"]})


def example(row: Row) -> str:
    return f"{row['families'][0]}/{row['task']} {row['quantity']}"


def defects(scripts: dict[str, Row], failures: list[Row], page: Page) -> None:
    def met(fault: str) -> list[Row]:
        return [row for row in failures if row["defect"] == fault]

    lines = [
        [script.partition("_")[0], *described(script), f"[{row['outcome']}](defects/{script})", n_cases(met(script))]
        for script, row in scripts.items()
    ]
    failing = sum(row["outcome"] == STILL_FAILS for row in scripts.values())
    page.text("## Distinct defects")
    page.text(
        "Each has a script that needs the peer alone and works out the right value by itself. "
        f"In this run {failing} of the {len(scripts)} scripts still failed."
    )
    page.text(markdown(["peer", "what goes wrong", "cause", "when you would meet it", "script", "cases"], lines))
    lines = [
        [fault, *LESSER[fault], f"`{rows[0]['backend']} {example(rows[0])}`", n_cases(rows)]
        for fault in LESSER
        if (rows := met(fault))
    ]
    page.text("## Lesser faults")
    page.text(
        "These fail cases too, but are loud, deliberate or slight, so they are not counted as defects. "
        "`python experiments/reproduce.py EXAMPLE` prints a script that shows one."
    )
    page.text(markdown(["fault", "what happens", "why it is lesser", "example", "cases"], lines))
    unexplained = [row for row in failures if not row["defect"]]
    page.text(f"Failed answers that neither table explains: {sum(row['cases'] for row in unexplained)}.")
    if unexplained:
        fields = ["backend", "task", "quantity", "verdict", "cases", "first"]
        header = ["backend", "kind of case", "quantity", "verdict", "cases", "on the first"]
        page.text(table(header, [[row[field] for field in fields] for row in unexplained], "github"))


def markdown(header: list[str], lines: list[list[object]]) -> str:
    """A table whose cells are our own Markdown, so that links and code stay what they are."""
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in [header, ["---"] * len(header), *lines])


def scoreboard(rows: list[Row], backends: list[str], page: Page) -> None:
    groups = [*distinct(rows, "group"), "all"]
    twice = [*rows, *(row | {"group": "all"} for row in rows)]
    counts = by(twice, "backend", "group")
    grave = by([row for row in twice if row.get("defect") not in LESSER], "backend", "group")

    def colour(cell: tuple[str, str]) -> str:
        verdict = worst(grave.get(cell, Counter()))
        only_lesser = verdict not in verdicts.FAILED and worst(counts[cell]) in verdicts.FAILED
        return ONLY_LESSER if only_lesser else LOOKS[verdict][0]

    faults = {name: {row.get("defect") for row in rows if row["backend"] == name} - {None} for name in backends}
    found = {name: (len(met - LESSER.keys()), len(met & LESSER.keys())) for name, met in faults.items()}
    totals = "; ".join(
        "`{}` {} and {} ({:,} of {:,})".format(name, *found[name], *score(counts[name, "all"])) for name in backends
    )
    finding = f"Distinct defects and lesser faults, with right answers of those judged: {totals}."
    with page.figure("scoreboard", finding, (13.5, 1.4 + 0.34 * len(backends))) as figure:
        ax, colours = figure.subplots(), [[colour((name, group)) for group in groups] for name in backends]
        ax.imshow([[to_rgb(each) for each in ["white", "white", *line]] for line in colours], aspect="auto")
        for y, x in np.ndindex(len(backends), len(groups)):
            right, judged = score(cell := counts[backends[y], groups[x]])
            text = f"{right}/{judged}" if judged else LOOKS[worst(cell)][1]
            ink = "w" if colours[y][x] == LOOKS[verdicts.WRONG][0] else "k"
            ax.text(x + 2, y, text, ha="center", va="center", size=7.5, color=ink)
        for y, name in enumerate(backends):
            ax.text(0, y, found[name][0], ha="center", va="center", size=11, weight="bold")
            ax.text(1, y, found[name][1], ha="center", va="center", size=9)
        label_grid(ax, ["distinct\ndefects", "lesser\nfaults", *groups], backends)
        ax.set(title="Right answers of those judged, by group of cases; the colour is the worst that a defect causes")
        names = {LOOKS[verdict][0]: f"some: {verdict}" for verdict in LOOKS if verdict in verdicts.FAILED}
        names |= {ONLY_LESSER: "only lesser faults", LOOKS[verdicts.AGREES][0]: "all right"}
        names |= {LOOKS[key][0]: f"{LOOKS[key][1]} {key}" for key in (verdicts.NOT_JUDGED, verdicts.UNSUPPORTED)}
        keys = [Patch(color=key, label=label) for key, label in names.items() if any(key in line for line in colours)]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))


def label_grid(ax: Axes, columns: Sequence[str], lines: Sequence[str]) -> None:
    ax.set(xticks=range(len(columns)), xticklabels=columns, yticks=range(len(lines)), yticklabels=lines)
    ax.hlines(np.arange(len(lines)) - 0.5, -0.5, len(columns) - 0.5, color="white")
    ax.vlines(np.arange(len(columns)) - 0.5, -0.5, len(lines) - 0.5, color="white")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def by_case(rows: list[Row], backends: list[str], page: Page) -> None:
    kinds, counts = distinct(rows, "task"), by(rows, "backend", "task", "quantity")
    failing = Counter(quantity for (_, _, quantity), cell in counts.items() if worst(cell) in verdicts.FAILED)
    tallies = ", ".join(f"{quantity} {failing[quantity]}" for quantity in QUANTITIES)
    finding = f"The worst verdict over the families. Cells that hold a failure, by quantity: {tallies}."
    with page.figure("cases", finding, (1.8 + 1.15 * len(backends), 1.9 + 0.16 * len(kinds))) as figure:
        shown = set()
        for name, ax in zip(backends, figure.subplots(1, len(backends), sharey=True, squeeze=False)[0]):
            cells = [[counts.get((name, kind, quantity)) for quantity in QUANTITIES] for kind in kinds]
            looks = [[LOOKS[worst(cell)] if cell else ("white", "") for cell in line] for line in cells]
            shown |= {look for line in looks for look in line}
            ax.imshow([[to_rgb(colour) for colour, _ in line] for line in looks], aspect="auto")
            for y, x in np.ndindex(len(kinds), len(QUANTITIES)):
                ax.text(x, y, looks[y][x][1], ha="center", va="center", size=8)
            label_grid(ax, QUANTITIES, kinds)
            ax.tick_params("x", rotation=90)
            ax.set_title(name.replace("-", "\n"), size=9)
        keys = [Patch(color=look[0], label=f"{look[1]} {verdict}") for verdict, look in LOOKS.items() if look in shown]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), columnspacing=1)


def rules(backends: list[str], failures: list[Row], page: Page) -> None:
    page.text("## From failures to faults")
    page.text(
        "A failed answer goes to the first of its peer's rules that it meets. The rules read the case, the reference's "
        "answers and the size of the error, and an exception must have the peer's own message. One case may meet a "
        "second fault once the first is mended."
    )
    lines, known = [], rules_of(backends)
    for fault in dict.fromkeys(rule.fault for rule in known):
        name = fault if fault in LESSER else f"[{fault}](defects/{fault})"
        answers = sum(row["cases"] for row in failures if row["defect"] == fault)
        lines.append([name, "; or ".join(str(rule) for rule in known if rule.fault == fault), answers])
    page.text(markdown(["fault", "rule", "answers"], lines))
    page.text(
        "`rows.jsonl` names every failure. `python experiments/reproduce.py BACKEND FAMILY/KIND QUANTITY` prints a "
        "script for any of them, which again needs the peer alone."
    )


def draw(rows: list[Row], page: Page) -> None:
    scripts = {row["script"]: row for row in rows if "script" in row}
    judged = [row for row in rows if "verdict" in row]
    failures = [row for row in judged if row["verdict"] in verdicts.FAILED]
    backends = [name for name in distinct(judged, "backend") if name == "native" or name not in ENGINES]
    defects(scripts, failures, page)
    page.text("## Verdicts")
    scoreboard(judged, backends, page)
    by_case(judged, backends, page)
    given = [verdict for verdict in [*reversed(LOOKS), verdicts.REFERENCE] if verdict in distinct(judged, "verdict")]
    lines = [[name, *(counts[verdict] for verdict in given)] for (name,), counts in by(judged, "backend").items()]
    page.text(table(["backend", *given], lines, "github"))
    page.text(
        '"Unsupported" includes what a peer refuses on purpose and with a reason. "Not judged" is a case without one '
        "right answer, or one that float32 cannot hold or decide. An update may give a state without data any "
        'parameters, but they must be a model: NaN or a row of zeros is an "invalid model", from any backend.'
    )
    page.text(
        "Updates are judged without priors. With their default ones, hmmlearn and dynamax hide some errors in "
        "variances that are small or rest on little data."
    )
    if versions := [row["version"] for row in rows if "version" in row]:
        page.text(f"The peers in R were {' and '.join(versions)}. They have fewer families, so fewer answers.")
    for row in (row for row in rows if "skipped" in row):
        page.text(f"`{row['backend']}` was skipped. {row['skipped']}")
    rules(backends, failures, page)
