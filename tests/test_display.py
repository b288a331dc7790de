"""Models and results in a terminal and in a notebook."""

import numpy as np

import hmmlab as hl


def words(value):
    return [line.split() for line in repr(value).splitlines() if line.strip("- ")]


def test_a_model_prints_its_parameters_by_state():
    emissions = hl.Product([hl.Gaussian([1e9, 1e9 + 6], [1, 2]), hl.Categorical([[0.3, 0.7], [1, 0]], ["007", " "])])
    assert words(hl.HMM([1, 0], [[0.6, 0.4], [0, 0.9]], emissions, ["calm", "wild"], [0, 0.1])) == [
        ["HMM", "with", "2", "states"],
        ["state", "start", "end", "to", "calm", "to", "wild"],
        ["calm", "1", "0", "0.6", "0.4"],
        ["wild", "0", "0.1", "0", "0.9"],
        ["Product", "emissions"],
        ["state", "means", "variances"],
        ["calm", "1000000000", "1"],
        ["wild", "1000000006", "2"],
        ["Product", "probs"],
        ["state", "007", "\N{OPEN BOX}"],
        ["calm", "0.3", "0.7"],
        ["wild", "1", "0"],
    ]


def test_a_large_model_fits_on_a_page():
    text = repr(hl.HMM(np.eye(300)[0], np.eye(300)[::-1], hl.Gaussian(np.zeros((300, 50)), np.ones((300, 50)))))
    assert len(text.splitlines()) < 80
    assert max(map(len, text.splitlines())) < 100
    assert all(part in text for part in ("300 states (the first 20 states)", "299 (1)", "42 more"))


def test_names_stay_text():
    model = hl.HMM([1], [[1]], hl.Categorical([[0.5, 0.5]], ["$a$", "\x1b[2J\n"]), ["<b>"])
    assert r"\x1b[2J\n" in repr(model)
    assert "&lt;b&gt;" in (page := model._repr_html_())
    assert "<b>" not in page
    assert "$a$" not in page


def test_a_path_takes_one_line():
    model = hl.HMM([1, 0], [[0.5, 0.5], [0, 1]], hl.Categorical(np.eye(2)), ["a", "b"])
    assert repr(hl.viterbi(model, [0, 1, 1])) == "Path(a b b, log_prob=-0.6931471806)"
    assert repr(hl.viterbi(model, [0] + [1] * 999)) == "Path(a*1 b*999 (1000 steps in 2 runs), log_prob=-0.6931471806)"
