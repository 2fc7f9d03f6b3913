"""Predictions with cliques agree with enumeration."""

import functools

import numpy as np
import pytest
from clique_oracles import enumerate_graph, node_marginals, random_cliques
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_same_arrays, observing, with_candidates
from scipy.special import logsumexp, softmax

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier
from skstruct.inference import ExactInference
from skstruct.inspection import explain_node

CASES = [
    (shape, size, n_features, knowledge)
    for shape, size in [("chain", 3), ("chain", 4), ("mixed", 3), ("mixed", 4)]
    for n_features in (0, 2)
    for knowledge in ("none", "observed", "candidates")
]


def with_random_weights(model, X, y, seed=0, size=1.0):
    tol = model.tol
    model.set_params(tol=1.0).fit(X, y).set_params(tol=tol)
    rng = np.random.default_rng(seed)
    for name in ("coef_", "intercept_", "pairwise_coef_", "clique_coef_"):
        setattr(model, name, size * rng.normal(size=getattr(model, name).shape))
    return model


@functools.cache
def graphs(shape, size, n_features, knowledge):
    X, y = random_cliques(size + n_features, shape, (7, 3, 1, 6, 4, 7, 5, 2, 6), size, n_features)
    if knowledge == "observed":
        return observing(X, y, {1, 2, 3}), y
    return with_candidates(X, y) if knowledge == "candidates" else X, y


