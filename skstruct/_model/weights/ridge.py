"""Solve (I + Aᵀ diag(h) A) W = G, in whichever of three ways costs least."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.weights.design import BLAS_SPEED, Design
from skstruct._utils.threads import LONG_WORK, aside

_HEAD = 16  # columns that the iterative method treats exactly
_MOST_STEPS, _ENOUGH = 10, 0.3
_SHARP = 1e-11  # the least share of a diagonal entry that may survive elimination in an exact solve


class Cholesky:
    """The factor of a positive definite matrix's lower triangle, or of one close to it."""

    def __init__(self, matrix: np.ndarray) -> None:
        diagonal = matrix.diagonal().copy()
        self.factor, failed = dpotrf(matrix, lower=True)
        self.is_exact = not failed and (self.factor.diagonal() ** 2 > _SHARP * diagonal).all()
        for power in range(-14, 20, 2):
            if not failed:
                break
            # Some columns are parallel but for rounding.
            np.fill_diagonal(matrix, np.abs(diagonal) + 10.0**power * (np.abs(diagonal) + 1))
            self.factor, failed = dpotrf(matrix, lower=True)

    def __call__(self, right: np.ndarray) -> np.ndarray:
        return dpotrs(self.factor, right, lower=True)[0]


class Ridge(ABC):
    """An inverse, exact or rough, and conjugate gradients to make up for a rough one."""

    is_exact = False

    def __init__(self, design: Design, weight: np.ndarray) -> None:
        self.design, self.weight = design, weight

    @classmethod
    def of(cls, design: Design, weight: np.ndarray) -> Ridge:
        """Set one up, where LAPACK's time keeps no signal waiting."""
        is_long = design.is_local and LONG_WORK < cls.cost(design, 1) / 5 < math.inf
        return aside(lambda: cls(design, weight), is_long)

    @staticmethod
    @abstractmethod
    def cost(design: Design, width: int) -> float:
        """About how many multiplications it takes to set up and to solve ten times."""

    @abstractmethod
    def inverse(self, right: np.ndarray) -> np.ndarray: ...

    def solve(self, right: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """Return W, and set any scores to A W. An inexact one leaves a fraction of the residual."""
        design, direction = self.design, np.ascontiguousarray(self.inverse(right))
        if self.is_exact:
            if scores is not None:
                design.multiply(direction, scores)
            return direction
        solution, product = np.zeros_like(right), None if scores is None else np.empty_like(scores)
        size = first_size = float(np.vdot(right, direction))
        if scores is not None:
            scores[...] = 0.0
        for _ in range(_MOST_STEPS if size > 0 else 0):
            image = direction + design.image(direction, self.weight, product)
            length = size / float(np.vdot(direction, image))
            solution += length * direction
            if scores is not None and product is not None:
                scores += length * product
            right = right - length * image
            descent = self.inverse(right)
            before, size = size, float(np.vdot(right, descent))
            if not size > _ENOUGH**2 * first_size:
                break
            direction = np.ascontiguousarray(descent + size / before * direction)
        return solution


class ByColumns(Ridge):
    """A factor for each block of features, and one for what is left of the other columns."""

    @staticmethod
    def cost(design: Design, width: int) -> float:
        rows, moments = design.rows, design.moments_work
        size, n_others = rows.width, design.n_columns - rows.n_blocks * rows.width
        dense = rows.n_blocks * size * (size**2 / 3 + (size + n_others) * (n_others + 40 * width))
        products = (n_others + 10 * width) * design.n_entries / 2
        return rows.n_blocks * moments + (dense + n_others**3 / 3) / BLAS_SPEED + products

    def __init__(self, design: Design, weight: np.ndarray) -> None:
        super().__init__(design, weight)
        n_blocks, size = design.rows.n_blocks, design.rows.width
        self.features = np.arange(design.split).reshape(n_blocks, -1)[:, :size]
        self.others = np.delete(np.arange(design.n_columns), self.features.ravel())
        self.blocks = [Cholesky(part + np.eye(size)) for part in design.block_moments(weight)]
        columns = design.columns(self.others, weight)
        self.cross = columns[self.features.ravel()]
        self.explained = self._by_block(columns)
        left = columns[self.others] + np.eye(len(self.others)) - self.cross.T @ self.explained
        self.rest = Cholesky(left)
        is_sharp = (left.diagonal() > _SHARP * columns[self.others].diagonal()).all()
        self.is_exact = is_sharp and all(factor.is_exact for factor in [self.rest, *self.blocks])

    def _by_block(self, right: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [solve(right.take(rows, 0)) for solve, rows in zip(self.blocks, self.features)]
        )

    def inverse(self, right: np.ndarray) -> np.ndarray:
        result, alone = np.empty_like(right), self._by_block(right)
        result[self.others] = others = self.rest(right[self.others] - self.cross.T @ alone)
        result[self.features.ravel()] = alone - self.explained @ others
        return result


class ByRows(Ridge):
    """Woodbury's identity, for fewer nodes than columns."""

    @staticmethod
    def cost(design: Design, width: int) -> float:
        size = design.n_nodes if design.is_local else math.inf
        return size**2 * (size / 3 + 40 * width) / BLAS_SPEED + 10 * width * design.n_entries

    def __init__(self, design: Design, weight: np.ndarray) -> None:
        super().__init__(design, weight)
        self.factor = Cholesky(design.gram + np.diag(1 / weight))
        self.is_exact = self.factor.is_exact and weight @ design.gram.diagonal() < 1 / _SHARP

    def inverse(self, right: np.ndarray) -> np.ndarray:
        scores = self.design.multiply(right, zeros(self.design.n_nodes, right.shape[1]))
        return right - self.design.collect(np.ascontiguousarray(self.factor(scores)))


class ByHeaviestColumns(Ridge):
    """Exact on the columns of largest diagonal, and the Schur complement's diagonal elsewhere."""

    @staticmethod
    def cost(design: Design, width: int) -> float:
        return math.inf

    def __init__(self, design: Design, weight: np.ndarray) -> None:
        super().__init__(design, weight)
        diagonal = design.diagonal(weight)
        self.head = np.argsort(-diagonal, kind="stable")[:_HEAD]
        self.cross = design.columns(self.head, weight)
        self.factor = Cholesky(self.cross[self.head] + np.eye(len(self.head)))
        self.cross[self.head] = 0.0
        self.explained = self.factor(self.cross.T)
        left = diagonal - np.einsum("ij,ji->i", self.cross, self.explained)
        self.scale = 1 / (1 + np.maximum(left, 1e-13 * diagonal))[:, None]
        self.scale[self.head] = 0.0

    def inverse(self, right: np.ndarray) -> np.ndarray:
        head = self.factor(right[self.head])
        result = self.cross @ head
        np.subtract(right, result, out=result)
        result *= self.scale
        result[self.head] = head - self.explained @ result
        return result


def choose_ridge(design: Design, width: int, other_work: float) -> type[Ridge]:
    """``other_work`` is what ten sweeps cost beside the solving."""
    direct = min(ByColumns, ByRows, key=lambda kind: kind.cost(design, width))
    allowed = 4 * (other_work + 30 * width * design.n_entries) + 1e7
    return direct if direct.cost(design, width) <= allowed else ByHeaviestColumns
