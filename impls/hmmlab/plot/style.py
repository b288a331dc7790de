"""The look that all figures share."""

import functools
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from hmmlab.formats.atomic import replacing

# The colour-blind safe palette of Okabe and Ito (2008), with a darker yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#B8A800", "#555555")

# Hollow markers of different sizes, and dashes, keep curves apart where they coincide.
_BACKENDS = {
    "native": (PALETTE[0], "o", "-", 4.0),
    "textbook": (PALETTE[7], "s", ":", 9.0),
    "exhaustive": (PALETTE[6], "D", ":", 6.0),
    "hmmlearn": (PALETTE[3], "^", "--", 7.0),
    "hmmlearn-scaling": (PALETTE[1], "v", "-.", 7.0),
    "pomegranate": (PALETTE[2], "x", (0, (5, 3)), 6.0),
    "pomegranate-float32": (PALETTE[5], "+", (0, (2, 2)), 8.0),
    "dynamax": (PALETTE[4], "p", (0, (6, 2, 1, 2, 1, 2)), 7.0),
}

SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.hashsalt": "hmmlab",
}


def backend_style(name: str) -> dict[str, Any]:
    """Keywords for `Axes.plot` that give a backend the same look in every figure."""
    other = ("black", "*hP<>"[zlib.crc32(name.encode()) % 5], (0, (1, 1)), 7.0)
    colour, marker, dashes, size = _BACKENDS.get(name, other)
    return {"color": colour, "marker": marker, "linestyle": dashes, "markersize": size, "fillstyle": "none"}


def literal(text: object) -> str:
    """A user's text for a label: a dollar sign starts no formula, and an underscore hides no legend entry."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def add_fonts(artist: Artist) -> None:
    """Give each text installed fonts for the letters that its own lacks, such as Chinese ones."""
    for text in artist.findobj(Text):
        if not text.get_text().isascii():
            own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
            lacking = [
                letter for letter in text.get_text() if letter.isprintable() and not own.get_char_index(ord(letter))
            ]
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, map(_font_with, lacking))])))


@functools.cache
def _font_with(letter: str) -> str | None:
    """Sans-serif ones come first. Last Resort has only a placeholder for each letter."""
    plain = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    plain.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    usable = (font for font in plain if not font.name.startswith("Last Resort"))
    return next((font.name for font in usable if ord(letter) in _code_points(font.fname)), None)


@functools.cache
def _code_points(file: str) -> set[int]:
    return set(FT2Font(file).get_charmap()) if os.path.exists(file) else set()


@contextmanager
def figure_file(path: str | os.PathLike[str], size: tuple[float, float] = (7, 4)) -> Iterator[Figure]:
    """Yield a figure of `size` inches in the shared style, then save it in the format of the path's suffix."""
    with mpl.rc_context(SETTINGS):
        figure = Figure(figsize=size)
        yield figure
        add_fonts(figure)
        with replacing(path) as draft:
            figure.savefig(draft)
