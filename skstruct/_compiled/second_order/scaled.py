"""Sum-product on chains of order 2 in scaled probabilities, with no ``exp`` in the K³ loops.

With E, P and u for the exponentials of the clique, edge and node potentials, and m for the mass:

    α_t(b, c) = u_t(c) P(b, c) / m_t · Σ_a α_{t−1}(a, b) E(a, b, c)
    γ_t(b, c) = u_t(c) P(b, c) / m_t · β_t(b, c),        β_{t−1}(a, b) = Σ_c E(a, b, c) γ_t(b, c)

A pair's marginal is α β, and a triple's is α_{t−1} E γ_t. A group of chains that share their clique
table moves in step, so that each of its matrices is fetched once for the group.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import add_outer, weighted_sum
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import (
    add_into,
    exponentiate,
    fill,
    scale_into,
    total,
    transpose,
)
from skstruct._compiled.graphs.factors import close_total, open_total
from skstruct._compiled.graphs.potentials import Potentials, Sink, read_unary
from skstruct._compiled.second_order.tables import (
    PENDING,
    TOP,
    Chains,
    Triples,
    clique_cost,
    empty_triples,
    flush,
    select_clique,
    true_labels,
)
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D, Floats3D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.toolchain.simd import LANES, lane_sum, load, splat, store, zeros
from skstruct._compiled.trees import soft_messages
from skstruct._compiled.trees.soft_messages import Factor, empty_factor, select

# Of an edge's table and a clique's together, in temperatures. A term that underflows at e⁻⁷⁰⁸ can
# be magnified by this three times, and must stay negligible.
SCALED_RANGE = 200.0


class ScaledWork(NamedTuple):
    """One thread's scratch arrays. A slot is one position of one chain of a group.

    Arrays over pairs of labels are (padded K, padded K).
    """

    alpha: Floats3D  # (slots, pairs): [later label, earlier label]
    unary: Floats2D  # (slots, padded K): u / m
    messages: Floats3D  # (group, pairs): going forward, the sum over a; going back, β like α
    gamma: Floats3D  # (group, pairs): [earlier label, later label]
    pair: Floats3D  # (2, pairs)
    factor: Factor
    triples: Triples
    interrupted: Flags1D  # (1,)


def scaled_work(
    n_slots: int, group: int, n_labels: int, width: int, temperature: float, interrupted: np.ndarray
) -> ScaledWork:
    def pairs(count: int) -> np.ndarray:
        return zeros(count, width**2).reshape(count, width, width)

    return ScaledWork(
        alpha=pairs(n_slots),
        unary=zeros(n_slots, width),
        messages=pairs(group),
        gamma=pairs(group),
        pair=pairs(2),
        factor=empty_factor(n_labels, width, True),
        triples=empty_triples(n_labels, width, temperature),
        interrupted=interrupted,
    )


@inline
def _count_longer(group: Chains, position: int) -> int:
    """Count the chains that reach a position. They come first, since the longest lead."""
    count = 0
    for length in group.length:
        count += length > position
    return count


@routine
def _multiply(out: np.ndarray, vectors: np.ndarray, matrices: np.ndarray) -> None:
    """Set out[g, b] = vectors[g, b] · matrices[b], for each chain g that ``vectors`` has."""
    n_labels = len(matrices)
    for b in range(n_labels):
        for chain in range(len(vectors)):
            weighted_sum(out[chain, b], matrices[b], vectors[chain, b, :n_labels])


@inline
def _exempt(
    theta: Potentials,
    clique: int,
    triples: Triples,
    vectors: np.ndarray,
    out: np.ndarray,
    is_forward: bool,
) -> None:
    """Redo the entry of a chain's product that has the clique's true labels, less their cost."""
    cost = clique_cost(theta.cliques, clique)
    if cost == 0:
        return
    a, b, c = true_labels(theta.cliques, clique, triples)
    row, column = (a, c) if is_forward else (c, a)
    matrix = triples.by_first[b] if is_forward else triples.by_last[b]
    result = 0.0
    for label in range(theta.n_labels):
        term = vectors[b, label] * matrix[label * len(theta.padding) + column]
        result += term * math.exp(-cost / triples.temperature) if label == row else term
    out[b, column] = result


@inline
def _absorb(work: ScaledWork, message: np.ndarray, slot: int, n_labels: int) -> float:
    """Make α from a message, the edge in use and the slot's unary; returns the mass."""
    unary, pair = work.unary[slot], work.pair[0]
    width = len(unary)
    mass = splat(0.0)
    for k in range(0, width, LANES):
        for b in range(n_labels):
            chance = load(message[b], k) * load(work.factor.by_source, b * width + k)
            chance *= load(unary, k)
            store(pair[b], k, chance)
            mass += chance
    whole = lane_sum(mass)
    scale_into(unary, 1 / whole, unary)
    transpose(work.alpha[slot], pair, 1 / whole)
    return whole


