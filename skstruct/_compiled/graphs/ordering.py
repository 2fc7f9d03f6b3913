"""Orders in which to visit nodes: leaves first, and by least degree."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.toolchain.jit import entry


class Forest(NamedTuple):
    """The components without cycles. Each tree is a run of positions, children before parents."""

    starts: np.ndarray  # tree t has positions starts[t] to starts[t + 1]; its root is the last
    node: np.ndarray
    parent: np.ndarray  # the parent's position, counted from the start of the tree
    edge: np.ndarray  # the edge to the parent
    is_source: np.ndarray  # whether that edge runs from this node to the parent


class Subgraphs(NamedTuple):
    """Some nodes and edges of each graph, listed graph by graph."""

    node_starts: np.ndarray
    nodes: np.ndarray
    edge_starts: np.ndarray
    edges: np.ndarray
    ends: np.ndarray  # (m, 2): the nodes of every edge of the batch


@entry
def peel_leaves(ends: np.ndarray, work: np.ndarray) -> int:
    """Remove leaves until only cycles remain, and return how many nodes went.

    The rows of ``work`` start at 0 and become: degree (scratch), the edge to the parent, the
    parent, the nodes in order of removal, and the root of each node's tree (−1 if it has cycles).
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
def peel_cores(
    starts: np.ndarray, neighbours: np.ndarray, degree: np.ndarray, order: np.ndarray
) -> None:
    """List the nodes of positive degree by least degree; ``degree`` becomes the core number."""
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
