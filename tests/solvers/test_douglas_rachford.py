"""Douglas-Rachford splitting: its linear solves, its threads, and what it refuses."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import Learning, assert_same_optimum, random_data, weights
from scipy import sparse
from sklearn.base import clone
from threadpoolctl import threadpool_info

from skstruct import MultiLabelClassifier, StableM3NClassifier
from skstruct._model.weights import ridge
from skstruct._solvers import douglas_rachford
from skstruct.datasets import make_linked_pages

SPLITTING = StableM3NClassifier(solver="douglas-rachford")


@pytest.fixture(params=["ByColumns", "ByRows", "ByHeaviestColumns"])
def each_linear_solve(request, monkeypatch):
    monkeypatch.setattr(douglas_rachford, "choose_ridge", lambda *_: getattr(ridge, request.param))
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


def test_a_kernel_is_refused_with_a_solver_that_takes_it():
    with pytest.raises(ValueError, match=r"needs kernel='linear'. Use 'admm'"):
        clone(SPLITTING).set_params(kernel="rbf").fit(*random_data(0, "cycles"))
