"""Measure time and peak memory.

The peers import this too, so it keeps to the standard library of Python 3.6.
"""

import resource
import sys
import time


def timed(call):
    """Return the wall-clock seconds that ``call()`` takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call, repeats: int = 5, budget: float = 10.0):
    """Return the least seconds of ``call()`` after one warm-up, and its last result.

    The repeats end early once they have used ``budget`` seconds.
    """
    call()
    times = []
    while len(times) < repeats and sum(times) < budget:
        result = None  # Two live results would inflate the peak memory.
        seconds, result = timed(call)
        times.append(seconds)
    return min(times), result


def peak_memory() -> int:
    """Return the most bytes that this process has held in RAM."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the parent's size. VmHWM does not.
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
