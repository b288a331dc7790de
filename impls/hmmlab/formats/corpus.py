"""A file of sentences with one word a line, and its columns."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from hmmlab.errors import HMMError
from hmmlab.formats.data import counted, has_suffix, line_ranges
from hmmlab.formats.spelling import clean, inert, unescaped

WORD_NAMES = {"word", "words", "token", "tokens", "form", "text"}
TAG_NAMES = {"tag", "tags", "label", "labels", "pos", "upos", "xpos", "ner"}
SAMPLE = 2000

_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


@dataclass
class Corpus:
    name: str
    lines: list[str]
    """The file's lines or, if it has a sentence on each, a line for each word."""
    separator: str
    header: list[str] = field(default_factory=list)
    """The columns' names in lower case, if they have any."""
    layout: Literal["CoNLL-U", "columns", "word/TAG", "text"] = "columns"
    header_line: int | None = None
    numbered: bool = False
    sentences: list[list[int]] = field(default_factory=list)
    """The indices of each sentence's lines."""
    left_out: list[int] = field(default_factory=list)
    """The numbers of the file's lines that hold something, but no word."""

    @property
    def is_spreadsheet(self) -> bool:
        tabular = self.separator in ",;" or self.header_line is not None or has_suffix(self.name, "csv|tsv")
        return tabular and self.layout == "columns"

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            return re.split("[ \t]+", line.strip(" \t"))
        if self.separator != "\t":
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True)) or [""]
        if '"' not in line or self.layout != "columns":
            return line.split("\t")
        return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in line.split("\t")]

    def sample(self) -> list[list[str]]:
        numbers = itertools.islice(itertools.chain.from_iterable(self.sentences), SAMPLE)
        return [[cell.strip() for cell in self.cells(self.lines[n])] for n in numbers]

    def find(self, column: str) -> int:
        """The index of a column that a user gave by name or by number from 1."""
        if column.lower() in self.header:
            return self.header.index(column.lower())
        if column.isdecimal() and int(column) > 0:
            return int(column) - 1
        names = f" or one of {', '.join(self.header)}" if self.header else ""
        raise HMMError(f"{self.name} has no column {column!r}; give a number from 1{names}")

    def word_column(self) -> int:
        return next((n for n, name in enumerate(self.header) if name in WORD_NAMES), int(self.numbered))

    def tag_column(self, tags: Collection[str] = ()) -> int | None:
        """The first column that holds `tags` if they are given, else the usual one."""
        rows, word = self.sample(), self.word_column()
        if tags:
            hits = Counter(n for row in rows for n, cell in enumerate(row) if cell in tags and n != word)
            best = max(sorted(hits), key=hits.__getitem__, default=None)
            return best if best is not None and 2 * hits[best] > len(rows) else None
        if self.layout == "CoNLL-U":
            others = [n for n, name in enumerate(self.header) if name not in ("id", "form", "lemma")]
            return self.header.index("upos") if "upos" in self.header else others[0] if len(others) == 1 else None
        if named := [n for n, name in enumerate(self.header) if name in TAG_NAMES]:
            return named[-1]
        last = Counter(max(n for n, cell in enumerate(row) if cell or not n) for row in rows).most_common(1)[0][0]
        return word + 1 if self.numbered else max(last, word + 1)

    def column(self, index: int, what: str) -> list[list[str]]:
        """The column's cells, by sentence."""
        width = Counter(map(len, self.sample())).most_common(1)[0][0] if self.separator == " " else None
        blank = "_" if self.layout == "CoNLL-U" and self.header[index : index + 1] in (["upos"], ["xpos"]) else ""
        escaped = self.is_spreadsheet

        def cell(n: int) -> str:
            cells = self.cells(self.lines[n])
            if width and len(cells) != width:
                raise HMMError(f"{self.name}, line {n + 1}: there are {len(cells)} columns, not {width}")
            text = cells[index].strip(" ") if index < len(cells) else ""
            if not text or text == blank:
                raise HMMError(f"{self.name}, line {n + 1}: there is no {what} in column {index + 1}")
            text = unescaped(text) if escaped else text
            return text if what == "word" else clean(text)

        return [[cell(n) for n in sentence] for sentence in self.sentences]

    def described(self, **columns: int) -> str:
        """What was read and left out. The keywords say what each column was taken for."""
        words, sentences = counted(sum(map(len, self.sentences)), "word"), counted(len(self.sentences), "sentence")
        read = f"{words} in {sentences}, read as {self.layout}"
        for what, n in columns.items() if self.layout in ("CoNLL-U", "columns") else ():
            read += f", {what} from column {repr(self.header[n]) if n < len(self.header) else n + 1}"
        if self.left_out and self.layout == "CoNLL-U":
            return f"{self.name}: {read}; left out {len(self.left_out):,} of its tokens, multiword or empty"
        return f"{self.name}: {read}" + (f"; left out {line_ranges(self.left_out)}" if self.left_out else "")

    def with_tags(self, tags: list[list[str]], index: int | None, out: str = "") -> str:
        """The file with `tags` in the column `index`, or in a new last column. `out` is the name that it will have."""
        lines, placed = self.lines.copy(), dict(zip(itertools.chain(*self.sentences), itertools.chain(*tags)))
        placed |= {} if self.header_line is None else {self.header_line: "predicted"}
        as_table = self.is_spreadsheet or has_suffix(out, "csv|tsv")
        for n, tag in placed.items():
            if index is not None:
                cells = lines[n].split(self.separator)
                lines[n] = self.separator.join([*cells[:index], tag, *cells[index + 1 :]])
            elif not as_table:
                lines[n] += self.separator + tag
        if not as_table:
            return "\n".join(lines) + "\n\n"
        mark = "," if has_suffix(out, "csv") and self.separator != ";" else self.separator
        mark = "\t" if has_suffix(out, "tsv") else mark
        table = io.StringIO()
        writer = csv.writer(table, delimiter=mark, lineterminator="\n")
        for n, line in enumerate([*lines, ""]):
            added = [placed[n]] if index is None and n in placed else []
            cells = [inert(cell) for cell in (*self.cells(line), *added)] if line.strip() else []
            if mark in ",;":
                writer.writerow(cells)
            else:  # Between tabs or spaces, a quotation mark is a word like any other.
                table.write(mark.join(cells) + "\n")
        return table.getvalue()
