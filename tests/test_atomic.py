"""Files are replaced whole and in private, and commands end cleanly, whatever happens to the process."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from hmmlab.formats.atomic import replacing, write_whole

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mask = os.umask(0o022)
    yield
    os.umask(mask)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.csv").write_text("old")
    path.chmod(0o600)
    return path


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def through_a_draft(path, content):
    with replacing(path) as draft:
        draft.write_bytes(content)


@pytest.fixture(params=["draft", "unnamed", "no unnamed files"])
def write(request, monkeypatch):
    if request.param == "no unnamed files":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    return through_a_draft if request.param == "draft" else write_whole


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400, 0o755])
def test_the_mode_is_kept_and_the_draft_is_private_until_then(write, old, mode, monkeypatch):
    old.chmod(mode)
    before, chmod = [], os.chmod
    monkeypatch.setattr(os, "chmod", lambda path, *rest, **_: (before.append(mode_of(path)), chmod(path, *rest)))
    write(old, b"new")
    assert (before, mode_of(old), old.read_bytes(), os.listdir()) == ([0o600], mode, b"new", [old.name])


def test_a_new_file_follows_the_umask_and_a_link_or_device_stays(write, old):
    write("new", b"new")
    os.symlink(old, "link")
    write("link", b"new")
    write(os.devnull, b"new")
    assert (mode_of("new"), os.path.islink("link"), old.read_bytes()) == (0o644, True, b"new")
    with pytest.raises(FileNotFoundError, match="absent/new'"):
        write("absent/new", b"new")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept_and_another_group_gains_nothing(old, monkeypatch):
    os.chown(old, 123, 456)
    old.chmod(0o664)
    write_whole(old, b"new")
    assert (old.stat().st_uid, old.stat().st_gid, mode_of(old)) == (123, 456, 0o664)
    monkeypatch.setattr(os, "chown", lambda *_: None)
    write_whole(old, b"new")
    assert mode_of(old) == 0o644


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_library_call_that_is_killed_while_it_writes_leaves_no_draft(old):
    script = f"""
import resource, signal
from hmmlab.formats.atomic import write_whole
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_whole({old.name!r}, bytes(5000))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGXFSZ
    assert (os.listdir(), old.read_text()) == ([old.name], "old")


COMMAND = """
import signal, sys, types
from hmmlab import cli
from hmmlab.formats.atomic import replacing

def run(arguments):
    {body}
    return 0

sys.modules["hmmlab.cli.score"] = types.SimpleNamespace(configure=lambda parser: None, run=run)
{before}
sys.exit(cli.main(["score"]))
"""


def command(body, redirection="", before=""):
    """The real entry point, around a subcommand that does just `body`."""
    script = COMMAND.format(body=body, before=before)
    shell = ["sh", "-c", f'exec "$0" -c "$1" {redirection}', sys.executable, script]
    done = subprocess.run(shell, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("ignored", [False, True])
def test_a_terminated_command_leaves_the_old_file_and_no_draft(old, name, ignored):
    body = f"with replacing('old.csv') as draft: draft.write_text('new'); signal.raise_signal(signal.{name})"
    before = f"signal.signal(signal.{name}, signal.{'SIG_IGN' if ignored else 'SIG_DFL'})"
    assert command(body, before=before) == (0 if ignored else -getattr(signal, name), "", "")
    assert (os.listdir(), old.read_text(), mode_of(old)) == ([old.name], "new" if ignored else "old", 0o600)


CLOSED = 2, "", "hmmlab score: standard output is closed\n"
STREAMS = [
    ("print(1)", ">&-", CLOSED),
    ("sys.stdout.buffer.write(bytes(10**5))", "<&- >&-", CLOSED),
    ("pass", ">&- 2>&-", (0, "", "")),
    ("print('a note', file=sys.stderr); print(1)", "2>&-", (0, "1\n", "")),
    ("open('absent')", "2>&-", (2, "", "")),
    ("open('absent')", "2</dev/null", (2, "", "")),
]


@pytest.mark.parametrize(("body", "redirection", "expected"), STREAMS)
def test_closed_streams(body, redirection, expected):
    assert command(body, redirection) == expected


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_line():
    assert command("print(1)", ">/dev/full") == (2, "", "hmmlab score: [Errno 28] No space left on device\n")
