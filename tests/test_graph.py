import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

from skstruct import Graph

THREE = np.eye(3)


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("shape", [(3, 4), (1, 5), (5, 1), (1, 1), (0, 3), (3, 0)])
def test_a_grid_links_each_pair_of_neighbours_once_and_marks_its_direction(shape, connectivity):
    steps = [(0, 1), (1, 0), (1, 1), (1, -1)][: connectivity // 2]
    pixels = list(enumerate(np.ndindex(shape)))
    expected = [
        (i, j, steps.index(step))
        for (i, a), (j, b) in itertools.combinations(pixels, 2)
        if (step := (b[0] - a[0], b[1] - a[1])) in steps
    ]
    graph = Graph.grid(np.zeros(shape), connectivity, edge_features="direction")
    assert sorted(zip(*graph.edges.T, graph.edge_features.argmax(axis=1))) == expected
    assert graph.edge_features.sum() == len(expected)


def test_a_grid_numbers_pixels_and_observed_labels_row_by_row():
    image = np.asfortranarray(np.arange(12).reshape(2, 3, 2))
    graph = Graph.grid(image, observed=[["a", np.nan, "b"], [None, "c", "d"]])
    assert_array_equal(graph.features, np.arange(12).reshape(6, 2))
    assert pd.isna(graph.observed).tolist() == [False, True, False, True, False, False]


def test_contrast_is_a_constant_and_a_similarity_that_does_not_wrap_around():
    graph = Graph.grid(np.array([[0, 0, 255]], np.uint8), edge_features="contrast")
    assert_allclose(graph.edge_features, [[1, 1], [1, np.exp(-1)]])
    assert_array_equal(Graph.grid(np.ones((2, 2)), edge_features="contrast").edge_features, 1)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros(3), {}, "height, width"),
        ([["a"]], {}, "real numbers"),
        (THREE, {"connectivity": 6}, "4 or 8"),
        (THREE, {"edge_features": "colour"}, "'direction', 'contrast'"),
        ([[0, np.nan]], {"edge_features": "contrast"}, "pixel 1"),
        (np.zeros((2, 3)), {"observed": np.zeros((3, 2))}, "2 by 3"),
    ],
)
def test_a_bad_grid_is_explained(image, options, message):
    with pytest.raises(ValueError, match=message):
        Graph.grid(image, **options)


@pytest.mark.parametrize(
    "form", [list, np.array, pd.DataFrame, sp.csr_matrix, sp.coo_array, sp.dia_array, sp.dok_array]
)
def test_a_symmetric_matrix_gives_one_edge_a_pair(form):
    matrix = form([[0, 2, 0], [2, 0, -5], [0, -5, 0]])
    graph = Graph.from_adjacency(THREE, matrix, weighted=True)
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert graph.edge_features.tolist() == [[2], [-5]]
    assert Graph.from_adjacency(THREE, matrix, directed=True).n_edges == 4


def test_an_asymmetric_matrix_is_directed_unless_told_otherwise():
    matrix = [[0, 2, 0], [4, 0, 0], [0, 5, 0]]
    assert Graph.from_adjacency(THREE, matrix).edges.tolist() == [[0, 1], [1, 0], [2, 1]]
    graph = Graph.from_adjacency(THREE, matrix, directed=False, weighted=True)
    assert (graph.edges.tolist(), graph.edge_features.tolist()) == ([[0, 1], [1, 2]], [[3], [5]])


def test_rounding_does_not_make_a_matrix_asymmetric():
    assert Graph.from_adjacency(np.eye(2), [[0, 0.1 + 0.2], [0.3, 0]]).n_edges == 1


