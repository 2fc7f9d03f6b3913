"""Block-coordinate pairwise Frank-Wolfe steps on the dual, one tree at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Rows, add_entry, gather, read_entry, scatter
from skstruct._compiled.algebra.vectors import fill, scale_into
from skstruct._compiled.frank_wolfe.atoms import (
    Atoms,
    Tree,
    add_overlaps,
    add_scores,
    admit,
    extremes,
    open_tree,
    prune,
    read_gradient,
    search,
    shift_agreement,
)
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.jit import entry, inline
from skstruct._compiled.toolchain.simd import LANES
from skstruct._compiled.trees.max_product import MaxWork

_MOST_STEPS = 6  # in one visit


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
    table: np.ndarray
    direction: np.ndarray  # zeros shaped like the edge weights
    probe: np.ndarray  # (rows of the node table, LANES) zeros
    lanes: np.ndarray  # (2, LANES)


class Move(NamedTuple):
    """Two atoms, and the positions whose nodes and edges they label differently."""

    to: int
    away: int
    nodes: np.ndarray
    edges: np.ndarray


class Rule(NamedTuple):
    write: Rows
    weight: np.ndarray
    kappa: float
    tied: bool
    searching: bool  # look for a new atom before stepping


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
def _shift_edge(
    rows: Rows, table: np.ndarray, tree: Tree, k: int, slot: int, amount: float, tied: bool
) -> None:
    """table += amount · (an atom's features on one edge)."""
    pair = tree.pairs[k, slot]
    add_entry(rows, table, tree.edge[k], pair, amount / 2 if tied else amount)
    if tied:
        mirrored = pair % tree.width * tree.width + pair // tree.width
        add_entry(rows, table, tree.edge[k], mirrored, amount / 2)


@inline
def _shift_edges(
    rows: Rows, table: np.ndarray, tree: Tree, move: Move, amount: float, tied: bool
) -> None:
    """table += amount · (f(to) − f(away)) over the edge features."""
    for k in move.edges:
        _shift_edge(rows, table, tree, k, move.to, amount, tied)
        _shift_edge(rows, table, tree, k, move.away, -amount, tied)


@inline
def _edge_slope(rows: Rows, table: np.ndarray, tree: Tree, move: Move) -> float:
    """table · (f(to) − f(away)) over the edge features."""
    slope = 0.0
    for k in move.edges:
        slope += read_entry(rows, table, tree.edge[k], tree.pairs[k, move.to])
        slope -= read_entry(rows, table, tree.edge[k], tree.pairs[k, move.away])
    return slope


@inline
def _node_curvature(tree: Tree, gram: np.ndarray, move: Move) -> float:
    """‖f(to) − f(away)‖² over the node features."""
    norm, size = 0.0, len(tree.node)
    for count, i in enumerate(move.nodes):
        gained, lost = tree.labels[i, move.to], tree.labels[i, move.away]
        norm += gram[i * size + i]
        for j in move.nodes[:count]:
            to, away = tree.labels[j, move.to], tree.labels[j, move.away]
            agreement = (
                int(gained == to) + int(lost == away) - int(gained == away) - int(lost == to)
            )
            norm += agreement * gram[i * size + j]
    return 2 * norm


@inline
def _compare(tree: Tree, to: int, away: int, out: np.ndarray) -> Move:
    n_nodes = n_edges = 0
    for k in range(len(tree.node)):
        out[0, n_nodes] = out[1, n_edges] = k
        n_nodes += tree.labels[k, to] != tree.labels[k, away]
        n_edges += (tree.parent[k] != k) & (tree.pairs[k, to] != tree.pairs[k, away])
    return Move(to, away, out[0, :n_nodes], out[1, :n_edges])


@inline
def _step(
    theta: Potentials,
    tree: Tree,
    gram: np.ndarray,
    count: int,
    move: Move,
    work: StepWork,
    rule: Rule,
) -> None:
    """Move the best amount of mass from one atom to another."""
    size, weight, kappa = len(tree.node), rule.weight[tree.node[0]], rule.kappa
    to, away = move.to, move.away
    _shift_edges(theta.edges, work.direction, tree, move, 1.0, rule.tied)
    norm = _node_curvature(tree, gram, move) + _edge_slope(theta.edges, work.direction, tree, move)
    _shift_edges(theta.edges, work.direction, tree, move, -1.0, rule.tied)
    curvature = weight * max(norm, 0.0) + 4 * kappa * (len(move.nodes) + len(move.edges))
    step = min((work.scores[to] - work.scores[away]) / curvature, tree.mass[away])
    tree.mass[to] += step
    tree.mass[away] -= step
    for i in move.nodes:
        gained, lost = tree.labels[i, to], tree.labels[i, away]
        work.change[i, gained] += step
        work.change[i, lost] -= step
        work.gradient[i, gained] -= 2 * kappa * step
        work.gradient[i, lost] += 2 * kappa * step
        for j in range(size):
            response = weight * step * gram[i * size + j]
            work.gradient[j, gained] -= response
            work.gradient[j, lost] += response
    _shift_edges(theta.edges, theta.edge_table, tree, move, -weight * step, rule.tied)
    for k in move.edges[: len(move.edges) if kappa > 0 else 0]:
        shift_agreement(tree.pairs[k], to, away, -2 * kappa * step, work.overlaps[:count])


@inline
def _improve(
    theta: Potentials, tree: Tree, gram: np.ndarray, count: int, work: StepWork, rule: Rule
) -> float:
    """Step from the worst atom to the best a few times; returns the gap before the first."""
    scores = work.scores[:count]
    work.overlaps[:count] = 0.0
    if rule.kappa > 0:
        add_overlaps(tree, count, -2 * rule.kappa, work.overlaps, work.zero)
    first_gap = 0.0
    for attempt in range(min(_MOST_STEPS, 2 * count - 3)):
        for slot in range(count):
            scores[slot] = work.overlaps[slot]
        add_scores(theta, tree, work.gradient, work.table, scores)
        to, away, gap = extremes(tree, scores)
        first_gap = gap if attempt == 0 else first_gap
        if not gap > 0.1 * first_gap:
            break
        _step(theta, tree, gram, count, _compare(tree, to, away, work.differing), work, rule)
    for k, node in enumerate(tree.node):
        scatter(rule.write, theta.node_table, node, -rule.weight[node], work.change[k])
        fill(work.change[k], 0.0)
    return first_gap


@entry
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
        tree, count = open_tree(forest, index, atoms, index, len(theta.padding)), atoms.used[index]
        read_gradient(theta, tree, count, rule.kappa, work.gradient)
        if rule.searching and count < len(tree.mass):
            for k in range(len(tree.node)):
                scale_into(search_work.belief[k], 1.0, work.gradient[k])
            search(theta, tree, count, rule.kappa, search_work, work.scores, rule.searching)
            count = admit(tree, count, search_work.labels)
        gaps[index] = 0.0
        if count == 1:
            continue
        gram = grams.values[grams.starts[index] : grams.starts[index + 1]]
        if not grams.ready[index]:
            _fill_gram(theta, tree, gram, work, rule)
            grams.ready[index] = True
        gaps[index] = rule.weight[tree.node[0]] * _improve(theta, tree, gram, count, work, rule)
        atoms.used[index] = prune(tree, count)
