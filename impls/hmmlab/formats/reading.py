"""Open a file of data, tell its format and hand it to that format's reader."""

import json
import re
import sys
from pathlib import Path

from xopen import xopen

from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, Request

FORMATS = ("table", "characters", "words", "fasta", "npy")
MAX_BYTES = 2 * 2**30

_COMPRESSED = r"(\.(gz|bgz|bz2|xz|zst))?$"
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive, an Excel workbook or an .npz",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
}


def read(path: str, request: Request) -> Data:
    """The observations in a file, or in standard input for "-"."""
    name, content = _name(path), _content(path)
    if request.format == "npy" or content.startswith(b"\x93NUMPY") or _has_suffix(name, "npy"):
        from hmmlab.formats.npy import read_npy

        return read_npy(content, name, request)
    text = _text(content, name, request.encoding)
    del content
    form = request.format or _format(text, name, request)
    if form == "table":
        from hmmlab.formats.columns import read_columns

        return read_columns(text, name, request)
    if _names_columns(request):
        raise HMMError(f"{name} is read as {form}, which has no columns")
    if request.kind(0) == "numbers" or (request.n_columns or 1) > 1:
        raise HMMError(f"{name} is read as {form}, which holds symbols, but the model needs numbers")
    if form == "fasta":
        from hmmlab.formats.fasta import read_fasta

        return read_fasta(text, name, request)
    from hmmlab.formats.text import read_text

    return read_text(text, name, form, request)


def read_file_text(path: str, encoding: str | None = None) -> str:
    """The text of a file that may be compressed, or of standard input for "-"."""
    return _text(_content(path), _name(path), encoding)


def _name(path: str) -> str:
    return "standard input" if path == "-" else path


def _content(path: str) -> bytes:
    name = _name(path)
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        too_large = path != "-" and Path(path).stat().st_size > MAX_BYTES
        pieces: list[bytes] = []
        try:
            with xopen(file, "rb", threads=0) as stream:
                while not too_large and (piece := stream.read(2**24)):
                    pieces.append(piece)
                    too_large = sum(map(len, pieces)) > MAX_BYTES
        except Exception as error:  # Each decompressor has errors of its own.
            raise HMMError(f"{name} cannot be read: it is damaged or cut short ({error})") from None
    if too_large:
        raise HMMError(f"{name} holds more than {MAX_BYTES // 2**30} GiB, the limit for one file; split it")
    return b"".join(pieces)


def _text(content: bytes, name: str, encoding: str | None) -> str:
    """With line ends as "\\n", and no blank lines at the end."""
    for magic, what in _OTHER_FILES.items():
        if content.startswith(magic):
            raise HMMError(f"{name} is {what}; save it as CSV or .npy")
    try:
        text = content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        advice = "give its encoding, such as --encoding cp1252"
        raise HMMError(f"{name}, line {line}: the text is not {error.encoding.upper()}; {advice}") from None
    except LookupError:
        raise HMMError(f"--encoding {encoding} is not a known encoding of text") from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise HMMError(f"{name} is empty")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise HMMError(f"{name}, line {line}: there is a NUL byte, so this is not text")
    return text.rstrip("\n ")


def _format(text: str, name: str, request: Request) -> str:
    """One of FORMATS, or "text" where characters or words are still to be told apart."""
    if _has_suffix(name, "csv|tsv|tab"):
        return "table"
    if re.match(r"@.*\n[A-Za-z]+\n\+.*\n", text):
        raise HMMError(f"{name} is FASTQ; convert it to FASTA")
    if _has_suffix(name, "fa|fasta|fna|faa|ffn|fas") or re.match(r"\s*>.*\n\s*[A-Za-z*-]+ *(\n|$)", text):
        return "fasta"
    if _names_columns(request) or request.kind(0) == "numbers" or (request.n_columns or 1) > 1:
        return "table"
    if request.delimiter or request.decimal or request.header_line is not None:
        return "table"
    from hmmlab.formats.dialect import looks_like_table

    return "table" if looks_like_table(text, request) else "text"


def _names_columns(request: Request) -> bool:
    return bool(request.columns or request.sequence_column or request.state_column)


def _has_suffix(name: str, suffixes: str) -> bool:
    return re.search(rf"\.({suffixes}){_COMPRESSED}", name, re.IGNORECASE) is not None
