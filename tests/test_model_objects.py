"""A peer's own model object: `hl.compare` judges that object, and a conversion is faithful or refused."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hmmlab as hl
from hmmlab_adapters import from_hmmlearn, from_pomegranate, to_dynamax, to_hmmlearn, to_pomegranate

hmmlearn = pytest.importorskip("hmmlearn.hmm")
parts = pytest.importorskip("pomegranate.distributions")
hmm, gmm, torch = map(pytest.importorskip, ["pomegranate.hmm", "pomegranate.gmm", "torch"])

EDGES = [[0.9, 0.1], [0.2, 0.8]]
MODEL = hl.HMM([0.4, 0.6], EDGES, hl.Gaussian([[1, 2], [4, 5]], [[1, 2], [0.5, 1]]))
X = hl.sample(MODEL, 60, seed=0).observations
BATCH = torch.tensor(X.reshape(4, 15, 2)).float()


def judged(peer, x, **options):
    """The result, and the object's verdict on each quantity."""
    result = hl.compare(peer, x, **({"backends": [], "timeout": None, "updates": 1} | options))
    return result, [row.verdict for row in result if row.backend == result.own]


def subclassed(**methods):
    peer = to_hmmlearn(MODEL)
    peer.__class__ = type("Mine", (hmmlearn.GaussianHMM,), methods)
    return peer


def normals(kind=parts.Normal):
    return [kind([1.0, 2], [1.0, 2], covariance_type="diag"), kind([4.0, 5], [0.5, 1], covariance_type="diag")]


def assert_faithful(peer, x):
    scores = hl.log_likelihood(from_pomegranate(peer), list(x), per_sequence=True)
    assert_allclose(scores, peer.log_probability(x), rtol=1e-5)


def test_the_scaling_mode_is_wrong_on_a_change_point_and_its_script_holds_the_object():
    model = hl.HMM([1, 0], [[0.99, 0.01], [0, 1]], hl.Categorical([[0.9, 0.1], [0.1, 0.9]]))
    peer, x = to_hmmlearn(model, implementation="scaling"), [1] * 400 + [0] * 800
    result, verdicts = judged(peer, x, backends=["native", "hmmlearn"], quantities="log-likelihood")
    assert verdicts == ["wrong"] and result.summary.endswith(": your CategoricalHMM.") and not result.agree
    assert result.log_likelihood == pytest.approx(-1017.37, abs=0.01)
    assert from_hmmlearn(peer).transitions.tolist() == model.transitions.tolist()
    with pytest.raises(SystemExit, match="1"):
        exec(result.reproduction(seconds=0.3), namespace := {})
    assert namespace["backend"].peer.implementation == "scaling"
    assert namespace["model"].transitions.tolist() == model.transitions.tolist()


def test_a_class_that_no_module_holds_is_judged_in_the_worker():
    peer = subclassed(score=lambda self, x, lengths=None: 42)
    assert judged(peer, X, timeout=60)[1] == ["wrong", "agrees", "agrees", "agrees"]
    with pytest.raises(hl.HMMError, match="Mine gives a score of 42"):
        from_hmmlearn(peer)


@pytest.mark.parametrize(
    ("method", "fault", "quantity"),
    [
        ("score", lambda self, x, lengths=None: hmmlearn.GaussianHMM.score(self, x), 0),
        ("predict_proba", lambda self, x, lengths=None: self.score_samples(x)[1], 1),
        ("predict", lambda self, x, lengths=None: np.zeros(len(x), int), 2),
        ("_do_mstep", lambda self, statistics: None, 3),
    ],
)
def test_each_override_is_judged(method, fault, quantity):
    verdicts = judged(subclassed(**{method: fault}), X, lengths=[20, 40])[1]
    assert verdicts == ["wrong" if n == quantity else "agrees" for n in range(4)]


def test_a_density_is_known_by_its_values():
    def density(family):
        def logs(self, x):
            scales = self._covars_**0.5
            return (family.logpdf((x[:, None] - self.means_) / scales) - np.log(scales)).sum(axis=2)

        return logs

    assert judged(subclassed(_compute_log_likelihood=density(stats.norm)), X)[0].agree
    for freedom in (4, 1e6):
        for use in (from_hmmlearn, lambda peer: hl.compare(peer, X)):
            with pytest.raises(hl.HMMError, match=r"Mine gives a log density .* hl.CustomEmissions"):
                use(subclassed(_compute_log_likelihood=density(stats.t(freedom))))


