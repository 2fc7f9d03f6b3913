"""Check the cliques of many graphs, and stack them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skstruct._data.features import CLIQUES, column_names, stack_factor_features
from skstruct._data.samples import locate, starts_of
from skstruct._utils.types import Matrix
from skstruct.graph import Graph


class Cliques(NamedTuple):
    """The cliques of a batch, which all have r nodes. There may be none."""

    nodes: np.ndarray  # (n_cliques, r) int32 in the batch's numbering
    starts: np.ndarray  # graph g has cliques starts[g] to starts[g + 1]
    features: Matrix | None = None  # (n_cliques, p); None for the constant 1
    feature_names: np.ndarray | None = None

    def among(self, keep: np.ndarray) -> Cliques:
        """Keep the cliques whose nodes are all in a mask, and number those nodes anew."""
        kept = keep[self.nodes].all(axis=1)
        return self._replace(
            nodes=starts_of(keep)[self.nodes[kept]].astype(np.int32),
            starts=starts_of(kept)[self.starts],
            features=None if self.features is None else self.features[kept],
        )


def _as_integers(cliques: Any, place: str) -> np.ndarray:
    """Return one graph's cliques as an (n_cliques, r) array, or (0, 0) if it has none."""
    if np.ma.is_masked(cliques):
        raise ValueError(f"{place} has masked entries; drop those cliques.")
    try:
        nodes = np.asarray(() if cliques is None else cliques)
        if nodes.dtype.kind == "O":
            nodes = nodes.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{place} must be an (n_cliques, r) array of node numbers, so all cliques need the "
            f"same number of nodes, in a fixed order ({error})."
        ) from error
    if nodes.shape[:1] == (0,) and (nodes.ndim != 2 or nodes.shape[1] < 3):
        return np.empty((0, 0), np.int64)
    if nodes.ndim != 2 or nodes.shape[1] < 3:
        raise ValueError(
            f"{place} has shape {nodes.shape}, but must have a row of 3 or more nodes for each "
            "clique. Pairs of nodes belong in edges."
        )
    if nodes.dtype.kind not in "iuf" and nodes.size:
        raise ValueError(
            f"{place} holds {nodes.dtype.name} values, but must hold integer node numbers."
        )
    if nodes.dtype.kind == "f":
        for clique, member in np.argwhere((nodes != np.floor(nodes)) | (abs(nodes) > 2**53))[:1]:
            raise ValueError(
                f"{place}[{clique}] holds {nodes[clique, member]}, which is not a node's number."
            )
    return nodes.astype(np.int64, copy=False)


def _common_size(parts: list[np.ndarray], first: int) -> int:
    """Return r, or 0 if no graph says what it is."""
    sizes = {part.shape[1]: index for index, part in enumerate(parts) if len(part)}
    if len(sizes) > 1:
        (size, index), (other_size, other) = list(sizes.items())[:2]
        raise ValueError(
            f"X[{first + index}].cliques have {size} nodes each, but X[{first + other}].cliques "
            f"have {other_size}. All the cliques of a model need the same number of nodes."
        )
    return max(sizes or [part.shape[1] for part in parts])


def _check_members(nodes: np.ndarray, starts: np.ndarray, sizes: np.ndarray, first: int) -> None:
    """Refuse a node that is not in its graph, or is twice in a clique. ``sizes`` counts nodes."""
    is_outside = (nodes < 0) | (nodes >= np.repeat(sizes, np.diff(starts))[:, None])
    ordered = np.sort(nodes, axis=1)
    is_repeated = ordered[:, 1:] == ordered[:, :-1]
    for at in np.flatnonzero(is_outside.any(axis=1) | is_repeated.any(axis=1))[:1]:
        graph, clique = locate(starts, at)
        place = f"X[{first + graph}].cliques[{clique}] is {nodes[at].tolist()}"
        if is_outside[at].any():
            span = f" (0 to {sizes[graph] - 1})" if sizes[graph] else ""
            raise ValueError(
                f"{place}, and so refers to node {nodes[at][is_outside[at]][0]}, but the graph has "
                f"{sizes[graph]} nodes{span}."
            )
        raise ValueError(
            f"{place}, and so repeats node {ordered[at, 1:][is_repeated[at]][0]}. A clique's nodes "
            "must all differ."
        )


def stack_cliques(graphs: list[Graph], node_starts: np.ndarray, first: int) -> Cliques | None:
    """Check and flatten the cliques of some graphs, from place ``first`` in X; None for none."""
    if all(graph.cliques is None and graph.clique_features is None for graph in graphs):
        return None
    parts = [_as_integers(g.cliques, f"X[{first + i}].cliques") for i, g in enumerate(graphs)]
    starts = starts_of(list(map(len, parts)))
    field = CLIQUES._replace(first=first)
    feature_parts = [graph.clique_features for graph in graphs]
    features = stack_factor_features(feature_parts, starts, field)
    size = _common_size(parts, first)
    if size == 0:
        return None
    nodes = np.concatenate([part.reshape(-1, size) for part in parts])
    _check_members(nodes, starts, np.diff(node_starts), first)
    nodes += np.repeat(node_starts[:-1], np.diff(starts))[:, None]
    names = column_names(feature_parts, field)
    return Cliques(nodes.astype(np.int32, order="C"), starts, features, names)
