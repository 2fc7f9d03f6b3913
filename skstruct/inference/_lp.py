"""MAP inference and its linear relaxation."""

from __future__ import annotations

from numpy.typing import ArrayLike

from skstruct.inference._built_in import BuiltIn
from skstruct.inference._oracles.abilities import Omega


class LPInference(BuiltIn):
    """Maximise θ·μ over the local polytope: Ω = 0, so κ is ignored.

    On a forest this is exact MAP inference, by max-product in O(n_edges · n_labels²). On cycles
    it is the LP relaxation, whose marginals may be fractional, and each ADMM sweep costs that.

    Parameters
    ----------
    tol : float, default=1e-6
        Stop when the bounds differ by this fraction of the value.
    engine : {"auto", "compiled", "cvxopt", "highs"}, default="auto"
        ``"auto"`` is the compiled engine. The other two are slow, independent references.
    max_iter : int, default=100_000
        The most sweeps, or interior-point steps of cvxopt.

    Examples
    --------
    >>> from skstruct.inference import LPInference
    >>> result = LPInference().solve([[2, 0], [0, 1]], [(0, 1)], [[3, 0], [0, 3]])
    >>> result.labels.tolist(), result.value
    ([0, 0], 5.0)
    """

    _engines = ("auto", "compiled", "cvxopt", "highs")
    _omega = Omega.NONE

    def __init__(self, tol: float = 1e-6, *, engine: str = "auto", max_iter: int = 100_000) -> None:
        self.tol = tol
        self.engine = engine
        self.max_iter = max_iter

    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float:
        """Return 0."""
        return 0.0
