"""Bad input gets an error that names the place and the cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import random_data

from skstruct import CRFClassifier, EGTM3NClassifier, Graph, StableM3NClassifier

KINDS = [StableM3NClassifier, EGTM3NClassifier, CRFClassifier]
ROWS, EDGES, EXTRA = np.eye(4, 3), np.array([(0, 1), (1, 2), (3, 2)]), np.ones((3, 2))
GOOD, LABELS = Graph(ROWS, EDGES, EXTRA), [0, 1, 2, 0]


def spoiled(matrix, value):
    matrix = matrix.astype(type(value))
    matrix[2, 1] = value
    return matrix


@pytest.fixture(scope="module")
def model():
    return CRFClassifier().fit([GOOD], [LABELS])


BAD_GRAPHS = [
    ({"features": spoiled(ROWS, np.nan)}, r"X\[1\].features contains NaN at node 2, column 1"),
    ({"features": spoiled(ROWS, -np.inf)}, r"X\[1\].features contains infinity at node 2"),
    (
        {"features": sp.csc_array(spoiled(ROWS, np.nan))},
        r"X\[1\].features.*NaN at node 2, column 1",
    ),
    ({"features": pd.DataFrame(spoiled(ROWS, np.nan)).convert_dtypes()}, r"X\[1\].features.*NaN"),
    ({"features": np.ma.masked_equal(spoiled(ROWS, 7), 7)}, r"X\[1\].features.*at node 2"),
    ({"features": spoiled(ROWS, 1j)}, r"X\[1\].features is complex"),
    ({"features": np.eye(4)}, r"X\[1\].features has 4 columns, but X\[0\].features has 3"),
    ({"features": np.ones(4)}, r"X\[1\].features has shape \(4,\).*reshape"),
    ({"features": [[1, 2, 3]] * 3 + [[1]]}, r"X\[1\].features is not a rectangular"),
    ({"features": list("abcd")}, r"X\[1\].features.*NodeTransformer"),
    ({"features": [{"word": 1}] * 4}, r"X\[1\].features.*NodeTransformer"),
    ({"edge_features": spoiled(EXTRA, np.nan)}, r"X\[1\].edge_features contains NaN at edge 2"),
    ({"edge_features": sp.csr_array(spoiled(EXTRA, np.inf))}, r"X\[1\].edge_features.*infinity"),
    ({"edge_features": None}, r"X\[1\] has no edge_features, but X\[0\] has"),
    ({"edge_features": EXTRA[:2]}, r"X\[1\].edge_features has 2 rows, but the graph has 3 edges"),
    ({"edge_features": np.ones((3, 5))}, r"X\[1\].edge_features has 5 columns"),
    ({"edges": spoiled(EDGES, -1)}, r"X\[1\].edges refers to node -1.*negative"),
    ({"edges": spoiled(EDGES, 4)}, r"X\[1\].edges refers to node 4.*4 nodes \(0 to 3\)"),
    ({"edges": spoiled(EDGES, 2**32 + 1)}, r"X\[1\].edges refers to node 4294967297"),
    ({"edges": spoiled(EDGES, 0.5)}, r"X\[1\].edges holds 0.5.*integers"),
    ({"edges": spoiled(EDGES, np.nan)}, r"X\[1\].edges holds nan"),
    ({"edges": spoiled(EDGES, np.inf)}, r"X\[1\].edges refers to node inf"),
    ({"edges": EDGES.T}, r"X\[1\].edges has shape \(2, 3\).*edges\.T"),
    ({"edges": [(0, 1), (1,), (2, 3)]}, r"X\[1\].edges must be an \(n_edges, 2\)"),
    ({"edges": np.eye(4)}, r"X\[1\].edges.*from_adjacency"),
    ({"edges": sp.csr_array(np.eye(4))}, r"X\[1\].edges.*from_adjacency"),
    ({"edges": EDGES.astype(str)}, r"X\[1\].edges.*integer"),
    ({"observed": [0, None]}, r"X\[1\].observed has 2 labels, but graph 1 has 4 nodes"),
]


@pytest.mark.parametrize(("change", "message"), BAD_GRAPHS, ids=range(len(BAD_GRAPHS)))
def test_a_bad_graph_is_refused_in_fitting_and_in_prediction(model, change, message):
    X = [GOOD, GOOD.replace(**change)]
    with pytest.raises(ValueError, match=message):
        StableM3NClassifier().fit(X, [LABELS] * 2)
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize(
    "change",
    [
        {"features": spoiled(ROWS, np.nan)},
        {"features": np.eye(4)},
        {"edges": spoiled(EDGES, 4)},
        {"edge_features": None},
        {"observed": [9, None, None, None]},
        {"observed": ["a", None, None, None]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_bad_graph_far_into_a_long_list_is_named_by_its_place(model, change):
    X = [GOOD.replace(observed=[0, None, None, None])] * 1500 + [GOOD.replace(**change)]
    with pytest.raises(ValueError, match=r"X\[1500\]"):
        model.predict(X)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([LABELS], "2 graphs, but y has 1"),
        ([LABELS, LABELS[:3]], r"y\[1\] has 3 labels, but graph 1 has 4 nodes"),
        ([np.array(LABELS[:3]), np.array([*LABELS, 1])], r"y\[0\] has 3 labels"),
        (LABELS * 2, "one flat array of 8 labels.*split it by graph"),
        (np.array([0, 1]), "one flat array"),
        ([LABELS, [0, 1, 0.5, 0]], r"continuous. y\[1\]\[2\] is 0.5"),
        ([LABELS, [0, 1, np.inf, 0]], r"y\[1\]\[2\] is inf"),
        ([["a"] * 4] * 2, "only one class, 'a'"),
        ([[None] * 4, [np.nan] * 4], "no labelled node"),
        ([LABELS, list("abca")], r"y\[1\] holds strings but y\[0\] holds numbers"),
        ([LABELS, [0, "b", 2, 0]], r"y\[1\] holds labels of type int and str"),
        ([LABELS, np.eye(4, 3)], r"y\[1\].*1-d"),
        ([LABELS, [0, 1, 2**70, 0]], r"y\[1\], fit no integer type"),
        (None, "y is None"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        StableM3NClassifier().fit([GOOD, GOOD], y)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (GOOD, TypeError, r"pass \[graph\]"),
        (iter([GOOD]), TypeError, r"pass list\(X\)"),
        ([], ValueError, "X is empty"),
        ([GOOD, None], TypeError, r"X\[1\] is of type NoneType"),
        ([Graph(np.ones((4, 0)))], ValueError, "0 features"),
    ],
)
def test_an_x_that_is_no_list_of_graphs_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        StableM3NClassifier().fit(X, [LABELS])


@pytest.mark.parametrize(
    ("sample_weight", "message"),
    [
        (np.ones(8), "one weight for each graph, not for each node"),
        ([np.ones(4)] * 2, "one weight for each graph"),
        ([1, -1], r"sample_weight\[1\] is -1"),
        ([np.nan, 1], r"sample_weight\[0\] is nan"),
        ([0, 0], "zero for every graph"),
    ],
)
def test_bad_sample_weights_are_refused(sample_weight, message):
    with pytest.raises(ValueError, match=message):
        StableM3NClassifier().fit([GOOD, GOOD], [LABELS] * 2, sample_weight)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.eye(4)}, r"X\[0\] has 4 features.*expecting 3"),
        ({"edge_features": None}, r"X\[0\] has no edge_features.*fitted with 2"),
        ({"edge_features": np.ones((3, 1))}, r"X\[0\] has 1 edge_features.*fitted with 2"),
        ({"observed": [None, None, 7, 0]}, r"X\[0\].observed\[2\] is 7.*\[0, 1, 2\]"),
        ({"observed": ["1", None, None, None]}, r"X\[0\].observed\[0\] is '1'"),
    ],
)
def test_a_graph_that_does_not_suit_the_model_is_refused(model, change, message):
    for method in (model.predict, model.predict_proba):
        with pytest.raises(ValueError, match=message):
            method([GOOD.replace(**change)])


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(ROWS, columns=list("abc"))
    model = CRFClassifier().fit([Graph(frame, EDGES)], [LABELS])
    with pytest.raises(ValueError, match=r"X\[0\] has the column 'c' where.*'a'"):
        model.predict([Graph(frame[list("cba")], EDGES)])


@pytest.mark.parametrize("kind", KINDS)
def test_features_that_would_overflow_are_refused(kind):
    X, y = random_data(0, "mixed")
    with pytest.raises(ValueError, match=r"overflow.*Scale the features"):
        kind().fit([graph.replace(features=1e200 * graph.features) for graph in X], y)


@pytest.mark.parametrize("forbidden_pairs", [None, [(0, 1)]])
def test_features_that_would_overflow_are_refused_at_prediction(forbidden_pairs):
    model = StableM3NClassifier(forbidden_pairs=forbidden_pairs).fit([np.eye(2)], [[0, 1]])
    with pytest.raises(ValueError, match=r"X\[1\].features contains 1e\+308 .* overflow"):
        model.predict([np.eye(2), np.full((3, 2), 1e308)])


def test_a_bare_tuple_is_not_taken_for_two_chains():
    model = StableM3NClassifier().fit([np.eye(2)], [[0, 1]])
    with pytest.raises(TypeError, match=r"pass \[X\]"):
        model.predict((np.eye(2), [(0, 1)]))


def test_a_masked_label_of_a_table_does_not_become_a_class():
    with pytest.raises(ValueError, match="masked entries"):
        StableM3NClassifier().fit(np.eye(3), np.ma.masked_less([0, 1, -1], 0))
