"""Saving and loading models."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl

WEATHER = hl.HMM(
    [0.6, 0.4],
    [[0.7, 0.2], [0.3, 0.6]],
    hl.Categorical([[0.5, 0.25, 0.25], [0.1, 0.2, 0.7]], ["sèche", 1, "1"]),
    states=["晴", "rain"],
    end=[0.1, 0.1],
)
finite = st.floats(allow_nan=False, allow_infinity=False)
positive = st.floats(0, allow_infinity=False, exclude_min=True)
names = st.text(st.characters(), max_size=1) | st.sampled_from(['"\\\n', "\udc80x", "null"]) | st.integers()


@pytest.fixture
def path(tmp_path):
    hl.save(WEATHER, tmp_path / "model.json")
    return tmp_path / "model.json"


def assert_same(one, other):
    assert one.states == other.states
    assert getattr(one.emissions, "symbols", None) == getattr(other.emissions, "symbols", None)
    assert {k: v.tobytes() for k, v in one.parameters().items()} == {
        k: v.tobytes() for k, v in other.parameters().items()
    }


@given(
    st.tuples(finite, finite), st.tuples(positive, positive), st.floats(0, 1), st.sets(names, min_size=2, max_size=2)
)
def test_every_bit_and_name_comes_back(path, means, variances, p, states):
    typed = [[0.33, 0.66], [p, 1 - p]]
    model = hl.HMM([p, 1 - p], typed, hl.Gaussian(means, variances), sorted(states, key=repr))
    hl.save(model, path)
    assert_same(hl.load(path), model)


def test_the_file_is_plain_json_with_a_row_on_each_line(path):
    text = path.read_text(encoding="utf-8")
    assert '["晴", "rain"]' in text and "\n    [0.7, 0.2],\n" in text
    assert list(json.loads(text).items())[:2] == [("format", "hmmlab-model"), ("version", 2)]
    assert_same(hl.load(path), WEATHER)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_loads(path, encoding):
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert_same(hl.load(path), WEATHER)


def test_a_ready_table_and_settings_come_back(path):
    for emissions in hl.Precomputed(1), hl.Multinomial([[0.5, 0.5]], 7), hl.Gaussian([[0, 1]], [2], spherical=True):
        hl.save(hl.HMM([1], [[1]], emissions), path)
        loaded = hl.load(path).emissions
        assert type(loaded) is type(emissions)
        assert all(getattr(loaded, name) == getattr(emissions, name) for name in emissions.setting_names)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 2', '"version": 3', "format version 3, but this hmmlab reads version 2"),
        ("hmmlab-model", "other", "not an hmmlab-model file"),
        ("[0.6, 0.4]", "[0.6, 0.4,]", r"not JSON \(.*line 6"),
        ("[0.6, 0.4]", "[0.6, 0.3]", "start sums to 0.9"),
        ("[0.6, 0.4]", "[0.6, NaN]", r"start\[1\] is nan"),
        ("[0.6, 0.4]", "[0.6, 1" + "0" * 400 + "]", "start must be"),
        ('"start"', '"begin"', "missing .* 'start'"),
        ('"end"', '"start"', "'start' is given twice"),
        ('"symbols"', '"alphabet"', "the categorical family .* 'alphabet'"),
        ('"categorical"', '"gamma"', "'gamma' is not one of .* import its class"),
        ('"categorical"', '["gamma"]', "is not one of"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_file_is_named_with_the_cause(path, old, new, cause):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(hl.HMMError, match=f"model.json.*{cause}"):
        hl.load(path)


@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"\x80\x04\x95", b"[" * 100_000], ids=len)
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(hl.HMMError, match="is not an hmmlab-model file"):
        hl.load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fill_disk(self, target):
        raise OSError("no space left")

    monkeypatch.setattr(Path, "replace", fill_disk)
    with pytest.raises(OSError, match="no space"):
        hl.save(hl.HMM([1], [[1]], hl.Poisson([2])), path)
    assert os.listdir(path.parent) == ["model.json"]
    assert_same(hl.load(path), WEATHER)


def test_only_a_model_that_would_load_again_is_saved(path):
    class Shifted(hl.Poisson):
        pass

    with pytest.raises(hl.HMMError, match="Shifted cannot be saved"):
        hl.save(hl.HMM([1], [[1]], Shifted([2])), path)
    with pytest.raises(hl.HMMError, match=r"\.model"):
        hl.save(hl.baum_welch(WEATHER, np.array([1, 1]), max_iter=1), path)
    assert_same(hl.load(path), WEATHER)
