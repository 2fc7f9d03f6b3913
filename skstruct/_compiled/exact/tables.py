"""The joint table behind one message, and the way back from its marginal to those of its parts.

The table has a padded row for each label of the eliminated node. A row is grown one node of the
scope at a time, from the latest, and each part is added as soon as the row covers its nodes. So
all of a node's edges together cost about one pass.
"""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.exact.buckets import Buckets, scope, values, whole_lanes
from skstruct._compiled.exact.network import Links, MarkovNetwork, widened
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import LANES, lane_sum, load, splat, store


@inline
def _shifted(row: np.ndarray, to: int, length: int, shift: float) -> None:
    """row[to : to + length] = row[:length] + shift."""
    whole = length - length % LANES
    for r in range(0, whole, LANES):
        store(row, to + r, load(row, r) + shift)
    for r in range(whole, length):
        row[to + r] = row[r] + shift


@inline
def _add(out: np.ndarray, given: np.ndarray, length: int) -> None:
    whole = length - length % LANES
    for r in range(0, whole, LANES):
        store(out, r, load(out, r) + load(given, r))
    for r in range(whole, length):
        out[r] += given[r]


@inline
def _sum(given: np.ndarray, length: int) -> float:
    whole = length - length % LANES
    lanes = splat(0.0)
    for r in range(0, whole, LANES):
        lanes += load(given, r)
    result = lane_sum(lanes)
    for r in range(whole, length):
        result += given[r]
    return result


@routine
def _index(buckets: Buckets, covered: np.ndarray, given: int) -> None:
    """For each entry of a row over some positions, find its place in a row of a message."""
    own = scope(buckets, given)
    index = buckets.places
    index[0] = 0
    length, stride = 1, 1
    last = len(own) - 1
    for at in covered[::-1]:
        step = stride if own[last] == at else 0
        for b in range(1, buckets.n_labels[at]):
            for r in range(length):
                index[b * length + r] = index[r] + b * step
        length *= buckets.n_labels[at]
        if step:
            stride *= buckets.n_labels[at]
            last -= 1


@inline
def _belongs(buckets: Buckets, given: int, message: int, covered: np.ndarray) -> bool:
    """Whether a row that has just come to cover some positions takes in a message now."""
    own = scope(buckets, given)
    if buckets.taker[given] != message or (len(own) == 1) != (len(covered) == 0):
        return False
    return len(own) == 1 or own[1] == covered[0]


@routine
def _exchange(
    buckets: Buckets, at: int, message: int, level: int, length: int, table: np.ndarray, back: bool
) -> None:
    """Add the messages that belong at a level to the table, or going back, sum it into them."""
    covered = scope(buckets, message)[level:]
    given = buckets.first_in[at]
    stride = whole_lanes(buckets.size[message])
    index = buckets.places
    while given >= 0:
        if _belongs(buckets, given, message, covered):
            part = values(buckets, given)
            size = buckets.size[given] // buckets.n_labels[at]
            if size < length:
                _index(buckets, covered, given)
            if back:
                fill(part, 0.0)
            for a in range(buckets.n_labels[at]):
                row, line = table[a * stride :], part[a * size :]
                if size == length:
                    _add(line if back else row, row if back else line, length)
                elif back:
                    for r in range(length):
                        line[index[r]] += row[r]
                else:
                    for r in range(length):
                        row[r] += line[index[r]]
        given = buckets.following[given]


@routine
def _sum_edges(
    network: MarkovNetwork,
    links: Links,
    node: int,
    other: int,
    buckets: Buckets,
    message: int,
    out: np.ndarray,
) -> None:
    """Add up the tables that join two nodes and go into a message, over the allowed labels."""
    own, others = links.allowed[node, : links.n_allowed[node]], links.allowed[other]
    count = links.n_allowed[other]
    fill(out[: whole_lanes(len(own) * count)], 0.0)
    for slot in range(links.starts[node], links.starts[node + 1]):
        if links.other[slot] == other and buckets.slot_taker[slot] == message:
            arc = links.arc[slot]
            table = network.tables[network.table_of[arc >> 1]]
            for a, label in enumerate(own):
                row = out[a * count :]
                if arc & 1:
                    for b in range(count):
                        row[b] += table[others[b], label]
                elif count == len(others):
                    _add(row, table[label], count)
                else:
                    for b in range(count):
                        row[b] += table[label, others[b]]


@routine
def build_table(
    network: MarkovNetwork,
    links: Links,
    nodes: np.ndarray,
    at: int,
    buckets: Buckets,
    message: int,
    table: np.ndarray,
) -> None:
    """Add up all that goes into a message. The table's array has K² entries to spare."""
    node, others = nodes[at], scope(buckets, message)
    stride = whole_lanes(buckets.size[message])
    count = buckets.n_labels[at]
    length = widened(1)
    edges = table[count * stride :]
    for a in range(count):
        is_first = message == buckets.first_out[at]
        table[a * stride] = network.unary[node, links.allowed[node, a]] if is_first else 0.0
    for level in range(len(others), -1, -1):
        if level < len(others):
            n_other = buckets.n_labels[others[level]]
            _sum_edges(network, links, node, nodes[others[level]], buckets, message, edges)
            for a in range(count):
                row = table[a * stride :]
                shifts = edges[a * n_other :]
                if length == 1:
                    base = row[0]
                    for b in range(0, n_other, LANES):
                        store(row, b, load(shifts, b) + base)
                else:
                    for b in range(n_other - 1, -1, -1):
                        _shifted(row, b * length, length, shifts[b])
            length *= n_other
        _exchange(buckets, at, message, level, length, table, False)


@routine
def shrink_table(
    buckets: Buckets,
    at: int,
    message: int,
    level: int,
    length: int,
    table: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Undo one level of a marginal: write those of its messages and its edges, and sum it out."""
    others = scope(buckets, message)
    stride = whole_lanes(buckets.size[message])
    _exchange(buckets, at, message, level, length, table, True)
    if level == len(others):
        return
    n_other = buckets.n_labels[others[level]]
    length //= n_other
    for a in range(buckets.n_labels[at]):
        row = table[a * stride :]
        for b in range(n_other):
            edges[a * n_other + b] = _sum(row[b * length :], length)
            if b:
                _add(row, row[b * length :], length)
