"""What identifies this copy of hmmlab. The version number does not: it stays the same from commit to commit."""

import hashlib
import os


def fingerprint_on_disk() -> str:
    """A hash of every module's name and source, wherever the package lies and whatever its line ends."""
    digest, root = hashlib.sha256(), os.path.dirname(__file__)
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if name.isidentifier() and name != "__pycache__")
        for name in sorted(files):
            if name.endswith(".py") and name[:-3].isidentifier():
                path = os.path.join(folder, name)
                with open(path, "rb") as file:
                    source = file.read().replace(b"\r\n", b"\n")
                digest.update(os.fsencode(path[len(root) :].replace(os.sep, "/")) + b"\0" + source + b"\0")
    return digest.hexdigest()


FINGERPRINT = fingerprint_on_disk()
"""Taken on import, since an upgrade changes the files under a process but not the code that it runs."""
