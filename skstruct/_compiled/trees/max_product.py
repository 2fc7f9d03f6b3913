"""Exact MAP inference on trees."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import max_plus
from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import add_into, first_largest, largest
from skstruct._compiled.graphs.factors import (
    edge_table,
)
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials, read_unary
from skstruct._compiled.graphs.stopping import NEVER
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D, Ints1D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES, lane_max, load, maximum, splat, zeros


class MaxWork(NamedTuple):
    """One thread's scratch arrays."""

    belief: Floats2D  # (positions of the largest tree, padded K)
    message: Floats1D  # (padded K,)
    table: Floats1D  # (K · padded K,); empty if there are no edges
    labels: Ints1D  # (positions of the largest tree,)
    interrupted: Flags1D  # (1,)


def max_work(
    size: int, n_labels: int, width: int, has_edges: bool, interrupted: np.ndarray = NEVER
) -> MaxWork:
    table = zeros(n_labels * width * has_edges)
    return MaxWork(zeros(size, width), zeros(width), table, np.zeros(size, np.int32), interrupted)


@inline
def send_best(
    parent: np.ndarray,
    child: np.ndarray,
    table: np.ndarray,
    is_source: bool,
    n_labels: int,
    scratch: np.ndarray,
) -> None:
    """parent[a] += max_b child[b] + table[b, a], or table[a, b] if the child is the target."""
    if is_source:
        max_plus(scratch, table, child[:n_labels])
        add_into(parent, 1.0, scratch)
        return
    for a in range(n_labels):
        best = splat(-np.inf)
        for k in range(0, len(child), LANES):
            best = maximum(best, load(child, k) + load(table, a * len(child) + k))
        parent[a] += lane_max(best)


@inline
def best_child(
    label: int, child: np.ndarray, table: np.ndarray, is_source: bool, n_labels: int
) -> int:
    """Return the first label of a child that attains the maximum for its parent's label."""
    at, step = (label, len(child)) if is_source else (label * len(child), 1)
    best, choice = -np.inf, 0
    for b in range(n_labels):
        score = child[b] + table[np.uint64(at + b * step)]
        choice = b if score > best else choice
        best = score if score > best else best
    return choice


@entry
def max_product(
    theta: Potentials,
    forest: Forest,
    span: Span,
    work: MaxWork,
    values: Floats1D,
    labels: Ints1D,
) -> None:
    """Find the best score and the best labelling of each tree in a span.

    The scores go to ``values``, of shape (trees,). ``labels`` is (n,), or empty if only the scores
    are wanted.
    """
    belief = work.belief
    n_labels = theta.n_labels
    for tree in range(span[0], span[1]):
        start = forest.starts[tree]
        root = forest.starts[tree + 1] - start - 1
        for k in range(root + 1):
            read_unary(theta, forest.node[start + k], belief[k])
        for k in range(root):
            if work.interrupted[0]:
                return
            table = edge_table(theta, forest.edge[start + k], work.table)
            parent = belief[forest.parent[start + k]]
            send_best(parent, belief[k], table, forest.is_source[start + k], n_labels, work.message)
        values[tree] = largest(belief[root])
        if len(labels) == 0:
            continue
        labels[forest.node[start + root]] = work.labels[root] = first_largest(belief[root])
        for k in range(root - 1, -1, -1):
            table = edge_table(theta, forest.edge[start + k], work.table)
            above = work.labels[forest.parent[start + k]]
            label = best_child(above, belief[k], table, forest.is_source[start + k], n_labels)
            labels[forest.node[start + k]] = work.labels[k] = label
