"""Make Markov networks, take parts of them, and score their labellings."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.network import Links, MarkovNetwork, link


def make_network(
    unary: np.ndarray, ends: np.ndarray, tables: np.ndarray, table_of: np.ndarray | None = None
) -> MarkovNetwork:
    """Make a network of ``unary`` (n, K), ``ends`` (m, 2) and ``tables`` (tables, K, K).

    ``table_of`` (m,) gives each edge's table. Without it, there must be one table in all or one for
    each edge.
    """
    if table_of is None:
        table_of = np.arange(len(ends), dtype=np.int32) * (len(tables) > 1)
    parts = zip((unary, ends, table_of, tables), (np.float64, np.int32, np.int32, np.float64))
    unary, ends, table_of, tables = (np.require(x, kind, ["C", "W", "A"]) for x, kind in parts)
    return MarkovNetwork(unary, ends, table_of, tables)


def make_links(network: MarkovNetwork) -> Links:
    """List each node's allowed labels, and its edges to other nodes that have a choice."""
    n_nodes = len(network.unary)
    slots = np.empty((2, 2 * len(network.ends)), np.int32)
    allowed = np.empty(network.unary.shape, np.int32)
    links = Links(np.empty(n_nodes, np.int32), allowed, np.zeros(n_nodes + 1, np.int64), *slots)
    link(network, links)
    return links


def induced(network: MarkovNetwork, nodes: np.ndarray, edges: np.ndarray) -> MarkovNetwork:
    """Return the network of some nodes and some edges among them.

    Both are 1-d arrays of indices, and the nodes must be in rising order.
    """
    ends = np.searchsorted(nodes, network.ends[edges])
    used, table_of = np.unique(network.table_of[edges], return_inverse=True)
    return make_network(network.unary[nodes], ends, network.tables[used], table_of)


def edges_among(network: MarkovNetwork, mask: np.ndarray) -> np.ndarray:
    """List the edges that have both their nodes in a mask of shape (n,)."""
    return np.flatnonzero(mask[network.ends[:, 0]] & mask[network.ends[:, 1]])


def conditioned(network: MarkovNetwork, labels: np.ndarray, free: np.ndarray) -> MarkovNetwork:
    """Return the network of the free nodes, given that the others keep their labels.

    ``labels`` and the mask ``free`` are (n,).
    """
    unary = network.unary.copy()
    for side, tables in enumerate([network.tables.transpose(0, 2, 1), network.tables]):
        own, other = network.ends[:, side], network.ends[:, 1 - side]
        border = np.flatnonzero(free[own] & ~free[other])
        np.add.at(unary, own[border], tables[network.table_of[border], labels[other[border]]])
    return induced(network._replace(unary=unary), np.flatnonzero(free), edges_among(network, free))


def terms(network: MarkovNetwork, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what each node, (n,), and each edge, (m,), adds to the score of ``labels``, (n,)."""
    source, target = labels[network.ends.T]
    return network.unary[np.arange(len(labels)), labels], network.tables[
        network.table_of, source, target
    ]


def score(network: MarkovNetwork, labels: np.ndarray) -> float:
    """Return the score of a labelling of shape (n,)."""
    return float(sum(map(np.sum, terms(network, labels))))


def best_distinct(
    network: MarkovNetwork, labellings: list[np.ndarray], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the k best of some (n,) labellings, best first and without repeats.

    The result is their labels, (k or fewer, n), and their scores, (k or fewer,).
    """
    rows = {row.astype(np.int32).tobytes(): row for row in labellings}.values()
    labels = np.array(list(rows), np.int32).reshape(-1, len(network.unary))
    scores = np.array([score(network, row) for row in labels])
    best = np.argsort(-scores, kind="stable")[:k]
    return labels[best], scores[best]
