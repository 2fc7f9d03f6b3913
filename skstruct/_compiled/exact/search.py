"""The k best labellings, by depth-first search back through the order of elimination.

A label's regret is how far taking it lowers the bound that the messages give. If no bucket was
split, the bound is exact and the search meets no dead end. Otherwise it is branch and bound.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.buckets import Buckets, scope
from skstruct._compiled.exact.cliques import add_clique_scores
from skstruct._compiled.exact.heap import Heap, empty_heap, push, replace_first
from skstruct._compiled.exact.network import Found, Links, MarkovNetwork, pair
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Longs1D
from skstruct._compiled.toolchain.decorators import inline, routine

_ROUNDING = 1e-14
_STEP = 8  # the cost of looking one table up, in entries of a table that is built


class Path(NamedTuple):
    """One thread's scratch arrays, for the branch that the search is on."""

    regrets: Floats2D  # (positions, K); infinite once tried
    spent: Floats1D  # (positions + 1,): the regret of the labels from a position on
    choice: Longs1D  # (positions,): the label's place among those allowed
    label: Longs1D  # (positions,)
    kept: Heap  # minus the regret of each labelling found, with its row
    rivals: Heap  # minus the k − 1 least regrets of a turn off the best path


def empty_path(max_nodes: int, n_labels: int, k: int) -> Path:
    choice, label = np.empty((2, max_nodes), np.int64)
    regrets = np.empty((max_nodes, n_labels))
    return Path(regrets, np.empty(max_nodes + 1), choice, label, empty_heap(k), empty_heap(k))


@inline
def _entry(buckets: Buckets, path: Path, others: np.ndarray) -> int:
    place = 0
    for at in others:
        place = place * buckets.n_labels[at] + path.choice[at]
    return place


@routine
def _find_regrets(
    network: MarkovNetwork, links: Links, node: int, buckets: Buckets, path: Path
) -> int:
    """Work out a node's regrets, given the labels of later nodes; returns the tables read."""
    at = buckets.position[node]
    labels = links.allowed[node]
    looks = 1
    count = buckets.n_labels[at]
    scores = path.regrets[at]
    given = buckets.first_in[at]
    for a in range(count):
        scores[a] = network.unary[node, labels[a]]
    for slot in range(links.starts[node], links.starts[node + 1]):
        if buckets.slot_taker[slot] >= 0:
            arc, seen = links.arc[slot], path.label[buckets.position[links.other[slot]]]
            for a in range(count):
                scores[a] += pair(network, arc, labels[a], seen)
            looks += 1
    if len(network.cliques.nodes):
        add_clique_scores(network.cliques, links, node, buckets, path.label, scores)
    while given >= 0:
        start = buckets.start[given] + _entry(buckets, path, scope(buckets, given)[1:])
        step = buckets.size[given] // count
        for a in range(count):
            scores[a] += buckets.numbers[start + a * step]
        given = buckets.following[given]
        looks += 1
    top = -np.inf
    first, last = buckets.first_out[at], buckets.first_out[at + 1]
    for a in range(count):
        top = max(top, scores[a])
    if last > first + 1:
        promised = 0.0
        for message in range(first, last):
            place = _entry(buckets, path, scope(buckets, message))
            promised += buckets.numbers[buckets.start[message] + place]
        top = max(top, promised)
        looks += last - first
    for a in range(count):
        scores[a] = top - scores[a] if scores[a] > -np.inf else np.inf
    return looks


@routine
def _ceiling(buckets: Buckets, path: Path, n_nodes: int, k: int) -> float:
    """Return a regret that none of the k best labellings exceeds, given exact messages.

    With those, each turn off the best path leads to a labelling of just that turn's regret.
    """
    heap = path.rivals
    size = 0
    for at in range(n_nodes):
        for regret in path.regrets[at, : buckets.n_labels[at]]:
            if size < k - 1:
                push(heap, size, -regret, at)
                size += 1
            elif -regret > heap.keys[0]:
                replace_first(heap, size, -regret, at)
    return -heap.keys[0] if size == k - 1 else np.inf


@routine
def _is_among(path: Path, nodes: np.ndarray, labels: np.ndarray) -> bool:
    for row in labels:
        at = 0
        while at < len(nodes) and row[nodes[at]] == path.label[at]:
            at += 1
        if at == len(nodes):
            return True
    return False


@routine
def search(
    network: MarkovNetwork,
    links: Links,
    nodes: np.ndarray,
    buckets: Buckets,
    path: Path,
    bound: float,
    budget: float,
    found: Found,
    index: int,
) -> bool:
    """Improve on the labellings found so far, and return whether the search ran to its end."""
    n_nodes, k = len(nodes), len(found.labels)
    scores = found.scores[index]
    kept = path.kept
    is_exact = buckets.first_out[n_nodes] == n_nodes
    count = 0
    ceiling = np.inf
    while count < k and scores[count] > -np.inf:
        push(kept, count, scores[count] - bound, count)
        count += 1
    earlier = found.labels[:count]
    at = n_nodes - 1
    is_new = is_first = True
    path.spent[n_nodes] = 0.0
    slack = _ROUNDING * abs(bound)
    while at < n_nodes:
        if is_new:
            budget -= _STEP * _find_regrets(network, links, nodes[at], buckets, path)
            if (budget < 0 and not is_exact) or buckets.interrupted[0]:
                return False
        regrets = path.regrets[at]
        best = 0
        for a in range(1, buckets.n_labels[at]):
            best = a if regrets[a] < regrets[best] else best
        regret = path.spent[at + 1] + regrets[best]
        is_new = False
        if regret > ceiling or regret >= (-kept.keys[0] - slack if count == k else np.inf):
            at += 1
            continue
        regrets[best] = np.inf
        path.spent[at] = regret
        path.choice[at], path.label[at] = best, links.allowed[nodes[at], best]
        if at > 0:
            at -= 1
            is_new = True
            continue
        if is_first and is_exact and k > 1:
            ceiling = _ceiling(buckets, path, n_nodes, k)
            is_first = False
        if _is_among(path, nodes, earlier):
            continue
        row = count if count < k else kept.items[0]
        if count < k:
            push(kept, count, -regret, row)
            count += 1
        else:
            replace_first(kept, count, -regret, row)
        scores[row] = bound - regret
        for place, node in enumerate(nodes):
            found.labels[row, node] = path.label[place]
    return True
