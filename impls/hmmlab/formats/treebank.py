"""CoNLL-U and CoNLL-U Plus, whose sentences, columns and tokens the `conllu` package finds."""

import io
import operator

import conllu
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_id_value

from hmmlab.errors import HMMError
from hmmlab.formats.corpus import Corpus


def read_treebank(name: str, text: str) -> Corpus:
    """Multiword tokens and empty nodes are left out, since neither has a tag of its own."""
    corpus = Corpus(name, text.split("\n"), "\t", layout="CoNLL-U")
    numbers = [n for n, line in enumerate(corpus.lines) if line.strip()[:1] not in ("", "#")]
    done = 0
    try:
        # Parsing the other fields too would double the time, and tags are wanted as they are spelled.
        for sentence in conllu.parse_incr(io.StringIO(text), fields=["id"], field_parsers={"id": operator.getitem}):
            declared = list(sentence.default_fields or ())
            fields = list(DEFAULT_FIELDS) if declared == ["id"] else declared
            if done and fields != corpus.header:
                raise HMMError(f"{name}, line {numbers[done] + 1}: global.columns changes within the file")
            corpus.header, fresh = fields, True
            for token, n in zip(sentence, numbers[done : done + len(sentence)]):
                if (width := corpus.lines[n].strip().count("\t") + 1) != len(fields):
                    raise HMMError(f"{name}, line {n + 1}: there are {width} columns between tabs, not {len(fields)}")
                if not (place := token.get("id", "0")).isdecimal() and parse_id_value(place):
                    corpus.left_out.append(n + 1)
                elif fresh or place == "1":  # Numbers that start again end a sentence, even with no blank line.
                    corpus.sentences.append([n])
                    fresh = False
                else:
                    corpus.sentences[-1].append(n)
            done += len(sentence)
    except ParseException as error:
        raise HMMError(f"{name}: the sentence at line {numbers[done] + 1} is not CoNLL-U ({error})") from None
    return corpus
