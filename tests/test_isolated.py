import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import hmmlab as hl
from hmmlab.referee.isolated import Crashed, TimedOut, Worker


def test_a_worker_is_reused_and_errors_come_back():
    with Worker(env={"GREETING": "hello"}) as worker:
        first = worker.call(os.getpid)
        assert worker.call(lambda name: os.environ[name], "GREETING") == "hello"
        with pytest.raises(hl.HMMError, match="unknown"):
            worker.call(hl.get_backend, "nobody")
        with pytest.raises(RuntimeError, match="SystemExit: 3"):
            worker.call(sys.exit, 3)
        assert worker.call(os.getpid) == first != os.getpid()
    assert not psutil.pid_exists(first)


def test_a_hang_or_a_crash_costs_one_call():
    with Worker() as worker:
        first = worker.call(os.getpid)
        with pytest.raises(TimedOut):
            worker.call(time.sleep, 600, timeout=0.1)
        assert not psutil.pid_exists(first)
        with pytest.raises(Crashed, match="Killed"):
            worker.call(signal.raise_signal, signal.SIGKILL)
        assert worker.call(abs, -2) == 2


def test_a_script_needs_no_main_guard_and_keeps_its_output_clean(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from hmmlab.referee.isolated import Worker\n"
        "import multiprocessing\n"
        "def double(n):\n    multiprocessing.kept = multiprocessing.RLock()\n"
        "    print('noise', flush=True)\n    return 2 * n\n"
        "worker = Worker()\nprint(worker.call(double, 21))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=80)
    assert (done.returncode, done.stdout, done.stderr) == (0, "42\n", "noise\n")
