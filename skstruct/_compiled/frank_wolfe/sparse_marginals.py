"""The marginals of trees, as the few pairs of labels that have mass on each edge.

Each position lists the pairs of its own label and its parent's. A root lists its labels alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import (
    add_into,
    expectation,
    fill,
    scale_into,
)
from skstruct._compiled.frank_wolfe.search import define_search
from skstruct._compiled.graphs.factors import (
    edge_entry,
    entry_cost,
)
from skstruct._compiled.graphs.loss import expected_cost
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials, read_unary
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine, view
from skstruct._compiled.trees.max_product import MaxWork

_DUST = 1e-16


class SparseMarginals(NamedTuple):
    """Slots for the pairs of labels that have mass, at each position of a ``Forest``."""

    starts: Longs1D  # (positions + 1,): position k has the slots from starts[k] to starts[k + 1]
    used: Ints1D  # (positions,): how many of those, from the first, are filled
    label: Ints1D  # (slots,)
    above: Ints1D  # (slots,): the parent's label
    pair: Ints1D  # (slots,): where the two are found in the edge's table
    mass: Floats1D  # (slots,)


def empty_marginals(slots: np.ndarray) -> SparseMarginals:
    """Allocate ``slots[k]`` empty slots for each position k."""
    starts = np.append(0, slots.cumsum(dtype=np.int64))
    label, above, pair = np.zeros((3, starts[-1]), np.int32)
    return SparseMarginals(
        starts, np.zeros(len(slots), np.int32), label, above, pair, np.zeros(starts[-1])
    )


class Branches(NamedTuple):
    """One tree's slices of a ``Forest``, each (positions,), and of its marginals."""

    node: np.ndarray
    parent: np.ndarray
    edge: np.ndarray
    is_source: np.ndarray
    marginals: SparseMarginals
    width: int  # padded K


@inline
def open_branches(forest: Forest, index: int, marginals: SparseMarginals, width: int) -> Branches:
    a, b = forest.starts[index], forest.starts[index + 1]
    starts, used, label, above, pair, mass = marginals
    own = SparseMarginals(starts[a : b + 1], used[a:b], label, above, pair, mass)
    return Branches(
        forest.node[a:b], forest.parent[a:b], forest.edge[a:b], forest.is_source[a:b], own, width
    )


@inline
def slots_of(marginals: SparseMarginals, k: int) -> range:
    return range(marginals.starts[k], marginals.starts[k] + marginals.used[k])


@inline
def pair_at(tree: Branches, k: int, labels: np.ndarray) -> int:
    """Return where a labelling's pair at a position is in a table; at the root, its label."""
    has_parent = tree.parent[k] != k
    label, above = labels[k], (labels[tree.parent[k]] if has_parent else 0)
    is_source = tree.is_source[k] and has_parent
    return label * tree.width + above if is_source else above * tree.width + label


@inline
def find_slot(tree: Branches, k: int, labels: np.ndarray) -> int:
    """Return the slot of a labelling's pair, which is made if need be; −1 if there is no room."""
    marginals = tree.marginals
    pair = pair_at(tree, k, labels)
    for slot in slots_of(marginals, k):
        if marginals.pair[slot] == pair:
            return slot
    slot = marginals.starts[k] + marginals.used[k]
    if slot == marginals.starts[k + 1]:
        return -1
    marginals.label[slot], marginals.above[slot] = labels[k], labels[tree.parent[k]]
    marginals.pair[slot], marginals.mass[slot] = pair, 0.0
    marginals.used[k] += 1
    return slot


@inline
def drop_empty(marginals: SparseMarginals, k: int) -> None:
    """Free a position's slots that have no mass, or only what rounding has left."""
    for slot in range(marginals.starts[k] + marginals.used[k] - 1, marginals.starts[k] - 1, -1):
        if marginals.mass[slot] < _DUST:
            marginals.used[k] -= 1
            last = marginals.starts[k] + marginals.used[k]
            marginals.label[slot] = marginals.label[last]
            marginals.above[slot] = marginals.above[last]
            marginals.pair[slot] = marginals.pair[last]
            marginals.mass[slot] = marginals.mass[last]


@inline
def read_gradient(theta: Potentials, tree: Branches, kappa: float, out: np.ndarray) -> None:
    """out = unary − 2κμ at each position."""
    for k in range(len(tree.node)):
        read_unary(theta, tree.node[k], out[k])
        for slot in slots_of(tree.marginals, k):
            out[k, tree.marginals.label[slot]] -= 2 * kappa * tree.marginals.mass[slot]


