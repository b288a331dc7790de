"""The referee on trial: correct implementations pass, and broken ones fail for the right reason."""

import functools
import re
import types
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import pytest

from hmmlab.referee import rounding
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.causes import FLOAT32, Trial, by_cause
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.judging import judge
from hmmlab.referee.submission import Functions
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import AGREES, FLOAT32_ONLY, NOT_JUDGED, TIED, WRONG
from submissions import in_jax, in_torch, log_space, loops, rescaled, scaled
from submissions.mutants import BROKEN, BROKEN_IN_FLOAT32, HARMLESS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
CASES = {case.name: case for case in catalogue(in_torch.FAMILIES)}
SLOW = "long-memory", "round-lengths", "many-sequences", "very-long", "long-and-wide"


@functools.cache
def truth(case):
    return Truth(case.model, case.data)


def edited(module, *edits, precision="float64"):
    source, copy = Path(module.__file__).read_text(), types.ModuleType("mutant")
    for old, new in edits:
        assert source.count(old) == 1
        source = source.replace(old, new)
    exec(re.sub(r"(?m)^(FLOAT = \w+\.)float64", rf"\1{precision}", source), vars(copy))
    return copy


def trials(module, wanted=lambda case: True):
    functions = Functions(module)
    contestant, (scope, *_) = Contestant(functions), functions.declaration().functions.values()
    return [
        Trial(case, truth(case), *contestant.trial(quantity, truth(case)))
        for case in CASES.values()
        if case.family in scope.families and getattr(scope, case.kind.needs, True) and wanted(case)
        for quantity in functions.quantities()
        if quantity in case.kind.quantities and not truth(case).doubt(quantity)
    ]


def faults(found):
    assert found
    return [(trial.case.name, trial.verdict) for trial in found if trial.verdict.failed]


def verdicts(found):
    return Counter((trial.verdict.verdict, trial.verdict.precision) for trial in found)


def with_the_ordinary(catcher):
    target = CASES.get(catcher) or CASES[f"categorical/{catcher}"]
    return target, lambda case: case is target or (case.family, case.kind.group) == (target.family, "ordinary")


def quick(case):
    return case.family == "categorical" and case.kind.group not in ("long", "wide")


@pytest.mark.parametrize("module", [log_space, scaled, loops, in_torch], ids=lambda module: module.__name__)
def test_correct_implementations_pass(module):
    found = trials(module, lambda case: module in (log_space, loops) or case.kind.name not in SLOW)
    assert verdicts(found).keys() <= {(AGREES, "float64"), (TIED, "float64")}


@pytest.mark.parametrize("module", [log_space, in_torch], ids=lambda module: module.__name__)
def test_correct_implementations_pass_in_float32_without_declaring_it(module):
    found = trials(edited(module, precision="float32"), lambda case: module is log_space or case.kind.name not in SLOW)
    counts = verdicts(found)
    assert faults(found) == [] and counts[AGREES, "float32"] > 0.85 * len(found)
    unjudged = {trial.case.kind.name for trial in found if trial.verdict.verdict == NOT_JUDGED}
    assert {"tiny-transitions", "offset", "small-units", "large-counts"} <= unjudged
    assert not unjudged & {"ordinary", "tiny-posteriors", "small-transitions", "modest-offset", "modest-units"}


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_correct_jax_passes(precision):
    """Each new shape is compiled, so these are the cases of few shapes."""
    shapes = {case.data.lengths.tobytes() for case in map(CASES.get, ["gaussian/ordinary", "gaussian/long"])}
    with jax.enable_x64(precision == "float64"):
        found = trials(in_jax, lambda case: case.data.lengths.tobytes() in shapes or case.kind.name == "fading-far")
    assert faults(found) == [] and verdicts(found)[AGREES, precision] > 60


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_edits_pass(name):
    found = trials(
        edited(log_space, HARMLESS[name]), lambda case: quick(case) or case.name == "categorical/many-states"
    )
    assert verdicts(found).keys() <= {(AGREES, "float64"), (TIED, "float64")}
    assert "tied state" not in name or (TIED, "float64") in verdicts(found)


@pytest.mark.parametrize("name", BROKEN)
def test_broken_edits_fail_with_their_cause(name):
    old, new, catcher, cause = BROKEN[name]
    (mutant := edited(log_space, (old, new))).PRECISION = "float64"
    target, wanted = with_the_ordinary(catcher)
    causes = [named for named, group in by_cause(trials(mutant, wanted)) if target in [one.case for one in group]]
    assert any(cause in named for named in causes), causes


@pytest.mark.parametrize("name", BROKEN_IN_FLOAT32)
def test_broken_edits_fail_in_float32(name):
    old, new, catcher = BROKEN_IN_FLOAT32[name]
    (mutant := edited(log_space, (old, new), precision="float32")).PRECISION = "float32"
    target, wanted = with_the_ordinary(catcher)
    assert target.name in dict(faults(trials(mutant, wanted)))


@pytest.mark.parametrize("name", ["transposed", "base 2", "filtered", "posterior decoding", "start not updated"])
def test_causes_are_found_in_float32_too(name):
    old, new, catcher, cause = BROKEN[name]
    groups = by_cause(trials(edited(log_space, (old, new), precision="float32"), with_the_ordinary(catcher)[1]))
    assert groups and all(cause in named for named, _ in groups)


def test_undeclared_code_that_hides_its_float32_is_told_just_that():
    single = edited(log_space, precision="float32")
    hidden = types.SimpleNamespace(
        log_likelihood=lambda model, x: float(single.log_likelihood(model, x)) * (1 + 1e-13), viterbi=single.viterbi
    )
    for module in hidden, types.SimpleNamespace(viterbi=single.viterbi):
        found = trials(module)
        assert [cause for cause, _ in by_cause(found)] == [FLOAT32]
        assert {verdict.verdict for _, verdict in faults(found)} == {FLOAT32_ONLY}


@pytest.mark.parametrize("name", ["last full block dropped", "1e-300 added", "posteriors clipped at 1e-13"])
def test_float32_does_not_excuse_code_that_is_otherwise_right_to_float64(name):
    old, new, catcher, _ = BROKEN[name]
    found = trials(edited(log_space, (old, new)), with_the_ordinary(catcher)[1])
    assert {verdict.verdict for _, verdict in faults(found)} == {WRONG}


def test_a_path_alone_is_not_excused_by_cases_that_float32_cannot_hold():
    mutant = edited(log_space, BROKEN["tiny moves raised in Viterbi"][:2])
    assert dict(faults(trials(types.SimpleNamespace(viterbi=mutant.viterbi), quick)))


def test_an_error_that_rounding_could_cause_but_is_large_is_neither_right_nor_wrong():
    long = truth(CASES["categorical/very-long"])
    blurred = [(1 - share) * long.posteriors + share / 2 for share in (1e-3, 0.5, np.nan)]
    found = [judge("posteriors", long, answer, rounding.FLOAT32).verdict for answer in blurred]
    assert found == [AGREES, NOT_JUDGED, WRONG]


def test_plain_rescaling_fails_only_where_a_state_falls_out_of_range():
    groups = by_cause(trials(rescaled))
    assert {trial.case.kind.group for _, failures in groups for trial in failures} == {"fading"}
    assert ["lost for good" in cause for cause, _ in groups] == [True]
