"""What the pictures share: axes to draw on, the states' colours, and names that fit."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.text import Text

from hmmlab.arrays import Floats
from hmmlab.display import shown
from hmmlab.errors import HMMError
from hmmlab.plot.style import PALETTE, SETTINGS, literal

LONGEST_NAME = 24


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """`ax`, or those of a new pyplot figure of `size` inches."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise HMMError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        return ax
    from matplotlib import pyplot

    with mpl.rc_context(SETTINGS):
        return pyplot.figure(figsize=size).add_subplot()


def size_in_points(ax: Axes) -> Floats:
    """(2,): width and height."""
    return np.asarray(np.multiply(ax.bbox.size, 72 / ax.figure.dpi))


class CellText(Text):
    """Text in a grid of unit cells. It takes its size when drawn, since a layout may still shrink the axes."""

    def __init__(self, ax: Axes, x: int, y: int, text: str, room: tuple[float, float], **look: Any) -> None:
        """`room` is the width and height that a cell must have, in units of the font's size."""
        super().__init__(x, y, text, ha="center", va="center", in_layout=False, **look)
        self._grid, self._room = ax, room

    def draw(self, renderer: Any) -> None:
        cell = size_in_points(self._grid) / np.abs(self._grid.viewLim.size)
        self.set_fontsize(min(9, *(cell / self._room)))
        super().draw(renderer)


def state_colours(count: int) -> Floats:
    """(K, 3): the same in every picture of a model, and colour-blind safe up to eight states."""
    if count <= len(PALETTE):
        return to_rgba_array(PALETTE[:count])[:, :3]
    # Steps of the golden ratio keep neighbours far apart.
    return np.asarray(mpl.colormaps["turbo"](0.05 + 0.9 * (np.arange(count) * 0.618034 % 1))[:, :3])


def labels(names: Iterable[object]) -> list[str]:
    return list(map(literal, shortened(names)))


def shortened(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """Long names lose their middle, unless that would make two alike."""
    whole = list(map(shown, names))
    half = longest // 2
    short = [name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}" for name in whole]
    return short if len(set(short)) == len(set(whole)) else whole


def text_width(lines: Iterable[str]) -> float:
    """Of the widest line, roughly, in units of the font's size."""
    return max(sum(map(_letter_width, line)) for line in lines)


def _letter_width(letter: str) -> float:
    return 1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.72 if letter.isupper() else 0.61


def tints(colours: Floats, strength: Floats | float) -> Floats:
    """From white at 0 to the colours themselves at 1."""
    return np.asarray(1 - (1 - colours) * strength)


def probability_text(value: float, digits: int = 2) -> str:
    """With more digits near 1, where the rest is what matters."""
    nines = int(-np.log10(1 - value)) if 0.9 < value < 1 - 1e-7 else 0
    return f"{value:.{digits + nines}g}".replace("e-0", "e-")


def within(limit: int, count: int, what: str, instead: str) -> None:
    if count > limit:
        raise HMMError(f"this picture can be read up to {limit} {what}, but there are {count}; {instead}")
