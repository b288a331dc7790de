"""Every backend on the whole catalogue.

Each backend answers each case of the [catalogue](../../docs/referee.md): the log-likelihood, the posteriors, a Viterbi
path and one Baum-Welch update. A peer answers through its [public calls](../../docs/peers.md), and is judged at the
precision at which it runs. The reference is checked in [the precision experiment](../precision/README.md). Most cases
are hard on purpose and one defect fails many of them, so read the defects first: the counts do not say how often
everyday data would make a library fail.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import hmmlab as hl
from harness import Task, run
from hmmlab.backend import ENGINES
from hmmlab.formats.rows import Row
from hmmlab.referee.cases import Case
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.isolated import Worker
from hmmlab.referee.kinds import KINDS
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import NOT_JUDGED, REFERENCE, Verdict
from scoreboard.defects import explanation, outcome, scripts
from scoreboard.page import draw
from scoreboard.r_packages import PACKAGES, command, version

PEERS = ["hmmlearn", "hmmlearn-scaling", "pomegranate", "pomegranate-float32", "dynamax", "dynamax-float32", *PACKAGES]
"""One that is not installed is skipped, and the page says how to install it."""
TIMEOUT = 120
SETTINGS = {  # Nearly all of dynamax's time here is compilation.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": "--xla_cpu_use_fusion_emitters=false",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def judged(contestant: Contestant, quantity: str, truth: Truth) -> Verdict:
    if truth.doubt(quantity):
        return Verdict(NOT_JUDGED)
    if contestant.name == truth.name and quantity != "em":  # The referee has an M-step of its own.
        return Verdict(REFERENCE)
    return contestant.trial(quantity, truth)[0]


def answers(contestant: Contestant, truths: dict[Case, Truth]) -> list[Row]:
    """On cases of one kind: a row for each quantity, verdict and defect. Only failures name their families."""
    rows: dict[tuple[str | None, ...], Row] = {}
    for case, truth in truths.items():
        for quantity in case.kind.quantities:
            verdict = judged(contestant, quantity, truth)
            defect = explanation(verdict, truth) if verdict.failed else None
            new = {"group": case.kind.group, "backend": contestant.name, "quantity": quantity}
            row = rows.setdefault((quantity, verdict.verdict, defect), new | {"verdict": verdict.verdict, "cases": 0})
            row["cases"] += 1
            if verdict.failed:
                row.setdefault("defect", defect)
                row.setdefault("first", verdict.note)
                row.setdefault("families", []).append(case.family)
    return list(rows.values())


def judge_all(contestants: list[Contestant], cases: list[Case]) -> Iterator[Row]:
    truths = {case: Truth(case.model, case.data) for case in cases}
    with ThreadPoolExecutor(hl.get_threads()) as pool:
        for rows in pool.map(partial(answers, truths=truths), contestants):
            yield from rows


def run_scripts(backends: list[str]) -> list[Row]:
    with ThreadPoolExecutor(hl.get_threads()) as pool:
        return list(pool.map(outcome, scripts(backends)))


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    contestants, found = [Contestant(name) for name in ENGINES], []
    for name in PEERS:
        try:
            if name in PACKAGES:
                found.append({"backend": name, "version": version(name)})
            else:
                hl.get_backend(name).require()
        except hl.MissingBackendError as error:
            found.append({"backend": name, "skipped": str(error)})
        else:
            backend = command(name) if name in PACKAGES else name
            contestants.append(Contestant(backend, Worker(SETTINGS, quiet=True), TIMEOUT))
    # The name of a kind comes from that of a function, so it has no space.
    yield "installed peers", lambda: found
    yield "defect scripts", partial(run_scripts, [contestant.name for contestant in contestants])
    cases = catalogue(["categorical"] if options.quick else FAMILIES)
    for kind in KINDS:
        yield kind.name, partial(judge_all, contestants, [case for case in cases if case.kind is kind])


if __name__ == "__main__":
    run(tasks, draw)
