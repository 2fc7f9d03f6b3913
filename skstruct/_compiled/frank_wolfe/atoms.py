"""One tree's marginals as a mixture of a few labellings, its atoms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import fill
from skstruct._compiled.frank_wolfe.search import define_search
from skstruct._compiled.graphs.factors import (
    add_mass,
    edge_table,
)
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.arrays import Floats1D, Ints2D
from skstruct._compiled.toolchain.decorators import inline, view
from skstruct._compiled.trees.max_product import MaxWork


class Atoms(NamedTuple):
    """Slots for labellings of one tree, of which the first ``count`` are in use."""

    labels: Ints2D  # (positions, slots)
    pairs: Ints2D  # (positions, slots): where the edge to the parent's labels are in a table
    mass: Floats1D  # (slots,), summing to 1 over those in use


def empty_atoms(size: int, n_slots: int) -> Atoms:
    labels, pairs = np.zeros((2, size, n_slots), np.int32)
    return Atoms(labels, pairs, np.zeros(n_slots))


class Tree(NamedTuple):
    """One tree's slices of a ``Forest``, each (positions,), and the arrays of its ``Atoms``."""

    node: np.ndarray
    parent: np.ndarray
    edge: np.ndarray
    is_source: np.ndarray
    labels: np.ndarray
    pairs: np.ndarray
    mass: np.ndarray
    width: int  # padded K


@inline
def open_tree(forest: Forest, index: int, atoms: Atoms, width: int) -> Tree:
    a, b = forest.starts[index], forest.starts[index + 1]
    node, parent, edge = forest.node[a:b], forest.parent[a:b], forest.edge[a:b]
    return Tree(
        node, parent, edge, forest.is_source[a:b], atoms.labels, atoms.pairs, atoms.mass, width
    )


@inline
def admit(tree: Tree, count: int, labels: np.ndarray) -> int:
    """Add a labelling with no mass unless it is an atom already; returns the new count."""
    size = len(tree.node)
    for slot in range(count):
        k = 0
        while k < size and tree.labels[k, slot] == labels[k]:
            k += 1
        if k == size:
            return count
    for k in range(size):
        child, parent = labels[k], labels[tree.parent[k]]
        source, target = (child, parent) if tree.is_source[k] else (parent, child)
        tree.labels[k, count], tree.pairs[k, count] = child, source * tree.width + target
    tree.mass[count] = 0.0
    return count + 1


@inline
def prune(tree: Tree, count: int) -> int:
    """Drop the atoms that have no mass; returns the new count."""
    for slot in range(count - 1, -1, -1):
        if tree.mass[slot] <= 0:
            count -= 1
            tree.mass[slot] = tree.mass[count]
            for k in range(len(tree.node)):
                tree.labels[k, slot] = tree.labels[k, count]
                tree.pairs[k, slot] = tree.pairs[k, count]
    return count


@inline
def extremes(tree: Tree, scores: np.ndarray) -> tuple[int, int, float]:
    """Return the best atom, the worst that has mass, and how far the best is above the mean."""
    to, away = 0, 0
    best, worst = -np.inf, np.inf
    mean = 0.0
    for slot, score in enumerate(scores):
        mean += tree.mass[slot] * score
        to, best = (slot, score) if score > best else (to, best)
        away_score = score if tree.mass[slot] > 0 else np.inf
        away, worst = (slot, away_score) if away_score < worst else (away, worst)
    return to, away, best - mean if best > worst else 0.0


@inline
def add_scores(
    theta: Potentials, tree: Tree, unary: np.ndarray, scratch: np.ndarray, scores: np.ndarray
) -> None:
    """Add each atom's score under some unaries and the edge tables."""
    root = len(tree.node) - 1
    for slot in range(len(scores)):
        scores[slot] += unary[root, tree.labels[root, slot]]
    for k in range(root):
        table = edge_table(theta, tree.edge[k], scratch)
        row = unary[k]
        labels, pairs = tree.labels[k], tree.pairs[k]
        for slot in range(len(scores)):
            scores[slot] += row[labels[slot]] + table[pairs[slot]]


@view
def _edge_marginal(tree: Tree, k: int) -> tuple[np.ndarray, np.ndarray]:
    return tree.pairs[k], tree.mass


_search = define_search(_edge_marginal)


@inline
def best_labelling(
    theta: Potentials, tree: Tree, count: int, kappa: float, work: MaxWork, saved: np.ndarray
) -> float:
    """Maximise θ − 2κμ over labellings, where μ mixes the first ``count`` atoms."""
    mass = tree.mass[:count]
    mixture = Tree(
        tree.node, tree.parent, tree.edge, tree.is_source, tree.labels, tree.pairs, mass, tree.width
    )
    return _search(theta, mixture, kappa, work, saved, True)


@inline
def add_marginals(tree: Tree, count: int, sink: Sink) -> None:
    """Give the sink the marginals of the mixture of the first ``count`` atoms."""
    for k, node in enumerate(tree.node):
        fill(sink.marginals[node], 0.0)
        for slot in range(count):
            sink.marginals[node, tree.labels[k, slot]] += tree.mass[slot]
            if k < len(tree.node) - 1 and len(sink.edge_totals):
                amount = sink.weight[node] * tree.mass[slot]
                add_mass(sink, tree.edge[k], tree.pairs[k, slot], amount)
