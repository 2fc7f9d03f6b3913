"""A kernel on the features of edges. Its certificates are tested with those of each solver."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from clique_oracles import random_cliques
from numpy.testing import assert_allclose
from oracles import (
    assert_same_arrays,
    assert_same_optimum,
    enumerate_gibbs,
    enumerate_scores,
    random_data,
)
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct._model.weights.edge_kernel import _factorise
from skstruct.inspection import explain_node
from skstruct.kernels import Kernel
from skstruct.plotting import PairwiseDisplay
from skstruct.preprocessing import EdgeTransformer

MODELS = [CRFClassifier(tol=1e-7), StableM3NClassifier(tol=1e-6), EGTM3NClassifier(tol=1e-4)]


def ringed_chains(n_chains, seed):
    """An edge joins equal labels if its two features lie within a circle. One node in 5 shows."""
    rng, X, y = np.random.default_rng(seed), [], []
    for _ in range(n_chains):
        features = rng.uniform(-1, 1, (9, 2))
        flips = np.square(features).sum(axis=1) > 2 / np.pi
        labels = np.cumsum([rng.integers(2), *flips]) % 2
        shown = (2.0 * labels - 1) * (np.arange(10) % 5 == 2)
        X.append(Graph.chain(shown[:, None], edge_features=np.c_[features, np.ones(9)]))
        y.append(labels)
    return X, y


@pytest.mark.parametrize("kind", [CRFClassifier, StableM3NClassifier, EGTM3NClassifier])
def test_edges_that_attract_within_a_circle_are_learned_with_the_kernel_alone(kind):
    train, test = ringed_chains(200, 0), ringed_chains(100, 1)
    assert kind(edge_kernel=Kernel("rbf", gamma=2)).fit(*train).score(*test) > 0.95
    assert kind().fit(*train).score(*test) < 0.7


def squared(rows):
    """The features whose inner product is (z · z′ / 2 + 1)²."""
    rows = np.c_[rows / np.sqrt(2), np.ones(len(rows))]
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), rows.shape[1] ** 2)


@pytest.mark.parametrize("shape", ["forest", "cycles"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_quadratic_kernel_has_the_optimum_of_its_explicit_features(model, shape):
    X, y = random_data(0, shape, n_graphs=6, n_edge_features=2)
    explicit = [graph.replace(edge_features=squared(graph.edge_features)) for graph in X]
    kernel = clone(model).set_params(edge_kernel=Kernel("poly", gamma=0.5, degree=2)).fit(X, y)
    linear = clone(model).fit(explicit, y)
    assert_same_optimum(kernel, linear)
    assert kernel.edge_dual_coef_.shape == (6, 3, 3) and not hasattr(kernel, "pairwise_coef_")
    new = np.random.default_rng(0).normal(size=(5, 2))
    values = kernel.edge_kernel(new, kernel.edge_support_vectors_)
    tables = np.tensordot(values, kernel.edge_dual_coef_, 1)
    assert_allclose(tables, np.tensordot(squared(new), linear.pairwise_coef_, 1), atol=0.1)


def test_it_works_beside_cliques():
    X, y = random_cliques(0, "chain", n_features=2)
    explicit = [graph.replace(edge_features=squared(graph.edge_features)) for graph in X]
    kernel = CRFClassifier(tol=1e-9, edge_kernel=Kernel("poly", gamma=0.5, degree=2)).fit(X, y)
    linear = CRFClassifier(tol=1e-9).fit(explicit, y)
    assert_same_optimum(kernel, linear)
    assert_same_arrays(kernel.predict_proba(X), linear.predict_proba(explicit), atol=1e-3)


def test_predictions_follow_the_public_attributes():
    X, y = random_data(0, "forest", n_graphs=6, n_edge_features=2)
    model = CRFClassifier(edge_kernel=Kernel(gamma=0.3)).fit(X[:4], y[:4])
    model = pickle.loads(pickle.dumps(model)).set_params(edge_kernel__gamma=9.0)  # needs a new fit
    for graph in X[4:]:
        values = rbf_kernel(graph.edge_features, model.edge_support_vectors_, gamma=0.3)
        unary = graph.features @ model.coef_.T + model.intercept_
        theta = unary, graph.edges, np.tensordot(values, model.edge_dual_coef_, 1)
        assert_allclose(model.predict_proba([graph])[0], enumerate_gibbs(*theta, 1)[1], atol=1e-12)
        best = np.sort(enumerate_scores(*theta)[1])[::-1][:4]
        assert_allclose(model.predict_top_k([graph], 4)[1][0], best)
        why = explain_node(model, graph, 0)
        assert_allclose(why.own + why.pulls.sum(axis=0), model.decision_function([graph])[0][0])


@pytest.mark.parametrize(
    "kernel",
    [Kernel(gamma=0.01), Kernel(gamma=3), Kernel("poly", degree=3), Kernel("linear")],
    ids=repr,
)
@pytest.mark.parametrize("scales", [(1, 1), (1e-3, 1e4), (0, 0)])
def test_the_pivots_give_the_kernel_matrix_to_rounding(kernel, scales):
    rows = np.random.default_rng(0).standard_t(3, size=(700, 2)) * scales
    pivots, factor = _factorise(kernel, rows)
    gram = kernel(rows, rows)
    lengths = np.sqrt(gram.diagonal())
    assert (abs(factor @ factor.T - gram) <= 1e-11 * np.outer(lengths, lengths)).all()
    assert not np.triu(factor[pivots], 1).any()
    assert len(pivots) <= {"linear": 2, "poly": 10, "rbf": 700}[kernel.kernel]


def test_sparse_repeated_and_zero_features_give_the_dense_optimum():
    X, y = random_data(0, "cycles", n_graphs=6, n_edge_features=3)
    X = [graph.replace(edge_features=1.0 * (graph.edge_features > 0.5)) for graph in X]
    sparse = [graph.replace(edge_features=sp.csr_matrix(graph.edge_features)) for graph in X]
    model = CRFClassifier(tol=1e-7, edge_kernel=Kernel(rbf_kernel))
    dense, other = clone(model).fit(X, y), clone(model).fit(sparse, y)
    assert_same_optimum(dense, other)
    assert other.edge_support_vectors_.shape[0] <= 8
    assert_same_arrays(dense.predict_proba(sparse), other.predict_proba(X), atol=1e-3)
    zeros = [graph.replace(edge_features=0 * graph.edge_features) for graph in X]
    nothing = clone(model).set_params(edge_kernel=Kernel("linear")).fit(zeros, y)
    assert_same_optimum(nothing, CRFClassifier(tol=1e-7).fit(zeros, y))
    assert len(nothing.predict(X)) == 6


def test_a_search_varies_its_parameters_and_leaves_the_users_kernel_alone():
    X, y = ringed_chains(40, 0)
    kernel = Kernel(gamma=50.0)
    model = make_pipeline(EdgeTransformer(StandardScaler()), CRFClassifier(edge_kernel=kernel))
    grid = {"crfclassifier__edge_kernel__gamma": [1e-4, 1.0, 1e4]}
    search = GridSearchCV(model, grid, cv=2).fit(X, y)
    assert search.best_estimator_[-1].edge_kernel_ == Kernel(gamma=1.0) and kernel.gamma == 50
    for name, value, message in [("gamma", -1, "gamma must be"), ("width", 1, "Invalid parameter")]:
        with pytest.raises(ValueError, match=message):
            kernel.set_params(**{name: value})
    assert kernel == Kernel(gamma=50.0)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_warm_start_notices_another_kernel_or_other_edges(model):
    X, y = random_data(0, "mixed", n_graphs=4, n_edge_features=2)
    warm = clone(model).set_params(warm_start=True).fit(X, y)
    for kernel, count in [(Kernel(), 4), (Kernel(gamma=0.2), 4), (Kernel(gamma=0.2), 3), (None, 3)]:
        warm.set_params(edge_kernel=kernel).fit(X[:count], y[:count])
        assert_same_optimum(warm, clone(warm).fit(X[:count], y[:count]))
    assert not hasattr(warm, "edge_dual_coef_")


@pytest.mark.parametrize(
    "model",
    [
        LatentClassifier(CRFClassifier(edge_kernel=Kernel(gamma=2)), n_states=1),
        TransductiveClassifier(CRFClassifier(edge_kernel=Kernel(gamma=2))),
        StableM3NClassifierCV([1], [0.1], cv=2, edge_kernel=Kernel(gamma=2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_wrappers_learn_the_circle_from_partial_labels(model):
    X, y = ringed_chains(80, 0)
    rng = np.random.default_rng(0)
    model.fit(X, [np.where(rng.random(10) < 0.1, None, labels) for labels in y])
    assert model.score(*ringed_chains(40, 1)) > 0.9


def test_a_fit_without_edges_ignores_those_of_later_graphs():
    X, y = random_data(0, "forest", n_edge_features=2)
    alone = [g.replace(edges=None, edge_features=np.empty((0, 2))) for g in X]
    model = CRFClassifier(edge_kernel=Kernel()).fit(alone, y)
    assert_same_arrays(model.predict_proba(X), model.predict_proba(alone), atol=1e-12)


def test_what_cannot_go_with_an_edge_kernel_is_refused():
    X, y = random_data(0, "forest", n_edge_features=2)
    model = CRFClassifier(edge_kernel=Kernel())
    for options, message in [
        ({"l1_ratio": 0.5}, "l1_ratio needs edge_kernel=None"),
        ({"edge_constraints": "attractive"}, "must be None, 'symmetric' or 'antisymmetric'"),
        ({"edge_constraints": [None, "symmetric"]}, "no tables of their own"),
        ({"edge_kernel": "rbf"}, r"such as Kernel\('rbf'"),
        ({"edge_kernel": Kernel(lambda a, b: np.cos(a @ b.T) ** 2)}, "not positive semi-definite"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(**options).fit(X, y)
    with pytest.raises(ValueError, match=r"X\[0\] has no edge_features"):
        model.fit(*random_data(0, "forest"))
    with pytest.raises(ValueError, match="pairs of labels have no features"):
        MultiLabelClassifier(model).fit(np.eye(2), np.eye(2))
    with pytest.raises(ValueError, match="each edge has a table of its own"):
        PairwiseDisplay.from_estimator(model.fit(X, y))
