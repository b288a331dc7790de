"""The page of the runtime experiment. Every figure in its text is computed from the rows."""

from collections import Counter, defaultdict

import numpy as np
from tabulate import tabulate

from benchmark import figures
from benchmark.ranking import OPERATION_NAMES, cells, correct, gigaflops, summary
from harness import Page
from hmmlab.formats.rows import Row

SWEEPS = {"steps": "Steps", "states": "States", "sequences": "Sequences"}
FEATURES = {"mixtures": "Mixtures of three Gaussians.", "missing": "Values missing at random."}
LARGE = 64
"""From this many dense states up, the time is arithmetic."""


def draw(rows: list[Row], page: Page) -> None:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    if grid := groups["grid"]:
        _map(page, "ratios", grid, "")
        _dots(page, "times", grid, "median", "Time (s)", _outcomes(grid))
    if untuned := groups["untuned"]:
        _map(page, "untuned", untuned, f"Shapes drawn at random with seed {untuned[0]['seed']}. ")
        _dots(page, "untuned-times", untuned, "median", "Time (s)", _outcomes(untuned))
    if custom := groups["custom"]:
        _map(page, "custom", custom, "")
        _dots(page, "custom-times", custom, "median", "Time (s)", _outcomes(custom))
    for field in (field for field in SWEEPS if groups[field]):
        sweep = groups[field]
        finding = f"From {sweep[0]['shape']} to {sweep[-1]['shape']}. {summary(cells(sweep))}"
        with page.figure(field, finding, (9, 3.6)) as figure:
            figures.curves(figure, sweep, field, SWEEPS[field])
    if sparse := [row for row in groups["sparse"] if correct(row)]:
        _sparse(page, sparse, len(groups["sparse"]) - len(sparse))
    if lost := groups["lost"]:
        against = cells(lost, lambda row: row["backend"] == "hmmlearn" and "median" in row)
        about = "Left-to-right models on data that return to an earlier state, which scaling has by then lost. "
        finding = about + summary(against, "hmmlearn's log mode") + " " + _outcomes(lost)
        _dots(page, "lost-states", lost, "median", "Time (s)", finding)
    for group, about in FEATURES.items():
        if own := groups[group]:
            lacking = (row["detail"] for row in own if row["status"] == "unsupported")
            reasons = dict.fromkeys(detail.replace("hmmlearn-scaling", "hmmlearn") for detail in lacking)
            finding = " ".join([about, summary(cells(own)), _outcomes(own), *(f"{reason}." for reason in reasons)])
            _dots(page, group, own, "median", "Time (s)", finding)
    if grid:
        finding = "Extra peak memory of warm calls, result included; less than 1 MB is drawn at 1. "
        finding += "Memory kept from the first call is not counted, so dynamax can read low. "
        _dots(page, "memory", grid, "megabytes", "Memory (MB)", finding + _largest(grid, "megabytes", "MB"), least=1)
        finding = "The first call in each cell (for EM, the whole run), with compilation or its loading from disk. "
        _dots(page, "first-call", grid, "first", "First call (s)", finding + _largest(grid, "first", "s"))
        _arithmetic(page, grid, groups["dgemm"][0]["gigaflops"])


def _map(page: Page, name: str, rows: list[Row], about: str) -> None:
    found, height = cells(rows), 0.6 + 0.33 * len(figures.distinct(rows, "shape"))
    with page.figure(name, about + summary(found), (8, height)) as figure:
        figures.ratio_map(figure, found, "How many times as fast as the fastest correct peer (named, with its time)")


def _dots(page: Page, name: str, rows: list[Row], field: str, label: str, finding: str, least: float = 0.0) -> None:
    with page.figure(name, finding, (11.5, 1.4 + 0.27 * len(figures.distinct(rows, "shape")))) as figure:
        figures.dots(figure, rows, field, label, least)


def _outcomes(rows: list[Row]) -> str:
    """How often each backend was the fastest correct peer, and how often it failed."""
    wins = Counter(cell.peer["backend"] for cell in cells(rows) if cell.peer)
    parts = []
    for backend in figures.distinct(rows, "backend"):
        counts = Counter(row["status"] for row in rows if row["backend"] == backend)
        best = f" (the fastest peer in {wins[backend]})" if wins[backend] else ""
        parts.append(f"{backend}: {', '.join(f'{count} {status}' for status, count in counts.most_common())}{best}")
    return f"Cells by outcome. {'; '.join(parts)}."


def _largest(rows: list[Row], field: str, unit: str) -> str:
    values = defaultdict(list)
    for row in rows:
        if correct(row) and row[field] is not None:
            values[row["backend"]].append(row[field])
    most = ", ".join(f"{backend} {max(own):,.1f} {unit}" for backend, own in values.items())
    return f"The most in any cell that the backend got right: {most or 'not measured'}."


def _sparse(page: Page, rows: list[Row], failures: int) -> None:
    (states, _), (edges, _) = (Counter(row[key] for row in rows).most_common(1)[0] for key in ("states", "edges"))
    wider = [row for row in rows if row["edges"] == edges]
    series = {
        f"{states} states, more edges each": [row for row in rows if row["states"] == states],
        f"{edges} edges each, more states": wider,
    }
    finding = f"native on {rows[0]['steps']:,} steps of chains with scattered edges."
    powers = []
    for operation, name in OPERATION_NAMES.items():
        points = np.log([(row["states"], row["median"]) for row in wider if row["operation"] == operation])
        if len(points) > 1:
            powers.append(f"{np.polyfit(*points.T, 1)[0]:.2f} ({name})")
    if powers:
        finding += f" At {edges} edges a state, time grows as the number of states to the power {', '.join(powers)};"
        finding += " cost by edges gives 1 and a dense recursion 2."
    if failures:
        finding += f" **native fails in {failures} cells, which are not drawn.**"
    with page.figure("sparse", finding, (9, 3)) as figure:
        figures.by_edges(figure, series)


def _arithmetic(page: Page, rows: list[Row], peak: float) -> None:
    table: dict[str, Row] = defaultdict(dict)
    for row in rows:
        if row["backend"] == "native" and correct(row) and row["chain"] == "dense" and row["states"] >= LARGE:
            rate = gigaflops(row)
            entry = {"Shape": row["shape"], OPERATION_NAMES[row["operation"]]: f"{rate:.0f} ({rate / peak:.0%})"}
            table[row["shape"]] |= entry
    if table:
        page.text(
            f"native's GFLOP/s in the large dense cells, and their share of the {peak:.0f} GFLOP/s of dgemm on the "
            "same cores. A step counts as 2K² operations for the likelihood and Viterbi, 4K² for posteriors and 6K² "
            "for EM."
        )
        page.text(tabulate(table.values(), "keys", "github"))
