"""The tagger: its decoder against the engines, its span rules, its files and its accuracy on public data."""

import itertools
import json
import pickle
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.formats.corpus_layout import read_corpus
from hmmlab.tagging.scores import compare_tags
from hmmlab.tagging.spans import marks_spans, spans


def sentences(*texts):
    return [[tuple(token.rsplit("/", 1)) for token in text.split()] for text in texts]


def random_corpus(seed, n_tags=4):
    """Tags depend on the word before, so that splitting states by word pays."""
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abAé字1"), rng.integers(1, 5))) for _ in range(12)]
    tag_after = rng.integers(n_tags, size=len(words))
    drawn = [rng.integers(len(words), size=rng.integers(1, 9)) for _ in range(80)]
    return [[(words[n], f"T{tag_after[before]}") for before, n in zip(np.roll(row, 1), row)] for row in drawn]


@pytest.fixture(scope="module")
def tagger():
    return hl.Tagger.train(random_corpus(0))


def test_an_unknown_word_gets_the_tag_that_its_neighbours_call_for():
    assert hl.Tagger.train(sentences("red/ADJ fox/N runs/V")).tag(["red", "yak", "runs"]) == ["ADJ", "N", "V"]


@pytest.mark.parametrize(
    ("stems", "endings"),
    [
        ("kal mor tiv sun pel dor", ("ing", "ness")),
        ("бел крас нов стар мал жив", ("еть", "ость")),
        ("东 西 南 北 中 新", "化省"),
    ],
)
def test_endings_are_learned_in_any_script(stems, endings):
    *seen, new = stems.split()
    trained = hl.Tagger.train([[(stem + ending, tag)] for stem in seen for ending, tag in zip(endings, "VN")])
    assert trained.tag_all([[new + ending] for ending in endings]) == [["V"], ["N"]]


def test_other_spellings_of_a_known_word_are_that_word():
    trained = hl.Tagger.train(sentences("n't/P", "café/C", "AB/L", *[f"word{n}/N" for n in range(20)]) * 3)
    words = ["n\u2019t", unicodedata.normalize("NFD", "café"), "\uff21\uff22"]
    assert trained.tag_all([word] for word in words) == [["P"], ["C"], ["L"]]


@given(st.integers(0, 10**6), st.lists(st.text("abAé字1", max_size=4), min_size=1, max_size=12), st.booleans())
def test_tags_are_an_optimal_path_of_the_model(seed, new, split):
    corpus = random_corpus(seed)
    trained = hl.Tagger.train(corpus, split=split)
    model, words = trained.model, [word for word, _ in corpus[0]] + new
    possible = np.isfinite(model.emissions.log_density(model.emissions.encode_words(words)))
    tag_of = np.array([name.split()[0] for name in model.states])
    path = [np.flatnonzero(row & (tag_of == tag)).item() for row, tag in zip(possible, trained.tag(words))]
    best = hl.viterbi(model, words, backend="textbook").log_prob
    assert hl.score_path(model, words, path).log_joint == pytest.approx(best, rel=1e-12)


def test_the_random_corpora_do_split_states(tagger):
    assert tagger.model.n_states > len(tagger.tags)


def test_posteriors_sum_over_all_paths():
    trained = hl.Tagger.train(random_corpus(1, 3), split=False)
    words, expected = ["a", "new", "字"], np.zeros((3, 3))
    for path in itertools.product(range(3), repeat=3):
        expected[range(3), path] += np.exp(hl.score_path(trained.model, words, list(path)).log_joint)
    np.testing.assert_allclose(trained.posteriors(words), expected / expected[0].sum(), rtol=1e-10)


def test_a_corpus_is_tagged_like_its_sentences(tagger):
    words = [[], *([word for word, _ in sentence] for sentence in random_corpus(2) * 14), []]
    assert tagger.tag_all(words) == [tagger.tag(iter(sentence)) for sentence in words]


SCHEMES = {
    "IOB2": (["B-P I-P O B-L", "O B-L I-L I-L B-P"], r"(O |B-P (I-P )*|B-L (I-L )*)+"),
    "BIOES": (["B-P E-P O S-L", "O B-L I-L E-L S-P"], r"(O |S-. |B-P E-P |B-L (I-L )*E-L )+"),
    "BMES": (["B E S", "S B M E B E"], r"(S |B (M )*E )+"),
}


