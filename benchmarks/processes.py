"""Run a task in a fresh process, so that the peak memory is that task's alone."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import skstruct
from benchmarks import FOLDER
from benchmarks.peers import environments
from benchmarks.worker import find_task

Result = dict[str, Any]

CHECKOUT = Path(skstruct.__file__).resolve().parents[1]
SERVE = "from benchmarks.worker import serve; serve()"


@cache
def scratch() -> Path:
    """Return the folder in which tasks run, which lasts as long as this process.

    It holds a link to these benchmarks, so that a task can import them and a checkout's skstruct
    without meeting that checkout's benchmarks or this folder's skstruct.
    """
    folder = Path(tempfile.mkdtemp(prefix="skstruct-benchmark-"))
    atexit.register(shutil.rmtree, folder)
    (folder / "benchmarks").symlink_to(FOLDER)
    return folder


def run_task(
    task: str,
    *,
    peer: str | None = None,
    checkout: Path = CHECKOUT,
    judge: Callable[..., bool] | None = None,
    variables: dict[str, str] | None = None,
    **arguments: Any,
) -> Result:
    """Call a function of the benchmarks, such as "fits.fit", and return its dict with "memory".

    The task runs in the environment of ``peer``, or else with the skstruct in ``checkout``.
    If there is a ``judge``, the task gets an argument of that name, which calls it here.
    """
    python = environments.python(peer) if peer else sys.executable
    message = json.dumps(arguments | {"has_judge": judge is not None}, default=str)
    imports = [scratch()] if peer else [scratch(), checkout]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, imports))}
    for name in ("SKSTRUCT_DATA", "NUMBA_CACHE_DIR"):
        if environment.get(name):
            environment[name] = os.path.abspath(environment[name])
    with subprocess.Popen(
        [python, "-c", SERVE, task, message],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=scratch(),
        env=environment | (variables or {}),
        text=True,
    ) as worker:
        for line in worker.stdout:
            answer = json.loads(line)
            if "result" in answer:
                return answer["result"]
            print(json.dumps(bool(judge(**answer["checkpoint"]))), file=worker.stdin, flush=True)
    raise RuntimeError(f"{task} exited with status {worker.returncode}: see above.")


def run_compiled(task: str, **arguments: Any) -> Result:
    """Run a task of skstruct's, and again if it had to compile, which adds to the peak memory."""
    if "numba" not in sys.modules:  # This process has imported the same skstruct as the task will.
        return run_task(task, **arguments)
    result = run_task("processes.watch_compiler", name=task, arguments=arguments)
    return run_task(task, **arguments) if result["compiled"] else result


def watch_compiler(name: str, arguments: dict[str, Any]) -> Result:
    """Run a task in this process, and add to its result whether numba compiled anything."""
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as compilations:
        result = find_task(name)(**arguments)
    return result | {"compiled": bool(compilations.buffer)}
