"""Cliques as more tables in the buckets of elimination.

A network links every two nodes of a clique, if only by a table of zeros. So the message of the
clique's earliest undecided node covers all its other undecided ones, and the clique goes in that
node's bucket. That bucket must not be split.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.buckets import Buckets, scope, whole_lanes
from skstruct._compiled.exact.network import Cliques, Links, clique_entry, cliques_at, stride_of
from skstruct._compiled.graphs.factors import add_mass
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.toolchain.decorators import inline, routine


@inline
def _is_in_bucket(cliques: Cliques, links: Links, buckets: Buckets, clique: int, node: int) -> bool:
    """A clique whose nodes are all decided goes to the first of them."""
    keeper = cliques.nodes[clique, 0]
    for other in cliques.nodes[clique]:
        if links.n_allowed[other] == 1:
            continue
        if links.n_allowed[node] == 1:
            return False
        if links.n_allowed[keeper] == 1 or buckets.position[other] < buckets.position[keeper]:
            keeper = other
    return keeper == node


@inline
def _decided_place(cliques: Cliques, links: Links, clique: int, node: int) -> int:
    """Return how far into a clique's table the labels of its other, decided nodes lead."""
    place = 0
    for member, other in enumerate(cliques.nodes[clique]):
        if other != node and links.n_allowed[other] == 1:
            place += cliques.strides[member] * links.allowed[other, 0]
    return place


@routine
def _index(
    cliques: Cliques, links: Links, nodes: np.ndarray, at: int, buckets: Buckets, clique: int
) -> None:
    """For each entry of a row of a bucket's joint table, find its place in a clique's table."""
    index = buckets.places
    index[0] = _decided_place(cliques, links, clique, nodes[at])
    length = 1
    for position in scope(buckets, at)[::-1]:
        other = nodes[position]
        stride = stride_of(cliques, clique, other)
        for b in range(links.n_allowed[other] - 1, -1, -1):
            for r in range(length):
                index[b * length + r] = index[r] + stride * links.allowed[other, b]
        length *= links.n_allowed[other]


@routine
def add_cliques(
    cliques: Cliques, links: Links, nodes: np.ndarray, at: int, buckets: Buckets, table: np.ndarray
) -> None:
    """Add the cliques in the bucket at a position to its joint table."""
    node, size = nodes[at], buckets.size[at]
    for clique in cliques_at(cliques, node):
        if _is_in_bucket(cliques, links, buckets, clique, node):
            _index(cliques, links, nodes, at, buckets, clique)
            for a in range(links.n_allowed[node]):
                row = table[a * whole_lanes(size) :]
                own = stride_of(cliques, clique, node) * links.allowed[node, a]
                for r in range(size):
                    row[r] += clique_entry(cliques, clique, own + buckets.places[r])


@routine
def add_clique_marginals(
    cliques: Cliques,
    links: Links,
    nodes: np.ndarray,
    at: int,
    buckets: Buckets,
    table: np.ndarray,
    sink: Sink,
) -> None:
    """Give a sink for cliques those in a bucket, from the marginal of its joint table."""
    node, size = nodes[at], buckets.size[at]
    for clique in cliques_at(cliques, node):
        if _is_in_bucket(cliques, links, buckets, clique, node):
            _index(cliques, links, nodes, at, buckets, clique)
            for a in range(links.n_allowed[node]):
                row = table[a * whole_lanes(size) :]
                own = stride_of(cliques, clique, node) * links.allowed[node, a]
                for r in range(size):
                    add_mass(sink, clique, own + buckets.places[r], sink.weight[node] * row[r])


@routine
def add_clique_scores(
    cliques: Cliques, links: Links, node: int, buckets: Buckets, labels: np.ndarray, out: np.ndarray
) -> None:
    """Add the cliques in a node's bucket to the scores of its allowed labels.

    ``labels`` (positions,) has those of the later nodes.
    """
    for clique in cliques_at(cliques, node):
        if _is_in_bucket(cliques, links, buckets, clique, node):
            place = _decided_place(cliques, links, clique, node)
            for member, other in enumerate(cliques.nodes[clique]):
                if other != node and links.n_allowed[other] > 1:
                    place += cliques.strides[member] * labels[buckets.position[other]]
            stride = stride_of(cliques, clique, node)
            for a in range(links.n_allowed[node]):
                out[a] += clique_entry(cliques, clique, place + stride * links.allowed[node, a])
