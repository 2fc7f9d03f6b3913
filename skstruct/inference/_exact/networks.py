"""Make networks, and take parts of them."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.network import Links, MarkovNetwork, link


def make_network(
    unary: np.ndarray, ends: np.ndarray, tables: np.ndarray, table_of: np.ndarray | None = None
) -> MarkovNetwork:
    """Without ``table_of``, there is one table in all or one for each edge."""
    if table_of is None:
        table_of = np.arange(len(ends), dtype=np.int32) * (len(tables) > 1)
    parts = zip((unary, ends, table_of, tables), (np.float64, np.int32, np.int32, np.float64))
    return MarkovNetwork(*(np.require(part, kind, ["C", "W", "A"]) for part, kind in parts))


def make_links(network: MarkovNetwork) -> Links:
    n_nodes = len(network.unary)
    slots = np.empty((2, 2 * len(network.ends)), np.int32)
    allowed = np.empty(network.unary.shape, np.int32)
    links = Links(np.empty(n_nodes, np.int32), allowed, np.zeros(n_nodes + 1, np.int64), *slots)
    link(network, links)
    return links


def induced(network: MarkovNetwork, nodes: np.ndarray, edges: np.ndarray) -> MarkovNetwork:
    """The network of some rising nodes, and of some edges among them."""
    ends = np.searchsorted(nodes, network.ends[edges])
    used, table_of = np.unique(network.table_of[edges], return_inverse=True)
    return make_network(network.unary[nodes], ends, network.tables[used], table_of)


def edges_among(network: MarkovNetwork, mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask[network.ends[:, 0]] & mask[network.ends[:, 1]])


def conditioned(network: MarkovNetwork, labels: np.ndarray, free: np.ndarray) -> MarkovNetwork:
    """The network of the free nodes, when the others are held to their labels."""
    unary = network.unary.copy()
    for side, tables in enumerate([network.tables.transpose(0, 2, 1), network.tables]):
        own, other = network.ends[:, side], network.ends[:, 1 - side]
        border = np.flatnonzero(free[own] & ~free[other])
        np.add.at(unary, own[border], tables[network.table_of[border], labels[other[border]]])
    return induced(network._replace(unary=unary), np.flatnonzero(free), edges_among(network, free))


def terms(network: MarkovNetwork, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each node and each edge adds to a labelling's score."""
    source, target = labels[network.ends.T]
    return network.unary[np.arange(len(labels)), labels], network.tables[
        network.table_of, source, target
    ]


def score(network: MarkovNetwork, labels: np.ndarray) -> float:
    return float(sum(map(np.sum, terms(network, labels))))


def best_distinct(
    network: MarkovNetwork, labellings: list[np.ndarray], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k best of some labellings, best first, and their scores."""
    rows = {row.astype(np.int32).tobytes(): row for row in labellings}.values()
    labels = np.array(list(rows), np.int32).reshape(-1, len(network.unary))
    scores = np.array([score(network, row) for row in labels])
    best = np.argsort(-scores, kind="stable")[:k]
    return labels[best], scores[best]
