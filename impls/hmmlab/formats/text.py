"""Plain text as characters or words. Each line is a sequence."""

import itertools
import unicodedata

import numpy as np

from hmmlab.arrays import Array
from hmmlab.formats.data import Data, Request
from hmmlab.formats.spelling import as_labels


def read_text(text: str, name: str, form: str, request: Request) -> Data:
    symbols = request.symbols
    if all(unicodedata.is_normalized("NFC", str(symbol)) for symbol in symbols):
        text = unicodedata.normalize("NFC", text)
    form = _unit(text, request) if form == "text" else form
    lines = [line.strip() for line in text.split("\n")]
    if form == "words":
        sizes, values = _words(lines, request)
    else:
        sizes, values = _characters(lines, request)
    ends = np.cumsum(sizes)
    if request.one_sequence:
        lengths = ends[-1:]
    elif sizes.max() == 1:  # One symbol a line: blank lines split sequences.
        lengths = np.diff(np.unique([0, *ends[sizes == 0], ends[-1]]))
    else:
        lengths = sizes[sizes > 0]

    def place(step: int) -> str:
        line = int(np.searchsorted(ends, step, side="right"))
        return f"line {line + 1}, {form[:-1]} {step - ends[line] + sizes[line] + 1}"

    return Data(name, form, values, lengths, place, unit=form[:-1])


def _unit(text: str, request: Request) -> str:
    if request.fitted_format in ("characters", "words"):
        return request.fitted_format
    if request.symbols:
        return "characters" if all(len(str(symbol)) == 1 for symbol in request.symbols) else "words"
    words = text[: 2**16].split()
    short = all(len(word) == 1 or (word.isdecimal() and len(word) <= 4) for word in words)
    listed = len(words) == len(text[: 2**16].strip().split("\n")) and 2 * len(set(words)) <= len(words)
    return "words" if short or listed else "characters"


def _words(lines: list[str], request: Request) -> tuple[Array, Array]:
    split = [line.split() for line in lines]
    words = list(itertools.chain.from_iterable(split))
    distinct = list(dict.fromkeys(words))
    label = dict(zip(distinct, as_labels(distinct, request.symbols, frozenset())))
    return np.array([len(line) for line in split]), np.fromiter(map(label.__getitem__, words), object, len(words))


def _characters(lines: list[str], request: Request) -> tuple[Array, Array]:
    if request.symbols and " " not in request.symbols:
        lines = ["".join(line.split()) for line in lines]
    elif request.one_sequence and (" " in request.symbols or any(" " in line for line in lines)):
        last = len(lines) - 1  # In prose a line break stands for a space.
        lines = [line + " " if line and n < last else line for n, line in enumerate(lines)]
    points = np.frombuffer("".join(lines).encode("utf-32-le"), np.uint32)
    present = np.flatnonzero(np.bincount(points))
    letters = [chr(point) for point in present.tolist()]
    labels = as_labels(letters, request.symbols, frozenset()) if request.symbols else letters
    table = np.empty(present[-1] + 1, object)
    table[present] = [letter if label == "" else label for letter, label in zip(letters, labels)]
    return np.array([len(line) for line in lines]), table[points]
