"""The runtime experiment judges and ranks rightly."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmmlab as hl
from benchmark.problems import problem
from benchmark.ranking import cells, gigaflops, summary
from benchmark.shapes import LOST, Shape, chosen, groups, parsed, untuned
from benchmark.trials import expected, judged, trials
from hmmlab.inference.asking import checked
from hmmlab.referee.isolated import TimedOut


def row(shape, backend, median, status="correct"):
    return {"shape": shape, "operation": "em", "backend": backend, "status": status, "median": median}


def test_only_correct_answers_are_ranked():
    rows = [
        *(row("a", "native", 1), row("a", "quick", 0.1, "wrong"), row("a", "sound", 32), row("a", "slow", 99)),
        *(row("b", "native", 4), row("b", "sound", 2)),
        *(row("c", "native", 1, "wrong"), row("c", "sound", 500)),
        *(row("d", "native", 1), row("d", "sound", None, "timed out")),
    ]
    found = cells(rows)
    assert [cell.ratio for cell in found] == [32, 0.5, None, None]
    text = summary(found)
    assert "Over 2 cells, native is 4.0 times" in text
    assert "slower in 1 of them" in text
    assert "lowest ratios: 0.50 for EM update on b" in text
    assert "native fails at EM update on c: wrong" in text
    assert "want of a peer to compare with: 1" in text


def test_gigaflops_count_each_pass():
    assert gigaflops({"states": 100, "steps": 50, "sequences": 2, "operation": "em", "median": 1e-3}) == pytest.approx(
        6
    )


def test_near_misses_are_wrong():
    case = problem(Shape(3, 40, 2))
    score, posteriors, path = (expected(name, case, 1) for name in ("log-likelihood", "posteriors", "viterbi"))
    best = hl.viterbi(case.model, case.x, lengths=case.lengths, backend="textbook").states
    one, two = (hl.baum_welch(case.model, case.x, lengths=case.lengths, max_iter=n, tol=None).model for n in (1, 2))
    for operation, truth, right, wrong in [
        ("log-likelihood", score, score * (1 + 1e-12), score * (1 + 1e-7)),
        ("log-likelihood", score, score, np.nan),
        ("posteriors", posteriors, posteriors + 1e-9, np.where(posteriors == posteriors.max(), np.nan, posteriors)),
        ("viterbi", path, best, np.append(best[:-1], (best[-1] + 1) % 3)),
        ("em", expected("em", case, 2), two, one),
        ("em", expected("em", case, 2), two, hl.HMMError("a row of zeros")),
    ]:
        assert judged(operation, case, right, truth)["status"] == "correct"
        assert judged(operation, case, wrong, truth)["status"] == "wrong"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["dense", "banded", "sparse"]), st.integers(0, 999), st.sampled_from([1, 60]))
def test_the_reference_matches_enumeration(chain, seed, stretch):
    """Stretched data lie so far out that most states underflow."""
    model, x, lengths = problem(Shape(4, 5, 3, 1, "gaussian", chain=chain, seed=seed))

    def answers(backend):
        given = {"x": x * stretch, "lengths": lengths, "backend": backend}
        moves = hl.get_backend(backend).expectations(model, checked(model, x * stretch, lengths)).transitions
        scores = hl.log_likelihood(model, per_sequence=True, **given)
        return scores, hl.posteriors(model, **given), hl.viterbi(model, **given).log_prob, moves

    for ours, exact in zip(answers("logspace"), answers("exhaustive")):
        np.testing.assert_allclose(ours, exact, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("shape", LOST, ids=lambda shape: shape.label)
def test_scaling_does_lose_a_state_in_the_shapes_that_say_so(shape):
    model, x, _ = problem(shape)
    x = x[: shape.steps]
    table, alpha, scaled = model.emissions.log_density(model.emissions.encode(x)), model.start, 0.0
    with np.errstate(all="ignore"):
        for peak, emitted in zip(table.max(axis=1), np.exp(table - table.max(axis=1, keepdims=True))):
            alpha = alpha * emitted
            scaled, alpha = scaled + peak + np.log(alpha.sum()), alpha / alpha.sum() @ model.transitions
    assert not scaled > hl.log_likelihood(model, x, backend="logspace") - 1


def test_shapes_are_seeded_and_have_distinct_labels():
    assert untuned(5) == untuned(5) != untuned(6)
    assert all(shape.states % 2 for shape in untuned(5))
    for quick in (False, True):
        assert all(len({shape.label for shape in group}) == len(group) for group in groups(5, quick).values())


def test_shapes_are_chosen_by_group_by_whole_words_or_in_full():
    four, many, own = Shape(4, 10), Shape(64, 10), parsed("states=7,steps=1e3,family=gaussian,missing=0.5")
    known = {"steps": [four], "states": [many]}
    assert own == Shape(7, 1000, family="gaussian", missing=0.5)
    assert chosen(known, [], []) == [("steps", four), ("states", many)]
    assert chosen(known, ["4 states", "steps"], []) == [("steps", four)]
    assert chosen(known, ["states"], [own]) == [("states", many), ("custom", own)]
    with pytest.raises(SystemExit, match="'5 states'"):
        chosen(known, ["steps", "5 states"], [])
    with pytest.raises(ValueError, match="gausian"):
        parsed("states=2,steps=5,family=gausian")


def test_a_slow_peer_is_stopped_only_after_a_correct_one():
    """The workers answer at once with a set time, or time out if that is more than they are allowed."""
    tiny = Shape(2, 5)
    truth = expected("log-likelihood", problem(tiny), 1)

    def statuses(*peers):
        def worker(seconds, answer):
            def call(function, *arguments, timeout):
                if seconds > arguments[-1]:
                    raise TimedOut
                return {"median": seconds, "answer": answer}

            return SimpleNamespace(running=True, call=call)

        workers = {"native": worker(0.001, truth)} | {str(n): worker(*peer) for n, peer in enumerate(peers)}
        return [row["status"] for row in trials(tiny, workers, ["log-likelihood"], 0)][1:]

    assert statuses((0.5, truth), (1.4, truth), (1.6, truth)) == ["correct", "correct", "outpaced"]
    assert statuses((0.01, truth + 1), (21, truth), (19, truth)) == ["wrong", "timed out", "correct"]
