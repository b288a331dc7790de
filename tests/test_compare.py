"""`hl.compare`: each verdict, what counts as agreement, and reproductions."""

import os
import pickle
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.errors import InvalidModelError
from hmmlab.referee.comparison import Comparison
from hmmlab.referee.submission import Functions
from hmmlab.referee.verdicts import Verdict
from submissions import rescaled

MODEL = hl.HMM([0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]))
X = hl.sample(MODEL, 40, seed=0).observations
TEXTBOOK = hl.get_backend("textbook")


def backend(**methods):
    return type("Own", (hl.Backend,), {"name": "own"} | {name: staticmethod(f) for name, f in methods.items()})()


def judged(own, quantity, model=MODEL, x=X, **options):
    return hl.compare(model, x, backends=own, quantities=quantity, timeout=None, **options).rows[-1]


def test_short_input_is_judged_by_enumeration():
    result = hl.compare(MODEL, [0, 2, 2, 1], backends=["native", "textbook"])
    assert result.agree and result.compared == ["exhaustive", "native", "textbook"]
    assert result.log_likelihood == pytest.approx(-4.703907406393593, rel=1e-14)
    assert result.paths["native"].tolist() == [0, 1, 1, 1]
    np.testing.assert_allclose(result.histories["native"], result.histories["exhaustive"], rtol=1e-12)
    assert "In agreement with exhaustive: native, textbook." in repr(pickle.loads(pickle.dumps(result)))


@given(st.integers(0, 2**32), st.integers(1, 6), st.lists(st.integers(1, 30), min_size=1, max_size=3), st.booleans())
def test_our_engines_agree_on_random_models(seed, states, lengths, real):
    rng = np.random.default_rng(seed)
    start, *transitions = rng.dirichlet(np.full(states, 0.2), states + 1)
    normal = hl.Gaussian(rng.normal(0, 5, states), rng.uniform(0.1, 3, states))
    model = hl.HMM(start, transitions, normal if real else hl.Categorical(rng.dirichlet(np.full(3, 0.3), states)))
    x = hl.sample(model, sum(lengths), seed=rng).observations * 1.0
    x[rng.random(len(x)) < 0.1] = np.nan
    result = hl.compare(model, [hl.sample(model, n, seed=rng).observations for n in lengths] + [x], backends="native")
    assert result.agree, result


def test_an_array_of_three_axes_is_several_sequences():
    result = hl.compare(MODEL, X.reshape(10, 4, 1), backends="native", updates=1)
    assert result.log_likelihood == pytest.approx(hl.log_likelihood(MODEL, X, lengths=[4] * 10))


def test_wrong_posteriors_are_sized_and_placed():
    def posteriors(model, data):
        answer = TEXTBOOK.posteriors(model, data)
        answer[17:] += [1e-6, -1e-6]
        return answer

    own = backend(posteriors=posteriors)
    assert judged(own, "posteriors").verdict == "right to float32"
    own.precision = "float64"
    row = judged(own, "posteriors", lengths=[10, 30])
    assert (row.verdict, row.sequence, row.step, row.error) == ("wrong", 1, 7, pytest.approx(1e-6))


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda right: right * 1.001, "agrees"),
        (lambda right: right * 1.3, "not judged"),
        (lambda right: right * 0 - 7, "wrong"),
        (lambda right: right * (np.arange(len(right)) < 4000)[:, None], "wrong"),
    ],
)
def test_in_float32_a_large_error_on_long_data_is_never_agreement(spoil, verdict):
    own = backend(
        posteriors=lambda model, data: spoil(hl.posteriors(model, data.values)),
        log_likelihoods=lambda model, data: [hl.log_likelihood(model, data.values)],
    )
    own.precision, x = "float32", hl.sample(MODEL, 5000, seed=0).observations
    result = hl.compare(MODEL, x, backends=own, quantities=["log-likelihood", "posteriors"], timeout=None)
    assert (result.rows[-1].verdict, result.agree) == (verdict, verdict == "agrees")


@pytest.mark.parametrize(("factor", "verdict"), [(1.03, "not judged"), (0, "invalid model"), (np.nan, "invalid model")])
def test_float32_excuses_only_an_update_whose_sums_drift(factor, verdict):
    own = backend(em_step=lambda model, data: (None, hl.HMM(model.start, factor * model.transitions, model.emissions)))
    own.precision = "float32"
    result = hl.compare(MODEL, np.tile(X, 25), backends=[own, "native"], quantities="em", timeout=None)
    assert (result.rows[1].verdict, result.agree) == (verdict, False)


def test_a_wrong_log_likelihood_is_placed_by_its_prefixes():
    own = backend(log_likelihoods=lambda model, data: TEXTBOOK.log_likelihoods(model, data) + (data.lengths > 23))
    row = judged(own, "log-likelihood")
    assert (row.verdict, row.step, row.error) == ("wrong", 23, pytest.approx(1))


def test_paths_are_judged_by_their_scores():
    tied = hl.HMM([0.5, 0.5], [[0.25, 0.75], [0.75, 0.25]], hl.Categorical([[1], [1]]))

    def verdict(path, score=None):
        return judged(backend(viterbi=lambda model, data: (path, score)), "viterbi", tied, [0] * 4).verdict

    assert {verdict([0, 1, 0, 1]), verdict([1, 0, 1, 0])} == {"agrees", "another optimal path"}
    assert {verdict([0, 1, 1, 0]), verdict([0, 1, 0, -1]), verdict([0, 1, 0]), verdict([0, 1, 0, 1], -1.0)} == {"wrong"}


