"""One fit on a local Dask cluster: speed, memory, and what a round costs.

Writes benchmarks/results/cluster.rst. It needs two idle cores and 12 GB of memory.
"""

import math
import sys
from functools import partial
from typing import Any

import dask.bag as db
import numpy as np
import psutil
from common import (
    describe_hardware,
    format_bytes,
    format_seconds,
    rst_table,
    use_one_thread,
    write_result,
)
from comparison.processes import run_task
from distributed import Client, LocalCluster
from measuring import Channel, peak_memory, serve, timed

import skstruct
from skstruct import CRFClassifier
from skstruct._shards.cluster import Cluster
from skstruct.distributed import DaskClassifier

N_LABELS, LENGTH = 10, 8
LIMIT = 4e9  # bytes for each worker in the last row
LINK = 125e6  # bytes a second: one gigabit


def make_chains(count: int, n_features: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Labels that mostly count upwards, under noisy features."""
    rng = np.random.default_rng(seed)
    steps = np.where(
        rng.random((count, LENGTH)) < 0.7, 1, rng.integers(N_LABELS, size=(count, LENGTH))
    )
    y = (rng.integers(N_LABELS, size=(count, 1)) + steps.cumsum(axis=1)) % N_LABELS
    X = rng.standard_normal((count, LENGTH, n_features))
    X[:, :, :N_LABELS] += 2 * np.eye(N_LABELS)[y]
    return list(zip(X, y))


def bytes_so_far() -> int:
    """What has crossed the loopback interface, which only this cluster uses."""
    return sum(
        n.bytes_sent
        for name, n in psutil.net_io_counters(pernic=True).items()
        if name.startswith("lo")
    )


def bytes_spilled(dask_worker: Any) -> float:
    """A worker that has no limit keeps no such count."""
    return getattr(dask_worker.data, "cumulative_metrics", {}).get(("disk-write", "bytes"), 0)


def fit(
    n_chains: int, n_features: int, n_partitions: int, n_workers: int, limit: float
) -> dict[str, Any]:
    """Time a whole fit, with the making of the chains, once the workers have loaded their code."""
    load = partial(make_chains, n_chains // n_partitions, n_features)
    rounds, ask = [], Cluster.ask

    def watched(cluster: Cluster, *calls: Any) -> Any:
        before = bytes_so_far()
        seconds, answer = timed(lambda: ask(cluster, *calls))
        if any(call.name == "infer_anew" for call in calls):
            rounds.append((seconds, bytes_so_far() - before))
        return answer

    Cluster.ask = watched
    options = {"threads_per_worker": 1, "memory_limit": limit, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(skstruct.precompile)
        rounds.clear()
        bag = db.range(n_partitions, n_partitions).map(load).flatten()
        seconds, model = timed(lambda: DaskClassifier(CRFClassifier()).fit(bag))
        peaks = client.run(peak_memory)
        spilled = client.run(bytes_spilled)
    each, traffic = np.median(rounds, axis=0).tolist()
    result = {"seconds": seconds, "passes": model.n_iter_, "gap": model.duality_gap_, "round": each}
    return result | {
        "traffic": traffic,
        "worker": max(peaks.values()),
        "spilled": sum(spilled.values()),
    }


def measure(
    n_chains: int, n_features: int, n_partitions: int, n_workers: int, limit: float = 0
) -> dict[str, Any]:
    """Run one fit with a client of its own, whose peak memory is then that fit's."""
    names = "n_chains", "n_features", "n_partitions", "n_workers", "limit"
    setting = dict(zip(names, (n_chains, n_features, n_partitions, n_workers, limit)))
    result = setting | run_task(sys.executable, "cluster", "fit", **setting)
    print(result, flush=True)
    return result


def cells(run: dict[str, Any]) -> list[str]:
    """Describe a run in the table."""
    size = format_bytes(8 * run["n_chains"] * LENGTH * run["n_features"])
    workers = f"{run['n_workers']}" + f", each limited to {format_bytes(LIMIT)}" * bool(
        run["limit"]
    )
    fitting = f"{format_seconds(run['seconds'])}, {run['passes']} passes"
    each = f"{format_seconds(run['round'])}, {run['traffic'] / 1e3:.0f} kB"
    memory = format_bytes(run["worker"]) + f", {format_bytes(run['spilled'])} spilled" * bool(
        run["spilled"]
    )
    data = f"{run['n_chains']:,} chains, {size}, in {run['n_partitions']} partitions"
    return [data, workers, fitting, each, format_bytes(run["memory"]), memory]


def estimate(one: dict[str, Any], few: dict[str, Any], many: dict[str, Any]) -> str:
    """With p partitions on p workers, a pass takes work / p + p · overhead."""
    tasks = many["n_partitions"] - few["n_partitions"]
    task, size = ((many[key] - few[key]) / tasks for key in ("round", "traffic"))
    best, wide = (math.sqrt(one["round"] / (task + each / LINK)) for each in (size, 3 * 8e6))
    return (
        "**An estimate, not a measurement.** By the last two rows, each partition adds "
        f"{format_seconds(task)} and {size / 1e3:.0f} kB to a pass. Suppose that none of that runs "
        "in parallel, that each worker has one partition, and that the link carries a gigabit a "
        f"second. The first row's pass would then stop getting faster at about {best:.0f} workers, "
        f"where it would be {best / 2:.0f} times as fast. That number grows with the square root "
        "of the work. With a million weights, a partition's traffic is about 24 MB, and the same "
        f"work would stop gaining at about {wide:.0f} workers."
    )


def main() -> None:
    """Alternate one worker and two, since the machine's speed drifts, and keep the medians."""
    use_one_thread()
    pairs = [[measure(10**6, 20, 8, n_workers) for n_workers in (1, 2)] for _ in range(3)]
    one, two = (sorted(runs, key=lambda run: run["seconds"])[1] for runs in zip(*pairs))
    small, large = measure(10**5, 20, 8, 2), measure(160_000, 400, 40, 2, LIMIT)
    few, many = (measure(640, 20, n_partitions, 2) for n_partitions in (8, 64))
    header = ["Features", "Workers", "Fit", "One pass", "Client's peak", "A worker's peak"]
    runs = [one, two, small, large, few, many]
    assert all(run["gap"] <= 1e-3 for run in runs)
    whole, each = (one[key] / two[key] for key in ("seconds", "round"))
    ratios = ", ".join(f"{a['seconds'] / b['seconds']:.2f}×" for a, b in pairs)
    speed = (
        f"Two workers fit the million chains **{whole:.2f}×** as fast as one, and make a pass "
        f"{each:.2f}× as fast. The first two rows are each the median of three runs, whose "
        f"pairs gave {ratios}."
    )
    method = f"Measured by ``python benchmarks/cluster.py`` on {describe_hardware()}."
    blocks = rst_table(header, map(cells, runs)), speed, estimate(one, few, many), method
    print(f"Wrote {write_result('cluster', *blocks)}")


if __name__ == "__main__":
    serve(Channel(), fit) if sys.argv[1:] else main()
