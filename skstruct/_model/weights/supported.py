"""Linear weights of which only some may differ from 0, for sparse features without an intercept."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import NO_INDICES, Rows, Span, identity_rows
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.graphs.ragged import Ragged, ragged_collect, ragged_scores, ragged_scratch
from skstruct._compiled.toolchain.simd import LANES, zeros
from skstruct._data.batch import Batch
from skstruct._data.samples import offsets
from skstruct._model.weights.base import Form
from skstruct._model.weights.linear import LinearWeights
from skstruct._utils.threads import Threads


class Support(NamedTuple):
    """The weights that a model may have."""

    states: sp.csr_array  # (features, labels)
    transitions: np.ndarray  # (labels, labels) of bool


def lay_out(states: sp.csr_array, width: int) -> tuple[Ragged, np.ndarray]:
    """Give a whole row to each feature that has many labels; also says where each entry goes."""
    counts = np.diff(states.indptr)
    is_whole = 2 * LANES * counts >= width + 4 * LANES
    rows, rest = offsets(is_whole), offsets(counts * ~is_whole)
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


class SupportedWeights(LinearWeights):
    """The usual layout, for the solvers that visit one item at a time."""

    has_design, is_restricted = False, True

    def __init__(self, batch: Batch, form: Form, support: Support) -> None:
        super().__init__(batch, form)
        self.support = support
        self.places = self._lay_out()
        self.allowed = np.zeros(self.size, bool)
        self.allowed[self.places] = True
        self.edge_part(self.allowed)[...] = pad_rows(support.transitions[None])[: self.n_tables]

    def _lay_out(self) -> np.ndarray:
        """Where the weight of each state lies in a vector."""
        states = self.support.states.tocoo()
        return states.row.astype(np.int64) * self.width + states.col

    def restrict(self, w: np.ndarray) -> None:
        w *= self.allowed

    def tie(self, tables: np.ndarray, mirror: np.ndarray | None = None) -> None:
        tables *= self.edge_part(self.allowed)

    def _export_nodes(self, w: np.ndarray) -> dict[str, object]:
        states = self.support.states
        coef = sp.csr_matrix(
            (w[self.places], states.indices, states.indptr), states.shape, copy=True
        )
        coef.eliminate_zeros()
        return {"coef_": coef.T, "intercept_": np.zeros(self.n_labels)}


class RaggedWeights(SupportedWeights):
    """A vector holds little but the weights that are allowed. It serves the CRF on forests."""

    def _lay_out(self) -> np.ndarray:
        self.ragged, places = lay_out(self.support.states, self.width)
        self.longest = int(np.diff(self.node_rows.indptr).max())
        self.n_node_rows = -(-len(self.ragged.labels) // self.width)
        return places

    @cached_property
    def _each_node(self) -> Rows:
        return identity_rows(self.structure.n_nodes)

    def node_potentials(
        self, w: np.ndarray, spare: np.ndarray, threads: Threads
    ) -> tuple[Rows, np.ndarray]:
        """A tree's unaries are all read before its marginals take their place."""
        rows = self.node_rows

        def score(span: Span) -> None:
            features = rows.indptr[span[0] :], rows.indices, rows.data
            ragged_scores(
                *features, *self.ragged, w, *ragged_scratch(self.longest), spare[span[0] : span[1]]
            )

        threads.map(score, threads.even_spans(len(spare), len(rows.data)))
        return self._each_node, spare

    def _collect(self, out: np.ndarray, truth: np.ndarray, sink: Sink, nodes: Span) -> None:
        scratch = *ragged_scratch(self.longest), zeros(self.width)
        ragged_collect(self.node_rows, self.ragged, out.reshape(-1), truth, sink, nodes, scratch)

    def _add_residuals(self, table: np.ndarray, loss: Loss, sink: Sink, nodes: Span) -> float:
        """A CRF has no loss."""
        self._collect(table, loss.truth, sink, nodes)
        table *= self.node_part(self.allowed)
        return 0.0

    def _add_variances(self, table: np.ndarray, sink: Sink) -> None:
        self._collect(table, NO_INDICES, sink, (0, len(sink.marginals)))