@pytest.mark.parametrize("answer", [np.array([np.nan]), np.array([np.inf]), None, "text", np.zeros((1, 1))])
def test_no_odd_answer_agrees(answer):
    assert judged(backend(log_likelihoods=lambda model, data: answer), "log-likelihood").verdict == "wrong"


def test_a_later_update_that_goes_wrong_is_named():
    def em_step(model, data):
        updated = hl.baum_welch(model, data, max_iter=1, tol=None, backend="textbook").model
        return None, updated if model is MODEL else model

    row = judged(backend(em_step=em_step), "em")
    assert row.verdict == "wrong" and row.detail.startswith("update 2: ")


def test_a_backend_that_does_not_answer_never_agrees():
    def absent(*arguments):
        raise hl.MissingBackendError("pip install own")

    for own, verdict in [(backend(), "unsupported"), (backend(require=absent, posteriors=absent), "missing")]:
        result = hl.compare(MODEL, X, backends=["native", own], quantities="posteriors", timeout=None)
        assert (result.rows[-1].verdict, result.agree, result.compared) == (verdict, False, ["textbook", "native"])
    assert not hl.compare(MODEL, X, backends="textbook").agree


def test_a_backend_is_credited_with_what_it_answered():
    result = hl.compare(MODEL, X, backends=["native", backend(log_likelihoods=TEXTBOOK.log_likelihoods)], timeout=None)
    assert result.agree and result.summary == "In agreement with textbook: native, own (log-likelihood only)."


@pytest.mark.parametrize(
    ("verdicts", "summary"),
    [
        ([("agrees", "float32"), ("not judged", "float32")], "In agreement with r: own (posteriors only; in float32)."),
        ([("agrees", "float64"), ("right to float32", "float32")], "Not in agreement with r: own (right to float32)."),
        ([("wrong", "float32"), ("agrees", "float32")], "Not in agreement with r: own (in float32)."),
        ([("wrong", "float64"), ("invalid model", "float64")], "Not in agreement with r: own."),
        ([("unsupported", "float64"), ("not judged", "float64")], "Not in agreement with r: own (answered nothing)."),
        ([("not judged", "float32")] * 2, "Nothing was compared with r."),
    ],
)
def test_the_summary_says_what_was_found(verdicts, summary):
    rows = [
        Verdict(verdict, backend="own", quantity=quantity, precision=precision)
        for (verdict, precision), quantity in zip(verdicts, ["posteriors", "em"])
    ]
    result = Comparison("r", 0.0, True, rows, reproducer=None)
    assert (result.summary, result.agree) == (summary, summary.startswith("In"))


def test_a_later_invalid_model_is_named():
    def em_step(model, data):
        if model is not MODEL:
            raise InvalidModelError("rates are NaN")
        return None, hl.baum_welch(model, data, max_iter=1, tol=None).model

    row = judged(backend(em_step=em_step), "em")
    assert (row.verdict, row.detail) == ("invalid model", "update 2: rates are NaN")


def test_memory_does_not_grow_with_the_updates():
    def peak(updates):
        tracemalloc.start()
        hl.compare(MODEL, np.tile(X, 10), backends="native", quantities="em", updates=updates)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2) and peak(12) < 1.5 * peak(2)


def test_a_crash_and_a_hang_cost_one_answer_each(monkeypatch):
    monkeypatch.setattr("hmmlab.referee.contestant.COMPILE_SECONDS", 0)
    own = backend(
        log_likelihoods=lambda model, data: os._exit(7),
        posteriors=lambda model, data: time.sleep(600),
        viterbi=lambda model, data: hl.get_backend("textbook").viterbi(model, data),
        em_step=lambda model, data: 1 / 0,
    )
    result = hl.compare(MODEL, X, backends=[own, "native"], timeout=3)
    assert [row.verdict for row in result][4:] == ["raised", "timed out", "agrees", "raised", *["agrees"] * 4]
    assert "exit status 7" in result.rows[4].detail and "ZeroDivisionError" in result.rows[7].detail


def test_impossible_data_have_only_a_log_likelihood():
    result = hl.compare(hl.HMM([1, 0], np.eye(2), hl.Categorical(np.eye(2))), [0, 1, 0], backends="native")
    assert [row.verdict for row in result][4:] == ["agrees", *["not judged"] * 3]
    assert result.agree and result.log_likelihood == -np.inf


class Rescaled(Functions):
    def __init__(self):
        super().__init__(rescaled)


def test_a_failure_shrinks_to_a_script_that_fails():
    model = hl.HMM([1, 0], [[0.9, 0.1], [0, 1]], hl.Categorical([[1, 1e-50], [1e-50, 1]], symbols="ab"))
    result = hl.compare(model, "a" * 9 + "b" * 40 + "a" * 90, backends=Rescaled(), timeout=None)
    namespace = {}
    with pytest.raises(SystemExit, match="1"):
        exec(result.reproduction(), namespace)
    assert len(namespace["x"][0]) <= 16  # Seven steps pass 1e-324, and as many win them back.
    with pytest.raises(hl.HMMError, match=r"what failed: .*rescaled on log-likelihood"):
        result.reproduction("native")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantities": "forward"}, "quantities must be"),
        ({"timeout": 0}, "timeout must be"),
        ({"updates": -1}, "updates"),
        ({"backends": "nativ"}, "unknown"),
        ({"backends": [backend(), backend()]}, "two backends are called 'own'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hl.HMMError, match=message):
        hl.compare(MODEL, X, **options)
