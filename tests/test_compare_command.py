"""`hmmlab compare`, as its user runs it."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.cli import main

FIGURES = ["errors", "states", "convergence", "runtime"]
REPORT = Path("hmmlab-report")
MODEL = hl.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], hl.Gaussian([0, 3], [1, 2]), states=["<b>low</b>", r"$\high$"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_peers(monkeypatch):
    monkeypatch.setattr("hmmlab_adapters.base.find_spec", lambda name: None)


@pytest.fixture
def run(capsys):
    def status_and_result(*words):
        return main(["compare", "--json", "--updates", "2", *words]), json.loads(capsys.readouterr().out)

    return status_and_result


def saved(model, x):
    hl.save(model, "model.json")
    np.save("x.npy", x)
    return "model.json", "x.npy"


def test_the_built_in_data_with_both_peers(run):
    pytest.importorskip("hmmlearn"), pytest.importorskip("pomegranate")
    status, result = run()
    assert (status, result["agree"], result["partial"]) == (0, True, False)
    assert result["compared"] == ["textbook", "native", "hmmlearn", "pomegranate"]
    assert [len(history) for history in result["histories"].values()] == [3] * 4
    assert [row["median"] > 0 for row in result["timings"]] == [True] * 16
    assert all((REPORT / f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in FIGURES)
    page = (REPORT / "report.html").read_text()
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"] * 4


def test_a_wrong_peer_fails_the_comparison_and_gets_a_script(run):
    pytest.importorskip("hmmlearn")
    model = hl.HMM([1, 0], [[0.9, 0.1], [0, 1]], hl.Gaussian([0, 10], [1, 1]))
    status, result = run(*saved(model, [0.0] + [20] * 6 + [-10] * 7), "--backend", "native,hmmlearn-scaling")
    assert (status, result["agree"]) == (1, False)
    assert result["log_likelihood"] == pytest.approx(-1564.2348261684174)
    assert {row["backend"] for row in result["rows"] if row["verdict"] == "wrong"} == {"hmmlearn-scaling"}
    assert "hmmlearn-scaling" in result["reproduction"]
    assert main(["compare", "--redraw"]) == 1


def test_without_peers_names_stay_text_and_the_rows_redraw(no_peers, capsys):
    assert main(["compare", *saved(MODEL, hl.sample(MODEL, 60, seed=0).observations), "--updates", "2"]) == 0
    text, page = capsys.readouterr().out, (REPORT / "report.html").read_text()
    assert "pip install hmmlearn" in text
    assert "In agreement with textbook: native.\n" in text
    assert "<b>" not in page
    Path("x.npy").unlink()
    for suffix, begins in {"svg": b"<?xml", "pdf": b"%PDF"}.items():
        assert main(["compare", "--redraw", "--figures", suffix]) == 0
        assert capsys.readouterr().out == text
        assert all((REPORT / f"{name}.{suffix}").read_bytes().startswith(begins) for name in FIGURES)


def test_a_missing_backend_that_was_asked_for_is_no_agreement(no_peers, run):
    status, result = run(*saved(MODEL, [0.1, 2, 3.5]), "--backend", "native,hmmlearn")
    assert (status, result["agree"], result["compared"]) == (1, False, ["exhaustive", "native"])


def test_a_table_alone_is_fitted_first(no_peers, run):
    y = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
    np.savetxt("y.csv", y, header="level", comments="")
    status, result = run("y.csv")
    assert (status, result["log_likelihood"]) == (0, pytest.approx(-150.9836, abs=5e-5))


def test_long_data_are_judged_in_part_and_the_summary_says_so(no_peers, run):
    x = hl.sample(MODEL, 50_000, seed=0).observations
    status, result = run(*saved(MODEL, x), "--steps", "300", "--em-steps", "12")
    assert (status, result["log_likelihood"]) == (0, pytest.approx(hl.log_likelihood(MODEL, x)))
    assert result["summary"].startswith("Only the first 300 of 50,000 steps")
    assert (result["partial"], result["steps_judged"], result["em_steps_judged"]) == (True, 300, 12)
    references = {(row["backend"], row["steps"]) for row in result["rows"] if row["verdict"] == "reference"}
    assert references == {("textbook", 300), ("exhaustive", 12)}


def test_a_model_alone_is_compared_on_its_own_sample(no_peers, run):
    emissions = hl.Product([MODEL.emissions, hl.Categorical([[0.9, 0.1], [0.3, 0.7]], ["yes", "no"])])
    hl.save(hl.HMM(MODEL.start, MODEL.transitions * 0.98, emissions, end=[0.02, 0.02]), "model.json")
    status, result = run("model.json", "--em-steps", "100")
    assert (status, result["steps"] >= 1000, result["sequences"] > 1) == (0, True, True)


def test_a_failure_that_does_not_come_again_is_still_reported(run, monkeypatch):
    native, offsets = hl.get_backend("native"), iter([1.0])
    right = native.log_likelihoods
    monkeypatch.setattr(native, "log_likelihoods", lambda *question: right(*question) + next(offsets, 0.0))
    status, result = run(*saved(MODEL, [0.1, 2, 3.5]), "--backend", "native")
    assert (status, result["agree"], result["reproduction"]) == (1, False, None)


def test_impossible_data(no_peers, run):
    status, result = run(*saved(hl.HMM([1, 0], np.eye(2), hl.Categorical(np.eye(2))), [0, 1, 0]))
    assert (status, result["log_likelihood"]) == (0, -np.inf)
    assert "the data have probability 0" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["model.json", "absent.npy"], "absent.npy"),
        (["x.npy", "model.json"], "x.npy"),
        (["model.json", "x.npy"], "inf"),
        (["--backend", "hmmlern"], "'hmmlern' is unknown"),
        (["--out", "x.npy"], "is a file"),
        (["--redraw"], "rows.jsonl"),
        (["--redraw", "model.json"], "takes no MODEL"),
        (["model.json", "--states", "3"], "--states"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(words, cause, capsys):
    saved(MODEL, [0, np.inf])
    assert main(["compare", *words]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), cause in err, REPORT.exists()) == ("", 1, True, False)
