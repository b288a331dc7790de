"""FASTA: each record is a sequence of letters, in either case."""

import io
import re

import dnaio
import numpy as np

from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, Request, shown
from hmmlab.model.checks import Label

_GAPS = "-.*?"
_UNSURE_BASES = "NRYKMSWBDHVX"
_UNSURE_RESIDUES = "XBZJ"


def read_fasta(text: str, name: str, request: Request) -> Data:
    names, letters, lengths = _records(text, name)
    ends = np.cumsum(lengths)

    def place(step: int) -> str:
        record = int(np.searchsorted(ends, step, side="right"))
        position = step - int(ends[record] - lengths[record]) + 1
        return f"line {_line_of(text, step)} (position {position} of {shown(names[record])})"

    counts = np.bincount(letters, minlength=256)
    if odd := [code for code in np.flatnonzero(counts) if not chr(code).isalpha() and chr(code) not in _GAPS]:
        step = int(np.isin(letters, odd).argmax())
        raise HMMError(f"{name}, {place(step)}: {chr(letters[step])!r} is not a base or residue")

    symbols = request.symbols
    known: dict[str, Label] = {str(symbol).upper(): symbol for symbol in symbols}
    if symbols == (0, 1, 2, 3):
        known = {"A": 0, "C": 1, "G": 2, "T": 3, "U": 3}
    elif len(known) < len(symbols):
        raise HMMError(f"{name} is FASTA, which is read in either case, but the model's symbols tell cases apart")
    # Among amino acids, N is asparagine. E, F, I, L, P and Q name no base, and are a third of any protein.
    protein = counts[list(b"EFILPQ")].sum() > 0.05 * len(letters)
    missing = _GAPS + (_UNSURE_RESIDUES if protein else _UNSURE_BASES)
    labels = [known.get(letter, None if letter in missing else letter) for letter in map(chr, range(256))]
    return Data(name, "fasta", np.array(labels, dtype=object)[letters], lengths, place, sequence_names=names)


def _records(text: str, name: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The records' names, their letters end to end in upper case, and their lengths."""
    plain = re.sub(r"(?m)^;", "#", text) if ";" in text else text  # Comments of the original format.
    names: list[str] = []
    sequences = []
    try:
        for record in dnaio.FastaReader(io.BytesIO(plain.encode("ascii", "backslashreplace"))):
            names.append(next(iter(record.name.split()), f"record{len(names) + 1}"))
            sequences.append(record.sequence.encode().translate(None, b" \t").upper())
    except dnaio.FastaFormatError as error:
        raise HMMError(f"{name}, line {(error.line or 0) + 1}: a FASTA record must start with '>'") from None
    if not names:
        raise HMMError(f"{name} has no FASTA records")
    lengths = np.array([len(sequence) for sequence in sequences])
    if not lengths.all():
        headers = [n for n, line in enumerate(text.split("\n"), 1) if line.lstrip().startswith(">")]
        raise HMMError(f"{name}, line {headers[lengths.argmin()]}: record {shown(names[lengths.argmin()])} is empty")
    if not text.isascii():
        names = [re.sub(r"(\\[xuU][0-9a-f]+)+", lambda m: m[0].encode().decode("unicode_escape"), n) for n in names]
    return names, np.frombuffer(b"".join(sequences), np.uint8), lengths


def _line_of(text: str, step: int) -> int:
    lines = ("".join(line.split()) for line in text.split("\n"))
    sizes = [0 if line.startswith((">", "#", ";")) else len(line) for line in lines]
    return int(np.searchsorted(np.cumsum(sizes), step, side="right")) + 1
