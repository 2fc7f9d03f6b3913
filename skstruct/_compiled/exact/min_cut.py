"""The best labelling of two labels a node under attractive tables, as a minimum cut.

The flow is Boykov and Kolmogorov's: a tree grows from the source and one from the sink, a path is
filled where they meet, and the nodes that this cuts off look for new parents. The source's side
takes the second label, and is as small as can be, so that ties go to the first.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.network import (
    Found,
    Links,
    MarkovNetwork,
    Subproblems,
    nodes_of,
    pair,
    widened,
)
from skstruct._compiled.toolchain.arrays import Bytes1D, Flags1D, Floats1D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine

_SOURCE, _SINK, _FREE = range(3)
_TERMINAL = -1
_ORPHAN = -2
_IDLE = -1
_FAR = 2**30
_ROUNDING = 1e-14


class Flow(NamedTuple):
    """The residual graph and the two trees. Threads may share it: subproblems share no node."""

    spare: Floats1D  # (2m,): the capacity left on each arc, away from its node
    supply: Floats1D  # (n,): the capacity left from the source or, if negative, to the sink
    tree: Bytes1D  # (n,): _SOURCE, _SINK or _FREE
    parent: Longs1D  # (n,): the slot that leads to the parent, _TERMINAL or _ORPHAN
    depth: Ints1D  # (n,): the distance to the terminal
    checked: Ints1D  # (n,): the path after which the depth was last known to be right
    next_active: Ints1D  # (n,): a linked queue, whose last node names itself
    next_orphan: Ints1D  # (n,): a linked stack
    interrupted: Flags1D  # (1,)


def empty_flow(n_nodes: int, n_edges: int, interrupted: np.ndarray) -> Flow:
    tree = np.empty(n_nodes, np.int8)
    parent = np.empty(n_nodes, np.int64)
    depth, checked, active, orphan = np.empty((4, n_nodes), np.int32)
    spare = np.empty(2 * n_edges)
    supply = np.empty(n_nodes)
    return Flow(spare, supply, tree, parent, depth, checked, active, orphan, interrupted)


@routine
def _set_capacities(network: MarkovNetwork, links: Links, nodes: np.ndarray, flow: Flow) -> bool:
    """Write each table as two unaries and two costs of disagreeing; return whether that can be."""
    for node in nodes:
        if links.n_allowed[node] != 2:
            return False
        unary, labels = network.unary[node], links.allowed[node]
        flow.supply[node] = unary[labels[1]] - unary[labels[0]]
        if not abs(flow.supply[node]) < np.inf:
            return False
    for node in nodes:
        for slot in range(links.starts[node], links.starts[node + 1]):
            arc, other = links.arc[slot], links.other[slot]
            if arc & 1:
                continue
            own, far = links.allowed[node], links.allowed[other]
            low, high = pair(network, arc, own[0], far[0]), pair(network, arc, own[1], far[1])
            least = pair(network, arc, own[1], far[0]) - low
            most = high - pair(network, arc, own[0], far[1])
            size = abs(low) + abs(high)
            if not (size < np.inf and least <= most + _ROUNDING * (size + abs(most))):
                return False
            share = min(max((high - low) / 2, least), most)
            flow.spare[arc], flow.spare[arc + 1] = max(share - least, 0.0), most - share
            flow.supply[node] += share
            flow.supply[other] += high - low - share
    return True


@routine
def _fill_short_paths(links: Links, nodes: np.ndarray, flow: Flow) -> None:
    """Fill the paths that cross a single edge. They carry most of the flow, and need no tree."""
    for node in nodes:
        for slot in range(links.starts[node], links.starts[node + 1]):
            arc, other = links.arc[slot], links.other[slot]
            amount = max(min(flow.supply[node], -flow.supply[other], flow.spare[arc]), 0.0)
            flow.supply[node] -= amount
            flow.supply[other] += amount
            flow.spare[arc] -= amount
            flow.spare[arc ^ 1] += amount


@inline
def _activate(flow: Flow, node: int, last: int) -> int:
    """Queue a node unless it is queued, and return the queue's last."""
    if flow.next_active[node] != _IDLE:
        return last
    flow.next_active[last] = flow.next_active[node] = node
    return node


@inline
def _orphan(flow: Flow, node: int, first: int) -> int:
    flow.parent[node], flow.next_orphan[node] = _ORPHAN, first
    return node


@routine
def _augment(links: Links, flow: Flow, source: int, sink: int, bridge: int) -> int:
    """Fill the path over an arc that joins the trees, and return the first orphan."""
    amount = flow.spare[bridge]
    orphans = widened(-1)
    for is_filling in range(2):
        for tree in range(2):
            node = widened(sink if tree else source)
            sign = 1.0 - 2 * tree
            while flow.parent[node] >= 0:
                slot = flow.parent[node]
                arc = links.arc[slot] ^ 1 ^ tree
                if is_filling:
                    flow.spare[arc] -= amount
                    flow.spare[arc ^ 1] += amount
                    orphans = orphans if flow.spare[arc] > 0 else _orphan(flow, node, orphans)
                else:
                    amount = min(amount, flow.spare[arc])
                node = links.other[slot]
            if is_filling:
                flow.supply[node] -= sign * amount
                orphans = orphans if flow.supply[node] != 0 else _orphan(flow, node, orphans)
            else:
                amount = min(amount, sign * flow.supply[node])
    flow.spare[bridge] -= amount
    flow.spare[bridge ^ 1] += amount
    return orphans


