"""Kernels on node features, evaluated in tiles so that their memory stays bounded."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skstruct._compiled.algebra.tiles import finish_polynomial, finish_rbf
from skstruct._utils.parameters import check_integer, check_number, check_option
from skstruct._utils.types import KernelChoice, Matrix

__all__ = ["Kernel"]

_TILE = 512  # rows and columns; a tile of this size stays in the CPU's cache


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A kernel between rows of features, dense or sparse.

    An estimator with a kernel holds its node weights as β, one vector a node, and its unary
    potentials are ``kernel.dot(features, support_vectors_, dual_coef_.T) + intercept_``.

    Parameters
    ----------
    kernel : {"linear", "poly", "rbf"} or callable, default="rbf"
        x·x′, (gamma x·x′ + coef0)^degree, or exp(−gamma ‖x − x′‖²). A callable takes two
        matrices of rows and returns their kernel matrix. It must be positive semi-definite.
    gamma : float, default=1.0
    degree : int, default=3
    coef0 : float, default=1.0

    Examples
    --------
    >>> import numpy as np
    >>> from skstruct.kernels import Kernel
    >>> rows = np.array([[1.0, 0.0], [1.0, 2.0]])
    >>> Kernel("poly", degree=2)(rows, rows).tolist()
    [[4.0, 4.0], [4.0, 36.0]]
    """

    kernel: KernelChoice = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            check_option("kernel", self.kernel, ["linear", "poly", "rbf"], "a callable")
        check_number("gamma", self.gamma)
        check_integer("degree", self.degree, least=0)
        # Below 0 the polynomial kernel is not positive semi-definite, and no bound would hold.
        check_number("coef0", self.coef0, least=0 if self.kernel == "poly" else -math.inf)

    def __call__(self, left: ArrayLike | Matrix, right: ArrayLike | Matrix) -> np.ndarray:
        """Return the (len(left), len(right)) matrix of kernel values."""
        left, right = self._rows(left, right)
        return self._tile(left, right, row_norms(left, True), row_norms(right, True))

    def dot(
        self,
        left: ArrayLike | Matrix,
        right: ArrayLike | Matrix,
        coef: ArrayLike,
        *,
        cache_size: float = 200,
    ) -> np.ndarray:
        """Return ``self(left, right) @ coef``, holding at most ``cache_size`` MB of values."""
        (left, right), coef = self._rows(left, right), np.asarray(coef, dtype=np.float64)
        if len(coef) != right.shape[0]:
            raise ValueError(f"coef has {len(coef)} rows, but right has {right.shape[0]}.")
        side = _tile_side(check_number("cache_size", cache_size, above=0))
        out = np.zeros((left.shape[0], *coef.shape[1:]))
        left_norms, right_norms = row_norms(left, True), row_norms(right, True)
        for j in range(0, right.shape[0], side):
            columns, norms = right[j : j + side], right_norms[j : j + side]
            for i in range(0, left.shape[0], side):
                tile = self._tile(left[i : i + side], columns, left_norms[i : i + side], norms)
                out[i : i + side] += tile @ coef[j : j + side]
        return out

    def _rows(self, left: ArrayLike | Matrix, right: ArrayLike | Matrix) -> tuple[Matrix, Matrix]:
        """RBF ignores a shift, and without one, distances far from the origin would cancel."""
        left, right = _as_rows(left), _as_rows(right)
        if self.kernel != "rbf" or sp.issparse(left) or sp.issparse(right) or len(right) == 0:
            return left, right
        centre = right.mean(axis=0)
        return (
            (left - centre, right - centre)
            if self.gamma * (centre @ centre) > 100
            else (left, right)
        )

    def _tile(
        self, left: Matrix, right: Matrix, left_norms: np.ndarray, right_norms: np.ndarray
    ) -> np.ndarray:
        if callable(self.kernel):
            return _checked(self.kernel(left, right), (left.shape[0], right.shape[0]))
        tile = np.ascontiguousarray(safe_sparse_dot(left, right.T, dense_output=True))
        if self.kernel == "rbf":
            finish_rbf(tile, left_norms, right_norms, float(self.gamma))
        elif self.kernel == "poly":
            finish_polynomial(tile, float(self.gamma), float(self.coef0), int(self.degree))
        return tile


def _tile_side(cache_size: float) -> int:
    """A tile takes at most a quarter of the cache, since making one takes copies."""
    return max(min(int(math.sqrt(cache_size * 2**20 / 32)), _TILE), 1)


def _as_rows(matrix: ArrayLike | Matrix) -> Matrix:
    if sp.issparse(matrix):
        return sp.csr_matrix(matrix, dtype=np.float64)
    return np.asarray(matrix, dtype=np.float64)


def _checked(values: Any, shape: tuple[int, int]) -> np.ndarray:
    values = np.array(values.toarray() if sp.issparse(values) else values, np.float64, order="C")
    if values.shape != shape:
        raise ValueError(
            f"The kernel returned shape {values.shape} for {shape[0]} and {shape[1]} rows. It must "
            f"take two matrices of rows and return all their kernel values, here {shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity; its values must be finite.")
    return values
