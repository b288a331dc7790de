"""Baum-Welch on a Dask cluster.

A model of 16 Gaussian states is fitted to sequences of 1,000 steps by a `LocalCluster` on loopback, whose workers
are processes of one thread each. A cluster of one worker and a cluster of two take turns at five short fits, so that
a change in the machine's speed meets both. Times are medians over the updates, after the data have been placed.
Bytes are all that crossed the loopback interface, with headers and both clusters' heartbeats. The client and the
schedulers share the machine's cores with the workers.
"""

import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
from distributed import Client, LocalCluster
from tabulate import tabulate

import harness
import hmmlab as hl
from hmmlab.plot.style import PALETTE

STATES, LENGTH, UPDATES, TURNS, TARGET, MANY = 16, 1000, 3, 5, 1.7, 100
SIZES, QUICK_SIZES = (10_000, 100_000, 1_000_000, 10_000_000), (10_000, 100_000, 1_000_000)
SHARDS = (2, 10, 30, MANY)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


class MeteredClient(Client):
    """Reads the clock and the loopback counter whenever results arrive, which is once an update."""

    def gather(self, *arguments, **options):
        results = super().gather(*arguments, **options)
        self.readings.append(reading())
        return results


def reading():
    counters = psutil.net_io_counters(pernic=True)
    return time.perf_counter(), next(counters[name].bytes_sent for name in counters if name.lower().startswith("lo"))


def model(seed):
    rng = np.random.default_rng(seed)
    moves = 0.8 * np.eye(STATES) + 0.2 * rng.dirichlet(np.ones(STATES), STATES)
    emissions = hl.Gaussian(np.arange(STATES) + rng.normal(0, 0.3, STATES), rng.uniform(0.5, 2, STATES))
    return hl.HMM(np.full(STATES, 1 / STATES), moves, emissions)


def metered(client, x, **options):
    client.readings = [reading()]
    fit = hl.baum_welch(model(1), x, max_iter=UPDATES + 1, tol=None, client=client, progress=False, **options)
    updates = np.array(client.readings[-UPDATES - 2 : -1])  # The last pass only scores.
    seconds, sent = np.diff(updates, axis=0).T
    return {
        "seconds": np.median(seconds),
        "quartiles": np.percentile(seconds, [25, 75]).tolist(),
        "bytes": np.median(sent),
        "first_bytes": updates[0, 1] - client.readings[0][1],
        "log_likelihood": fit.log_likelihood,
    }


@contextmanager
def started(workers, x):
    with LocalCluster(n_workers=workers, threads_per_worker=1, **LOOPBACK) as cluster, MeteredClient(cluster) as client:
        metered(client, x[: 4 * LENGTH], lengths=[LENGTH] * 4)  # Workers import hmmlab and load its kernels.
        yield client


