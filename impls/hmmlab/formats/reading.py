"""Open a file of data, tell its format and hand it to that format's reader."""

import json
import re
import sys
from pathlib import Path

from xopen import xopen

from hmmlab.errors import HMMError
from hmmlab.formats.data import Data, Request, has_suffix

FORMATS = ("table", "characters", "words", "fasta", "npy")
MAX_BYTES = 2 * 2**30

_PARQUET, _EXCEL = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    r"@.*\n[A-Za-z]+\n\+.*\n": "FASTQ; convert it to FASTA",
    r"LOCUS {3}|ID {3}.*;|CLUSTAL|# STOCKHOLM": "GenBank, EMBL or an alignment; convert it to FASTA",
    r"(.*\n){0,5}(fixed|variable)Step\s+chrom=": "a wiggle track; convert it to bedGraph",
    r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[[\s\[]*-?[\d.]+\s*,': "JSON; save it as CSV",
}
_FASTA = r"(\s*[;#].*\n)*\s*>|(.*\n){1,5}>.*\n[A-Za-z]{20}|(;.*\n)+[A-Za-z]{20}"


def read(path: str, request: Request) -> Data:
    """The observations in a file, or in standard input for "-"."""
    name, content = _name(path), _content(path)
    if request.format == "npy" or content.startswith(b"\x93NUMPY") or has_suffix(name, "npy"):
        from hmmlab.formats.npy import read_npy

        return read_npy(content, name, request)
    if content.startswith(_EXCEL) or (content.startswith(_PARQUET) and b"\0" in content[:4096]):
        from hmmlab.formats.columns import read_columns
        from hmmlab.formats.workbooks import read_excel, read_parquet

        read_file = read_excel if content.startswith(_EXCEL) else read_parquet
        return read_columns(read_file(content, name, request), request)
    text = _text(content, name, request.encoding)
    del content
    form = request.format or _format(text, name, request)
    if form == "table":
        from hmmlab.formats.columns import read_columns
        from hmmlab.formats.table import read_table

        return read_columns(read_table(text, name, request), request)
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


def standard_input() -> int:
    """Its file descriptor."""
    if sys.stdin is None:
        raise HMMError("standard input is closed; name a file")
    return sys.stdin.fileno()


def _name(path: str) -> str:
    return "standard input" if path == "-" else path


def _content(path: str) -> bytes:
    name = _name(path)
    with open(standard_input() if path == "-" else path, "rb", closefd=path != "-") as file:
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
    if content.startswith(_EXCEL):
        raise HMMError(f"{name} is an Excel workbook or a zip archive; save it as text")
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
    if has_suffix(name, "csv|tsv|tab|bed|bedgraph|bg|bdg"):
        return "table"
    head = text[: 2**16]
    for pattern, advice in _OTHER_FORMATS.items():
        if re.match(pattern, head):
            raise HMMError(f"{name} is {advice}")
    if has_suffix(name, "fa|fasta|fna|faa|ffn|fas") or (re.match(_FASTA, head) and ">" not in request.symbols):
        return "fasta"
    if _names_columns(request) or request.kind(0) == "numbers" or (request.n_columns or 1) > 1:
        return "table"
    if request.delimiter or request.decimal or request.header_line is not None:
        return "table"
    from hmmlab.formats.dialect import looks_like_table

    return "table" if looks_like_table(text, name, request) else "text"


def _names_columns(request: Request) -> bool:
    return bool(request.columns or request.sequence_column or request.state_column)
