"""The local polytope handed to cvxopt or HiGHS. No compiled code of this package is used."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from skstruct._utils.optional import load_cvxopt
from skstruct._utils.threads import aside
from skstruct.inference._problem import Problem, soften

_SMALL = 10_000  # entries of the constraints; so few keep no signal waiting


class Answer(NamedTuple):
    node: np.ndarray
    edge: np.ndarray
    value: float
    upper: float


def local_polytope(problem: Problem) -> tuple[sp.csr_matrix, np.ndarray]:
    """A and b of full rank: nodes sum to 1, and tables' rows, then columns, sum to their nodes."""
    (n_nodes, n_labels), n_edges = problem.unary.shape, len(problem.edges)
    ones, labels = np.ones((1, n_labels)), sp.identity(n_labels, format="csr")
    blocks = [[sp.kron(sp.identity(n_nodes), ones), None]]
    for side, (sums, kept) in enumerate(
        [(sp.kron(labels, ones), labels), (sp.kron(ones, labels[:-1]), labels[:-1])]
    ):
        entries = (np.ones(n_edges), (np.arange(n_edges), problem.edges[:, side]))
        ends = sp.coo_matrix(entries, shape=(n_edges, n_nodes))
        blocks.append([-sp.kron(ends, kept), sp.kron(sp.identity(n_edges), sums)])
    matrix = sp.bmat(blocks, format="csr")
    matrix.eliminate_zeros()
    return matrix, (np.arange(matrix.shape[0]) < n_nodes).astype(np.float64)


def _kkt_solver(matrix: sp.csr_matrix, curvature: float) -> Callable[..., Callable[..., None]]:
    """Solve cvxopt's Newton systems by a sparse LU of A · diagonal · Aᵀ."""
    from scipy.sparse.linalg import splu

    def factor(scaling: Mapping[str, ArrayLike]) -> Callable[..., None]:
        d = np.asarray(scaling["d"]).ravel()
        inverse = 1 / (curvature + d**-2)
        normal = matrix @ sp.diags(inverse) @ matrix.T
        normal = (normal + sp.diags(1e-14 * normal.diagonal())).tocsc()
        try:
            call = partial(splu, normal, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
            lu = aside(call, matrix.nnz > _SMALL)
        except RuntimeError as error:
            raise ArithmeticError from error  # cvxopt then returns its last iterate

        def solve(*vectors: ArrayLike) -> None:
            x, y, z = (np.asarray(vector)[:, 0] for vector in vectors)
            right = x - z / d**2
            y[:] = lu.solve(matrix @ (inverse * right) - y)
            x[:] = inverse * (right - matrix.T @ y)
            z[:] = -(x + z) / d

        return solve

    return factor


def _cvxopt(
    scores: np.ndarray,
    matrix: sp.csr_matrix,
    right: np.ndarray,
    kappa: float,
    tol: float,
    max_iter: int,
) -> tuple[np.ndarray, np.ndarray]:
    cvxopt = load_cvxopt("engine='cvxopt'")
    entries, every = matrix.tocoo(), range(len(scores))
    solution = cvxopt.solvers.qp(
        cvxopt.spmatrix(float(2 * kappa), every, every),
        cvxopt.matrix(-scores),
        cvxopt.spmatrix(-1.0, every, every),
        cvxopt.matrix(np.zeros(len(scores))),
        cvxopt.spmatrix(entries.data, entries.row.tolist(), entries.col.tolist(), entries.shape),
        cvxopt.matrix(right),
        kktsolver=_kkt_solver(matrix, 2 * kappa),
        options={
            "show_progress": False,
            "abstol": 1e-13,
            "reltol": max(tol / 10, 1e-13),
            "feastol": min(max(tol / 100, 1e-10), 1e-7),
            "maxiters": min(max_iter, 100),
        },
    )
    return np.array(solution["x"]).ravel(), np.array(solution["y"]).ravel()


def _highs(
    scores: np.ndarray, matrix: sp.csr_matrix, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import linprog

    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    call = partial(linprog, -scores, A_eq=matrix, b_eq=right, method="highs", options=options)
    solution = aside(call, matrix.nnz > _SMALL)
    if solution.x is None:
        raise RuntimeError(f"HiGHS failed ({solution.message}); try engine='auto'.")
    return solution.x, -solution.eqlin.marginals


def _feasible(problem: Problem, solution: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale down what is in excess, then add the outer product of what is lacking."""
    solution, size = np.maximum(solution, 0), problem.unary.size
    node = (solution[:size].reshape(problem.unary.shape) + 1e-300) * np.isfinite(problem.unary)
    node /= node.sum(axis=1, keepdims=True)
    edge = solution[size:].reshape(problem.tables.shape)
    wanted = {2: node[problem.edges[:, 0], :, None], 1: node[problem.edges[:, 1], None, :]}
    for axis, marginal in wanted.items():
        edge *= marginal / np.maximum(edge.sum(axis, keepdims=True), marginal + 1e-300)
    rows, columns = (np.maximum(m - edge.sum(axis, keepdims=True), 0) for axis, m in wanted.items())
    return node, edge + rows * (columns / (columns.sum(axis=2, keepdims=True) + 1e-300))


def _sum_of_maxima(scores: np.ndarray, kappa: float) -> float:
    """Σ over rows of max scores·μ − κ‖μ‖² on the simplex."""
    top = scores.max(axis=1, keepdims=True)
    if kappa == 0:
        return float(top.sum())
    ranked = -np.sort(-np.maximum(scores - top, -2 * kappa), axis=1) / (2 * kappa)
    levels = (ranked.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    threshold = levels.max(axis=1, keepdims=True)
    squares = np.square(np.maximum(ranked - threshold, 0)).sum()
    return float(top.sum() + kappa * (2 * threshold.sum() + squares))


def solve_by_reference(
    problem: Problem, kappa: float, engine: str, tol: float, max_iter: int
) -> Answer:
    """Solve with a general solver, and certify its answer instead of trusting it."""
    matrix, right = local_polytope(problem)
    (n_nodes, n_labels), size = problem.unary.shape, problem.unary.size
    pairwise = problem.tables.ravel()
    scores = np.concatenate([soften(problem.unary, problem, kappa).ravel(), pairwise])
    scale = max(np.abs(scores[np.isfinite(np.append(problem.unary, pairwise))]).max(), kappa) or 1
    if engine == "highs":
        solution, prices = _highs(scores / scale, matrix, right)
    else:
        solution, prices = _cvxopt(scores / scale, matrix, right, kappa / scale, tol, max_iter)
    node, edge = _feasible(problem, solution)
    value = problem.score(node, edge) - kappa * float(np.sum(node**2) + np.sum(edge**2))
    # With the agreement constraints priced in, nodes and edges can be maximised apart.
    shift = scale * (matrix[n_nodes:].T @ prices[n_nodes:])
    upper = _sum_of_maxima(problem.unary - shift[:size].reshape(node.shape), kappa)
    upper += _sum_of_maxima((pairwise - shift[size:]).reshape(-1, n_labels**2), kappa)
    return Answer(node, edge, value, upper)
