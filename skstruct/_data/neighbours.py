"""Which nodes are linked, whatever the edges' directions and however often they are listed.

A *relation* is one kind of link. Each edge feature is one, with its values for weights, and its
negative values are another. Graphs without edge features have a single relation.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import Batch
from skstruct._data.samples import locate
from skstruct._utils.warn import warn

MOST_RELATIONS = 32  # beyond that, the rarest share the last


def adjacency(edges: np.ndarray, n_nodes: int, weights: np.ndarray | None = None) -> sp.csr_array:
    """Return a symmetric matrix of ones, for (m, 2) edges without self-loops.

    Given (m,) positive weights, it holds the greatest weight of the edges between two nodes.
    """
    both = np.concatenate([edges, edges[:, ::-1]]).astype(np.int32)
    shape = (n_nodes, n_nodes)
    if weights is None:
        matrix = sp.csr_array((np.ones(len(both)), (both[:, 0], both[:, 1])), shape)
        matrix.data[:] = 1.0
        return matrix
    weights = np.tile(weights, 2)
    heaviest_first = np.argsort(-weights, kind="stable")
    pairs = both[heaviest_first].astype(np.int64) @ [n_nodes, 1]
    kept = heaviest_first[np.unique(pairs, return_index=True)[1]]
    return sp.csr_array((weights[kept], (both[kept, 0], both[kept, 1])), shape)


def count_neighbours(matrix: sp.csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def averaging(links: sp.csr_array) -> sp.csr_array:
    """Return the matrix that takes the weighted mean over each node's neighbours, or 0 for none."""
    totals = links.sum(axis=1).repeat(count_neighbours(links))
    return sp.csr_array((links.data / totals, links.indices, links.indptr), links.shape)


def _entries(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edge, the part and the size of every edge feature that is not 0.

    The positive values of column j are part 2j, and the negative ones part 2j + 1.
    """
    edges, columns, values = sp.find(sp.coo_array(batch.edge_features))
    return edges, 2 * columns + (values < 0), np.abs(values)


def find_relations(batch: Batch) -> np.ndarray:
    """Return the relation of each of the 2p parts of the edge features, or −1 if it is absent."""
    if batch.edge_features is None:
        return np.empty(0, np.int64)
    counts = np.bincount(_entries(batch)[1], minlength=2 * batch.n_tables)
    relations = np.where(counts > 0, MOST_RELATIONS - 1, -1)
    n_parts = np.count_nonzero(counts)
    n_apart = n_parts if n_parts <= MOST_RELATIONS else MOST_RELATIONS - 1
    commonest = np.argsort(-counts, kind="stable")[:n_apart]
    relations[np.sort(commonest)] = np.arange(n_apart)
    return relations


def count_relations(relations: np.ndarray) -> int:
    return int(relations.max(initial=0)) + 1


def links_by_relation(batch: Batch, relations: np.ndarray) -> list[sp.csr_array]:
    """Return each relation's (n, n) adjacency matrix, given what ``find_relations`` found."""
    if batch.edge_features is None or not (len(relations) and len(batch.edges)):
        return [adjacency(batch.edges, batch.n_nodes)] * count_relations(relations)
    edges, parts, weights = _entries(batch)
    relation = relations[parts]
    for at in np.flatnonzero(relation < 0)[:1]:
        column, is_negative = divmod(int(parts[at]), 2)
        warn(
            f"X[{batch.first + locate(batch.edge_starts, edges[at])[0]}].edge_features has a "
            f"{'negative' if is_negative else 'positive'} value in column {column}, which had none "
            "in fit. That kind of link is left out of the means over neighbours."
        )
    return [
        adjacency(batch.edges[edges[is_in]], batch.n_nodes, weights[is_in])
        for is_in in (relation == number for number in range(count_relations(relations)))
    ]
