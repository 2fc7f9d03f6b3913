"""The package outlives changes in numba and damage to its cache."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import enumerate_gibbs
from processes import PACKAGE, run

pytestmark = pytest.mark.numba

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


@pytest.mark.long
@pytest.mark.skipif(sys.platform == "win32", reason="uses a pseudo-terminal")
def test_a_terminal_is_told_once_why_the_program_pauses(tmp_path):
    script = """
import os, pty, sys
reader, writer = pty.openpty()
sys.stderr = open(writer, "w")
from skstruct.kernels import Kernel
Kernel("poly")([[1.0]], [[2.0]]), Kernel("rbf")([[1.0]], [[2.0]])
print("end", file=sys.stderr, flush=True)
text = ""
while "end" not in text.split():
    text += os.read(reader, 10_000).decode()
print(text.count("skstruct is compiling its loops, because"))
"""
    assert [run(script, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == ["1", "0"]


@pytest.mark.long
def test_a_log_is_told_nothing_of_compiling(tmp_path):
    script = f"import io, sys\nsys.stderr = io.StringIO()\n{SQUARE}\nprint(sys.stderr.getvalue())"
    assert run(script, NUMBA_CACHE_DIR=tmp_path).split() == ["9.0", "True"]


@pytest.mark.long
def test_after_precompile_every_entry_is_ready():
    script = """
import skstruct
from skstruct._compiled.toolchain.compiler.jit import ENTRIES
skstruct.precompile()
print(sum(len(entry.signatures) == 1 for entry in ENTRIES))
"""
    sources = [path.read_text(encoding="utf-8") for path in PACKAGE.glob("_compiled/*/*.py")]
    assert int(run(script)) == sum(source.count("\n@entry\n") for source in sources) > 50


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
