"""Runtime against hmmlearn, pomegranate and dynamax.

A cell is one operation on one shape of problem, in float64, with data sampled from the model (32 symbols unless a
family is named). Each backend has a fresh process of its own on the same two cores, which it keeps until it crashes or
meets the hard time-out. The peers run in their fastest settings, with conversion and compilation off the clock.
`native` runs through the public functions on an array and `lengths=`, input checks included. Every model is built once.
A time is the median of repeated warm calls, and bars span the quartiles; a call that takes over half a second is
repeated only once or twice. Where a peer's call takes under 0.1 s, `native` and the leading peers then take turns four
more times, and the figures are medians over the five rounds. An EM update is a run of 3 updates from the same start (10
on most small shapes, 1 on the banded chain) divided by their number; only `native`'s run also pays for scoring the last
model.

Each timed answer is checked against a separate log-space engine, and only correct ones are ranked: the
log-likelihood and the probability of the Viterbi path within 1e-9 relative, posteriors within 1e-6, the
log-likelihood after EM within 1e-8 relative. hmmlearn and pomegranate time out after 20 s. They are stopped as
*outpaced* once they have taken 0.4 s and three times as long as a correct peer, when they cannot be the fastest.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import asdict, fields
from functools import partial

import numpy as np
from tqdm import tqdm

import hmmlab as hl
from benchmark.findings import draw
from benchmark.ranking import cells
from benchmark.shapes import Shape, chosen, groups, parsed
from benchmark.trials import trials
from harness import ROOT, Task, run
from hmmlab.backend import Prepared
from hmmlab.formats.rows import Row
from hmmlab.referee.isolated import Worker
from hmmlab.referee.timing import OPERATIONS, measure

# The likeliest winners come first, so that slower peers can be stopped early.
BACKENDS = ["native", "dynamax", "hmmlearn-scaling", "hmmlearn", "pomegranate"]
CORES = 2
PEER_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # A second thread makes hmmlearn's full covariances slower, and nothing faster.
    "JAX_ENABLE_X64": "1",  # Or each call would pay for switching to float64.
    # Sequences of 60 lengths take dynamax minutes to compile, which a second run need not repeat.
    "JAX_COMPILATION_CACHE_DIR": str(ROOT / "build" / "jax"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "4",
}


class Narrowing(argparse.Action):
    """An option that selects part of the run, which must not replace the results of a whole one."""

    def __call__(self, parser, namespace, values, option_string=None):
        setattr(namespace, self.dest, values)
        namespace.out = namespace.out or ROOT / "build" / "part"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=11, help="draws the untuned shapes")
    about = "Any of these writes to build/part instead of results."
    narrow = partial(parser.add_argument_group("part of a run", about).add_argument, nargs="+", action=Narrowing)
    names, keys = ", ".join(groups(0, quick=False)), ", ".join(field.name for field in fields(Shape))
    narrow("--shapes", metavar="NAME", default=[], help=f"these groups ({names}), or labels that hold these words")
    narrow("--custom", metavar="SHAPE", default=[], type=parsed, help=f"such as states=7,steps=500; keys: {keys}")
    narrow("--backends", choices=hl.backend_names(), default=BACKENDS, metavar="NAME", help="only these")
    narrow("--operations", choices=OPERATIONS, default=OPERATIONS, help="only these")


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    if hasattr(os, "sched_setaffinity"):  # The workers inherit it.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
        hl.set_threads()
    workers = {
        backend: Worker({} if backend == "native" else PEER_SETTINGS, quiet=True) for backend in options.backends
    }
    for group, shape in chosen(groups(options.seed, options.quick), options.shapes, options.custom):
        # The sparse sweep asks only how our own time grows; the grid has a sparse shape with the peers.
        backends = {name: worker for name, worker in workers.items() if group != "sparse" or name == "native"}
        name = f"{group}: {shape.label} (seed {shape.seed}; {' '.join([*backends, *options.operations])})"
        yield name, partial(timed, group, shape, backends, options.operations, 0.03 if options.quick else 0.12)
    yield "dgemm", partial(Worker().call, dgemm)  # Our own BLAS has threads from before the pinning.


def timed(group: str, shape: Shape, workers: dict[str, Worker], operations: list[str], seconds: float) -> list[Row]:
    about = {"group": group, "shape": shape.label} | asdict(shape)
    rows = [about | row for row in trials(shape, workers, operations, seconds)]
    for cell in cells(rows):
        tqdm.write(cell.line())
    return rows


def dgemm() -> list[Row]:
    """The rate of a large matrix product on the same cores, as the most that the machine can do."""
    matrix, product = np.random.default_rng(0).random((2, 1536, 1536))
    timing = measure(Prepared(lambda: np.matmul(matrix, matrix, out=product), lambda _: None))
    return [{"group": "dgemm", "gigaflops": 2 * len(matrix) ** 3 / timing.low / 1e9}]


if __name__ == "__main__":
    run(tasks, draw, configure)
