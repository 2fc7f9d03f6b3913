"""Exact sum-product by elimination, in the log domain, so that any temperature is safe."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.vectors import TINY, exp, fill, log
from skstruct._compiled.exact.buckets import Buckets, open_buckets, scope, share_bucket, values
from skstruct._compiled.exact.cliques import add_clique_marginals, add_cliques
from skstruct._compiled.exact.network import Cliques, Links, MarkovNetwork, Subproblems, nodes_of
from skstruct._compiled.exact.tables import build_table, shrink_table
from skstruct._compiled.graphs.factors import (
    add_mass,
)
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.toolchain.arrays import Floats1D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, routine
from skstruct._compiled.toolchain.simd import LANES, load, maximum, splat, store


@routine
def _sum_out(table: np.ndarray, count: int, temperature: float, out: np.ndarray) -> None:
    """out = T log Σ exp(row / T), and each row becomes its label's conditional probability.

    Short loops let the processor overlap their steps.
    """
    stride = len(out)
    inverse_temperature = 1 / temperature
    fill(out, -np.inf)
    for a in range(count):
        for r in range(0, stride, LANES):
            store(out, r, maximum(load(out, r), load(table, a * stride + r)))
    for a in range(count):
        row = table[a * stride :]
        for r in range(0, stride, LANES):
            store(row, r, exp((load(row, r) - load(out, r)) * inverse_temperature))
    for r in range(0, stride, LANES):
        mass = splat(TINY)
        for a in range(count):
            mass += load(table, a * stride + r)
        store(out, r, load(out, r) + temperature * log(mass))
        inverse = 1.0 / mass
        for a in range(count):
            store(table, a * stride + r, load(table, a * stride + r) * inverse)


@routine
def _add_edges(links: Links, node: int, other: int, marginal: np.ndarray, sink: Sink) -> None:
    width = sink.marginals.shape[1]
    n_other = links.n_allowed[other]
    for slot in range(links.starts[node], links.starts[node + 1]):
        arc = links.arc[slot]
        # Edges beyond those of the sink only link the nodes of a clique.
        if links.other[slot] == other and arc >> 1 < len(sink.edges.row):
            for a in range(links.n_allowed[node]):
                for b in range(n_other):
                    own, far = links.allowed[node, a], links.allowed[other, b]
                    at = far * width + own if arc & 1 else own * width + far
                    mass = sink.weight[node] * marginal[a * n_other + b]
                    add_mass(sink, arc >> 1, at, mass)


@routine
def _distribute(
    cliques: Cliques,
    links: Links,
    nodes: np.ndarray,
    buckets: Buckets,
    end: int,
    sink: Sink,
    clique_sink: Sink,
) -> None:
    """Go back through the order. Each message is overwritten by the marginal of its nodes."""
    edges = buckets.numbers[end:]
    for at in range(len(nodes) - 1, -1, -1):
        if buckets.interrupted[0]:
            return
        node, others = nodes[at], scope(buckets, at)
        marginal = values(buckets, at)
        stride = len(marginal)
        length = buckets.size[at]
        table = buckets.numbers[buckets.start[at] + stride :]
        for a in range(buckets.n_labels[at] if len(others) else 0):
            for r in range(0, stride, LANES):
                store(table, a * stride + r, load(table, a * stride + r) * load(marginal, r))
        if len(cliques.nodes) and len(clique_sink.edge_totals):
            add_clique_marginals(cliques, links, nodes, at, buckets, table, clique_sink)
        for level in range(len(others) + 1):
            shrink_table(buckets, at, at, level, length, table, edges)
            if level < len(others):
                length //= buckets.n_labels[others[level]]
                if len(sink.edge_totals):
                    _add_edges(links, node, nodes[others[level]], edges, sink)
        sink.marginals[node] = 0.0
        for a in range(buckets.n_labels[at]):
            sink.marginals[node, links.allowed[node, a]] = table[a * stride]


@entry
def sum_subproblems(
    network: MarkovNetwork,
    links: Links,
    subproblems: Subproblems,
    chosen: Longs1D,
    buckets: Buckets,
    temperature: float,
    out: Floats1D,
    sink: Sink,
    clique_sink: Sink,
) -> None:
    """Run sum-product on the ordered subproblems that ``chosen``, a 1-d array, names.

    Their marginals go to the sinks, and their T log Z to ``out``, of shape (subproblems,).
    """
    for index in chosen:
        nodes = nodes_of(subproblems, index)
        end = 0
        out[index] = 0.0
        open_buckets(links, nodes, buckets)
        for at in range(len(nodes)):  # with no split, each position leaves one message
            if buckets.interrupted[0]:
                return
            share_bucket(links, nodes[at], buckets, np.inf)
            buckets.start[at] = end
            message = values(buckets, at)
            table = buckets.numbers[end + len(message) :]
            build_table(network, links, nodes, at, buckets, at, table)
            if len(network.cliques.nodes):
                add_cliques(network.cliques, links, nodes, at, buckets, table)
            _sum_out(table, buckets.n_labels[at], temperature, message)
            out[index] += message[0] if buckets.size[at] == 1 else 0.0
            end += len(message) * (1 + buckets.n_labels[at])
        _distribute(network.cliques, links, nodes, buckets, end, sink, clique_sink)


@entry
def add_decided_edges(network: MarkovNetwork, links: Links, edges: Ints1D, sink: Sink) -> None:
    """Add to the sink's totals those of ``edges``, a 1-d array, that have a decided node.

    Such an edge's marginal is the product of its nodes' marginals, which the sink must have.
    """
    for edge in edges:
        source, target = network.ends[edge, 0], network.ends[edge, 1]
        if min(links.n_allowed[source], links.n_allowed[target]) == 1:
            for a in links.allowed[source, : links.n_allowed[source]]:
                for b in links.allowed[target, : links.n_allowed[target]]:
                    mass = sink.weight[source] * sink.marginals[source, a]
                    mass *= sink.marginals[target, b]
                    at = a * sink.marginals.shape[1] + b
                    add_mass(sink, edge, at, mass)
