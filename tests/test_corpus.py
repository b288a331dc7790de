"""`hmmlab tag`, and the files that it reads."""

import csv
import gzip
import json
from pathlib import Path

import pytest

from hmmlab.cli import main

PAIRS = [[("Zoë", "PROPN"), ("ca", "AUX"), ("n't", "PART"), ("#", "SYM")], [('"', "PUNCT"), ("1,5", "NUM")]]
WORDS, TAGS = ([[pair[n] for pair in sentence] for sentence in PAIRS] for n in (0, 1))


def laid_out(line, head="", gap="\n"):
    def quoted(word):
        return '"' + word.replace('"', '""') + '"'

    blocks = [
        "".join(
            line.format(s=s, n=n, word=word, cell=quoted(word), tag=tag) + "\n"
            for n, (word, tag) in enumerate(pairs, 1)
        )
        for s, pairs in enumerate(PAIRS, 1)
    ]
    return head + gap.join(blocks)


def conllu(tag="{tag}"):
    text = laid_out("{n}\t{word}\t_\t" + tag + "\t_" * 6, "# sent_id = 1\n# a remark\n")
    return text.replace("2\tca", "2-3\tcan't" + "\t_" * 8 + "\n2\tca").replace("4\t#", "3.1\tgo" + "\t_" * 8 + "\n4\t#")


TABS = laid_out("{word}\t{tag}")
PLUS = "# global.columns = {}\n"
FILES = {
    "plus.conllup": laid_out("{n}\t{tag}\t{word}\t*", PLUS.format("ID UPOS FORM PARSEME:MWE")).encode(),
    "own-column.txt": laid_out("{n}\t{word}\t{tag}", PLUS.format("ID FORM MY:TAG")).encode(),
    "slashes.txt": "".join(" ".join(map("/".join, pairs)) + "\n" for pairs in PAIRS).encode(),
    "underscores.txt": "".join("\t" + " ".join(map("_".join, pairs)) + "\n\n" for pairs in PAIRS).encode(),
    "a-pair-a-line.txt": laid_out("{word}/{tag}").encode(),
    "plain.tsv": TABS.encode(),
    "treebank.conllu": conllu().encode(),
    "windows.conllu": conllu().replace("\n", "\r\n").encode("utf-8-sig"),
    "excel.txt": TABS.encode("utf-16"),
    "packed.tsv.gz": gzip.compress(TABS.encode()),
    "blanks.tsv": (TABS.replace("\n\n", "\n \n\t\n") + "\n\n").encode(),
    "conll2003.txt": laid_out("{word} X Y {tag}", "-DOCSTART- -X- -X- O\n\n").encode(),
    "numbered.iob2": laid_out("{n}\t{word}\t{tag}\t-\t-", gap="").encode(),
    "titled.csv": laid_out("{s};{cell};{tag}", "My corpus\n\nSentence;WORD;Tag\n", gap="").encode(),
    "gap.csv": laid_out("{s},{tag},{cell}", "sentence,tag,word\n").replace("1,AUX", ",,\n1,AUX").encode(),
}


