"""The weights of cliques: a table for each clique feature, with an axis for each node."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import NO_INDICES, PLAIN, Rows, matrix_rows
from skstruct._compiled.toolchain.simd import padded, zeros
from skstruct._data.batch import MAX_ITEMS
from skstruct._data.cliques import Cliques
from skstruct._data.summary import CliqueSummary
from skstruct._model.weights.blocks import Block, Stored
from skstruct._utils.memory import require_memory


def clique_rows(cliques: Cliques | None) -> Rows:
    """Return the cliques' features, as compiled code reads them."""
    if cliques is None:
        return Rows(PLAIN, NO_INDICES)
    if cliques.features is None:
        return Rows(PLAIN, np.zeros(len(cliques.nodes), np.int32))
    return matrix_rows(sp.csr_array(cliques.features))


def pad_clique_tables(tables: np.ndarray) -> np.ndarray:
    """Turn (n_tables, K, ..., K) into (n_tables, K^(r − 1) · padded K)."""
    *outer, n_labels = tables.shape
    rows = zeros(len(tables), tables[0].size // n_labels * padded(n_labels))
    rows.reshape(*outer, -1)[..., :n_labels] = tables
    return rows


class CliqueBlock(Block):
    """Each table is one row. Without cliques nothing can be learned, and there are no rows."""

    def __init__(self, n_labels: int, summary: CliqueSummary, start: int) -> None:
        n_stored = max(summary.n_features, 1)
        row_size = n_labels ** max(summary.size - 1, 0) * padded(n_labels)
        job = f"The tables of cliques of {summary.size} nodes for {n_labels:,} classes"
        cure = "Use smaller cliques, or fewer classes or clique features."
        if row_size > MAX_ITEMS:
            raise MemoryError(
                f"{job} would each pass the limit of {MAX_ITEMS:,} entries, since such a clique "
                f"has a width of {summary.size - 1}. {cure}"
            )
        require_memory(5 * n_stored * row_size, job, cure)
        super().__init__(n_stored * (summary.n_cliques > 0), row_size, start)
        self.n_labels = n_labels
        self.summary = summary
        self.shape = (n_stored, *[n_labels] * summary.size)  # as a fitted model stores it

    def unpadded(self, rows: np.ndarray) -> np.ndarray:
        """View rows of this block as (n_rows, K, ..., K)."""
        tables = rows.reshape(len(rows), *self.shape[2:], padded(self.n_labels))
        return tables[..., : self.n_labels]

    def export(self, w: np.ndarray) -> dict[str, object]:
        if not self.summary.size:
            return {}
        tables = np.zeros(self.shape)
        tables[: self.n_rows] = self.unpadded(self.of(w))
        return {
            "clique_coef_": tables,
            "n_clique_features_in_": self.summary.n_features,
            "_clique_feature_names": self.summary.feature_names,
        }

    def load(self, stored: Stored, w: np.ndarray) -> bool:
        """A model without such cliques is one whose tables are 0."""
        if self.n_rows and np.shape(getattr(stored, "clique_coef_", ())) == self.shape:
            self.unpadded(self.of(w))[...] = stored.clique_coef_
        return True
