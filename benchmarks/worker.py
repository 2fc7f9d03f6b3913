"""Run one task for the benchmark that started this process; ``processes.py`` is the other end.

The peers run this too, so it keeps to the standard library of Python 3.6.
"""

import json
import os
import sys
from importlib import import_module

from benchmarks.measuring import peak_memory


def find_task(name: str):
    """Import a function of the benchmarks, given a name such as "fits.fit"."""
    module, function = name.rsplit(".", 1)
    return getattr(import_module("benchmarks." + module), function)


def serve() -> None:
    """Call the function that the command line names, and send its result with the peak memory."""
    task, arguments = sys.argv[1], json.loads(sys.argv[2])
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the pipe.

    def judge(**checkpoint) -> bool:
        print(json.dumps({"checkpoint": checkpoint}), file=pipe, flush=True)
        return json.loads(sys.stdin.readline())

    if arguments.pop("has_judge"):
        arguments["judge"] = judge
    result = find_task(task)(**arguments)
    print(json.dumps({"result": dict(result, memory=peak_memory())}), file=pipe, flush=True)
