"""Block-coordinate pairwise Frank-Wolfe steps on the dual, one tree at a time.

Mass moves from the worst labelling that the marginals hold to the best. The two agree on most
nodes, and each connected part on which they differ takes a step of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Rows, gather, read_entry, scatter
from skstruct._compiled.algebra.vectors import fill, scale_into
from skstruct._compiled.frank_wolfe.sparse_marginals import (
    Branches,
    SparseMarginals,
    best_labelling,
    drop_empty,
    edge_gradient,
    extreme_within,
    find_slot,
    open_branches,
    read_gradient,
    slots_of,
)
from skstruct._compiled.graphs.constraints import TableRules, add_pair
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.arrays import (
    Flags1D,
    Floats1D,
    Floats2D,
    Ints1D,
    Longs1D,
    Longs2D,
)
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import LANES
from skstruct._compiled.trees.max_product import MaxWork


class Grams(NamedTuple):
    """Each tree's Gram matrix of x_i · x_j, worked out at its first step."""

    starts: Longs1D  # (trees + 1,): where each matrix starts in ``values``
    values: Floats1D  # (Σ size²,): the matrices, flat
    ready: Flags1D  # (trees,): whether the matrix has been worked out


class StepWork(NamedTuple):
    """Scratch arrays, with as many positions as the largest tree has."""

    gradient: Floats2D  # (positions, padded K): unary − 2κμ
    change: Floats2D  # (positions, padded K): how the marginals have moved during this visit
    away: Ints1D  # (positions,): the worst labelling
    links: Longs2D  # (3, positions): each one's part, each part's first, and the next in a part
    part: Longs2D  # (3, positions): room for the arrays of a ``Move``
    saved: Floats1D  # (K · padded K,)
    direction: Floats2D  # (tables, K · padded K) zeros, like the edge weights
    probe: Floats2D  # (rows of the node table, LANES) zeros
    lanes: Floats2D  # (2, LANES)


class Move(NamedTuple):
    """A step on one part: its positions, with their children, and two slots at each."""

    at: np.ndarray  # (positions,)
    to: np.ndarray  # (positions,): the slot that receives mass
    away: np.ndarray  # (positions,): the slot that gives it up


class Rule(NamedTuple):
    """How a step is chosen, and how the weights follow it."""

    write: Rows  # the features by which a node's change is added to the node table
    weight: Floats1D  # (n,): C · s
    kappa: float
    tables: TableRules
    symmetry: TableRules  # the same without signs, for a direction
    searching: bool  # whether the best labelling may use pairs that have no mass yet


@inline
def _fill_gram(
    theta: Potentials, tree: Branches, gram: np.ndarray, work: StepWork, rule: Rule
) -> None:
    """Put LANES nodes' features in the lanes of an empty table, and read it with every node's."""
    size = len(tree.node)
    unit = work.lanes[0]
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
def _shift_edges(
    rows: Rows, table: np.ndarray, tree: Branches, move: Move, amount: float, rules: TableRules
) -> None:
    """table += amount · (f(to) − f(away)) over the edge features."""
    for t, k in enumerate(move.at):
        for side in range(2 if tree.parent[k] != k else 0):
            pair = tree.marginals.pair[move.away[t] if side else move.to[t]]
            signed = -amount if side else amount
            add_pair(rows, table, tree.edge[k], pair, tree.width, signed, rules)


@inline
def _curvature(
    theta: Potentials, tree: Branches, gram: np.ndarray, move: Move, work: StepWork, rule: Rule
) -> float:
    """weight · ‖f(to) − f(away)‖² + 2κ‖to − away‖²."""
    marginals = tree.marginals
    size = len(tree.node)
    norm = 0.0
    n_blocks = 0
    _shift_edges(theta.edges, work.direction, tree, move, 1.0, rule.symmetry)
    for t, k in enumerate(move.at):
        to_label, away_label = marginals.label[move.to[t]], marginals.label[move.away[t]]
        n_blocks += int(to_label != away_label) + int(tree.parent[k] != k)
        if tree.parent[k] != k:
            norm += read_entry(
                theta.edges, work.direction, tree.edge[k], marginals.pair[move.to[t]]
            )
            norm -= read_entry(
                theta.edges, work.direction, tree.edge[k], marginals.pair[move.away[t]]
            )
        for u in range(len(move.at) if to_label != away_label else 0):
            to, away = marginals.label[move.to[u]], marginals.label[move.away[u]]
            same = (
                int(to_label == to)
                + int(away_label == away)
                - int(to_label == away)
                - int(away_label == to)
            )
            norm += same * gram[k * size + move.at[u]]
    _shift_edges(theta.edges, work.direction, tree, move, -1.0, rule.symmetry)
    return rule.weight[tree.node[0]] * max(norm, 0.0) + 4 * rule.kappa * n_blocks


