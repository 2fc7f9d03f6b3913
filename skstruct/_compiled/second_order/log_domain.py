"""Max-product, and sum-product at any temperature, on chains of order 2 in the log domain.

    α_t(b, c) = θ_t(c) + θ(b, c) + T log Σ_a exp((α_{t−1}(a, b) + θ(a, b, c)) / T)

At a low temperature nearly all of those terms are negligible, and are passed over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import sparse_max_plus
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import (
    add_into,
    exp,
    exponentiate,
    fill,
    first_largest,
    largest,
    log,
    normalize,
    transpose,
)
from skstruct._compiled.graphs.factors import add_mass, edge_table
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
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D, Floats3D, Ints1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.toolchain.simd import (
    LANES,
    any_greater,
    lane_max,
    load,
    maximum,
    splat,
    store,
    zeros,
)
from skstruct._compiled.trees.soft_messages import NEGLIGIBLE, NO_MASS


class LogWork(NamedTuple):
    """One thread's scratch arrays. Arrays over pairs of labels are (padded K, padded K)."""

    alpha: Floats3D  # (positions, pairs): [later label, earlier label], with a maximum of 0
    flat: Floats2D  # (positions, padded K²): a view of the same
    pair: Floats2D  # (pairs): [earlier label, later label], with −∞ in the padding
    marginals: Floats2D  # (2, padded K²): of the pairs at two positions in a row, laid out as α
    vectors: Floats2D  # (3, padded K)
    rows: Ints1D  # (K,): the first labels that count
    table: Floats1D  # (K · padded K,)
    triples: Triples
    interrupted: Flags1D  # (1,)


def log_work(length: int, n_labels: int, width: int, interrupted: np.ndarray) -> LogWork:
    flat, pair = zeros(length, width**2), zeros(width, width)
    pair[...] = -np.inf
    return LogWork(
        alpha=flat.reshape(length, width, width),
        flat=flat,
        pair=pair,
        marginals=zeros(2, width**2),
        vectors=zeros(3, width),
        rows=np.zeros(n_labels, np.int32),
        table=zeros(n_labels * width),
        triples=empty_triples(n_labels, width, 0.0),
        interrupted=interrupted,
    )


@routine
def _send(scores: np.ndarray, b: int, work: LogWork, temperature: float, cost: float) -> None:
    """Set ``work.pair[b]`` to the soft maximum over a of scores[a] + θ(a, b, c).

    One entry of the table may be below its usual value by ``cost``.
    """
    triples, out = work.triples, work.pair[b]
    kept, terms = work.vectors[0], work.vectors[1]
    table, width = triples.by_first[b], len(out)
    cutoff = NEGLIGIBLE * temperature
    assured = splat(-np.inf)
    for k in range(0, width, LANES):
        assured = maximum(assured, load(scores, k) + load(triples.least[b], k))
    floor = lane_max(assured) - cost + cutoff
    count = 0
    for a in range(len(work.rows)):
        work.rows[count], kept[count] = a, scores[a]
        count += scores[a] + triples.greatest[b, a] >= floor
    sparse_max_plus(out, table, kept[:count], work.rows[:count])
    if temperature == 0 or count == 1:
        return
    inverse_temperature = 1 / temperature
    fill(terms, 0.0)
    for a in work.rows[:count]:
        for k in range(0, width, LANES):
            shortfall = scores[a] + load(table, a * width + k) - load(out, k)
            if any_greater(shortfall, cutoff):
                store(terms, k, load(terms, k) + exp(shortfall * inverse_temperature))
    for k in range(0, width, LANES):
        if any_greater(load(terms, k), 1.0):
            store(out, k, load(out, k) + temperature * log(maximum(load(terms, k), 1.0)))


@inline
def _send_through_clique(
    theta: Potentials, clique: int, before: np.ndarray, work: LogWork, temperature: float
) -> float:
    """Fill ``work.pair`` from the α before, and return what all its entries leave out."""
    triples = work.triples
    cost = clique_cost(theta.cliques, clique)
    a, middle, c = true_labels(theta.cliques, clique, triples)
    for b in range(theta.n_labels):
        if b != middle:
            _send(before[b], b, work, temperature, 0.0)
            continue
        at = a * len(theta.padding) + c
        saved = triples.by_first[b, at]
        triples.by_first[b, at] -= cost
        _send(before[b], b, work, temperature, cost)
        triples.by_first[b, at] = saved
    return triples.facts[TOP] + cost


@routine
def _forward(
    theta: Potentials,
    chains: Chains,
    index: int,
    work: LogWork,
    temperature: float,
    clique_sink: Sink,
) -> float:
    """Find a chain's α, and return the sum of their maxima; −∞ if no labelling is allowed."""
    n_labels, width = theta.n_labels, len(theta.padding)
    unary = work.vectors[2]
    value = 0.0
    read_unary(theta, chains.first[index], unary)
    for b in range(n_labels):
        fill(work.pair[b], unary[b])
    for t in range(1, chains.length[index]):
        node = chains.first[index] + t
        if t > 1:
            clique = chains.clique_to[node]
            select_clique(work.triples, theta.cliques, clique, theta.padding, clique_sink)
            value += _send_through_clique(theta, clique, work.alpha[t - 1], work, temperature)
        read_unary(theta, node, unary)
        table = edge_table(theta, chains.edge_to[node], work.table)
        for b in range(n_labels):
            add_into(work.pair[b], 1.0, unary)
            add_into(work.pair[b], 1.0, table[b * width :])
        transpose(work.alpha[t], work.pair, 1.0)
        top = largest(work.flat[t])
        if top == -np.inf or work.interrupted[0]:
            return -np.inf
        for k in range(0, width * width, LANES):
            store(work.flat[t], k, load(work.flat[t], k) - top)
        value += top
    return value


