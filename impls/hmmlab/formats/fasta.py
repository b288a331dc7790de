"""FASTA: each record is a sequence of letters, in either case."""

import io
import re
from collections.abc import Callable

import dnaio
import numpy as np

from hmmlab.arrays import Array, Ints
from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, Request, has_suffix, shown
from hmmlab.model.checks import Label

_GAPS = "-.*?"
_UNSURE_BASES = "NRYKMSWBDHVX"
_UNSURE_RESIDUES = "XBZJ"
_IF_TEXT = "; if this is no FASTA, pass --format"


def read_fasta(text: str, name: str, request: Request) -> Data:
    names, letters, lengths = _records(text, name)
    ends = np.cumsum(lengths)

    def place(step: int) -> str:
        record = int(np.searchsorted(ends, step, side="right"))
        position = step - int(ends[record] - lengths[record]) + 1
        return f"line {_line_of(text, step)} (position {position} of {shown(names[record])})"

    data = residues(name, letters, lengths, place, request)
    data.sequence_names = names
    return data


def residues(name: str, letters: Array, lengths: Ints, place: Callable[[int], str], request: Request) -> Data:
    """`letters` holds the ASCII codes of all sequences in upper case. Gaps and ambiguity codes are missing."""
    counts = np.bincount(letters, minlength=256)
    if odd := [code for code in np.flatnonzero(counts) if not chr(code).isalpha() and chr(code) not in _GAPS]:
        step = int(np.isin(letters, odd).argmax())
        raise HMMError(f"{name}, {place(step)}: {chr(letters[step])!r} is not a base or residue{_IF_TEXT}")

    symbols = request.symbols
    known: dict[str, Label] = {str(symbol).upper(): symbol for symbol in symbols}
    if symbols == (0, 1, 2, 3):
        known = {"A": 0, "C": 1, "G": 2, "T": 3}
    elif len(known) < len(symbols):
        raise HMMError(f"{name} is FASTA, which is read in either case, but the model's symbols tell cases apart")
    protein = request.alphabet == "protein" if request.alphabet else _is_protein(name, counts, set(known))
    if not protein:  # U is RNA's spelling of T.
        base = known.get("T", known.get("U", "T" if counts[ord("T")] or known else "U"))
        known = {"T": base, "U": base} | known
    missing = _GAPS + (_UNSURE_RESIDUES if protein else _UNSURE_BASES)
    labels = [known.get(letter, None if letter in missing else letter) for letter in map(chr, range(256))]
    data = Data(name, "fasta", np.array(labels, dtype=object)[letters], lengths, place)
    data.unit = "amino acid" if protein else "base"
    return data


def _is_protein(name: str, counts: Ints, symbols: set[str]) -> bool:
    """Most letters may be either: N is any base, or asparagine. But DNA has few ambiguity codes, and no E or L."""
    ambiguous, foreign, total = (counts[list(codes)].sum() for codes in (b"RYKMSWBDHV", b"EFILPQ", range(65, 91)))
    if has_suffix(name, "faa|pep") or foreign > 0.05 * total or ambiguous + foreign > 0.3 * total:
        return True
    if symbols:
        return bool(symbols & set("RYKMSWDHVEFILPQ"))
    if ambiguous + foreign > 0.1 * total:
        raise HMMError(f"{name} may hold proteins, or DNA with many ambiguity codes; pass --alphabet protein or dna")
    return False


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
        raise HMMError(f"{name}, line {(error.line or 0) + 1}: a FASTA record must start with '>'{_IF_TEXT}") from None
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
