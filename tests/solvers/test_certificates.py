"""Both bounds of every solver are true, however early it stops."""

import functools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    ExactLearning,
    Learning,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
    weights,
    with_candidates,
    with_offsets,
)
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct.inference import LPInference, QPInference, SumProductInference
from skstruct.kernels import Kernel

Stable, SEPARABLE = StableM3NClassifier, SumProductInference(entropy="separable")
# Each model, with the Ω and κ of its objective.
MODELS = {
    "admm-lp": (Stable(solver="admm", inference="lp"), "lp", 0),
    "admm-qp": (Stable(solver="admm", kappa=0.3), "qp", 0.3),
    "douglas-rachford-lp": (Stable(solver="douglas-rachford", inference="lp"), "lp", 0),
    "douglas-rachford-qp": (Stable(solver="douglas-rachford", kappa=0.3), "qp", 0.3),
    "frank-wolfe-lp": (Stable(solver="frank-wolfe", kappa=0), "lp", 0),
    "frank-wolfe-qp": (Stable(solver="frank-wolfe", kappa=0.3), "qp", 0.3),
    "cutting-plane-lp": (Stable(solver="cutting-plane", kappa=0), "lp", 0),
    "cutting-plane-qp": (Stable(solver="cutting-plane", kappa=0.3), "qp", 0.3),
    "cutting-plane-entropy": (
        Stable(solver="cutting-plane", inference="sum-product", kappa=0.7),
        "tree-reweighted",
        0.7,
    ),
    "lbfgs": (Stable(inference="sum-product", kappa=0.7), "tree-reweighted", 0.7),
    "lbfgs-separable": (Stable(inference=SEPARABLE, kappa=0.7), "separable", 0.7),
    "crf": (CRFClassifier(), "tree-reweighted", 1),
    "egt-adaptive": (EGTM3NClassifier(), "lp", 0),
    "egt-reweighted": (EGTM3NClassifier(inference=SumProductInference()), "lp", 0),
    "egt-squared": (EGTM3NClassifier(inference="qp"), "lp", 0),
    "egt-theory": (EGTM3NClassifier(step="theory"), "lp", 0),
    "cutting-plane-exact": (Stable(inference="exact"), "exact", 0),
    "egt-exact": (EGTM3NClassifier(inference="exact"), "exact", 0),
    "lbfgs-exact": (
        Stable(inference=SumProductInference(entropy="exact"), kappa=0.7),
        "exact",
        0.7,
    ),
    "crf-exact": (CRFClassifier(inference="exact"), "exact", 1),
}
WEIGHTED = {"sample_weight": (0.5, 2.0, 1.0), "class_weight": {0: 3.0, 2: 0.5}}
SETTINGS = {
    "plain": {},
    "edge-features": {"n_edge_features": 2, "fit_intercept": False},
    "weighted-undirected": {"directed": False, **WEIGHTED},
    "kernel": {
        "kernel": functools.partial(rbf_kernel, gamma=0.5),
        "n_edge_features": 1,
        **WEIGHTED,
    },
    "candidates-and-costs": {
        "candidates": True,
        "cost_matrix": [[0, 1, 4], [0.5, 0, 0], [3, 2, 0]],
    },
    "symmetries": {"n_edge_features": 3, "edge_constraints": ["antisymmetric", None, "symmetric"]},
    "attractive": {"n_edge_features": 2, "edge_constraints": ["attractive", None]},
    "kernel-and-all": {
        "kernel": functools.partial(rbf_kernel, gamma=0.5),
        "n_edge_features": 2,
        "edge_constraints": ["antisymmetric", "attractive"],
        "candidates": True,
        "cost_matrix": [[0, 2, 1], [1, 0, 1], [3, 1, 0]],
        **WEIGHTED,
    },
    "factor-cost": {"factor_cost": 0.7},
    "factor-cost-and-all": {
        "factor_cost": 2.0,
        "kernel": functools.partial(rbf_kernel, gamma=0.5),
        "n_edge_features": 2,
        "edge_constraints": ["antisymmetric", None],
        "candidates": True,
        "cost_matrix": [[0, 2, 1], [1, 0, 1], [3, 1, 0]],
        **WEIGHTED,
    },
    "edge-kernel": {"edge_kernel": functools.partial(rbf_kernel, gamma=0.8), "n_edge_features": 2},
    "both-kernels-and-all": {
        "kernel": functools.partial(rbf_kernel, gamma=0.5),
        "edge_kernel": functools.partial(rbf_kernel, gamma=0.8),
        "n_edge_features": 1,
        "directed": False,
        "factor_cost": 0.5,
        **WEIGHTED,
    },
    "offsets": {"offsets": "added"},
    "offsets-alone": {"offsets": "alone", "fit_intercept": False},
    "offsets-and-all": {
        "offsets": "added",
        "kernel": functools.partial(rbf_kernel, gamma=0.5),
        "n_edge_features": 2,
        "candidates": True,
        "factor_cost": 0.5,
        **WEIGHTED,
    },
}
SLACK = 1e-7  # the oracles' own error


