"""`hmmlab tag`."""

import argparse
import sys
from collections.abc import Collection
from dataclasses import asdict

from hmmlab.cli.output import add_json_option, check_outputs, output, print_json
from hmmlab.display import printable
from hmmlab.errors import HMMError, ObservationError
from hmmlab.formats.corpus import Corpus
from hmmlab.formats.corpus_layout import read_corpus
from hmmlab.formats.spelling import lookalikes
from hmmlab.tagging.tagger import Tagger

EXAMPLES = """examples:
  hmmlab tag train en_ewt-ud-train.conllu --out tagger.json
  hmmlab tag evaluate tagger.json en_ewt-ud-test.conllu
  echo "You hate green bananas" | hmmlab tag apply tagger.json"""
TAGGED = "CoNLL-U, word/TAG, or one word a line with its tag and a blank line after each sentence; - for standard input"
UNIVERSAL_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    summaries = {
        _train: "count a tagged corpus and save the tagger",
        _apply: "write the input with a tag for each word",
        _evaluate: "compare a tagger's tags with those of a corpus",
    }
    commands = [actions.add_parser(act.__name__[1:], help=text, description=text) for act, text in summaries.items()]
    train, apply, evaluate = commands
    train.add_argument("data", metavar="DATA", nargs="+", help=TAGGED)
    train.add_argument("--out", metavar="TAGGER", required=True, help="the JSON file to write")
    for command in (apply, evaluate):
        command.add_argument("tagger", metavar="TAGGER", help="a file from `hmmlab tag train`")
    words = "CoNLL-U, one word a line, or one sentence a line with spaces between words (default: standard input)"
    apply.add_argument("data", metavar="DATA", nargs="?", default="-", help=words)
    apply.add_argument("--format", choices=["columns", "text"], default="", help="one word, or one sentence, a line")
    apply.add_argument("--out", metavar="FILE", help="default: standard output")
    evaluate.add_argument("data", metavar="DATA", nargs="+", help=TAGGED)
    for command, action in zip(commands, summaries):
        tags = "of CoNLL-U, the column to fill" if command is apply else "a name such as xpos, or a number from 1"
        command.add_argument("--word-column", metavar="COLUMN", help="a name, or a number from 1")
        command.add_argument("--tag-column", metavar="COLUMN", help=tags)
        command.add_argument("--encoding", help="of the text (default: UTF-8, or UTF-16)")
        add_json_option(command)
        command.set_defaults(action=action)


def run(arguments: argparse.Namespace) -> int:
    print(printable(arguments.action(arguments)), file=sys.stderr)  # Each action returns what it read.
    return 0


def _train(arguments: argparse.Namespace) -> str:
    if arguments.out == "-":
        raise HMMError("--out must name a file")
    check_outputs([arguments.out], arguments.data)
    sentences, read = _tagged(arguments)
    tagger = Tagger.train(sentences)
    tagger.save(arguments.out)
    words, tags = sum(map(len, sentences)), tagger.tags
    if arguments.json:
        print_json({"sentences": len(sentences), "words": words, "tags": tags, "states": tagger.model.n_states})
    else:
        shown = " ".join(tags[:20]) + " ..." * (len(tags) > 20)
        print(f"{len(sentences)} sentences, {words} words, {len(tags)} tags: {shown}")
    return read


def _apply(arguments: argparse.Namespace) -> str:
    check_outputs([arguments.out], [arguments.tagger, arguments.data])
    if arguments.json and arguments.out:
        raise HMMError("--json prints to standard output, so it does not go with --out")
    tagger = Tagger.load(arguments.tagger)
    corpus = read_corpus(arguments.data, arguments.encoding, tags=tagger.tags, form=arguments.format)
    source, column = _word_column(corpus, arguments), _column_to_fill(corpus, arguments, tagger.tags)
    words = corpus.column(source, "word")
    try:
        tags = tagger.tag_all(words)
    except ObservationError as error:
        line = corpus.sentences[error.sequence][error.step] + 1
        place = f"sentence {error.sequence + 1}" if corpus.layout in ("text", "word/TAG") else f"line {line}"
        raise HMMError(f"{corpus.name}, {place}: {error.cause}") from None
    if arguments.json:
        print_json({"words": words, "tags": tags})
    else:
        with output(arguments.out) as file:
            file.write(corpus.with_tags(tags, column, arguments.out or "").encode())
    return corpus.described(words=source)


def _evaluate(arguments: argparse.Namespace) -> str:
    tagger = Tagger.load(arguments.tagger)
    sentences, read = _tagged(arguments, tagger.tags)
    scores = tagger.evaluate(sentences)
    if arguments.json:
        print_json(asdict(scores))
    else:
        print(scores)
    return read


def _word_column(corpus: Corpus, arguments: argparse.Namespace) -> int:
    if corpus.layout == "CoNLL-U":
        return corpus.find(arguments.word_column or "form")
    return corpus.find(arguments.word_column) if arguments.word_column else corpus.word_column()


def _tagged(arguments: argparse.Namespace, tags: Collection[str] = ()) -> tuple[list[list[tuple[str, str]]], str]:
    """The sentences of all files, and a line on how they were read."""
    sentences, reports = [], []
    for path in arguments.data:
        corpus = read_corpus(path, arguments.encoding, form="columns" if arguments.tag_column else "")
        source = _word_column(corpus, arguments)
        column = corpus.find(arguments.tag_column) if arguments.tag_column else corpus.tag_column(tags)
        if column is None:
            wanted = f"the tagger's tags, such as {min(tags)}" if tags else "universal tags"
            raise HMMError(f"{corpus.name} has no column with {wanted}; give --tag-column")
        words, labels = corpus.column(source, "word"), corpus.column(column, "tag")
        if not (arguments.word_column or corpus.header) and _variety(labels) > 2 * _variety(words) + 20:
            problem = f"column {column + 1} has far more different values than the words have, so it may not hold tags"
            raise HMMError(f"{corpus.name}: {problem}; give --word-column and --tag-column")
        sentences += [list(zip(*pair)) for pair in zip(words, labels)]
        reports.append(corpus.described(words=source, tags=column))
    reports += lookalikes(sorted({tag for sentence in sentences for _, tag in sentence}), "among the tags")
    return sentences, "; ".join(reports)


def _variety(sentences: list[list[str]]) -> int:
    return len({text for sentence in sentences for text in sentence})


def _column_to_fill(corpus: Corpus, arguments: argparse.Namespace, tags: Collection[str]) -> int | None:
    """CoNLL-U has the columns that it declares, and no more. Other files get a new one."""
    if corpus.layout != "CoNLL-U":
        if arguments.tag_column:
            raise HMMError(f"{corpus.name} is not CoNLL-U, so its tags go in a new column; leave out --tag-column")
        return None
    columns = {n: name for n, name in enumerate(corpus.header) if name not in ("id", "form")}
    if arguments.tag_column:
        if (column := corpus.find(arguments.tag_column)) not in columns:
            raise HMMError(f"--tag-column must be one of {', '.join(columns.values())}")
        return column
    if set(tags) <= set(UNIVERSAL_TAGS.split()) and "upos" in corpus.header:
        return corpus.find("upos")
    if (found := corpus.tag_column(tags)) in columns and columns[found] not in ("lemma", "head", "deps", "misc"):
        return found
    lines = [line for sentence in corpus.sentences for line in sentence]
    for n, name in columns.items():
        if (name == "xpos" or ":" in name) and all(corpus.cells(corpus.lines[line])[n] == "_" for line in lines):
            return n
    raise HMMError(f"{corpus.name} has no column that is free or holds such tags; give --tag-column to overwrite one")
