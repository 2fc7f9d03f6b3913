"""Run a script in a process of its own, on the copy of skstruct that is under test."""

import os
import subprocess
import sys
from pathlib import Path

import skstruct

PACKAGE = Path(skstruct.__file__).parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}


def run(script, *, cwd=None, env=ENVIRONMENT, **variables):
    """Return what the script prints. Further keywords are added to its environment."""
    env = env | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
