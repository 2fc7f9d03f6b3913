"""Send requests to all shards, and add up their answers. Dask does the rest."""

from __future__ import annotations

import functools
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from skstruct._shards.partition import Report
from skstruct._shards.shard import Request, Setup, Shard, forget
from skstruct._shards.workers import Watcher, WorkerLostError

_FAN_IN = 8  # answers that one task, or the client, adds up


def add_up(*answers: Any) -> Any:
    """Add numbers or arrays, join lists, and do so for tuples item by item."""
    if isinstance(answers[0], tuple):
        return tuple(add_up(*parts) for parts in zip(*answers))
    return sum(answers[1:], answers[0])


def partitions(bag: Any) -> Iterator[tuple[int, Any]]:
    """Yield each one's number and its items, as a list: Dask cannot move a generator."""
    return enumerate(bag.map_partitions(list).to_delayed())


def _locate(shard: Shard) -> tuple[Report | None, str]:
    """Return a shard's report, and the address of a worker that now holds it."""
    from distributed import get_worker

    return shard.report, get_worker().address


def _serve(setup: Setup, requests: list[Request], shard: Shard, digest: str) -> Any:
    return shard.serve(setup, requests, digest)


class Cluster:
    """The shards of one fit. They depend on the bag alone, so Dask can rebuild any that is lost.

    A shard's state is on one worker, its home. Left to itself, Dask would run a pass wherever there
    is a free thread, so each is bound to that worker for as long as it lives.
    """

    def __init__(self, client: Any) -> None:
        self.client = client
        self.watcher = Watcher(client)
        self.name = uuid.uuid4().hex
        # These three are by partition.
        self.shards: dict[int, Any] = {}
        self.reports: dict[int, Report] = {}
        self.homes: dict[int, str] = {}
        self.running: list[Any] = []
        self.waiting: list[Request] = []

    def gather(self, futures: list[Any]) -> list[Any]:
        """Return the results of some tasks that any worker may run."""
        self.running += futures
        return self.watcher.gather(futures)

    def _find_homes(self, indices: list[int]) -> list[Report | None]:
        shards = [self.shards[index] for index in indices]
        found = self.gather(self.client.map(_locate, shards, key="skstruct-locate", pure=False))
        self.homes |= {index: home for index, (_, home) in zip(indices, found)}
        return [report for report, _ in found]

    def load(self, bag: Any) -> list[Report]:
        """Pack each partition, and describe those that have nodes."""
        from dask import delayed

        pack = delayed(Shard, name=f"skstruct-pack-{self.name}", pure=False)
        packed = self.client.compute([pack(part, index) for index, part in partitions(bag)])
        self.shards = dict(enumerate(packed))
        reports = [report for report in self._find_homes(list(self.shards)) if report is not None]
        self.reports = {report.partition: report for report in reports}
        return reports

    def keep(self, indices: list[int]) -> None:
        """Let go of all partitions but some."""
        self.shards = {index: self.shards[index] for index in indices}
        self.homes = {index: self.homes[index] for index in indices}

    def tell(self, request: Request) -> None:
        """Have a request whose answer is not needed go with the next ``ask``."""
        self.waiting.append(request)

    def _submit(self, serve: Callable[..., Any], indices: list[int]) -> dict[int, Any]:
        answers: dict[int, Any] = {}
        for home in {self.homes[index] for index in indices}:
            own = [index for index in indices if self.homes[index] == home]
            shards = [self.shards[index] for index in own]
            digests = [self.reports[index].digest for index in own]
            with warnings.catch_warnings():
                # Dask would have the weights scattered, but cannot rebuild scattered data.
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = self.client.map(
                    serve, shards, digests, key="skstruct-pass", workers=[home], pure=False
                )
            self.running += futures
            answers |= zip(own, futures)
        return answers

    def ask(self, setup: Setup, request: Request) -> Any:
        """Return the sum of the shards' answers. A shard whose worker is lost answers afresh."""
        serve = functools.partial(_serve, setup, [*self.waiting, request])
        self.waiting, self.running = [], []
        answers = self._submit(serve, list(self.shards))
        while True:
            sums = [answers[index] for index in self.shards]
            while len(sums) > _FAN_IN:
                groups = (sums[i : i + _FAN_IN] for i in range(0, len(sums), _FAN_IN))
                sums = [self.client.submit(add_up, *group, pure=False) for group in groups]
                self.running += sums
            with suppress(WorkerLostError):
                return add_up(*self.watcher.gather(sums, set(self.homes.values())))
            alive = self.client.nthreads()
            lost = [index for index, home in self.homes.items() if home not in alive]
            self.client.cancel([answers[index] for index in lost])
            self._find_homes(lost)
            answers |= self._submit(serve, lost)

    def close(self) -> None:
        """Cancel all tasks, which a traceback would keep alive, and drop the states."""
        futures = [*self.shards.values(), *self.running]
        self.shards, self.running = {}, []
        self.watcher.pool.shutdown(wait=False)
        with suppress(OSError, RuntimeError):  # the cluster itself may be what failed
            self.client.cancel(futures)
            self.client.run(forget, self.name, on_error="ignore")