@functools.cache
def learning_problem(shape, setting, omega, kappa, has_loss):
    options = {"C": 0.5, **SETTINGS[setting]}
    if not has_loss:
        options.pop("class_weight", None)
        options.pop("cost_matrix", None)
        options.pop("factor_cost", None)
    n_edge_features = options.pop("n_edge_features", 0)
    X, y = random_data(len(setting), shape, n_nodes=4, n_edge_features=n_edge_features)
    if options.pop("candidates", False):
        X = with_candidates(X, y)
    if (offsets := options.pop("offsets", None)) is not None:
        X = [g.replace(features=None) if offsets == "alone" else g for g in with_offsets(X)]
    if "edge_constraints" in options:
        X = [graph.replace(edge_features=np.abs(graph.edge_features)) for graph in X]
    kind = ExactLearning if omega == "exact" else Learning
    problem = kind(X, y, omega, kappa, loss=has_loss, **options)
    fit = {"X": X, "y": y, "sample_weight": options.pop("sample_weight", None)}
    options |= {"kernel": "rbf", "gamma": 0.5} if "kernel" in options else {}
    options |= {"edge_kernel": Kernel("rbf", gamma=0.8)} if "edge_kernel" in options else {}
    return problem, problem.minimum(), options, fit


def cut_short(model, max_iter, **fit):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return clone(model).set_params(max_iter=max_iter, tol=0).fit(**fit)


def assert_certified(model, problem, minimum):
    assert minimum - SLACK <= problem.at(model) <= model.objective_ + SLACK
    assert model.history_["dual_objective"].max() <= minimum + SLACK
    assert model.history_["objective"].min() >= minimum - SLACK
    assert model.dual_objective_ <= minimum + SLACK


@pytest.mark.parametrize(
    ("name", "shape", "setting"),
    [
        (name, shape, setting)
        for name in MODELS
        for shape in ("forest", "cycles")
        for setting in SETTINGS
        if not (shape == "cycles" and "frank" in name)
        and not (setting in ("attractive", "kernel-and-all") and "cutting" in name)
        and not (shape == "forest" and name in ("lbfgs-separable", "egt-reweighted"))
        and not (shape == "cycles" and name == "egt-squared")  # as "egt-adaptive" is
        and not (shape == "forest" and "exact" in name and setting != "plain")
    ],
)
def test_bounds_are_true_when_cut_short_and_at_convergence(name, shape, setting):
    model, omega, kappa = MODELS[name]
    problem, minimum, options, fit = learning_problem(
        shape, setting, omega, kappa, "crf" not in name
    )
    model = clone(model).set_params(**options)
    for max_iter in (1, 2, 5, 13):
        short = cut_short(model, max_iter, **fit)
        assert short.n_iter_ <= max_iter
        assert_certified(short, problem, minimum)
    model.set_params(tol=1e-2 if name.startswith(("egt", "cutting")) else 1e-5).fit(**fit)
    assert_certified(model, problem, minimum)
    assert model.objective_ - model.dual_objective_ <= model.tol * model.objective_
    tables = model.pairwise_coef_ if model.edge_kernel is None else model.edge_dual_coef_
    for table, kind in zip(tables, model.edge_constraints or [None] * len(tables)):
        if kind or not model.directed:
            assert_allclose(table, -table.T if kind == "antisymmetric" else table.T, atol=1e-12)
        assert kind != "attractive" or (table * (2 * np.eye(3) - 1) >= 0).all()


@pytest.mark.parametrize(
    "name", ["admm-lp", "admm-qp", "douglas-rachford-lp", "douglas-rachford-qp", "frank-wolfe-qp"]
)
def test_bounds_are_true_at_every_one_of_the_first_iterations(name):
    model, omega, kappa = MODELS[name]
    X, y = random_data(1, "forest" if "frank" in name else "mixed", n_edge_features=2)
    problem = Learning(X, y, omega, kappa, C=10)
    minimum, model = problem.minimum(), clone(model).set_params(C=10)
    for max_iter in range(1, 26):
        assert_certified(cut_short(model, max_iter, X=X, y=y), problem, minimum)


