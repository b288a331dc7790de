"""`hmmlab compare`, as its user runs it."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.cli.data import step_times
from hmmlab.formats.data import Request
from hmmlab.formats.reading import read
from hmmlab.formats.rows import read_rows

FIGURES = ["errors", "states", "convergence", "runtime"]
REPORT = Path("hmmlab-report")
MODEL = hl.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], hl.Gaussian([0, 3], [1, 2]), states=["<b>low</b>", r"$\high$"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hmmlab.referee.report.measuring.SHRINKING_SECONDS", 0.3)


@pytest.fixture
def no_peers(monkeypatch):
    monkeypatch.setattr("hmmlab_adapters.base.find_spec", lambda name: None)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("hmmlab.cli.compare.write_report", lambda *arguments: None)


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


def test_a_wrong_peer_fails_the_comparison_and_gets_a_script(run, request):
    pytest.importorskip("hmmlearn")
    model = hl.HMM([1, 0], [[0.9, 0.1], [0, 1]], hl.Gaussian([0, 10], [1, 1]))
    status, result = run(*saved(model, [0.0] + [20] * 6 + [-10] * 7), "--backend", "native,hmmlearn-scaling")
    assert (status, result["agree"]) == (1, False)
    assert result["log_likelihood"] == pytest.approx(-1564.2348261684174)
    assert {row["backend"] for row in result["rows"] if row["verdict"] == "wrong"} == {"hmmlearn-scaling"}
    assert "hmmlearn-scaling" in result["reproduction"]
    request.getfixturevalue("no_figures")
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


def test_a_table_alone_is_fitted_first(no_peers, no_figures, run):
    y = 6 * np.repeat([0, 1, 0, 1], 25) + np.random.default_rng(0).normal(size=100)
    np.savetxt("y.csv", y, header="level", comments="")
    status, result = run("y.csv")
    assert (status, result["log_likelihood"]) == (0, pytest.approx(-150.9836, abs=5e-5))


def test_data_that_are_judged_in_part_say_so(no_peers, run):
    x = hl.sample(MODEL, 5_000, seed=0).observations
    status, result = run(*saved(MODEL, x), "--steps", "300", "--em-steps", "12")
    assert (status, result["log_likelihood"]) == (0, pytest.approx(hl.log_likelihood(MODEL, x)))
    assert result["summary"].startswith("Only the first 300 of 5,000 steps")
    assert (result["partial"], result["steps_judged"], result["em_steps_judged"]) == (True, 300, 12)
    references = {(row["backend"], row["steps"]) for row in result["rows"] if row["verdict"] == "reference"}
    assert references == {("textbook", 300), ("exhaustive", 12)}


def test_em_on_part_of_the_data_is_partial_too(no_peers, no_figures, run):
    _, result = run(*saved(MODEL, hl.sample(MODEL, 90, seed=0).observations), "--em-steps", "50")
    assert (result["partial"], result["steps_judged"], result["em_steps_judged"]) == (True, 90, 50)
    assert result["summary"].startswith("EM was judged on only the first 50 of 90 steps.")


def test_an_outlier_at_the_end_of_long_data_is_judged(no_figures, run):
    pytest.importorskip("hmmlearn")
    x = hl.sample(MODEL, 200_100, seed=0).observations
    x[200_050] = 120
    status, result = run(*saved(MODEL, x), "--backend", "native,hmmlearn-scaling")
    assert (status, result["partial"], result["steps_judged"], result["em_steps_judged"]) == (1, False, *[200_100] * 2)
    failed = {(row["backend"], row["quantity"]) for row in result["rows"] if row["verdict"] in ("wrong", "raised")}
    assert failed == {("hmmlearn-scaling", quantity) for quantity in ("log-likelihood", "posteriors", "em")}


def test_on_long_data_textbook_runs_only_if_named_and_may_time_out(monkeypatch):
    monkeypatch.setattr("hmmlab.referee.comparing.DEFAULT_BACKENDS", ("native", "textbook"))
    x = hl.sample(MODEL, 200_000, seed=0).observations
    assert hl.compare(MODEL, x, updates=1).summary == "In agreement with logspace: native."
    result = hl.compare(MODEL, x, backends="textbook", quantities="posteriors", timeout=0.01)
    assert (result.agree, result.rows[-1].verdict) == (False, "timed out")


def test_slow_updates_share_one_time_limit():
    def em_step(model, sequences):
        time.sleep(0.3)
        return hl.baum_welch(model, sequences, max_iter=1, tol=None, backend="textbook").model

    result = hl.compare(MODEL, [0.1, 2.5, 3.2, -0.7] * 9, backends=em_step, quantities="em", updates=9, timeout=1)
    assert re.fullmatch(r"[2-5] of 9 updates; then its time limit of 1 s was used up", result.rows[-1].detail)


@pytest.mark.parametrize("n_states", [1, 2])
def test_em_starts_away_from_a_fitted_model_where_doing_nothing_is_wrong(no_peers, no_figures, run, n_states):
    x = hl.sample(MODEL, 300, seed=0).observations
    model = hl.baum_welch(hl.fit(x, n_states, "gaussian").model, x, max_iter=500, tol=None).model
    Path("idle, lazy.py").write_text('PRECISION = "float64"\ndef em_step(model, sequences): return model')
    status, result = run(*saved(model, x), "--backend", "native", "--backend", "idle, lazy.py")
    history = result["histories"]["native"]
    assert history[0] + 0.01 < history[-1] < result["log_likelihood"] + 1e-9
    assert (status, result["rows"][-1]["verdict"], result["timings"][-1]["median"] > 0) == (1, "wrong", True)
    assert "idle, lazy.py" in result["reproduction"]
    assert result["histories"]["idle, lazy.py"] == pytest.approx([history[0]] * 3)


def test_a_fitted_model_itself_is_updated_too(no_peers, no_figures, run, monkeypatch):
    x = hl.sample(MODEL, 100, seed=0).observations
    model, right = hl.baum_welch(MODEL, x, max_iter=50, tol=None).model, hl.Gaussian.updated

    def updated(self, statistics, rules):
        new = right(self, statistics, rules)
        return new.unchecked(means=new.means + 1e-4 * np.array_equal(self.means, model.emissions.means))

    monkeypatch.setattr(hl.Gaussian, "updated", updated)
    status, result = run(*saved(model, x))
    assert (status, "from the model itself, update 1: means" in result["notes"][0]) == (1, True)


def test_dated_rows_put_dates_on_the_axis_of_a_saved_or_a_fitted_model(no_peers, run):
    days = pd.date_range("2021-03-01", periods=60)
    pd.DataFrame({"Day": days, "y": hl.sample(MODEL, 60, seed=0).observations})[::-1].to_csv("y.csv", index=False)
    hl.save(MODEL, "model.json")
    for files in ["model.json", "y.csv"], ["y.csv"]:
        run(*files, "--figures", "svg")
        assert (np.array(read_rows(REPORT / "rows.jsonl")[-1]["dates"], "datetime64") == days).all()
        assert {"Apr", "Day"} <= set(re.findall(r"<!-- (\w+) -->", (REPORT / "states.svg").read_text()))


@pytest.mark.parametrize(
    ("form", "every"),
    [
        *((form, "D") for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%d %b %Y", "%b %d, %Y")),
        *((form, "7h") for form in ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%m/%d/%Y %I:%M %p")),
        *((form, "MS") for form in ("%Y-%m", "%b %Y")),
    ],
)
def test_dates_are_read_as_people_write_them(form, every):
    days = pd.date_range("2021-03-01", periods=60, freq=every)
    pd.DataFrame({"date": days.strftime(form), "y": np.sin(range(60))}).to_csv("y.csv", index=False)
    assert (step_times(read("y.csv", Request()))[0] == days).all()


def test_dates_that_rise_in_two_readings_are_not_guessed():
    Path("y.csv").write_text("date,y\n01/02/2024,0.3\n01/03/2024,0.1\n01/04/2024,0.7\n")
    assert step_times(read("y.csv", Request())) is None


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
