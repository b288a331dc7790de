"""What the pictures share: axes to draw on, the states' colours, and names that fit."""

from collections.abc import Iterable

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from hmmlab.arrays import Floats
from hmmlab.display import printable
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
    return np.asarray(ax.bbox.size * 72 / ax.figure.dpi)


def state_colours(count: int) -> Floats:
    """(K, 3): the same in every picture of a model, and colour-blind safe up to eight states."""
    if count <= len(PALETTE):
        return to_rgba_array(PALETTE[:count])[:, :3]
    # Steps of the golden ratio keep neighbours far apart.
    return np.asarray(mpl.colormaps["turbo"](0.05 + 0.9 * (np.arange(count) * 0.618034 % 1))[:, :3])


def labels(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """Names as literal text. Long ones lose their middle, unless that would make two alike."""
    whole = ["\N{OPEN BOX}" if name == " " else printable(name) for name in names]
    half = longest // 2
    short = [name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}" for name in whole]
    return [literal(name) for name in (short if len(set(short)) == len(set(whole)) else whole)]


def within(limit: int, count: int, what: str, instead: str) -> None:
    if count > limit:
        raise HMMError(f"this picture can be read up to {limit} {what}, but there are {count}; {instead}")
