"""How people spell numbers, dates, labels and missing values."""

import re
import unicodedata
from collections.abc import Sequence

from hmmlab.model.checks import Label

NO_LABEL = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
"""Missing among labels, where "None", "-" or "Na" may well be a category."""
NO_NUMBER = frozenset({word.lower() for word in NO_LABEL} | {"none", "missing", "n.a.", "-nan", ".", "-", "--", "?"})
"""Missing among numbers, in lower case."""

NUMBER = re.compile(r"[-+\u2212]?([.,]?\d[\d.,\xa0\u202f]*(e[-+]?\d+)?|inf)", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"(\d{4}[-/]\d\d?|\d{4}\.\d\d?\.\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b(?![.,]\d)|\d\d?:\d\d|\d{4}[- ]?[qmw]\d"
    rf"|(\d\d?[- ])?{_MONTH}[-., ]+\d).*",
    re.IGNORECASE,
)
FORMULA = r"(?s)^[=+\-@\t\r]."
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def key(name: str) -> str:
    """What names of columns are compared by."""
    return clean(name).casefold()


def inert(label: Label) -> str:
    """A label as a cell that no spreadsheet runs as a formula."""
    text = str(label)
    return "'" + text if re.match(FORMULA, text) and not NUMBER.fullmatch(text) else text


def as_labels(cells: Sequence[str], symbols: Sequence[Label], missing: frozenset[str] = NO_LABEL) -> list[Label | None]:
    """The label that each distinct cell stands for: one of `symbols` if it can be, and None if it is missing."""
    texts = [clean(cell) for cell in cells]
    integers = [int(match[1]) if (match := _INTEGER.fullmatch(text)) else None for text in texts]
    if not symbols:
        whole = all(number is not None or text in missing for text, number in zip(texts, integers))
        return list(integers) if whole else [None if text in missing else text for text in texts]
    exact = {spell(symbol): symbol for spell in (lambda s: clean(str(s)), inert, str) for symbol in symbols}
    exact = {text: symbol for text, symbol in exact.items() if text}
    folded = {key(str(symbol)): symbol for symbol in symbols}
    if len(folded) < len(symbols):  # The model tells cases apart.
        folded = {}

    def label(cell: str, text: str, number: int | None) -> Label | None:
        for spelling in (cell, text, str(number) if number is not None else ""):
            if spelling in exact:
                return exact[spelling]
        return None if text in missing else folded.get(text.casefold(), text if number is None else number)

    return list(map(label, cells, texts, integers))
