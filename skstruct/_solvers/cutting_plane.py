"""Constraint generation with one slack, as in Huang, London, Taskar and Getoor (2013)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from skstruct._compiled.algebra.vectors import combine
from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._model.weights.blocks import Weights
from skstruct._solvers.base import Solver, Step
from skstruct._utils.optional import load_cvxopt
from skstruct.inference._oracles.abilities import Omega

_PATIENCE = 50  # iterations for which an unused cut is kept
# Exact inference is dear, and cuts this near the best weights so far need fewer rounds of it.
_REACH = 0.15


class WorkingSet:
    """Cuts (w(μ), loss term) and the mixture of them with the greatest D. Cut 0 is the truth's."""

    def __init__(self, weights: Weights) -> None:
        self.cvxopt = load_cvxopt("Training by cutting planes")
        self.weights = weights
        self.vectors = [weights.zeros()]
        self.loss_terms = np.zeros(1)
        self.gram = np.zeros((1, 1))
        self.mixture = np.ones(1)
        self.idle = np.zeros(1)  # for how many iterations each cut has gone unused

    def add(self, vector: np.ndarray, loss_term: float) -> None:
        keep = self.idle < _PATIENCE
        keep[0] = True
        self.vectors = [old for old, kept in zip(self.vectors, keep) if kept] + [vector]
        self.loss_terms = np.append(self.loss_terms[keep], loss_term)
        self.idle = np.append(self.idle[keep], 0)
        self.mixture = np.append(self.mixture[keep] / self.mixture[keep].sum(), 0.0)
        self.gram = np.pad(self.gram[np.ix_(keep, keep)], (0, 1))
        self.gram[-1] = self.gram[:, -1] = [self.weights.dot(vector, old) for old in self.vectors]

    def _dual(self, mixture: np.ndarray) -> float:
        return float(self.loss_terms @ mixture - 0.5 * mixture @ self.gram @ mixture)

    def _towards_newest(self) -> np.ndarray:
        """An exact line search, which makes progress even if the QP solver fails."""
        direction = -self.mixture
        direction[-1] += 1
        slope = float((self.loss_terms - self.gram @ self.mixture) @ direction)
        curvature = float(direction @ self.gram @ direction)
        return self.mixture + direction * (max(slope, 0) / max(curvature, slope, 1e-300))

    def _by_cvxopt(self, size: float) -> np.ndarray:
        """Solve in units where J is about 1 and no cut is longer than that."""
        cvxopt = self.cvxopt
        unit = 1 / np.sqrt(np.maximum(self.gram.diagonal()[1:] / size, 1))
        solution = cvxopt.solvers.qp(
            cvxopt.matrix(self.gram[1:, 1:] * np.outer(unit, unit) / size),
            cvxopt.matrix(-self.loss_terms[1:] * unit / size),
            cvxopt.sparse(cvxopt.matrix(np.vstack([-np.eye(len(unit)), unit]))),
            cvxopt.matrix(np.append(np.zeros(len(unit)), 1.0)),
            options={"show_progress": False, "abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-10},
        )
        mixture = np.maximum(np.array(solution["x"]).ravel(), 0) * unit
        return np.append(max(1 - mixture.sum(), 0), mixture / max(mixture.sum(), 1))

    def solve(self, out: np.ndarray) -> float:
        """Set out to the weights of the best mixture, and return its loss term."""
        self.mixture = self._towards_newest()
        with suppress(ArithmeticError, ValueError):
            mixture = self._by_cvxopt(max(self._dual(self.mixture), 1e-100))
            if self._dual(mixture) > self._dual(self.mixture):
                self.mixture = mixture
        self.idle = np.where(self.mixture > 1e-7 * self.mixture[1:].max(), 0, self.idle + 1)
        out[...] = 0.0
        for share, vector in zip(self.mixture, self.vectors):
            combine(out, 1.0, out, share, vector)
        return float(self.loss_terms @ self.mixture)


class CuttingPlane(Solver):
    """Works with any backend. An iteration is one round of inference and one small QP."""

    name, default_max_iter = "cutting-plane", 2000
    omegas = tuple(Omega)
    needs_compiled = False
    needs_quadratic = True

    @classmethod
    def cost(cls, objective: Objective) -> float:
        return math.inf

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        n_vectors = min(max_iter, _PATIENCE) + 4
        objective.data.require_memory("cutting planes", n_vectors, LocalTerm.inference_size)
        weights = objective.weights
        cuts = WorkingSet(weights)
        w = weights.zeros()
        if start is not None:
            w[...] = start
        best, lower, centre = math.inf, 0.0, w
        max_sweeps = objective.data.backend.accuracy.max_sweeps
        for iteration in range(1, max_iter + 1):
            allowed = 0.02 * min(best - lower, lower) if lower > 0 else 1e-3 * objective.C
            vector = weights.zeros()
            upper, loss_term, _, _ = objective.cut(
                w, vector, objective.accuracy(allowed, max_sweeps)
            )
            cuts.add(vector, loss_term)
            following = weights.zeros()
            dual = objective.lower(following, cuts.solve(following))
            lower = max(lower, dual)
            if upper < best:
                best, centre = upper, w
            yield Step(iteration, w, upper, dual, following)
            if objective.data.backend.exact is not None:
                combine(following, _REACH, following, 1 - _REACH, centre)
            w = following