@pytest.mark.parametrize(
    ("backend", "omega"),
    [
        (LPInference(max_iter=2), "lp"),
        (LPInference(engine="highs"), "lp"),
        (QPInference(max_iter=2), "qp"),
        (QPInference(engine="cvxopt"), "qp"),
        (QPInference(engine="cvxopt", max_iter=2), "qp"),
        (SumProductInference(max_iter=1), "tree-reweighted"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("setting", ["plain", "factor-cost"])
def test_cutting_planes_bounds_are_true_with_reference_and_inexact_inference(
    backend, omega, setting
):
    problem, minimum, options, fit = learning_problem("cycles", setting, omega, 0.3, True)
    model = Stable(solver="cutting-plane", inference=backend, kappa=0.3, **options)
    assert_certified(cut_short(model, 8, **fit), problem, minimum)


def test_the_crf_objective_is_the_penalised_negative_log_likelihood():
    X, y = random_data(0, "forest", n_edge_features=2)
    model = CRFClassifier(C=2).fit(X, y)
    expected = np.square(weights(model)).sum() / 2
    for graph, labels in zip(X, y):
        theta = potentials(model, graph)
        labellings, scores = enumerate_scores(*theta)
        expected += 2 * (enumerate_gibbs(*theta, 1)[0] - scores[(labellings == labels).all(1)][0])
    assert model.objective_ == pytest.approx(expected, rel=1e-9)


# In scikit-learn 1.6 this LinearSVC reports an erratic n_iter_, and warns although it converged.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
@pytest.mark.parametrize("solver", ["admm", "douglas-rachford", "frank-wolfe"])
@pytest.mark.parametrize(
    ("n_classes", "options", "weighted"),
    [
        (3, {}, False),
        (5, {"fit_intercept": False}, False),
        (3, {}, True),
        (4, {"class_weight": {0: 3.0, 2: 0.5}}, False),
        (3, {"class_weight": "balanced"}, False),
        (3, {"class_weight": {0: 3.0, 2: 0.5}}, True),
    ],
)
def test_without_edges_the_model_is_crammer_and_singers(solver, n_classes, options, weighted):
    X, y = make_classification(
        50, 5, n_informative=4, n_redundant=0, n_classes=n_classes, random_state=0
    )
    X, y = np.delete(X, np.flatnonzero(y == 0)[:6], 0), np.delete(y, np.flatnonzero(y == 0)[:6])
    counts = np.random.default_rng(0).integers(1, 4, len(y)) if weighted else np.ones(len(y), int)
    svc = LinearSVC(C=0.1, multi_class="crammer_singer", tol=1e-9, random_state=0, **options)
    svc.fit(X.repeat(counts, axis=0), y.repeat(counts))
    model = Stable(0.1, kappa=0, solver=solver, tol=1e-8, **options).fit(X, y, counts)
    assert_allclose(model.coef_, svc.coef_, atol=1e-3)
    assert_allclose(model.intercept_, svc.intercept_, atol=1e-3)
    scores = svc.decision_function(X)  # at the optimum, two classes can tie exactly
    assert_allclose(scores[np.arange(len(y)), model.predict(X)], scores.max(axis=1), atol=1e-7)


def largest_feature_distance(graph, labels):
    """max ‖f(ŷ) − f(y)‖² over all labellings of three classes."""
    labellings, _ = enumerate_scores(np.zeros((graph.n_nodes, 3)), [], np.zeros((3, 3)))
    one_hot, (source, target) = np.eye(3)[np.vstack([labels, labellings])], graph.edges.T
    nodes = np.einsum("yia,id->yad", one_hot, np.c_[graph.features, np.ones(graph.n_nodes)])
    pairs = np.einsum("yea,yeb->yab", one_hot[:, source], one_hot[:, target])
    return np.square(np.dstack([nodes - nodes[0], pairs - pairs[0]])).sum(axis=(1, 2)).max()


@pytest.mark.parametrize("C", [0.05, 1])
@pytest.mark.parametrize("seed", range(2))
def test_the_theory_step_keeps_the_excessive_gap_and_the_papers_bound(seed, C):
    X, y = random_data(seed, "forest", n_nodes=4)
    history = cut_short(EGTM3NClassifier(C, step="theory"), 200, X=X, y=y).history_
    k = np.arange(1, 201)
    assert_array_equal(history["iteration"], k)
    assert (history["smoothed_objective"] <= history["current_dual_objective"]).all()
    assert_allclose(history["temperature"], history["temperature"][0] * 6 / ((k + 1) * (k + 2)))
    lipschitz = C * len(X) * max(map(largest_feature_distance, X, y))
    bound = 6 * lipschitz * C * 12 * np.log(3) / ((k + 1) * (k + 2))
    assert (history["current_objective"] - history["current_dual_objective"] <= bound).all()


def test_the_papers_smoothed_objective_is_what_enumeration_gives():
    X, y = random_data(0, "forest", n_nodes=4)
    model = cut_short(EGTM3NClassifier(step="theory"), 30, X=X, y=y)
    best = model.history_["objective"].argmin()
    temperature = model.history_["temperature"][best]
    expected = np.square(weights(model)).sum() / 2 - temperature * 12 * np.log(3)
    for graph, labels in zip(X, y):
        unary, edges, pairwise = potentials(model, graph)
        theta = unary + 1 - np.eye(3)[labels], edges, pairwise
        labellings, scores = enumerate_scores(*theta)
        expected += enumerate_gibbs(*theta, temperature)[0]
        expected -= scores[(labellings == labels).all(axis=1)][0]
    assert model.history_["smoothed_objective"][best] == pytest.approx(expected, abs=1e-7)
