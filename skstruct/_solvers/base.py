"""What a solver declares, and what it yields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import numpy as np

from skstruct._model.objective import Objective
from skstruct.inference._oracles.abilities import Omega


class Step(NamedTuple):
    """J(weights) ≤ upper, and lower ≤ min J. The solver may go on to overwrite the vectors."""

    iteration: int
    weights: np.ndarray
    upper: float
    lower: float
    dual_vector: np.ndarray  # has the nodes' block of w(μ), for the μ that gave the lower bound
    notes: Mapping[str, float] = MappingProxyType({})


class Solver(ABC):
    """A method of minimising J.

    It may be run again with another C, κ or L1 penalty, but with the same data and backend.
    """

    name: ClassVar[str]
    default_max_iter: ClassVar[int]
    omegas: ClassVar[tuple[Omega, ...]]  # the terms that it can handle
    needs_compiled: ClassVar[bool] = True
    relaxes: ClassVar[bool] = False  # whether it works on the local polytope, whatever the backend
    needs_quadratic: ClassVar[bool] = False  # so no L1, and no attractive table
    takes_shards: ClassVar[bool] = True  # it knows the data by sums alone
    takes_cliques: ClassVar[bool] = True  # it has no loops of its own over the edges
    can_stall: ClassVar[bool] = False  # on stiff data; "auto" then goes on with one that cannot
    patience: int = 100  # iterations before its pace is judged

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    @classmethod
    def obstacle(cls, objective: Objective) -> str | None:
        """Say why it cannot serve, as the rest of a sentence that starts with its name; or None."""
        backend, weights = objective.data.backend, objective.weights
        if cls.needs_compiled and not backend.is_compiled:
            return f"works with the built-in, compiled backends only, not with {backend.name()}"
        if objective.data.parts.local is None and not cls.takes_shards:
            return "visits the graphs in turn, so it cannot run on a cluster"
        if objective.data.summary.cliques.n_cliques and not cls.takes_cliques:
            return "knows only edges, but the graphs have cliques"
        if cls.relaxes and backend.exact is not None and not _is_tight(objective):
            return "learns the relaxed model, so on cycles it cannot serve exact inference"
        if objective.penalty.threshold and cls.needs_quadratic:
            return "needs l1_ratio=0"
        if weights.edges.is_attractive.any() and cls.needs_quadratic:
            return "cannot keep a table attractive"
        if backend.omega in cls.omegas:
            return None
        if cls.omegas == (Omega.ENTROPY,):
            return "needs inference='sum-product' and kappa > 0"
        names = " or ".join(omega.value for omega in cls.omegas)
        return f"needs {names} inference, not {backend.omega.value}"

    @classmethod
    def cost(cls, objective: Objective) -> float:
        """Estimate its time over that of Douglas-Rachford splitting; "auto" takes the least."""
        return 1.0

    def resume(self, shift: np.ndarray | None) -> None:  # noqa: B027
        """Have the next run go on from the last, under a new truth.

        If the labels have changed, ``shift`` is what that adds to any dual vector.
        """

    def vectors(self) -> list[np.ndarray]:
        """Return the arrays from which a later run goes on, if they start as weight vectors do."""
        return []

    @abstractmethod
    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        """Yield bounds now and then, and always at the last iteration.

        A primal method may begin from the weights ``start``.
        """


def _is_tight(objective: Objective) -> bool:
    """Whether the LP finds a true labelling, whatever the weights."""
    summary, weights = objective.data.summary, objective.weights
    is_cut = weights.n_labels == 2 and weights.edges.is_attractive.all()
    return summary.is_forest or bool(is_cut and not summary.is_negative.any())


def stiffness(objective: Objective) -> float:
    """Estimate how many times more the weights resist a step on one node than the node does.

    Nodes with features of their own can step apart, however large those are.
    """
    term = objective.local
    ratio = float(np.mean(term.workspace.node_weight * term.nodes.norms)) / (1 + 5 * term.kappa)
    return min(ratio, 1.0) if term.nodes.is_high_dimensional else ratio
