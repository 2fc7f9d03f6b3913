"""Linear weights of which only some may differ from 0, for sparse features without an intercept."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import NO_INDICES, Rows, Span, identity_rows, matrix_rows
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.graphs.ragged import Ragged, ragged_collect, ragged_scores, ragged_scratch
from skstruct._compiled.toolchain.simd import LANES, padded, zeros
from skstruct._data.batch import Batch
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Block
from skstruct._model.weights.linear import LinearKind, LinearNodes
from skstruct._model.weights.maps import NodeMap
from skstruct._utils.threads import Threads


def lay_out(states: sp.csr_array, width: int) -> tuple[Ragged, np.ndarray]:
    """Give a whole row to each feature that has many labels; also says where each entry goes."""
    counts = np.diff(states.indptr)
    is_whole = 2 * LANES * counts >= width + 4 * LANES
    rows, rest = starts_of(is_whole), starts_of(counts * ~is_whole)
    rest += rows[-1] * width
    spans = np.where(is_whole, [rows[:-1], 0 * counts - 1], [rest[:-1], rest[1:]])
    places = np.where(
        is_whole.repeat(counts),
        (rows[:-1] * width).repeat(counts) + states.indices,
        (rest[:-1] - states.indptr[:-1]).repeat(counts) + np.arange(states.nnz),
    )
    labels = np.zeros(rest[-1], np.int32)
    labels[places] = states.indices
    return Ragged(np.ascontiguousarray(spans.T, np.int64), labels), places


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
        coef = sp.csr_matrix(arrays, states.shape, copy=True)
        coef.eliminate_zeros()
        return {"coef_": coef.T, "intercept_": np.zeros(states.shape[1])}


class RaggedNodes(LinearNodes):
    """A vector holds little but the weights that are allowed. It serves the CRF on forests."""

    def __init__(self, states: sp.csr_array, structure: Structure, matrix: sp.csr_array) -> None:
        width = padded(states.shape[1])
        self.ragged, places = lay_out(states, width)
        block = SupportedBlock(states, places, -(-len(self.ragged.labels) // width))
        super().__init__(block, structure, matrix, matrix_rows(matrix))
        self.longest = int(np.diff(self.rows.indptr).max())
        self.each_node = identity_rows(structure.n_nodes)

    def potentials(
        self, w: np.ndarray, spare: np.ndarray, threads: Threads
    ) -> tuple[Rows, np.ndarray]:
        """A tree's unaries are all read before its marginals take their place."""
        rows = self.rows

        def score(span: Span) -> None:
            features = rows.indptr[span[0] :], rows.indices, rows.data
            scratch = ragged_scratch(self.longest)
            ragged_scores(*features, *self.ragged, w, *scratch, spare[span[0] : span[1]])

        threads.map(score, threads.even_spans(len(spare), len(rows.data)))
        return self.each_node, spare

    def _collect(self, out: np.ndarray, truth: np.ndarray, sink: Sink, nodes: Span) -> None:
        scratch = *ragged_scratch(self.longest), zeros(self.block.row_size)
        ragged_collect(self.rows, self.ragged, out.reshape(-1), truth, sink, nodes, scratch)

    def _add_residuals(self, table: np.ndarray, loss: Loss, sink: Sink, nodes: Span) -> float:
        """A CRF has no loss."""
        self._collect(table, loss.truth, sink, nodes)
        table *= self.block.allowed
        return 0.0

    def add_variances(self, w: np.ndarray, sink: Sink) -> None:
        self._collect(self.block.of(w), NO_INDICES, sink, (0, len(sink.marginals)))


class SupportedKind(LinearKind):
    """Only the entries of (n_features, K) ``states`` and (K, K) ``transitions`` have weights.

    The solvers that visit one item at a time need the usual layout, and not a ragged one.
    """

    def __init__(self, states: sp.csr_array, transitions: np.ndarray, is_ragged: bool) -> None:
        self.states = states
        self.allowed_pairs = transitions
        self.is_ragged = is_ragged

    def nodes(
        self, batch: Batch, structure: Structure, n_labels: int, intercept: bool, scale: np.ndarray
    ) -> NodeMap:
        matrix = sp.csr_array(batch.features)
        if self.is_ragged:
            return RaggedNodes(self.states, structure, matrix)
        entries = self.states.tocoo()
        places = entries.row.astype(np.int64) * padded(n_labels) + entries.col
        block = SupportedBlock(self.states, places, matrix.shape[1] + 1)
        return LinearNodes(block, structure, matrix, matrix_rows(matrix))
