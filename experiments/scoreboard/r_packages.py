"""The peers in R, which answer through the programs in experiments/r_peers."""

import shutil
import subprocess
from pathlib import Path

import hmmlab as hl
from hmmlab.referee.command import Command

PACKAGES = ("depmixS4", "HiddenMarkov")
FOLDER = Path(__file__).resolve().parents[1] / "r_peers"


def version(package: str) -> str:
    """Such as "depmixS4 1.5-1 in R 4.5.3". Raises `MissingBackendError` where the package cannot answer."""
    remedy = f"`conda install -c conda-forge r-{package.lower()} r-jsonlite`"
    if not shutil.which("Rscript"):
        raise hl.MissingBackendError(f"Rscript is not on the path: {remedy}")
    versions = f'cat(paste("{package}", getNamespaceVersion("{package}"), "in R", getRversion()))'
    code = f'invisible(loadNamespace("jsonlite")); {versions}'
    done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
    if done.returncode:
        raise hl.MissingBackendError(f"R lacks {package} or jsonlite: {remedy}")
    return done.stdout.strip()


def command(package: str) -> Command:
    version(package)  # Says what to install, where the program would only fail to start.
    return Command(["Rscript", f"{package}.R"], FOLDER, package)
