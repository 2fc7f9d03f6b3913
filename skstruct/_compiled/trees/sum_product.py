"""Exact marginals and the log partition function on trees."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import weighted_sum
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import (
    TINY,
    add_into,
    exp,
    exponentiate,
    fill,
    largest,
    log,
    normalize,
    scale_into,
    total,
)
from skstruct._compiled.graphs.factors import close_total, open_total
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials, Sink, read_unary
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES, any_greater, load, maximum, store, zeros
from skstruct._compiled.trees.soft_messages import (
    KEY,
    NO_MASS,
    TOP,
    Factor,
    empty_factor,
    is_scaled,
    select,
    send_soft,
)


class SumWork(NamedTuple):
    """One thread's scratch arrays.

    A position's belief is that of its subtree. It is stored as scaled probabilities or in the log
    domain, whichever the edge to its parent takes.
    """

    belief: Floats2D  # (positions of the largest tree, padded K)
    message: Floats2D  # like belief: to the parent, where that is in scaled probabilities
    vector: Floats1D  # (padded K,)
    table: Floats1D  # (K · padded K,)
    factor: Factor
    interrupted: Flags1D  # (1,)


def sum_work(
    size: int, n_labels: int, width: int, has_edges: bool, interrupted: np.ndarray
) -> SumWork:
    factor = empty_factor(n_labels, width, has_edges)
    belief, message = zeros(size, width), zeros(size, width)
    return SumWork(belief, message, zeros(width), zeros(len(factor.table)), factor, interrupted)


@inline
def _add_log(scores: np.ndarray, message: np.ndarray, temperature: float) -> None:
    for k in range(0, len(scores), LANES):
        store(scores, k, load(scores, k) + temperature * log(load(message, k)))


@inline
def _upward(
    theta: Potentials, forest: Forest, tree: int, work: SumWork, temperature: float
) -> float:
    """Send messages to the root, and return T log Z.

    A scaled message to the very next position is multiplied in, so a chain takes no logarithms.
    """
    start = forest.starts[tree]
    factor = work.factor
    n_labels = theta.n_labels
    root = forest.starts[tree + 1] - start - 1
    value = 0.0
    pending = False
    for k in range(root + 1):
        if work.interrupted[0]:
            break
        belief = work.belief[k]
        parent = forest.parent[start + k]
        if k < root:
            select(factor, theta, forest.edge[start + k], temperature)
            value += factor.facts[TOP]
        if k < root and not is_scaled(factor):
            if pending:
                _add_log(belief, work.message[k - 1], temperature)
            top = largest(belief)
            for j in range(0, len(belief), LANES):
                store(belief, j, load(belief, j) - top)
            send_soft(work.vector, belief, factor, forest.is_source[start + k], n_labels)
            add_into(work.belief[parent], 1.0, work.vector)
            value += top
            pending = False
            continue
        value += exponentiate(belief, belief, temperature)
        if pending:
            for j in range(0, len(belief), LANES):
                store(belief, j, load(belief, j) * load(work.message[k - 1], j))
        mass = total(belief)
        scale_into(belief, 1 / mass, belief)
        value += temperature * math.log(mass)
        if k < root:
            table = factor.by_source if forest.is_source[start + k] else factor.by_target
            weighted_sum(work.message[k], table, belief[:n_labels])
            pending = parent == k + 1
            if not pending:
                _add_log(work.belief[parent], work.message[k], temperature)
    return value


@inline
def _descend_scaled(
    child: np.ndarray, parent: np.ndarray, work: SumWork, k: int, is_source: bool, n_labels: int
) -> None:
    """μ_child = belief ⊙ (table · ratio), leaving ratio = μ_parent / message in the message."""
    ratio, belief = work.message[k], work.belief[k]
    for j in range(0, len(ratio), LANES):
        store(ratio, j, load(parent, j) / maximum(load(ratio, j), TINY))
    table = work.factor.by_target if is_source else work.factor.by_source
    weighted_sum(child, table, ratio[:n_labels])
    for j in range(0, len(child), LANES):
        store(child, j, load(child, j) * load(belief, j))


@inline
def _add_scaled_marginal(
    out: np.ndarray,
    table: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    marginal: np.ndarray,
    weight: float,
) -> None:
    """out += weight · table ⊙ (source ⊗ target), in the rows where the marginal has mass."""
    width = len(source)
    for a in range(width):
        if marginal[a] > NO_MASS:
            row = weight * source[a]
            for j in range(0, width, LANES):
                at = a * width + j
                store(out, at, load(out, at) + row * load(table, at) * load(target, j))


@inline
def _descend_in_logs(
    child: np.ndarray,
    parent: np.ndarray,
    work: SumWork,
    k: int,
    is_source: bool,
    temperature: float,
    out: np.ndarray,
    weight: float,
) -> None:
    """Spread each likely label of the parent over the child's, adding to ``out`` unless empty."""
    table = work.factor.by_target if is_source else work.factor.by_source
    width = len(child)
    given = work.vector
    inverse_temperature = 1 / temperature
    fill(child, 0.0)
    for a in range(width):
        if parent[a] <= NO_MASS:
            continue
        for j in range(0, width, LANES):
            store(given, j, load(work.belief[k], j) + load(table, a * width + j))
        top = largest(given)
        for j in range(0, width, LANES):
            score = (load(given, j) - top) * inverse_temperature
            store(given, j, exp(score) if any_greater(score, -42.0) else maximum(score, 0.0))
        normalize(given)
        add_into(child, parent[a], given)
        if len(out) and is_source:
            for b in range(len(out) // width):
                out[b * width + a] += weight * parent[a] * given[b]
        elif len(out):
            add_into(out[a * width : (a + 1) * width], weight * parent[a], given)


@entry
def sum_product(
    theta: Potentials,
    forest: Forest,
    span: Span,
    work: SumWork,
    temperature: float,
    values: Floats1D,
    sink: Sink,
) -> None:
    """Run sum-product on a span of trees, and give the sink their marginals.

    Each tree's T log Z goes to ``values``, of shape (trees,).
    """
    factor = work.factor
    wants_edges = len(sink.edge_totals) > 0
    factor.facts[KEY] = -1
    for tree in range(span[0], span[1]):
        start = forest.starts[tree]
        root = forest.starts[tree + 1] - start - 1
        for k in range(root + 1):
            read_unary(theta, forest.node[start + k], work.belief[k])
        values[tree] = _upward(theta, forest, tree, work, temperature)
        weight = sink.weight[forest.node[start]]
        scale_into(sink.marginals[forest.node[start + root]], 1.0, work.belief[root])
        for k in range(root - 1, -1, -1):
            if work.interrupted[0]:
                return
            edge, is_source = forest.edge[start + k], forest.is_source[start + k]
            child = sink.marginals[forest.node[start + k]]
            parent = sink.marginals[forest.node[start + forest.parent[start + k]]]
            select(factor, theta, edge, temperature)
            out = open_total(sink, edge, work.table) if wants_edges else work.table[:0]
            if is_scaled(factor):
                _descend_scaled(child, parent, work, k, is_source, theta.n_labels)
                if wants_edges:
                    source, target, marginal = work.belief[k], work.message[k], child
                    if not is_source:
                        source, target, marginal = target, source, parent
                    _add_scaled_marginal(out, factor.by_source, source, target, marginal, weight)
            else:
                _descend_in_logs(child, parent, work, k, is_source, temperature, out, weight)
            if wants_edges:
                close_total(sink, edge, work.table)
