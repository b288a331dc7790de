"""The referee on trial: correct implementations pass, and broken ones fail for the right reason."""

import functools
import types
from pathlib import Path

import pytest

from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.causes import Trial, by_cause
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.submission import Functions
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import TIED
from submissions import log_space, loops, rescaled, scaled
from submissions.mutants import BROKEN, HARMLESS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CASES = {case.name: case for case in catalogue(log_space.FAMILIES)}


@functools.cache
def truth(case):
    return Truth(case.model, case.data)


def edited(old, new):
    source, module = Path(log_space.__file__).read_text(), types.ModuleType("mutant")
    assert source.count(old) == 1
    exec(source.replace(old, new), vars(module))
    return module


def trials(module, wanted=lambda case: True):
    functions = Functions(module)
    return [
        Trial(case, truth(case), *Contestant(functions).trial(quantity, truth(case)))
        for case in CASES.values()
        if wanted(case) and (module.__name__ == "mutant" or module is log_space or plain(case))
        for quantity in functions.quantities()
        if quantity in case.kind.quantities and not truth(case).doubt(quantity)
    ]


def plain(case):
    return case.family == "categorical" and not case.kind.needs


def faults(found):
    assert found
    return [(trial.case.name, trial.verdict) for trial in found if not trial.verdict.right]


@pytest.mark.parametrize("module", [log_space, scaled, loops], ids=lambda module: module.__name__)
def test_correct_implementations_pass(module):
    assert faults(trials(module)) == []


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_edits_pass(name):
    found = trials(edited(*HARMLESS[name]), lambda case: case.family == "categorical" and case.kind.group != "long")
    assert faults(found) == []
    assert "tied state" not in name or TIED in {trial.verdict.verdict for trial in found}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_edits_fail_with_their_cause(name):
    old, new, catcher, cause = BROKEN[name]
    target = CASES.get(catcher) or CASES[f"categorical/{catcher}"]
    found = trials(edited(old, new), lambda c: c is target or (c.family, c.kind.group) == (target.family, "ordinary"))
    causes = [named for named, failures in by_cause(found) if target in [trial.case for trial in failures]]
    assert any(cause in named for named in causes), causes


def test_plain_rescaling_fails_only_where_a_state_falls_out_of_range():
    groups = by_cause(trials(rescaled))
    assert {trial.case.kind.group for _, failures in groups for trial in failures} == {"fading"}
    assert ["lost for good" in cause for cause, _ in groups] == [True]
