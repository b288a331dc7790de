"""Memory, start-up and compilation.

Memory is the peak of resident memory during one call, above its level before the call, in a fresh process that
already holds the data and the compiled code. It includes the result. The model has 16 states, the data are a sample
of a million steps repeated, a fit makes two updates, and hmmlearn runs in its `scaling` mode. Start-up is a whole
process that imports the library, builds a model and scores 100 steps; the two libraries take turns. Compilation is
timed in a process whose Numba cache is empty; `fit` is Baum-Welch from a given model, and `fit from scratch` includes
its restarts.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

import hmmlab as hl
from benchmark.memory import watch_memory
from benchmark.problems import problem
from benchmark.shapes import Shape
from harness import Page, Task, run
from hmmlab.formats.rows import Row
from hmmlab.plot.style import backend_style
from hmmlab.referee.isolated import Worker
from hmmlab.referee.timing import prepare_operation

JOBS = {"score": "log-likelihood", "decode": "viterbi", "fit": "em"}
PARAMETERS = "[.6, .4], [[.9, .1], [.2, .8]], [[.5, .4, .1], [.1, .3, .6]]"
SCORING = {
    "native": f"""
import hmmlab as hl
start, transitions, probs = {PARAMETERS}
print(hl.log_likelihood(hl.HMM(start, transitions, hl.Categorical(probs)), [0, 2, 2, 1] * 25))
""",
    "hmmlearn": f"""
