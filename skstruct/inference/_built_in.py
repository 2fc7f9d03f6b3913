"""What the built-in backends share: one graph in, an oracle or a reference engine, a result out."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skstruct._compiled.algebra.layout import pad_rows, padding, unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Rows, identity_rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import check_edges
from skstruct._data.structure import Structure
from skstruct._utils.parameters import check_integer, check_number, check_option
from skstruct._utils.stored import StoredEstimator
from skstruct._utils.threads import Threads
from skstruct.inference._base import Inference
from skstruct.inference._decoding.ties import level_ties
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.inference._oracles.base import Accuracy, Scope, require_inference
from skstruct.inference._oracles.lp_qp import LpQpOracle
from skstruct.inference._oracles.potentials import is_long_pass, make_sink
from skstruct.inference._penalties import solve_within_range
from skstruct.inference._problem import (
    NOTHING_ALLOWED,
    Problem,
    avoid_forbidden_pairs,
    check_problem,
    prune_dead_ends,
    require_marginals,
    soften,
)
from skstruct.inference._reference import Answer, solve_by_reference
from skstruct.inference._result import InferenceResult


class Declaring(StoredEstimator, Inference):
    _omega: ClassVar[Omega]

    @abstractmethod
    def _declare(self, kappa: float) -> Abilities:
        """The abilities of this class's own maths."""

    def _abilities(self, kappa: float) -> Abilities:
        """A subclass that overrides either public method is a user's own backend."""
        declared = self._declare(kappa)
        home: Any = next(kind for kind in type(self).__mro__ if "_omega" in vars(kind))
        is_unchanged = type(self).solve is home.solve and type(self).regularizer is home.regularizer
        if not is_unchanged:
            return super()._abilities(kappa)
        return declared._replace(identity=(home, vars(self).copy()))


