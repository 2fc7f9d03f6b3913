"""The vector functions and products that the compiled loops share."""

import platform
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skstruct._compiled.algebra import products, vectors
from skstruct._compiled.toolchain import simd

pytestmark = pytest.mark.numba  # Python cannot call these functions in the extension.


def exp_and_log(values, exps, logs):
    for k in range(0, len(values), simd.LANES):
        simd.store(exps, k, vectors.exp(simd.load(values, k)))
        simd.store(logs, k, vectors.log(simd.load(exps, k)))


def all_products(out, table, factors, rows):
    products.weighted_sum(out[0], table, factors)
    products.sparse_sum(out[1], table, factors, rows)
    products.max_plus(out[2], table, factors)
    products.add_sparse_outer(table, factors, rows, out[0])


@pytest.fixture(scope="module")
def compiled_products(jit):
    return jit.compiled(all_products)


def test_exp_and_log_are_accurate_to_rounding(jit):
    values = np.append(np.linspace(-680, 700, 20_000), [0, -1e-9, -750, -np.inf])
    exps, logs = np.empty((2, len(values)))
    jit.compiled(exp_and_log)(values, exps, logs)
    assert_allclose(exps, np.exp(values), rtol=1e-15)
    assert_allclose(logs[:-2], np.log(exps[:-2]), rtol=1e-15)


@pytest.mark.parametrize("width", range(4, 76, 4))
def test_products_agree_with_numpy_at_every_width(compiled_products, width):
    rng = np.random.default_rng(width)
    table, factors = rng.normal(size=(5, width)), rng.normal(size=5)
    rows, out, changed = rng.permutation(5).astype(np.int32), np.empty((3, width)), table.copy()
    compiled_products(out, changed, factors, rows)
    expected = [factors @ table, factors @ table[rows], (factors[:, None] + table).max(axis=0)]
    assert_allclose(out, expected, atol=1e-13)
    assert_allclose(changed[rows], table[rows] + np.outer(factors, out[0]), atol=1e-13)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="x86 mnemonics")
def test_products_use_vector_instructions(compiled_products):
    compiled_products(np.empty((3, 4)), np.ones((1, 4)), np.ones(1), np.zeros(1, np.int32))
    code = compiled_products.inspect_asm(compiled_products.signatures[0])
    assert "maxpd" in code and re.search(r"mulpd|fmadd\d+pd", code)
    assert not re.search(r"(max|mul|add)sd", code)
