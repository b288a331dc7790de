"""The timing routine, on a clock that the test moves."""

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.backend import Prepared
from hmmlab.referee.timing import measure, time_operation

MODEL = hl.HMM([0.65, 0.35], [[0.85, 0.15], [0.25, 0.75]], hl.Categorical([[0.55, 0.35, 0.1], [0.15, 0.25, 0.6]]))


def scripted(durations, **options):
    """Time calls that take these durations. Reading the answer and the pause after it take 1000 each."""
    now, waiting = [0.0], iter(durations)

    def spend(duration):
        now[0] += duration
        return duration

    call = Prepared(lambda: spend(next(waiting)), lambda result: (spend(1000), result)[1])
    return measure(call, warmed=lambda: spend(1000), clock=lambda: now[0], **options)


def test_the_first_call_and_the_reading_stay_out_of_the_median():
    timing = scripted([50, 2, 10, 4, 8, 6], seconds=30, parts=2)
    assert (timing.first, timing.answer, timing.repeats) == (50, 50, 5)
    assert (timing.low, timing.median, timing.high) == (2, 3, 4)


@pytest.mark.parametrize(("duration", "repeats"), [(0.125, 8), (1, 3), (3, 2), (9, 1)])
def test_slow_calls_are_repeated_less(duration, repeats):
    assert scripted([duration] * 20, seconds=1).repeats == repeats


@pytest.mark.parametrize("backend", ["native", "hmmlearn-scaling"])
def test_engines_and_adapters_answer_in_one_form(backend):
    if backend != "native":
        pytest.importorskip("hmmlearn")
    x, exact = [[0, 2, 2, 1], [2, 0, 1]], {"backend": "exhaustive"}

    def answer(operation):
        return time_operation(backend, operation, MODEL, x, updates=4, seconds=0).answer

    assert answer("log-likelihood") == pytest.approx(hl.log_likelihood(MODEL, x, **exact), rel=1e-12)
    assert answer("viterbi").tolist() == np.concatenate(hl.viterbi(MODEL, x, **exact).states).tolist()
    np.testing.assert_allclose(answer("posteriors"), np.concatenate(hl.posteriors(MODEL, x, **exact)), rtol=1e-12)
    fitted = hl.baum_welch(MODEL, x, max_iter=4, tol=None, **exact).model
    np.testing.assert_allclose(answer("em").transitions, fitted.transitions, rtol=1e-10)


def test_an_unknown_operation_is_named():
    with pytest.raises(hl.HMMError, match="'decode' is unknown"):
        time_operation("native", "decode", MODEL, [0])
