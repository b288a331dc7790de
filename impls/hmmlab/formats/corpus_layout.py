"""Read CoNLL-U, one word a line with its tags beside it, or one sentence a line."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from hmmlab.errors import HMMError
from hmmlab.formats.corpus import CONLLU, SAMPLE, TAG_NAMES, WORD_NAMES, Corpus
from hmmlab.formats.reading import read_file_text

_COMMENT = re.compile(r"#( [^\t]*=|\s*(sent_id|text|new(doc|par))\b)|-DOCSTART-")
_EXTRA_NODE = re.compile(r"\d+[-.]\d+")
"""In CoNLL-U, a token of several words or an empty node: neither has a tag of its own."""
TITLE_LINES = 6


def read_corpus(path: str, encoding: str | None = None, *, tags: Collection[str] = (), form: str = "") -> Corpus:
    """`tags` are those of a tagger that is to be applied, so that the file need have none.

    `form` is "columns", or "text" for one sentence a line.
    """
    name, lines = "standard input" if path == "-" else path, read_file_text(path, encoding).split("\n")
    body = list(itertools.islice((line for line in lines if line.strip() and line[0] != "#"), SAMPLE)) or lines
    marks = "\t;, " if not tags or ".csv" in name.lower() else "\t "
    separator = next((mark for mark in marks if 2 * sum(mark in line.strip(" ") for line in body) > len(body)), "\t")
    corpus = Corpus(name, lines, separator)
    if form == "text" or (tags and not form and _is_prose(corpus, body, tags)):
        corpus = Corpus(
            name, [word for line in lines if line.split() for word in (*line.split(), "")][:-1], "\t", prose=True
        )
        corpus.sentences = _runs(n if word else None for n, word in enumerate(corpus.lines))
        return corpus
    _find_layout(corpus, body, least_width=2 if tags else 3)
    corpus.sentences = _runs(_word_lines(corpus))
    if not corpus.sentences:
        raise HMMError(f"{name} holds no words")
    return corpus


def _is_prose(corpus: Corpus, body: list[str], tags: Collection[str]) -> bool:
    """Spaces part a word from its tags only if the tagger knows those tags."""
    if corpus.separator == " ":
        rows = [line.split() for line in body]
        return not _numbered(rows) and 2 * sum(any(cell in tags for cell in row[1:]) for row in rows) <= len(rows)
    return (
        corpus.separator == "\t"
        and not any("\t" in line for line in body)
        and any(len(line.split()) > 2 for line in body)
    )


def _numbered(rows: list[list[str]]) -> bool:
    firsts = [int(row[0]) for row in rows if row[0].strip().isdecimal() and len(row[0]) < 10]
    counted = sum(now in (before + 1, 0, 1) for before, now in zip([0, *firsts], firsts))
    return 2 * counted > len(rows)


def _find_layout(corpus: Corpus, body: list[str], least_width: int) -> None:
    rows = [corpus.cells(line) for line in body]
    width = sorted(map(len, rows))[len(rows) // 2]
    corpus.numbered = width >= least_width and _numbered(rows)
    for n, line in enumerate(corpus.lines[:TITLE_LINES]):
        names = [cell.strip().lower() for cell in corpus.cells(line)]
        named = WORD_NAMES & set(names) and (TAG_NAMES & set(names) or names[0] == "id" or names[0].startswith("sent"))
        if named and line[0] != "#" and not names[0].isdecimal():
            corpus.header, corpus.header_line = names, n
            return
    if corpus.numbered and (width == len(CONLLU) or ".conllu" in corpus.name.lower()):
        corpus.header = list(CONLLU)
        if corpus.separator != "\t":
            raise HMMError(f"{corpus.name} looks like CoNLL-U, but its columns are not separated by tabs")


def _word_lines(corpus: Corpus) -> Iterator[int | None]:
    """The index of each line that holds a word, and None where a sentence ends."""
    first = 0 if corpus.header_line is None else corpus.header_line + 1
    label = next((n for n, name in enumerate(corpus.header) if name.startswith("sent")), None)
    place, sentence, blank = -1, "", " \t" + corpus.separator
    for n, line in enumerate(corpus.lines[first:], first):
        if not line.strip(blank):
            if label is None:
                yield None
        elif line[0] not in "#-" or not _is_note(corpus, line):
            if label is not None:
                if (named := "".join(corpus.cells(line)[label : label + 1]) or sentence) != sentence:
                    yield None
                sentence = named
            elif corpus.numbered:  # Numbers that start again end a sentence, even with no blank line.
                number = corpus.cells(line)[0].strip()
                if not number.isdecimal() or len(number) > 9:
                    if _EXTRA_NODE.fullmatch(number):
                        continue
                    raise HMMError(f"{corpus.name}, line {n + 1}: {number[:40]!r} is not a word's number")
                if int(number) <= place:
                    yield None
                place = int(number)
            yield n


def _is_note(corpus: Corpus, line: str) -> bool:
    """A number sign may also be a word, which has only its tags after it."""
    if _COMMENT.match(line) or (line[0] == "#" and corpus.numbered):
        return True
    return line.startswith("# ") and (corpus.separator not in line or len(line.split()) > 4)


def _runs(lines: Iterable[int | None]) -> list[list[int]]:
    groups = itertools.groupby(lines, lambda n: n is None)
    return [[n for n in run if n is not None] for between, run in groups if not between]
