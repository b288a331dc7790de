"""Statistics made of several others."""

from typing import Any


class Sums:
    """Items that add up one by one."""

    def __init__(self, *items: Any) -> None:
        self.items = items

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(mine + theirs for mine, theirs in zip(self.items, other.items)))
