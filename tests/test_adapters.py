"""Models to and from the peers, and the settings that the adapters borrow."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmlab as hl
import hmmlab_adapters as adapters
from family_examples import EXAMPLES, example
from hmmlab.inference.asking import checked
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.truth import Truth
from hmmlab_adapters import dynamax

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # Compiling is nearly all of dynamax's time here.

PEERS = ["hmmlearn", "pomegranate", "dynamax"]
NO_COUNTERPART = {
    "hmmlearn": {"bernoulli", "product", "product with clashes"},
    "pomegranate": {"multinomial", "multinomial of any total", "product", "product with clashes"},
    "dynamax": {"multinomial of any total", "product", "product with clashes"},
}


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("peer", PEERS)
def test_there_and_back(peer, name):
    pytest.importorskip(peer)
    model, x = example(name, seed=3, n_states=3)
    there, back = getattr(adapters, f"to_{peer}"), getattr(adapters, f"from_{peer}")
    if name in NO_COUNTERPART[peer]:
        with pytest.raises(hl.UnsupportedError, match=peer):
            there(model)
        return
    if peer == "dynamax":
        with pytest.importorskip("jax").enable_x64(True):
            again = back(there(model)[1])
    else:
        again = back(there(model))
    assert hl.log_likelihood(again, checked(model, x).values) == pytest.approx(hl.log_likelihood(model, x), rel=1e-12)


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
@pytest.mark.parametrize("estimator", ["GaussianHMM", "GMMHMM"])
def test_a_model_that_hmmlearn_fitted(estimator, kind):
    x = example("diagonal", seed=0, length=200)[1]
    options = {"covariance_type": kind, "n_iter": 2, "random_state": 0} | ({"n_mix": 2} if "GMM" in estimator else {})
    peer = getattr(pytest.importorskip("hmmlearn.hmm"), estimator)(2, **options).fit(x)
    result = hl.compare(peer, x, backends=["native", "hmmlearn"], updates=0, timeout=None)
    assert result.agree
    assert result.log_likelihood == pytest.approx(peer.score(x), rel=1e-10)


@pytest.mark.parametrize("kind", ["DenseHMM", "SparseHMM"])
def test_a_model_that_pomegranate_fitted_keeps_its_end_probabilities(kind):
    hmm, parts = pytest.importorskip("pomegranate.hmm"), pytest.importorskip("pomegranate.distributions")
    states = [parts.Categorical([row]) for row in ([0.6, 0.3, 0.1], [0.1, 0.2, 0.7])]
    edges = [[0.7, 0.2], [0.3, 0.5]]
    if kind == "SparseHMM":
        edges = [(states[i], states[j], edges[i][j]) for i in range(2) for j in range(2)]
    x = np.random.default_rng(0).integers(3, size=(8, 6, 1))
    peer = getattr(hmm, kind)(states, edges, starts=[0.4, 0.6], ends=[0.1, 0.2], max_iter=3).fit(x)
    model = adapters.from_pomegranate(peer)
    assert model.end is not None
    assert_allclose(hl.log_likelihood(model, list(x), per_sequence=True), peer.log_probability(x), rtol=1e-5)


def test_a_converted_model_works_in_the_peer_itself():
    model, x = example("diagonal", seed=1)
    pytest.importorskip("hmmlearn"), pytest.importorskip("pomegranate")
    score = pytest.approx(hl.log_likelihood(model, x), rel=1e-10)
    assert adapters.to_hmmlearn(model).score(x) == score
    assert adapters.to_pomegranate(model).log_probability(x[None]).item() == score


def test_an_unfitted_model_is_named():
    with pytest.raises(hl.HMMError, match="not fitted"):
        hl.compare(pytest.importorskip("hmmlearn.hmm").GaussianHMM(2), [0.0])
    with pytest.raises(hl.HMMError, match="not fitted"):
        hl.compare(pytest.importorskip("pomegranate.hmm").DenseHMM(), [0.0])


@pytest.mark.parametrize("peer", PEERS)
def test_prepared_updates_can_be_repeated_from_the_same_start(peer):
    pytest.importorskip(peer)
    model, x = example("gaussian", seed=2)
    expected = hl.baum_welch(model, x, max_iter=3, tol=None, backend="textbook")
    run, read = hl.get_backend(peer).prepare("em_step", model, checked(model, x), updates=3)
    for _ in range(2):
        score, updated = read(run())
        assert score == pytest.approx(expected.history[2], rel=1e-10)
        assert_allclose(updated.emissions.means, expected.model.emissions.means, rtol=1e-9)


def test_pomegranate_leaves_torch_as_it_was():
    pytest.importorskip("pomegranate")
    torch = pytest.importorskip("torch")
    before = torch.get_default_dtype(), torch.get_num_threads()
    hl.log_likelihood(*example("gaussian", seed=0), backend="pomegranate")
    assert (torch.get_default_dtype(), torch.get_num_threads()) == before


@pytest.mark.parametrize("peer", PEERS)
def test_a_missing_library_gives_its_install_line(peer, monkeypatch):
    monkeypatch.setattr("hmmlab_adapters.base.find_spec", lambda name: None)
    with pytest.raises(hl.MissingBackendError, match=f"pip install {peer}"):
        hl.log_likelihood(*example("gaussian", seed=0), backend=peer)


def verdict(backend, name, quantity):
    pytest.importorskip(hl.get_backend(backend).library)
    family, kind = name.split("/")
    (case,) = [case for case in catalogue(family) if case.kind.name == kind]
    return Contestant(backend).trial(quantity, Truth(case.model, case.data))[0].verdict


@pytest.mark.parametrize("backend", [dynamax.FLOAT64, dynamax.FLOAT32], ids=str)
@pytest.mark.parametrize("family", ["categorical", "gaussian"])
def test_no_prior_shows_in_an_update_by_dynamax(backend, family):
    """The observations give the states away, so the update is what counting gives. State 2 has no data."""
    pytest.importorskip("dynamax")
    symbols = family == "categorical"
    emissions = hl.Categorical(np.eye(3)) if symbols else hl.Gaussian([0, 100, 200], [1, 1, 1])
    model = hl.HMM([0.5, 0.5, 0], [[0.5, 0.5, 0], [0.5, 0.5, 0], [0.2, 0.3, 0.5]], emissions)
    x = [0, 0, 0, 0, 1, 1] if symbols else [-1.0, 1.0, -3.0, 3.0, 98.0, 102.0]
    new = backend.em_step(model, checked(model, x))[1]
    close = {"rtol": 1e-12 if backend.precision == "float64" else 1e-3, "atol": 0}
    assert_allclose(new.start, [1, 0, 0], **close)
    assert_allclose(new.transitions[:2], [[0.75, 0.25, 0], [0, 1, 0]], **close)
    assert_allclose(new.transitions[2], 1 / 3, rtol=1e-5)  # The mode of dynamax's own prior.
    if symbols:
        assert_allclose(new.emissions.probs[:2], np.eye(3)[:2], **close)
    else:
        assert_allclose(new.emissions.variances[:2], [5, 4], **close)


@pytest.mark.parametrize(
    ("backend", "case", "quantity", "expected"),
    [
        ("dynamax", "poisson/unused-state", "em", "agrees"),
        ("dynamax", "categorical/one-symbol", "em", "unsupported"),
        ("hmmlearn", "poisson/unused-state", "em", "invalid model"),
        ("pomegranate", "poisson/unused-state", "em", "invalid model"),
        ("hmmlearn", "gaussian/one-step", "posteriors", "agrees"),
        ("hmmlearn", "gaussian/one-step", "em", "invalid model"),
        ("pomegranate", "gaussian/one-step", "posteriors", "raised"),
        ("pomegranate", "gaussian/one-step", "em", "raised"),
        ("pomegranate", "bernoulli/emission-zeros", "log-likelihood", "unsupported"),
        ("hmmlearn-scaling", "gaussian/outlier", "log-likelihood", "raised"),
        ("hmmlearn-scaling", "categorical/fading-slowly", "log-likelihood", "wrong"),
    ],
)
def test_a_verdict_names_what_the_peer_did(backend, case, quantity, expected):
    assert verdict(backend, case, quantity) == expected


def test_a_state_that_only_ends_sequences_is_no_fault_of_pomegranate():
    pytest.importorskip("pomegranate")
    model = hl.HMM([0.5, 0.5], [[0.6, 0.4], [0.3, 0.7]], hl.Categorical(np.eye(2)))
    new = hl.get_backend("pomegranate").em_step(model, checked(model, [0, 0, 0, 0, 1]))[1]
    assert_allclose(new.transitions[0], [0.75, 0.25])


@pytest.mark.parametrize(("peer", "name"), [("pomegranate", "mixture"), ("dynamax", "categorical")])
def test_only_timing_patches_a_peer(peer, name, monkeypatch):
    pytest.importorskip(peer)

    def refuse(*arguments):
        raise AssertionError("patched")

    monkeypatch.setattr("hmmlab_adapters.pomegranate._weights_unrounded", refuse)
    monkeypatch.setattr("hmmlab_adapters.dynamax.jitted", lambda design, updates: refuse())
    (model, x), backend = example(name, seed=0), hl.get_backend(peer)
    data = checked(model, x)
    assert backend.em_step(model, data)[0] == pytest.approx(hl.log_likelihood(model, x, backend="textbook"))
    with pytest.raises(AssertionError, match="patched"):
        backend.prepare("em_step", model, data).run()


@pytest.mark.parametrize("backend", ["pomegranate", "pomegranate-float32", "dynamax", dynamax.FLOAT32], ids=str)
def test_the_shortcuts_for_timing_give_the_public_answers(backend):
    backend = hl.get_backend(backend)
    pytest.importorskip(backend.library)
    model, x = example("categorical", seed=0)
    data, close = checked(model, x), {"atol": 1e-10 if backend.precision == "float64" else 1e-4}
    run, read = backend.prepare("posteriors", model, data)
    assert_allclose(read(run()), backend.posteriors(model, data), **close)
    run, read = backend.prepare("em_step", model, data)
    assert_allclose(read(run())[1].emissions.probs, backend.em_step(model, data)[1].emissions.probs, **close)