@view
def _edge_marginal(tree: Branches, k: int) -> tuple[np.ndarray, np.ndarray]:
    first = tree.marginals.starts[k]
    last = first + tree.marginals.used[k]
    return tree.marginals.pair[first:last], tree.marginals.mass[first:last]


best_labelling = define_search(_edge_marginal)


@routine
def extreme_within(
    theta: Potentials,
    tree: Branches,
    kappa: float,
    gradient: np.ndarray,
    sign: float,
    work: MaxWork,
    labels: np.ndarray,
) -> float:
    """Maximise sign · (θ − 2κμ) over the labellings whose pairs all have mass."""
    marginals = tree.marginals
    belief = work.belief
    root = len(tree.node) - 1
    for k in range(root + 1):
        scale_into(belief[k], sign, gradient[k])
    for k in range(root):
        fill(work.message, -np.inf)
        for slot in slots_of(marginals, k):
            score = belief[k, marginals.label[slot]] + sign * edge_gradient(
                theta, tree, k, slot, kappa
            )
            work.message[marginals.above[slot]] = max(work.message[marginals.above[slot]], score)
        add_into(belief[tree.parent[k]], 1.0, work.message)
    for k in range(root, -1, -1):
        best = -np.inf
        labels[k] = 0
        for slot in slots_of(marginals, k):
            score = belief[k, marginals.label[slot]]
            if k < root:
                score += sign * edge_gradient(theta, tree, k, slot, kappa)
                score = score if marginals.above[slot] == labels[tree.parent[k]] else -np.inf
            labels[k] = marginals.label[slot] if score > best else labels[k]
            best = max(best, score)
    return sign * belief[root, labels[root]]


@inline
def edge_gradient(theta: Potentials, tree: Branches, k: int, slot: int, kappa: float) -> float:
    score = edge_entry(theta, tree.edge[k], tree.marginals.pair[slot])
    return score - 2 * kappa * tree.marginals.mass[slot]


@inline
def _write_marginal(marginals: SparseMarginals, k: int, out: np.ndarray) -> None:
    fill(out, 0.0)
    for slot in slots_of(marginals, k):
        out[marginals.label[slot]] += marginals.mass[slot]


@entry
def measure(
    theta: Potentials,
    forest: Forest,
    marginals: SparseMarginals,
    span: Span,
    work: MaxWork,
    kappa: float,
    weight: Floats1D,
    saved: Floats1D,
) -> tuple[float, float]:
    """Return two weighted sums over a span of trees: of ℓ(μ) − κ‖μ‖², and of a bound on inference.

    The first is the dual's loss term without the constant κ‖ŷ‖². The second holds by concavity: θ·ν
    − κ‖ν‖² ≤ (θ − 2κμ)·ν + κ‖μ‖² for all ν. ``weight`` is (n,), and ``saved`` is scratch of shape
    (K · padded K,).
    """
    loss_term = bound = 0.0
    for index in range(span[0], span[1]):
        tree = open_branches(forest, index, marginals, len(theta.padding))
        loss, norm = 0.0, 0.0
        for k, node in enumerate(tree.node):
            _write_marginal(tree.marginals, k, work.message)
            loss += expected_cost(theta.loss, node, work.message)
            norm += expectation(work.message, work.message)
            for slot in slots_of(tree.marginals, k):
                if tree.parent[k] != k:
                    mass = marginals.mass[slot]
                    norm += mass**2
                    loss += mass * entry_cost(theta.edge_costs, tree.edge[k], marginals.pair[slot])
        read_gradient(theta, tree, kappa, work.belief)
        backtrack = index < 0  # a literal False would have the callee compiled twice
        best = best_labelling(theta, tree, kappa, work, saved, backtrack)
        loss_term += weight[tree.node[0]] * (loss - kappa * norm)
        bound += weight[tree.node[0]] * (best + kappa * norm)
    return loss_term, bound


@entry
def start_at(forest: Forest, marginals: SparseMarginals, width: int, labels: Ints1D) -> None:
    """Put all the mass of empty marginals on one labelling, of shape (positions,)."""
    for index in range(len(forest.starts) - 1):
        tree = open_branches(forest, index, marginals, width)
        for k in range(len(tree.node)):
            marginals.mass[find_slot(tree, k, labels[forest.starts[index] :])] = 1.0


@entry
def expand(forest: Forest, marginals: SparseMarginals, trees: Ints1D, out: Floats2D) -> None:
    """Write the node marginals of ``trees``, a 1-d array, to ``out``, of shape (n, padded K)."""
    for index in trees:
        for k in range(forest.starts[index], forest.starts[index + 1]):
            _write_marginal(marginals, k, out[forest.node[k]])
