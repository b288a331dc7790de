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
from scoreboard.defects import DEFECTS, STILL_FAILS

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


def defects(scripts: dict[str, Row], failures: list[Row], page: Page) -> None:
    lines = []
    for defect in (defect for defect in DEFECTS if defect.script in scripts):
        explained = n_cases(row for row in failures if row["defect"] == defect.script)
        link = f"[{scripts[defect.script]['outcome']}](defects/{defect.script})"
        lines.append([defect.backends[0], *defect.described(), link, explained])
    failing = sum(row["outcome"] == STILL_FAILS for row in scripts.values())
    page.text("## Distinct defects")
    page.text(
        "Each has a script that needs the peer alone and works out the right value by itself. "
        f"In this run {failing} of the {len(scripts)} scripts still failed."
    )
    page.text(markdown(["peer", "what goes wrong", "cause", "when you would meet it", "script", "cases"], lines))
    unexplained = [row for row in failures if not row["defect"]]
    page.text(f"Failed answers that are not yet explained: {sum(row['cases'] for row in unexplained)}.")
    if unexplained:
        fields = ["backend", "task", "quantity", "verdict", "cases", "first"]
        header = ["backend", "kind of case", "quantity", "verdict", "cases", "on the first"]
        page.text(table(header, [[row[field] for field in fields] for row in unexplained], "github"))


def markdown(header: list[str], lines: list[list[object]]) -> str:
    """A table whose cells are our own Markdown, so that links and code stay what they are."""
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in [header, ["---"] * len(header), *lines])


def scoreboard(rows: list[Row], backends: list[str], page: Page) -> None:
    groups = [*distinct(rows, "group"), "all"]
    counts = by([*rows, *(row | {"group": "all"} for row in rows)], "backend", "group")
    found = {name: len({row.get("defect") for row in rows if row["backend"] == name} - {None}) for name in backends}
    totals = ", ".join(
        "`{}` {} ({:,} of {:,})".format(name, found[name], *score(counts[name, "all"])) for name in backends
    )
    finding = f"Distinct defects that the catalogue shows, with right answers of those judged: {totals}."
    with page.figure("scoreboard", finding, (12.5, 1.4 + 0.34 * len(backends))) as figure:
        ax, cells = figure.subplots(), [[counts[name, group] for group in groups] for name in backends]
        colours = [[to_rgb(LOOKS[worst(cell)][0]) for cell in line] for line in cells]
        ax.imshow([[to_rgb("white"), *line] for line in colours], aspect="auto")
        for y, x in np.ndindex(len(backends), len(groups)):
            (right, judged), verdict = score(cells[y][x]), worst(cells[y][x])
            text, ink = f"{right}/{judged}" if judged else LOOKS[verdict][1], "w" if verdict == verdicts.WRONG else "k"
            ax.text(x + 1, y, text, ha="center", va="center", size=7.5, color=ink)
        for y, name in enumerate(backends):
            ax.text(0, y, found[name], ha="center", va="center", size=11, weight="bold")
        label_grid(ax, ["distinct\ndefects", *groups], backends)
        ax.set(title="Right answers of those judged, by group of cases; the colour is the worst verdict")
        shown = {worst(cell) for line in cells for cell in line}
        names = {verdicts.AGREES: "all right"} | {verdict: f"some: {verdict}" for verdict in verdicts.FAILED}
        keys = [
            Patch(color=colour, label=names.get(verdict, f"{mark} {verdict}"))
            for verdict, (colour, mark) in LOOKS.items()
            if verdict in shown and verdict != verdicts.TIED
        ]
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


def rules(scripts: dict[str, Row], failures: list[Row], page: Page) -> None:
    page.text("## From failures to defects")
    page.text(
        "A failed answer goes to the first of its peer's rules that it meets. The rules read the case and the "
        "reference's answers. One case may meet a second defect once the first is mended."
    )
    lines = []
    for defect in (defect for defect in DEFECTS if defect.script in scripts):
        answers = sum(row["cases"] for row in failures if row["defect"] == defect.script)
        lines.append([f"[{defect.script}](defects/{defect.script})", defect.rule, answers])
    page.text(markdown(["defect", "rule", "answers"], lines))
    page.text(
        "`rows.jsonl` names every failure. `python experiments/reproduce.py BACKEND FAMILY/KIND QUANTITY` prints a "
        "script for one of hmmlearn, pomegranate or dynamax, which again needs the peer alone."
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
    for row in (row for row in rows if "skipped" in row):
        page.text(f"`{row['backend']}` was skipped: {row['skipped']}.")
    rules(scripts, failures, page)