@inline
def _forward(
    theta: Potentials, group: Chains, work: ScaledWork, values: np.ndarray, clique_sink: Sink
) -> None:
    """Find each α, and add up T log Z."""
    n_labels, size = theta.n_labels, len(group.first)
    triples, temperature = work.triples, work.triples.temperature
    for chain in range(size):
        unary = work.unary[chain]
        read_unary(theta, group.first[chain], unary)
        values[chain] = exponentiate(unary, unary, temperature)
        for b in range(n_labels):
            fill(work.messages[chain, b], unary[b])
    for t in range(1, group.length[0]):
        if work.interrupted[0]:
            return
        count = _count_longer(group, t)
        before = work.alpha[(t - 1) * size : (t - 1) * size + count]
        if t > 1:
            clique = group.clique_to[group.first[0] + t]
            select_clique(triples, theta.cliques, clique, theta.padding, clique_sink)
            _multiply(work.messages, before, triples.by_first)
        for chain in range(count):
            node, slot = group.first[chain] + t, t * size + chain
            if t > 1:
                clique = group.clique_to[node]
                values[chain] += triples.facts[TOP] + clique_cost(theta.cliques, clique)
                _exempt(theta, clique, triples, before[chain], work.messages[chain], True)
            select(work.factor, theta, group.edge_to[node], temperature)
            read_unary(theta, node, work.unary[slot])
            values[chain] += exponentiate(work.unary[slot], work.unary[slot], temperature)
            mass = _absorb(work, work.messages[chain], slot, n_labels)
            values[chain] += work.factor.facts[soft_messages.TOP] + temperature * math.log(mass)


@inline
def _emit_pair(
    theta: Potentials, node: int, edge: int, chain: int, slot: int, work: ScaledWork, sink: Sink
) -> None:
    """Give the sink the marginals of a node and the edge to it, and turn the chain's β into γ."""
    n_labels, width = theta.n_labels, len(theta.padding)
    alpha, gamma = work.pair[1], work.gamma[chain]
    wants_edges = len(sink.edge_totals) > 0
    select(work.factor, theta, edge, work.triples.temperature)
    transpose(alpha, work.alpha[slot], 1.0)
    transpose(gamma, work.messages[chain], 1.0)
    for k in range(0, width, LANES):
        summed = splat(0.0)
        for b in range(n_labels):
            beta = load(gamma[b], k)
            marginal = load(alpha[b], k) * beta
            summed += marginal
            store(alpha[b], k, marginal)
            chance = load(work.factor.by_source, b * width + k) * load(work.unary[slot], k)
            store(gamma[b], k, beta * chance)
        store(sink.marginals[node], k, summed)
    if wants_edges:
        out = open_total(sink, edge, work.factor.table)
        for b in range(n_labels):
            add_into(out[b * width : (b + 1) * width], sink.weight[node], alpha[b])
        close_total(sink, edge, work.factor.table)


@inline
def _add_triples(
    theta: Potentials, group: Chains, t: int, before: np.ndarray, work: ScaledWork, sink: Sink
) -> None:
    """Sum the marginals of the cliques that end at a position, given the α before it.

    An exempt entry is set afresh, since subtracting from it would cancel.
    """
    triples, cliques = work.triples, theta.cliques
    n_labels, width = theta.n_labels, len(theta.padding)
    triples.facts[PENDING] = group.clique_to[group.first[0] + t]
    for b in range(n_labels):
        sums = triples.sums[b]
        for chain in range(len(before)):
            clique = group.clique_to[group.first[chain] + t]
            alpha, gamma = work.pair[1, 0], work.gamma[chain, b]
            scale_into(alpha, sink.weight[group.first[chain]], before[chain, b])
            a, middle, c = true_labels(cliques, clique, triples)
            saved = sums[c * width + a] if b == middle else 0.0
            add_outer(sums, gamma[:n_labels], alpha)
            if b == middle:
                discount = math.exp(-cliques.costs.cost[clique] / triples.temperature)
                added = alpha[a] * discount * gamma[c]
                sums[c * width + a] = saved + added
                sink.true_mass[clique] += added * triples.by_last[b, c * width + a]


@inline
def _backward(
    theta: Potentials, group: Chains, work: ScaledWork, sink: Sink, clique_sink: Sink
) -> None:
    n_labels, size = theta.n_labels, len(group.first)
    triples = work.triples
    for t in range(group.length[0] - 1, 0, -1):
        if work.interrupted[0]:
            return
        count = _count_longer(group, t)
        for chain in range(count):
            node = group.first[chain] + t
            if t == group.length[chain] - 1:
                for c in range(n_labels):
                    fill(work.messages[chain, c], 1.0)
            _emit_pair(theta, node, group.edge_to[node], chain, t * size + chain, work, sink)
            if t == 1:
                fill(sink.marginals[node - 1], 0.0)
                for b in range(n_labels):
                    sink.marginals[node - 1, b] = total(work.pair[1, b])
        if t == 1:
            return
        clique = group.clique_to[group.first[0] + t]
        select_clique(triples, theta.cliques, clique, theta.padding, clique_sink)
        if len(clique_sink.edge_totals):
            before = work.alpha[(t - 1) * size : (t - 1) * size + count]
            _add_triples(theta, group, t, before, work, clique_sink)
        _multiply(work.messages, work.gamma[:count], triples.by_last)
        for chain in range(count):
            clique = group.clique_to[group.first[chain] + t]
            _exempt(theta, clique, triples, work.gamma[chain], work.messages[chain], False)


@entry
def scaled_sum_product(
    theta: Potentials,
    chains: Chains,
    group_starts: Longs1D,
    span: Span,
    work: ScaledWork,
    values: Floats1D,
    sink: Sink,
    clique_sink: Sink,
) -> None:
    """Run sum-product on a span of groups of chains, and give the sinks their marginals.

    ``group_starts`` (groups + 1,) divides the chains, which come longest first. Each chain's
    T log Z goes to ``values``, of shape (chains,).
    """
    for index in range(span[0], span[1]):
        start, stop = group_starts[index], group_starts[index + 1]
        first, length = chains.first[start:stop], chains.length[start:stop]
        group = Chains(first, length, chains.edge_to, chains.clique_to)
        _forward(theta, group, work, values[start:], clique_sink)
        _backward(theta, group, work, sink, clique_sink)
    flush(work.triples, clique_sink)
