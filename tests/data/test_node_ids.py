"""from_pandas never joins links to row numbers in silence when a column could be the ids."""

import pandas as pd
import polars as pl
import pytest

from skstruct import Graph

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame]),
]


def tables(Frame, heading, ids):
    nodes = Frame({"size": [5.0, 6.0, 7.0], heading: ids})
    return nodes, Frame({"source": [ids[0]], "target": [ids[1]]})


@pytest.mark.parametrize("heading", ["id", "ID", "Id", " id"])
@pytest.mark.parametrize("ids", [[2, 0, 1], [1, 2, 3], [0, 1, 2], ["b", "a", "c"]])
def test_a_column_headed_id_holds_the_ids(Frame, heading, ids):
    graph = Graph.from_pandas(*tables(Frame, heading, ids))
    assert (graph.edges.tolist(), list(graph.features.columns)) == ([[0, 1]], ["size"])
    graph = Graph.from_pandas(*tables(Frame, heading, ids), features=[heading])
    assert graph.edges.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("heading", "ids"),
    [
        ("paper", [2, 0, 1]),
        ("node_id", [1, 2, 3]),
        ("nodeId", [0, 1, 2]),
        ("Unnamed: 0", [0, 1, 2]),
    ],
)
def test_another_column_that_fits_the_links_gets_a_warning(Frame, heading, ids):
    with pytest.warns(UserWarning, match=f"node_id='{heading}'"):
        Graph.from_pandas(*tables(Frame, heading, ids))
    assert Graph.from_pandas(*tables(Frame, heading, ids), node_id=heading).edges.tolist() == [
        [0, 1]
    ]
    as_feature = Graph.from_pandas(*tables(Frame, heading, ids), features=heading)
    assert as_feature.edges.tolist() == [ids[:2]]


def test_the_error_names_the_column_that_the_links_fit(Frame):
    with pytest.raises(ValueError, match="node_id='name'"):
        Graph.from_pandas(*tables(Frame, "name", ["b", "a", "c"]))


def test_row_numbers_serve_where_no_column_fits(Frame):
    columns = {"ID": ["x", "y", "z"], "place": [0, 1, 2], "count": [1, 0, 1], "x": [1.0, 0.0, 2.0]}
    graph = Graph.from_pandas(Frame(columns), Frame({"source": [1], "target": [0]}))
    assert (graph.edges.tolist(), list(graph.features.columns)) == ([[1, 0]], list(columns))


def test_two_columns_headed_id_are_refused(Frame):
    with pytest.raises(ValueError, match=r"'ID', 'Id'.*node_id="):
        Graph.from_pandas(Frame({"ID": [0], "Id": [0]}), Frame({"source": [0], "target": [0]}))