@pytest.mark.parametrize("inference", ["sum-product", "exact"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_crfs_labels_marginals_and_partition_function(case, inference):
    X, y = graphs(*case)
    model = with_random_weights(CRFClassifier(inference=inference), X, y)
    found = model.predict(X), model.predict_proba(X), model.decision_function(X)
    log_proba, own = model.labelling_log_proba(X, y), model.labelling_score(X, y)
    for index, (graph, best, marginals, decision) in enumerate(zip(X, *found)):
        labellings, scores = enumerate_graph(model, graph)
        assert_array_equal(best, labellings[scores.argmax()])
        assert_allclose(marginals, node_marginals(labellings, scores), atol=1e-12)
        allowed = np.where(marginals > 0, decision, -np.inf)
        assert_allclose(softmax(allowed, axis=1), marginals, atol=1e-9)
        [score] = scores[(labellings == y[index]).all(axis=1)]
        assert own[index] == pytest.approx(score)
        assert log_proba[index] == pytest.approx(score - logsumexp(scores), abs=1e-10)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_k_best_labellings(case):
    X, y = graphs(*case)
    model = with_random_weights(EGTM3NClassifier(), X, y)
    for graph, best, rows, found in zip(X, model.predict(X), *model.predict_top_k(X, 20)):
        labellings, scores = enumerate_graph(model, graph)
        order = np.argsort(-scores)[:20]
        assert_array_equal(rows, labellings[order])
        assert_array_equal(best, rows[0])
        assert_allclose(found, scores[order])
    assert_same_arrays([p.argmax(axis=1) for p in model.predict_proba(X)], model.predict(X))


@pytest.mark.parametrize("kappa", [10, 0.2, 0.06, 0.04, 1e-2, 1e-4])
@pytest.mark.parametrize("case", CASES[:6], ids=str)
def test_chains_of_order_2_have_true_marginals_at_any_temperature(case, kappa):
    X, y = graphs(*case)
    model = with_random_weights(StableM3NClassifier(inference="sum-product", kappa=kappa), X, y)
    for graph, marginals in zip(X, model.predict_proba(X)):
        expected = node_marginals(*enumerate_graph(model, graph), kappa)
        assert_allclose(marginals, expected, atol=1e-10)


@pytest.mark.parametrize("engine", ["auto", "highs"])
@pytest.mark.parametrize("shape", ["chain", "mixed"])
def test_forbidden_pairs_are_met(shape, engine):
    X, y = graphs(shape, 3, 2, "none")
    model = CRFClassifier(inference=ExactInference(engine=engine))
    model = with_random_weights(model, X, y).set_params(forbidden_pairs=[(0, 1), (2, 2)])
    for graph, best, rows in zip(X, model.predict(X), model.predict_top_k(X, 3)[0]):
        labellings, scores = enumerate_graph(model, graph)
        pairs = labellings[:, graph.edges] @ [3, 1]
        scores[np.isin(pairs, [1, 8]).any(axis=1)] = -np.inf
        assert_array_equal(best, labellings[scores.argmax()])
        assert_array_equal(rows, labellings[np.argsort(-scores)[:3]])


@pytest.mark.parametrize("shape", ["chain", "mixed"])
def test_a_graph_with_no_allowed_labelling_is_named(shape):
    X, y = graphs(shape, 3, 0, "none")
    model = with_random_weights(CRFClassifier(), X, y)
    model.set_params(forbidden_pairs=[(a, b) for a in range(3) for b in range(3)])
    with pytest.raises(ValueError, match=r"No labelling of X\[1\] meets forbidden_pairs"):
        model.predict([X[2], X[0]])


def test_two_labels_with_attractive_edges_are_not_left_to_a_minimum_cut():
    graph = Graph(np.ones((4, 1)), [(0, 1), (1, 2), (2, 0), (2, 3)], cliques=[(0, 1, 3)])
    model = CRFClassifier(inference="exact").fit([graph], [[0, 1, 0, 1]])
    model.coef_[...], model.intercept_[...], model.clique_coef_[...] = 0, 0, 0
    model.pairwise_coef_[0], model.clique_coef_[0, 0, 1, 1] = np.eye(2), 10
    assert model.predict([graph])[0].tolist() == [0, 1, 1, 1]


def test_a_graphs_prediction_does_not_depend_on_the_others_or_on_threads():
    X, y = random_cliques(0, "chain", np.random.default_rng(0).integers(1, 40, 60))
    X += random_cliques(1, "mixed")[0] + [Graph(np.eye(3), [(0, 1), (1, 2), (2, 0)])]
    model = with_random_weights(CRFClassifier(), X[:60], y)
    alone = [model.predict_proba([graph])[0] for graph in X]
    assert_same_arrays(model.predict_proba(X), alone)
    assert_same_arrays(model.set_params(n_jobs=2).predict_proba(X), alone)
    assert_same_arrays(model.predict(X), [model.predict([graph])[0] for graph in X])


def test_a_cliques_pull_is_its_table_at_the_observed_labels_shared_by_its_other_nodes():
    X, y = graphs("mixed", 3, 0, "none")
    model = with_random_weights(CRFClassifier(), X, y)
    graph = Graph(np.eye(4, 3), [(3, 1)], cliques=[(2, 1, 0)], observed=[1, None, 0, 2])
    why = explain_node(model, graph, 1)
    clique, edge = model.clique_coef_[0, 0, :, 1], model.pairwise_coef_[0, 2]
    shares = [(clique - clique.mean()) / 2] * 2 + [edge - edge.mean()]
    assert why.neighbors.tolist() == [0, 2, 3]
    assert_allclose(why.pulls, shares, atol=1e-9)


@pytest.mark.parametrize("model", [CRFClassifier(), EGTM3NClassifier()], ids=repr)
@pytest.mark.parametrize("shape", ["chain", "mixed"])
def test_an_explanation_adds_up_to_the_decision_function(shape, model):
    X, y = graphs(shape, 3, 2, "none")
    model = with_random_weights(model, X, y)
    for node, scores in enumerate(model.decision_function(X[:1])[0]):
        why = explain_node(model, X[0], node)
        assert_allclose(why.own + why.pulls.sum(axis=0), scores, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [CRFClassifier(), EGTM3NClassifier(), StableM3NClassifier(inference="exact")],
    ids=repr,
)
def test_a_graph_that_is_too_wide_is_refused_with_its_width(model):
    X, y = graphs("mixed", 3, 0, "none")
    everyone = np.column_stack(np.triu_indices(41, 1))
    wide = Graph(np.ones((41, 3)), everyone, cliques=[(0, 1, 2)])
    message = r"X\[1\], which has 3 labels and a width of 40 .* drop some"
    with pytest.raises(MemoryError, match=message):
        model.fit([X[0], wide], [y[0], np.arange(41) % 3])
    model = with_random_weights(model, X, y)
    for method in (model.predict, model.predict_proba, lambda X: model.predict_top_k(X, 2)):
        with pytest.raises(MemoryError, match=message):
            method([X[0], wide])
