"""Solve (diag(penalty) + Aᵀ diag(h) A) W = G, in whichever of three ways costs least."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.weights.design import BLAS_SPEED, Design, WeightedDesign
from skstruct._model.weights.split import SplitWeights
from skstruct._utils.parts import Parts
from skstruct._utils.threads import LONG_WORK, aside

_HEAD = 16  # columns that the iterative method treats exactly
MOST_STEPS = 10
ENOUGH = 0.3  # the share of the residual that conjugate gradients may leave
_MOST_MOMENTS = 1024  # features whose whole matrix of moments may travel over a cluster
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
        return dpotrs(self.factor, right, lower=True)[0] if len(right) else right


class DesignShape(NamedTuple):
    """The size of A, over all parts of the data."""

    n_columns: int
    n_sets: int
    n_features: int
    is_local: bool
    n_nodes: int
    n_entries: int
    moments_work: float

    @classmethod
    def of(cls, split: SplitWeights, n_features: int, designs: Parts[Design]) -> DesignShape:
        n_sets = split.nodes.n_rows // (n_features + 1)
        is_local = designs.local is not None
        return cls(split.n_columns, n_sets, n_features, is_local, *designs.total(Design.sizes))


class Ridge(ABC):
    """An inverse, exact or rough, and conjugate gradients to make up for a rough one.

    Right sides and solutions are tables of weights, of shape (n_columns, padded K). The
    (n_columns,) ``penalty`` is 1 for plain ridge regression.
    """

    is_exact = False

    def __init__(
        self, shape: DesignShape, system: Parts[WeightedDesign], penalty: np.ndarray
    ) -> None:
        self.system = system
        self.penalty = penalty[:, None]

    @classmethod
    def of(cls, shape: DesignShape, system: Parts[WeightedDesign], penalty: np.ndarray) -> Ridge:
        """Set one up, where LAPACK's time keeps no signal waiting."""
        is_long = shape.is_local and LONG_WORK < cls.cost(shape, 1) / 5 < math.inf
        return aside(lambda: cls(shape, system, penalty), is_long)

    @staticmethod
    @abstractmethod
    def cost(shape: DesignShape, width: int) -> float:
        """About how many multiplications it takes to set up and to solve ten times."""

    @abstractmethod
    def inverse(self, right: np.ndarray) -> np.ndarray: ...

    def solve(self, right: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        """Return W. An inexact solve leaves a fraction of the residual.

        If the data is in this process, ``scores`` may be given, and is set to A W.
        """
        direction = np.ascontiguousarray(self.inverse(right))
        if self.is_exact:
            if scores is not None and self.system.local is not None:
                self.system.local.design.multiply(direction, scores)
            return direction
        solution = np.zeros_like(right)
        product = None if scores is None else np.empty_like(scores)
        size = first_size = float(np.vdot(right, direction))
        if scores is not None:
            scores[...] = 0.0
        for _ in range(MOST_STEPS if size > 0 else 0):
            image = self.system.total(WeightedDesign.image, direction, product)
            image += self.penalty * direction
            length = size / float(np.vdot(direction, image))
            solution += length * direction
            if scores is not None and product is not None:
                scores += length * product
            right = right - length * image
            descent = self.inverse(right)
            before = size
            size = float(np.vdot(right, descent))
            if not size > ENOUGH**2 * first_size:
                break
            direction = np.ascontiguousarray(descent + size / before * direction)
        return solution


class ByColumns(Ridge):
    """A factor for each set of features, and one for what is left of the other columns."""

    @staticmethod
    def cost(shape: DesignShape, width: int) -> float:
        n_sets, size = shape.n_sets, shape.n_features
        if not shape.is_local and size > _MOST_MOMENTS:
            return math.inf
        n_others = shape.n_columns - n_sets * size
        dense = n_sets * size * (size**2 / 3 + (size + n_others) * (n_others + 40 * width))
        products = (n_others + 10 * width) * shape.n_entries / 2
        return n_sets * shape.moments_work + (dense + n_others**3 / 3) / BLAS_SPEED + products

    def __init__(
        self, shape: DesignShape, system: Parts[WeightedDesign], penalty: np.ndarray
    ) -> None:
        super().__init__(shape, system, penalty)
        n_sets, size = shape.n_sets, shape.n_features
        self.features = np.arange(n_sets * (size + 1)).reshape(n_sets, -1)[:, :size]
        self.others = np.delete(np.arange(shape.n_columns), self.features.ravel())
        moments = system.total(WeightedDesign.feature_moments)
        self.sets = [
            Cholesky(part + np.diag(penalty[own])) for part, own in zip(moments, self.features)
        ]
        columns = system.total(WeightedDesign.columns, self.others)
        self.cross = columns[self.features.ravel()]
        self.explained = self._by_set(columns)
        left = columns[self.others] + np.diag(penalty[self.others]) - self.cross.T @ self.explained
        self.rest = Cholesky(left)
        is_sharp = (left.diagonal() > _SHARP * columns[self.others].diagonal()).all()
        self.is_exact = is_sharp and all(factor.is_exact for factor in [self.rest, *self.sets])

    def _by_set(self, right: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [solve(right.take(rows, 0)) for solve, rows in zip(self.sets, self.features)]
        )

    def inverse(self, right: np.ndarray) -> np.ndarray:
        result = np.empty_like(right)
        alone = self._by_set(right)
        result[self.others] = others = self.rest(right[self.others] - self.cross.T @ alone)
        result[self.features.ravel()] = alone - self.explained @ others
        return result


class ByRows(Ridge):
    """Woodbury's identity, for fewer nodes than columns."""

    @staticmethod
    def cost(shape: DesignShape, width: int) -> float:
        size = shape.n_nodes if shape.is_local else math.inf
        return size**2 * (size / 3 + 40 * width) / BLAS_SPEED + 10 * width * shape.n_entries

    def __init__(
        self, shape: DesignShape, system: Parts[WeightedDesign], penalty: np.ndarray
    ) -> None:
        super().__init__(shape, system, penalty)
        assert system.local is not None
        design, weight = system.local
        self.design = design
        gram = design.gram(penalty)
        self.factor = Cholesky(gram + np.diag(1 / weight))
        self.is_exact = self.factor.is_exact and weight @ gram.diagonal() < 1 / _SHARP

    def inverse(self, right: np.ndarray) -> np.ndarray:
        design = self.design
        scores = design.multiply(right / self.penalty, zeros(design.n_nodes, right.shape[1]))
        return (right - design.collect(np.ascontiguousarray(self.factor(scores)))) / self.penalty


class ByHeaviestColumns(Ridge):
    """Exact on the columns of largest diagonal, and the Schur complement's diagonal elsewhere."""

    @staticmethod
    def cost(shape: DesignShape, width: int) -> float:
        return math.inf

    def __init__(
        self, shape: DesignShape, system: Parts[WeightedDesign], penalty: np.ndarray
    ) -> None:
        super().__init__(shape, system, penalty)
        diagonal = system.total(WeightedDesign.diagonal)
        self.head = np.argsort(-diagonal, kind="stable")[:_HEAD]
        self.cross = system.total(WeightedDesign.columns, self.head)
        self.factor = Cholesky(self.cross[self.head] + np.diag(penalty[self.head]))
        self.cross[self.head] = 0.0
        self.explained = self.factor(self.cross.T)
        left = diagonal - np.einsum("ij,ji->i", self.cross, self.explained)
        self.scale = 1 / (penalty + np.maximum(left, 1e-13 * diagonal))[:, None]
        self.scale[self.head] = 0.0

    def inverse(self, right: np.ndarray) -> np.ndarray:
        head = self.factor(right[self.head])
        result = self.cross @ head
        np.subtract(right, result, out=result)
        result *= self.scale
        result[self.head] = head - self.explained @ result
        return result


def choose_ridge(shape: DesignShape, width: int, other_work: float) -> type[Ridge]:
    """Choose the cheapest way, given what ten sweeps cost beside the solving."""
    direct = min(ByColumns, ByRows, key=lambda kind: kind.cost(shape, width))
    allowed = 4 * (other_work + 30 * width * shape.n_entries) + 1e7
    return direct if direct.cost(shape, width) <= allowed else ByHeaviestColumns
