"""Files, modules and objects as backends, and the scripts that reproduce their faults."""

import importlib.util
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.declaration import family_name
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.isolated import Worker
from hmmlab.referee.reproduction import script
from hmmlab.referee.submission import File, as_backend
from hmmlab.referee.truth import Truth
from submissions import arrays, log_space, loops

CASES = {case.name: case for case in catalogue()}
UNMASKED = Path(arrays.__file__).read_text().replace("np.where((t < lengths)[:, None], stepped, alpha)", "stepped")


def verdict(subject, quantity="log-likelihood", case="categorical/ragged", worker=None):
    truth = Truth(CASES[case].model, CASES[case].data)
    return Contestant(as_backend(subject), worker).trial(quantity, truth)[0]


def holding(**attributes):
    return types.SimpleNamespace(**attributes)


def raising(error):
    def function(model, x):
        raise error

    return function


class Doubled(hl.Backend):
    def __init__(self, factor=2):
        self.factor = factor

    def log_likelihoods(self, model, data):
        return self.factor * hl.get_backend("textbook").log_likelihoods(model, data)


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def test_every_kind_of_subject_reaches_a_worker(worker, tmp_path, monkeypatch):
    (path := tmp_path / "off_the_path.py").write_bytes(Path(loops.__file__).read_bytes())
    loaded = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location(path.stem, path))
    monkeypatch.setitem(sys.modules, path.stem, loaded)
    spec.loader.exec_module(loaded)
    closure = holding(log_likelihood=lambda model, x: loops.log_likelihood(model, x))
    for subject in loaded, File(path), loops, loops.log_likelihood, closure, Doubled(1), "textbook":
        assert verdict(subject, worker=worker).verdict == "agrees"
    monkeypatch.setattr(loops, "log_likelihood", lambda model, x: 42.0)
    assert verdict(loops, worker=worker).verdict == verdict(Doubled, worker=worker).verdict == "wrong"
    locked = verdict(holding(log_likelihood=loops.log_likelihood, lock=threading.Lock()), worker=worker)
    assert locked.verdict == "unsupported" and "timeout=None" in locked.detail


@pytest.mark.parametrize("ending", ["", "made = Mine()", "class Other(Mine): ...\nBACKEND = Mine()"])
def test_a_file_may_define_a_backend(ending, tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from hmmlab import Backend, get_backend\n"
        "class Mine(Backend):\n"
        "    precision = 'float32'\n"
        f"    def posteriors(self, model, data): return get_backend('textbook').posteriors(model, data)\n{ending}"
    )
    assert verdict(File(path), "posteriors", "product/ragged").verdict == "agrees"
    assert (File(path).quantities(), File(path).precision) == (["posteriors"], "float32")


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (holding(viterbi=loops.viterbi, PRECISION="half"), "must be .float32. or .float64."),
        (holding(viterbi=lambda pi, a, b: 0), "start or log_start"),
        (holding(viterbi=lambda start, transitions, emissions: 0), "log_emissions"),
        (holding(one=Doubled(), other=Doubled()), "several backends"),
        ("absent.py", "not a file"),
        (Path(__file__).with_name("family_examples.py"), "defines none of"),
        (3, "int is no backend"),
    ],
)
def test_what_cannot_be_judged_is_refused(subject, message):
    with pytest.raises(hl.HMMError, match=message):
        as_backend(subject)


def test_each_case_is_known_by_its_family():
    assert [name for name, case in CASES.items() if family_name(case.model.emissions) != case.family] == []


def test_what_is_not_declared_is_unsupported():
    undeclared = holding(log_likelihood=log_space.log_likelihood)
    for subject, case, reason in [
        (loops, "categorical/ending", "end probabilities"),
        (undeclared, "gaussian/missing-steps", "missing values"),
        (log_space, "diagonal-gaussian/ragged", "family diagonal-gaussian"),
        (arrays, "categorical/ending", "end probabilities"),
    ]:
        found = verdict(subject, case=case)
        assert found.verdict == "unsupported" and reason in found.detail
    assert verdict(undeclared, case="gaussian/ragged").verdict == "agrees"
    assert verdict(holding(log_likelihood=lambda model, x: 0.0), case="gaussian/ragged").verdict == "wrong"
    assert verdict(loops, case="gaussian/ragged").verdict == "raised"


