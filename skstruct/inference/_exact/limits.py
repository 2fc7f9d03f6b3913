"""What a search may use."""

from __future__ import annotations

import time
from typing import NamedTuple

from skstruct._utils.threads import Threads

TIME_LIMIT = 20.0


class Limits(NamedTuple):
    """The time for a search, and whether it uses the compiled methods or HiGHS alone."""

    seconds: float = TIME_LIMIT  # for each graph
    engine: str = "auto"


class Clock:
    """The time left for one graph's search, with that search's limits and threads."""

    def __init__(self, limits: Limits, threads: Threads) -> None:
        self.limits, self.threads = limits, threads
        self.deadline = time.monotonic() + limits.seconds

    @property
    def left(self) -> float:
        return 0.0 if self.threads.interrupted[0] else max(self.deadline - time.monotonic(), 0.0)
