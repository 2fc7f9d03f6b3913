"""Huge values cost no precision, small types do not overflow, and no array is shared."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, enumerate_scores, random_data
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
)
from skstruct.inference import LPInference, QPInference, SumProductInference
from skstruct.kernels import Kernel


def spoiled(kind, size):
    rows = np.random.default_rng(0).normal(size=(41, 3)) * (np.arange(123).reshape(41, 3) % 4 > 0)
    rows[{"outlier": slice(1), "cluster": slice(20), "column": slice(None)}[kind], 0] += size
    return rows


def exact_rbf(left, right):
    return np.exp(-cdist(left, right, "sqeuclidean"))


@pytest.mark.parametrize("size", [30, 1e4, 1e9, -1e13, 1e200])
@pytest.mark.parametrize("kind", ["outlier", "cluster", "column"])
def test_rbf_values_are_accurate_far_from_the_origin(kind, size):
    rows = spoiled(kind, size)
    for left in (rows, sp.csr_array(rows)):
        for right in (rows, sp.coo_matrix(rows)):
            assert_allclose(Kernel()(left, right), exact_rbf(rows, rows), atol=1e-12, rtol=0)
            product = Kernel().dot(left, right, np.eye(41), cache_size=0.01)
            assert_allclose(product, exact_rbf(rows, rows), atol=1e-12, rtol=0)


def test_repeated_entries_of_a_sparse_row_add_up():
    rows = sp.csr_matrix(([1.0, 1.0], [0, 0], [0, 2]), (1, 1))
    assert_allclose(Kernel()(rows, [[3.0]]), [[np.exp(-1)]])
    assert rows.nnz == 2


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", ["outlier", "cluster", "column"])
def test_rbf_bounds_hold_the_optimum_of_the_exact_kernel(kind, form):
    rows = spoiled(kind, 1e10)
    y = rows[:, 1] * rows[:, 2] > 0
    exact = StableM3NClassifier(kappa=0, kernel=exact_rbf, tol=1e-7).fit(rows, y)
    model = StableM3NClassifier(kappa=0, kernel="rbf", gamma=1).fit(form(rows), y)
    assert model.dual_objective_ <= exact.objective_ and exact.dual_objective_ <= model.objective_


def test_the_default_gamma_of_sparse_rows_is_accurate_far_from_the_origin():
    rows = 1e9 + spoiled("column", 0)
    model = CRFClassifier(kernel="rbf").fit(sp.csr_array(rows), np.arange(41) % 2)
    assert_allclose(model.gamma_, 1 / (3 * rows.var()))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_polynomial_kernel_too_large_for_its_bounds_gets_a_warning():
    with pytest.warns(UserWarning, match="bounds may be false"):
        EGTM3NClassifier(kernel="poly", gamma=1, max_iter=2).fit(
            spoiled("outlier", 1e4), np.arange(41) % 2
        )


BACKENDS = {
    "lp": (LPInference(), 0),
    "highs": (LPInference(engine="highs"), 0),
    "qp": (QPInference(), 0.5),
    "cvxopt": (QPInference(engine="cvxopt"), 0.5),
    "sum-product": (SumProductInference(), 1),
}


@pytest.mark.parametrize("n_edges", [4, 5], ids=["chain", "ring"])
@pytest.mark.parametrize("name", BACKENDS)
def test_a_huge_penalty_gives_true_bounds_and_the_marginals_of_a_moderate_one(name, n_edges):
    (backend, kappa), rng = BACKENDS[name], np.random.default_rng(0)
    edges = [(i, (i + 1) % 5) for i in range(n_edges)]
    for depth in (1e9, 1e14, 1e20, 1e30, 1e100):
        scores = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
        banned = np.arange(15).reshape(5, 3) == 4, np.isin(np.arange(9).reshape(3, 3), [1, 5])
        huge, moderate = (
            (np.where(banned[0], -size, scores[0]), edges, np.where(banned[1], -size, scores[1]))
            for size in (depth, 200)
        )
        result, near = backend.solve(*huge, kappa), backend.solve(*moderate, kappa)
        best = enumerate_scores(*huge)[1].max() - (kappa * (5 + n_edges) if kappa == 0.5 else 0)
        assert result.upper_bound >= max(best, near.value) - 1e-9
        assert result.value <= near.upper_bound + 1e-9
        assert_allclose(result.upper_bound, near.upper_bound, atol=1e-3)
        assert_allclose(result.node_marginals, near.node_marginals, atol=0.02)


def test_a_huge_penalty_that_cannot_be_avoided_is_paid():
    unary, ring = [[0, -1e25]] * 3, [(0, 1), (1, 2), (2, 0)]
    result = LPInference().solve(unary, ring, [[-1e20, 1], [1, 1]])
    assert result.value <= -3e20 * (1 - 1e-12) and result.upper_bound >= -3e20
    assert_allclose(result.upper_bound, -3e20, rtol=1e-3)


def arrays_in(value):
    if sp.issparse(value):
        return [value.data, value.indices, value.indptr]
    if isinstance(value, BaseEstimator):
        value = [item for name, item in vars(value).items() if name not in value.get_params()]
    value = vars(value) if isinstance(value, Graph) else value
    value = list(value.values()) if isinstance(value, dict) else value
    if isinstance(value, (list, tuple)):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [
        StableM3NClassifier(warm_start=True),
        CRFClassifier(kernel="rbf"),
        StableM3NClassifierCV(np.ones(1), np.ones(1), cv=2),
        MultiLabelClassifier(structure=np.array([[0, 1], [1, 2]])),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fitted_model_shares_no_array_with_its_caller(model, form):
    (graph,), y = random_data(0, "cycles", n_graphs=1, n_nodes=12)
    X = [graph.replace(features=form(graph.features))]
    if isinstance(model := clone(model), MultiLabelClassifier):
        X, y = X[0].features, np.eye(3, dtype=int)[y[0]]
    given = arrays_in([X, y, model.get_params(deep=False)])
    before, fitted = [array.copy() for array in given], arrays_in(model.fit(X, y))
    assert len(fitted) > 3 and not any(np.shares_memory(a, b) for a in fitted for b in given)
    assert_same_arrays(given, before)


def narrowed(value):
    kinds = {bool: np.bool_, int: np.int8, float: np.float32, str: np.str_}
    return kinds[type(value)](value) if type(value) in kinds else value


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", [StableM3NClassifier, EGTM3NClassifier, CRFClassifier])
def test_numpy_scalars_work_as_any_parameter_of_a_classifier(kind, kernel):
    X, y = random_data(0, "mixed")
    model = kind(kernel=kernel, cache_size=100, max_iter=127, n_jobs=2, random_state=3, gamma=0.5)
    scalars = {name: narrowed(value) for name, value in model.get_params().items()}
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in scalars.items()}
    assert_same_arrays(*(kind(**p).fit(X, y).predict_proba(X) for p in (scalars, plain)))


@pytest.mark.parametrize("name", BACKENDS)
def test_numpy_scalars_work_as_any_parameter_of_a_backend(name):
    backend, kappa = BACKENDS[name]
    plain = clone(backend).set_params(tol=2**-14, max_iter=127)
    scalars = clone(plain).set_params(**{k: narrowed(v) for k, v in plain.get_params().items()})
    problem = np.eye(3), [(0, 1), (1, 2), (2, 0)], -np.eye(3)
    results = scalars.solve(*problem, narrowed(kappa)), plain.solve(*problem, kappa)
    assert_array_equal(*(result.node_marginals for result in results))
