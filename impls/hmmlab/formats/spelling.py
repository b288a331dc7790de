"""How people spell numbers, dates, labels and missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from hmmlab.formats.data import shown
from hmmlab.model.checks import Label

NO_LABEL = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
"""Missing among labels, where "None", "-" or "Na" may well be a category."""
NO_NUMBER = frozenset({word.lower() for word in NO_LABEL} | {"none", "missing", "n.a.", "-nan", ".", "-", "--", "?"})
"""Missing among numbers, in lower case."""

NUMBER = re.compile(r"[-+\u2212]?([.,]?\d[\d.,]*(?:[ '\u2019\xa0\u202f]\d{3}[\d.,]*)*(e[-+]?\d+)?|inf)", re.IGNORECASE)
_CURRENCY = r"[a-z]{0,2}[$€£¥₹₩₽]|usd|eur|gbp|chf|jpy|cny|inr"
_UNIT = r"(?:[^\W\d_]|[%‰°℃$€£¥])[^\d(),]{0,9}[23]?"
_QUANTITY = re.compile(rf"(?i)[-+(\u2212]?(?P<before>{_CURRENCY})?\s*\(?{NUMBER.pattern}\s*(?P<after>{_UNIT})?\)?")
MONTH = "(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?"
WEEKDAY = "(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DAY = (
    r"\d{4}([-/年]\d\d?([-/月](\d\d?日?)?)?|\.\d\d?\.\d\d?|[- ]?[qmw]\d\d?)|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|(q\d[- ]|\d\d?/|\d\d?\.? [^\W\d]+\.? )\d{{4}}|(\d{{1,4}}[-./ ]*)?({MONTH})([-./, ]*\d{{1,4}}){{0,2}}"
)
DATE = re.compile(rf"(?i)({WEEKDAY},? )?({_DAY})([ t,_:]+\d\d?(:.*)?|/\d{{4}}-.*)?|\d\d?:\d\d.*")
CALENDAR = "year|yr|date(time)?|timestamp"
COUNTER = "t|time|period|step|frame"
"""Names of columns that put rows in order. A counter's name may also mean something else, such as a response time."""
COMMENT = r"\s*#(\s|#|$)|track \w+=|browser (position|hide|pack|dense|full) "
FORMULA = r"(?s)^[=+\-@\t\r]."
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


def type_of(cell: str) -> str:
    """One of "missing", "date", "text", "number" and, with a unit or currency, such as "number mm"."""
    if cell.lower() in NO_NUMBER:
        return "missing"
    if cell.lstrip("-").replace(".", "", 1).isdecimal():  # The common case, at less cost.
        return "number"
    if DATE.fullmatch(cell):
        return "date"
    match = _QUANTITY.fullmatch(cell)
    return f"number {match['before'] or match['after'] or ''}".strip() if match else "text"


def common_type(cells: Iterable[str]) -> str:
    """The type of at least half of the cells that are not missing, or else "text"."""
    counts = Counter(found for found in map(type_of, cells) if found != "missing")
    usual = (found for found, count in counts.most_common() if found != "text" and 2 * count >= counts.total())
    return next(usual, "text") if counts else "missing"


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def key(name: str) -> str:
    """What names of columns are compared by."""
    return clean(name).casefold()


def inert(label: Label) -> str:
    """A label as a cell that no spreadsheet runs as a formula."""
    text = str(label)
    return "'" + text if re.match(FORMULA, text) and not re.fullmatch(f"(?i)({NUMBER.pattern})[ %€]*", text) else text


def unescaped(cell: str) -> str:
    """The inverse of `inert`."""
    return cell[1:] if inert(cell[1:]) == cell else cell


def lookalikes(names: Iterable[Label | None], where: str) -> list[str]:
    """A note, or none. "Dry", "DRY" and "Dry." stay apart, as "The" and "the" must, but may be slips."""
    seen: dict[str, str] = {}
    for name in (name for name in names if isinstance(name, str) and len(name) > 1):
        if (other := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            return [f"{shown(other)} and {shown(name)} {where} look alike, but count as different"]
    return []


def as_labels(cells: Sequence[str], symbols: Sequence[Label], missing: Collection[str]) -> list[Label | None]:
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
