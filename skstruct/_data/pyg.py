"""Turn PyTorch Geometric's Data into a Graph's fields, without importing torch."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._data.conversions import Fields, real_array
from skstruct._utils.parameters import check_flag


def _from_tensor(tensor: Any) -> Any:
    """Return a tensor's values as an array, or as a CSR matrix if it is sparse."""
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point():
        tensor = tensor.double()  # numpy lacks some of the narrow types
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), entries.indices().numpy()), tuple(tensor.shape))


def _attribute(data: Any, name: str) -> Any:
    """Read an attribute as a matrix, in which a vector is a column; or return None."""
    values = getattr(data, name, None)
    if values is None:
        return None
    values = _from_tensor(values) if hasattr(values, "detach") else values
    values = values if sp.issparse(values) else real_array(values, f"data.{name}")
    if values.ndim not in (1, 2):
        raise ValueError(f"data.{name} has shape {values.shape}, but must have one or two axes.")
    return values if values.ndim == 2 else values[:, None]


def _edge_features(data: Any, n_edges: int) -> np.ndarray:
    """Put ``edge_attr`` and ``edge_weight`` side by side, in a matrix that may have no columns."""
    blocks = [np.empty((n_edges, 0))]
    for name in ("edge_attr", "edge_weight"):
        if (block := _attribute(data, name)) is None:
            continue
        if block.shape[0] != n_edges:
            raise ValueError(
                f"data.{name} has {block.shape[0]} rows, but data.edge_index has {n_edges} edges. "
                "Give one row for each edge."
            )
        blocks.append(block.toarray() if sp.issparse(block) else block)
    return np.hstack(blocks)


def _copies(edges: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each edge, count those with its two nodes and its features: upwards, and downwards."""
    rows = np.hstack([np.sort(edges, axis=1), features])
    kind = np.unique(rows, axis=0, return_inverse=True)[1].reshape(-1)
    upwards = np.bincount(kind, edges[:, 0] < edges[:, 1])
    downwards = np.bincount(kind, edges[:, 0] > edges[:, 1])
    return upwards[kind], downwards[kind]


def _once_each(edges: np.ndarray, features: np.ndarray, is_asked: bool) -> np.ndarray:
    """Mask the edges to keep, so that none is listed in both directions.

    Unless that is asked for, a graph with an edge that has no reverse is left whole.
    """
    upwards, downwards = _copies(edges, features)
    if not is_asked and (upwards != downwards).any():
        return np.ones(len(edges), bool)
    return np.where(upwards >= downwards, edges[:, 0] <= edges[:, 1], edges[:, 0] > edges[:, 1])


def pyg_fields(data: Any, directed: bool | None) -> Fields:
    """Return the fields of ``Graph.from_pyg``, given its arguments."""
    if hasattr(data, "node_types"):
        raise TypeError("data has several types of node or edge: pass data.to_homogeneous().")
    if not hasattr(data, "edge_index"):
        raise TypeError(f"data must be a Data of PyTorch Geometric; got {type(data).__name__}.")
    edge_index = _attribute(data, "edge_index")
    if edge_index is None or edge_index.shape[0] != 2 or edge_index.dtype.kind not in "iu":
        raise ValueError(
            "data.edge_index must hold integers, in the shape (2, n_edges). For a matrix such as "
            "adj_t, use Graph.from_adjacency."
        )
    features = _attribute(data, "x")
    edges = edge_index.T
    edge_features = _edge_features(data, len(edges))
    if len(edges) and (directed is None or not check_flag("directed", directed)):
        keep = _once_each(edges, edge_features, is_asked=directed is not None)
        edges, edge_features = edges[keep], edge_features[keep]
    return {
        "features": np.ones((data.num_nodes, 1)) if features is None else features,
        "edges": edges,
        "edge_features": edge_features if edge_features.shape[1] else None,
    }
