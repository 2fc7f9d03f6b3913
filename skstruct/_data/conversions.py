"""Turn adjacency matrices and networkx graphs into a Graph's fields.

networkx is not imported: its graphs are used through their own methods.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from skstruct._utils.parameters import check_flag

Fields = dict[str, Any]


def real_array(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        array = array.astype(np.float64) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers ({error}).") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype.name} values, but must hold real numbers.")
    return array


def _read_adjacency(matrix: Any, n_nodes: int) -> Any:
    """Copy a matrix to float64 CSR, with sorted indices and no stored zeros."""
    rows, columns = (
        list(getattr(matrix, axis, ())) if hasattr(matrix, "loc") else []
        for axis in ("index", "columns")
    )
    if rows != columns and set(rows) == set(columns):
        raise ValueError("matrix names its rows and columns in different orders; sort them alike.")
    if not sp.issparse(matrix):
        matrix = real_array(matrix, "matrix")
    elif matrix.dtype.kind == "c":
        raise ValueError("matrix is complex, but must hold real numbers.")
    if matrix.shape != (n_nodes, n_nodes):
        raise ValueError(
            f"matrix has shape {matrix.shape}, but features has {n_nodes} rows, so it must be "
            f"{(n_nodes, n_nodes)}. For a list of edges, use Graph(features, edges)."
        )
    matrix = sp.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not (finite := np.isfinite(matrix.data)).all():
        entries, first = matrix.tocoo(), finite.argmin()
        raise ValueError(
            f"matrix[{entries.row[first]}, {entries.col[first]}] is {entries.data[first]}. "
            "Use 0 where there is no edge."
        )
    return matrix


def _is_symmetric(matrix: Any) -> bool:
    """Compare with the transpose, allowing for the rounding in a computed similarity."""
    mirror = matrix.T.tocsr()
    return (
        np.array_equal(matrix.indptr, mirror.indptr)
        and np.array_equal(matrix.indices, mirror.indices)
        and np.allclose(matrix.data, mirror.data, rtol=1e-6, atol=0)
    )


def adjacency_fields(n_nodes: int, matrix: Any, directed: bool | None, weighted: bool) -> Fields:
    check_flag("weighted", weighted)
    matrix = _read_adjacency(matrix, n_nodes)
    entries = matrix.tocoo()
    edges, weights = np.column_stack([entries.row, entries.col]).astype(np.int64), entries.data
    if _is_symmetric(matrix) if directed is None else not check_flag("directed", directed):
        keys = edges.min(axis=1) * n_nodes + edges.max(axis=1)
        pairs, pair_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
        edges = np.column_stack(np.divmod(pairs, n_nodes))
        weights = np.bincount(pair_of, weights) / counts
    return {"edges": edges, "edge_features": weights[:, None] if weighted else None}


def as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) or not np.iterable(names) else list(names)


def listing(names: Iterable[Any]) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:10] + ["..."] * (len(shown) > 10)) or "none"


def _attribute(items: Sequence[tuple[Any, dict]], name: Any, kind: str) -> list[Any]:
    for key, attributes in items:
        if name not in attributes:
            raise ValueError(
                f"The {kind} {key!r} has no attribute {name!r} (it has {listing(attributes)}). "
                f"Set it on every {kind}."
            )
    return [attributes[name] for _, attributes in items]


def _is_numeric(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_is_numeric, value))
    return sp.issparse(value) or np.asarray(value).dtype.kind in "biuf"


def _numeric_block(values: list[Any], keys: list[Any], name: Any, kind: str) -> Any:
    rows = [value.reshape(1, -1) if sp.issparse(value) else np.ravel(value) for value in values]
    for key, row in zip(keys, rows):
        if row.shape != rows[0].shape:
            raise ValueError(
                f"The attribute {name!r} has shape {row.shape} at {kind} {key!r}, but "
                f"{rows[0].shape} at {kind} {keys[0]!r}. Give it one shape throughout."
            )
    return sp.vstack(rows, format="csr") if sp.issparse(rows[0]) else np.array(rows, np.float64)


def _attribute_features(items: Sequence[tuple[Any, dict]], names: Any, kind: str) -> Any:
    """Put numeric attributes side by side; leave any others as items for a transformer."""
    listed = as_list(names)
    if not listed or not items:
        return np.ones((len(items), max(len(listed), 1)))
    columns = [_attribute(items, name, kind) for name in listed]
    if all(map(_is_numeric, columns)):
        keys = [key for key, _ in items]
        blocks = [_numeric_block(values, keys, name, kind) for values, name in zip(columns, listed)]
        if any(map(sp.issparse, blocks)):
            return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)
    if listed[0] is names:
        return columns[0]
    return [dict(zip(listed, values)) for values in zip(*columns)]


def networkx_fields(g: Any, features: Any, edge_features: Any, named: Fields) -> Fields:
    """``named`` has the attribute, or None, that each of the other fields is read from."""
    if not hasattr(g, "is_multigraph"):
        raise TypeError(f"g must be a networkx graph; got {type(g).__name__}.")
    named = {field: name for field, name in named.items() if name is not None}
    for field, name in named.items():
        if not np.isscalar(name):
            raise TypeError(
                f"{field} must be the name of a node attribute. To give the labels themselves, "
                f"use .replace({field}=labels) on the result."
            )
    nodes = list(g.nodes(data=True))
    if (
        "candidates" in named
        and nodes
        and not any(named["candidates"] in data for _, data in nodes)
    ):
        raise ValueError(
            f"No node has the attribute {named['candidates']!r}, which candidates names."
        )
    links = [((source, target), data) for source, target, data in g.edges(data=True)]
    if features is None:
        present = {name: None for _, data in nodes for name in data if name not in named.values()}
        if present and "features" not in present:
            raise ValueError(
                f"The nodes have the attributes {listing(present)}, any of which may be the "
                "label. Name the features with features=[...], or pass features=[] for none."
            )
        features = "features" if present else []
    number = {node: index for index, (node, _) in enumerate(nodes)}
    fields = {
        "features": _attribute_features(nodes, features, "node"),
        "edges": [(number[source], number[target]) for (source, target), _ in links],
    }
    if edge_features is not None:
        fields["edge_features"] = _attribute_features(links, edge_features, "edge")
    for field, name in named.items():
        fields[field] = np.fromiter((data.get(name) for _, data in nodes), object)
    return fields
