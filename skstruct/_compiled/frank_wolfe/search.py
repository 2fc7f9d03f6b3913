"""The linear step of Frank-Wolfe: max-product on one tree, under the gradient θ − 2κμ."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from skstruct._compiled.algebra.vectors import first_largest, largest
from skstruct._compiled.graphs.factors import (
    edge_table,
)
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.trees.max_product import MaxWork, best_child, send_best


class _Rooted(Protocol):
    """One tree's slices of a ``Forest``, each of shape (positions,)."""

    @property
    def parent(self) -> np.ndarray: ...
    @property
    def edge(self) -> np.ndarray: ...
    @property
    def is_source(self) -> np.ndarray: ...


AnyTree = TypeVar("AnyTree", bound=_Rooted)


@inline
def _subtract(
    table: np.ndarray, pairs: np.ndarray, mass: np.ndarray, kappa: float, saved: np.ndarray
) -> None:
    """table −= 2κμ. That touches a few entries, where a copy would touch them all."""
    for slot in range(len(mass)):
        at = pairs[slot]
        saved[slot] = table[at]
        table[at] -= 2 * kappa * mass[slot]


@inline
def _restore(table: np.ndarray, pairs: np.ndarray, count: int, saved: np.ndarray) -> None:
    """Undo ``_subtract``, going backwards since a pair may be listed twice."""
    for slot in range(count - 1, -1, -1):
        table[pairs[slot]] = saved[slot]


def define_search(
    edge_marginal: Callable[[AnyTree, int], tuple[np.ndarray, np.ndarray]],
) -> Callable[[Potentials, AnyTree, float, MaxWork, np.ndarray, bool], float]:
    """Compile the search for one way of storing μ.

    ``edge_marginal(tree, k)`` is a ``view`` that lists μ on the edge from position k to its parent,
    as places in the edge's table and the mass at each place.
    """

    @routine
    def best_labelling(
        theta: Potentials,
        tree: AnyTree,
        kappa: float,
        work: MaxWork,
        saved: np.ndarray,
        backtrack: bool,
    ) -> float:
        """Return the maximum of θ − 2κμ over labellings, given its node part in ``work.belief``.

        With ``backtrack``, the labelling goes to ``work.labels``. ``saved`` is scratch, as long as
        any edge's list. The edge table is changed for a moment, so no other thread may read it.
        """
        belief = work.belief
        root = len(tree.parent) - 1
        for k in range(root):
            table = edge_table(theta, tree.edge[k], work.table)
            pairs, mass = edge_marginal(tree, k)
            if kappa > 0:
                _subtract(table, pairs, mass, kappa, saved)
            parent = belief[tree.parent[k]]
            send_best(parent, belief[k], table, tree.is_source[k], theta.n_labels, work.message)
            if kappa > 0:
                _restore(table, pairs, len(mass), saved)
        if not backtrack:
            return largest(belief[root])
        work.labels[root] = first_largest(belief[root])
        for k in range(root - 1, -1, -1):
            table = edge_table(theta, tree.edge[k], work.table)
            pairs, mass = edge_marginal(tree, k)
            if kappa > 0:
                _subtract(table, pairs, mass, kappa, saved)
            above = work.labels[tree.parent[k]]
            work.labels[k] = best_child(above, belief[k], table, tree.is_source[k], theta.n_labels)
            if kappa > 0:
                _restore(table, pairs, len(mass), saved)
        return largest(belief[root])

    return best_labelling
