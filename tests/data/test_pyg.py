"""PyTorch Geometric's Data, which is read by its attributes."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skstruct import CRFClassifier, Graph

BOTH_WAYS = [[0, 1, 1, 2, 2], [1, 0, 2, 1, 2]]


@pytest.mark.parametrize(
    ("edge_index", "weights", "directed", "kept"),
    [
        (BOTH_WAYS, None, None, [0, 2, 4]),
        (BOTH_WAYS, [3, 3, 4, 4, 5], None, [0, 2, 4]),
        (BOTH_WAYS, [3, 3, 4, -4, 5], None, [0, 1, 2, 3, 4]),
        (BOTH_WAYS, [3, 3, 4, -4, 5], False, [0, 2, 3, 4]),
        (BOTH_WAYS, None, True, [0, 1, 2, 3, 4]),
        ([[0, 1, 2], [1, 0, 1]], None, None, [0, 1, 2]),
        ([[0, 1, 2], [1, 0, 1]], None, False, [0, 2]),
        ([[0, 1, 0, 1], [1, 0, 1, 0]], None, None, [0, 2]),
        (np.empty((2, 0), int), None, None, []),
    ],
)
def test_an_edge_that_is_listed_both_ways_is_kept_once(edge_index, weights, directed, kept):
    data = SimpleNamespace(x=np.eye(3), edge_index=edge_index, edge_weight=weights)
    graph = Graph.from_pyg(data, directed=directed)
    assert_array_equal(graph.edges, np.transpose(edge_index)[kept])
    assert_array_equal(graph.edge_features, weights and np.array(weights)[kept, None])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"node_types": ["paper"]}, TypeError, "to_homogeneous"),
        ({"x": np.eye(2)}, TypeError, "must be a Data"),
        ({"edge_index": None}, ValueError, "from_adjacency"),
        ({"edge_index": np.transpose(BOTH_WAYS)}, ValueError, r"shape \(2, n_edges\)"),
        ({"edge_index": BOTH_WAYS, "edge_attr": np.eye(2)}, ValueError, "edge_attr has 2 rows"),
    ],
)
def test_what_cannot_be_read_is_refused(fields, error, message):
    with pytest.raises(error, match=message):
        Graph.from_pyg(SimpleNamespace(**fields))


def test_real_tensors_of_any_kind_are_read():
    torch = pytest.importorskip("torch")
    pyg = pytest.importorskip("torch_geometric.data")
    edge_index, attributes = torch.tensor(BOTH_WAYS), torch.ones(5, 2, requires_grad=True)
    for x in (torch.eye(3, dtype=torch.bfloat16), torch.eye(3).to_sparse(), torch.eye(3).bool()):
        data = pyg.Data(x, edge_index, attributes, y=torch.tensor([0, 1, 0]))
        graph = Graph.from_pyg(data)
        assert_array_equal(graph.features @ np.eye(3), np.eye(3))
        assert_array_equal(graph.edge_features, np.ones((3, 2)))
        labels = np.ma.masked_array(data.y, ~torch.tensor([True, True, False]))
        assert CRFClassifier().fit([graph], [labels]).classes_.tolist() == [0, 1]
    assert Graph.from_pyg(pyg.Data(edge_index=edge_index, num_nodes=4)).features.shape == (4, 1)
    assert Graph.from_pyg(pyg.Batch.from_data_list([data, data])).n_edges == 6
    with pytest.raises(TypeError, match="to_homogeneous"):
        Graph.from_pyg(pyg.HeteroData())
    with pytest.raises(TypeError, match=r"Graph\.from_pyg"):
        CRFClassifier().fit([data], [data.y])
