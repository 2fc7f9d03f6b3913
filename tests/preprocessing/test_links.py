"""Features from a node's neighbours and from an edge's ends."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import random_data
from scipy import sparse
from sklearn.metrics.pairwise import paired_cosine_distances
from sklearn.pipeline import make_pipeline

from skstruct import CRFClassifier, Graph
from skstruct.preprocessing import EdgeFeatures, NeighborFeatures

FEATURES = np.random.default_rng(0).normal(size=(6, 3))
EDGES = np.array([(0, 1), (1, 0), (1, 2), (3, 1), (3, 3), (3, 4)])  # node 5 is alone
NETWORK = nx.Graph([(a, b) for a, b in EDGES.tolist() if a != b])
each_form = pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.coo_array])


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


@each_form
def test_each_hop_is_the_mean_over_distinct_neighbours_at_the_nodes_own_spread(form):
    def mean(rows):
        return np.array([rows[list(NETWORK.adj.get(i, [i]))].mean(axis=0) for i in range(6)])

    graph = Graph(form(FEATURES), EDGES, ["any"] * 6, observed=[1] * 6)
    X = [graph, Graph(form(FEATURES[:0])), graph]
    for found in NeighborFeatures().fit_transform(X)[::2]:
        hops = [FEATURES, mean(FEATURES), mean(mean(FEATURES))]
        expected = np.hstack([h * (FEATURES.var(0).sum() / h.var(0).sum()) ** 0.5 for h in hops])
        assert_allclose(dense(found.features), expected)
        assert sparse.issparse(found.features) == (form is not np.array)
        assert (found.edge_features, found.observed) == (graph.edge_features, graph.observed)


@each_form
def test_edge_features_follow_those_given(form):
    graph = Graph(form(FEATURES), EDGES, np.arange(6.0)[:, None])
    kinds = ["similarity", "constant", "degree", "difference"]
    source, target = FEATURES[EDGES.T]
    degree = [(NETWORK.degree[a] * NETWORK.degree[b]) ** -0.5 for a, b in EDGES]
    cosine = 1 - paired_cosine_distances(source, target)
    expected = np.column_stack([range(6), cosine, [1] * 6, degree, abs(source - target)])
    for found in EdgeFeatures(kinds).fit_transform([graph, Graph(form(FEATURES)), graph])[::2]:
        assert_allclose(dense(found.edge_features), expected)
        assert found.features is graph.features


@each_form
def test_a_pipeline_takes_chains_empty_rows_and_graphs_without_edges(form):
    X, y = random_data(0, "forest")
    model = make_pipeline(NeighborFeatures(), EdgeFeatures("similarity"), CRFClassifier())
    model.fit([form(graph.features) for graph in X], y)
    for rows in (FEATURES[:0], FEATURES[:1], 0 * FEATURES):
        assert model.predict([form(rows)])[0].shape == (len(rows),)


@pytest.mark.parametrize("kind", [NeighborFeatures, EdgeFeatures])
def test_other_columns_than_those_of_the_fit_are_refused(kind):
    frame = pd.DataFrame(FEATURES, columns=list("abc"))
    fitted = kind().fit([Graph(frame, EDGES)])
    assert fitted.get_feature_names_out()[:3].tolist() == list("abc")
    with pytest.raises(ValueError, match=r"X\[0\] has the column 'c' where"):
        fitted.transform([Graph(frame[list("cba")], EDGES)])
    with pytest.raises(ValueError, match=r"X\[0\] has 2 features"):
        fitted.transform([FEATURES[:, :2]])


@pytest.mark.parametrize(
    "step",
    [NeighborFeatures(-1), NeighborFeatures(1.5), EdgeFeatures([]), EdgeFeatures(["cosine"])],
)
def test_a_wrong_parameter_is_named(step):
    with pytest.raises(ValueError, match=r"hops|kinds"):
        step.fit([FEATURES])


def test_edge_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"a": range(6), "b": range(6)})
    step = EdgeFeatures().set_output(transform="pandas").fit([Graph(FEATURES, EDGES, frame)])
    for columns in (["b", "a"], ["a"]):
        with pytest.raises(ValueError, match="Feature names must match"):
            step.transform([Graph(FEATURES, EDGES, frame[columns])])
