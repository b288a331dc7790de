"""A file of sentences with one word a line, and its columns."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from hmmlab.errors import HMMError

CONLLU = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
WORD_NAMES = {"word", "words", "token", "tokens", "form", "text"}
TAG_NAMES = {"tag", "tags", "label", "labels", "pos", "upos", "xpos", "ner"}
SAMPLE = 2000

_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


@dataclass
class Corpus:
    name: str
    lines: list[str]
    separator: str
    header: list[str] = field(default_factory=list)
    """The columns' names in lower case, if they have any."""
    header_line: int | None = None
    numbered: bool = False
    prose: bool = False
    """The file had a sentence a line, and `lines` holds its words."""
    sentences: list[list[int]] = field(default_factory=list)
    """The indices of each sentence's lines."""

    @property
    def conllu(self) -> bool:
        return tuple(self.header) == CONLLU and self.header_line is None

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            return re.split("[ \t]+", line.strip(" \t"))
        if self.separator != "\t":
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True)) or [""]
        if '"' not in line or self.conllu or self.prose:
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
        if self.conllu:
            return CONLLU.index("upos")
        if named := [n for n, name in enumerate(self.header) if name in TAG_NAMES]:
            return named[-1]
        last = Counter(max(n for n, cell in enumerate(row) if cell or not n) for row in rows).most_common(1)[0][0]
        return word + 1 if self.numbered else max(last, word + 1)

    def column(self, index: int, what: str) -> list[list[str]]:
        """The column's cells, by sentence."""
        width = Counter(map(len, self.sample())).most_common(1)[0][0]
        blank = "_" if self.conllu and CONLLU[index : index + 1] in (("upos",), ("xpos",)) else ""
        fixed = len(CONLLU) if self.conllu else width if self.separator == " " else None
        padding = "\t " if self.conllu else ""

        def cell(n: int) -> str:
            cells = self.cells(self.lines[n].rstrip(padding))
            if fixed and len(cells) != fixed:
                raise HMMError(f"{self.name}, line {n + 1}: there are {len(cells)} columns, not {fixed}")
            text = cells[index].strip(" ") if index < len(cells) else ""
            if not text or text == blank:
                raise HMMError(f"{self.name}, line {n + 1}: there is no {what} in column {index + 1}")
            return text if what == "word" else text.strip()

        return [[cell(n) for n in sentence] for sentence in self.sentences]

    def with_tags(self, tags: list[list[str]], index: int | None) -> str:
        """The file with `tags` in the column `index`, or in a new last column."""
        lines, placed = self.lines.copy(), dict(zip(itertools.chain(*self.sentences), itertools.chain(*tags)))
        for n, tag in (placed if self.header_line is None else placed | {self.header_line: "predicted"}).items():
            if index is not None:
                cells = lines[n].split(self.separator)
                lines[n] = self.separator.join([*cells[:index], tag, *cells[index + 1 :]])
            else:
                quote = self.separator in ",;" and (self.separator in tag or '"' in tag)
                lines[n] += self.separator + ('"' + tag.replace('"', '""') + '"' if quote else tag)
        return "\n".join(lines) + "\n\n"
