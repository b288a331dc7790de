"""A resumed fit ends where an unbroken one does."""

import itertools
import json
import shutil

import pytest

import hmmlab as hl
from family_examples import EXAMPLES
from hmmlab.learning import checkpoints
from hmmlab.learning.search.stages import Search
from sharded_examples import Watched, assert_same_fit, problem, watched_problem


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_family_resumes_to_the_same_bits(path, name):
    model, x = problem(name, gaps=0.1)
    hl.baum_welch(model, x, max_iter=3, tol=None, checkpoint=path)
    found, unbroken = (hl.baum_welch(model, x, max_iter=6, tol=None, checkpoint=file) for file in (path, None))
    assert_same_fit(found, unbroken, tolerance=1e-14)
    for parameter, values in unbroken.model.parameters().items():
        assert (found.model.parameters()[parameter] == values).all()


def test_after_ctrl_c_no_update_is_made_twice(path, monkeypatch):
    model, x = watched_problem()
    unbroken = hl.baum_welch(model, x)
    watched_problem(monkeypatch, at_4=interrupt)
    with pytest.raises(KeyboardInterrupt):
        hl.baum_welch(model, x, checkpoint=path)
    updates = []
    monkeypatch.setattr(Watched, "on_update", lambda: updates.append(1))
    for _ in range(2):  # A finished fit is only read back.
        assert_same_fit(hl.baum_welch(model, x, checkpoint=path), unbroken, tolerance=0)
        assert len(updates) == unbroken.n_updates - 3


def test_the_file_that_a_crash_would_leave_resumes(path, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "WORK_PER_WRITE", 0)
    model, x = watched_problem(monkeypatch, at_4=lambda: shutil.copy(path, tmp_path / "left.json"))
    unbroken = hl.baum_welch(model, x, checkpoint=path)
    assert len(json.loads((tmp_path / "left.json").read_text())["history"]) == 4
    assert_same_fit(hl.baum_welch(model, x, checkpoint=tmp_path / "left.json"), unbroken, tolerance=0)


@pytest.mark.parametrize("stop", range(1, 5))
def test_a_fit_from_scratch_resumes_between_leaps_without_searching_again(path, stop, monkeypatch):
    x, options = problem("categorical")[1], {"family": "categorical", "restarts": 2, "tol": 1e-12}
    unbroken, calls, save = hl.fit(x, 3, **options), itertools.count(1), checkpoints.Checkpoint.save_if_due
    monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", lambda *_: next(calls) == stop and interrupt())
    with pytest.raises(KeyboardInterrupt):
        hl.fit(x, 3, checkpoint=path, **options)
    monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", save)
    monkeypatch.setattr(Search, "explore", None)
    assert_same_fit(hl.fit(x, 3, checkpoint=path, **options), unbroken, tolerance=0)
    with pytest.raises(hl.HMMError, match="other settings"):
        hl.fit(x, 3, checkpoint=path, seed=1, **options)


def test_another_fits_checkpoint_is_refused_and_kept(path):
    (model, x), (other_model, _) = problem(), problem(seed=5)
    hl.baum_welch(model, x, max_iter=2, checkpoint=path)
    content, nudged = path.read_bytes(), [x[0] + 1e-3, *x[1:]]
    for first, data, options in [
        (other_model, x, {}),
        (model, x[1:], {}),
        (model, nudged, {}),
        (model, x, {"freeze": {"means"}}),
        (model, x, {"pseudocounts": 1}),
        (model, x, {"weights": [2] * 12}),
        (model, x, {"max_iter": 1}),
    ]:
        with pytest.raises(hl.HMMError, match="checkpoint"):
            hl.baum_welch(first, data, checkpoint=path, **options)
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:200],
        lambda text: "notes of the user's",
        lambda text: text.replace('"fit"', '"fat"'),
        lambda text: text.replace('"history"', '"story"'),
        lambda text: text.replace('"means"', '"ways"'),
        lambda text: text.replace("hmmlab-checkpoint", "hmmlab-model"),
    ],
)
def test_a_file_that_is_no_sound_checkpoint_is_refused_and_kept(path, spoil):
    model, x = problem()
    hl.baum_welch(model, x, max_iter=2, checkpoint=path)
    path.write_text(content := spoil(path.read_text()))
    with pytest.raises(hl.HMMError, match=r"run\.json"):
        hl.baum_welch(model, x, checkpoint=path)
    assert path.read_text() == content


def test_an_empty_file_is_a_fresh_start(path):
    path.touch()
    assert hl.baum_welch(*problem(), max_iter=2, checkpoint=path).n_updates == 2
    assert path.stat().st_size


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    for wrong in tmp_path, tmp_path / "absent" / "run.json", True:
        with pytest.raises(hl.HMMError, match="checkpoint"):
            hl.baum_welch(*problem(), checkpoint=wrong)
