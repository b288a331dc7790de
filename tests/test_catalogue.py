"""The catalogue, its reference against 50-digit arithmetic, and the default engine on all of it."""

import functools

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.inference.asking import checked
from hmmlab.model.emissions.base import FAMILIES as CLASSES
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.judging import judge
from hmmlab.referee.kinds import KINDS
from hmmlab.referee.precise import reference_errors
from hmmlab.referee.reproduction import source
from hmmlab.referee.shrinking import shrink
from hmmlab.referee.truth import Truth

CASES = {case.name: case for case in catalogue()}


@functools.cache
def truth(name):
    return Truth(CASES[name].model, CASES[name].data)


def test_every_family_and_kind_has_cases():
    ours = {name for name, kind in CLASSES.items() if kind.__module__.startswith("hmmlab.")}
    assert {case.model.emissions.family for case in CASES.values()} == ours
    assert {case.kind.name for case in CASES.values()} == {kind.name for kind in KINDS}
    assert all(f"{family}/missing-steps" in CASES for family in FAMILIES)


def test_a_case_depends_on_its_name_and_the_seed_alone():
    def values(**options):
        return catalogue("poisson", **options)[0].data.values.tolist()

    assert CASES["poisson/ordinary"].data.values.tolist() == values(end=False) != values(seed=1)


@pytest.mark.parametrize("families", ["gausian", [], 3, [["categorical"]]])
def test_unknown_families_are_refused(families):
    with pytest.raises(hl.HMMError, match="families must be some of categorical"):
        catalogue(families)


@pytest.mark.parametrize("family", FAMILIES)
def test_native_is_right_on_every_case(family):
    verdicts = {
        (name, quantity): Contestant("native").trial(quantity, truth(name))[0]
        for name, case in CASES.items()
        for quantity in case.kind.quantities
        if case.family == family and not truth(name).doubt(quantity)
    }
    assert len(verdicts) > 70
    assert {key: verdict for key, verdict in verdicts.items() if not verdict.right} == {}


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_are_what_they_say(family):
    assert truth(f"{family}/many-states").path.tolist() == [259, 130, 256, 3, 258, 259]
    assert not truth(f"{family}/fading").path.any()
    assert truth(f"{family}/tiny-transitions").path[[0, -1]].tolist() == [1, 1]
    assert truth(f"{family}/unused-state").statistics.occupancy[1] == 0
    assert truth(f"{family}/long").scores[0] < -745
    for name, case in CASES.items():
        if case.family == family:
            assert truth(name).possible == (case.kind.quantities != ("log-likelihood",)), name


# The agreement experiment does this for every case; here each kind is taken once, and each family thrice.
QUICK = [
    name
    for name, case in CASES.items()
    if case.kind.group not in ("long", "wide")
    and (case.family in ("categorical", "gaussian") or case.kind.name in ("cycle", "offset", "missing-features"))
]


@pytest.mark.parametrize("name", QUICK)
def test_the_reference_takes_a_small_share_of_each_tolerance(name):
    assert max(error / tolerance for error, tolerance in reference_errors(truth(name)).values()) < 0.05


def test_the_check_of_the_reference_can_fail():
    case = CASES["categorical/ordinary"]
    wrong, other = Truth(case.model, case.data), Truth(CASES["categorical/same-shapes"].model, case.data)
    wrong.scores, wrong.posteriors, wrong.statistics = other.scores, other.posteriors, other.statistics
    wrong.path = other.path
    assert min(error / tolerance for error, tolerance in reference_errors(wrong).values()) > 1e6


@pytest.mark.parametrize("family", FAMILIES)
def test_one_float32_rounding_of_the_answer_is_noticed(family):
    right = truth(f"{family}/ragged")
    for quantity, answer in [("log-likelihood", right.scores), ("posteriors", right.posteriors)]:
        assert judge(quantity, right, answer).right
        assert judge(quantity, right, answer.astype(np.float32)).failed


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "precomputed"])
def test_emissions_that_were_not_updated_are_noticed(family):
    right = truth(f"{family}/ordinary")
    assert judge("em", right, (None, right.updated.unchecked(emissions=right.model.emissions))).failed


@pytest.mark.parametrize("family", FAMILIES)
def test_source_gives_the_same_numbers_back(family):
    for name in [name for name in CASES if name.startswith(f"{family}/") and CASES[name].kind.group != "wide"]:
        case, namespace = CASES[name], {"np": np, "hl": hl}
        exec(source(truth(name)), namespace)
        model = namespace["model"]
        np.testing.assert_equal(model.parameters(), case.model.parameters())
        np.testing.assert_array_equal(checked(model, namespace["x"]).values, case.data.values)


@pytest.mark.parametrize("family", ["categorical", "multivariate-gaussian-mixture", "product", "precomputed"])
def test_shrinking_reaches_the_least_input_that_shows_a_fault(family):
    class Faulty(hl.Backend):
        def log_likelihoods(self, model, data):
            return Truth(model, data).scores + (model.n_states > 1) * (data.lengths > 2)

    contestant, large = Contestant(Faulty()), truth(f"{family}/ending")
    small, verdict = shrink(contestant, large, contestant.trial("log-likelihood", large)[0], 60)
    assert (small.model.n_states, small.data.lengths.tolist(), verdict.step) == (2, [3], 2)
    assert len(source(small)) < len(source(large)) / 2
