"""What a backend returns."""

from __future__ import annotations

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class InferenceResult:
    """Feasible marginals, with ``value <= optimum <= upper_bound``.

    Attributes
    ----------
    node_marginals : ndarray of shape (n_nodes, n_labels)
    edge_marginals : ndarray of shape (n_edges, n_labels, n_labels)
        Table ``e`` has a row for each label of the edge's source. It sums to the marginals of
        the edge's two nodes.
    labels : ndarray of shape (n_nodes,)
        Each node's likeliest label; the first, in a tie.
    value : float
        θ·μ − κΩ(μ) at these marginals.
    upper_bound : float
        No marginals have a greater value.
    converged : bool
        Whether ``upper_bound - value`` is within the backend's ``tol``, relative to ``value``.
    """

    node_marginals: np.ndarray
    edge_marginals: np.ndarray
    labels: np.ndarray
    value: float
    upper_bound: float
    converged: bool
