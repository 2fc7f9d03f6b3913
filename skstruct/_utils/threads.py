"""Threads over compiled loops that release the GIL."""

from __future__ import annotations

import numbers
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

import joblib
import numpy as np

T = TypeVar("T")
Item = TypeVar("Item")
_SMALLEST_PART = 256  # nodes; a hand-over between threads costs as much as labelling this many
_SMALLEST_WORK = 50_000  # or as a pass over this many numbers
LONG_WORK = 2e8  # numbers; a pass over more could keep a signal waiting


def count_parts(n_jobs: object) -> int:
    """Read ``n_jobs`` as scikit-learn does, except that None is 1 under every joblib backend."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    count = int(n_jobs)
    return count if count > 0 else max(joblib.cpu_count() + 1 + count, 1)


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


def _spare_cores() -> int:
    """The threads that this caller may use: within a parallel search, only its worker's share."""
    if not joblib.parallel.get_active_backend()[0].nesting_level:
        return os.cpu_count() or 1
    # joblib and Dask tell their worker processes the share in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(share), 1) if _is_main() and share.isdigit() else 1


class Threads:
    """Runs work in ``n_jobs`` parts, on as many threads as there are cores for.

    Results depend on the parts alone, so a model is the same inside and outside a search.
    """

    def __init__(self, n_jobs: int | None = None, interrupted: np.ndarray | None = None) -> None:
        self.n_parts = count_parts(n_jobs)
        self.n_threads = min(self.n_parts, _spare_cores()) if self.n_parts > 1 else 1
        self._owns_flag = interrupted is None
        self.interrupted = np.zeros(1, bool) if interrupted is None else interrupted
        self.is_long = False  # whether every call should count as long
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Threads:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # An error on another thread must reach the flag's owner before its siblings are cancelled.
        self.interrupted[0] |= kind is not None and (self._owns_flag or _is_main())
        if self._pool is not None:
            self._pool.shutdown(wait=kind is None, cancel_futures=True)
            self._pool = None

    def spans(self, starts: np.ndarray) -> list[tuple[int, int]]:
        """Cut items into runs of about equal size, given where each starts."""
        n_parts = min(self.n_parts, int(starts[-1]) // _SMALLEST_PART)
        if n_parts <= 1:
            return [(0, len(starts) - 1)]
        cuts = np.searchsorted(starts, np.arange(1, n_parts) * starts[-1] // n_parts)
        return list(pairwise(sorted({0, *cuts.tolist(), len(starts) - 1})))

    def even_spans(self, count: int, work: float) -> list[tuple[int, int]]:
        """Cut equal items into runs, given about how many numbers they touch in all."""
        n_parts = max(min(self.n_parts, count, int(work // _SMALLEST_WORK)), 1)
        return list(pairwise(part * count // n_parts for part in range(n_parts + 1)))

    def submit(self, function: Callable[..., T], *args: object) -> Future[T]:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.n_threads, "skstruct")
        return self._pool.submit(function, *args)

    def map(
        self, function: Callable[[Item], T], items: Iterable[Item], long: bool = False
    ) -> list[T]:
        """Apply a function to each item, and return the results in order.

        Python handles signals on the main thread only, between compiled calls. So ``long`` calls
        are kept off that thread, and the longest of them watch ``interrupted``.
        """
        if self.interrupted[0]:
            raise CancelledError
        items = list(items)
        if not ((long or self.is_long) and _is_main()):
            if self.n_threads == 1 or len(items) <= 1:
                return [function(item) for item in items]
            if len(items) <= self.n_threads:
                others = [self.submit(function, item) for item in items[1:]]
                return [function(items[0]), *(future.result() for future in others)]
        return list(map(_result, [self.submit(function, item) for item in items]))


def _result(future: Future[T]) -> T:
    while wait([future], timeout=0.2).not_done:  # Windows cannot interrupt a plain wait
        pass
    return future.result()


def aside(call: Callable[[], T], is_long: bool = True, abandon: bool = False) -> T:
    """Make a call into a library that cannot be stopped, and leave it behind on a signal.

    Python's exit waits for it unless ``abandon``; a call that ends during the exit then aborts it.
    """
    if not (is_long and _is_main()):
        return call()
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="skstruct", daemon=abandon).start()
    return _result(future)
