"""Max-product by elimination: exact, or with mini-buckets an upper bound."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import largest
from skstruct._compiled.exact.buckets import (
    Buckets,
    open_buckets,
    share_bucket,
    values,
    whole_lanes,
)
from skstruct._compiled.exact.cliques import add_cliques
from skstruct._compiled.exact.network import Links, MarkovNetwork
from skstruct._compiled.exact.tables import build_table
from skstruct._compiled.toolchain.decorators import routine
from skstruct._compiled.toolchain.simd import LANES, load, maximum, splat, store

OVERHEAD = 100  # of one message, in entries of a table


@routine
def _match(buckets: Buckets, at: int, tables: np.ndarray, shifts: np.ndarray) -> None:
    """Find shifts that sum to 0 and give each label the same maximum in all of a node's tables."""
    first, last = buckets.first_out[at], buckets.first_out[at + 1]
    count = buckets.n_labels[at]
    start = 0
    for message in range(first, last):
        size = buckets.size[message]
        for a in range(count):
            row = tables[start : start + whole_lanes(size)]
            row[size:] = -np.inf
            shifts[(message - first) * count + a] = largest(row)
            start += len(row)
    for a in range(count):
        mean = 0.0
        for part in range(last - first):
            mean += shifts[part * count + a] / (last - first)
        for part in range(last - first):
            shifts[part * count + a] = mean - shifts[part * count + a] if mean > -np.inf else mean


@routine
def eliminate(
    network: MarkovNetwork,
    links: Links,
    nodes: np.ndarray,
    buckets: Buckets,
    cap: float,
    effort: float,
) -> tuple[float, float]:
    """Return a bound on the best score and the work done, which is infinite if it was given up."""
    open_buckets(links, nodes, buckets)
    bound, work = 0.0, 0.0
    end = 0
    spare = network.unary.shape[1] ** 2 + LANES
    for at in range(len(nodes)):
        looks = share_bucket(links, nodes[at], buckets, cap)
        if looks < 0:
            return np.inf, np.inf
        first, last = buckets.first_out[at], buckets.first_out[at + 1]
        count = buckets.n_labels[at]
        before = end
        for message in range(first, last):
            buckets.start[message] = end
            end += whole_lanes(buckets.size[message])
        size, n_shifts = count * (end - before), count * (last - first)
        work += size + looks + OVERHEAD * (last - first)
        if work > effort or end + size + n_shifts + spare > len(buckets.numbers):
            return np.inf, np.inf
        if buckets.interrupted[0]:
            return np.inf, np.inf
        tables, shifts = buckets.numbers[end:], buckets.numbers[end + size :]
        for message in range(first, last):
            table = tables[count * (buckets.start[message] - before) :]
            build_table(network, links, nodes, at, buckets, message, table)
        if len(network.cliques.nodes):
            add_cliques(network.cliques, links, nodes, at, buckets, tables)
        shifts[:count] = 0.0
        if last > first + 1:
            _match(buckets, at, tables, shifts)
        for message in range(first, last):
            table = tables[count * (buckets.start[message] - before) :]
            out = values(buckets, message)
            own = shifts[(message - first) * count :]
            for r in range(0, len(out), LANES):
                top = splat(-np.inf)
                for a in range(count):
                    top = maximum(top, load(table, a * len(out) + r) + own[a])
                store(out, r, top)
            bound += out[0] if buckets.size[message] == 1 else 0.0
    return bound, work
