"""The sizes and kinds of problem that are timed."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

FAMILY_NAMES = {"gaussian": "Gaussian", "full": "Full covariance", "poisson": "Poisson", "mixture": "Mixture"}
CHAINS = ("dense", "banded", "sparse", "change-point")


@dataclass(frozen=True)
class Shape:
    states: int
    steps: int
    """Of each sequence; the longest, if `shortest` is given."""
    sequences: int = 1
    shortest: int | None = None
    family: str = "categorical"
    features: int = 1
    symbols: int = 32
    chain: str = "dense"
    """Banded is left to right, sparse has scattered edges, and change-point is banded with data that go back."""
    edges: int = 3
    """Leaving each state of a chain that is not dense."""
    missing: float = 0.0
    """The share of values that are missing."""
    seed: int = 0

    @property
    def label(self) -> str:
        parts = [f"{self.states:,} states"]
        if self.family != "categorical":
            parts.insert(0, FAMILY_NAMES[self.family] + (f" {self.features}-D" if self.features > 1 else ""))
        elif self.symbols != Shape.symbols:
            parts.append(f"{self.symbols:,} symbols")
        if self.chain != "dense":
            parts.append(f"{self.edges} edges each" if self.chain == "sparse" else self.chain)
        if self.missing:
            parts.append(f"{self.missing:.0%} missing")
        length = f"{self.steps:,}" if self.shortest is None else f"{self.shortest} to {self.steps}"
        count = f"{self.sequences:,} \N{MULTIPLICATION SIGN} " if self.sequences > 1 else ""
        return ", ".join([*parts, f"{count}{length} step{'s' * (self.steps > 1)}"])

    @property
    def updates(self) -> int:
        """How many EM updates one timed run makes: more where a fit's fixed costs would show."""
        if self.chain == "banded" and self.states**2 * self.steps > 10**9:  # One update takes the peers seconds.
            return 1
        # With hardly any data, ten updates leave states unused, and every peer's model invalid.
        return 10 if max(20, 2 * self.states) <= self.steps * self.sequences <= 50_000 / self.states else 3

    def smaller(self) -> "Shape":
        if self.sequences > 1:
            shortest = None if self.shortest is None else max(self.shortest, self.steps - 2)
            return replace(self, sequences=max(self.sequences // 10, 2), shortest=shortest)
        return replace(self, steps=max(self.steps // 10, min(self.steps, 1000)))


GRID = [
    Shape(3, 100),
    Shape(2, 10**6),
    Shape(4, 10**6),
    Shape(16, 10**5),
    Shape(64, 20_000),
    Shape(256, 4000),
    Shape(16, 100, 2000),
    Shape(64, 100, 500),
    Shape(17, 60, 10_000, shortest=1, symbols=20_000),
    Shape(256, 20_000, chain="banded"),
    Shape(4, 200_000, family="gaussian"),
    Shape(8, 200, 1000, family="gaussian", features=8),
    Shape(8, 10**5, family="full", features=8),
    Shape(4, 500_000, family="poisson"),
]
SWEEPS = {
    "steps": [Shape(8, steps) for steps in (10, 100, 1000, 10**4, 10**5, 10**6)],
    "states": [Shape(states, 2000) for states in (2, 8, 32, 128, 512)],
    "sequences": [Shape(8, 50, sequences) for sequences in (1, 10, 100, 1000, 10**4)],
}
SPARSE = [
    *(Shape(512, 2000, chain="sparse", edges=edges) for edges in (2, 8, 32, 128, 512)),
    *(Shape(states, 2000, chain="sparse", edges=8) for states in (64, 128, 256, 1024, 2048)),
]
LOST = [
    Shape(2, 200_000, symbols=2, chain="change-point"),
    Shape(4, 50_000, family="gaussian", chain="change-point"),
    Shape(33, 5000, family="gaussian", chain="change-point"),
    Shape(5, 200, 200, family="gaussian", chain="change-point"),
]
MIXTURES = [Shape(4, 50_000, family="mixture", features=2), Shape(8, 100, 500, family="mixture", features=4)]
MIXTURES += [Shape(3, 100_000, family="mixture")]  # One feature and few states: the peers' best case.
MISSING = [Shape(16, 100, 1000, missing=0.1), Shape(8, 100, 1000, family="gaussian", features=4, missing=0.1)]


def untuned(seed: int) -> list[Shape]:
    """Shapes with odd state counts: one of each kind, so that every seed covers the same ground."""
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def odd(low: int, high: int) -> int:
        return between(low, high) | 1

    shortest = between(3, 40)
    shapes = [
        Shape(odd(3, 15), between(2, 9), symbols=between(2, 50)),
        Shape(odd(17, 99), between(10, 99), symbols=between(2, 50)),
        Shape(odd(3, 9), between(200, 3000), family="gaussian"),
        Shape(odd(3, 15), between(30_000, 300_000), symbols=between(2, 500)),
        Shape(odd(33, 199), between(1000, 6000), symbols=between(2, 500)),
        Shape(odd(3, 31), between(5000, 50_000), family="poisson", features=between(1, 3)),
        Shape(odd(3, 11), between(10_000, 50_000), family="full", features=between(2, 6)),
        Shape(odd(3, 31), between(2, 9), between(1000, 10_000), symbols=between(2, 500)),
        Shape(odd(5, 31), shortest + 3, between(200, 2000), shortest, "gaussian", between(2, 5)),
    ]
    return [replace(shape, seed=seed) for shape in shapes]


def groups(seed: int, quick: bool) -> dict[str, list[Shape]]:
    full = {"grid": GRID, "untuned": untuned(seed), **SWEEPS, "sparse": SPARSE, "lost": LOST}
    full |= {"mixtures": MIXTURES, "missing": MISSING}
    if not quick:
        return full
    few = {name: [shape.smaller() for shape in full[name][::3]] for name in ("untuned", "lost", "mixtures", "missing")}
    sweeps = {name: shapes[:3:2] for name, shapes in SWEEPS.items()}
    return {"grid": [shape.smaller() for shape in GRID], **few, **sweeps, "sparse": SPARSE[:3] + SPARSE[5:7]}


def chosen(known: dict[str, list[Shape]], names: list[str], custom: list[Shape]) -> list[tuple[str, Shape]]:
    """The groups and shapes that `names` pick out, then the custom shapes. Everything, if nothing is asked for."""
    every = [(group, shape) for group, shapes in known.items() for shape in shapes]
    picked = []
    for name in names:
        words = re.compile(rf"(?<![\w,]){re.escape(name)}", re.IGNORECASE)  # "4 states" is not in "64 states".
        found = [(group, one) for group, one in every if (name == group if name in known else words.search(one.label))]
        if not found:
            raise SystemExit(f"no group is called {name!r}, and no shape's label holds that")
        picked += found
    return list(dict.fromkeys(picked + [("custom", shape) for shape in custom])) or every


def parsed(text: str) -> Shape:
    """From text such as `states=7,steps=1e5,family=gaussian`."""
    kinds = {"family": str, "chain": str, "missing": float}
    pairs = (pair.split("=") for pair in text.split(","))
    shape = Shape(**{key: kinds.get(key, lambda number: int(float(number)))(value) for key, value in pairs})
    if (
        shape.family not in ("categorical", *FAMILY_NAMES)
        or shape.chain not in CHAINS
        or min(shape.states, shape.steps) < 1
    ):
        raise ValueError(text)
    return shape