@pytest.mark.parametrize("scheme", SCHEMES)
@given(data=st.data())
def test_span_tags_are_always_valid(scheme, data):
    """Each word has one tag in training, so words in a random order pull hard towards invalid sequences."""
    runs, valid = SCHEMES[scheme]
    trained = hl.Tagger.train([[(tag.lower(), tag) for tag in run.split()] for run in runs] * 30)
    words = data.draw(st.lists(st.sampled_from([*map(str.lower, trained.tags), "new"]), min_size=1, max_size=9))
    assert re.fullmatch(valid, " ".join(trained.tag(words)) + " ")


def test_iob1_keeps_its_own_rules():
    trained = hl.Tagger.train(sentences("Ann/I-P saw/O Bo/I-P Cy/B-P", "Bo/I-P ran/O") * 3)
    assert trained.tag(["Bo", "saw", "Ann"]) == ["I-P", "O", "I-P"]


def test_parts_of_speech_are_not_taken_for_span_tags():
    assert not marks_spans(["B", "E", "S", "V", "I"])


def test_a_sentence_that_no_valid_tags_fit_is_named():
    with pytest.raises(hl.ImpossibleSequenceError, match="sequence 1"):
        hl.Tagger.train(sentences("a/B b/E")).tag_all([["a", "b"], ["a"]])


def test_scores():
    assert spans(["I-P", "I-P", "B-P", "I-L", "O", "S-L"]) == [(0, 2, "P"), (2, 3, "P"), (3, 4, "L"), (5, 6, "L")]
    gold = sentences("a/B-P b/I-P c/O d/B-L", "e/O")
    scores = compare_tags(gold, [["B-P", "O", "O", "B-L"], ["B-L"]], {"a", "b"})
    assert (scores.accuracy, scores.known_accuracy, scores.unknown_accuracy) == pytest.approx((3 / 5, 1 / 2, 2 / 3))
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((1 / 3, 1 / 2, 2 / 5))


def test_saving_and_pickling_keep_the_model(tagger, tmp_path):
    tagger.save(tmp_path / "tagger.json")
    words = ["a", "unseen", "字é", "A1"]
    for copy in (hl.Tagger.load(tmp_path / "tagger.json"), pickle.loads(pickle.dumps(tagger))):
        assert copy.tag(words) == tagger.tag(words)
        assert hl.log_likelihood(copy.model, words) == hl.log_likelihood(tagger.model, words)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "hmmlab-model"}, "not an hmmlab-tagger"),
        ({"moves": [[1]]}, "damaged"),
        ({"words": {"a": {"none": 1}}}, "damaged"),
        ({"words": {"a": {"T0": -5}}}, "damaged"),
        ({"forms": {"a": [1.0]}}, "damaged"),
        ({"splits": [["T0"]]}, "damaged"),
    ],
)
def test_other_versions_and_damaged_files_are_refused(tagger, tmp_path, change, message):
    tagger.save(path := tmp_path / "tagger.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(hl.HMMError, match=message):
        hl.Tagger.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tagger: tagger.tag("a b"), "split text"),
        (lambda tagger: tagger.tag(["a", None]), "step 1.*not a word"),
        (lambda tagger: tagger.tag_all([["a"], ["a", 3]]), "sequence 1.*step 1"),
        (lambda tagger: hl.Tagger.train([]), "no words"),
        (lambda tagger: hl.Tagger.train([("a", "N"), ("b", "V")]), "list of .word, tag. pairs"),
        (lambda tagger: hl.Tagger.train([[("a", str(n)) for n in range(2001)]]), "limit is 2000"),
    ],
)
def test_bad_input(tagger, call, message):
    with pytest.raises(hl.HMMError, match=message):
        call(tagger)


@pytest.mark.parametrize(
    ("name", "measure", "least"),
    [("ewt/en_ewt-ud-{}.conllu", "accuracy", 0.935), ("chinese/zh_gsdsimp-ud-{}.iob2", "f1", 0.60)],
)
def test_public_data(data_file, name, measure, least):
    def read(split):
        corpus = read_corpus(str(data_file(name.format(split))))
        return list(map(zip, corpus.column(corpus.word_column(), "word"), corpus.column(corpus.tag_column(), "tag")))

    assert getattr(hl.Tagger.train(read("train")).evaluate(read("test")), measure) >= least


def test_a_suffix_for_gender_marks_no_span():
    sentence = np.array([("le", "DET"), ("chat", "NOUN-M"), ("dort", "V")])
    tagger = hl.Tagger.train([sentence])
    assert tagger.model.transitions.all() and tagger.evaluate([sentence]).f1 is None
