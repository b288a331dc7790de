"""Published worked examples and EM traces, on every backend."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmlab as hl
from test_contract import backend  # noqa: F401

EXAMPLES = [
    "li_hang_box_and_ball",
    "seaweed_weather",
    "eisner_ice_cream",
    "russell_norvig_umbrella",
    "durbin_dishonest_casino",
    "wikipedia_healthy_fever",
]
pytestmark = pytest.mark.parametrize(
    "backend", ["native", "textbook", "exhaustive", "hmmlearn", "pomegranate"], indirect=True
)


@pytest.mark.parametrize("name", EXAMPLES)
def test_textbook_example(data_file, name, backend):  # noqa: F811
    examples = {example["name"]: example for example in json.loads(data_file("textbook.json").read_text())}
    assert list(examples) == EXAMPLES
    example = examples[name]
    emissions = hl.Categorical(example["emissions"], example["symbols"])
    model = hl.HMM(example["start"], example["transitions"], emissions, example["states"], example.get("end"))
    x, tolerance = example["observations"], example["abs_tolerance"]
    if (backend == "exhaustive" and len(x) > 30) or (backend == "hmmlearn" and "end" in example):
        with pytest.raises(hl.UnsupportedError):
            hl.log_likelihood(model, x, backend=backend)
        return

    def ask(function, **options):
        return function(model, x, backend=backend, **options)

    def after(updates):
        learned = ask(hl.baum_welch, max_iter=updates, tol=None).model.parameters()
        return learned | {"emissions": learned["probs"]}

    answers = {
        "probability": lambda: np.exp(ask(hl.log_likelihood)),
        "log_probability": lambda: ask(hl.log_likelihood),
        "alpha_last": lambda: np.exp(ask(hl.forward)[-1]),
        "posterior": lambda: ask(hl.posteriors),
        "viterbi_path": lambda: ask(hl.viterbi).names,
        "viterbi_probability": lambda: np.exp(ask(hl.viterbi).log_prob),
        "probability_before_iteration_1_to_10": lambda: np.exp(ask(hl.baum_welch, max_iter=9, tol=None).history),
        "after_1_iteration": lambda: after(1),
        "after_10_iterations": lambda: after(10),
    }
    for quantity, published in example["published"].items():
        answer = answers[quantity]()
        if quantity == "viterbi_path":
            assert answer == published
        elif isinstance(published, dict):
            for parameter, values in published.items():
                assert_allclose(answer[parameter], values, rtol=0, atol=tolerance, err_msg=parameter)
        elif np.max(np.abs(published)) < tolerance:  # Probabilities so small that only a relative test says anything.
            assert_allclose(answer, published, rtol=tolerance, err_msg=quantity)
        else:
            assert_allclose(answer, published, rtol=0, atol=tolerance, err_msg=quantity)


@pytest.mark.parametrize(
    ("rates", "stay", "trace", "optimum", "fitted_rates"),
    [
        ([10, 30], 0.9, [413.27542, 343.76023, 343.13618], 341.87870, [15.421, 26.018]),
        ([10, 20, 30], 0.8, [342.90781, 332.12143, 330.63689], 328.52748, [13.134, 19.713, 29.710]),
    ],
)
def test_earthquake_em_trace(data_file, rates, stay, trace, optimum, fitted_rates, backend):  # noqa: F811
    """Zucchini and MacDonald (2009), to half a unit of the last printed digit."""
    counts, size = np.loadtxt(data_file("earthquakes.csv"), delimiter=",", skiprows=1)[:, 1], len(rates)
    model = hl.HMM(np.full(size, 1 / size), np.where(np.eye(size), stay, 0.1), hl.Poisson(rates))
    if backend == "exhaustive":
        with pytest.raises(hl.UnsupportedError, match="paths"):
            hl.baum_welch(model, counts, backend=backend)
        return
    fit = hl.baum_welch(model, counts, tol=1e-12, backend=backend)
    assert fit.converged
    assert_allclose(-fit.history[[0, 1, 2, -1]], [*trace, optimum], rtol=0, atol=5e-6)
    assert_allclose(fit.model.emissions.rates, fitted_rates, rtol=0, atol=5e-4)
