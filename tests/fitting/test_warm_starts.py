"""After any change of parameters, a warm refit still has true bounds."""

import pickle
import warnings

import numpy as np
import pytest
from oracles import ExactLearning, Learning
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import SumProductInference

SEPARABLE = SumProductInference(entropy="separable")
SHARED = {
    "C": [0.1, 1.0, 3.0],
    "directed": [True, False],
    "fit_intercept": [True, False],
    "kernel": ["linear", "rbf"],
    "gamma": [0.3, 1.0],
    "edge_constraints": [None, ["antisymmetric", None, None]],
    "class_weight": [None, {0: 2.0}],
    "max_iter": [2, 15, 60],
    "n_jobs": [None, 2],
}
COSTS = {"cost_matrix": [None, [[0, 2], [0.5, 0]]]}
CHOICES = {
    StableM3NClassifier: SHARED
    | COSTS
    | {
        "inference": ["qp", "lp", "sum-product", SEPARABLE, "exact"],
        "kappa": [0.0, 0.1, 1.0],
        "solver": ["auto", "admm", "douglas-rachford", "frank-wolfe", "cutting-plane"],
        "l1_ratio": [0.0, 0.3],
    },
    EGTM3NClassifier: SHARED
    | COSTS
    | {
        "inference": ["auto", "sum-product", SumProductInference(), "exact"],
        "step": ["adaptive", "theory"],
    },
    CRFClassifier: SHARED | {"inference": ["sum-product", SEPARABLE, "exact"]},
}


def graphs(rng, has_cycles):
    """On complete graphs with random labels, the relaxed optimum is well above the exact one."""
    edges = np.transpose(np.triu_indices(4, 1))[: 6 if has_cycles else 3]
    X = [Graph(rng.normal(size=(4, 2)), edges, rng.normal(size=(len(edges), 3))) for _ in range(3)]
    return X, [rng.permutation([0, 1, *rng.integers(2, size=2)]) for _ in X]


def optimum(model, X, y):
    """Return min J under a model's present parameters, from cvxopt, Newton's method or scipy."""
    is_crf, inference = isinstance(model, CRFClassifier), model.inference
    kappa = 1.0 if is_crf else getattr(model, "kappa", 0.0) * (inference not in ("lp", "exact"))
    names = ["C", "directed", "fit_intercept", "edge_constraints", "l1_ratio"]
    names += [] if is_crf else ["class_weight", "cost_matrix"]
    options = {name: getattr(model, name) for name in names if getattr(model, name) is not None}
    if model.kernel == "rbf":
        options["kernel"] = lambda left, right: rbf_kernel(left, right, gamma=model.gamma)
    if inference == "exact":
        return ExactLearning(X, y, "exact", kappa, loss=not is_crf, **options).minimum()
    omega = {"qp": "qp", "sum-product": "tree-reweighted", SEPARABLE: "separable"}.get(inference)
    return Learning(X, y, omega if kappa else "lp", kappa, loss=not is_crf, **options).minimum()


def has_reference(model):
    """The references take L1 with the LP and the QP alone."""
    return not model.l1_ratio or (model.inference in ("lp", "qp") and model.kernel == "linear")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", CHOICES)
def test_after_any_set_params_a_warm_refit_holds_an_independent_optimum(kind, seed):
    rng, choices = np.random.default_rng(seed), CHOICES[kind]
    X, y = graphs(rng, has_cycles=seed % 3 > 0)
    model, n_checked = kind(warm_start=True, gamma=1.0, max_iter=60), 0
    while n_checked < 8:
        before = model.get_params(deep=False)
        # Most changes end any reuse of the solver, so those that do not are drawn more often.
        reusing = [name for name in ("inference", "C", "kappa", "l1_ratio") if name in choices]
        for name in rng.choice(reusing if rng.random() < 0.7 else list(choices), 2):
            model.set_params(**{name: choices[name][rng.integers(len(choices[name]))]})
        if not has_reference(model):
            model.set_params(**before)
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model.fit(X, y)
        except ValueError as error:
            assert str(error).startswith("solver=")
            model.set_params(solver="auto")
            continue
        least = optimum(model, X, y)
        assert model.dual_objective_ - 1e-6 <= least <= model.objective_ + 1e-6, model
        n_checked += 1


def test_the_marginals_of_a_relaxed_fit_never_bound_the_exact_one():
    rng, edges = np.random.default_rng(0), np.transpose(np.triu_indices(6, 1))
    X = [Graph(rng.normal(size=(6, 3)), edges, rng.normal(size=(15, 8))) for _ in range(3)]
    y = [rng.integers(2, size=6) for _ in X]
    least = ExactLearning(X, y, "exact", 0).minimum()
    model = EGTM3NClassifier(warm_start=True).fit(X, y)
    assert model.dual_objective_ > 1.2 * least
    model.set_params(inference="exact").fit(X, y)
    assert model.dual_objective_ - 1e-7 <= least <= model.objective_ + 1e-7


@pytest.mark.parametrize("first", [{"l1_ratio": 0.1}, {"edge_constraints": "attractive"}])
def test_a_crf_converges_from_weights_that_do_not_sum_to_zero_over_the_labels(first):
    edges = [[0, 1], [0, 2], [3, 0], [4, 0], [2, 1], [1, 3], [1, 4], [3, 2], [4, 2], [3, 4]]
    strengths = np.c_[[0.85, 0, 1.07, 1.01, 0.95, 2.05, 0.1, 0, 0.59, 1.35]]
    features = np.array([[-1, 0, 0], [2, 1, 1], [2, 0, 0], [0, 1, 0], [0, -1, 1]])
    X, y = [Graph(features, np.array(edges), strengths)], [np.array([2, 1, 1, 0, 1])]
    model = pickle.loads(pickle.dumps(CRFClassifier(0.1, warm_start=True, **first).fit(X, y)))
    model.set_params(l1_ratio=0, edge_constraints=None, tol=1e-6).fit(X, y)
    least = Learning(X, y, "tree-reweighted", 1, C=0.1, loss=False).minimum()
    assert model.objective_ == pytest.approx(least, rel=2e-6)
