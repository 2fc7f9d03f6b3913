"""The elastic net: true bounds, exact zeros, and models that take the room of what is left."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Learning, assert_same_arrays, assert_same_optimum, random_data, weights
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from solvers.test_certificates import SETTINGS, assert_certified, cut_short

from skstruct import CRFClassifier, MultiLabelClassifier, StableM3NClassifier, StableM3NClassifierCV
from skstruct.inference import QPInference
from skstruct.inspection import explain_node, top_features

Stable = StableM3NClassifier


def problem_of(shape, setting, omega, kappa, l1_ratio, loss=True):
    options = {"C": 0.5, "l1_ratio": l1_ratio, **SETTINGS[setting]}
    options = options if loss else {k: v for k, v in options.items() if k != "class_weight"}
    X, y = random_data(1, shape, n_nodes=4, n_edge_features=options.pop("n_edge_features", 0))
    problem = Learning(X, y, omega, kappa, loss=loss, **options)
    return problem, {"X": X, "y": y, "sample_weight": options.pop("sample_weight", None)}, options


@pytest.mark.parametrize("setting", ["plain", "edge-features", "weighted-undirected"])
@pytest.mark.parametrize("kappa", [0, 0.3])
@pytest.mark.parametrize(
    ("solver", "shape"),
    [("admm", "mixed"), ("douglas-rachford", "mixed"), ("frank-wolfe", "forest")],
)
def test_an_m3ns_bounds_hold_the_optimum_of_cvxopt(solver, shape, kappa, setting):
    problem, fit, options = problem_of(shape, setting, "qp", kappa, 0.4)
    model, minimum = Stable(solver=solver, kappa=kappa, tol=1e-5, **options), problem.minimum()
    for max_iter in (1, 2, 5, 13):
        assert_certified(cut_short(model, max_iter, **fit), problem, minimum)
    assert_certified(model.fit(**fit), problem, minimum)
    assert 0 < np.count_nonzero(weights(model)) < 0.9 * weights(model).size


def entropic_minimum(problem):
    """By scipy, over the positive and negative parts of the weights."""
    ratio, design = problem.l1_ratio, problem.design

    def objective(parts):
        w = np.subtract(*np.split(parts, 2))
        marginals = problem.polytope.maximise(design @ w + problem.loss, problem.kappa)
        slope = design.T @ (problem.weight * (marginals - problem.truth))
        value = ratio * parts.sum() + (1 - ratio) * w @ w / 2 + w @ slope + problem._gain(marginals)
        return value, ratio + np.outer([1, -1], slope + (1 - ratio) * w).ravel()

    start, options = np.zeros(2 * design.shape[1]), {"ftol": 1e-14, "gtol": 1e-7}
    bounds = optimize.Bounds(0, np.inf)
    return optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).fun


@pytest.mark.parametrize(
    ("model", "shape", "setting", "l1_ratio"),
    [
        (CRFClassifier(), "forest", "edge-features", 0.4),
        (CRFClassifier(), "mixed", "plain", 1),
        (Stable(inference="sum-product", kappa=1), "forest", "weighted-undirected", 0.4),
    ],
)
def test_entropy_bounds_hold_the_optimum_of_scipy(model, shape, setting, l1_ratio):
    has_loss = isinstance(model, Stable)
    problem, fit, options = problem_of(shape, setting, "tree-reweighted", 1, l1_ratio, has_loss)
    model, minimum = clone(model).set_params(tol=1e-5, **options), entropic_minimum(problem)
    for max_iter in (1, 2, 5, 13):
        assert_certified(cut_short(model, max_iter, **fit), problem, minimum)
    assert_certified(model.fit(**fit), problem, minimum)
    assert 0 < np.count_nonzero(weights(model)) < 0.9 * weights(model).size


@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_unscaled_features_are_certified_at_default_settings(kind):
    model = kind(l1_ratio=0.9).fit(*load_wine(return_X_y=True))
    assert model.duality_gap_ <= model.tol and (model.coef_ == 0).mean() > 0.2


@pytest.mark.parametrize("solver", ["admm", "douglas-rachford", "frank-wolfe", "lbfgs"])
def test_a_warm_start_from_another_penalty_reaches_the_same_optimum(solver):
    X, y = random_data(0, "forest")
    inference = "sum-product" if solver == "lbfgs" else "qp"
    model = Stable(solver=solver, inference=inference, warm_start=True, tol=1e-5)
    for C, l1_ratio in (1, 0.5), (3, 0.2), (0.5, 0.7), (1, 0), (1, 0.5):
        model.set_params(C=C, l1_ratio=l1_ratio).fit(X, y).sparsify()
        assert_same_optimum(model, clone(model).fit(X, y))


@pytest.mark.parametrize("kind", [Stable, CRFClassifier])
def test_multi_label_weights_are_those_of_the_same_graphs_written_out(kind):
    rng, pairs = np.random.default_rng(0), [(0, 1), (0, 2), (1, 2)]
    X, y = rng.normal(size=(12, 3)), 1 * (rng.random((12, 3)) < 0.4)
    graphs = [(np.kron(np.eye(3), np.append(x, 1)), pairs, np.eye(3)) for x in X]
    expected = kind(l1_ratio=0.5, tol=1e-5, fit_intercept=False).fit(graphs, y)
    assert_same_optimum(MultiLabelClassifier(kind(l1_ratio=0.5, tol=1e-5)).fit(X, y), expected)


def wide_chains():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=(20, 6))
    noise = sparse.random(120, 3000, density=0.003, random_state=0)
    rows = sparse.hstack([np.eye(5)[y.ravel()], noise], format="csr")
    return [rows[first : first + 6] for first in range(0, 120, 6)], y


@pytest.mark.parametrize("model", [CRFClassifier(), Stable(), StableM3NClassifierCV([1], [0], 2)])
def test_a_sparse_model_is_small_and_says_the_same(model):
    X, y = wide_chains()
    model = clone(model).set_params(l1_ratio=0.8).fit(X, y)
    coef, forms = model.coef_, [X, X[:1], [X[0].toarray()], [X[0][:0]]]
    expected = [model.predict_proba(form) for form in forms]
    names, parts = top_features(model, 2), explain_node(model, X[0], 0).feature_scores
    stored = pickle.dumps(model)
    assert len(stored) < coef.nbytes / 20
    assert_array_equal(pickle.loads(stored).coef_, coef)
    model = pickle.loads(pickle.dumps(model.sparsify()))
    assert sparse.issparse(model.coef_) and model.coef_.nnz == np.count_nonzero(coef)
    assert len(pickle.dumps(model)) < coef.nbytes / 20
    for form, marginals in zip(forms, expected):
        assert_same_arrays(model.predict_proba(form), marginals, atol=1e-12)
    assert top_features(model, 2) == names
    assert_allclose(explain_node(model, X[0], 0).feature_scores, parts)


def test_densify_undoes_sparsify():
    model = CRFClassifier(l1_ratio=1).fit(*wide_chains())
    coef = model.coef_
    assert_array_equal(model.sparsify().densify().coef_, coef)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Stable(l1_ratio=1), "below 1"),
        (CRFClassifier(l1_ratio=1.5), "at most 1"),
        (CRFClassifier(l1_ratio=-0.1), "l1_ratio must be"),
        (CRFClassifier(l1_ratio=0.5, kernel="rbf"), "kernel='linear'"),
        (Stable(l1_ratio=0.5, solver="cutting-plane"), "needs l1_ratio=0. Use 'admm'"),
        (Stable(l1_ratio=0.5, inference=QPInference(engine="cvxopt")), "compiled backend"),
    ],
)
def test_what_cannot_take_l1_says_so(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*random_data(0, "cycles"))


def test_a_message_gives_c_as_it_was_passed():
    with pytest.raises(ValueError, match=r"C=1e\+120,"):
        CRFClassifier(1e120, l1_ratio=0.5).fit(*random_data(0, "forest"))
