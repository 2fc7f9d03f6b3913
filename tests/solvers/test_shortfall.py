"""A fit that stops short names the cause and the cure."""

import pytest
from oracles import random_data
from raw_data.problems import load
from sklearn.exceptions import ConvergenceWarning

from skstruct import Graph, StableM3NClassifier
from skstruct.datasets import make_linked_pages


def test_a_stalled_fit_names_the_feature_that_stalls_it():
    with pytest.warns(ConvergenceWarning, match=r"feature 12 is about 810 .*'douglas-rachford'"):
        StableM3NClassifier(solver="admm", max_iter=300).fit(*load("wine-table"))


def test_a_stalled_fit_names_large_edge_features():
    X, y = random_data(0, "cycles", n_edge_features=2)
    X = [Graph(graph.features, graph.edges, 1e5 * graph.edge_features) for graph in X]
    with pytest.warns(ConvergenceWarning, match="the edge features reach"):
        StableM3NClassifier(solver="admm", max_iter=300).fit(X, y)


def test_the_max_iter_that_a_warning_suggests_is_enough():
    data = make_linked_pages(1, random_state=0)
    with pytest.warns(ConvergenceWarning, match="still closing") as caught:
        StableM3NClassifier(max_iter=80).fit(*data)
    needed = int(str(caught[0].message).split()[-1].rstrip("."))
    assert needed < 1000 and StableM3NClassifier(max_iter=needed).fit(*data).duality_gap_ <= 1e-3