@inline
def _step(
    theta: Potentials, tree: Branches, gram: np.ndarray, move: Move, work: StepWork, rule: Rule
) -> None:
    """Move the best amount of mass on one part."""
    marginals = tree.marginals
    size = len(tree.node)
    weight, kappa = rule.weight[tree.node[0]], rule.kappa
    slope = 0.0
    most = np.inf
    for t, k in enumerate(move.at):
        to, away = move.to[t], move.away[t]
        slope += work.gradient[k, marginals.label[to]] - work.gradient[k, marginals.label[away]]
        most = min(most, marginals.mass[away])
        if tree.parent[k] != k:
            slope += edge_gradient(theta, tree, k, to, kappa)
            slope -= edge_gradient(theta, tree, k, away, kappa)
    if not slope > 0:
        return
    step = min(slope / _curvature(theta, tree, gram, move, work, rule), most)
    for t, k in enumerate(move.at):
        to_label, away_label = marginals.label[move.to[t]], marginals.label[move.away[t]]
        marginals.mass[move.to[t]] += step
        marginals.mass[move.away[t]] -= step
        if to_label == away_label:
            continue
        work.change[k, to_label] += step
        work.change[k, away_label] -= step
        work.gradient[k, to_label] -= 2 * kappa * step
        work.gradient[k, away_label] += 2 * kappa * step
        for j in range(size):
            response = weight * step * gram[k * size + j]
            work.gradient[j, to_label] -= response
            work.gradient[j, away_label] += response
    _shift_edges(theta.edges, theta.edge_table, tree, move, -weight * step, rule.tables)


@inline
def _link_parts(tree: Branches, best: np.ndarray, work: StepWork) -> int:
    """Chain together the positions whose pairs differ, part by part; returns how many parts."""
    part, first, following = work.links[0], work.links[1], work.links[2]
    count = 0
    for k in range(len(tree.node) - 1, -1, -1):
        parent = tree.parent[k]
        if parent != k and best[parent] != work.away[parent]:
            part[k] = part[parent]
        elif best[k] != work.away[k]:
            part[k] = count
            first[count] = -1
            count += 1
        else:
            continue
        following[k], first[part[k]] = first[part[k]], k
    return count


@inline
def _step_parts(
    theta: Potentials,
    tree: Branches,
    gram: np.ndarray,
    best: np.ndarray,
    work: StepWork,
    rule: Rule,
) -> None:
    at, to, away = work.part[0], work.part[1], work.part[2]
    for part in range(_link_parts(tree, best, work)):
        k = work.links[1, part]
        count = 0
        has_room = True
        while k >= 0:
            at[count] = k
            to[count] = find_slot(tree, k, best)
            away[count] = find_slot(tree, k, work.away)
            has_room &= min(to[count], away[count]) >= 0
            k = work.links[2, k]
            count += 1
        if has_room:
            _step(theta, tree, gram, Move(at[:count], to[:count], away[:count]), work, rule)
        for k in at[:count]:
            drop_empty(tree.marginals, k)


@inline
def _mean_score(theta: Potentials, tree: Branches, gradient: np.ndarray, kappa: float) -> float:
    """(θ − 2κμ) · μ."""
    marginals = tree.marginals
    result = 0.0
    for k in range(len(tree.node)):
        for slot in slots_of(marginals, k):
            edge = edge_gradient(theta, tree, k, slot, kappa) if tree.parent[k] != k else 0.0
            result += marginals.mass[slot] * (gradient[k, marginals.label[slot]] + edge)
    return result


@entry
def visit(
    theta: Potentials,
    forest: Forest,
    marginals: SparseMarginals,
    grams: Grams,
    order: Ints1D,
    work: StepWork,
    search: MaxWork,
    rule: Rule,
    gaps: Floats1D,
) -> None:
    """Take a step on each part of the trees that ``order``, a 1-d array, names.

    The weights in ``theta`` follow each step. If ``rule.searching``, each tree's weighted
    Frank-Wolfe gap before its steps goes to ``gaps``, of shape (trees,).
    """
    for index in order:
        tree = open_branches(forest, index, marginals, len(theta.padding))
        kappa = rule.kappa
        read_gradient(theta, tree, kappa, work.gradient)
        worst = extreme_within(theta, tree, kappa, work.gradient, -1.0, search, work.away)
        if rule.searching:
            for k in range(len(tree.node)):
                scale_into(search.belief[k], 1.0, work.gradient[k])
            best = best_labelling(theta, tree, kappa, search, work.saved, rule.searching)
            gap = best - _mean_score(theta, tree, work.gradient, kappa)
            gaps[index] = rule.weight[tree.node[0]] * max(gap, 0.0)
        else:
            best = extreme_within(theta, tree, kappa, work.gradient, 1.0, search, search.labels)
        if not best - worst > 1e-15 * abs(best):
            continue
        gram = grams.values[grams.starts[index] : grams.starts[index + 1]]
        if not grams.ready[index]:
            _fill_gram(theta, tree, gram, work, rule)
            grams.ready[index] = True
        _step_parts(theta, tree, gram, search.labels, work, rule)
        for k, node in enumerate(tree.node):
            scatter(rule.write, theta.node_table, node, -rule.weight[node], work.change[k])
            fill(work.change[k], 0.0)
