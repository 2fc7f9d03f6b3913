"""The solvers cope with empty, degenerate and huge graphs, and with extreme scales."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Learning, assert_same_arrays, random_data, weights
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

MODELS = {
    "admm": StableM3NClassifier(solver="admm"),
    "douglas-rachford": StableM3NClassifier(solver="douglas-rachford"),
    "frank-wolfe": StableM3NClassifier(solver="frank-wolfe", kappa=0),
    "cutting-plane": StableM3NClassifier(solver="cutting-plane", tol=1e-2),
    "egt": EGTM3NClassifier(),
    "crf": CRFClassifier(),
}
OBJECTIVES = {"frank-wolfe": ("lp", 0), "egt": ("lp", 0), "crf": ("tree-reweighted", 1)}
every_solver = pytest.mark.parametrize("name", MODELS)


def assert_holds_the_minimum(name, X, y):
    model = clone(MODELS[name]).fit(X, y)
    kept = [[part for part, labels in zip(parts, y) if len(labels)] for parts in (X, y)]
    minimum = Learning(*kept, *OBJECTIVES.get(name, ("qp", 0.1)), loss=name != "crf").minimum()
    assert model.dual_objective_ - 1e-7 <= minimum <= model.objective_ + 1e-7
    return model


@every_solver
def test_graphs_with_no_nodes_one_node_or_no_edges_mix_with_others(name):
    X, y = random_data(0, "forest")
    empty = Graph(np.empty((0, 3)))
    X = [empty, *X, Graph(np.ones((1, 3))), empty, Graph(np.eye(3)), empty]
    model = assert_holds_the_minimum(name, X, [[], *y, [1], [], [2, 1, 0], []])
    assert [len(labels) for labels in model.predict(X)] == [graph.n_nodes for graph in X]
    assert [part.shape for part in model.predict_proba(X)] == [(g.n_nodes, 3) for g in X]
    assert model.predict([empty])[0].shape == (0,)


@every_solver
def test_a_model_fitted_without_edges_ignores_them(name):
    X, y = random_data(0, "forest")
    bare = [Graph(graph.features) for graph in X]
    model = assert_holds_the_minimum(name, bare, y)
    assert model.pairwise_coef_.shape == (1, 3, 3) and not model.pairwise_coef_.any()
    if name in OBJECTIVES:
        assert_same_arrays(model.predict(X), model.predict(bare))


@every_solver
def test_features_that_are_all_zero_are_fitted(name):
    X, y = random_data(0, "forest", n_edge_features=1)
    X = [Graph(0 * graph.features, graph.edges, 0 * graph.edge_features) for graph in X]
    assert not assert_holds_the_minimum(name, X, y).coef_.any()
    assert not weights(clone(MODELS[name]).set_params(fit_intercept=False).fit(X, y)).any()


@pytest.mark.parametrize("name", [name for name in MODELS if name != "frank-wolfe"])
def test_each_duplicate_edge_is_a_factor_of_its_own(name):
    X, y = random_data(0, "forest", n_nodes=4)
    X = [g.replace(edges=np.vstack([g.edges, g.edges[:1], g.edges[:1, ::-1]])) for g in X]
    assert_holds_the_minimum(name, X, y)


@pytest.mark.parametrize(
    "model", [StableM3NClassifier(), EGTM3NClassifier(), CRFClassifier()], ids=repr
)
def test_a_hub_with_100_000_neighbours_is_fitted_and_labelled(model):
    n_nodes, rng = 100_001, np.random.default_rng(0)
    labels = rng.integers(2, size=n_nodes)
    features = (2 * labels - 1 + 0.1 * rng.normal(size=n_nodes))[:, None]
    X = [Graph(features, np.column_stack([np.arange(1, n_nodes), np.zeros(n_nodes - 1, int)]))]
    model = clone(model).set_params(C=1e-5, tol=1e-2).fit(X, [labels])
    assert model.duality_gap_ <= 1e-2
    assert_array_equal(model.predict(X)[0][1:], labels[1:])


def test_a_chain_of_a_million_nodes_is_fitted_and_labelled():
    labels = np.arange(10**6) // 10 % 2
    X = [(2.0 * labels - 1)[:, None]]
    model = CRFClassifier(C=1e-6, tol=1e-2).fit(X, [labels])
    assert_array_equal(model.predict(X)[0], labels)
    assert_allclose(model.predict_proba(X)[0].sum(axis=1), 1)


@pytest.mark.parametrize(
    ("scale", "C"), [(1e-6, 1), (1e6, 1), (1, 1e-6), (1, 1e6), (1e-6, 1e6), (1e6, 1e-6), (1e6, 1e6)]
)
@every_solver
def test_extreme_scales_are_certified_or_warned_about_and_never_nan(name, scale, C):
    X, y = random_data(0, "forest" if name == "frank-wolfe" else "mixed")
    X = [graph.replace(features=scale * graph.features) for graph in X]
    model = clone(MODELS[name]).set_params(C=C, max_iter=20 if name == "cutting-plane" else 200)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    cause = r"feature \d is about .*e\+0[56]" if scale > 1 else r"C is 1e\+06"
    advice = [bool(re.search(f"{cause}|still closing", str(warning.message))) for warning in caught]
    assert advice == [True] * (model.duality_gap_ > model.tol)
    assert np.isfinite(weights(model)).all()
    assert 0 <= model.dual_objective_ <= model.objective_ < np.inf
    assert_allclose(np.vstack(model.predict_proba(X)).sum(axis=1), 1)
