"""The compiled extension checks its arguments, needs no numba, and never runs for other source."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import PACKAGE, run

from skstruct import build_info
from skstruct._compiled.algebra.rows import identity_rows, squared_norms
from skstruct._compiled.algebra.shrinkage import list_free, norms
from skstruct._compiled.algebra.vectors import combine, inner

pytestmark = pytest.mark.extension


def awkward_copies(values):
    """Yield the values in each layout that compiled code cannot read as it is."""
    frozen = values.copy()
    frozen.flags.writeable = False
    yield frozen
    yield np.repeat(values, 2)[::2]
    yield values[::-1].copy()[::-1]
    yield values.astype(values.dtype.newbyteorder())
    yield np.frombuffer(b"." + values.tobytes(), offset=1)


def test_an_input_may_have_any_layout():
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    for copy in awkward_copies(x):
        references = sys.getrefcount(copy)
        assert inner(copy, y) == pytest.approx(x @ y, rel=1e-14)
        assert sys.getrefcount(copy) == references


def test_a_strided_output_is_written():
    x, out = np.arange(8.0), np.zeros(16)
    combine(out[::2], 2, x, np.float32(1), x)
    assert_array_equal(out.reshape(8, 2), np.c_[3 * x, 0 * x])


def test_results_come_back_as_numbers_and_tuples():
    w = np.array([3.0, 0.0, -4.0, 0.0])
    count = list_free(w, 0 * w, 1.0, np.zeros(5, np.int64))
    assert type(count) is int and count == 2
    result = norms(1.0, w, 0.0, w, 0.0)
    assert type(result) is tuple and {7.0, 25.0} <= set(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((identity_rows(2), np.zeros(2, np.float32)), "out must be a 1-d array of float64"),
        ((identity_rows(2), np.zeros((2, 1))), "out must be a 1-d array of float64"),
        ((identity_rows(2), [0.0, 0.0]), "out must be a 1-d array of float64"),
        ((identity_rows(2)._replace(row=np.arange(2.0)), np.zeros(2)), r"rows\.row .* of int32"),
        ((identity_rows(2)._replace(width=1.5), np.zeros(2)), "integer"),
        ((identity_rows(2)[:-1], np.zeros(2)), "squared_norms, rows must be a tuple of 9"),
        ((identity_rows(2),), "arguments must be a tuple of 2"),
    ],
)
def test_a_wrong_argument_is_named_before_any_loop_runs(arguments, message):
    with pytest.raises(TypeError, match=message):
        squared_norms(*arguments)


def test_a_refused_call_leaves_an_output_writable():
    out = np.zeros(8)[::2]
    with pytest.raises(TypeError):
        combine(out, 1.0, np.ones(4), 1.0, None)
    assert out.flags.writeable


FITS = """
import json, sys
import numpy as np
import skstruct
from skstruct import CRFClassifier, Graph, StableM3NClassifier
from skstruct.datasets import make_digit_chains, make_linked_pages
skstruct.precompile()
pages = make_linked_pages(2, n_nodes=40, random_state=0)
chains = make_digit_chains(40, random_state=0)
triples = [Graph.chain(x, order=2) for x in chains[0]], chains[1]
solvers = ["admm", "douglas-rachford"]
fits = [(StableM3NClassifier(0.1, solver=name, tol=1e-9), pages) for name in solvers]
fits += [(CRFClassifier(0.1, tol=1e-9), data) for data in (pages, chains, triples)]
fits += [(StableM3NClassifier(0.01, solver="frank-wolfe", tol=1e-9), chains)]
fits += [(CRFClassifier(0.1, kernel="rbf", inference="exact", tol=1e-9), chains)]
objectives = [model.fit(*data).objective_ for model, data in fits]
labels = [np.concatenate(model.predict(data[0])).tolist() for model, data in fits]
compilers = sorted({"numba", "llvmlite"} & sys.modules.keys())
print(json.dumps([skstruct.build_info()["cpu_level"], objectives, labels, compilers]))
"""


@pytest.mark.slow
def test_both_levels_of_cpu_agree_and_neither_imports_numba():
    best, plain = (json.loads(run(FITS, SKSTRUCT_LOOPS=level)) for level in ("", "x86-64"))
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert best[0] == ("avx2" if {"avx2", "fma", "bmi1", "bmi2"} <= flags else "x86-64")
    assert plain[0] == "x86-64"
    assert_allclose(plain[1], best[1], rtol=1e-9)
    assert plain[2] == best[2]
    assert plain[3] == best[3] == []


def test_the_report_names_the_mode():
    assert (build_info()["mode"], build_info()["reason"]) == ("compiled", None)


@pytest.mark.slow
def test_a_changed_loop_never_runs_as_its_old_machine_code(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "skstruct", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
import numpy as np
try:
    from skstruct._compiled.algebra.vectors import inner
    print(inner(np.ones(4), np.ones(4)))
except ImportError as error:
    print(error)
"""
    assert run(script, cwd=tmp_path) == "4.0"
    path = tmp_path / "skstruct" / "_compiled" / "algebra" / "vectors.py"
    source = path.read_text(encoding="utf-8")
    path.write_text(source.replace("lane_sum(even + odd)", "-lane_sum(even + odd)"), "utf-8")
    printed = run(script, cwd=tmp_path)
    assert printed == "-4.0" or "source has changed since its extension was built" in printed
