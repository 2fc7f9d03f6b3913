"""Clocks, peak memory, and the worker's end of the pipe to the benchmark that started it.

The peers import this too, so it keeps to the standard library of Python 3.6.
"""

import json
import os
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


class Channel:
    """JSON lines to the parent process. Whatever a library prints goes to stderr."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def send(self, **message) -> None:
        """Send one message."""
        print(json.dumps(message), file=self._pipe, flush=True)

    def should_stop(self, **checkpoint) -> bool:
        """Send a checkpoint, and wait for the parent to judge it."""
        self.send(checkpoint=checkpoint)
        return json.loads(sys.stdin.readline())


def serve(channel: Channel, *tasks) -> None:
    """Run the task that the command line names, and send its result with the peak memory."""
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    task = {task.__name__: task for task in tasks}[name]
    result = task(**arguments)
    channel.send(result=dict(result, memory=peak_memory()))
