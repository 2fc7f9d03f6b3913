"""A pandas frame with sparse columns of any dtypes gives the model of its numbers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skstruct import CRFClassifier, Graph
from skstruct.preprocessing import NeighborFeatures, NodeTransformer

LABELS = [0, 1, 1, 0]
VALUES = np.array([[1, 0, 0, 3], [0, 2.5, 1, 0], [0, 1, 1, 2], [1, 0, 0, 0]])
DTYPES = {
    "sparse": ["Sparse[bool]", pd.SparseDtype(float, 0), "Sparse[uint8]", "Sparse[int64]"],
    "one dense": ["Sparse[bool]", "float32", "Sparse[bool]", "Sparse[int64]"],
    "one nullable": ["Sparse[bool]", pd.SparseDtype(float, 0), "boolean", "Sparse[int64]"],
    "other fills": [
        pd.SparseDtype(bool, True),
        "Sparse[float64]",
        "Sparse[bool]",
        pd.SparseDtype(int, 2),
    ],
}


@pytest.fixture(params=DTYPES.values(), ids=DTYPES)
def frame(request):
    return pd.DataFrame(VALUES, columns=list("abcd")).astype(dict(zip("abcd", request.param)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "steps", [[], [NeighborFeatures()], [NodeTransformer(FunctionTransformer())]]
)
@pytest.mark.usual_sklearn
def test_as_a_graph_or_a_table_it_gives_the_model_of_its_numbers(frame, steps):
    model = make_pipeline(*steps, CRFClassifier(tol=1e-12))
    for wrap in (lambda rows: [rows, rows], lambda rows: rows):
        expected = np.vstack(model.fit(wrap(VALUES), wrap(LABELS)).predict_proba(wrap(VALUES)))
        found = np.vstack(model.fit(wrap(frame), wrap(LABELS)).predict_proba(wrap(frame)))
        assert_allclose(found, expected, atol=1e-5)


def test_it_may_hold_the_edges_features(frame):
    ring = [(0, 1), (1, 2), (2, 3), (3, 0)]
    models = [
        CRFClassifier(tol=1e-8).fit([Graph(VALUES, ring, x)], [LABELS]) for x in (frame, VALUES)
    ]
    assert_allclose(*(model.objective_ for model in models))


def test_flags_and_floats_stay_sparse():
    frame = pd.DataFrame(VALUES).astype(dict(enumerate(DTYPES["one dense"])))
    assert sp.issparse(NeighborFeatures().fit_transform([frame])[0].features)


def test_a_value_left_out_as_missing_is_not_read_as_zero():
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([1, np.nan, 0, 2])})
    for X, y in (([frame], [LABELS]), (frame, LABELS)):
        with pytest.raises(ValueError, match="NaN"):
            CRFClassifier().fit(X, y)
