"""Class weights move the decision, whatever links the nodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Learning,
    assert_same_optimum,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
)
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
)

Stable, BALANCED = StableM3NClassifier, {"class_weight": "balanced"}
MODELS = {
    "default": Stable(**BALANCED),
    "lp": Stable(kappa=0, tol=1e-2, **BALANCED),
    "smoothed": Stable(inference="sum-product", kappa=1, **BALANCED),
    "crf": CRFClassifier(**BALANCED),
    "egt": EGTM3NClassifier(C=0.1, **BALANCED),
}


def rare(seed, stay, shape, n_nodes=4000):
    """A class of 4%, which a node takes from the one before it with the chance ``stay``."""
    rng = np.random.default_rng(seed)
    fresh = np.where(rng.random(n_nodes) < stay, 0, np.arange(n_nodes))
    y = 1 * (rng.random(n_nodes) < 0.04)[np.maximum.accumulate(fresh)]
    X = rng.normal(size=(n_nodes, 3)) + np.outer(y, [1.6, 0, 0])
    if shape == "table":
        return X, y
    edges = [(i, i + 1) for i in range(19)] + [(19, 0), (0, 2)] * (shape == "cycles")
    return [Graph(x, edges) for x in np.split(X, n_nodes // 20)], np.split(y, n_nodes // 20)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", ["chains", "cycles"])
@pytest.mark.parametrize(("stay", "gain"), [(0, -0.05), (0.8, 0.02)])
def test_a_rare_class_is_found_as_in_a_table_and_better_if_it_clusters(name, shape, stay, gain):
    def score(model, shape):
        X, y = rare(1, stay, shape)
        found = model.fit(*rare(0, stay, shape)).predict(X)
        return balanced_accuracy_score(np.hstack(y), np.hstack(found))

    assert score(MODELS[name], shape) >= score(LinearSVC(**BALANCED), "table") + gain


@pytest.mark.parametrize("solver", ["admm", "douglas-rachford", "frank-wolfe"])
@pytest.mark.parametrize("weights", [{0: 3.0, 2: 0.5}, {0: 0.0}])
def test_a_graph_without_edges_is_weighted_as_the_rows_of_a_table(solver, weights):
    [graph], [labels] = random_data(0, "forest", n_graphs=1, n_nodes=40)
    options = {"kappa": 0, "tol": 1e-6, "class_weight": weights}
    model = Stable(solver=solver, **options).fit([Graph(graph.features)], [labels])
    assert_same_optimum(model, Stable(**options).fit(graph.features, labels))


@pytest.mark.parametrize("width", [3, 60])
def test_multi_label_weights_are_those_of_the_same_graphs_written_out(width):
    rng, pairs = np.random.default_rng(0), [(0, 1), (0, 2), (1, 2)]
    X, y = rng.normal(size=(12, width)), 1 * (rng.random((12, 3)) < 0.3)
    graphs = [Graph(np.kron(np.eye(3), np.append(x, 1)), pairs, np.eye(3)) for x in X]
    expected = Stable(tol=1e-6, fit_intercept=False, **BALANCED).fit(graphs, y)
    for solver in ("admm", "douglas-rachford"):
        model = MultiLabelClassifier(Stable(solver=solver, tol=1e-6, **BALANCED)).fit(X, y)
        assert_same_optimum(model, expected)


def test_a_crf_multiplies_its_marginals_by_the_weights():
    X, y = random_data(0, "forest")
    model = CRFClassifier(class_weight={0: 0, 1: 5}).fit(X, y)
    assert_array_equal(model.coef_, CRFClassifier().fit(X, y).coef_)
    expected = enumerate_gibbs(*potentials(model, X[0]), 1)[1] * [0, 5, 1]
    assert_allclose(model.predict_proba(X)[0], expected / expected.sum(1)[:, None], atol=1e-12)
    assert_array_equal(model.predict(X)[0], expected.argmax(axis=1))
    assert model.predict([X[0].replace(observed=[0, None, None, None, None])])[0][0] == 0
    assert not hasattr(model.set_params(class_weight=None).fit(X, y), "class_weight_")


def test_a_weighted_crf_meets_forbidden_pairs_with_the_greatest_product_of_marginals():
    X, y = random_data(0, "forest")
    model = CRFClassifier(class_weight={1: 50}, forbidden_pairs=[(1, 1)]).fit(X, y)
    for graph, marginals, found in zip(X, model.predict_proba(X), model.predict(X)):
        table = np.diag([0, -np.inf, 0])
        labellings, scores = enumerate_scores(np.log(marginals), graph.edges, table)
        assert_array_equal(found, labellings[scores.argmax()])


def test_a_class_weight_may_name_a_class_that_a_fold_lacks_if_it_names_the_rest():
    X, y = random_data(0, "forest")
    model = StableM3NClassifier(class_weight={0: 2, 1: 1, 2: 1, 9: 5}).fit(X, y)
    assert_same_optimum(model, StableM3NClassifier(class_weight={0: 2}).fit(X, y))


def test_balanced_class_weights_are_inverse_to_the_numbers_of_nodes():
    X, y = random_data(0, "mixed")
    class_weight = dict(enumerate(15 / (3 * np.bincount(np.concatenate(y)))))
    model = StableM3NClassifier(class_weight="balanced", tol=1e-6).fit(X, y)
    minimum = Learning(X, y, "qp", 0.1, class_weight=class_weight).minimum()
    assert model.objective_ == pytest.approx(minimum, rel=2e-6)
