"""A fitted model predicts the labels and marginals that its potentials call for."""

import pytest
from numpy.testing import assert_array_equal
from oracles import (
    assert_same_arrays,
    best_marginals,
    enumerate_gibbs,
    enumerate_scores,
    potentials,
    random_data,
)
from sklearn.exceptions import ConvergenceWarning

from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier
from skstruct.inference import QPInference


@pytest.mark.parametrize(
    "model", [StableM3NClassifier(kappa=0), EGTM3NClassifier(), CRFClassifier()], ids=repr
)
def test_a_forest_is_given_its_best_labelling(model):
    model.fit(*random_data(0, "mixed", n_edge_features=2))
    X, _ = random_data(1, "forest", n_graphs=20, n_edge_features=2)
    for graph, predicted in zip(X, model.predict(X)):
        labellings, scores = enumerate_scores(*potentials(model, graph))
        assert_array_equal(predicted, labellings[scores.argmax()])


def test_the_crfs_probabilities_on_forests_are_exact():
    X, y = random_data(0, "forest", n_edge_features=2)
    model = CRFClassifier().fit(X, y)
    expected = [enumerate_gibbs(*potentials(model, graph), 1)[1] for graph in X]
    assert_same_arrays(model.predict_proba(X), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("model", "omega", "kappa"),
    [
        (StableM3NClassifier(kappa=0.5), "qp", 0.5),
        (StableM3NClassifier(kappa=2, inference="sum-product"), "tree-reweighted", 2),
        (StableM3NClassifier(inference="lp"), "lp", 0),
        (EGTM3NClassifier(), "lp", 0),
        (CRFClassifier(), "tree-reweighted", 1),
    ],
    ids=str,
)
def test_on_cycles_each_node_takes_the_likeliest_label_of_the_best_marginals(model, omega, kappa):
    model.fit(*random_data(0, "cycles"))
    X, _ = random_data(1, "cycles", n_graphs=5)
    expected = [best_marginals(*potentials(model, graph), omega, kappa)[1] for graph in X]
    assert_same_arrays(model.predict_proba(X), expected, atol=5e-3)
    assert_same_arrays(model.predict(X), [part.argmax(axis=1) for part in model.predict_proba(X)])


def test_prediction_warns_when_inference_is_cut_short():
    X, y = random_data(0, "cycles")
    model = StableM3NClassifier().fit(X, y).set_params(inference=QPInference(max_iter=1))
    with pytest.warns(ConvergenceWarning, match=r"X\[0\].*max_iter"):
        model.predict(X)
