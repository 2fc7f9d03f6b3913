"""Linear weights of which only some may differ from 0, for sparse features without an intercept."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import matrix_rows
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Block, Stored
from skstruct._model.weights.linear import LinearKind, LinearNodes
from skstruct._model.weights.maps import NodeMap


class SupportedBlock(Block):
    """``states`` is (n_features, K), and ``places`` says where a vector holds each entry of it."""

    def __init__(self, states: sp.csr_array, places: np.ndarray, n_rows: int) -> None:
        super().__init__(n_rows, padded(states.shape[1]))
        self.states = states
        self.places = places
        self.allowed = np.zeros((n_rows, self.row_size), bool)
        self.allowed.reshape(-1)[places] = True

    def export(self, w: np.ndarray) -> dict[str, object]:
        states = self.states
        arrays = w[self.places], states.indices, states.indptr
        coef = sp.csr_array(arrays, states.shape, copy=True)
        coef.eliminate_zeros()
        return {"coef_": coef.T, "intercept_": np.zeros(states.shape[1])}

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        if self.states.nnz:
            entries = self.states.tocoo()
            w[self.places] = sp.csr_array(stored.coef_.T)[entries.row, entries.col]
        return True


class CompactNodes(LinearNodes):
    """A vector lists only the allowed weights. So it is no table, and a ``ChainTerm`` reads it."""

    is_compact = True

    def __init__(self, states: sp.csr_array, structure: Structure, matrix: sp.csr_array) -> None:
        n_rows = -(-states.nnz // padded(states.shape[1]))
        block = SupportedBlock(states, np.arange(states.nnz), n_rows)
        super().__init__(block, structure, matrix, matrix_rows(matrix))


class SupportedKind(LinearKind):
    """Only the entries of (n_features, K) ``states`` and (K, K) ``transitions`` have weights.

    A compact layout serves the CRF on chains. The solvers that visit one item at a time need the
    usual one, which has a row for each feature.
    """

    def __init__(self, states: sp.csr_array, transitions: np.ndarray, is_compact: bool) -> None:
        self.states = states
        self.allowed_pairs = transitions
        self.is_compact = is_compact

    def nodes(
        self, batch: Batch, structure: Structure, n_labels: int, intercept: bool, scale: np.ndarray
    ) -> NodeMap:
        matrix = sp.csr_array(batch.features)
        if self.is_compact:
            return CompactNodes(self.states, structure, matrix)
        entries = self.states.tocoo()
        places = entries.row.astype(np.int64) * padded(n_labels) + entries.col
        block = SupportedBlock(self.states, places, matrix.shape[1] + 1)
        return LinearNodes(block, structure, matrix, matrix_rows(matrix)._replace(scale=scale))