@pytest.mark.parametrize(
    ("setting", "reason"), [({"covars_prior": 0.01}, "covars_prior=0"), ({"params": "tm"}, "params='stmc'")]
)
def test_settings_are_no_faults_and_the_object_stays_as_it_was(setting, reason):
    peer = to_hmmlearn(MODEL, algorithm="map", **setting)
    before = pickle.dumps(peer)
    result, verdicts = judged(peer, X)
    assert verdicts == ["agrees"] * 3 + ["not judged"] and reason in result.rows[-1].detail
    assert result.agree and "(log-likelihood, posteriors, viterbi only)" in result.summary
    assert pickle.dumps(peer) == before


def test_an_object_that_was_not_compared_never_agrees():
    result = hl.compare(to_hmmlearn(MODEL), np.vstack([X, [np.nan, 1]]), backends="native", timeout=None)
    assert not result.agree and "your GaussianHMM (answered nothing)" in result.summary


def test_a_variational_estimator_scores_by_its_point_estimates():
    peer = pytest.importorskip("hmmlearn.vhmm").VariationalGaussianHMM(2, n_iter=2, random_state=0).fit(X)
    assert hl.log_likelihood(from_hmmlearn(peer), X) == pytest.approx(peer.score(X), rel=1e-12)
    assert judged(peer, X)[1] == ["agrees"] * 3 + ["not judged"]


@pytest.mark.parametrize("name", ["startprob_", "transmat_"])
def test_hmmlearn_probabilities_are_not_rescaled(name):
    peer = to_hmmlearn(MODEL)
    setattr(peer, name, getattr(peer, name) * (1 - 5e-6))
    with pytest.raises(hl.HMMError, match=f"the sum of {name}.* is 0.999995"):
        from_hmmlearn(peer)


def changed_in_place():
    states = normals()
    peer = hmm.DenseHMM(states, EDGES, [0.5, 0.5], [1.0, 1.0])
    states[0].covs[:] = 3
    return peer


def half_normals():
    return [parts.HalfNormal(covariance_type="diag").fit(BATCH[n].abs()) for n in (0, 1)]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: hmm.DenseHMM(normals(parts.LogNormal), EDGES), "LogNormal gives a log density"),
        (lambda: hmm.DenseHMM(half_normals(), EDGES), "HalfNormal gives a log density"),
        (lambda: hmm.DenseHMM(normals(lambda *a, **k: parts.StudentT(3, *a, **k)), EDGES), "StudentT gives"),
        (lambda: hmm.DenseHMM([gmm.GeneralMixtureModel(normals(parts.LogNormal))] * 2, EDGES), "gives a log density"),
        (lambda: hmm.DenseHMM([parts.Exponential([1.0, 2.0])] * 2, EDGES), "Exponential emissions"),
        (lambda: hmm.DenseHMM([parts.Normal([1, 2], [1, 1], "diag")] * 2, EDGES), "integer means"),
        (lambda: hmm.DenseHMM([parts.Categorical([[0.33, 0.66]])] * 2, EDGES), "sum of probs.* is 0.99"),
        (lambda: hmm.DenseHMM(normals(), EDGES, ends=[0.01, 0.0]), "sum of edges and ends.* is 1.0"),
        (lambda: hmm.DenseHMM(normals(), EDGES, inertia=0.5, max_iter=8, tol=0.0).fit(BATCH), "inertia"),
        (changed_in_place, "changed it in place"),
    ],
)
def test_another_model_is_refused(build, cause):
    for use in (from_pomegranate, lambda peer: hl.compare(peer, BATCH)):
        with pytest.raises(hl.HMMError, match=cause):
            use(build())


def test_default_ends_are_allowed_for_but_not_dropped_silently():
    peer = hmm.DenseHMM(normals(), EDGES, [0.4, 0.6])
    result, verdicts = judged(peer, BATCH.clone().requires_grad_())
    assert peer.ends is None
    assert result.agree and verdicts == ["agrees"] * 3 + ["not judged"] and "-0.693147" in result.summary
    assert result.log_likelihood == pytest.approx(hl.log_likelihood(MODEL, list(BATCH)) - 4 * np.log(2), rel=1e-6)
    with pytest.raises(hl.HMMError, match="drop_ends=True"):
        from_pomegranate(peer)
    assert from_pomegranate(peer, drop_ends=True).end is None


