"""How functions are compiled and cached."""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numba.extending

from skstruct._compiled.pipeline import Pipeline

# Without numba's runtime, an allocation fails to compile and array views cost no reference count.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = functools.partial(numba.njit, pipeline_class=Pipeline, **_OPTIONS)


@functools.cache
def _digest(module_name: str) -> str:
    """Hash a module's source and that of the compiled modules from which it imports."""
    module = sys.modules[module_name]
    origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
    imported = sorted(name for name in origins - {module_name} if name.startswith(__package__))
    text = inspect.getsource(module) + "".join(map(_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk if possible."""
    # Caching needs the source (OSError) and a writable folder (RuntimeError).
    with suppress(OSError, RuntimeError):
        # numba names the cache file after the function and watches that function's file alone;
        # the name must also change with callees elsewhere, and with bounds checking.
        checked = "_checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
        function.__qualname__ += f"_{_digest(function.__module__)}{checked}"
        return _njit(nogil=True, cache=True)(function)
    return _njit(nogil=True)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return _njit(no_cpython_wrapper=True)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function into each of its compiled callers."""
    return _njit(no_cpython_wrapper=True, forceinline=True)(function)


def view(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers: with no runtime, that is how it can return an array."""
    return _njit(inline="always")(function)


def intrinsic(function: Callable[..., Any]) -> Any:
    """Define a function by the LLVM code that it emits; callers omit its first argument."""
    return numba.extending.intrinsic(function)