from hmmlearn.hmm import CategoricalHMM
model = CategoricalHMM(2)
model.startprob_, model.transmat_, model.emissionprob_ = {PARAMETERS}
print(model.score([[0], [2], [2], [1]] * 25))
""",
}
FAMILIES = ("categorical", "gaussian")
FIRST_SHAPES = (Shape(2, 1000), Shape(16, 1000, family="gaussian"))


def tasks(options: argparse.Namespace) -> Iterator[Task]:
    steps = 10**5 if options.quick else 10**7
    for family in FAMILIES:
        for backend in ("native", "hmmlearn-scaling"):
            yield f"memory {family} {backend}", partial(memory, family, steps, backend)
    yield "ten times the steps", partial(memory, "categorical", 10 * steps, "native")
    yield "start-up", partial(start_up, 3 if options.quick else 9)
    for shape in FIRST_SHAPES:
        yield f"compilation {shape.label}", partial(compilation, shape)
    yield "read-only", read_only


def memory(family: str, steps: int, backend: str) -> Iterator[Row]:
    for job in JOBS:
        with Worker() as worker:
            try:
                row = worker.call(_one_call, family, steps, backend, JOBS[job], timeout=300)
            except hl.MissingBackendError:
                return
        yield {"kind": "memory", "backend": backend, "family": family, "steps": steps, "job": job} | row


def _one_call(family: str, steps: int, backend: str, operation: str) -> Row:
    model, sample, _ = problem(Shape(16, min(steps, 10**6), family=family))
    engine, x = hl.get_backend(backend), np.tile(sample, steps // len(sample))
    prepare_operation(engine, operation, model, sample[:50_000], None, 1).run()
    call = prepare_operation(engine, operation, model, x, None, 2)
    peak, begin = watch_memory(), time.perf_counter()
    result = call.run()
    row = {"seconds": time.perf_counter() - begin, "megabytes": peak()}
    # One number for each answer, so that the backends and sizes can be seen to agree.
    answer = call.read(result)
    if operation == "viterbi":
        answer = hl.score_path(model, x, answer).log_joint
    elif operation == "em":
        answer = hl.log_likelihood(answer, x)
    return row | {"per_step": answer / steps}


def start_up(repeats: int) -> Iterator[Row]:
    scripts = dict(SCORING)
    try:
        hl.get_backend("hmmlearn").require()
    except hl.MissingBackendError:
        del scripts["hmmlearn"]
    scores = [float(_python(script)[1]) for script in scripts.values()]  # This also fills the caches.
    np.testing.assert_allclose(scores, scores[0], rtol=1e-12)
    for _ in range(repeats):
        for backend, script in scripts.items():
            yield {"kind": "start-up", "backend": backend, "seconds": _python(script)[0]}


def compilation(shape: Shape) -> Iterator[Row]:
    model, x, _ = problem(shape)
    with tempfile.TemporaryDirectory() as cache, Worker({"NUMBA_CACHE_DIR": cache}) as worker:
        yield {"kind": "compilation", "shape": shape.label, "seconds": worker.call(_first_calls, model, x)}


def _first_calls(model: hl.HMM, x: np.ndarray) -> dict[str, float]:
    calls = {
        "score": lambda: hl.log_likelihood(model, x),
        "decode": lambda: hl.viterbi(model, x),
        "fit": lambda: hl.baum_welch(model, x),
        "fit from scratch": lambda: hl.fit(x, model.n_states, model.emissions.family),
    }
    return {name: timeit.timeit(call, number=1) for name, call in calls.items()}


def read_only() -> Iterator[Row]:
    """Score twice with a copy of the library that can hold no cache: a file stands where each folder would go."""
    with tempfile.TemporaryDirectory() as home:
        copy = Path(home, "hmmlab")
        shutil.copytree(Path(hl.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for package in list(copy.rglob("__init__.py")):
            package.with_name("__pycache__").touch()
        script = SCORING["native"] + f"assert hl.__file__.startswith({home!r})"
        settings = {"PYTHONPATH": home, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
        yield {"kind": "read-only", "seconds": [_python(script, **settings)[0] for _ in range(2)]}


def _python(script: str, **settings: str) -> tuple[float, bytes]:
    begin = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings)
    return time.perf_counter() - begin, output


def draw(rows: list[Row], page: Page) -> None:
    def of(kind: str) -> list[Row]:
        return [row for row in rows if row["kind"] == kind]

    _draw_memory(of("memory"), page)
    medians = {}
    for backend in dict.fromkeys(row["backend"] for row in of("start-up")):
        times = [row["seconds"] for row in of("start-up") if row["backend"] == backend]
        medians[backend] = np.median(times)
        page.text(f"Start-up with {backend}: {medians[backend]:.2f} s ({min(times):.2f} to {max(times):.2f}).")
    if "hmmlearn" in medians:
        page.text(f"hmmlab starts and scores in {medians['native'] / medians['hmmlearn']:.2f} of hmmlearn's time.")
    page.text("Seconds for the first calls ever, made in this order:")
    first = [
        {"Problem": row["shape"], **row["seconds"], "all": sum(row["seconds"].values())} for row in of("compilation")
    ]
    page.text(tabulate(first, "keys", "github", floatfmt=".1f"))
    cold, warm = of("read-only")[0]["seconds"]
    page.text(f"From a read-only install, the first process that scores takes {cold:.1f} s and the next {warm:.2f} s.")


def _draw_memory(rows: list[Row], page: Page) -> None:
    steps = rows[0]["steps"]
    if measured := [row for row in rows if row["steps"] == steps and row["megabytes"] is not None]:
        backends = {row["backend"]: [one for one in measured if one["backend"] == row["backend"]] for row in measured}
        most = [
            f"{backend} needs at most "
            + ", ".join(f"{max(r['megabytes'] for r in own if r['job'] == job):,.0f} MB to {job}" for job in JOBS)
            for backend, own in backends.items()
        ]
        with page.figure("memory", f"On {steps:,} steps, {'; '.join(most)}.", (7, 3.2)) as figure:
            ax = figure.subplots()
            for place, (backend, own) in enumerate(backends.items()):
                places, sizes = np.arange(len(own)) + 0.4 * place, [row["megabytes"] for row in own]
                bars = ax.barh(places, sizes, 0.38, color=backend_style(backend)["color"], label=backend)
                ax.bar_label(bars, fmt="{:,.0f}", padding=3)
            ax.set_yticks(places - 0.2 * place, [f"{row['job']}, {row['family']}" for row in own])
            ax.set(xlabel=f"Extra peak memory on 16 states and {steps:,} steps (MB)", xmargin=0.1)
            ax.invert_yaxis()
            ax.legend()
    keys = ("family", "steps", "job", "backend", "megabytes", "seconds", "per_step")
    table = [[row[key] for key in keys] for row in rows]
    headers = ("Family", "Steps", "Job", "Backend", "MB", "Seconds", "Log-probability a step")
    page.text(tabulate(table, headers, "github", floatfmt=("", "", "", "", ",.0f", ".2f", ".9f"), intfmt=","))


if __name__ == "__main__":
    run(tasks, draw)