def measure(sizes):
    x = hl.sample(model(0), max(sizes), seed=0).observations
    with started(1, x) as one, started(2, x) as two:
        for steps in sizes:
            fit = partial(metered, x=x[:steps], lengths=np.full(steps // LENGTH, LENGTH))
            turns = [(fit(one), fit(two)) for _ in range(TURNS)]
            for workers, fits in enumerate(zip(*turns), 1):
                row = {key: np.median([own[key] for own in fits], axis=0).tolist() for key in fits[0]}
                yield {"kind": "size", "workers": workers, "steps": steps} | row
        for count in SHARDS:
            shards = hl.Shards(range(count), lambda seed: np.random.default_rng(seed).uniform(0, STATES, 50))
            yield {"kind": "coordination", "shards": count} | metered(two, shards)


def tasks(options):
    yield "one worker and two", partial(measure, QUICK_SIZES if options.quick else SIZES)


def column(rows, name):
    return np.array([row[name] for row in rows])


def draw(rows, page):
    one, two = ([row for row in rows if row.get("workers") == workers] for workers in (1, 2))
    coordination = [row for row in rows if row["kind"] == "coordination"]
    draw_speed(one, two, page)
    draw_bytes(two, coordination, page)
    estimate(one[-1], two[-1], coordination[-1], page)


def draw_speed(one, two, page):
    steps, gain = column(one, "steps"), column(one, "seconds") / column(two, "seconds")
    apart = np.abs(column(two, "log_likelihood") / column(one, "log_likelihood") - 1).max()
    finding = (
        f"On {steps[-1]:,} steps two workers are {gain[-1]:.2f} times as fast as one, which "
        f"{'meets' if gain[-1] >= TARGET else 'misses'} the target of {TARGET}; on {steps[0]:,} steps the ratio is "
        f"{gain[0]:.2f}, and an update takes {two[0]['seconds'] * 1e3:.0f} ms. The fits' log-likelihoods differ by at "
        f"most {apart:.0e}, relative. Bars span the quartiles."
    )
    with page.figure("speed", finding, (7, 3.2)) as figure:
        left, right = figure.subplots(1, 2, sharex=True)
        for group, label, marker in (one, "one worker", "s"), (two, "two workers", "o"):
            seconds = column(group, "seconds")
            spread = np.abs(column(group, "quartiles").T - seconds)
            left.errorbar(steps, seconds, spread, marker=marker, fillstyle="none", label=label)
        left.set(xscale="log", yscale="log", xlabel="steps in all", ylabel="time per update (s)")
        left.legend()
        right.plot(steps, gain, "o-", color=PALETTE[1], label="measured")
        right.axhline(TARGET, color=PALETTE[7], linestyle=":", label=f"target, {TARGET}")
        right.set(xlabel="steps in all", ylabel="speed of two workers / speed of one", ylim=(0, max(2.1, *gain * 1.05)))
        right.legend(loc="lower right")


def draw_bytes(two, coordination, page):
    small, large, many = two[0], two[-1], coordination[-1]
    finding = (
        f"Two workers exchange {small['bytes'] / 1e3:.0f} kB an update on {small['steps']:,} steps and "
        f"{large['bytes'] / 1e3:.0f} kB on {large['steps']:,}, whose placing took {large['first_bytes'] / 1e6:.0f} MB "
        f"once. With {many['shards']} shards an update sends {many['bytes'] / many['shards'] / 1e3:.0f} kB for each."
    )
    with page.figure("bytes", finding, (7, 3.2)) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        left.loglog(column(two, "steps"), column(two, "bytes"), "o-", label="each update")
        left.loglog(column(two, "steps"), column(two, "first_bytes"), "s--", label="once, to place the data")
        left.set(xlabel="steps in all (two shards)", ylabel="sent over the network (bytes)")
        left.legend()
        right.loglog(column(coordination, "shards"), column(coordination, "bytes"), "o-", label="each update")
        right.set(xlabel="shards (50 steps each)")
        right.legend()


def estimate(one, two, many, page):
    alone, shared = one["seconds"] / one["steps"], 2 * two["seconds"] / two["steps"]
    table = []
    for steps in 10 ** np.arange(7, 12):
        seconds = steps * shared / MANY + many["seconds"]
        table.append([f"{steps:,}", f"{steps * alone:,.1f}", f"{seconds:.2f}", f"{steps * alone / seconds:.0f}"])
    page.text(
        f"**An estimate, not a measurement: {MANY} workers.** Each works through its share at {shared * 1e9:.0f} ns "
        f"a step, as with two workers. To that comes the {many['seconds']:.2f} s measured for an update of "
        f"{many['shards']} shards with next to no data, which sends {many['bytes'] / 1e6:.1f} MB. This assumes equal "
        "shards in memory, a core for each worker, and no time on the network."
    )
    headers = ["steps", "one worker, s an update (extrapolated)", f"{MANY} workers (estimate)", "speed-up (estimate)"]
    page.text(tabulate(table, headers, "pipe", disable_numparse=True, stralign="right"))


if __name__ == "__main__":
    harness.run(tasks, draw)
