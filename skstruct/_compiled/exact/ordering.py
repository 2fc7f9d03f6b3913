"""Choose the order of elimination: leaves first, then the cheapest of three orders for the rest.

A cost is four numbers. WORK, KEPT and LARGEST count the entries, with padding, of all joint tables,
of all messages and of the largest table. WIDTH is the most nodes in one message's scope.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.min_fill import Cost, FillGraph, order_by_fill
from skstruct._compiled.exact.network import Links, Subproblems, nodes_of
from skstruct._compiled.toolchain.arrays import Flags1D, Floats2D, Ints2D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, routine

WORK, KEPT, LARGEST, WIDTH = range(4)
_UNSEEN, _REACHED, _DONE = range(3)


class OrderWork(NamedTuple):
    """One thread's scratch arrays."""

    left: Longs1D  # (n,): each node's links to nodes not yet peeled; −1 once it is
    state: Longs1D  # (n,): _UNSEEN, _REACHED or _DONE
    orders: Ints2D  # (2, nodes of the largest subproblem)
    fill_graph: FillGraph
    interrupted: Flags1D  # (1,)


@routine
def _peel(links: Links, nodes: np.ndarray, work: OrderWork, cost: np.ndarray) -> int:
    """Move leaves to the front, as max-product takes them, so that the two break ties alike."""
    left = work.left
    order = work.orders[0]
    count = 0
    for node in nodes:
        left[node] = links.starts[node + 1] - links.starts[node]
    for node in nodes:
        while 0 <= left[node] <= 1:
            order[count] = node
            left[node] = -1
            above = node
            count += 1
            for other in links.other[links.starts[node] : links.starts[node + 1]]:
                above = other if left[other] >= 0 else above
            message = 4.0 if above == node else links.n_allowed[above] + 3.0
            cost[WORK] += message * links.n_allowed[node]
            cost[KEPT] += message
            cost[LARGEST] = max(cost[LARGEST], message * links.n_allowed[node])
            left[above] -= above != node
            node = above
    end = count
    for node in nodes:
        if left[node] > 0:
            order[end] = node
            end += 1
    for at in range(len(nodes)):
        nodes[at] = order[at]
    return count


@routine
def _sweep_cost(links: Links, order: np.ndarray, work: OrderWork) -> Cost:
    """Bound an order's cost: a message is about no more than the nodes reached and not done."""
    for node in order:
        work.state[node] = _UNSEEN
    total = kept = largest = width = count = logarithm = 0.0
    for node in order:
        if work.state[node] == _REACHED:
            count, logarithm = count - 1, logarithm - math.log(links.n_allowed[node])
        work.state[node] = _DONE
        for other in links.other[links.starts[node] : links.starts[node + 1]]:
            if work.left[other] > 0 and work.state[other] == _UNSEEN:
                work.state[other] = _REACHED
                count, logarithm = count + 1, logarithm + math.log(links.n_allowed[other])
        message = np.rint(math.exp(logarithm)) + 3
        total, kept = total + message * links.n_allowed[node], kept + message
        largest, width = max(largest, message * links.n_allowed[node]), max(width, count)
    return total, kept, largest, width


@routine
def _spread(links: Links, start: int, work: OrderWork, mark: int, out: np.ndarray) -> int:
    """List a component of the core breadth first, and return its size."""
    out[0] = start
    work.state[start] = mark
    head, tail = 0, 1
    while head < tail:
        for other in links.other[links.starts[out[head]] : links.starts[out[head] + 1]]:
            if work.left[other] > 0 and work.state[other] != mark:
                out[tail] = other
                work.state[other] = mark
                tail += 1
        head += 1
    return tail


@routine
def _order_by_distance(links: Links, core: np.ndarray, work: OrderWork, out: np.ndarray) -> None:
    """Cross each component from its far end, which suits grids and strips."""
    for node in core:
        work.state[node] = _UNSEEN
    count = 0
    for node in core:
        if work.state[node] == _UNSEEN:
            rest = out[count:]
            start = node
            for mark in range(_REACHED, _DONE + 1):
                size = _spread(links, start, work, mark, rest)
                start = rest[size - 1]
            count += size


@entry
def order_subproblems(
    links: Links,
    subproblems: Subproblems,
    chosen: Longs1D,
    work: OrderWork,
    limit: float,
    costs: Floats2D,
) -> None:
    """Put in order of elimination each subproblem that ``chosen``, a 1-d array, names.

    Their costs go to ``costs``, of shape (subproblems, 4). The order by least fill may be given up
    at a table of more than ``limit`` entries.
    """
    for index in chosen:
        if work.interrupted[0]:
            return
        nodes = nodes_of(subproblems, index)
        cost = costs[index]
        cost[:] = 0.0
        core = nodes[_peel(links, nodes, work, cost) :]
        if len(core) == 0:
            continue
        best = _sweep_cost(links, core, work)
        trial = work.orders[1, : len(core)]
        for by_fill in range(2):
            if by_fill:
                found = order_by_fill(links, core, work.left, work.fill_graph, limit, trial)
            else:
                _order_by_distance(links, core, work, trial)
                found = _sweep_cost(links, trial, work)
            if (found[WORK], found[WIDTH]) < (best[WORK], best[WIDTH]):
                best = found
                for at in range(len(core)):
                    core[at] = trial[at]
        cost[WORK] += best[WORK]
        cost[KEPT] += best[KEPT]
        cost[LARGEST] = max(cost[LARGEST], best[LARGEST])
        cost[WIDTH] = best[WIDTH]
