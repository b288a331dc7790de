"""Tables for a terminal and for a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

DIGITS = 6


class Table(NamedTuple):
    title: str
    header: Sequence[Any] = ()
    rows: Sequence[Sequence[Any]] = ()
    digits: int = DIGITS


class Tabular:
    """Prints as its tables: as text in a terminal, and as HTML in a notebook."""

    __slots__ = ()

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = (
            (title, header and table(header, rows, digits=digits)) for title, header, rows, digits in self.tables()
        )
        return "\n\n".join("\n".join(str(text) for text in part if text) for part in parts)

    def _repr_html_(self) -> str:
        page = "".join(
            f"<p>{html.escape(title)}</p>" * bool(title) + (table(header, rows, "html", digits) if header else "")
            for title, header, rows, digits in self.tables()
        )
        return page.replace("$", "<span>$</span>")  # A notebook would typeset what lies between two of them.


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], style: str = "simple", digits: int = DIGITS) -> str:
    """`style` is "simple", "html" or "github". Floats are rounded to `digits`; all else is shown as the text it is."""
    from tabulate import tabulate

    body = [list(row) for row in rows]
    numeric = [all(isinstance(row[n], int | float | None) for row in body) for n in range(len(header))]
    return str(
        tabulate(
            [[_text(cell, style, digits) for cell in row] for row in body],
            [_text(cell, style, digits) for cell in header],
            tablefmt=style,
            disable_numparse=True,
            colalign=["right" if number else "left" for number in numeric] if body else None,
        )
    )


def printable(value: object) -> str:
    """With escapes in place of line breaks and control characters."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))


def shown(name: object) -> str:
    """A state or symbol as text. Spaces are made visible where there is nothing else."""
    text = printable(name)
    return text if text.strip() else "\N{OPEN BOX}" * len(text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _text(cell: Any, style: str, digits: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{digits}g}"
    text = "" if cell is None else printable(cell)
    return text.replace("|", r"\|") if style == "github" else text
