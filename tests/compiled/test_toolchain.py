"""The package outlives changes in numba, damage to its cache, and a missing cvxopt."""

import json
import os
import pickle
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import enumerate_gibbs, random_data
from packaging.requirements import Requirement

import skstruct
from skstruct import StableM3NClassifier
from skstruct._compiled.toolchain import cache
from skstruct.inference import QPInference

STORED = Path(__file__).parents[1] / "stored_models" / "format_1" / "crf.pickle"
COUNTING = """
from numba.core.event import install_recorder
def compiled(call):
    with install_recorder("numba:compile") as events:
        call()
    return len(events.buffer) > 0
"""
SQUARE = f"""{COUNTING}
from skstruct.kernels import Kernel  # the public call that compiles least
print(compiled(lambda: print(Kernel("poly", degree=2)([[1.0]], [[2.0]])[0, 0])))
"""


def run(script, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(skstruct.__file__).parents[1])}
    environment |= {name: str(value) for name, value in variables.items()}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@pytest.mark.long
def test_without_numbas_private_names_the_results_are_the_same(tmp_path):
    problem = np.array([[2, 0.5], [0, 1], [1, 1]]), [(0, 1), (2, 1)], np.array([[1, -2], [0, 3]])
    script = f"""
import json, numba.core.codegen
del numba.core.codegen.JITCodeLibrary
from numpy import array
from skstruct.inference import SumProductInference
print(json.dumps(SumProductInference().solve(*{problem!r}, 1.0).node_marginals.tolist()))
"""
    found = json.loads(run(script, NUMBA_CACHE_DIR=tmp_path))
    assert_allclose(found, enumerate_gibbs(*problem, 1.0)[1], rtol=1e-13)


@pytest.mark.long
def test_an_option_that_numba_drops_is_passed_over(tmp_path):
    dropping = "import numba.core.cpu\ndel numba.core.cpu._options_mixin._nrt\n"
    assert run(dropping + SQUARE, NUMBA_CACHE_DIR=tmp_path).split() == ["9.0", "True"]


@pytest.mark.long
def test_a_damaged_cache_costs_one_recompile(tmp_path):
    def flip(data):
        return (
            data[: len(data) // 8] + bytes([data[len(data) // 8] ^ 4]) + data[len(data) // 8 + 1 :]
        )

    run(SQUARE, NUMBA_CACHE_DIR=tmp_path)
    for pattern, damage in ("*.nbc", flip), ("*.nbi", lambda data: data[: len(data) // 2]):
        [path] = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert run(SQUARE, NUMBA_CACHE_DIR=tmp_path).split() == ["9.0", "True"]
    assert run(SQUARE, NUMBA_CACHE_DIR=tmp_path).split() == ["9.0", "False"]


@pytest.mark.long
@pytest.mark.skipif(sys.platform == "win32", reason="uses a limit on the size of files")
def test_a_full_disk_is_no_error(tmp_path):
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert run(full + SQUARE, NUMBA_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1).split() == [
        "9.0",
        "True",
    ]
    assert list(tmp_path.rglob("*.nb*")) == []


def test_the_cache_key_follows_callees_in_other_folders(monkeypatch):
    modules = ["skstruct._compiled.loopy.inference", "skstruct._compiled.algebra.tiles"]
    before, read = list(map(cache.source_digest, modules)), cache.inspect.getsource
    monkeypatch.setattr(cache, "source_digest", cache.source_digest.__wrapped__)
    monkeypatch.setattr(
        cache.inspect, "getsource", lambda m: read(m) + "#" * m.__name__.endswith("products")
    )
    assert [a == b for a, b in zip(before, map(cache.source_digest, modules))] == [False, True]


def test_with_the_compiler_off_models_open_and_the_error_names_the_switch():
    script = f"""
import pathlib, pickle, warnings, numpy
warnings.simplefilter("ignore")
model = pickle.loads(pathlib.Path({str(STORED)!r}).read_bytes())
try:
    model.predict(numpy.ones((1, model.coef_.shape[1])))
except RuntimeError as error:
    print(error)
"""
    assert "NUMBA_DISABLE_JIT is set" in run(script, NUMBA_DISABLE_JIT=1)


@pytest.mark.slow
def test_precompile_leaves_no_loop_uncompiled():
    script = """
import skstruct
from skstruct._compiled.toolchain.jit import ENTRIES
skstruct.precompile()
print([entry.__name__ for entry in ENTRIES if not entry.signatures], len(ENTRIES) > 20)
"""
    assert run(script) == "[] True"


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(),
        StableM3NClassifier(kappa=0, kernel="rbf"),
        skstruct.CRFClassifier(forbidden_pairs=[(0, 1)]),
    ],
    ids=["qp", "lp-rbf", "crf-forbidden"],
)
def test_after_one_prediction_no_input_needs_another_loop(model, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(model.fit(*random_data(0, "forest"))))
    script = f"""
import pathlib, pickle, numpy as np, scipy.sparse as sp
from skstruct import Graph
from skstruct._compiled.toolchain.jit import ENTRIES
model = pickle.loads(pathlib.Path({str(tmp_path / "model")!r}).read_bytes())
model.predict([np.eye(3)])
before = [len(entry.signatures) for entry in ENTRIES]
frozen, ring = np.eye(3), [(0, 1), (1, 2), (2, 0)]
frozen.flags.writeable = False
for X in (
    [np.ones((1, 3))],
    [np.ones((500, 3), np.float32, order="F"), np.ones((0, 3))],
    [Graph(frozen, ring, observed=[2, None, None])],
    [Graph(sp.csr_matrix(frozen, dtype=int), ring)],
    frozen,
):
    model.predict(X), model.predict_proba(X)
print([e.__name__ for e, count in zip(ENTRIES, before) if len(e.signatures) > count])
"""
    assert run(script) == "[]"


@pytest.mark.parametrize(
    "model",
    [StableM3NClassifier(solver="cutting-plane"), QPInference(engine="cvxopt")],
    ids=["solver", "engine"],
)
def test_each_use_of_a_missing_cvxopt_says_how_to_get_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    with pytest.raises(ImportError, match=r"needs cvxopt.*conda install.*pip install cvxopt"):
        if isinstance(model, QPInference):
            model.solve(np.eye(2), [(0, 1)], np.eye(2), 1.0)
        else:
            model.fit(*random_data(0, "forest"))


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_wheel"),
    [
        ("3.10", "linux", "x86_64", True),
        ("3.14", "linux", "aarch64", True),
        ("3.14", "win32", "AMD64", True),
        ("3.13", "darwin", "arm64", True),
        ("3.15", "linux", "x86_64", False),
        ("3.13", "win32", "ARM64", False),
    ],
)
def test_cvxopt_is_required_only_where_it_has_wheels(python, system, machine, has_wheel):
    [marker] = [r.marker for r in map(Requirement, requires("skstruct")) if r.name == "cvxopt"]
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    assert marker.evaluate(platform) == has_wheel
