import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sklearn

from skstruct import CRFClassifier, Graph, StableM3NClassifier, build_info

os.environ.setdefault("MPLBACKEND", "Agg")
USES_NUMBA = build_info()["mode"] == "numba"
UNUSUAL_SETTINGS = {
    "assume_finite": True,
    "enable_metadata_routing": True,
    "print_changed_only": False,
    "skip_parameter_validation": True,
    "sparse_interface": "sparray",
    "transform_output": "pandas",
    "working_memory": 1,
}


def pytest_addoption(parser):
    parser.addoption(
        "--unusual-sklearn", action="store_true", help="change scikit-learn's global settings"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    known = UNUSUAL_SETTINGS.keys() & sklearn.get_config()
    is_on = item.config.getoption("--unusual-sklearn") and not item.get_closest_marker(
        "usual_sklearn"
    )
    with sklearn.config_context(**{name: UNUSUAL_SETTINGS[name] for name in known if is_on}):
        return (yield)


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("SKSTRUCT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKSTRUCT_DATA to the folder that holds it")
    return Path(folder).resolve()


def pytest_runtest_setup(item):
    if item.get_closest_marker("numba") and not USES_NUMBA:
        pytest.skip("tests the loops under numba, but this install has them compiled")
    if item.get_closest_marker("extension") and USES_NUMBA:
        pytest.skip("tests the compiled extension, which this install does not use")


@cache
def declared_signature(entry):
    from skstruct._compiled.toolchain.compiler.jit import declared_types

    return tuple(declared_types(entry.py_func)[0].values())


@pytest.fixture(autouse=True)
def each_loop_is_called_as_it_is_annotated():
    """numba would compile for other types too, but the extension would refuse or copy them."""
    yield
    if USES_NUMBA:
        from skstruct._compiled.toolchain.compiler.jit import ENTRIES

        for entry in ENTRIES:
            assert entry.signatures in ([], [declared_signature(entry)]), entry.__name__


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
    """Under numba they share the cache on disk, so each then finds the other's loops ready."""
    worker, ring = os.environ.get("PYTEST_XDIST_WORKER"), [(0, 1), (1, 2), (2, 0)]
    models = {
        "gw0": [StableM3NClassifier(solver="admm")],
        "gw1": [CRFClassifier(), StableM3NClassifier(solver="douglas-rachford")],
    }
    for model in models.get(worker, []):
        model.fit([Graph(np.eye(3), ring)], [[0, 1, 0]])
    if worker == "gw0":
        StableM3NClassifier(solver="frank-wolfe").fit([np.eye(3)], [[0, 1, 0]])
