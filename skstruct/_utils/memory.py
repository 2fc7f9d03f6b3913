"""Refuse work that cannot fit in memory, before any of it is allocated."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import psutil

_ALWAYS_FITS = 2**26  # bytes; not worth asking the system about
_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def _group_limits() -> list[int]:
    """The limit of this process's control group, and of each group around it (v2 and v1)."""
    own = {"": "/", "memory": "/"}
    with suppress(OSError, ValueError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            own |= dict.fromkeys(controllers.split(","), group)
    limits = []
    for folder, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        inner = Path(own[folder].lstrip("/"))
        for level in (inner, *inner.parents):
            with suppress(OSError, ValueError):
                limits.append(int((_GROUPS / folder / level / name).read_text()))
    return limits


def memory_limit() -> float:
    """The bytes left to this process by the machine, its control groups and its address space."""
    usage = psutil.Process().memory_info()
    in_use = usage.rss - getattr(usage, "shared", 0)  # only Linux counts the pages of files apart
    left = min([psutil.virtual_memory().total, *_group_limits()]) - in_use
    with suppress(ImportError):
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            left = min(left, cap - usage.vms)
    return max(left, 0)


def fits(n_numbers: float | Decimal) -> bool:
    """Whether this many float64 values can be held."""
    return 8 * n_numbers <= _ALWAYS_FITS or 8 * n_numbers <= memory_limit()


def require_memory(n_numbers: float | Decimal, job: str, cure: str) -> None:
    """Raise MemoryError unless this many float64 values can be held."""
    if not fits(n_numbers):
        size = 8 * n_numbers / 10**9
        style = ",.1f" if size < 1e9 else ".1e"
        raise MemoryError(
            f"{job} would need about {size:{style}} GB of memory, but only "
            f"{memory_limit() / 1e9:,.1f} GB can be had. {cure}"
        )
