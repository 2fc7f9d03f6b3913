"""The ridge system of the tables' interactions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from skstruct._model.weights.blocks import TableBlock
from skstruct._model.weights.ridge import Cholesky
from skstruct._utils.types import Matrix

MOST_DENSE = 32  # tables whose moments are held as a dense array


def _factored(moments: Matrix, penalty: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    # The small term keeps parallel columns of huge features from making it singular.
    diagonal = penalty + 1e-14 * moments.diagonal()
    if isinstance(moments, np.ndarray):
        return Cholesky(moments + np.diag(diagonal))
    return splu(sp.csc_matrix(moments + sp.diags(diagonal))).solve


class EdgeRidge:
    """Solves (diag(penalty) + moments) P = right, where moments is (n_tables, n_tables).

    Symmetric and antisymmetric parts of P never meet, so each has a system of its own tables.
    """

    def __init__(self, block: TableBlock, moments: Matrix, penalty: np.ndarray) -> None:
        self.block = block
        mirror = block.mirror
        self.whole = None if np.ptp(mirror) else _factored(moments, penalty)
        parts = {} if self.whole else {sign: np.flatnonzero(mirror != -sign) for sign in (1, -1)}
        self.parts = [
            (sign, some, _factored(moments[some][:, some], penalty[some]))
            for sign, some in parts.items()
        ]

    def solve(self, right: np.ndarray) -> np.ndarray:
        if self.whole:
            return self.whole(right)
        result = np.zeros_like(right)
        for sign, some, solve in self.parts:
            part = right[some]
            self.block.tie(part, np.full(len(some), sign))
            result[some] += solve(part)
        return result
