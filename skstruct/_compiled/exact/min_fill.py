"""The greedy order of elimination that adds the fewest edges."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.heap import Heap, empty_heap, push, replace_first
from skstruct._compiled.exact.network import Links, widened
from skstruct._compiled.toolchain.arrays import Floats1D, Ints1D, Longs1D, Longs2D
from skstruct._compiled.toolchain.decorators import inline, routine

Cost = tuple[float, float, float, float]
WIDEST = 48
_FEW = 256  # nodes; so few are ordered to the end however large their tables, to guide a search
_GIVEN_UP = (np.inf,) * 4
_SCATTER = 0x1E3779B97F4A7C15


class FillGraph(NamedTuple):
    """A graph to which elimination adds edges: a hash set of them, and a list for each node."""

    keys: Longs1D  # (4 · most edges,): the hash set, with 0 at a free place
    head: Longs1D  # (n,): the first entry of the node's linked list, or −1
    following: Longs1D  # (2 · most edges,): the next entry of a list, or −1
    neighbour: Ints1D  # (2 · most edges,): the node that an entry names
    degree: Longs1D  # (n,); −1 once eliminated
    score: Floats1D  # (n,): the node's key in the heap; its other entries there are out of date
    heap: Heap
    around: Longs2D  # (2, WIDEST): room to list the neighbours of two nodes


def empty_fill_graph(n_nodes: int, max_nodes: int, n_slots: int) -> FillGraph:
    room = min(max_nodes**2, n_slots // 2 + 8 * max_nodes + _FEW * WIDEST) + 1
    return FillGraph(
        np.empty(4 * room, np.int64),
        np.empty(n_nodes, np.int64),
        np.empty(2 * room, np.int64),
        np.empty(2 * room, np.int32),
        np.empty(n_nodes, np.int64),
        np.empty(n_nodes),
        empty_heap(room + max_nodes),
        np.empty((2, WIDEST), np.int64),
    )


@inline
def _place(keys: np.ndarray, one: int, two: int) -> int:
    """Return where an edge is in the set, or would be. The set's length is a power of two."""
    key = (min(one, two) << 32) + max(one, two)
    at = (key * _SCATTER >> 32) & (len(keys) - 1)
    while keys[at] != key and keys[at] != 0:
        at = (at + 1) & (len(keys) - 1)
    return at


@routine
def _join(graph: FillGraph, keys: np.ndarray, used: int, one: int, two: int) -> int:
    """Add an edge if it is new, and return how many entries of the lists are used."""
    at = _place(keys, one, two)
    if keys[at] != 0:
        return used
    keys[at] = (min(one, two) << 32) + max(one, two)
    for node, other in ((one, two), (two, one)):
        graph.following[used], graph.neighbour[used] = graph.head[node], other
        graph.head[node] = used
        graph.degree[node] += 1
        used += 1
    return used


@routine
def _list_neighbours(graph: FillGraph, node: int, out: np.ndarray) -> None:
    """Write a node's neighbours to ``out``, and drop the eliminated ones from its list."""
    at, last = graph.head[node], -1
    count = 0
    while at >= 0:
        if graph.degree[graph.neighbour[at]] >= 0:
            out[count] = graph.neighbour[at]
            last = at
            count += 1
        elif last < 0:
            graph.head[node] = graph.following[at]
        else:
            graph.following[last] = graph.following[at]
        at = graph.following[at]


@routine
def _offer(graph: FillGraph, keys: np.ndarray, size: int, node: int) -> int:
    """Score a node anew, and return the size of the heap."""
    degree = graph.degree[node]
    around = graph.around[1]
    missing = 0
    graph.score[node] = np.inf
    if degree > WIDEST:
        return size
    _list_neighbours(graph, node, around)
    for i in range(degree):
        for j in range(i):
            missing += keys[_place(keys, around[i], around[j])] == 0
    graph.score[node] = missing + degree / 64 + node / 2**40
    push(graph.heap, size, graph.score[node], node)
    return size + 1


@routine
def order_by_fill(
    links: Links,
    core: np.ndarray,
    left: np.ndarray,
    graph: FillGraph,
    limit: float,
    out: np.ndarray,
) -> Cost:
    """Order the nodes of a core, which are those with ``left`` above 0; returns what that costs.

    The cost is infinite if the order is given up, as it is early on at a table above the limit.
    """
    n_slots = 0
    length = 4
    used, size = 0, 0
    for node in core:
        graph.head[node], graph.degree[node] = -1, 0
        n_slots += left[node]
    room = min(2 * len(core) ** 2, n_slots + 16 * len(core) + 2 * _FEW * WIDEST)
    while length < room:
        length *= 2
    keys = graph.keys[:length]
    keys[:] = 0
    for node in core:
        for other in links.other[links.starts[node] : links.starts[node + 1]]:
            if other > node and left[other] > 0:
                used = _join(graph, keys, used, widened(node), widened(other))
    for node in core:
        size = _offer(graph, keys, size, widened(node))
    work = kept = largest = width = 0.0
    count = 0
    heap = graph.heap
    around = graph.around[0]
    while size > 0:
        score, best = heap.keys[0], heap.items[0]
        size -= 1
        replace_first(heap, size, heap.keys[size], heap.items[size])
        if graph.degree[best] < 0 or score != graph.score[best]:
            continue
        degree = graph.degree[best]
        message = 1.0
        _list_neighbours(graph, best, around)
        for other in around[:degree]:
            message *= links.n_allowed[other]
        table = (message + 3) * links.n_allowed[best]
        if (table > limit and len(core) - count > _FEW) or used + 2 * int(score) > room:
            break
        work, kept = work + table, kept + message + 3
        largest, width = max(largest, table), max(width, degree)
        out[count] = best
        graph.degree[best] = -1
        count += 1
        for i in range(degree):
            graph.degree[around[i]] -= 1
            for j in range(i):
                used = _join(graph, keys, used, around[i], around[j])
        for other in around[:degree]:
            size = _offer(graph, keys, size, other)
    return (work, kept, largest, width) if count == len(core) else _GIVEN_UP
