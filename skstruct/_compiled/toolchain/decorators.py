"""The decorators that declare compiled functions.

With the extension, an entry is replaced by its machine code and the rest are never called. Without
it, each is handed to numba.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from skstruct._compiled.toolchain.mode import MODE

if MODE.extension is None:
    from skstruct._compiled.toolchain.compiler import jit

Function = TypeVar("Function", bound=Callable[..., Any])


def entry(function: Function) -> Function:
    """Declare a function that Python calls. Its annotations are its one signature."""
    if MODE.extension is not None:
        return getattr(MODE.extension, function.__name__)
    return jit.on_first_use(function)


def ported_to_c(function: Function) -> Function:
    """Declare plain Python of which the extension has a copy in C. Otherwise it runs as it is."""
    return getattr(MODE.extension, function.__name__) if MODE.extension else function


def routine(function: Function) -> Function:
    """Declare a function that only compiled code calls."""
    return function if MODE.extension else jit.compiled(function, is_callee=True)


def inline(function: Function) -> Function:
    """Declare a function that is compiled into each of its callers."""
    return function if MODE.extension else jit.compiled(function, is_callee=True, forceinline=True)


def view(function: Function) -> Function:
    """Paste a function into its callers: with no runtime, that is how it can return an array."""
    return function if MODE.extension else jit.compiled(function, inline="always")


def intrinsic(function: Function) -> Function:
    """Declare a function whose body is LLVM code.

    That code is emitted by the function of the same name, in the module of the same name in
    ``compiler/``.
    """
    if MODE.extension is not None:
        return function
    module = function.__module__.rpartition(".")[2]
    emitters = importlib.import_module(f"{__package__}.compiler.{module}")
    return getattr(emitters, function.__name__)
