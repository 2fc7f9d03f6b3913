"""Every model that takes cliques has true bounds with them, however early it stops."""

import functools
import warnings

import numpy as np
import pytest
from clique_oracles import CliqueLearning, random_cliques
from oracles import assert_same_optimum, random_data, with_candidates
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import SumProductInference

Stable = StableM3NClassifier
MODELS = {  # each with its κ and the gap that it should reach
    "crf": (CRFClassifier(), 1, 1e-7),
    "crf-exact": (CRFClassifier(inference="exact"), 1, 1e-7),
    "smoothed": (Stable(inference="sum-product", kappa=0.7), 0.7, 1e-7),
    "smoothed-cold": (Stable(inference="sum-product", kappa=0.005), 0.005, 1e-4),
    "smoothed-cutting-plane": (Stable(inference="sum-product", solver="cutting-plane"), 0.1, 1e-2),
    "exact": (Stable(inference="exact"), 0, 1e-3),
    "sum-product-at-0": (Stable(inference="sum-product", kappa=0), 0, 1e-3),
    "egt": (EGTM3NClassifier(), 0, 1e-4),
    "egt-exact": (EGTM3NClassifier(inference="exact"), 0, 1e-3),
    "egt-theory": (EGTM3NClassifier(step="theory"), 0, 1e-2),
}
WEIGHTED = {"sample_weight": (0.5, 2.0, 1.0, 1.0), "class_weight": {0: 3.0, 2: 0.5}}
SETTINGS = {
    "plain": {},
    "factor-cost": {"factor_cost": 0.6},
    "fours": {"size": 4, "factor_cost": 0.3},
    "all": {
        "n_features": 2,
        "factor_cost": 1.5,
        "candidates": True,
        "cost_matrix": [[0, 1, 4], [0.5, 0, 0], [3, 2, 0]],
        **WEIGHTED,
    },
}
SLACK = 1e-7  # the oracle's own error


@functools.cache
def learning_problem(shape, setting, kappa, has_loss):
    options = {"C": 0.5, **SETTINGS[setting]}
    for name in () if has_loss else ("class_weight", "cost_matrix", "factor_cost"):
        options.pop(name, None)
    sizes = {name: options.pop(name) for name in ("size", "n_features") if name in options}
    X, y = random_cliques(len(setting), shape, **sizes)
    X = with_candidates(X, y) if options.pop("candidates", False) else X
    problem = CliqueLearning(X, y, kappa, loss=has_loss, **options)
    fit = {"X": X, "y": y, "sample_weight": options.pop("sample_weight", None)}
    return problem, problem.minimum(), options, fit


def assert_certified(model, problem, minimum):
    assert minimum - SLACK <= problem.at(model) <= model.objective_ + SLACK
    assert model.history_["dual_objective"].max() <= minimum + SLACK


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("shape", ["chain", "mixed"])
@pytest.mark.parametrize("name", MODELS)
def test_bounds_hold_the_optimum_of_all_listed_labellings(name, shape, setting):
    model, kappa, tol = MODELS[name]
    problem, minimum, options, fit = learning_problem(shape, setting, kappa, "crf" not in name)
    model = clone(model).set_params(**options)
    for max_iter in (1, 4, 13):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            short = clone(model).set_params(max_iter=max_iter, tol=0).fit(**fit)
        assert_certified(short, problem, minimum)
    model.set_params(tol=tol).fit(**fit)
    assert_certified(model, problem, minimum)
    assert model.duality_gap_ <= tol


def shuffled_nodes(graph, labels, rng):
    """The same graph with its nodes in another order, so that it is no longer seen as a chain."""
    order = rng.permutation(graph.n_nodes)
    number = np.argsort(order)
    moved = graph.replace(
        features=graph.features[order], edges=number[graph.edges], cliques=number[graph.cliques]
    )
    return moved, labels[order]


@pytest.mark.parametrize(
    "model",
    [
        CRFClassifier(tol=1e-8, kernel="rbf"),
        CRFClassifier(tol=1e-8, l1_ratio=0.5, directed=False),
        Stable(inference="sum-product", kappa=0.5, factor_cost=1.0, tol=1e-8, n_jobs=2),
        EGTM3NClassifier(factor_cost=0.5, class_weight="balanced", tol=1e-3, n_jobs=2),
        EGTM3NClassifier(kernel="rbf", edge_constraints="attractive", tol=1e-3),
    ],
    ids=repr,
)
def test_chains_of_many_lengths_have_the_optimum_that_elimination_finds(model):
    rng = np.random.default_rng(0)
    X, y = random_cliques(0, "chain", [*rng.integers(1, 20, 50), 150])
    moved = zip(*[shuffled_nodes(graph, labels, rng) for graph, labels in zip(X, y)])
    assert_same_optimum(clone(model).fit(X, y), clone(model).fit(*moved))


@pytest.mark.parametrize("entropy", ["tree-reweighted", "separable", "exact"])
def test_graphs_without_cliques_keep_their_own_entropy_beside_those_with_them(entropy):
    X, y = random_data(0, "mixed")
    model = CRFClassifier(inference=SumProductInference(entropy=entropy), tol=1e-8)
    # A clique's nodes that have one candidate each add nothing to the objective.
    decided = Graph(np.zeros((3, 3)), cliques=[(0, 1, 2)], candidates=[[0], [1], [2]])
    assert_same_optimum(clone(model).fit(X, y), model.fit([*X, decided], [*y, [0, 1, 2]]))


def test_cliques_with_an_unlabelled_node_are_left_out_of_the_fit():
    X, y = random_cliques(1, "chain", (9, 8, 7), n_features=2)
    hidden = [np.where(np.arange(len(labels)) == 4, None, labels) for labels in y]
    pieces = [
        Graph.chain(
            graph.features[start:stop],
            order=2,
            edge_features=graph.edge_features[start : stop - 1],
            clique_features=graph.clique_features[start : stop - 2],
        )
        for graph in X
        for start, stop in [(0, 4), (5, graph.n_nodes)]
    ]
    labels = [part for own in y for part in (own[:4], own[5:])]
    model = CRFClassifier(tol=1e-9)
    assert_same_optimum(clone(model).fit(X, hidden), model.fit(pieces, labels))


@pytest.mark.parametrize("model", [CRFClassifier(tol=1e-6), EGTM3NClassifier(tol=1e-3)], ids=repr)
def test_a_warm_start_notices_other_cliques(model):
    X, y = random_cliques(0, "chain")
    turned = [graph.replace(cliques=graph.cliques[:, [1, 0, 2]]) for graph in X[:2]] + X[2:]
    warm = clone(model).set_params(warm_start=True).fit(X, y)
    assert_same_optimum(warm.fit(turned, y), clone(model).fit(turned, y))
    plain = [graph.replace(cliques=None) for graph in X]
    assert_same_optimum(warm.fit(plain, y), clone(model).fit(plain, y))
    assert not hasattr(warm, "clique_coef_")
