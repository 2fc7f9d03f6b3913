"""Hand functions to numba, and read their signatures from their annotations."""

from __future__ import annotations

import functools
import sys
import typing
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba import types
from numba.core import event

from skstruct._compiled.toolchain.compiler.cache import keep_on_disk
from skstruct._compiled.toolchain.mode import MODE

try:
    from skstruct._compiled.toolchain.compiler.patch import OPTIONS as _PATCH
except (ImportError, AttributeError, TypeError):
    _PATCH = {}

Function = TypeVar("Function", bound=Callable[..., Any])
ENTRIES: list[Any] = []  # every function that Python calls, as numba's dispatcher
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def _numba_type(hint: Any, place: str) -> types.Type:
    """Translate a scalar type, an array type of ``arrays.py``, or any tuple of such types."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if typing.get_origin(hint) is typing.Annotated:
        dtype, n_axes = hint.__metadata__
        return types.Array(numba.from_dtype(np.dtype(dtype)), n_axes, "C")
    if typing.get_origin(hint) is tuple:
        return types.BaseTuple.from_types([_numba_type(part, place) for part in hint.__args__])
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types(list(_annotated_types(hint).values()), hint)
    raise TypeError(f"{place} is annotated as {hint}. An array needs a type from arrays.py.")


def _annotated_types(owner: Any) -> dict[str, types.Type]:
    hints = typing.get_type_hints(owner, include_extras=True)
    return {name: _numba_type(hint, f"{owner.__name__}.{name}") for name, hint in hints.items()}


def declared_types(function: Callable[..., object]) -> tuple[dict[str, types.Type], types.Type]:
    """Return the types of an entry's arguments, by name, and the type of its result."""
    arguments = _annotated_types(function)
    result = arguments.pop("return")
    return arguments, result


def compiled(function: Function, is_callee: bool = False, **options: Any) -> Function:
    """Hand a function to numba, with those of the patch's options that apply to it."""
    options |= _PATCH.get("callee" if is_callee else "entry", {})
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _refuse(*arguments: object) -> NoReturn:
    raise RuntimeError(
        "skstruct's loops use vector instructions and cannot run as plain Python, but "
        "NUMBA_DISABLE_JIT is set. Unset it, or set it to 0, and start Python again."
    )


def on_first_use(function: Function) -> Function:
    """Compile an entry when it is first called, and keep it on disk if possible."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(Function, _refuse)
    dispatcher = compiled(function, nogil=True)
    keep_on_disk(dispatcher)
    ENTRIES.append(dispatcher)
    return dispatcher


def compile_entries() -> None:
    """Compile each entry for its declared signature, or load it from disk."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        _refuse()
    for dispatcher in ENTRIES:
        arguments, _ = declared_types(dispatcher.py_func)
        dispatcher.compile(tuple(arguments.values()))


def cpu_name() -> str:
    """Name the CPU that numba compiles for."""
    return numba.config.CPU_NAME or get_host_cpu_name()  # type: ignore[attr-defined]


@functools.cache
def _explain_pause() -> None:
    """Say once why the program pauses, if somebody is at a terminal to read it."""
    if getattr(sys.stderr, "isatty", bool)():
        print(
            f"skstruct is compiling its loops, because {MODE.reason}. A feature's first use can "
            "pause for half a minute; later runs reuse the code. A plain install on Linux on "
            "x86-64, with a C compiler and Python's headers, has no such pauses.",
            file=sys.stderr,
        )


class _PauseListener(event.Listener):
    """Hears of each function that numba compiles, but not of those that it loads from disk."""

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"] in ENTRIES:
            _explain_pause()

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _PauseListener())
