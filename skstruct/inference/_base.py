"""The contract of a backend."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.per_graph import PerGraphOracle
from skstruct.inference._result import InferenceResult


class Inference(BaseEstimator, ABC):
    """Base class of backends. A subclass gives :meth:`solve` and :meth:`regularizer`.

    :class:`~skstruct.StableM3NClassifier` trains with any subclass by cutting planes. Its
    certificate holds if Ω is convex, the marginals are feasible and the upper bound is true.
    """

    @abstractmethod
    def solve(
        self, unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike, kappa: float = 0.0
    ) -> InferenceResult:
        """Maximise θ·μ − κΩ(μ) over the local polytope of one graph.

        Parameters
        ----------
        unary : array-like of shape (n_nodes, n_labels)
            ``-inf`` forbids a label.
        edges : array-like of int of shape (n_edges, 2)
            The built-in backends ignore self-loops, and return a diagonal table for each.
        pairwise : array-like of shape (n_labels, n_labels) or (n_edges, n_labels, n_labels)
            Entry ``[a, b]`` scores label ``a`` at the source with ``b`` at the target. On
            forests, and for exact backends on any graph, ``-inf`` forbids a pair.
        kappa : float, default=0.0
            The weight of Ω. At 0, a backend solves the LP or, if exact, finds the best labelling.

        Returns
        -------
        InferenceResult
        """

    @abstractmethod
    def regularizer(
        self, node_marginals: ArrayLike, edge_marginals: ArrayLike, edges: ArrayLike
    ) -> float:
        """Return Ω(μ) for marginals shaped as in an :class:`InferenceResult`."""

    def _abilities(self, kappa: float) -> Abilities:
        """Of a user's backend, nothing is known but its two methods."""
        return Abilities(self.__repr__, kappa, Omega.UNKNOWN, partial(PerGraphOracle, backend=self))
