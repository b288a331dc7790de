"""From rows to ratios. Only a correct answer is ranked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from hmmlab.formats.rows import Row

OPERATION_NAMES = {"log-likelihood": "Likelihood", "viterbi": "Viterbi", "posteriors": "Posteriors", "em": "EM update"}
PASSES = {"log-likelihood": 1, "viterbi": 1, "posteriors": 2, "em": 3}
"""Products of a vector and the transition matrix, or as many operations, that each step needs."""


@dataclass(frozen=True)
class Cell:
    """One operation on one shape."""

    shape: str
    operation: str
    ours: Row | None
    peer: Row | None
    """The fastest of the peers that count."""

    @property
    def ratio(self) -> float | None:
        """How many times as fast as that peer we are, if we are right and there is such a peer."""
        if self.ours is None or self.ours["status"] != "correct" or self.peer is None:
            return None
        return float(self.peer["median"] / self.ours["median"])

    @property
    def name(self) -> str:
        return f"{OPERATION_NAMES[self.operation]} on {self.shape}"

    def line(self) -> str:
        """For the terminal: the ratio, our time, and the peer's."""
        ratio = "-" if self.ratio is None else f"{self.ratio:.2f}x"
        ours, peer = (
            "-" if row is None else f"{row['backend']} {duration(row['median']) if correct(row) else row['status']}"
            for row in (self.ours, self.peer)
        )
        return f"{ratio:>8}  {ours:<16}  {peer:<24}  {self.name}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "\N{MICRO SIGN}s")
    return f"{seconds * scale:.{0 if seconds * scale >= 10 else 1}f} {unit}"


def correct(row: Row) -> bool:
    return bool(row["status"] == "correct")


def cells(rows: Iterable[Row], counts: Callable[[Row], bool] = correct) -> list[Cell]:
    gathered: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        gathered.setdefault((row["shape"], row["operation"]), []).append(row)
    found = []
    for key, members in gathered.items():
        ours = next((row for row in members if row["backend"] == "native"), None)
        peers = [row for row in members if row is not ours and counts(row)]
        found.append(Cell(*key, ours, min(peers, key=lambda row: row["median"], default=None)))
    return found


def summary(found: list[Cell], against: str = "the fastest correct peer") -> str:
    """The geometric mean, the three worst cells and the best, and every cell that could not be ranked."""
    ranked = sorted((cell.ratio, cell.name) for cell in found if cell.ratio is not None)
    failed = [cell for cell in found if cell.ours is not None and not correct(cell.ours)]
    sentences = [f"**native fails at {cell.name}: {cell.ours['status']}.**" for cell in failed]
    if ranked:
        mean = geometric_mean(ratio for ratio, _ in ranked)
        worst = "; ".join(f"{ratio:.2f} for {name}" for ratio, name in ranked[:3])
        sentences += [
            f"Over {len(ranked)} cells, native is {mean:.1f} times as fast as {against} (geometric mean).",
            f"It is slower in {sum(ratio < 1 for ratio, _ in ranked)} of them, and less than twice as fast in "
            f"{sum(ratio < 2 for ratio, _ in ranked)}. The lowest ratios: {worst}. The highest is {ranked[-1][0]:.1f}.",
        ]
    if alone := sum(cell.peer is None for cell in found):
        sentences.append(f"Cells left out for want of a peer to compare with: {alone}.")
    return " ".join(sentences)


def gigaflops(row: Row) -> float:
    """Two operations for each transition, step and pass, over the median time."""
    work = 2 * row["states"] ** 2 * row["steps"] * row["sequences"] * PASSES[row["operation"]]
    return float(work / row["median"] / 1e9)
