import importlib

import pytest


@pytest.fixture(scope="session")
def jit():
    """The module that hands functions to numba, which a compiled install cannot import."""
    return importlib.import_module("skstruct._compiled.toolchain.compiler.jit")
