"""Import the loops for the build. Import this module before numba, which it sets up."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

# Neither the builder's CPU nor its settings for numba may leave a trace in the wheel.
for _name in [name for name in os.environ if name.startswith("NUMBA_")]:
    del os.environ[_name]
os.environ.update(SKSTRUCT_LOOPS="numba", NUMBA_CPU_NAME="generic")

# The package's own __init__.py imports scikit-learn, which the build does without.
PACKAGE = Path(__file__).parents[1] / "skstruct"
sys.modules["skstruct"] = ModuleType("skstruct")
sys.modules["skstruct"].__path__ = [str(PACKAGE)]


def load_entries() -> dict[str, list[Any]]:
    """Import all the loops, and return the entries of each folder as numba's dispatchers."""
    from skstruct._compiled.toolchain import decorators

    entries: dict[str, list[Any]] = {}

    def collect(function: Callable[..., Any]) -> Any:
        """Declare an entry as a routine, which numba lowers but does not optimise."""
        dispatcher = decorators.routine(function)
        entries.setdefault(function.__module__.split(".")[2], []).append(dispatcher)
        return dispatcher

    decorators.entry = collect
    for path in sorted(PACKAGE.glob("_compiled/*/[!_]*.py")):
        importlib.import_module(f"skstruct._compiled.{path.parent.name}.{path.stem}")
    return entries
