"""Compiled loops allocate nothing, and bounds checks cover their vectors."""

import numba
import numpy as np
import pytest

from skstruct._compiled.toolchain import jit, simd


def test_a_compiled_loop_cannot_allocate():
    with pytest.raises(numba.NumbaError, match=r"NRT|Only accept returning"):
        jit.compiled(lambda n: np.zeros(n).sum())(3)


def test_bounds_checks_cover_vector_loads():
    last = jit.compiled(lambda v, at: simd.lane_sum(simd.load(v, at)), boundscheck=True)
    assert last(np.ones(8), 4) == 4
    with pytest.raises(IndexError):
        last(np.ones(8), 5)