@inline
def _first_label_scores(
    theta: Potentials, clique: int, before: np.ndarray, b: int, c: int, work: LogWork
) -> None:
    """Put α(a, b) + θ(a, b, c) in ``work.vectors[0]``, for each a."""
    scores, triples = work.vectors[0], work.triples
    for k in range(0, len(scores), LANES):
        store(scores, k, load(before[b], k) + load(triples.by_last[b], c * len(scores) + k))
    a, middle, last = true_labels(theta.cliques, clique, triples)
    if b == middle and c == last:
        scores[a] -= theta.cliques.costs.cost[clique]


@entry
def best_labellings(
    theta: Potentials,
    chains: Chains,
    span: Span,
    work: LogWork,
    values: Floats1D,
    labels: Ints1D,
    clique_sink: Sink,
) -> None:
    """Find the best score and labelling of each chain in a span.

    They go to ``values``, of shape (chains,), and ``labels``, of shape (n,). The sink is unused.
    """
    for index in range(span[0], span[1]):
        first, last = chains.first[index], chains.length[index] - 1
        values[index] = _forward(theta, chains, index, work, 0.0, clique_sink)
        if values[index] == -np.inf:
            continue
        c, b = divmod(first_largest(work.flat[last]), len(theta.padding))
        labels[first + last], labels[first + last - 1] = c, b
        for t in range(last, 1, -1):
            clique = chains.clique_to[first + t]
            select_clique(work.triples, theta.cliques, clique, theta.padding, clique_sink)
            _first_label_scores(theta, clique, work.alpha[t - 1], b, c, work)
            b, c = first_largest(work.vectors[0]), b
            labels[first + t - 2] = b


@inline
def _spread_back(
    theta: Potentials,
    clique: int,
    t: int,
    pair: tuple[int, int, float, float],
    work: LogWork,
    temperature: float,
    clique_sink: Sink,
) -> None:
    """Share a pair's marginal at position t among the labels before it.

    ``pair`` is its two labels, its marginal and the chain's weight.
    """
    b, c, mass, weight = pair
    given, triples = work.vectors[0], work.triples
    width = len(given)
    _first_label_scores(theta, clique, work.alpha[t - 1], b, c, work)
    exponentiate(given, given, temperature)
    normalize(given)
    add_into(work.marginals[(t - 1) & 1, b * width : (b + 1) * width], mass, given)
    if len(clique_sink.edge_totals):
        mass *= weight
        triples.facts[PENDING] = clique
        add_into(triples.sums[b, c * width : (c + 1) * width], mass, given)
        a, middle, last = true_labels(theta.cliques, clique, triples)
        if b == middle and c == last:
            clique_sink.true_mass[clique] += mass * given[a]


@entry
def log_sum_product(
    theta: Potentials,
    chains: Chains,
    span: Span,
    work: LogWork,
    temperature: float,
    values: Floats1D,
    sink: Sink,
    clique_sink: Sink,
) -> None:
    """Run sum-product on a span of chains, and give the sinks their marginals.

    Each chain's T log Z goes to ``values``, of shape (chains,).
    """
    n_labels, width = theta.n_labels, len(theta.padding)
    for index in range(span[0], span[1]):
        first, last = chains.first[index], chains.length[index] - 1
        values[index] = _forward(theta, chains, index, work, temperature, clique_sink)
        if work.interrupted[0]:
            return
        exponentiate(work.marginals[last & 1], work.flat[last], temperature)
        values[index] += temperature * math.log(normalize(work.marginals[last & 1]))
        weight = sink.weight[first]
        fill(sink.marginals[first], 0.0)
        for t in range(last, 0, -1):
            node = first + t
            clique = chains.clique_to[node]
            if t > 1:
                select_clique(work.triples, theta.cliques, clique, theta.padding, clique_sink)
            fill(work.marginals[(t - 1) & 1], 0.0)
            fill(sink.marginals[node], 0.0)
            for c in range(n_labels):
                for b in range(n_labels):
                    mass = work.marginals[t & 1, c * width + b]
                    if mass <= NO_MASS:
                        continue
                    sink.marginals[node, c] += mass
                    if len(sink.edge_totals):
                        add_mass(sink, chains.edge_to[node], b * width + c, weight * mass)
                    if t == 1:
                        sink.marginals[first, b] += mass
                    else:
                        pair = b, c, mass, weight
                        _spread_back(theta, clique, t, pair, work, temperature, clique_sink)
    flush(work.triples, clique_sink)
