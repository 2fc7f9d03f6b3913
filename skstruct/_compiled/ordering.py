"""Orders in which to visit nodes: leaves first, by least degree, and at random."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.jit import inline, kernel

_RUN = 64  # neighbouring items that a shuffle keeps together, for the cache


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


@kernel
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


@kernel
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


@inline
def _draw(state: np.ndarray, count: int) -> int:
    """A random integer below ``count``, from the top of a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def shuffle(order: np.ndarray, runs: np.ndarray, state: np.ndarray) -> None:
    """Fill ``order`` with a permutation: runs of neighbours in random order, each shuffled."""
    for i in range(len(runs)):
        j = _draw(state, i + 1)
        runs[i] = runs[j]
        runs[j] = i
    start = 0
    for run in runs:
        first, last = run * len(order) // len(runs), (run + 1) * len(order) // len(runs)
        for i in range(last - first):
            j = _draw(state, i + 1)
            order[start + i] = order[start + j]
            order[start + j] = first + i
        start += last - first


class Shuffler:
    """Fresh random orders of a range, from a seed."""

    def __init__(self, count: int, seed: int, run: int = _RUN) -> None:
        self._order = np.zeros(count, np.int32)
        # Few runs would give few distinct orders, and small problems fit the cache anyway.
        self._runs = np.zeros(count // run if count > 64 * run else min(count, 1), np.int64)
        self._state = np.array([seed], np.uint64)

    def draw(self) -> np.ndarray:
        """The next order; it overwrites the one before."""
        shuffle(self._order, self._runs, self._state)
        return self._order
