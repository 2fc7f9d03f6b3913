"""Decide at import where the loops' machine code comes from: the extension, or numba.

The extension is a module of its own beside the package. So Python finds it also when it is started
in a clone, where it imports the clone's package instead of the installed one.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
from types import ModuleType
from typing import NamedTuple

from skstruct._compiled.toolchain.digest import whole_digest

EXTENSION = "_skstruct_loops"
VARIABLE = "SKSTRUCT_LOOPS"


class Mode(NamedTuple):
    """Where the machine code comes from."""

    extension: ModuleType | None  # None if numba compiles each loop on first use
    cpu_level: str | None = None  # that of the extension's loops
    reason: str | None = None  # why the extension is not in use


def _with_numba(reason: str) -> Mode:
    if importlib.util.find_spec("numba") is None:
        raise ImportError(
            f"skstruct needs numba to compile its loops, because {reason}, but numba is not "
            "installed. Install skstruct again from this source, or install numba.",
            name="numba",
        )
    return Mode(None, reason=reason)


def _choose() -> Mode:
    wanted = os.environ.get(VARIABLE, "")
    if wanted not in ("", "numba", "x86-64"):
        raise ValueError(f"{VARIABLE} must be 'numba', 'x86-64' or unset; got {wanted!r}.")
    if wanted == "numba":
        return _with_numba(f"{VARIABLE}=numba is set")
    if importlib.util.find_spec(EXTENSION) is None:
        return _with_numba("it was installed without its compiled extension")
    extension = importlib.import_module(EXTENSION)
    if whole_digest() not in (None, extension.digest):
        return _with_numba("their source has changed since its extension was built")
    has_avx2 = extension.select_avx2(wanted != "x86-64")
    return Mode(extension, "avx2" if has_avx2 else "x86-64")


MODE = _choose()
