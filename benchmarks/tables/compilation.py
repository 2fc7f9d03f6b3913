"""Compare an install whose loops are compiled with one that leaves them to numba."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.comparison.sides import Fit
from benchmarks.measuring import timed
from benchmarks.processes import CHECKOUT, Result, run_task
from benchmarks.report import Row, format_bytes, format_seconds
from benchmarks.tables.side_by_side import CRF_SMALL, EGT_SMALL, M3N_SMALL, M3N_WEBKB

FITS = {
    "M³N, one generated school": Fit("generated", "StableM3NClassifier"),
    "M³N, WebKB Cornell": M3N_WEBKB,
    "M³N, OCR small": M3N_SMALL,
    "EGT, OCR small": EGT_SMALL,
    "CRF, OCR small": CRF_SMALL,
}


def time_python(*arguments: str | Path, cwd: Path, **variables: str) -> float:
    """Return the seconds that Python takes with these arguments, and these further variables."""
    command = [sys.executable, *arguments]
    environment = os.environ | variables
    seconds, process = timed(
        lambda: subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    )
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stdout}{process.stderr}")
    return seconds


class Install:
    """An install of a checkout's source, in a folder that starts with no objects and no cache."""

    def __init__(self, checkout: Path, folder: Path, loops: str) -> None:
        self.source = folder / "source"
        self.packages = folder / "packages"
        self.variables = {"SKSTRUCT_LOOPS": loops}
        shutil.copytree(checkout, self.source, ignore=shutil.ignore_patterns(".*", "build"))
        self.building = self.build()
        [wheel] = self.source.glob("*.whl")
        time_python("-m", "pip", "install", "--no-deps", "-t", self.packages, wheel, cwd=folder)

    def build(self) -> float:
        """Time pip's build of the wheel, which includes installing the build's requirements."""
        return time_python(
            "-m", "pip", "wheel", "--no-deps", ".", cwd=self.source, **self.variables
        )

    def time(self, *arguments: str) -> float:
        """Time Python on this install, which it imports because it starts in its folder."""
        return time_python(*arguments, cwd=self.packages, **self.variables)

    def first_calls(self, fit: Fit, cache: str) -> Result:
        """Run a new process, whose numba, if it has one, keeps its machine code in a folder."""
        variables = self.variables | {"NUMBA_CACHE_DIR": cache}
        task = "first_calls.first_calls"
        return run_task(task, checkout=self.packages, variables=variables, **vars(fit))


def describe(run: Result) -> str:
    """Describe the first calls of a process."""
    importing, second = format_seconds(run["importing"]), format_seconds(run["second"])
    cost = f"**{format_seconds(run['first'])}**, {format_bytes(run['memory'])}"
    return f"{cost}\nimport {importing}, second round {second}"


def compare_first_calls(work: str, fit: Fit, compiled: Install, uncompiled: Install) -> Row:
    """Run a fit and a prediction in a new process of each kind."""
    with tempfile.TemporaryDirectory() as cache:
        ours = compiled.first_calls(fit, cache)
        cold = uncompiled.first_calls(fit, cache)
        warm = uncompiled.first_calls(fit, cache)
    speed = cold["first"] / ours["first"]
    memory = ours["memory"] / cold["memory"]
    return {
        "First fit and prediction": work,
        "Compiled at install": describe(ours),
        "numba, empty cache": describe(cold),
        "numba, full cache": describe(warm),
        "Against the empty cache": f"**{speed:.0f}×**, in {memory:.2f} of the memory",
    }


def compare_times(work: str, compiled: float, uncompiled: float) -> Row:
    """Return a row of the second part."""
    return {
        "Work": work,
        "Compiled at install": format_seconds(compiled),
        "numba": format_seconds(uncompiled),
        "Ratio": f"**{uncompiled / compiled:.2f}×**",
    }


def compilation(options: Namespace) -> Iterator[Row]:
    """Time the build, the first calls of a process and the study, with and without numba."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Install(CHECKOUT, Path(folder, "compiled"), loops="")
        uncompiled = Install(options.baseline or CHECKOUT, Path(folder, "numba"), loops="numba")
        if not any(compiled.packages.glob("_skstruct_loops*")):
            sys.exit(f"The loops of {CHECKOUT} cannot be compiled at install on this machine.")
        for work, fit in FITS.items():
            yield compare_first_calls(work, fit, compiled, uncompiled)

        precompiling = uncompiled.time("-c", "import skstruct; skstruct.precompile()")
        work = "Building the wheel, against ``precompile()``"
        yield compare_times(work, compiled.building, precompiling)
        yield compare_times("Building it again", compiled.build(), precompiling)
        studies = (install.time("-m", "skstruct") for install in (compiled, uncompiled))
        yield compare_times("``python -m skstruct``, with a full cache", *studies)