@inline
def _depth(links: Links, flow: Flow, start: int, now: int) -> int:
    """Return a node's distance to its terminal, or _FAR if it is cut off; note it along the way."""
    node, depth = start, 0
    while flow.checked[node] != now:
        if flow.parent[node] == _ORPHAN:
            return _FAR
        if flow.parent[node] == _TERMINAL:
            flow.checked[node], flow.depth[node] = now, 1
        else:
            node, depth = links.other[flow.parent[node]], depth + 1
    depth += flow.depth[node]
    node, rest = start, depth
    while flow.checked[node] != now:
        flow.checked[node], flow.depth[node] = now, rest
        node, rest = links.other[flow.parent[node]], rest - 1
    return depth


@routine
def _adopt(links: Links, flow: Flow, orphans: int, now: int, last: int) -> int:
    """Give each orphan the nearest parent, or free it; returns the last of the active queue."""
    while orphans >= 0:
        node, orphans = orphans, flow.next_orphan[orphans]
        tree = flow.tree[node]
        least, best = _FAR, 0
        for slot in range(links.starts[node], links.starts[node + 1]):
            other = links.other[slot]
            if flow.tree[other] == tree and flow.spare[links.arc[slot] ^ 1 ^ tree] > 0:
                depth = _depth(links, flow, other, now)
                if depth < least:
                    least, best = depth, slot
        if least < _FAR:
            flow.parent[node] = best
            flow.checked[node], flow.depth[node] = now, least + 1
            continue
        flow.tree[node] = _FREE
        for slot in range(links.starts[node], links.starts[node + 1]):
            other = widened(links.other[slot])
            if flow.tree[other] == tree:
                if flow.spare[links.arc[slot] ^ 1 ^ tree] > 0:
                    last = _activate(flow, other, last)
                if flow.parent[other] >= 0 and links.other[flow.parent[other]] == node:
                    orphans = _orphan(flow, other, orphans)
    return last


@inline
def _slot_back(links: Links, node: int, arc: int) -> int:
    """Find an arc's slot at its node, by bisection: a node's arcs rise with its slots."""
    low, high = links.starts[node], links.starts[node + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if links.arc[middle] < arc else (low, middle)
    return low


@routine
def _maximise_flow(links: Links, nodes: np.ndarray, flow: Flow) -> None:
    node = last = widened(nodes[0])
    for other in nodes:
        supply = flow.supply[other]
        flow.tree[other] = _SOURCE if supply > 0 else _SINK if supply < 0 else _FREE
        flow.parent[other] = _TERMINAL
        flow.depth[other], flow.checked[other] = 1, 0
        flow.next_active[last] = flow.next_active[other] = last = widened(other)
    now = 0
    while not flow.interrupted[0]:
        slot = links.starts[node]
        tree = flow.tree[node]
        while slot < links.starts[node + 1] and flow.tree[node] != _FREE:
            arc, other = widened(links.arc[slot]), widened(links.other[slot])
            if flow.tree[other] == tree or not flow.spare[arc ^ tree] > 0:
                slot += 1
            elif flow.tree[other] == _FREE:
                flow.tree[other], flow.parent[other] = tree, _slot_back(links, other, arc ^ 1)
                flow.checked[other], flow.depth[other] = flow.checked[node], flow.depth[node] + 1
                last = _activate(flow, other, last)
            else:
                source, sink = (other, node) if tree else (node, other)
                now += 1
                orphans = _augment(links, flow, source, sink, arc ^ tree)
                last = _adopt(links, flow, orphans, now, last)
                slot = links.starts[node]  # a neighbour already passed may have been freed
        following = flow.next_active[node]
        flow.next_active[node] = _IDLE
        if following == node:
            return
        node = following


@entry
def cut_subproblems(
    network: MarkovNetwork,
    links: Links,
    subproblems: Subproblems,
    chosen: Longs1D,
    flow: Flow,
    found: Found,
) -> None:
    """Try a minimum cut on each subproblem that ``chosen``, a 1-d array, names.

    Where a cut applies, the best labelling goes to ``found`` and is marked as proved, but its score
    is left to the caller.
    """
    for index in chosen:
        nodes = nodes_of(subproblems, index)
        if _set_capacities(network, links, nodes, flow):
            _fill_short_paths(links, nodes, flow)
            _maximise_flow(links, nodes, flow)
            for node in nodes:
                found.labels[0, node] = links.allowed[node, int(flow.tree[node] == _SOURCE)]
            found.proved[index] = True
