"""The decorators that compile functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
import numba.extending

from skstruct._compiled.toolchain.cache import keep_on_disk

try:
    from skstruct._compiled.toolchain.compiler_patch import OPTIONS as _PATCH
except (ImportError, AttributeError, TypeError):
    _PATCH = {}

Function = TypeVar("Function", bound=Callable[..., Any])
ENTRIES: list[Any] = []  # every function that Python calls, as numba's dispatcher


def compiled(function: Function, is_callee: bool = False, **options: Any) -> Function:
    """Hand a function to numba, with those of the patch's options that apply to it."""
    options |= _PATCH.get("callee" if is_callee else "entry", {})
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _refusing(function: Function) -> Function:
    @functools.wraps(function)
    def refuse(*arguments: object) -> NoReturn:
        raise RuntimeError(
            "skstruct's loops use vector instructions and cannot run as plain Python, but "
            "NUMBA_DISABLE_JIT is set. Unset it, or set it to 0, and start Python again."
        )

    return cast(Function, refuse)


def entry(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk if possible."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refusing(function)
    dispatcher = compiled(function, nogil=True)
    keep_on_disk(dispatcher)
    ENTRIES.append(dispatcher)
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return compiled(function, is_callee=True)


def inline(function: Function) -> Function:
    """Compile a function into each of its compiled callers."""
    return compiled(function, is_callee=True, forceinline=True)


def view(function: Function) -> Function:
    """Paste a function into its callers: with no runtime, that is how it can return an array."""
    return compiled(function, inline="always")


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function by the LLVM code that it emits; callers omit its first argument."""
    return numba.extending.intrinsic(function)
