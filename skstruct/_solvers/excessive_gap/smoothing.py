"""What the excessive gap technique needs of the data, beside passes of sum-product."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.graphs.loss import NO_TABLE, FactorCosts
from skstruct._model.data_term import LocalTerm
from skstruct.inference._oracles.base import Accuracy


def _spread(term: LocalTerm) -> np.ndarray:
    """Give the sink the marginals of greatest entropy, and bound each graph's."""
    loss, workspace = term.truth.loss, term.workspace
    theta = term.potentials(term.weights.zeros())
    clique_cost = theta.cliques.costs.cost
    theta = theta._replace(
        loss=loss._replace(scale=0 * loss.scale, offsets=NO_TABLE),
        edge_costs=FactorCosts(),
        cliques=theta.cliques._replace(costs=theta.cliques.costs._replace(cost=0 * clique_cost)),
    )
    accuracy = Accuracy(1e-14, 100 if len(loss.log_mask) else 1, 1e-3)
    return workspace.smoother.run(theta, 1.0, term.cleared_sink(), accuracy).upper


def smoother_size(term: LocalTerm) -> float:
    return term.workspace.smoother.n_numbers(1.0)


def largest_entropy(term: LocalTerm) -> float:
    """Bound C Σ s_g H(μ_g) over all allowed marginals."""
    if len(term.truth.loss.log_mask):
        return term.workspace.total(_spread(term))
    return term.workspace.total(term.workspace.smoother.largest_entropy())


def uniform_weights(term: LocalTerm) -> np.ndarray:
    """Return w(μ) at the marginals of greatest entropy."""
    _spread(term)
    w = term.weights.zeros()
    term.collect(w)
    return w


def lipschitz(term: LocalTerm) -> float:
    """Return C Σ s_g (R_g / 2)², where R_g bounds ‖f(y) − f(y′)‖ on graph g.

    The paper has R_g for R_g / 2, but two distributions differ by a transfer of mass that is
    half their L1 distance.
    """
    structure = term.structure
    graph = structure.graph_of_node
    squares = np.bincount(graph, np.sqrt(term.nodes.norms), structure.n_graphs) ** 2
    for kind in (term.edges, term.cliques):
        squares += np.bincount(kind.of_first_nodes(graph), np.sqrt(kind.norms), len(squares)) ** 2
    return term.workspace.total(squares / 2)


def maxima(term: LocalTerm, w: np.ndarray) -> float:
    """Bound the weighted sum of the loss-augmented maxima under w, without any entropy."""
    return term.workspace.total(term.workspace.smoother.bound_maximum(term.potentials(w)))
