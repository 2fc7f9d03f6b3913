"""Markov networks with explicit potentials, and their graphs without the decided nodes.

A node is *decided* if it has only one allowed label. A *link* is an edge between two nodes that are
not. To *fold* a network is to add the tables of its other edges to the unaries.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from skstruct._compiled.algebra.rows import NO_INDICES, read_entry
from skstruct._compiled.graphs.factors import entry_cost
from skstruct._compiled.graphs.potentials import CliquePotentials
from skstruct._compiled.toolchain.arrays import (
    Flags1D,
    Floats1D,
    Floats2D,
    Floats3D,
    Ints1D,
    Ints2D,
    Longs1D,
)
from skstruct._compiled.toolchain.decorators import entry, inline, view

# numba compiles a routine anew for each width of integer that it is given, and for each literal.
widened = cast(Callable[[object], int], np.int64)


class Cliques(NamedTuple):
    """Cliques of r nodes with their potentials, and those at each node. By default, none."""

    nodes: Ints2D = np.empty((0, 0), np.int32)  # (cliques, r)
    strides: Longs1D = np.empty(0, np.int64)  # (r,): of each node's label, in a table
    starts: Longs1D = np.empty(0, np.int64)  # (n + 1,): where each node's part of ``at`` starts
    at: Ints1D = NO_INDICES  # (cliques · r,)
    potentials: CliquePotentials = CliquePotentials()


class MarkovNetwork(NamedTuple):
    """Potentials without padding, in which −∞ forbids a label or a pair."""

    unary: Floats2D  # (n, K)
    ends: Ints2D  # (m, 2)
    table_of: Ints1D  # (m,): each edge's place among the tables
    tables: Floats3D  # (tables, K, K)
    cliques: Cliques = Cliques()  # every two nodes of one must be joined by an edge


class Links(NamedTuple):
    """Each node's allowed labels, and its links as adjacency lists, with a slot for each end."""

    n_allowed: Ints1D  # (n,)
    allowed: Ints2D  # (n, K), each row starting with its allowed labels
    starts: Longs1D  # (n + 1,): node i has the slots from starts[i] to starts[i + 1]
    arc: Ints1D  # (2m,): twice the slot's edge, plus 1 if the node is the target
    other: Ints1D  # (2m,): the node at the slot's other end


class Subproblems(NamedTuple):
    """Sets of nodes that no link joins, each of which is solved as a whole."""

    starts: Longs1D  # (subproblems + 1,): where each one's part of ``nodes`` starts
    nodes: Ints1D  # (their nodes,): rising within each, until put in order of elimination


class Found(NamedTuple):
    """The k best labellings so far of each subproblem, in any order."""

    labels: Ints2D  # (k, n)
    scores: Floats2D  # (subproblems, k); those not found come last, as −∞
    upper: Floats1D  # (subproblems,): a bound on the best score
    proved: Flags1D  # (subproblems,): whether no other labelling beats any of these


@view
def nodes_of(subproblems: Subproblems, index: int) -> np.ndarray:
    return subproblems.nodes[subproblems.starts[index] : subproblems.starts[index + 1]]


@inline
def pair(network: MarkovNetwork, arc: int, own: int, other: int) -> float:
    """Return an edge's potential for two labels, of which ``own`` is at the arc's node."""
    table = network.table_of[arc >> 1]
    return network.tables[table, other, own] if arc & 1 else network.tables[table, own, other]


@view
def cliques_at(cliques: Cliques, node: int) -> np.ndarray:
    """List the cliques that hold a node. The network must have some."""
    return cliques.at[cliques.starts[node] : cliques.starts[node + 1]]


@inline
def stride_of(cliques: Cliques, clique: int, node: int) -> int:
    """Return the stride of a node's label in a clique's table; 0 if it is not in the clique."""
    for member, other in enumerate(cliques.nodes[clique]):
        if other == node:
            return cliques.strides[member]
    return 0


@inline
def clique_entry(cliques: Cliques, clique: int, at: int) -> float:
    rows, table, costs = cliques.potentials
    return read_entry(rows, table, clique, at) + entry_cost(costs, clique, at)


