"""The build backend: that of setuptools, except that an editable install compiles nothing.

Its loops may change at any time, so they are left to numba. setup.py cannot tell by itself that
metadata is wanted for such an install, so these hooks tell it through the environment.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

from setuptools import build_meta


def _leaving_loops_to_numba(hook: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(hook)
    def call(*arguments: Any, **options: Any) -> Any:
        os.environ["SKSTRUCT_LOOPS"] = "numba"
        return hook(*arguments, **options)

    return call


# A source archive holds no machine code, and so needs no compiler.
get_requires_for_build_sdist = _leaving_loops_to_numba(build_meta.get_requires_for_build_sdist)
build_sdist = _leaving_loops_to_numba(build_meta.build_sdist)

get_requires_for_build_wheel = build_meta.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build_meta.prepare_metadata_for_build_wheel
build_wheel = build_meta.build_wheel

get_requires_for_build_editable = _leaving_loops_to_numba(
    build_meta.get_requires_for_build_editable
)
prepare_metadata_for_build_editable = _leaving_loops_to_numba(
    build_meta.prepare_metadata_for_build_editable
)
build_editable = _leaving_loops_to_numba(build_meta.build_editable)
