"""Fit one model on a local Dask cluster. This needs two idle cores and 12 GB of memory."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measuring import peak_memory, timed
from benchmarks.processes import Result, run_task
from benchmarks.report import Row, format_bytes, format_seconds
from skstruct import CRFClassifier, precompile

N_LABELS = 10
LENGTH = 8
LINK = 125e6  # bytes a second: one gigabit


def make_chains(count: int, n_features: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Make chains whose labels mostly count upwards, under noisy features."""
    rng = np.random.default_rng(seed)
    counts_up = rng.random((count, LENGTH)) < 0.7
    steps = np.where(counts_up, 1, rng.integers(N_LABELS, size=(count, LENGTH)))
    y = (rng.integers(N_LABELS, size=(count, 1)) + steps.cumsum(axis=1)) % N_LABELS
    X = rng.standard_normal((count, LENGTH, n_features))
    X[:, :, :N_LABELS] += 2 * np.eye(N_LABELS)[y]
    return list(zip(X, y))


def bytes_so_far() -> int:
    """Return the bytes that have crossed the loopback interface, which only this cluster uses."""
    import psutil

    interfaces = psutil.net_io_counters(pernic=True)
    return sum(count.bytes_sent for name, count in interfaces.items() if name.startswith("lo"))


def bytes_spilled(dask_worker: Any) -> float:
    """Return the bytes that a worker wrote to disk. One that has no limit keeps no such count."""
    return getattr(dask_worker.data, "cumulative_metrics", {}).get(("disk-write", "bytes"), 0)


def fit(n_chains: int, n_features: int, n_partitions: int, n_workers: int, limit: float) -> Result:
    """Time a whole fit, with the making of the chains, once the workers have loaded their code."""
    import dask.bag as db  # No other table needs Dask.
    from distributed import Client, LocalCluster

    from skstruct.distributed import DaskClassifier

    readings = []

    class MeteredClient(Client):
        def gather(self, *arguments: Any, **options: Any) -> Any:
            answers = super().gather(*arguments, **options)
            readings.append((time.perf_counter(), bytes_so_far()))
            return answers

    load = partial(make_chains, n_chains // n_partitions, n_features)
    bag = db.range(n_partitions, n_partitions).map(load).flatten()
    options = {"threads_per_worker": 1, "memory_limit": limit, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, host="127.0.0.1", **options) as workers,
        MeteredClient(workers) as client,
    ):
        client.run(precompile)
        began = time.perf_counter()
        seconds, model = timed(lambda: DaskClassifier(CRFClassifier()).fit(bag))
        peaks = client.run(peak_memory)
        spilled = client.run(bytes_spilled)
    if model.duality_gap_ > 1e-3:
        raise RuntimeError(f"The fit on the cluster stopped at a gap of {model.duality_gap_}.")
    # The history has an entry for each pass, made just after the pass's answers were gathered.
    ends = began + model.history_["time"]
    traffic = np.diff(np.interp(ends, *zip(*readings)))
    return {
        "seconds": seconds,
        "passes": model.n_iter_,
        "pass": np.median(np.diff(ends)),
        "traffic": np.median(traffic),
        "worker": max(peaks.values()),
        "spilled": sum(spilled.values()),
    }


def measure(
    n_chains: int, n_workers: int, n_partitions: int = 8, n_features: int = 20, limit: float = 0
) -> Result:
    """Run one fit with a client of its own. ``limit`` is each worker's memory, in bytes."""
    sizes = {"n_chains": n_chains, "n_features": n_features, "n_partitions": n_partitions}
    setting = sizes | {"n_workers": n_workers, "limit": limit}
    return setting | run_task("tables.cluster.fit", **setting)


def cells(run: Result) -> Row:
    """Describe a run in the table."""
    size = format_bytes(8 * run["n_chains"] * LENGTH * run["n_features"])
    limit = f", each limited to {format_bytes(run['limit'])}" if run["limit"] else ""
    spilled = f", {format_bytes(run['spilled'])} spilled" if run["spilled"] else ""
    return {
        "Features": f"{run['n_chains']:,} chains, {size}, in {run['n_partitions']} partitions",
        "Workers": f"{run['n_workers']}{limit}",
        "Fit": f"{format_seconds(run['seconds'])}, {run['passes']} passes",
        "One pass": f"{format_seconds(run['pass'])}, {run['traffic'] / 1e3:.0f} kB",
        "Client's peak": format_bytes(run["memory"]),
        "A worker's peak": format_bytes(run["worker"]) + spilled,
    }


def estimate(one: Result, few: Result, many: Result) -> str:
    """Say how many workers can help, if a pass on p of them takes work / p + p · overhead."""
    tasks = many["n_partitions"] - few["n_partitions"]
    task, size = ((many[key] - few[key]) / tasks for key in ("pass", "traffic"))
    best, wide = (math.sqrt(one["pass"] / (task + each / LINK)) for each in (size, 3 * 8e6))
    return (
        "**An estimate, not a measurement.** By the last two rows, each partition adds "
        f"{format_seconds(task)} and {size / 1e3:.0f} kB to a pass. Suppose that none of that runs "
        "in parallel, that each worker has one partition, and that the link carries a gigabit a "
        f"second. The first row's pass would then stop getting faster at about {best:.0f} workers, "
        f"where it would be {best / 2:.0f} times as fast. That number grows with the square root "
        "of the work. With a million weights, a partition's traffic is about 24 MB, and the same "
        f"work would stop gaining at about {wide:.0f} workers."
    )


def cluster() -> Iterator[Row | str]:
    """Measure the speed, memory and traffic of a fit on a local Dask cluster."""
    precompile()  # Otherwise the compiler's memory would count as a worker's.
    # One worker and two take turns, since a machine's speed drifts.
    pairs = [[measure(10**6, n_workers) for n_workers in (1, 2)] for _ in range(3)]
    one, two = (sorted(runs, key=lambda run: run["seconds"])[1] for runs in zip(*pairs))
    small = measure(10**5, 2)
    large = measure(160_000, 2, n_partitions=40, n_features=400, limit=4e9)
    few, many = (measure(640, 2, n_partitions) for n_partitions in (8, 64))
    yield from map(cells, [one, two, small, large, few, many])
    whole, each = (one[key] / two[key] for key in ("seconds", "pass"))
    ratios = ", ".join(f"{a['seconds'] / b['seconds']:.2f}×" for a, b in pairs)
    yield (
        f"Two workers fit the million chains **{whole:.2f}×** as fast as one, and make a pass "
        f"{each:.2f}× as fast. The first two rows are each the median of three runs, whose "
        f"pairs gave {ratios}."
    )
    yield estimate(one, few, many)
