"""Files that are written whole or not at all."""

import contextlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty draft with the same suffix, which takes the place of `path` if the block succeeds."""
    with _draft_of(path) as (draft, mode):
        if mode is not None:
            draft.touch(mode, exist_ok=False)
        yield draft


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace `path`. On Linux the draft has no name until it is complete, so a killed process leaves none behind."""
    with _draft_of(path) as (draft, mode):
        if mode is None or not _written_unnamed(draft, mode, content):
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0)) as file:
                file.write(content)


@contextlib.contextmanager
def _draft_of(path: str | os.PathLike[str]) -> Iterator[tuple[Path, int | None]]:
    """An unused name and the mode to create it with; for a pipe or device, which must stay, `path` itself and None."""
    old = os.stat(path) if os.path.exists(path) else None
    if old is not None and not stat.S_ISREG(old.st_mode):
        yield Path(path), None
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        # Whoever opens a draft can read on after its mode has changed, so it is private from the start.
        yield draft, 0o666 if old is None else old.st_mode & stat.S_IRUSR | stat.S_IWUSR
        if old is not None:
            _copy_access(old, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _written_unnamed(draft: Path, mode: int, content: bytes) -> bool:
    """Whether the system let a file be written first and named `draft` afterwards."""
    try:
        descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            # Python follows the link in /proc only if it is given a descriptor, which the absolute path then ignores.
            os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
    except (AttributeError, OSError):
        return False
    return True


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Give `draft` the old owner, group and mode, as far as we may. Another group gets no more than everyone had."""
    if hasattr(os, "chown"):
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.chown(draft, owner, group)
    mode = stat.S_IMODE(old.st_mode)
    draft.chmod(mode if draft.stat().st_gid == old.st_gid else mode & (~stat.S_IRWXG | mode << 3))
