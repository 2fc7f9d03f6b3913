"""Read-only, strided and memory-mapped arrays and models give what plain ones do."""

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.crfsuite import CRF
from skstruct.inference import ExactInference, LPInference, QPInference, SumProductInference
from skstruct.kernels import Kernel

RING = np.array([(node, (node + 1) % 12) for node in range(12)], np.int32)
MODELS = [
    StableM3NClassifier(solver="admm"),
    StableM3NClassifier(solver="douglas-rachford", kappa=0),
    StableM3NClassifier(kernel="rbf", edge_kernel=Kernel()),
    EGTM3NClassifier(),
    CRFClassifier(l1_ratio=0.5),
    CRFClassifier(inference="exact", kernel="poly"),
]


@pytest.fixture(params=["read-only", "strided", "fortran", "memory-mapped"])
def relaid(request, tmp_path):
    """A function that returns an array's values in another layout."""

    def relay(array):
        if sp.issparse(array):
            array = array.copy()
            for name in ("data", "indices", "indptr"):
                setattr(array, name, relay(getattr(array, name)))
            return array
        if request.param == "strided":
            return np.repeat(array, 2, axis=-1)[..., ::2]
        if request.param == "fortran":
            return np.asfortranarray(array)
        if request.param == "read-only":
            return np.broadcast_to(array, array.shape)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    return relay


def problem(relay, matrix):
    """Four classes need no padding, so an array could reach the loops without being copied."""
    rng = np.random.default_rng(0)
    features = relay(matrix(rng.normal(size=(12, 4))))
    graph = Graph(features, relay(RING), edge_features=relay(matrix(rng.random((12, 2)))))
    return [graph], [relay(np.arange(12, dtype=np.int32) % 4)], relay(np.ones(1))


@pytest.mark.parametrize("matrix", [np.array, sp.csr_array])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_layout_of_the_data_changes_nothing(model, matrix, relaid):
    X, y, weight = problem(lambda array: array, matrix)
    expected = model.fit(X, y, sample_weight=weight).predict_proba(X)[0]
    X, y, weight = problem(relaid, matrix)
    assert_allclose(model.fit(X, y, sample_weight=weight).predict_proba(X)[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    "backend", [LPInference(), QPInference(), SumProductInference(), ExactInference()], ids=repr
)
def test_the_layout_of_the_potentials_changes_nothing(backend, relaid):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(12, 4)), RING, rng.normal(size=(12, 4, 4))
    found = backend.solve(*map(relaid, arrays), 0.5).node_marginals
    assert_array_equal(found, backend.solve(*arrays, 0.5).node_marginals)


@pytest.mark.parametrize("matrix", [np.array, sp.csr_array])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_memory_mapped_model_predicts_as_it_did(model, matrix, tmp_path):
    X, y, _ = problem(lambda array: array, matrix)
    joblib.dump(model.fit(X, y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(mapped.predict_proba(X)[0], model.predict_proba(X)[0])
    assert_array_equal(mapped.predict_top_k(X, 2)[0][0], model.predict_top_k(X, 2)[0][0])


def test_a_memory_mapped_tagger_tags_as_it_did(tmp_path):
    X, y = [[{"word": word} for word in "abcd"]], [list("ABCD")]
    model = CRF(c1=0.01).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert mapped.predict_single(X[0]) == y[0]
    assert mapped.predict_marginals_single(X[0]) == model.predict_marginals_single(X[0])