def test_errors_have_verdicts_of_their_own():
    for error in hl.UnsupportedError("no"), NotImplementedError():
        assert verdict(holding(log_likelihood=raising(error))).verdict == "unsupported"
    assert verdict(holding(em_step=raising(hl.HMMError("mine"))), "em").verdict == "raised"
    for update in (
        lambda model, x: hl.HMM(model.start * np.nan, model.transitions, model.emissions),
        lambda model, x: hl.Categorical(0 * model.emissions.probs),
        lambda start, transitions, log_emissions: (start, 0 * transitions),
    ):
        assert verdict(holding(em_step=update), "em").verdict == "invalid model"


def test_tensors_that_require_gradients_are_numbers():
    torch = pytest.importorskip("torch")

    def tracked(values):
        return torch.tensor(values, dtype=torch.float64, requires_grad=True)

    subject = holding(
        log_likelihood=lambda model, x: tracked(log_space.log_likelihood(model, x)),
        log_likelihoods=lambda model, xs: [tracked(log_space.log_likelihood(model, x)) for x in xs],
        posteriors=lambda model, x: list(tracked(log_space.posteriors(model, x))),
        batch_viterbi=lambda model, xs: [list(torch.tensor(log_space.viterbi(model, x))) for x in xs],
    )
    assert all(verdict(subject, quantity).right for quantity in ("log-likelihood", "posteriors", "viterbi"))


@pytest.mark.parametrize("family", FAMILIES)
def test_functions_on_arrays_serve_every_family(family):
    for quantity in "log-likelihood", "posteriors", "em":
        assert verdict(arrays, quantity, f"{family}/missing-steps").verdict == "agrees"


def test_an_update_on_arrays_is_judged_and_may_not_change_them():
    def in_place(log_start, log_transitions, log_emissions):
        log_emissions[0] += log_start

    assert verdict(holding(em_step=lambda start, transitions, log_emissions: (start, transitions)), "em").failed
    assert verdict(holding(viterbi=in_place), "viterbi").detail == "changed its arguments"


@pytest.mark.parametrize("case", ["ending", "ragged", "one-step"])
def test_an_update_that_takes_ends_also_serves_models_without(case):
    def em_step(start, transitions, end, log_emissions):
        firsts, rows = 0, 0
        for table in log_emissions:
            table = np.vstack([table[:-1], table[-1] + np.log(end)])
            alpha = arrays.forward(np.log(start), np.log(transitions), table)
            beta = arrays.backward(np.log(transitions), table) - arrays.log_sum(alpha[-1])
            pairs = np.exp(alpha[:-1, :, None] + np.log(transitions) + (table + beta)[1:, None]).sum(axis=0)
            firsts, rows = firsts + np.exp(alpha[0] + beta[0]), rows + np.c_[pairs, np.exp(alpha[-1] + beta[-1])]
        rows /= rows.sum(axis=1, keepdims=True)
        return firsts / len(log_emissions), rows[:, :-1], rows[:, -1]

    assert verdict(em_step, "em", f"categorical/{case}").verdict == "agrees"


def test_either_of_two_forms_can_fail():
    exec(UNMASKED, names := {})
    assert verdict(holding(**names), case="categorical/ordinary").right
    assert verdict(holding(**names)).verdict == "wrong"
    assert verdict(holding(log_likelihood=lambda model, x: 0.0, log_likelihoods=arrays.log_likelihoods)).failed
    assert "one result for each" in verdict(holding(log_likelihoods=lambda model, sequences: [0.0])).detail


def test_scripts_reproduce_the_fault_of_every_kind_of_subject(tmp_path):
    (tmp_path / "unmasked.py").write_text(UNMASKED)
    truth, scripts = Truth(CASES["categorical/ragged"].model, CASES["categorical/ragged"].data), []
    for subject in File(tmp_path / "unmasked.py"), Doubled(), Doubled(3), holding(log_likelihood=lambda model, x: 0.1):
        contestant = Contestant(as_backend(subject))
        scripts.append(script(contestant, truth, contestant.trial("log-likelihood", truth)[0]))
    assert "backend = Doubled()" in scripts[1] and all("'float64'" in text for text in scripts)
    together = "\n".join(text.replace("raise SystemExit", "print") for text in scripts)
    done = subprocess.run([sys.executable], input=together, capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.count("  wrong  ") == done.stdout.count("\n1\n") == len(scripts), done.stderr
