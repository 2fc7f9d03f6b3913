"""Block-coordinate pairwise Frank-Wolfe steps on the dual, one tree at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.atoms import (
    Atoms,
    Tree,
    add_overlaps,
    open_tree,
    pair_at,
    read_gradient,
    search,
)
from skstruct._compiled.jit import inline, kernel
from skstruct._compiled.max_product import MaxWork
from skstruct._compiled.ordering import Forest
from skstruct._compiled.rows import Potentials, Rows, add_entry, gather, read_entry, scatter
from skstruct._compiled.simd import LANES
from skstruct._compiled.vectors import fill, scale_into


class Grams(NamedTuple):
    """Each tree's matrix of x_i · x_j, worked out at its first step."""

    starts: np.ndarray
    values: np.ndarray
    ready: np.ndarray


class StepWork(NamedTuple):
    gradient: np.ndarray  # unary − 2κμ at each position
    change: np.ndarray  # of each position's marginal during this visit
    scores: np.ndarray  # of each atom
    overlaps: np.ndarray  # the κ term of the atoms' edges
    differing: np.ndarray  # (2, positions): where the two atoms of a step differ: nodes, edges
    zero: np.ndarray  # one table of zeros
    direction: np.ndarray  # zeros shaped like the edge weights
    probe: np.ndarray  # (rows of the node table, LANES) zeros
    lanes: np.ndarray  # (2, LANES)


class Rule(NamedTuple):
    write: Rows
    weight: np.ndarray
    kappa: float
    tied: bool
    searching: bool  # look for a new atom before stepping
    n_steps: int


@inline
def _fill_gram(theta: Potentials, tree: Tree, gram: np.ndarray, work: StepWork, rule: Rule) -> None:
    """Put LANES nodes' features in the lanes of an empty table, and read it with every node's."""
    size, unit = len(tree.node), work.lanes[0]
    for first in range(0, size, LANES):
        count = min(LANES, size - first)
        for sign in (1.0, -1.0):
            for lane in range(count):
                fill(unit, 0.0)
                unit[lane] = 1.0
                scatter(rule.write, work.probe, tree.node[first + lane], sign, unit)
            for j in range(first, size if sign > 0 else 0):
                products = gather(theta.nodes, work.probe, tree.node[j], work.lanes[1])
                for i in range(first, first + count):
                    gram[i * size + j] = gram[j * size + i] = products[i - first]


@inline
def _score(theta: Potentials, tree: Tree, count: int, work: StepWork) -> None:
    scores, root = work.scores, len(tree.node) - 1
    for slot in range(count):
        scores[slot] = work.overlaps[slot] + work.gradient[root, tree.labels[root, slot]]
    for k in range(root):
        for slot in range(count):
            pair = read_entry(theta.edges, theta.edge_table, tree.edge[k], pair_at(tree, k, slot))
            scores[slot] += work.gradient[k, tree.labels[k, slot]] + pair


@inline
def _shift_edges(
    rows: Rows, table: np.ndarray, tree: Tree, at: np.ndarray, slot: int, amount: float, tied: bool
) -> None:
    """table += amount · (an atom's edge features at some positions)."""
    for k in at:
        pair = pair_at(tree, k, slot)
        add_entry(rows, table, tree.edge[k], pair, amount / 2 if tied else amount)
        if tied:
            mirrored = pair % tree.width * tree.width + pair // tree.width
            add_entry(rows, table, tree.edge[k], mirrored, amount / 2)


@inline
def _edge_curvature(
    rows: Rows, tree: Tree, edges: np.ndarray, to: int, away: int, work: StepWork, tied: bool
) -> float:
    """‖f(to) − f(away)‖² over the edge features."""
    norm = 0.0
    for sign in (1.0, -1.0):
        for slot, amount in ((to, sign), (away, -sign)):
            _shift_edges(rows, work.direction, tree, edges, slot, amount, tied)
        for k in edges[: len(edges) if sign > 0 else 0]:
            norm += read_entry(rows, work.direction, tree.edge[k], pair_at(tree, k, to))
            norm -= read_entry(rows, work.direction, tree.edge[k], pair_at(tree, k, away))
    return norm


@inline
def _node_curvature(tree: Tree, gram: np.ndarray, nodes: np.ndarray, to: int, away: int) -> float:
    """‖f(to) − f(away)‖² over the node features."""
    norm = 0.0
    for i in nodes:
        gained, lost = tree.labels[i, to], tree.labels[i, away]
        for j in nodes:
            same = int(gained == tree.labels[j, to]) + int(lost == tree.labels[j, away])
            opposed = int(gained == tree.labels[j, away]) + int(lost == tree.labels[j, to])
            norm += (same - opposed) * gram[i * len(tree.node) + j]
    return norm


