"""Compiled loops allocate nothing, and bounds checks cover their vectors."""

import numpy as np
import pytest

from skstruct._compiled.toolchain import simd

pytestmark = pytest.mark.numba


def test_a_compiled_loop_cannot_allocate(jit):
    with pytest.raises(jit.numba.NumbaError, match=r"NRT|Only accept returning"):
        jit.compiled(lambda n: np.zeros(n).sum())(3)


def test_an_array_without_a_dtype_is_no_signature(jit):
    def loop(count: int, values: np.ndarray) -> None:
        pass

    with pytest.raises(TypeError, match=r"loop\.values is annotated as .*ndarray.*arrays\.py"):
        jit.declared_types(loop)


def test_bounds_checks_cover_vector_loads(jit):
    last = jit.compiled(lambda v, at: simd.lane_sum(simd.load(v, at)), boundscheck=True)
    assert last(np.ones(8), 4) == 4
    with pytest.raises(IndexError):
        last(np.ones(8), 5)
