"""Marginal inference."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from skstruct._data.structure import Structure
from skstruct._utils.parameters import check_option
from skstruct.inference._built_in import BuiltIn, without_self_loops
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.cliques import MaxProductOracle, SumProductOracle
from skstruct.inference._oracles.entropic import entropy_counts
from skstruct.inference._oracles.exact import exact_abilities


class SumProductInference(BuiltIn):
    """Maximise θ·μ + κ · entropy(μ): Ω is minus the entropy, and κ is the temperature.

    On a forest the marginals are those of p(y) ∝ exp(θ·y / κ), the value is κ log Z, and one pass
    of O(n_edges · n_labels²) finds both. By default a component with a cycle uses a concave
    stand-in for the entropy, and the bounds certify that objective. In an estimator, a graph that
    has cliques always gets the true entropy.

    Parameters
    ----------
    tol : float, default=1e-6
        On cycles, stop when the bounds differ by this fraction of the value.
    entropy : {"tree-reweighted", "separable", "exact"}, default="tree-reweighted"
        ``"tree-reweighted"`` is Σ H(μ_i) − Σ I(μ_e) / d, where I is mutual information and d the
        component's degeneracy; its optimum is never below κ log Z. ``"separable"`` is
        Σ H(μ_i) + Σ H(μ_e), which converges sooner but flattens the marginals of hubs.
        ``"exact"`` is the true entropy, by variable elimination. Its time and memory grow as
        n_labels to the power of the graph's width, and a graph that is too wide is refused with a
        ``MemoryError``. At κ = 0 it gives the best labelling, as :class:`ExactInference` does.
    engine : {"auto", "compiled"}, default="auto"
        Both name the compiled engine.
    max_iter : int, default=100_000
        The most sweeps on a graph with cycles.

    Examples
    --------
    >>> import numpy as np
    >>> from skstruct.inference import SumProductInference
    >>> result = SumProductInference().solve(np.zeros((2, 2)), [(0, 1)], np.zeros((2, 2)), 1.0)
    >>> round(float(np.exp(result.value)), 6)  # four labellings
    4.0
    """

    _omega = Omega.ENTROPY

    def __init__(
        self,
        tol: float = 1e-6,
        *,
        entropy: str = "tree-reweighted",
        engine: str = "auto",
        max_iter: int = 100_000,
    ) -> None:
        self.tol = tol
        self.entropy = entropy
        self.engine = engine
        self.max_iter = max_iter

    def _check(self) -> None:
        super()._check()
        check_option("entropy", self.entropy, ["tree-reweighted", "separable", "exact"])

    def _declare(self, kappa: float) -> Abilities:
        declared = super()._declare(kappa)
        if self.entropy == "exact":
            return exact_abilities(declared, Limits())
        entropic = partial(SumProductOracle, entropy=self.entropy)
        oracle = entropic if kappa > 0 else MaxProductOracle
        return declared._replace(oracle=oracle, smoother=entropic)

    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float:
        """Return minus the entropy; if exact, the greatest that these marginals allow."""
        self._check()
        nodes = np.asarray(node_marginals, dtype=np.float64)
        tables, edges = without_self_loops(edge_marginals, edges, len(nodes))
        structure = Structure.of_one_graph(len(nodes), edges)
        if self.entropy == "exact" and not structure.is_forest:
            return -_greatest_entropy(nodes, tables, edges)
        node_count, edge_count = entropy_counts(structure, self.entropy)
        tables = tables.reshape(len(edges), nodes.shape[1] ** 2)
        return -float(node_count @ entr(nodes).sum(axis=1) + edge_count @ entr(tables).sum(axis=1))


def _greatest_entropy(nodes: np.ndarray, tables: np.ndarray, edges: np.ndarray) -> float:
    """The least log Z(θ) − θ·μ, which is the entropy of the distribution that fits μ."""
    from scipy.optimize import minimize

    wanted, backend = np.append(nodes, tables), SumProductInference(entropy="exact")

    def excess(theta: np.ndarray) -> tuple[float, np.ndarray]:
        unary, pairwise = np.split(np.where(wanted > 0, theta, -np.inf), [nodes.size])
        fit = backend.solve(unary.reshape(nodes.shape), edges, pairwise.reshape(tables.shape), 1.0)
        if fit.value - theta @ wanted < -1e-6:  # an entropy is never negative
            raise ValueError("No distribution over labellings has these marginals.")
        return fit.value - theta @ wanted, np.append(
            fit.node_marginals, fit.edge_marginals
        ) - wanted

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxcor": 50}
    start = np.zeros(len(wanted))
    return float(minimize(excess, start, jac=True, method="L-BFGS-B", options=options).fun)
