"""Chains of order 2, and the table of the clique in use.

The state at a node is the pair of its label and the label before. Given the middle label b, a
clique's table is a K × K matrix from its first label a to its last label c. So a step along the
chain is K products of a vector with a matrix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import gather, scatter
from skstruct._compiled.algebra.vectors import exp, fill, table_range
from skstruct._compiled.graphs.potentials import CliquePotentials, Sink
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import LANES, load, store, zeros

KEY, TOP, PENDING = range(3)


class Chains(NamedTuple):
    """Runs of consecutive nodes, with an edge on each two in a row and a clique on each three."""

    first: Longs1D  # (chains,): the first node
    length: Longs1D  # (chains,), at least 3
    edge_to: Ints1D  # (n,): the edge that ends at a node
    clique_to: Ints1D  # (n,): the clique that ends at a node


class Triples(NamedTuple):
    """The clique table in use, as a matrix for each middle label, and the sum of its marginals.

    With top for its greatest entry, it is stored as exp((θ − top) / T) for scaled probabilities,
    and as θ − top for the log domain. Factor costs are left out.
    """

    by_first: Floats2D  # (K, K · padded K): [b, a, c]
    by_last: Floats2D  # (K, K · padded K): [b, c, a]
    least: Floats2D  # (K, padded K): [b, a], the least over c; for the log domain
    greatest: Floats2D  # (K, padded K): likewise, the greatest
    sums: Floats2D  # like by_last: weighted marginals; in scaled probabilities, over the table
    table: Floats1D  # (K² · padded K,) scratch
    # (3,): the row of features that it was made for, its top, and a clique of those whose marginals
    # are in ``sums`` (or −1)
    facts: Floats1D
    temperature: float  # of scaled probabilities; 0 for the log domain


def empty_triples(n_labels: int, width: int, temperature: float) -> Triples:
    size = n_labels * width
    return Triples(
        by_first=zeros(n_labels, size),
        by_last=zeros(n_labels, size),
        least=zeros(n_labels, width),
        greatest=zeros(n_labels, width),
        sums=zeros(n_labels, size),
        table=zeros(n_labels * size),
        facts=np.full(3, -1.0),
        temperature=float(temperature),
    )


@routine
def flush(triples: Triples, sink: Sink) -> None:
    """Move the marginals that have been summed to the totals of a sink for cliques."""
    if triples.facts[PENDING] < 0:
        return
    n_labels, width = triples.least.shape
    for b in range(n_labels):
        for c in range(n_labels):
            for a in range(n_labels):
                mass = triples.sums[b, c * width + a]
                if triples.temperature > 0:
                    mass *= triples.by_last[b, c * width + a]
                triples.table[(a * n_labels + b) * width + c] = mass
        fill(triples.sums[b], 0.0)
    scatter(sink.edges, sink.edge_totals, int(triples.facts[PENDING]), 1.0, triples.table)
    triples.facts[PENDING] = -1


@routine
def _prepare(triples: Triples, table: np.ndarray, padding: np.ndarray) -> None:
    n_labels, width = triples.least.shape
    is_scaled = triples.temperature > 0
    top = -np.inf
    for a in range(n_labels):
        top = max(top, table_range(table[a * n_labels * width :], n_labels, width)[1])
    triples.facts[TOP] = top
    for b in range(n_labels):
        fill(triples.by_last[b], 0.0 if is_scaled else -np.inf)
        for a in range(n_labels):
            row = triples.by_first[b, a * width : (a + 1) * width]
            for k in range(0, width, LANES):
                score = load(table, (a * n_labels + b) * width + k) - top + load(padding, k)
                store(row, k, exp(score / triples.temperature) if is_scaled else score)
            least, greatest = np.inf, -np.inf
            for c in range(n_labels):
                triples.by_last[b, c * width + a] = row[c]
                least = min(least, row[c])
                greatest = max(greatest, row[c])
            triples.least[b, a] = least
            triples.greatest[b, a] = greatest


@inline
def select_clique(
    triples: Triples, cliques: CliquePotentials, clique: int, padding: np.ndarray, sink: Sink
) -> None:
    """Make a clique's table the one in use, unless it already is. The sink is for cliques."""
    if triples.facts[KEY] != cliques.rows.row[clique]:
        flush(triples, sink)
        triples.facts[KEY] = cliques.rows.row[clique]
        _prepare(triples, gather(cliques.rows, cliques.table, clique, triples.table), padding)


@inline
def true_labels(cliques: CliquePotentials, clique: int, triples: Triples) -> tuple[int, int, int]:
    """Return the three labels that a clique's cost exempts; each is −1 if cliques cost nothing."""
    if len(cliques.costs.cost) == 0:
        return -1, -1, -1
    n_labels, width = triples.least.shape
    row, last = divmod(cliques.costs.true_entry[clique], width)
    return row // n_labels, row % n_labels, last


@inline
def clique_cost(cliques: CliquePotentials, clique: int) -> float:
    return cliques.costs.cost[clique] if len(cliques.costs.cost) else 0.0
