"""Kernels give the model of their feature maps, in bounded memory and far from the origin too."""

import functools
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from oracles import assert_same_arrays, assert_same_optimum, random_data
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct.inference import QPInference
from skstruct.kernels import Kernel

MODELS = {
    "admm": StableM3NClassifier(0.2, solver="admm", tol=1e-6),
    "frank-wolfe": StableM3NClassifier(0.2, solver="frank-wolfe", tol=1e-6),
    "douglas-rachford": StableM3NClassifier(0.2, solver="douglas-rachford", tol=1e-6),
    "cutting-plane": StableM3NClassifier(0.2, solver="cutting-plane"),
    "egt": EGTM3NClassifier(0.2, tol=1e-3),
    "egt-squared": EGTM3NClassifier(0.2, inference="qp", tol=1e-3),
    "crf": CRFClassifier(0.2, tol=1e-8),
}


def with_features(X, function):
    return [graph.replace(features=function(graph.features)) for graph in X]


def quadratic_map(rows):
    """Features whose inner product is (0.5 x·x′ + 2)²."""
    lifted = np.column_stack([np.sqrt(0.5) * rows, np.full(len(rows), np.sqrt(2))])
    return np.einsum("ni,nj->nij", lifted, lifted).reshape(len(rows), -1)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf"])
def test_kernel_values_are_scikit_learns(name, form):
    rng = np.random.default_rng(0)
    left, right, coef = rng.normal(size=(37, 5)), rng.normal(size=(23, 5)), rng.normal(size=(23, 2))
    options = {"gamma": 0.3, "degree": 4, "coef0": 0.7}
    expected = pairwise_kernels(left, right, name, filter_params=True, **options)
    kernel = Kernel(name, **options)
    assert_allclose(kernel(form(left), right), expected, atol=1e-11)
    product = kernel.dot(form(left), form(right), coef, cache_size=0.003)
    assert_allclose(product, expected @ coef, atol=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_a_polynomial_kernel_gives_the_optimum_of_its_feature_map(name):
    X, y = random_data(0, "forest" if name == "frank-wolfe" else "mixed")
    model = clone(MODELS[name]).set_params(kernel="poly", degree=2, gamma=0.5, coef0=2).fit(X, y)
    explicit = clone(MODELS[name]).fit(with_features(X, quadratic_map), y)
    assert_same_optimum(model, explicit)
    # J is 1-strongly convex, so each model's weights are within √(2 gap) of the best.
    distance = sum(np.sqrt(2 * m.duality_gap_ * m.objective_) for m in (model, explicit)) + 1e-7
    coef = model.dual_coef_ @ quadratic_map(model.support_vectors_)
    assert np.linalg.norm(coef - explicit.coef_) <= distance
    explicit.coef_, explicit.intercept_ = coef, model.intercept_
    explicit.pairwise_coef_, unseen = model.pairwise_coef_, random_data(1, "forest")[0]
    if isinstance(model, StableM3NClassifier):
        model.inference = explicit.inference = QPInference(1e-12)
    expected = explicit.predict_proba(with_features(unseen, quadratic_map))
    assert_same_arrays(model.predict_proba(unseen), expected, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_a_callable_sparse_features_and_a_tiny_cache_give_the_same_optimum(name):
    X, y = random_data(0, "forest")
    model = clone(MODELS[name]).set_params(kernel="rbf", gamma=0.5, tol=1e-3).fit(X, y)
    function = functools.partial(rbf_kernel, gamma=0.5)
    assert_same_optimum(model, clone(model).set_params(kernel=function).fit(X, y))
    assert_same_optimum(model, clone(model).set_params(cache_size=0.0015).fit(X, y))
    assert_same_optimum(model, clone(model).fit(with_features(X, sp.csr_array), y))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_a_named_gamma_is_svcs(gamma, form):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(1.5, (20, 4)).astype(float), np.arange(20) % 2
    expected = {"scale": 1 / (4 * X.var()), "auto": 1 / 4}[gamma]
    scores = [SVC(gamma=value).fit(X, y).decision_function(X) for value in (gamma, expected)]
    assert_allclose(*scores)
    model = StableM3NClassifier(kernel="rbf", gamma=gamma).fit(form(X), y)
    assert model.gamma_ == pytest.approx(expected)


def test_a_fitted_model_keeps_only_the_nodes_that_it_needs():
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + 8 * y[:, None]
    model = StableM3NClassifier(10, kappa=0, kernel="rbf", gamma=0.02).fit(X, y)
    assert len(model.support_vectors_) < 50 and model.dual_coef_.any(axis=0).all()
    assert model.score(X, y) == 1 and not hasattr(model, "coef_")


def peak_megabytes(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_cache_size_bounds_the_memory_of_kernel_values(name):
    """The Gram matrix would take 30 MB. What is not kernel values takes under 3 MB."""
    rng = np.random.default_rng(0)
    X, y = list(rng.normal(size=(200, 10, 3))), list(rng.integers(2, size=(200, 10)))
    model = clone(MODELS[name]).set_params(kernel="rbf", cache_size=2, max_iter=2)
    model.fit(X, y).predict(X)  # compiling takes memory too
    assert peak_megabytes(model.fit, X, y) < 2 + 3
    assert peak_megabytes(model.predict, X) < 2 + 1


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda left, right: 1.0, "kernel returned shape"),
        (lambda left, right: np.nan * left @ right.T, "kernel returned NaN"),
        (lambda left, right: -5 * left @ right.T, "positive semi-definite"),
    ],
)
def test_a_broken_kernel_is_reported(kernel, message):
    with pytest.raises(ValueError, match=message):
        StableM3NClassifier(kernel=kernel).fit(*random_data(0, "forest"))


@pytest.mark.parametrize("offset", [1e4, 1e8, 1.7e9])
def test_the_rbf_optimum_ignores_a_shift_of_the_features(offset):
    X, y = random_data(0, "mixed")
    model = StableM3NClassifier(kernel="rbf", gamma=0.5)
    near = model.fit(X, y).objective_
    far = model.fit([graph.replace(features=graph.features + offset) for graph in X], y).objective_
    assert far == pytest.approx(near, rel=2e-3)


def test_a_warm_start_notices_that_a_callable_kernel_has_changed():
    X, y = random_data(0, "mixed")
    setting = {"gamma": 0.01}
    model = StableM3NClassifier(kernel=lambda a, b: rbf_kernel(a, b, **setting), warm_start=True)
    model.fit(X, y)
    setting["gamma"] = 2.0
    cold = StableM3NClassifier(kernel="rbf", gamma=2.0).fit(X, y)
    assert model.fit(X, y).objective_ == pytest.approx(cold.objective_, rel=2e-3)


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [StableM3NClassifier, EGTM3NClassifier])
def test_huge_kernel_values_still_give_a_model_that_fits_its_data(kind):
    X, y = load_wine(return_X_y=True)
    assert kind(kernel="poly", gamma="auto", max_iter=1000).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("n_zeros", [1, 60])
def test_a_kernel_may_be_0_at_every_landmark(n_zeros):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    X[:n_zeros] = 0.0
    options = {"kernel": "poly", "coef0": 0, "gamma": 0.3, "fit_intercept": False, "tol": 1e-2}
    expected = StableM3NClassifier(kappa=0, solver="admm", **options).fit(X, y)
    for inference in ("sum-product", "qp"):
        model = EGTM3NClassifier(inference=inference, cache_size=0.005, **options)
        assert_same_optimum(model.fit(X, y), expected)
