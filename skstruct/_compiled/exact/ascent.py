"""A bound for wide graphs, by moving potential between edges and nodes, and a labelling from it.

Each arc holds a message, which is added to its node and taken from its edge, so no labelling's
score changes. After a sweep no edge has an entry above 0, and the nodes' best beliefs add up to a
bound.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.network import Links, MarkovNetwork, pair
from skstruct._compiled.toolchain.arrays import Flags1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine


class Dual(NamedTuple):
    """The state of dual ascent."""

    belief: Floats2D  # (n, K): the unary plus the messages; −∞ for a label that is ruled out
    message: Floats2D  # (2m, K), by arc
    scratch: Floats2D  # (2, K)
    interrupted: Flags1D  # (1,)


@inline
def _best_replies(table: np.ndarray, to_source: bool, scores: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(out)):
        best = -np.inf
        for b in range(len(out)):
            score = scores[b] + (table[a, b] if to_source else table[b, a])
            best = score if score > best else best
        out[a] = best


@inline
def _send(dual: Dual, node: int, arc: int, cavity: np.ndarray, reply: np.ndarray) -> None:
    """Set a message to the reply, and leave in its place what the edge loses."""
    for a in range(len(reply)):
        dual.belief[node, a] = belief = cavity[a] + reply[a]
        dual.message[arc, a] = reply[a] if belief > -np.inf else 0.0
        reply[a] = -reply[a] if belief > -np.inf else -np.inf


@routine
def sweep_edges(network: MarkovNetwork, edges: np.ndarray, dual: Dual, n_sweeps: int) -> None:
    """Let each edge's two nodes share it out, so that all its rows and columns peak at 0."""
    reply, answer = dual.scratch[0], dual.scratch[1]
    for sweep in range(n_sweeps):
        side = sweep & 1
        for step in range(0 if dual.interrupted[0] else len(edges)):
            edge = edges[len(edges) - 1 - step if side else step]
            table = network.tables[network.table_of[edge]]
            arc = 2 * edge + side
            near, far = network.ends[edge, side], network.ends[edge, 1 - side]
            own, other = dual.belief[near], dual.belief[far]
            for a in range(len(own)):
                own[a] -= dual.message[arc, a]
                other[a] -= dual.message[arc ^ 1, a]
            _best_replies(table, side == 0, other, reply)
            for a in range(len(own)):  # the near node would keep half of the edge's maxima
                reply[a] = (own[a] - reply[a]) / 2 if own[a] + reply[a] > -np.inf else -np.inf
            _best_replies(table, side == 1, reply, answer)
            _send(dual, far, arc ^ 1, other, answer)
            _best_replies(table, side == 0, answer, reply)
            _send(dual, near, arc, own, reply)


@routine
def start_afresh(
    network: MarkovNetwork, links: Links, nodes: np.ndarray, dual: Dual, edges: np.ndarray
) -> int:
    """Clear the messages of a subproblem, list its edges, and return how many they are."""
    count = 0
    for node in nodes:
        for a in range(network.unary.shape[1]):
            dual.belief[node, a] = network.unary[node, a]
        for arc in links.arc[links.starts[node] : links.starts[node + 1]]:
            dual.message[arc] = 0.0
            if not arc & 1:
                edges[count] = arc >> 1
                count += 1
    return count


@routine
def rewrite(network: MarkovNetwork, edges: np.ndarray, dual: Dual, out: MarkovNetwork) -> None:
    """Write some edges' tables, less their messages, to a network whose unaries are the beliefs."""
    for place, edge in enumerate(edges):
        table = network.tables[network.table_of[edge]]
        out.table_of[edge] = place
        for a in range(len(table)):
            for b in range(len(table)):
                moved = dual.message[2 * edge, a] + dual.message[2 * edge + 1, b]
                out.tables[place, a, b] = table[a, b] - moved


@entry
def ascend(network: MarkovNetwork, edges: Longs1D, dual: Dual, n_sweeps: int) -> None:
    """Run sweeps of dual ascent over ``edges``, a 1-d array, forwards and backwards in turn."""
    sweep_edges(network, edges, dual, n_sweeps)


@entry
def move_nodes(
    network: MarkovNetwork, links: Links, dual: Dual, penalty: float, labels: Ints1D
) -> int:
    """Give each node in turn its best label beside its neighbours', and count the changes.

    ``labels`` (n,) is changed in place. For a neighbour whose label is −1, the edge's message
    stands in for its table. A forbidden pair costs the penalty.
    """
    scores = dual.scratch[0]
    changes = 0
    for node in range(len(labels)):
        for a in range(len(scores)):
            scores[a] = network.unary[node, a] if dual.belief[node, a] > -np.inf else -np.inf
        for slot in range(links.starts[node], links.starts[node + 1]):
            arc, seen = links.arc[slot], labels[links.other[slot]]
            for a in range(len(scores)):
                score = dual.message[arc, a] if seen < 0 else pair(network, arc, a, seen)
                scores[a] += score if score > -np.inf else -penalty
        best = max(labels[node], 0)
        for a in range(len(scores)):
            best = a if scores[a] > scores[best] else best
        changes += best != labels[node]
        labels[node] = best
    return changes