def test_stored_zeros_are_not_edges_and_stay_in_the_callers_matrix():
    matrix = sp.csr_array(([0.0, 1.0], [1, 2], [0, 2, 2, 2]), shape=(3, 3))
    assert Graph.from_adjacency(THREE, matrix).edges.tolist() == [[0, 2]]
    assert matrix.nnz == 2
    assert Graph.from_adjacency(THREE, 0 * THREE, weighted=True).edge_features.shape == (0, 1)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(np.eye(2), "features has 3 rows"), (np.diag([1, np.nan, 1]), r"matrix\[1, 1\] is nan")],
)
def test_a_bad_matrix_is_explained(matrix, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_adjacency(THREE, matrix)


def network(kind=nx.DiGraph):
    g = kind()
    g.add_node("z", size=1, vector=[2, 3], text="last", label="x")
    g.add_node((0, 1), size=4, vector=np.array([5, 6]), text="7")
    g.add_edge("z", (0, 1), weight=0.5)
    g.add_edge((0, 1), "z", weight=0.5)
    return g


@pytest.mark.parametrize(
    ("kind", "edges"),
    [
        (nx.Graph, [[0, 1]]),
        (nx.DiGraph, [[0, 1], [1, 0]]),
        (nx.MultiGraph, [[0, 1], [0, 1]]),
        (nx.MultiDiGraph, [[0, 1], [1, 0]]),
    ],
)
def test_networkx_graphs_keep_their_order_edges_and_attributes(kind, edges):
    graph = Graph.from_networkx(network(kind), ["size", "vector"], "weight", observed="label")
    assert graph.features.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert graph.edges.tolist() == edges
    assert graph.edge_features.tolist() == [[0.5]] * len(edges)
    assert graph.observed.tolist() == ["x", None]


def test_text_attributes_are_left_for_a_transformer():
    assert Graph.from_networkx(network(), "text").features == ["last", "7"]
    assert Graph.from_networkx(network(), ["text", "size"]).features[1] == {"text": "7", "size": 4}


def test_the_default_attribute_is_features_and_sparse_rows_stay_sparse():
    g = nx.path_graph(3)
    assert Graph.from_networkx(g).features.tolist() == [[1], [1], [1]]
    nx.set_node_attributes(g, dict(enumerate(sp.csr_matrix(THREE))), "features")
    assert_array_equal(Graph.from_networkx(g).features.toarray(), THREE)


def test_unclear_missing_or_ragged_attributes_are_explained():
    g = network()
    with pytest.raises(ValueError, match="may be the label"):
        Graph.from_networkx(g)
    with pytest.raises(ValueError, match=r"node \(0, 1\) has no attribute 'label'"):
        Graph.from_networkx(g, "label")
    g.nodes["z"]["vector"] = [1]
    with pytest.raises(ValueError, match="one shape"):
        Graph.from_networkx(g, "vector")


NODES = pd.DataFrame({"id": [30, 10, 20], "size": [1.0, 2.0, 3.0], "kind": ["a", "b", "a"]})
LINKS = pd.DataFrame({"source": [10, 20], "target": [30, 10], "weight": [0.5, 2.0]})


@pytest.mark.parametrize(
    ("nodes", "options"),
    [
        (NODES, {}),
        (NODES.set_index("id"), {}),
        (NODES.set_index("id"), {"node_id": "id"}),
        (NODES.rename(columns={"id": "key"}), {"node_id": "key"}),
        (NODES.astype({"id": "category"}), {}),
        (NODES.astype({"id": "Int64"}), {}),
    ],
)
@pytest.mark.usual_sklearn
def test_pandas_ids_come_from_a_column_or_the_index(nodes, options):
    graph = Graph.from_pandas(nodes, LINKS, **options)
    assert graph.edges.tolist() == [[1, 0], [2, 1]]
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    assert encoder.fit_transform(graph.features).tolist() == [[1, 0, 1], [0, 1, 2], [1, 0, 3]]


def test_observed_labels_are_not_features():
    graph = Graph.from_pandas(NODES, LINKS, observed="kind")
    assert (list(graph.features.columns), list(graph.observed)) == (["size"], ["a", "b", "a"])


def test_links_to_unknown_ids_go_with_their_features_and_one_warning():
    links = pd.DataFrame({"a": [99, 10, None], "b": [10, 20, 30], "weight": [1, 2, 3]})
    with pytest.warns(UserWarning, match="Dropped 2 of 3 links") as caught:
        graph = Graph.from_pandas(NODES, links, source="a", target="b", edge_features="weight")
    assert [warning.filename for warning in caught] == [__file__]
    assert (graph.edges.tolist(), list(graph.edge_features["weight"])) == ([[1, 2]], [2])


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        (NODES.assign(id=[10, 10, 20]), {}, "id 10 more than once"),
        (NODES.assign(id=[10, None, 20]), {}, "no id in row 1"),
        (NODES.astype({"id": str}), {}, "one type"),
        (NODES, {"source": "from"}, "no columns named 'from'"),
        (NODES, {"features": ["weight"]}, "no columns named 'weight'"),
    ],
)
def test_bad_tables_are_explained(nodes, options, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_pandas(nodes, LINKS, **options)
