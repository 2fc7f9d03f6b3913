"""Prediction stops the QP once its labels are at rest, and they are those of the optimum."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import best_marginals

from skstruct import StableM3NClassifier
from skstruct.datasets import make_linked_pages
from skstruct.inference import QPInference


@pytest.mark.parametrize("kappa", [0.02, 0.5, 4])
@pytest.mark.parametrize("C", [0.04, 25])
def test_the_labels_are_those_of_marginals_found_to_many_digits(C, kappa):
    X, y = make_linked_pages(5, 120, random_state=1)
    model = StableM3NClassifier(C, kappa=kappa, tol=0.01).fit(X[:1], y[:1])
    labels = np.concatenate(model.predict(X[1:]))
    marginals = np.concatenate(model.set_params(inference=QPInference(1e-10)).predict_proba(X[1:]))
    assert_array_equal(labels, model.classes_[marginals.argmax(axis=1)])


def test_the_labels_are_those_of_cvxopts_optimum():
    X, y = make_linked_pages(9, 16, n_classes=3, random_state=2)
    model = StableM3NClassifier(0.05, kappa=1.0).fit(X[:1], y[:1])
    for graph, labels in zip(X[1:], model.predict(X[1:])):
        unary = graph.features @ model.coef_.T + model.intercept_
        pairwise = np.repeat(model.pairwise_coef_, len(graph.edges), axis=0)
        _, marginals = best_marginals(unary, graph.edges, pairwise, "qp", 1.0)
        assert_array_equal(labels, model.classes_[marginals.argmax(axis=1)])
