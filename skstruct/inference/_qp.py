"""Collectively stable inference."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from skstruct.inference._built_in import BuiltIn, without_self_loops
from skstruct.inference._oracles.abilities import Omega


class QPInference(BuiltIn):
    """Maximise θ·μ − κ‖μ‖² over the local polytope, the norm taken over nodes and edges.

    The objective is strongly concave, so the marginals move little when the potentials do
    (Huang, London, Taskar and Getoor, 2013). An ADMM sweep costs O(n_edges · n_labels²).

    Parameters
    ----------
    tol : float, default=1e-6
        Stop when the bounds differ by this fraction of the value. The marginals are then within
        √((upper_bound − value) / κ) of the best ones, in the Euclidean norm.
    engine : {"auto", "compiled", "cvxopt"}, default="auto"
        ``"auto"`` is the compiled engine; cvxopt is a slow, independent reference.
    max_iter : int, default=100_000
        The most sweeps, or interior-point steps of cvxopt.

    Examples
    --------
    >>> from skstruct.inference import QPInference
    >>> result = QPInference().solve([[1, 0]], [], [[0, 0], [0, 0]], kappa=1.0)
    >>> result.node_marginals.tolist()
    [[0.75, 0.25]]
    """

    _engines = ("auto", "compiled", "cvxopt")
    _omega = Omega.SQUARES

    def __init__(self, tol: float = 1e-6, *, engine: str = "auto", max_iter: int = 100_000) -> None:
        self.tol = tol
        self.engine = engine
        self.max_iter = max_iter

    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float:
        """Return ‖μ‖² over nodes and edges."""
        tables, _ = without_self_loops(edge_marginals, edges, np.shape(node_marginals)[0])
        return float(np.square(node_marginals).sum() + np.square(tables).sum())
