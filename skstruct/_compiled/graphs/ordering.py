"""Orders in which to visit nodes: leaves first, and by least degree."""

from __future__ import annotations

from typing import NamedTuple

from skstruct._compiled.toolchain.arrays import Flags1D, Ints1D, Ints2D, Longs1D
from skstruct._compiled.toolchain.decorators import entry


class Forest(NamedTuple):
    """The components without cycles, as a list of positions.

    Each tree has consecutive positions, with children before their parents. Its root comes last,
    and is its own parent.
    """

    starts: Longs1D  # (trees + 1,): tree t has the positions from starts[t] to starts[t + 1]
    node: Ints1D  # (positions,)
    parent: Ints1D  # (positions,): the parent's position, counted from the start of the tree
    edge: Ints1D  # (positions,): the edge to the parent
    is_source: Flags1D  # (positions,): whether that edge runs from this node to the parent


class Subgraphs(NamedTuple):
    """Some nodes and edges of each graph, listed graph by graph."""

    node_starts: Longs1D  # (graphs + 1,): where each graph's part of ``nodes`` starts
    nodes: Ints1D  # (listed nodes,)
    edge_starts: Longs1D  # (graphs + 1,): where each graph's part of ``edges`` starts
    edges: Ints1D  # (listed edges,)
    ends: Ints2D  # (m, 2): the nodes of every edge of the batch


@entry
def peel_leaves(ends: Ints2D, work: Ints2D) -> int:
    """Remove leaves until only cycles remain, and return how many nodes were removed.

    ``ends`` is (m, 2). ``work`` is (5, n) and starts at 0. Its rows become: the degree (scratch),
    the edge to the parent, the parent, the nodes in order of removal, and the root of each node's
    tree (−1 if its component has cycles).
    """
    degree, link, parent, order, root = work[0], work[1], work[2], work[3], work[4]
    # The XOR of a leaf's edges is its one edge, so no adjacency lists are needed.
    for edge in range(len(ends)):
        for side in range(2):
            node = ends[edge, side]
            degree[node] += 1
            link[node] ^= edge
            parent[node] ^= ends[edge, 1 - side]
    count = 0
    for start in range(len(degree)):
        root[start] = -1
        node = start
        while 0 <= degree[node] <= 1:
            order[count] = node
            count += 1
            if degree[node] == 0:
                parent[node] = node
            else:
                above = parent[node]
                degree[above] -= 1
                link[above] ^= link[node]
                parent[above] ^= node
            degree[node] = -1
            node = parent[node]
    for node in order[:count][::-1]:
        root[node] = node if parent[node] == node else root[parent[node]]
    return count


@entry
def peel_cores(starts: Longs1D, neighbours: Ints1D, degree: Longs1D, order: Ints1D) -> None:
    """List the nodes that have edges, by peeling off those of least degree.

    ``starts`` (n + 1,) and ``neighbours`` (2m,) are the adjacency lists. ``degree`` (n,) becomes
    each node's core number. The list goes to ``order``, which has exactly one entry for each such
    node.
    """
    level = head = tail = 0
    while tail < len(order):
        below, level = level, len(neighbours)
        for node in range(len(degree)):
            if below < degree[node] < level:
                level = degree[node]
        for node in range(len(degree)):
            if degree[node] == level:
                order[tail] = node
                tail += 1
        while head < tail:
            for other in neighbours[starts[order[head]] : starts[order[head] + 1]]:
                if degree[other] > level:
                    degree[other] -= 1
                    if degree[other] == level:
                        order[tail] = other
                        tail += 1
            head += 1
