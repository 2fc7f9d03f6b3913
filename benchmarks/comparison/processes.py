"""Run one task in a process of its own, with one thread for BLAS and OpenMP."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import BENCHMARKS, ONE_THREAD

Result = dict[str, Any]


def run_task(
    python: str | Path,
    module: str,
    task: str,
    *,
    judge: Callable[..., bool] | None = None,
    variables: dict[str, str] | None = None,
    **arguments: Any,
) -> Result:
    """Return what ``module.task(**arguments)`` gives under ``python``, with its peak memory.

    The task waits at each of its checkpoints for ``judge``, and stops when that returns True.
    """
    command = [str(python), "-m", module, task, json.dumps(arguments, default=str)]
    imports = {"PYTHONPATH": str(BENCHMARKS), "PYTHONSAFEPATH": "1"}
    environment = {**os.environ, **ONE_THREAD, **imports, **(variables or {})}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as worker:
        for line in worker.stdout:
            message = json.loads(line)
            if "result" in message:
                return message["result"]
            print(json.dumps(bool(judge(**message["checkpoint"]))), file=worker.stdin, flush=True)
    raise RuntimeError(f"{module}.{task} exited with status {worker.returncode}: see above.")
