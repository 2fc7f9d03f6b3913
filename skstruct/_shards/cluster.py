"""Send calls to all shards, and add up their answers. Dask does the rest."""

from __future__ import annotations

import functools
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from skstruct._shards.partition import Summary
from skstruct._shards.shard import Call, OfDesign, Setup, Shard, forget

_FAN_IN = 8  # answers that one task, or the client, adds up


def add_up(*answers: Any) -> Any:
    """Add numbers or arrays, or tuples of them item by item."""
    if isinstance(answers[0], tuple):
        return tuple(add_up(*parts) for parts in zip(*answers))
    return sum(answers[1:], answers[0])


def partitions(bag: Any) -> Iterator[tuple[int, Any]]:
    """Each one's number and its items, as a list: Dask cannot move a generator."""
    return enumerate(bag.map_partitions(list).to_delayed())


def _summary(shard: Shard) -> Summary | None:
    return shard.summary


def _serve(setup: Setup, calls: list[Call | OfDesign], shard: Shard) -> tuple[Any, ...]:
    return shard.serve(setup, calls)


class Cluster:
    """The shards of one fit. They depend on the bag alone, so Dask can rebuild any that is lost."""

    setup: Setup

    def __init__(self, client: Any) -> None:
        self.client, self.name = client, uuid.uuid4().hex
        self.shards: list[Any] = []
        self.running: list[Any] = []
        self.waiting: list[Call | OfDesign] = []

    def load(self, bag: Any) -> list[Summary]:
        """Pack each partition, and describe those that have nodes."""
        from dask import delayed

        pack = delayed(Shard, name=f"skstruct-pack-{self.name}", pure=False)
        self.shards = self.client.compute([pack(part, i) for i, part in partitions(bag)])
        self.running = self.client.map(_summary, self.shards, key="skstruct-summary", pure=False)
        return [summary for summary in self.client.gather(self.running) if summary is not None]

    def keep(self, partitions: list[int]) -> None:
        self.shards = [self.shards[index] for index in partitions]

    def tell(self, call: Call) -> None:
        """A call that returns nothing goes with the next that does."""
        self.waiting.append(call)

    def ask(self, *calls: Call | OfDesign) -> tuple[Any, ...]:
        """Return the sum of each call's results."""
        serve, self.waiting = functools.partial(_serve, self.setup, [*self.waiting, *calls]), []
        with warnings.catch_warnings():
            # Dask would have the weights scattered, but cannot rebuild scattered data.
            warnings.filterwarnings("ignore", "Sending large graph")
            self.running = answers = self.client.map(
                serve, self.shards, key="skstruct-pass", pure=False
            )
        while len(answers) > _FAN_IN:
            groups = (answers[i : i + _FAN_IN] for i in range(0, len(answers), _FAN_IN))
            answers = [self.client.submit(add_up, *group, pure=False) for group in groups]
            self.running = self.running + answers
        return add_up(*self.client.gather(answers))


@contextmanager
def on_cluster(client: Any) -> Iterator[Cluster]:
    """A traceback would keep the futures alive, so they are cancelled whatever happens."""
    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        futures, cluster.shards, cluster.running = cluster.shards + cluster.running, [], []
        with suppress(OSError, RuntimeError):  # the cluster itself may be what failed
            client.cancel(futures)
            client.run(forget, cluster.name, on_error="ignore")