@inline
def _differences(tree: Tree, to: int, away: int, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_nodes = n_edges = 0
    for k, parent in enumerate(tree.parent):
        differs = tree.labels[k, to] != tree.labels[k, away]
        out[0, n_nodes] = out[1, n_edges] = k
        n_nodes += differs
        n_edges += (parent != k) & (
            differs | (tree.labels[parent, to] != tree.labels[parent, away])
        )
    return out[0, :n_nodes], out[1, :n_edges]


@inline
def _step(
    theta: Potentials,
    tree: Tree,
    gram: np.ndarray,
    count: int,
    to: int,
    away: int,
    work: StepWork,
    rule: Rule,
) -> None:
    """Move the best amount of mass from one atom to another."""
    size, weight, kappa = len(tree.node), rule.weight[tree.node[0]], rule.kappa
    nodes, edges = _differences(tree, to, away, work.differing)
    norm = _node_curvature(tree, gram, nodes, to, away)
    norm += _edge_curvature(theta.edges, tree, edges, to, away, work, rule.tied)
    curvature = weight * max(norm, 0.0) + 4 * kappa * (len(nodes) + len(edges))
    step = min((work.scores[to] - work.scores[away]) / curvature, tree.mass[away])
    tree.mass[to] += step
    tree.mass[away] -= step
    for i in nodes:
        gained, lost = tree.labels[i, to], tree.labels[i, away]
        work.change[i, gained] += step
        work.change[i, lost] -= step
        work.gradient[i, gained] -= 2 * kappa * step
        work.gradient[i, lost] += 2 * kappa * step
        for j in range(size):
            response = weight * step * gram[i * size + j]
            work.gradient[j, gained] -= response
            work.gradient[j, lost] += response
    for slot, amount in ((to, -weight * step), (away, weight * step)):
        _shift_edges(theta.edges, theta.edge_table, tree, edges, slot, amount, rule.tied)
    for k in edges[: len(edges) if kappa > 0 else 0]:
        gained, lost = pair_at(tree, k, to), pair_at(tree, k, away)
        for slot in range(count):
            pair = pair_at(tree, k, slot)
            work.overlaps[slot] -= 2 * kappa * step * (int(pair == gained) - int(pair == lost))


@inline
def _admit(tree: Tree, count: int, labels: np.ndarray) -> int:
    """Add a labelling with no mass unless it is an atom already; returns the new count."""
    size = len(tree.node)
    for slot in range(count):
        k = 0
        while k < size and tree.labels[k, slot] == labels[k]:
            k += 1
        if k == size:
            return count
    for k in range(size):
        tree.labels[k, count] = labels[k]
    tree.mass[count] = 0.0
    return count + 1


@inline
def _prune(tree: Tree, count: int) -> int:
    for slot in range(count - 1, -1, -1):
        if tree.mass[slot] <= 0:
            count -= 1
            tree.mass[slot] = tree.mass[count]
            for k in range(len(tree.node)):
                tree.labels[k, slot] = tree.labels[k, count]
    return count


@inline
def _improve(
    theta: Potentials, tree: Tree, gram: np.ndarray, count: int, work: StepWork, rule: Rule
) -> float:
    """Step from the worst atom to the best a few times; returns the gap before the first."""
    work.overlaps[:count] = 0.0
    if rule.kappa > 0:
        add_overlaps(tree, count, -2 * rule.kappa, work.overlaps, work.zero)
    for k in range(len(tree.node)):
        fill(work.change[k], 0.0)
    first_gap = 0.0
    for attempt in range(rule.n_steps):
        _score(theta, tree, count, work)
        to, away, worst, mean = 0, 0, np.inf, 0.0
        for slot, score in enumerate(work.scores[:count]):
            mean += tree.mass[slot] * score
            to = slot if score > work.scores[to] else to
            if tree.mass[slot] > 0 and score < worst:
                away, worst = slot, score
        gap = work.scores[to] - mean
        first_gap = gap if attempt == 0 else first_gap
        if not work.scores[to] > worst or gap < 0.1 * first_gap:
            break
        _step(theta, tree, gram, count, to, away, work, rule)
    for k, node in enumerate(tree.node):
        scatter(rule.write, theta.node_table, node, -rule.weight[node], work.change[k])
    return first_gap


@kernel
def visit(
    theta: Potentials,
    forest: Forest,
    atoms: Atoms,
    grams: Grams,
    order: np.ndarray,
    work: StepWork,
    search_work: MaxWork,
    rule: Rule,
    gaps: np.ndarray,
) -> None:
    """Improve some trees in turn, and record the weighted Frank-Wolfe gap found at each."""
    for index in order:
        tree, count = open_tree(forest, atoms, index, len(theta.padding)), atoms.count[index]
        read_gradient(theta, tree, count, rule.kappa, work.gradient)
        if rule.searching and count < len(tree.mass):
            for k in range(len(tree.node)):
                scale_into(search_work.belief[k], 1.0, work.gradient[k])
            search(theta, tree, count, rule.kappa, search_work, work.scores, rule.searching)
            count = _admit(tree, count, search_work.labels)
        gaps[index] = 0.0
        if count == 1:
            continue
        gram = grams.values[grams.starts[index] : grams.starts[index + 1]]
        if not grams.ready[index]:
            _fill_gram(theta, tree, gram, work, rule)
            grams.ready[index] = True
        gaps[index] = rule.weight[tree.node[0]] * _improve(theta, tree, gram, count, work, rule)
        atoms.count[index] = _prune(tree, count)
