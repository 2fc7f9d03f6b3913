"""Refuse work that cannot fit in memory, before any of it is allocated."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

_ALWAYS_FITS = 2**26  # bytes; not worth asking the system about
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """The least of the machine's memory, the container's and the address space left, in bytes."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(ImportError):
        import resource

        cap, used = resource.getrlimit(resource.RLIMIT_AS)[0], 0
        with suppress(OSError):
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        if cap != resource.RLIM_INFINITY:
            limits.append(max(cap - used, 0))
    return min(limits)


def fits(n_numbers: float) -> bool:
    """Whether this many float64 values can be held."""
    return 8 * n_numbers <= _ALWAYS_FITS or 8 * n_numbers <= memory_limit()


def require_memory(n_numbers: float, job: str, cure: str) -> None:
    """Raise MemoryError unless this many float64 values can be held."""
    if not fits(n_numbers):
        raise MemoryError(
            f"{job} would need about {8 * n_numbers / 1e9:,.1f} GB of memory, but only "
            f"{memory_limit() / 1e9:,.1f} GB can be had. {cure}"
        )
