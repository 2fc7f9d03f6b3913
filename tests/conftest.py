import os
from pathlib import Path

import numpy as np
import pytest

from skstruct import CRFClassifier, Graph, StableM3NClassifier
from skstruct._compiled.toolchain.jit import ENTRIES

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("SKSTRUCT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKSTRUCT_DATA to the folder that holds it")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def each_loop_is_compiled_once():
    """A second set of argument types would stall a user's model on some later input."""
    yield
    assert [entry.__name__ for entry in ENTRIES if len(entry.signatures) > 1] == []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except (ImportError, pytest.fail.Exception) as error:
        # pytest.warns fails in its turn if the call raises before it can warn.
        if "cvxopt" in (getattr(e, "name", None) for e in (error, error.__context__)):
            pytest.skip("needs cvxopt, which has no wheel for this platform")
        raise


@pytest.fixture(scope="session", autouse=True)
def workers_compile_different_loops_first():
    """They share the cache on disk, so each then finds the other's loops ready."""
    worker, ring = os.environ.get("PYTEST_XDIST_WORKER"), [(0, 1), (1, 2), (2, 0)]
    models = {
        "gw0": [StableM3NClassifier(solver="admm")],
        "gw1": [CRFClassifier(), StableM3NClassifier(solver="douglas-rachford")],
    }
    for model in models.get(worker, []):
        model.fit([Graph(np.eye(3), ring)], [[0, 1, 0]])
    if worker == "gw0":
        StableM3NClassifier(solver="frank-wolfe").fit([np.eye(3)], [[0, 1, 0]])
