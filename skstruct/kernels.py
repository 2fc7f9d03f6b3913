"""Kernels on the features of nodes or edges, evaluated in tiles to keep their memory bounded."""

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
_DENSITY = 0.02  # the least share of stored entries at which BLAS beats a sparse product
_NEAR = 1e3  # up to this gamma · (‖x‖² + ‖x′‖²), rounding moves an RBF value by 1e-13 or so


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A kernel between rows of features, dense or sparse.

    An estimator with a kernel holds its node weights as β, one vector a node, and its unary
    potentials are ``kernel.dot(features, support_vectors_, dual_coef_.T) + intercept_``. Given
    one of these as ``edge_kernel``, its edges' tables are
    ``np.tensordot(kernel(edge_features, edge_support_vectors_), edge_dual_coef_, 1)``.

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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the four parameters, so that a search can name ``edge_kernel__gamma``."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Kernel:
        """Check and set some parameters in place, as a search does, and return self."""
        for name in params.keys() - self.get_params().keys():
            raise ValueError(
                f"Invalid parameter {name!r} for {self!r}. Valid parameters are: "
                f"{list(self.get_params())}."
            )
        vars(self).update(vars(dataclasses.replace(self, **params)))
        return self

    def __call__(self, left: ArrayLike | Matrix, right: ArrayLike | Matrix) -> np.ndarray:
        """Return the (len(left), len(right)) matrix of kernel values."""
        left, right = _as_rows(left), _as_rows(right)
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
        left, right, coef = _as_rows(left), _as_rows(right), np.asarray(coef, dtype=np.float64)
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

    def _tile(
        self, left: Matrix, right: Matrix, left_norms: np.ndarray, right_norms: np.ndarray
    ) -> np.ndarray:
        if callable(self.kernel):
            return _checked(self.kernel(left, right), (left.shape[0], right.shape[0]))
        gamma = float(self.gamma)
        reach = float(left_norms.max(initial=0)) + float(right_norms.max(initial=0))
        if self.kernel == "rbf" and not gamma * reach <= _NEAR:
            return _far_rbf(left, right, gamma)
        tile = _products(left, right)
        if self.kernel == "rbf":
            finish_rbf(tile, left_norms, right_norms, gamma)
        elif self.kernel == "poly":
            finish_polynomial(tile, gamma, float(self.coef0), int(self.degree))
        return tile


def _products(left: Matrix, right: Matrix) -> np.ndarray:
    """Sparse rows that are narrow and not very sparse are multiplied sooner as dense ones."""
    n_rows, n_features = left.shape[0] + right.shape[0], left.shape[1]
    if n_features <= 2 * n_rows and left.size + right.size >= _DENSITY * n_rows * n_features:
        left, right = (r if isinstance(r, np.ndarray) else r.toarray() for r in (left, right))
    return np.ascontiguousarray(safe_sparse_dot(left, right.T, dense_output=True))


def _distances(left: Matrix, right: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """‖x − x′‖² of some pairs, from their differences."""
    if sp.issparse(left) or sp.issparse(right):
        left, right = _as_rows(sp.csr_matrix(left)), _as_rows(sp.csr_matrix(right))
    step = 2**18 // (left.size // left.shape[0] + right.size // right.shape[0] + 1) + 1
    parts = (
        row_norms(left[rows[i : i + step]] - right[columns[i : i + step]], True)
        for i in range(0, len(rows), step)
    )
    return np.concatenate(list(parts))


@np.errstate(over="ignore", invalid="ignore")
def _far_rbf(left: Matrix, right: Matrix, gamma: float) -> np.ndarray:
    """Far from the origin, ‖x‖² + ‖x′‖² − 2 x·x′ cancels.

    A shift to the median mends most pairs. Any that are still far out, and may be near each other,
    are measured directly.
    """
    if gamma == 0 or 0 in (left.shape[0], right.shape[0]):
        return np.ones((left.shape[0], right.shape[0]))
    shifted = left, right
    if not (sp.issparse(left) or sp.issparse(right)):
        centre = np.median(right[:: len(right) // 16 + 1], axis=0)
        shifted = left - centre, right - centre
    reach = gamma * np.add.outer(*(row_norms(rows, True) for rows in shifted))
    exponents = reach - 2 * gamma * _products(*shifted)
    inexact = np.nonzero(~((reach <= _NEAR) | (exponents - 1e-12 * reach > 50)))
    if len(inexact[0]):
        exponents[inexact] = gamma * _distances(left, right, *inexact)
    return np.exp(-np.maximum(exponents, 0))


def _tile_side(cache_size: float) -> int:
    """A tile takes at most a quarter of the cache, since making one takes copies."""
    return max(min(int(math.sqrt(cache_size * 2**20 / 32)), _TILE), 1)


def _as_rows(matrix: ArrayLike | Matrix) -> Matrix:
    if not sp.issparse(matrix):
        return np.asarray(matrix, dtype=np.float64)
    rows = sp.csr_matrix(matrix, dtype=np.float64)
    if not rows.has_canonical_format:  # a repeated entry would spoil its row's norm
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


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
