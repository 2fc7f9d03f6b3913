"""Every container of features, edges and graphs gives the same model."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, random_data, weights
from sklearn.base import clone

from skstruct import CRFClassifier, Graph


def test_self_loops_are_dropped_with_their_features():
    X, y = random_data(0, "mixed", n_edge_features=2)
    looped = [
        Graph(g.features, np.insert(g.edges, 1, (2, 2), 0), np.insert(g.edge_features, 1, 9, 0))
        for g in X
    ]
    model, expected = CRFClassifier().fit(looped, y), CRFClassifier().fit(X, y)
    assert_array_equal(weights(model), weights(expected))
    assert_same_arrays(model.predict_proba(looped), expected.predict_proba(X))


def read_only(matrix):
    matrix = matrix.astype(float)
    matrix.setflags(write=False)
    return matrix


def with_wide_indices(matrix):
    matrix = sp.csr_array(matrix)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    f"{layout}_{kind}": getattr(sp, f"{layout}_{kind}")
    for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for kind in ("matrix", "array")
} | {
    "float32": lambda matrix: matrix.astype(np.float32),
    "int8": lambda matrix: matrix.astype(np.int8),
    "bool": lambda matrix: matrix.astype(bool),
    "object": lambda matrix: matrix.astype(object),
    "big-endian": lambda matrix: matrix.astype(">f8"),
    "sparse bool": lambda matrix: sp.csr_array(matrix.astype(bool)),
    "int64 indices": with_wide_indices,
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda matrix: matrix.repeat(2, axis=1)[:, ::2],
    "nested lists": np.ndarray.tolist,
    "DataFrame": pd.DataFrame,
    "sparse DataFrame": lambda matrix: pd.DataFrame(matrix).astype(pd.SparseDtype(float, 0)),
}


def binary_data(n_graphs):
    X, y = random_data(0, "mixed", n_graphs, n_nodes=7, n_edge_features=2)
    return [Graph(1.0 * (g.features > 0.5), g.edges, 1.0 * (g.edge_features > 0)) for g in X], y


def assert_acts_like(X, y, plain_X, plain_y):
    model = CRFClassifier(0.3, tol=1e-9).fit(X, y)
    expected = clone(model).fit(plain_X, plain_y)
    assert_allclose(weights(model), weights(expected), atol=2e-4)
    assert_same_arrays(model.predict_proba(X), model.predict_proba(plain_X), atol=1e-9)


@pytest.mark.parametrize("n_graphs", [1, 3])
@pytest.mark.parametrize("form", FORMS)
def test_every_container_of_features_gives_the_same_model(form, n_graphs):
    (X, y), convert = binary_data(n_graphs), FORMS[form]
    assert_acts_like(
        [Graph(convert(g.features), g.edges, convert(g.edge_features)) for g in X], y, X, y
    )


@pytest.mark.parametrize("n_graphs", [1, 3])
def test_memory_mapped_graphs_give_the_same_model(n_graphs, tmp_path):
    def mapped(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    X, y = binary_data(n_graphs)
    graphs = [Graph(*map(mapped, (g.features, g.edges, g.edge_features))) for g in X]
    assert_acts_like(graphs, list(map(mapped, y)), X, y)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, float, object])
def test_edges_may_have_any_type_that_holds_whole_numbers(dtype):
    X, y = binary_data(3)
    assert_acts_like([graph.replace(edges=graph.edges.astype(dtype)) for graph in X], y, X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda X, y: (tuple(X), tuple(y)),
        lambda X, y: (np.array(X), np.array(y)),
        lambda X, y: (pd.Series(X, index=[7, 0, 3]), pd.Series(y, index=[7, 0, 3])),
        lambda X, y: ([(g.features, g.edges, g.edge_features) for g in X], y),
        lambda X, y: ([(g.features.tolist(), g.edges.tolist(), g.edge_features) for g in X], y),
        lambda X, y: ([X[0].replace(features=sp.csr_array(X[0].features)), *X[1:]], y),
    ],
    ids=["tuple", "array", "Series", "tuples", "tuples of lists", "sparse beside dense"],
)
def test_every_container_of_graphs_gives_the_same_model(wrap):
    assert_acts_like(*wrap(*binary_data(3)), *binary_data(3))


@pytest.mark.parametrize("n_nodes", [1, 2, 3, 5])
@pytest.mark.parametrize("wrap", [list, np.array, np.ndarray.tolist])
def test_bare_matrices_are_chains(wrap, n_nodes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, n_nodes, 2)), np.arange(4 * n_nodes).reshape(4, -1) % 3
    chains = [Graph(rows, [(i, i + 1) for i in range(n_nodes - 1)]) for rows in X]
    assert_acts_like(wrap(X), wrap(y), chains, list(y))
