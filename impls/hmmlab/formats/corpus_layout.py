"""Tell how a corpus is laid out: as CoNLL-U, one word a line with its tags beside it, word/TAG or plain sentences."""

import itertools
import re
from collections.abc import Collection, Iterator

from hmmlab.errors import HMMError
from hmmlab.formats.corpus import SAMPLE, TAG_NAMES, WORD_NAMES, Corpus
from hmmlab.formats.data import has_suffix, shown
from hmmlab.formats.reading import read_file_text

_COMMENT = re.compile(r"#( [^\t]*=|\s*(sent_id|text|new(doc|par))\b)|-DOCSTART-")
_EXTRA_NODE = re.compile(r"\d+[-.]\d+")
"""In files derived from CoNLL-U, a token of several words or an empty node: neither has a tag of its own."""
TITLE_LINES = 6


def read_corpus(path: str, encoding: str | None = None, *, tags: Collection[str] = (), form: str = "") -> Corpus:
    """`tags` are those of a tagger that is to be applied, so that the file need have none.

    `form` is "columns", or "text" for one sentence a line.
    """
    name, text = "standard input" if path == "-" else path, read_file_text(path, encoding)
    lines = text.split("\n")
    body = list(itertools.islice((line for line in lines if line.strip() and line[0] != "#"), SAMPLE)) or lines
    marks = "\t;, " if not tags or has_suffix(name, "csv") else "\t "
    separator = next((mark for mark in marks if 2 * sum(mark in line.strip(" ") for line in body) > len(body)), "\t")
    corpus = Corpus(name, lines, separator)
    rows = [corpus.cells(line) for line in body]
    width = sorted(map(len, rows))[len(rows) // 2]
    corpus.numbered = width >= (2 if tags else 3) and _numbered(rows)
    corpus.header_line, corpus.header = _header(corpus)
    ten_columns = width == 10 and not corpus.header and 2 * sum(row[0][:1].isdecimal() for row in rows) > len(rows)
    if form != "text" and (ten_columns or has_suffix(name, "conllup?") or "# global.columns = " in text[:4096]):
        from hmmlab.formats.treebank import read_treebank

        corpus = read_treebank(name, text)
    elif not form and (joint := _joint(body, tags)):
        corpus = _by_sentence(name, lines, joint)
    elif form == "text" or (tags and not form and _is_prose(corpus, body, tags)):
        corpus = _by_sentence(name, lines)
    else:
        _gather(corpus, _word_lines(corpus))
    if not corpus.sentences:
        raise HMMError(f"{name} holds no words")
    return corpus


def _joint(body: list[str], tags: Collection[str]) -> str:
    """The mark in word/TAG, word_TAG or word|TAG, if that is how most tokens are written."""
    tokens = [token for line in body[:200] for token in line.split() if token not in "[]"]
    for mark in "/_|":
        pairs = (token.rpartition(mark) for token in tokens)
        joined = sum(
            bool(word and (tag in tags if tags else tag)) and not re.search(r".[,;]\D", word) for word, _, tag in pairs
        )
        if joined > 0.7 * len(tokens):
            return mark
    return ""


def _by_sentence(name: str, lines: list[str], joint: str = "") -> Corpus:
    """A file with a sentence on each line. `joint` stands between a word and its tag."""
    corpus = Corpus(name, [], "\t", layout="word/TAG" if joint else "text")
    listed = joint and all(len(line.split()) < 2 for line in lines[:SAMPLE])  # Then blank lines end sentences.
    for n, line in enumerate(lines, 1):
        if joint and re.match(r"# |=+\s*$", line):
            corpus.left_out.append(n)
            continue
        tokens = [token for token in line.split() if not (joint and token in "[]")]  # Brackets mark Penn's chunks.
        if joint and (bare := [token for token in tokens if not all(token.rpartition(joint))]):
            raise HMMError(f"{name}, line {n}: {shown(bare[0])} is not of the form word{joint}TAG, as the others are")
        corpus.lines += ["\t".join(token.rsplit(joint, 1)) for token in tokens] if joint else tokens
        if corpus.lines[-1:] not in ([], [""]) and not (listed and tokens):
            corpus.lines.append("")
    corpus.lines = corpus.lines[:-1] if corpus.lines[-1:] == [""] else corpus.lines
    _gather(corpus, (n if line else None for n, line in enumerate(corpus.lines)))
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


def _header(corpus: Corpus) -> tuple[int | None, list[str]]:
    for n, line in enumerate(corpus.lines[:TITLE_LINES]):
        names = [cell.strip().lower() for cell in corpus.cells(line)]
        named = WORD_NAMES & set(names) and (TAG_NAMES & set(names) or names[0] == "id" or names[0].startswith("sent"))
        if named and line[0] != "#" and not names[0].isdecimal():
            return n, names
    return None, []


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


def _gather(corpus: Corpus, lines: Iterator[int | None]) -> None:
    """`lines` holds the index of each line with a word, and None where a sentence ends."""
    groups = itertools.groupby(lines, lambda n: n is None)
    corpus.sentences = [[n for n in run if n is not None] for between, run in groups if not between]
    taken = {corpus.header_line, *itertools.chain.from_iterable(corpus.sentences)}
    blank = " \t" + corpus.separator
    corpus.left_out += [n + 1 for n, line in enumerate(corpus.lines) if n not in taken and line.strip(blank)]
