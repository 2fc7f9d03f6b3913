"""The ridge system of the tables' interactions."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from skstruct._model.weights.blocks import TableBlock


class EdgeRidge:
    """Solves (I + moments) P = right, where moments is (n_tables, n_tables) and P has symmetries.

    Symmetric and antisymmetric parts never meet, so each has a system of the tables that have it.
    """

    def __init__(self, block: TableBlock, moments: sp.csr_array) -> None:
        # The small term keeps parallel columns of huge features from making it singular.
        system = sp.csc_matrix(moments + sp.diags(1 + 1e-14 * moments.diagonal()))
        self.block = block
        mirror = block.mirror
        self.whole = None if np.ptp(mirror) else splu(system)
        parts = {} if self.whole else {sign: np.flatnonzero(mirror != -sign) for sign in (1, -1)}
        self.parts = [(sign, some, splu(system[some][:, some])) for sign, some in parts.items()]

    def solve(self, right: np.ndarray) -> np.ndarray:
        if self.whole:
            return self.whole.solve(right)
        result = np.zeros_like(right)
        for sign, some, factor in self.parts:
            part = right[some]
            self.block.tie(part, np.full(len(some), sign))
            result[some] += factor.solve(part)
        return result
