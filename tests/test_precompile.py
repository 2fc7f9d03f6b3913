"""No loop is left to compile after precompile, and none for prediction after a first one."""

import pickle

import pytest
from oracles import random_data
from processes import run

import skstruct
from skstruct import StableM3NClassifier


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