@inline
def _score_cliques(cliques: Cliques, links: Links, node: int, labels: np.ndarray) -> float:
    """Add up the cliques in which a node is the last undecided one, or else the first of all."""
    score = 0.0
    for clique in cliques_at(cliques, node):
        keeper = cliques.nodes[clique, 0]
        place = 0
        for member, other in enumerate(cliques.nodes[clique]):
            keeper = other if links.n_allowed[other] > 1 else keeper
            place += cliques.strides[member] * labels[other]
        if keeper == node:
            score += clique_entry(cliques, clique, place)
    return score


@entry
def link(network: MarkovNetwork, links: Links) -> None:
    """Fill in a network's links, whose ``starts`` must be 0.

    A node that has no allowed label is given the first.
    """
    n_nodes = len(network.unary)
    starts, n_allowed = links.starts, links.n_allowed
    for node in range(n_nodes):
        count = links.allowed[node, 0] = 0
        for label in range(network.unary.shape[1]):
            if network.unary[node, label] > -np.inf:
                links.allowed[node, count] = label
                count += 1
        n_allowed[node] = max(count, 1)
    for edge in range(len(network.ends)):
        source, target = network.ends[edge, 0], network.ends[edge, 1]
        if n_allowed[source] > 1 and n_allowed[target] > 1:
            starts[source] += 1
            starts[target] += 1
    for node in range(n_nodes):
        starts[node + 1] += starts[node]
    for arc in range(2 * len(network.ends) - 1, -1, -1):
        node, other = network.ends[arc >> 1, arc & 1], network.ends[arc >> 1, 1 - (arc & 1)]
        if n_allowed[node] > 1 and n_allowed[other] > 1:
            starts[node] -= 1
            links.arc[starts[node]], links.other[starts[node]] = arc, other


@entry
def fold_decided(network: MarkovNetwork, links: Links) -> None:
    """Add the table of each edge that is no link to the unary of one of its nodes."""
    for edge in range(len(network.ends)):
        side = int(links.n_allowed[network.ends[edge, 0]] == 1)
        node, other = network.ends[edge, side], network.ends[edge, 1 - side]
        if links.n_allowed[other] == 1:
            for label in range(network.unary.shape[1]):
                seen = links.allowed[other, 0]
                network.unary[node, label] += pair(network, 2 * edge + side, label, seen)


@inline
def _root(leader: np.ndarray, node: int) -> int:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


@entry
def group_components(links: Links, nodes: Ints1D, subproblems: Subproblems, leader: Ints1D) -> int:
    """Make a subproblem of each component among some nodes, and return how many there are.

    ``nodes`` is a 1-d array in rising order. ``subproblems.starts`` must be 0, with one entry more
    than that. ``leader`` is scratch of shape (n,).
    """
    for node in nodes:
        leader[node] = node
        for other in links.other[links.starts[node] : links.starts[node + 1]]:
            if other < node:
                one, two = _root(leader, node), _root(leader, other)
                leader[max(one, two)] = min(one, two)
    count = 0
    for node in nodes:  # a leader comes before those that follow it, and so is numbered first
        is_first = leader[node] == node
        leader[node] = count if is_first else leader[leader[node]]
        count += is_first
        subproblems.starts[leader[node]] += 1
    for index in range(count):
        subproblems.starts[index + 1] += subproblems.starts[index]
    for node in nodes[::-1]:
        subproblems.starts[leader[node]] -= 1
        subproblems.nodes[subproblems.starts[leader[node]]] = node
    return count


@entry
def score_subproblems(
    network: MarkovNetwork,
    links: Links,
    subproblems: Subproblems,
    labels: Ints2D,
    out: Floats2D,
) -> None:
    """Score the (k, n) ``labels`` on a folded network, into ``out``, of shape (subproblems, k)."""
    for k, row in enumerate(labels):
        for index in range(len(out)):
            score = 0.0
            for node in nodes_of(subproblems, index):
                own = network.unary[node, row[node]]
                for slot in range(links.starts[node], links.starts[node + 1]):
                    if not links.arc[slot] & 1:
                        own += pair(network, links.arc[slot], row[node], row[links.other[slot]])
                if len(network.cliques.nodes):
                    own += _score_cliques(network.cliques, links, node, row)
                score += own
            out[index, k] = score
