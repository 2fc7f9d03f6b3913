"""Douglas-Rachford splitting: its linear solves, its threads, and its lower bound."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import Learning, assert_same_optimum, random_data, weights
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from solvers.test_certificates import assert_certified, cut_short
from threadpoolctl import threadpool_info

from skstruct import Graph, MultiLabelClassifier, StableM3NClassifier
from skstruct._model.weights import kernel, kernel_ridge, ridge
from skstruct._solvers.douglas_rachford import repair_bias, sweeper
from skstruct.datasets import make_linked_pages

SPLITTING = StableM3NClassifier(solver="douglas-rachford")


@pytest.fixture(params=["ByColumns", "ByRows", "ByHeaviestColumns"])
def each_linear_solve(request, monkeypatch):
    monkeypatch.setattr(sweeper, "choose_ridge", lambda *_: getattr(ridge, request.param))
    monkeypatch.setattr(ridge, "_HEAD", 2)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("directed", [True, False])
def test_each_linear_solve_reaches_cvxopts_optimum(each_linear_solve, convert, directed):
    X, y = random_data(3, "mixed", n_edge_features=2)
    X = [graph.replace(features=graph.features * [30, 1, 1] + [0, 5, 0]) for graph in X]
    problem = Learning(X, y, "qp", 0.1, directed=directed, sample_weight=[1, 3, 0.5])
    model = clone(SPLITTING).set_params(directed=directed, tol=1e-6)
    model.fit([graph.replace(features=convert(graph.features)) for graph in X], y, [1, 3, 0.5])
    assert model.dual_objective_ - 1e-6 <= problem.minimum() <= problem.at(model) + 1e-6
    assert problem.at(model) <= model.objective_ + 1e-6


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("structure", ["full", "tree", []])
def test_multi_label_models_agree_with_admm(each_linear_solve, structure, directed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 3))
    y = (X @ rng.normal(size=(3, 4)) + rng.normal(size=(20, 4)) > 0).astype(int)
    models = (
        StableM3NClassifier(0.3, solver=name, directed=directed, tol=1e-6, class_weight="balanced")
        for name in ("admm", "douglas-rachford")
    )
    assert_same_optimum(*(MultiLabelClassifier(model, structure).fit(X, y) for model in models))


def test_threads_change_the_model_only_within_tol_and_leave_blas_as_it_was():
    data, before = make_linked_pages(1, 4000, n_features=60, random_state=0), threadpool_info()
    one, two, again = (clone(SPLITTING).set_params(C=0.01, n_jobs=n).fit(*data) for n in (1, 2, 2))
    assert_same_optimum(one, two)
    assert_array_equal(weights(two), weights(again))
    assert all(pool in threadpool_info() for pool in before)


@pytest.mark.parametrize("n_edge_features", [0, 40])
def test_conjugate_gradients_reach_the_optimum_of_a_kernel(monkeypatch, n_edge_features):
    monkeypatch.setattr(kernel_ridge, "MOST_FACTORED", 0)
    monkeypatch.setattr(kernel, "_MOST_LANDMARKS", 4)
    X, y = random_data(3, "mixed", n_edge_features=n_edge_features)
    problem = Learning(X, y, "qp", 0.1, kernel=lambda a, b: rbf_kernel(a, b, gamma=0.5))
    model = clone(SPLITTING).set_params(kernel="rbf", gamma=0.5, tol=1e-5).fit(X, y)
    assert_certified(model, problem, problem.minimum())


def test_each_linear_solve_reaches_the_optimum_under_l1_and_signs(each_linear_solve):
    X, y = random_data(3, "mixed", n_edge_features=2)
    X = [Graph(g.features * [30, 1, 1] + [0, 5, 0], g.edges, abs(g.edge_features)) for g in X]
    options = {"l1_ratio": 0.4, "edge_constraints": ["attractive", None]}
    problem = Learning(X, y, "qp", 0.1, **options)
    model = clone(SPLITTING).set_params(tol=1e-5, **options).fit(X, y)
    assert_certified(model, problem, problem.minimum())


def weak_network(n_nodes):
    """Dense features that barely tell three classes apart, and edges that favour alike nodes."""
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=n_nodes)
    edges = rng.integers(n_nodes, size=(8 * n_nodes, 2))
    edges = edges[rng.random(len(edges)) < np.where(np.equal(*labels[edges].T), 0.7, 0.2)]
    features = 0.25 * rng.normal(size=(3, 10))[labels] + rng.normal(size=(n_nodes, 10))
    return [Graph(features, edges)], [labels]


def test_cancelling_the_repairs_bias_saves_sweeps_and_keeps_the_bounds(monkeypatch):
    data, model = weak_network(6000), clone(SPLITTING).set_params(kappa=0, tol=1e-2)
    cancelled = clone(model).fit(*data)
    monkeypatch.setattr(repair_bias.RepairBias, "follow", lambda *_: None)
    assert cancelled.n_iter_ < 0.8 * clone(model).fit(*data).n_iter_
    tight = model.set_params(tol=2e-3).fit(*data)
    assert cancelled.dual_objective_ <= tight.objective_
    assert tight.dual_objective_ <= cancelled.objective_


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.3}, {"kernel": "poly"}], ids=str)
@pytest.mark.parametrize("kappa", [0, 0.3])
def test_bounds_are_true_under_any_surplus_and_mixture(monkeypatch, kappa, options):
    def follow(self, error, *_):
        self.surplus = 0.5 * (self.surplus + error)

    monkeypatch.setattr(repair_bias.RepairBias, "follow", follow)
    X, y = random_data(2, "cycles", n_edge_features=2)
    own = {"kernel": lambda a, b: (a @ b.T + 1) ** 2} if "kernel" in options else options
    problem = Learning(X, y, "qp", kappa, C=3, **own)
    model = clone(SPLITTING).set_params(C=3, kappa=kappa, gamma=1, degree=2, **options)
    minimum = problem.minimum()
    for max_iter in (20, 40, 150):
        assert_certified(cut_short(model, max_iter, X=X, y=y), problem, minimum)
