"""The scoreboard accuses a peer only of what a script without hmmlab shows."""

import argparse
import os
import re
import sys
from functools import cache
from importlib.util import find_spec

import pytest

import agreement
import hmmlab as hl
import reproduce
from harness import Page
from hmmlab.formats.rows import read_rows
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.kinds import KINDS
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab.referee.verdicts import FAILED, RAISED, WRONG, Verdict
from scoreboard import defects, page, r_packages

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # Compiling is nearly all of dynamax's time here.

SCRIPTS = defects.scripts(defects.RULES)
ROWS = read_rows(defects.FOLDER.parent / "rows.jsonl")[1:]


@cache
def installed(name):
    """The backend, or a skip with the reason."""
    if name not in r_packages.PACKAGES:
        if not find_spec(library := name.partition("-")[0]):
            pytest.skip(f"{library} is not installed")
        return name
    try:
        return r_packages.command(name)
    except hl.MissingBackendError as error:
        pytest.skip(str(error))


@cache
def truth(name):
    (case,) = [case for case in catalogue(name.partition("/")[0]) if case.name == name]
    return Truth(case.model, case.data)


def status(source, name, folder):
    """Python runs in this process, since importing a peer anew takes seconds."""
    if name in r_packages.PACKAGES:
        (folder / "script.R").write_text(source, encoding="utf-8")
        return [defects.MENDED, defects.STILL_FAILS].index(defects.outcome("script.R", folder)["outcome"])
    with pytest.raises(SystemExit) as ended:
        exec(source, {})
    return ended.value.code


@pytest.fixture(autouse=True)
def precision_restored():
    """The scripts set it for the whole process."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_default_dtype(torch.float32)
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_enable_x64", False)


def test_each_script_belongs_to_a_rule():
    assert sorted(SCRIPTS) == sorted(path.name for path in defects.FOLDER.iterdir() if path.is_file())


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_defect_script_needs_the_peer_alone(script):
    assert not re.search(r"hmmlab|patch|setattr|:::|\._[a-z]", (defects.FOLDER / script).read_text(encoding="utf-8"))
    assert all(defects.described(script))


@pytest.mark.parametrize(
    ("script", "got"),
    [
        ("hmmlearn_unvisited_state.py", "transmat_ rows must sum to 1"),
        ("pomegranate_one_step.py", "cannot reshape"),
    ],
)
def test_a_defect_script_fails_as_described(script, got, capsys):
    name = installed(script.partition("_")[0])
    assert status((defects.FOLDER / script).read_text(encoding="utf-8"), name, None) == 1
    assert got in capsys.readouterr().out.partition("got: ")[2]


def test_a_defect_script_in_r_fails_as_described():
    installed("HiddenMarkov")
    row = defects.outcome("HiddenMarkov_viterbi_zero.R")
    assert (row["outcome"], row["got"].strip()) == (defects.STILL_FAILS, "Problems With Underflow")


def test_a_crash_is_not_taken_for_the_defect(tmp_path):
    (tmp_path / "crash.py").write_text("import nothing_of_this_name")
    assert defects.outcome("crash.py", tmp_path)["outcome"] == defects.BROKEN


@pytest.mark.parametrize(
    ("name", "quantity"),
    [
        ("hmmlearn-scaling", "log-likelihood"),
        ("pomegranate", "posteriors"),
        ("dynamax", "log-likelihood"),
        ("HiddenMarkov", "em"),
    ],
)
def test_a_reproduction_fails_where_the_peer_does(name, quantity, tmp_path):
    installed(name)
    for case, expected in ("poisson/fading", 1), ("poisson/ordinary", 0):
        source = reproduce.script(name, truth(case), quantity, case)
        assert "hmmlab" not in source
        assert status(source, name, tmp_path) == expected


@pytest.mark.parametrize("package", r_packages.PACKAGES)
def test_a_peer_in_r_is_right_on_an_ordinary_case(package):
    contestant, ordinary = Contestant(installed(package)), truth("gaussian/ordinary")
    assert [contestant.trial(quantity, ordinary)[0].verdict for quantity in QUANTITIES] == ["agrees"] * 4


@pytest.mark.parametrize(
    ("backend", "case", "quantity", "verdict"),
    [
        ("hmmlearn-scaling", "gaussian/outlier", "posteriors", Verdict(RAISED, detail="KeyError: 'posteriors'")),
        ("pomegranate", "gaussian-mixture/ordinary", "em", Verdict(WRONG, 1e-3)),
        ("hmmlearn", "gaussian/modest-offset", "em", Verdict(WRONG, 1e-3)),
        ("dynamax", "gaussian/ordinary", "posteriors", Verdict(WRONG, 1e-3)),
    ],
)
def test_no_rule_explains_a_fault_of_an_adapter(backend, case, quantity, verdict):
    failure = Verdict(**vars(verdict) | {"backend": backend, "quantity": quantity})
    assert defects.explanation(failure, truth(case)) is None


def test_without_r_its_peers_are_skipped_and_the_page_says_how_to_install_them(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(page, "scoreboard", lambda *arguments: None)  # The figures take seconds.
    monkeypatch.setattr(page, "by_case", lambda *arguments: None)
    tasks = list(agreement.tasks(argparse.Namespace(quick=True)))
    assert len(dict(tasks)) == len(KINDS) + 2
    shown = Page(tmp_path, "png")
    page.draw([*tasks[0][1](), *(row for row in ROWS if row.get("backend") == "native")], shown)
    assert "`depmixS4` was skipped" in (text := "\n".join(shown.parts))
    assert "conda-forge r-hiddenmarkov r-jsonlite" in text


def test_every_published_failure_is_a_peers_and_explained():
    failures = [row for row in ROWS if row.get("verdict") in FAILED]
    assert failures
    assert [row for row in failures if row["defect"] not in [*SCRIPTS, *defects.LESSER]] == []
