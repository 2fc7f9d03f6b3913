"""How the data is listed, named or stored changes results only within the tolerance."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracles import assert_same_arrays, assert_same_optimum, random_data, weights
from sklearn.base import clone

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

CASES = {
    "admm-lp": (StableM3NClassifier(0.3, kappa=0, solver="admm", tol=1e-6), "mixed"),
    "admm-qp": (StableM3NClassifier(0.3, kappa=0.5, solver="admm", tol=1e-7), "mixed"),
    "douglas-rachford": (StableM3NClassifier(0.3, solver="douglas-rachford", tol=1e-7), "mixed"),
    "frank-wolfe": (StableM3NClassifier(0.3, solver="frank-wolfe", tol=1e-6), "forest"),
    "egt": (EGTM3NClassifier(0.3), "mixed"),
    "crf": (CRFClassifier(0.3, tol=1e-8), "mixed"),
}


@pytest.fixture(
    scope="module", params=[(name, seed) for name in CASES for seed in range(3)], ids=str
)
def case(request):
    (model, shape), seed = CASES[request.param[0]], request.param[1]
    X, y = random_data(seed, shape, n_graphs=4, n_nodes=6, n_edge_features=seed)
    return clone(model).fit(X, y), X, y, np.random.default_rng(seed)


def assert_same_model(model, other, expected=None):
    """J is 1-strongly convex, so weights are within √(2 gap) of the best."""
    assert_same_optimum(model, other)
    radius = sum(np.sqrt(2 * m.duality_gap_ * m.objective_) for m in (model, other))
    expected = weights(model) if expected is None else expected
    assert np.linalg.norm(weights(other) - expected) <= radius + 1e-7


def test_renumbering_nodes_and_edges_changes_nothing(case):
    model, X, y, rng = case
    order, moved = rng.permutation(6), []
    for graph in X:
        rows = rng.permutation(graph.n_edges)
        extra = None if graph.edge_features is None else graph.edge_features[rows]
        moved.append(Graph(graph.features[order], order.argsort()[graph.edges[rows]], extra))
    assert_same_model(model, clone(model).fit(moved, [labels[order] for labels in y]))
    expected = [marginals[order] for marginals in model.predict_proba(X)]
    assert_same_arrays(model.predict_proba(moved), expected, atol=1e-2)


def test_reordering_graphs_changes_nothing(case):
    model, X, y, _ = case
    assert_same_model(model, clone(model).fit(X[::-1], y[::-1]))
    assert_same_arrays(model.predict_proba(X[::-1]), model.predict_proba(X)[::-1])


def test_renaming_classes_permutes_the_weights(case):
    model, X, y, _ = case
    other, order = clone(model).fit(X, [np.array(list("zab"))[labels] for labels in y]), [1, 2, 0]
    parts = model.coef_[order], model.intercept_[order], model.pairwise_coef_[:, order][..., order]
    assert_same_model(model, other, np.concatenate([part.ravel() for part in parts]))


def test_joining_graphs_into_one_changes_nothing(case):
    model, X, y, _ = case
    edges = np.vstack([graph.edges + 6 * index for index, graph in enumerate(X)])
    extra = None if X[0].edge_features is None else np.vstack([g.edge_features for g in X])
    union = Graph(np.vstack([graph.features for graph in X]), edges, extra)
    assert_same_model(model, clone(model).fit([union], [np.concatenate(y)]))


def test_a_graph_alone_is_predicted_as_in_a_batch(case):
    model, X, _, _ = case
    X = X + random_data(9, "cycles", n_nodes=12, n_edge_features=model.n_edge_features_in_)[0]
    X[1] = X[1].replace(observed=[1, None, None, 0, None, None])
    for method in (model.predict, model.predict_proba):
        assert_same_arrays(method(X), [method([graph])[0] for graph in X])


def test_sparse_features_act_like_dense_ones(case):
    model, X, y, _ = case
    sparse = [
        Graph(
            sp.csr_array(graph.features),
            graph.edges,
            None if graph.edge_features is None else sp.csr_array(graph.edge_features),
        )
        for graph in X
    ]
    assert_same_model(model, clone(model).fit(sparse, y))
    assert_same_arrays(model.predict_proba(sparse), model.predict_proba(X), atol=1e-6)


def test_a_very_wide_sparse_matrix_acts_like_its_used_columns():
    X, y = random_data(0, "mixed")
    spread = sp.csr_array((np.ones(3), ([0, 1, 2], [5, 20_000, 49_999])))
    wide = [graph.replace(features=sp.csr_array(graph.features) @ spread) for graph in X]
    model, expected = CRFClassifier(tol=1e-9).fit(wide, y), CRFClassifier(tol=1e-9).fit(X, y)
    assert_same_optimum(model, expected)
    assert_same_arrays(model.predict_proba(wide), expected.predict_proba(X), atol=1e-3)
