"""Bans on a chain's last label, and marginals that respect forbidden_pairs."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import best_marginals
from scipy.special import softmax

from skstruct import (
    CRFClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
)
from skstruct.inference import QPInference

RULES = [(None, 1), (0, 1), (2, 2), (2, None), (1, 0)]
CHAIN = [(0, 1), (1, 2), (2, 3), (3, 4)]
SHAPES = {
    "chain": {"edges": CHAIN},
    "tree": {"edges": [(0, 1), (0, 2), (3, 2), (2, 4)], "edge_features": np.eye(4, 2) + 1},
    "cycle": {"edges": [*CHAIN, (0, 3)]},
    "cliques": {"edges": CHAIN, "cliques": [(0, 1, 2), (2, 3, 4)]},
}


def fitted(model, shape, scale=1):
    rng = np.random.default_rng(0)
    X = [Graph(rng.normal(size=(5, 3)), **SHAPES[shape]) for _ in range(8)]
    model.fit(X, [graph.features.argmax(axis=1) for graph in X])
    return model, [graph.replace(features=scale * graph.features) for graph in X[:4]]


def allowed_labellings(graph):
    sources, targets = graph.edges.T
    for labels in product(range(3), repeat=5):
        pairs = {(labels[i], labels[j]) for i, j in graph.edges}
        pairs |= {(None, labels[node]) for node in range(5) if node not in targets}
        pairs |= {(labels[node], None) for node in range(5) if node not in sources}
        if pairs.isdisjoint(RULES):
            yield np.array(labels)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_crf_conditions_on_the_labelling_being_allowed(shape, scale):
    inference = "exact" if shape == "cycle" else "sum-product"
    model, X = fitted(CRFClassifier(inference=inference, forbidden_pairs=RULES), shape, scale)
    for graph, marginals, best in zip(
        X, model.predict_proba(X, constrained=True), model.predict(X)
    ):
        labellings = np.array(list(allowed_labellings(graph)))
        scores = model.labelling_score([graph] * len(labellings), labellings)
        assert_allclose(
            marginals, np.tensordot(softmax(scores), np.eye(3)[labellings], 1), atol=1e-9
        )
        assert_array_equal(best, labellings[scores.argmax()])


@pytest.mark.parametrize("shape", ["chain", "cycle"])
def test_the_stable_model_solves_its_qp_over_the_allowed_pairs(shape):
    model, X = fitted(StableM3NClassifier(kappa=0.5, forbidden_pairs=RULES), shape)
    model.set_params(inference=QPInference(1e-10))
    for graph, marginals in zip(X, model.predict_proba(X, constrained=True)):
        unary = graph.features @ model.coef_.T + model.intercept_
        unary[0, 1] = unary[4, 2] = -1e3
        pairwise = np.repeat(model.pairwise_coef_, graph.n_edges, axis=0)
        pairwise[:, [0, 2, 1], [1, 2, 0]] = -1e3
        assert_allclose(
            marginals, best_marginals(unary, graph.edges, pairwise, "qp", 0.5)[1], atol=1e-3
        )


def test_without_a_convex_term_they_are_the_best_allowed_labelling():
    model, X = fitted(StableM3NClassifier(kappa=0, forbidden_pairs=RULES), "tree")
    for marginals, labels in zip(model.predict_proba(X, constrained=True), model.predict(X)):
        assert_array_equal(marginals, np.eye(3)[labels])


def test_they_are_unconstrained_unless_asked():
    model, X = fitted(CRFClassifier(), "chain")
    plain = model.predict_proba(X)[0]
    assert_array_equal(model.predict_proba(X, constrained=True)[0], plain)
    assert_array_equal(model.set_params(forbidden_pairs=RULES).predict_proba(X)[0], plain)


def test_a_graphs_marginals_do_not_depend_on_its_company():
    model, X = fitted(StableM3NClassifier(forbidden_pairs=RULES), "cycle")
    large = X[1].replace(features=100 * X[1].features)
    alone = model.predict_proba(X[:1], constrained=True)[0]
    assert_array_equal(model.predict_proba([large, X[0]], constrained=True)[1], alone)


def test_hidden_states_share_the_bans_of_their_class():
    model, X = fitted(LatentClassifier(CRFClassifier(forbidden_pairs=RULES), n_states=2), "chain")
    for marginals, labels in zip(model.predict_proba(X, constrained=True), model.predict(X)):
        assert marginals[0, 1] == marginals[4, 2] == 0
        assert labels.tolist() in [row.tolist() for row in allowed_labellings(X[0])]


def test_labels_that_exclude_each_other_share_one_unit_of_probability():
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = MultiLabelClassifier(CRFClassifier(forbidden_pairs=[(1, 1)])).fit(X, X > -1)
    assert model.predict_proba(X).sum(axis=1).max() > 1.5
    assert model.predict_proba(X, constrained=True).sum(axis=1).max() <= 1 + 1e-12


def test_a_graph_with_no_allowed_labelling_is_named():
    model, X = fitted(CRFClassifier(forbidden_pairs=RULES), "chain")
    stuck = X[0].replace(observed=[0, 1, None, None, None])
    with pytest.raises(ValueError, match=r"No labelling of X\[1\] meets forbidden_pairs"):
        model.predict_proba([X[0], stuck], constrained=True)