@pytest.fixture(autouse=True)
def tag(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds tagger.json, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main(["tag", *words]), *capfd.readouterr()

    Path("clean.tsv").write_text(TABS, encoding="utf-8")
    run("train", "clean.tsv", "--out", "tagger.json")
    return run


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_tagger_and_tags(tag, name):
    Path(name).write_bytes(FILES[name])
    assert tag("train", name, "--out", "other.json")[0] == 0
    assert Path("other.json").read_bytes() == Path("tagger.json").read_bytes()
    assert json.loads(tag("apply", "tagger.json", name, "--json")[1]) == {"words": WORDS, "tags": TAGS}
    scores = json.loads(tag("evaluate", "tagger.json", name, "--json")[1])
    assert (scores["words"], scores["accuracy"]) == (6, 1)


@pytest.mark.parametrize(
    ("given", "expected"),
    [(conllu("_"), conllu()), (laid_out("{word}"), TABS), ("\n".join(map(" ".join, WORDS)), TABS)],
    ids=["CoNLL-U", "a word a line", "a sentence a line"],
)
def test_apply_adds_tags_and_keeps_the_rest(tag, given, expected):
    Path("in.txt").write_text(given, encoding="utf-8")
    assert tag("apply", "tagger.json", "in.txt", "--out", "out.txt")[0] == 0
    assert Path("out.txt").read_text(encoding="utf-8") == expected + "\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\tN\nb\nc\tV\nd\tV\n", "line 2: there is no tag"),
        (conllu("_").encode(), "line 3: there is no tag"),
        (conllu().replace("AUX\t_", "AUX").encode(), "line 5: there are 9 columns"),
        (TABS.encode("cp1252"), "line 1: the text is not UTF-8"),
        ("".join(f"N\tword{n}\n" for n in range(40)).encode(), "give --word-column"),
        (b"\n", "is empty"),
        (b"a/N b/V c/N\nd/N e f/V\n", "line 2: 'e' is not of the form word/TAG"),
        (conllu().replace("3\tn't", "x\tn't").encode(), "is not CoNLL-U"),
    ],
)
def test_bad_files_get_one_line_and_no_output(tag, content, cause):
    Path("bad.txt").write_bytes(content)
    status, out, error = tag("train", "bad.txt", "--out", "other.json")
    assert (status, out, error.count("\n"), Path("other.json").exists()) == (2, "", 1, False)
    assert "bad.txt" in error
    assert cause in error


def test_columns_can_be_chosen(tag):
    Path("swapped.tsv").write_text(laid_out("{tag}\t{word}"), encoding="utf-8")
    tag("train", "swapped.tsv", "--word-column", "2", "--tag-column", "1", "--out", "other.json")
    assert Path("other.json").read_bytes() == Path("tagger.json").read_bytes()


@pytest.mark.parametrize("words", [("train", "clean.tsv"), ("apply", "tagger.json", "clean.tsv")])
def test_input_is_never_overwritten(tag, words):
    assert tag(*words, "--out", "clean.tsv")[0] == 2
    assert Path("clean.tsv").read_text(encoding="utf-8") == TABS


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
def test_a_word_is_no_formula_in_a_table_and_reads_back_as_it_was(tag, name):
    Path(name).write_text("sentence,word\n1,=2+2\n1,-1\n" if name == "in.csv" else "=2+2 -1 a,=b\n")
    assert tag("apply", "tagger.json", name, "--out", "out.csv")[0] == 0
    cells = {cell for row in csv.reader(Path("out.csv").read_text().splitlines()) for cell in row}
    assert ({"'=2+2", "-1"} <= cells, any(cell.startswith("=") for cell in cells)) == (True, False)
    assert json.loads(tag("apply", "tagger.json", "out.csv", "--json")[1])["words"][0][:2] == ["=2+2", "-1"]


def test_apply_fills_a_column_of_conllu_plus(tag):
    Path("in.txt").write_text(laid_out("{n}\t{word}\t_\tx", PLUS.format("ID FORM UPOS MY:NOTE")), encoding="utf-8")
    expected = laid_out("{n}\t{word}\t{tag}\tx", PLUS.format("ID FORM UPOS MY:NOTE"))
    assert tag("apply", "tagger.json", "in.txt")[1] == expected + "\n"


def test_each_action_says_what_it_read(tag):
    Path("x.conllu").write_bytes(FILES["treebank.conllu"])
    for words in (("train", "--out", "other.json"), ("apply", "tagger.json"), ("evaluate", "tagger.json")):
        line = tag(*words, "x.conllu")[2]
        assert line.startswith("x.conllu: 6 words in 2 sentences, read as CoNLL-U, words from column 'form'")
        assert (line.count("\n"), "left out 2 of its tokens" in line) == (1, True)


def test_quotation_marks_stay_bare_between_tabs(tag):
    assert tag("apply", "tagger.json", "clean.tsv")[1] == laid_out("{word}\t{tag}\t{tag}") + "\n"
