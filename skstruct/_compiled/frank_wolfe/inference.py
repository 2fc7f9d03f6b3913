"""QP inference on small trees by pairwise Frank-Wolfe steps.

With a small κ the marginals mix a few labellings, and a few max-product passes find them. Each
costs far less than an ADMM sweep, which projects every table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.vectors import scale_into
from skstruct._compiled.frank_wolfe.atoms import (
    Atoms,
    Tree,
    add_marginals,
    add_scores,
    admit,
    best_labelling,
    empty_atoms,
    extremes,
    open_tree,
    prune,
)
from skstruct._compiled.graphs.ordering import Forest
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.stopping import Stopping, is_close
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D, Longs2D
from skstruct._compiled.toolchain.decorators import entry, inline
from skstruct._compiled.toolchain.simd import zeros
from skstruct._compiled.trees.max_product import MaxWork, max_work

LARGEST_TREE = 100
_SLOTS = 128


class MixWork(NamedTuple):
    """One thread's scratch arrays."""

    atoms: Atoms  # of one tree at a time
    search: MaxWork
    agreement: Floats2D  # (slots, slots): the nodes and edges on which two atoms agree
    linear: Floats1D  # (slots,): θ · atom
    scores: Floats1D  # (slots,): (θ − 2κμ) · atom


def mix_work(n_labels: int, width: int, has_edges: bool) -> MixWork:
    search_work = max_work(LARGEST_TREE, n_labels, width, has_edges)
    atoms = empty_atoms(LARGEST_TREE, _SLOTS)
    return MixWork(atoms, search_work, zeros(_SLOTS, _SLOTS), zeros(_SLOTS), zeros(_SLOTS))


@inline
def _read_unaries(theta: Potentials, tree: Tree, count: int, by: float, out: np.ndarray) -> None:
    """out = unary − by · μ."""
    for k, node in enumerate(tree.node):
        scale_into(out[k], 1.0, theta.node_table[node])
        for slot in range(count):
            out[k, tree.labels[k, slot]] -= by * tree.mass[slot]


@inline
def _measure_atoms(theta: Potentials, tree: Tree, first: int, count: int, work: MixWork) -> None:
    """Find the atoms' scores under θ, and the agreements of those from ``first`` on."""
    size = len(tree.node)
    _read_unaries(theta, tree, count, 0.0, work.search.belief)
    work.linear[:count] = 0.0
    add_scores(theta, tree, work.search.belief, work.search.table, work.linear[:count])
    for new in range(first, count):
        for slot in range(new + 1):
            same = int(tree.labels[size - 1, slot] == tree.labels[size - 1, new])
            for k in range(size - 1):
                same += tree.labels[k, slot] == tree.labels[k, new]
                same += tree.pairs[k, slot] == tree.pairs[k, new]
            work.agreement[new, slot] = work.agreement[slot, new] = same


@inline
def _reweigh(tree: Tree, count: int, kappa: float, work: MixWork) -> tuple[float, float]:
    """Improve the mixture of the atoms at hand; returns θ·μ and ‖μ‖²."""
    scores = work.scores[:count]
    agreement = work.agreement
    for slot in range(count):
        overlap = 0.0
        for other in range(count):
            overlap += agreement[slot, other] * tree.mass[other]
        scores[slot] = work.linear[slot] - 2 * kappa * overlap
    enough = 0.0
    for _ in range(4 * count):
        to, away, gap = extremes(tree, scores)
        enough = max(enough, 0.05 * gap)
        if not gap > enough:
            break
        curvature = 4 * kappa * (agreement[to, to] - agreement[to, away])
        step = min((scores[to] - scores[away]) / curvature, tree.mass[away])
        tree.mass[to] += step
        tree.mass[away] -= step
        for slot in range(count):
            scores[slot] -= 2 * kappa * step * (agreement[to, slot] - agreement[away, slot])
    linear = norm = 0.0
    for slot in range(count):
        linear += tree.mass[slot] * work.linear[slot]
        for other in range(count):
            norm += tree.mass[slot] * agreement[slot, other] * tree.mass[other]
    return linear, norm


@inline
def _has_ties(scores: np.ndarray) -> bool:
    """Whether two scores are equal: a hint of tied labels, which these steps would leave uneven."""
    tied = False
    for count, score in enumerate(scores):
        for other in scores[:count]:
            tied |= abs(score - other) <= 1e-14 * abs(score)
    return tied


@entry
def mix_labellings(
    theta: Potentials,
    forest: Forest,
    jobs: Longs2D,
    work: MixWork,
    kappa: float,
    stopping: Stopping,
    sink: Sink,
    solved: Flags1D,
) -> None:
    """Try to solve the QP of some graphs, each of which is one small tree.

    ``jobs`` (jobs, 2) lists a graph and its tree in each row. A graph that is solved gets its
    marginals in the sink, its bounds in ``stopping``, and True in ``solved``, of shape (graphs,).
    ``theta.node_table`` must be the unaries themselves, of shape (n, padded K).
    """
    for job in range(len(jobs)):
        if stopping.interrupted[0]:
            return
        graph = jobs[job, 0]
        tree = open_tree(forest, jobs[job, 1], work.atoms, len(theta.padding))
        count = int(np.int64(0))  # a literal would have every callee compiled twice
        lower, upper = -np.inf, np.inf
        norm = 0.0
        for _ in range(min(2 * _SLOTS, stopping.max_sweeps)):
            _read_unaries(theta, tree, count, 2 * kappa, work.search.belief)
            best = best_labelling(theta, tree, count, kappa, work.search, work.scores)
            upper = min(upper, best + kappa * norm)
            if is_close(stopping, graph, lower, upper):
                if _has_ties(work.linear[:count]):
                    break
                add_marginals(tree, count, sink)
                stopping.lower[graph], stopping.upper[graph] = lower, max(upper, lower)
                solved[graph] = True
                break
            measured = count
            if count == _SLOTS:
                count = prune(tree, count)
                measured = 0
                if 2 * count > _SLOTS:
                    break
            count = admit(tree, count, work.search.labels)
            if count == 1:
                tree.mass[0] = 1.0
            _measure_atoms(theta, tree, measured, count, work)
            linear, norm = _reweigh(tree, count, kappa, work)
            lower = linear - kappa * norm