class BuiltIn(Declaring):
    """Solves to a tolerance."""

    _engines: ClassVar[tuple[str, ...]] = ("auto", "compiled")
    tol: float
    max_iter: int
    engine: str

    def _check(self) -> None:
        name = type(self).__name__
        check_number(f"{name}'s tol", self.tol)
        check_integer(f"{name}'s max_iter", self.max_iter)
        check_option(f"{name}'s engine", self.engine, self._engines)

    def _accuracy(self, per_node: float) -> Accuracy:
        return Accuracy(float(self.tol), int(self.max_iter), per_node)

    def _declare(self, kappa: float) -> Abilities:
        self._check()
        kappa = 0.0 if self._omega is Omega.NONE else kappa
        omega = self._omega if kappa > 0 else Omega.NONE
        declared = Inference._abilities(self, kappa)._replace(omega=omega)
        if self.engine not in ("auto", "compiled"):
            return declared
        accuracy = self._accuracy(1e-14)._replace(settled=math.sqrt(self.tol))
        return declared._replace(oracle=LpQpOracle, is_compiled=True, accuracy=accuracy)

    def solve(
        self, unary: ArrayLike, edges: ArrayLike, pairwise: ArrayLike, kappa: float = 0.0
    ) -> InferenceResult:
        """Maximise θ·μ − κΩ(μ) over one graph; see :meth:`Inference.solve`."""
        kappa = self._declare(check_number("kappa", kappa)).kappa
        problem, edges = check_problem(unary, edges, pairwise)
        n_nodes, n_labels = problem.unary.shape
        require_marginals(len(edges), n_labels, 3)
        structure = Structure.of_one_graph(n_nodes, problem.edges)
        solve = partial(self._solve_checked, structure=structure, kappa=kappa)
        if self._is_direct(structure, kappa):
            answer = solve(problem)
            if answer.upper == -math.inf:
                raise ValueError(NOTHING_ALLOWED)
        else:
            answer = solve_within_range(problem, kappa, solve, self.regularizer)
        node, edge, value = answer.node, answer.edge, answer.value
        loops = edges[:, 0] == edges[:, 1]
        if loops.any():
            edge = np.empty((len(edges), n_labels, n_labels))
            edge[~loops], edge[loops] = answer.edge, node[edges[loops, 0], None] * np.eye(n_labels)
        labels = level_ties(node, kappa).argmax(axis=1)
        upper = max(answer.upper, value)
        converged = upper - value <= max(float(self.tol) * abs(value), _rounding(problem, kappa))
        return InferenceResult(node, edge, labels, value, upper, bool(converged))

    def _is_direct(self, structure: Structure, kappa: float) -> bool:
        """Whether a graph is solved exactly, whatever the range of its potentials."""
        declared = self._declare(kappa)
        passes_messages = declared.is_compiled and (kappa == 0 or self._omega is Omega.ENTROPY)
        return passes_messages and (structure.is_forest or declared.exact is not None)

    def _solve_checked(self, problem: Problem, structure: Structure, kappa: float) -> Answer:
        compiled = self._declare(kappa).is_compiled or not structure.n_nodes
        solve = self._solve_compiled if compiled else self._solve_by_reference
        if not structure.n_edges or np.isfinite(problem.pairwise).all():
            return solve(problem, structure, kappa)
        if self._is_direct(structure, kappa):
            return solve(prune_dead_ends(problem, structure), structure, kappa)
        if not structure.is_forest:
            raise ValueError(
                "pairwise holds -inf, which this backend takes on forests only, and the graph has "
                "a cycle. Use a large negative number, or ExactInference."
            )
        problem = prune_dead_ends(problem, structure)
        relaxed = problem._replace(pairwise=soften(problem.pairwise, problem, kappa))
        node, edge, _, upper = solve(relaxed, structure, kappa)
        avoid_forbidden_pairs(problem, structure, node, edge)
        value = problem.score(node, edge) - kappa * self.regularizer(node, edge, problem.edges)
        return Answer(node, edge, value, upper)

    def _solve_by_reference(self, problem: Problem, structure: Structure, kappa: float) -> Answer:
        tol, max_iter = float(self.tol), int(self.max_iter)
        return solve_by_reference(problem, kappa, self.engine, tol, max_iter)

    def _solve_compiled(self, problem: Problem, structure: Structure, kappa: float) -> Answer:
        (n_nodes, n_labels), each_edge = problem.unary.shape, identity_rows(structure.n_edges)
        shared = Rows(PLAIN, np.zeros(structure.n_edges, np.int32))
        theta = Potentials(
            n_labels,
            identity_rows(n_nodes),
            pad_rows(problem.unary),
            shared if len(problem.pairwise) == 1 else each_edge,
            pad_rows(problem.pairwise),
            padding(n_labels),
        )
        sink = make_sink(n_nodes, n_labels, each_edge, structure.n_edges)
        accuracy = self._accuracy(_rounding(problem, kappa) / max(n_nodes, 1))
        with Threads() as threads:
            threads.is_long = is_long_pass(theta.nodes, theta.edges, n_labels)
            kind = self._declare(kappa).oracle if n_nodes else LpQpOracle
            oracle = kind(Scope(structure, n_labels, threads, first=None))
            require_inference(oracle.n_numbers(kappa), structure, n_labels)
            bounds = oracle.run(theta, kappa, sink, accuracy)
        node, edge = sink.marginals[:, :n_labels], unpad_tables(sink.edge_totals, n_labels)
        return Answer(node.copy(), edge.copy(), float(bounds.lower[0]), float(bounds.upper[0]))


def _rounding(problem: Problem, kappa: float) -> float:
    """A gap that rounding alone may leave; it matters when the value is close to 0."""
    unary, pairwise = (np.abs(part.max(initial=-np.inf)) for part in problem[::2])
    sizes = [(len(problem.unary), unary), (len(problem.edges), pairwise)]
    return 1e-14 * sum(count * (size + kappa) for count, size in sizes if count)


def without_self_loops(
    edge_marginals: ArrayLike, edges: ArrayLike, n_nodes: int
) -> tuple[np.ndarray, ...]:
    edges = check_edges(edges, n_nodes, "edges")
    proper = edges[:, 0] != edges[:, 1]
    return np.asarray(edge_marginals, dtype=np.float64)[proper], edges[proper]
