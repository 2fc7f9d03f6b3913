"""Prediction keeps to observed labels and avoids forbidden pairs."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, clamped, enumerate_scores, observing, random_data, weights
from sklearn.base import clone

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import ExactInference

MODELS = {"m3n": StableM3NClassifier(kappa=0), "qp": StableM3NClassifier(), "crf": CRFClassifier()}
MODELS |= {"egt": EGTM3NClassifier()}
RULES = [
    [(0, 1)],
    [(0, 0), (1, 1)],
    [(0, 0), (1, 1), (2, 2)],
    [(None, 0), (2, 0), (1, 2)],
    [(None, 1), (None, 2)],
]


@functools.cache
def _fitted(name, n_edge_features):
    return clone(MODELS[name]).fit(*random_data(0, "mixed", n_edge_features=n_edge_features))


@pytest.fixture
def fitted():
    """Returns shared models, and lifts their rules afterwards."""
    used = []

    def get(name, n_edge_features=0, rules=None):
        used.append(_fitted(name, n_edge_features).set_params(forbidden_pairs=rules))
        return used[-1]

    yield get
    for model in used:
        model.set_params(forbidden_pairs=None)


def best_allowed(model, graph, rules):
    labellings, scores = enumerate_scores(*clamped(model, graph))
    sources, targets = labellings[:, graph.edges[:, 0]], labellings[:, graph.edges[:, 1]]
    starts = labellings[:, np.setdiff1d(np.arange(graph.n_nodes), graph.edges[:, 1])]
    for source, target in rules:
        broken = starts == target if source is None else (sources == source) & (targets == target)
        scores[broken.any(axis=1)] = -np.inf
    return labellings[scores.argmax()] if np.isfinite(scores).any() else None


@pytest.mark.parametrize("name", ["m3n", "egt", "crf"])
def test_a_forest_gets_the_best_labelling_that_agrees_with_what_is_observed(fitted, name):
    X = observing(*random_data(1, "forest", n_graphs=10, n_edge_features=2), [0, 3])
    model = fitted(name, 2)
    assert_same_arrays(model.predict(X), [best_allowed(model, graph, []) for graph in X])


@pytest.mark.parametrize("name", MODELS)
def test_observed_nodes_keep_their_labels_on_cycles_and_are_not_scored(fitted, name):
    X, y = random_data(1, "cycles", n_graphs=6)
    wrong = (np.array(y) + 1) % 3
    X, model = observing(X, wrong, [0, 3]), fitted(name)
    predicted, marginals = np.stack(model.predict(X)), np.stack(model.predict_proba(X))
    assert_array_equal(predicted[:, [0, 3]], wrong[:, [0, 3]])
    assert_allclose(marginals[:, [0, 3]], np.eye(3)[wrong[:, [0, 3]]], atol=1e-12)
    right = (predicted == y)[:, [1, 4]]
    score = model.score(X, [np.ma.array(labels, mask=np.arange(5) == 2) for labels in y])
    assert score == pytest.approx(right.mean())


@pytest.mark.parametrize("n_edge_features", [0, 2])
@pytest.mark.parametrize("shape", ["forest", "cycles"])
@pytest.mark.parametrize("rules", RULES, ids=str)
def test_predict_finds_the_best_allowed_labelling_or_says_that_none_exists(
    fitted, rules, shape, n_edge_features
):
    X, y = random_data(2, shape, n_graphs=8, n_edge_features=n_edge_features)
    X = X[:4] + observing(X[4:], y[4:], [1, 2])
    model = fitted("qp" if n_edge_features else "crf", n_edge_features, rules)
    best = [best_allowed(model, graph, rules) for graph in X]
    possible = [graph for graph, labels in zip(X, best) if labels is not None]
    assert_same_arrays(model.predict(possible), [labels for labels in best if labels is not None])
    for graph in (graph for graph in X if graph not in possible):
        with pytest.raises(ValueError, match=r"No labelling of X\[1\]"):
            model.predict([possible[0], graph])


def test_rules_hold_in_a_mixed_batch_with_sparse_edge_features(fitted):
    X, _ = random_data(3, "mixed", n_graphs=6, n_edge_features=2)
    X += [Graph(np.ones((1, 3))), Graph(X[0].features, [(0, 1), (1, 2), (2, 0)], np.ones((3, 2)))]
    model = fitted("m3n", 2, RULES[3])
    sparse = [g.replace(edge_features=sp.csr_array(g.edge_features)) if g.n_edges else g for g in X]
    full = [g if g.n_edges else g.replace(edge_features=np.ones((0, 2))) for g in X]
    assert_same_arrays(model.predict(sparse), [best_allowed(model, g, RULES[3]) for g in full])


def test_a_grid_too_large_to_search_whole_breaks_no_rule(fitted):
    graph = Graph.grid(np.random.default_rng(0).normal(size=(12, 12, 3)))
    labels = fitted("m3n", rules=RULES[1]).predict([graph])[0]
    assert not {*map(tuple, labels[graph.edges].tolist())} & {*RULES[1]}


@pytest.mark.parametrize(
    ("edges", "rules"),
    [
        ([(0, 1)], [(a, b) for a in range(3) for b in range(3)]),
        ([], [(None, label) for label in range(3)]),
        ([(i, j) for i in range(4) for j in range(i)], RULES[2]),
    ],
    ids=["every pair", "every start", "four nodes that must all differ"],
)
def test_impossible_rules_name_the_graph(fitted, edges, rules):
    with pytest.raises(ValueError, match=r"No labelling of X\[1\].*forbidden_pairs"):
        fitted("crf", rules=rules).predict([Graph(np.ones((0, 3))), Graph(np.ones((4, 3)), edges)])


def test_rules_apply_to_the_rows_of_a_table(fitted):
    X, model = np.random.default_rng(0).normal(size=(20, 3)), fitted("crf", rules=[(None, 0)])
    assert_array_equal(
        model.predict(X), 1 + (X @ model.coef_.T + model.intercept_)[:, 1:].argmax(1)
    )


def test_rules_change_neither_the_fit_nor_the_probabilities():
    X, y = random_data(0, "mixed")
    free, bound = (CRFClassifier(forbidden_pairs=rules).fit(X, y) for rules in (None, RULES[3]))
    assert_array_equal(weights(bound), weights(free))
    assert_same_arrays(bound.predict_proba(X), free.predict_proba(X))


def test_a_rule_about_an_unseen_label_is_ignored_with_a_warning(fitted):
    X, _ = random_data(1, "forest")
    model = fitted("crf", rules=[(0, 7), (0, 0), ("x", 1)])
    with pytest.warns(UserWarning, match=r"2 of forbidden_pairs.*\(0, 7\)") as caught:
        predicted = model.predict(X)
    assert [warning.filename for warning in caught] == [__file__]
    assert_same_arrays(predicted, [best_allowed(model, graph, [(0, 0)]) for graph in X])


@pytest.mark.parametrize("form", [list, set, np.array])
def test_rules_may_name_string_labels_in_any_collection(fitted, form):
    (X, y), names = random_data(0, "mixed"), np.array(["B", "I", "O"])
    model = CRFClassifier(forbidden_pairs=form([("B", "B"), ("I", "I")]))
    predicted = model.fit(X, [names[labels] for labels in y]).predict(X)
    assert_same_arrays(predicted, [names[best_allowed(fitted("crf"), g, RULES[1])] for g in X])


def test_a_search_out_of_time_says_so():
    rules, hurried = [(a, a) for a in range(5)], ExactInference(time_limit=0)
    model = CRFClassifier(inference=hurried, forbidden_pairs=rules).fit([np.eye(5)], [np.arange(5)])
    rng = np.random.default_rng(0)  # five colours are enough, but a greedy search misses them
    edges = rng.integers(500, size=(6000, 2))
    graph = Graph(rng.normal(size=(500, 5)), edges[np.diff(edges % 5).ravel() != 0])
    with pytest.raises(ValueError, match=r"No labelling of X\[0\].*time limit of 0 s"):
        model.predict([graph])
