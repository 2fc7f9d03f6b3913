"""The extension, and the commands with which setuptools builds it."""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

# lowering.py uses private parts of numba. Headers from numpy 2 serve numpy 1 as well.
BUILD_REQUIREMENTS = ["numba==0.68.1", "numpy>=2"]
OBJECTS = Path("build", "loops")  # shared by all versions of Python, and kept for the next build
LOOPS = Extension(
    "_skstruct_loops",
    ["build_tools/extension.c", "build_tools/tokens.c"],
    define_macros=[("Py_LIMITED_API", "0x030A0000")],
    libraries=["m"],
    py_limited_api=True,
)


class CopyAfresh(build_py):
    """Copies the package anew, so that no file of an earlier build ends up in the wheel."""

    def run(self) -> None:
        shutil.rmtree(Path(self.build_lib, "skstruct"), ignore_errors=True)
        super().run()


class BuildLoops(build_ext):
    """Brings the loops' objects up to date, and links them with the C files if any has changed."""

    def build_extension(self, extension: Extension) -> None:
        import numpy

        # A process of its own, since numba reads its settings from the environment at import.
        subprocess.run([sys.executable, "-m", "build_tools.objects", OBJECTS], check=True)
        extension.extra_objects = sorted(map(str, OBJECTS.glob("*.o")))
        extension.depends = [*extension.extra_objects, str(OBJECTS / "entries.h"), __file__]
        extension.include_dirs = [str(OBJECTS), numpy.get_include()]
        super().build_extension(extension)
