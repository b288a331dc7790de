"""`hmmlab check`, and the catalogue as another project's tests."""

import json
import runpy
import types
import unittest
from pathlib import Path

import pytest

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.testing import examinations
from submissions import loops, rescaled

FOLDER = Path(loops.__file__).parent


@pytest.fixture
def check(tmp_path, capsys):
    def run(source, *options):
        (tmp_path / "mine.py").write_text(source, encoding="utf-8")
        status = main(["check", str(tmp_path / "mine.py"), "--out", str(tmp_path / "out"), *options])
        return status, *capsys.readouterr()

    return run


def test_a_right_file_passes_though_it_prints_and_imports_its_neighbour(check, tmp_path):
    """The neighbour has the name of an installed package, as a checkout of it would."""
    (tmp_path / "nltk.py").write_bytes((FOLDER / "loops.py").read_bytes())
    source = "\ufefffrom nltk import viterbi\r\nprint('hello')\r\nposterior = 1\r\nassert __name__ != '__main__'\r\n"
    status, out, _ = check(source)
    assert status == 0 and "passes all" in out and "hello" not in out
    assert "not defined (is it posterior?)" in out


def test_a_fault_gets_a_cause_and_a_script_that_fails_until_it_is_mended(check, tmp_path):
    right = (FOLDER / "loops.py").read_text().replace("def viterbi", "def unused")
    status, out, _ = check(right.replace("model.transitions", "model.transitions.T"), "--json")
    (finding,) = json.loads(out)["findings"]
    assert status == 1 and "transposed" in finding["cause"] and finding["smallest"]["step"] == 1

    def rerun():
        script = Path(finding["script"])
        script.write_text(script.read_text().replace("timeout=30", "timeout=None"))
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(script)
        return stop.value.code

    assert rerun() == 1
    (tmp_path / "mine.py").write_text(right)
    assert rerun() == 0


def test_a_hang_and_an_exit_fail_and_the_other_functions_are_still_judged(check, few_cases):
    source = (
        "import sys, time, hmmlab as hl\n"
        "def log_likelihood(model, x): time.sleep(600)\n"
        "def posteriors(model, x): sys.exit(0)\n"
        "def viterbi(model, x): return hl.viterbi(model, x, backend='textbook').states\n"
    )
    status, out, _ = check(source, "--json", "--timeout", "0.5")
    verdicts = {(row["quantity"], row["verdict"]) for row in json.loads(out)["rows"]}
    assert status == 1
    assert {("log-likelihood", "timed out"), ("posteriors", "raised"), ("viterbi", "agrees")} <= verdicts


@pytest.fixture
def few_cases(monkeypatch):
    some = [case for case in catalogue("categorical") if case.kind.group in ("ordinary", "small")]
    monkeypatch.setattr("hmmlab.referee.declaration.catalogue", lambda *families, **scope: some)
    monkeypatch.setattr("hmmlab.referee.checking.SHRINK_SECONDS", 0.3)


def test_a_first_call_may_compile(check, few_cases):
    source = (FOLDER / "loops.py").read_text() + (
        "import functools, time\n"
        "compiled, ready = functools.cache(time.sleep), viterbi\n"
        "def viterbi(model, x): return compiled(2) or ready(model, x)\n"
    )
    assert check(source, "--timeout", "1")[0] == 0


def test_a_batch_that_ignores_its_mask_fails_beside_a_right_single_form(check, few_cases):
    source = (FOLDER / "arrays.py").read_text().replace("np.where((t < lengths)[:, None], stepped, alpha)", "stepped")
    status, out, _ = check(source, "--json")
    failed = {row["function"] for row in json.loads(out)["rows"] if row["verdict"] != "agrees"}
    assert (status, failed) == (1, {"log_likelihoods"})


@pytest.mark.parametrize(
    ("ending", "status", "outcome"),
    [
        ("", 0, "checks in float32"),
        (" + np.float64(1e-9)", 1, "is right to float32 and no further"),
        (" + np.float64(1e-9)\nPRECISION = 'float32'", 0, "checks in float32"),
        ("\nPRECISION = 'float64'", 1, "checks in float64"),
    ],
)
def test_the_last_line_names_the_precision(check, few_cases, ending, status, outcome):
    source = (
        "import numpy as np, hmmlab as hl\n"
        "def log_likelihood(model, x): return np.float32(hl.log_likelihood(model, x, backend='textbook'))"
    )
    given, out, _ = check(source + ending)
    assert given == status and outcome in out.splitlines()[-1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def loglikelihood(model, x): ...", "is loglikelihood meant to be log_likelihood?"),
        ("\nimport absent_library", "ModuleNotFoundError at line 2"),
        ("FAMILIES = ['normal']\ndef viterbi(model, x): ...", "families must be some of"),
    ],
)
def test_a_file_that_cannot_be_checked_gets_one_line(check, source, message):
    status, out, err = check(source)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_examinations_follow_what_is_declared():
    def names(**declared):
        return set(map(repr, examinations(types.SimpleNamespace(viterbi=loops.viterbi, **declared))))

    more = names(FAMILIES=["categorical", "poisson"], END_PROBABILITIES=True, MISSING_VALUES=True) - names()
    assert {"viterbi/poisson/ordinary", "viterbi/categorical/ending", "viterbi/categorical/missing-steps"} <= more
    assert "viterbi/categorical/ordinary" in names() and "viterbi/categorical/impossible" not in names()


def test_examinations_pass_fail_and_skip():
    found = {repr(one): one for one in examinations(rescaled) + examinations("exhaustive", families="poisson")}
    found["log_likelihood/categorical/ordinary"]()
    with pytest.raises(AssertionError, match=r"(?s)wrong: from step.*model = hl.HMM"):
        found["log_likelihood/categorical/fading"]()
    with pytest.raises(unittest.SkipTest, match="exhaustive would sum"):
        found["viterbi/poisson/long"]()


def test_the_documented_backend_is_found_through_its_entry_point(tmp_path, monkeypatch):
    page = (FOLDER.parents[1] / "docs" / "backends.md").read_text(encoding="utf-8")
    (tmp_path / "mylib_backend.py").write_text(page.split("# file: mylib_backend.py")[1].split("```")[0])
    (record := tmp_path / "mylib-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: mylib\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[hmmlab.backends]\nmylib = mylib_backend:BACKEND\na = mylib_backend:MyLib\nb = absent_library:BACKEND\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    case = examinations("mylib", families="categorical")[0].case
    result = hl.compare(case.model, case.data, backends="mylib", quantities="log-likelihood")
    assert result.agree and result.compared == ["textbook", "mylib"]
    for model, name, message in [
        (case.model, "a", "not an instance"),
        (case.model, "b", "absent"),
        (3, "mylib", "int"),
    ]:
        with pytest.raises(hl.HMMError, match=message):
            hl.compare(model, case.data, backends=name)
