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

    graph = Graph(form(FEATURES), EDGES, np.ones((6, 1)), observed=[1] * 6)
    X = [graph, Graph(form(FEATURES[:0])), graph]
    for found in NeighborFeatures().fit_transform(X)[::2]:
        hops = [FEATURES, mean(FEATURES), mean(mean(FEATURES))]
        expected = np.hstack([h * (FEATURES.var(0).sum() / h.var(0).sum()) ** 0.5 for h in hops])
        assert_allclose(dense(found.features), expected)
        assert sparse.issparse(found.features) == (form is not np.array)
        assert found.edge_features is graph.edge_features
        assert found.observed == graph.observed


def weighted_mean(rows, weights):
    """Average over each node's neighbours, under the heaviest edge to each."""
    heaviest = np.zeros((6, 6))
    for (a, b), weight in zip(EDGES, weights):
        if a != b:
            heaviest[a, b] = heaviest[b, a] = max(heaviest[a, b], weight)
    return np.array([np.average(rows, 0, w) if w.any() else row for row, w in zip(rows, heaviest)])


@each_form
@pytest.mark.parametrize("edge_form", [np.array, sparse.csr_matrix])
def test_each_edge_feature_and_each_sign_has_weighted_means_of_its_own(form, edge_form):
    z = np.array([[1, 3, 0.5, 0, 9, 2], [0, -1, 2, -4, 0, 0]])
    step = NeighborFeatures()
    [found] = step.fit_transform([Graph(form(FEATURES), EDGES, edge_form(z.T))])
    relations = z[0], z[1].clip(0), (-z[1]).clip(0)
    first = [weighted_mean(FEATURES, weights) for weights in relations]
    second = list(map(weighted_mean, first, relations))
    expected = [FEATURES, *(mean * scale for mean, scale in zip(first + second, step.scale_))]
    assert_allclose(dense(found.features), np.hstack(expected))
    assert step.get_feature_names_out()[3::3].tolist() == [
        f"hop{hop}__{name}__x0" for hop in (1, 2) for name in ("z0", "z1", "negative_z1")
    ]


def test_an_edge_of_weight_0_is_no_edge_and_the_unit_of_weight_is_irrelevant():
    weights = np.array([[1e6], [0], [0], [1e6], [0], [1e6]])
    [found] = NeighborFeatures().fit_transform([Graph(FEATURES, EDGES, weights)])
    [expected] = NeighborFeatures().fit_transform([Graph(FEATURES, EDGES[weights[:, 0] > 0])])
    assert_allclose(found.features, expected.features)


def test_edge_features_are_ignored_on_request_and_with_a_warning_if_they_are_text():
    graph = Graph(FEATURES, EDGES, ["any"] * 6)
    [expected] = NeighborFeatures().fit_transform([Graph(FEATURES, EDGES)])
    with pytest.warns(UserWarning, match="ignores the edge features.*weighted=False"):
        step = NeighborFeatures().fit([graph])
    assert_allclose(step.transform([graph])[0].features, expected.features)
    step = NeighborFeatures(weighted=False).fit([graph.replace(edge_features=np.eye(6))])
    assert_allclose(step.transform([graph])[0].features, expected.features)


def test_edge_features_unlike_those_of_the_fit_are_named():
    graph = Graph(FEATURES, EDGES, pd.DataFrame({"friend": [1.0] * 6, "foe": [0, 0, 0, 1, 1, 1]}))
    step = NeighborFeatures(1).fit([graph])
    assert step.get_feature_names_out()[-1] == "hop1__foe__x2"
    with pytest.raises(ValueError, match=r"X\[0\] has 6 edge_features.*with 2.*weighted=False"):
        step.transform([Graph(FEATURES, EDGES, np.eye(6))])
    with pytest.warns(UserWarning, match="each edge counts in every relation"):
        [bare] = step.transform([Graph(FEATURES, EDGES)])
    [ones] = step.transform([Graph(FEATURES, EDGES, np.ones((6, 2)))])
    assert_allclose(bare.features, ones.features)
    with pytest.raises(ValueError, match=r"'foe' where .* 'friend'"):
        step.transform([graph.replace(edge_features=graph.edge_features[["foe", "friend"]])])
    with pytest.warns(UserWarning, match=r"X\[1\].edge_features has a negative value in column 0"):
        step.transform([graph, graph.replace(edge_features=graph.edge_features * [-1, 1])])


def test_the_rarest_of_many_relations_share_their_means():
    kinds = np.r_[np.arange(31).repeat(2), np.arange(31, 40)]
    graph = Graph.chain(np.c_[: len(kinds) + 1.0], edge_features=np.eye(40)[kinds])
    names = NeighborFeatures(1).fit([graph]).get_feature_names_out()
    assert names[-2:].tolist() == ["hop1__z30__x0", "hop1__other__x0"]
    assert len(names) == 33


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
