"""Find out quickly whether the extension can be built here."""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension
from setuptools.errors import CCompilerError, ExecError, PlatformError

# It needs what extension.c does: Python's headers, the C library's, and a test of the CPU.
_PROGRAM = """
#include <Python.h>
int probe(double x) { return exp(x) > 1 && __builtin_cpu_supports("avx2"); }
"""


def _is_tried_platform() -> bool:
    """Whether this is 64-bit CPython with its stable ABI, on Linux on x86-64."""
    return (
        sysconfig.get_platform() == "linux-x86_64"
        and sys.maxsize > 2**32
        and sys.implementation.name == "cpython"
        and not sysconfig.get_config_var("Py_GIL_DISABLED")
    )


def _has_compiler() -> bool:
    """Whether setuptools can compile and link a tiny extension."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text(_PROGRAM)
        extension = Extension("probe", [str(source)], libraries=["m"])
        project = Distribution({"ext_modules": [extension]})
        command = project.get_command_obj("build_ext")
        command.build_lib = command.build_temp = folder
        try:
            project.run_command("build_ext")
        except (CCompilerError, ExecError, PlatformError, OSError):
            return False
    return True


def obstacle() -> str | None:
    """Return the reason not to build the extension, if there is one."""
    if os.environ.get("SKSTRUCT_LOOPS") == "numba":
        return "the install is editable, or SKSTRUCT_LOOPS=numba is set"
    if not _is_tried_platform():
        return "the build has not been run on this platform"
    if not _has_compiler():
        return "no C compiler works here, or Python's headers are missing"
    return None