@pytest.mark.parametrize("seed", range(10))
def test_a_default_float32_fit_converts_and_agrees(seed):
    x = torch.tensor(hl.sample(MODEL, 120, seed=seed).observations.reshape(8, 15, 2)).float()
    peer = hmm.DenseHMM([parts.Normal(), parts.Normal()], max_iter=3, random_state=seed).fit(x)
    assert_faithful(peer, x)
    result, verdicts = judged(peer, x)
    assert verdicts == ["agrees"] * 4 and "your DenseHMM (in float32)" in result.summary


def test_a_float32_subclass_that_is_off_is_wrong():
    class Off(hmm.DenseHMM):
        def log_probability(self, x):
            return super().log_probability(x) * 1.01

    peer = Off(normals(), EDGES, [0.4, 0.6], [1.0, 1.0])
    assert judged(peer, BATCH, updates=0)[1] == ["wrong", "agrees", "agrees"]
    with pytest.raises(hl.HMMError, match="Off gives a score"):
        from_pomegranate(peer)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("kind", ["DenseHMM", "SparseHMM"])
def test_a_model_built_edge_by_edge(kind, fitted):
    (first, second), peer = normals(), getattr(hmm, kind)(max_iter=2)
    peer.add_distributions([first, second])
    edges = [(peer.start, first, 0.4), (peer.start, second, 0.6), (first, first, 0.8), (first, second, 0.2)]
    for edge in [*edges, (second, first, 0.2), (second, second, 0.7), (second, peer.end, 0.1)]:
        peer.add_edge(*edge)
    peer = peer.fit(BATCH) if fitted else peer
    assert judged(peer, [BATCH[:2], BATCH[2:, :9]])[1] == ["agrees"] * 4
    assert peer._initialized == fitted
    assert_faithful(copy.deepcopy(peer), BATCH)


@pytest.mark.filterwarnings("ignore:.*MaskedTensor")
@pytest.mark.parametrize("symbols", [False, True])
def test_a_masked_tensor_has_gaps(symbols):
    model = hl.HMM(MODEL.start, EDGES, hl.Categorical([[0.9, 0.1], [0.3, 0.7]])) if symbols else MODEL
    x = hl.sample(model, 20, seed=1).observations.reshape(1, 20, -1)
    seen = np.arange(x.size).reshape(x.shape) % 7 > 0
    result, verdicts = judged(to_pomegranate(model), torch.masked.MaskedTensor(*map(torch.tensor, (x, seen))))
    assert verdicts[:3] == ["agrees"] * 3
    assert result.log_likelihood == pytest.approx(hl.log_likelihood(model, np.where(seen, x, np.nan)[0]))


def test_dynamax_is_judged_as_a_pair():
    jax, _ = pytest.importorskip("jax"), pytest.importorskip("dynamax")
    with jax.enable_x64(True):
        peer, params = to_dynamax(MODEL)
        options = {"quantities": "log-likelihood", "backends": "native"}
        assert judged((peer, params), X, **options)[1] == ["agrees"]
        peer.marginal_log_prob = lambda params, x: 42.0
        assert judged((peer, params), X, **options)[1] == ["wrong"]
        assert "Only the numbers" in judged(params, X, **options)[0].summary


def test_a_backend_that_only_adopts_gives_the_numbers():
    class Adopting(hl.Backend):
        log_likelihoods = staticmethod(hl.get_backend("textbook").log_likelihoods)

        def adopt(self, foreign):
            return MODEL if foreign == "mine" else None

    result = hl.compare("mine", X, backends=Adopting(), timeout=None)
    assert result.agree and result.own is None and result.summary.endswith("none of its code was judged.")


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_asymmetry_is_measured_against_the_variances(unit):
    def covariances(gap):
        return hl.MultivariateGaussian([[0, 0]], [[[unit**2, 0.5 * unit], [(0.5 + gap) * unit, 1]]]).covariances[0]

    assert covariances(1e-5)[0, 1] == covariances(1e-5)[1, 0]
    with pytest.raises(hl.HMMError, match="must be symmetric"):
        covariances(1e-2)
