"""Ask Dask's workers about their memory, and wait for them without hanging."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from skstruct._utils.memory import memory_limit

_PERIOD = 1.0  # seconds between two looks at the workers, while an answer is awaited
_PATIENCE = 15  # looks; a worker that is paused and idle for so many will stay so


def room(dask_worker: Any) -> float:
    """Return the bytes that a worker can take before it pauses, once it has spilled all it can."""
    manager = dask_worker.memory_manager
    if not (manager.memory_limit and manager.memory_pause_fraction):
        return memory_limit()
    spillable = getattr(getattr(dask_worker.data, "fast", None), "total_weight", 0)
    used = dask_worker.monitor.get_process_memory() - spillable
    return max(min(manager.memory_limit * manager.memory_pause_fraction - used, memory_limit()), 0)


def _left_to_spill(dask_worker: Any) -> int | None:
    """Count the results in the memory of a worker that is paused and idle; None for any other."""
    if dask_worker.status.name != "paused" or dask_worker.state.executing_count:
        return None
    return len(getattr(dask_worker.data, "fast", ()))


class WorkerLostError(Exception):
    """A worker that some tasks are bound to has left the cluster."""


class Watcher:
    """Gathers results on another thread, and meanwhile looks at the workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.pool = ThreadPoolExecutor(thread_name_prefix="skstruct")

    def gather(self, futures: list[Any], bound_to: Collection[str] = ()) -> list[Any]:
        """Return the results of tasks that need some workers, or by default any one worker."""
        results = self.pool.submit(self.client.gather, futures)
        before, n_looks = None, 0
        while wait([results], _PERIOD).not_done:
            alive = self.client.nthreads()
            if not set(bound_to) <= set(alive):
                raise WorkerLostError
            needed = list(bound_to or alive)
            states = self.client.run(_left_to_spill, workers=needed, on_error="ignore")
            paused = {worker: count for worker, count in states.items() if count is not None}
            is_stuck = bool(paused) and (bool(bound_to) or len(paused) == len(needed))
            n_looks = n_looks + 1 if is_stuck and paused == before else 0
            before = paused
            if n_looks >= _PATIENCE:
                raise MemoryError(
                    f"Worker {min(paused)} has paused for lack of memory, and holds nothing more "
                    "that Dask will spill, so the work cannot go on. Give the workers a greater "
                    "memory_limit, add workers, or use fewer classes."
                )
        return results.result()
