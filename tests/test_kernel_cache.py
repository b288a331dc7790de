"""Compiled kernels are rebuilt whenever the package or their file has changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import hmmlab as hl
from hmmlab import fingerprint, jit, kernel_cache

PACKAGE = Path(hl.__file__).parent


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "hmmlab", ignore=shutil.ignore_patterns("__pycache__"))


def test_a_constant_from_another_file_is_compiled_anew_in_the_same_place(copy):
    source = "from hmmlab.jit import kernel\nfrom hmmlab.size import SIZE\n@kernel\ndef size(): return SIZE\n"
    (copy / "model" / "probe.py").write_text(source)
    command = [sys.executable, "-B", "-c", "from hmmlab.model.probe import size; print(size())"]
    env = os.environ | {"PYTHONPATH": str(copy.parent), "NUMBA_CACHE_DIR": ""}
    for size in 256, 128:
        (copy / "size.py").write_text(f"SIZE = {size}\n")
        assert int(subprocess.check_output(command, env=env)) == size
    assert len(list(copy.rglob("*.nb?"))) == 1


def test_the_fingerprint_follows_the_code_and_nothing_else(copy, monkeypatch):
    monkeypatch.setattr(fingerprint, "__file__", str(copy / "fingerprint.py"))
    module = copy / "model" / "hmm.py"
    module.write_bytes(module.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    (copy / ".ipynb_checkpoints").mkdir()
    for litter in "._jit.py", "jit.py~", ".ipynb_checkpoints/jit.py":
        (copy / litter).write_text("litter")
    assert fingerprint.fingerprint_on_disk() == fingerprint.FINGERPRINT
    module.rename(module.with_name("hmn.py"))
    assert fingerprint.fingerprint_on_disk() != fingerprint.FINGERPRINT


def doubled(x: int) -> int:
    return 2 * x


@pytest.fixture
def from_cache(tmp_path, monkeypatch):
    """Set a kernel up as a new process would, check it, and say whether it was loaded from disk."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def from_cache():
        dispatcher = jit.trusted_kernel(doubled)
        assert dispatcher(21) == 42
        return bool(dispatcher.stats.cache_hits)

    return from_cache


DAMAGE = {
    "empty": lambda _: b"",
    "cut in the hash": lambda data: data[:9],
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "one bit of the code": lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    "longer": lambda data: data + b"\n",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(from_cache, tmp_path, damage):
    assert not from_cache()
    (file,) = tmp_path.rglob("*.nb?")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [from_cache(), from_cache()] == [False, True]


def test_a_file_that_can_be_neither_read_nor_replaced_costs_only_time(from_cache, tmp_path):
    from_cache()
    (file,) = tmp_path.rglob("*.nb?")
    file.unlink()
    file.mkdir()
    assert not from_cache()


def test_nothing_is_stored_once_the_package_has_changed_under_the_process(from_cache, monkeypatch):
    monkeypatch.setattr(kernel_cache, "fingerprint_on_disk", lambda: "upgraded")
    assert [from_cache(), from_cache()] == [False, False]


def test_disabled_compilation_is_refused_in_one_line(tmp_path):
    hl.save(hl.HMM([1], [[1]], hl.Gaussian([0], [1])), tmp_path / "model.json")
    command = [sys.executable, "-c", "import sys; from hmmlab.cli import main; sys.exit(main())"]
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    (tmp_path / "x.csv").write_text("x\n0.5\n1.5\n")
    done = subprocess.run([*command, "score", "model.json", "x.csv"], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].endswith(
        b"NUMBA_DISABLE_JIT is set, but hmmlab's kernels run only when compiled; unset it"
    )
