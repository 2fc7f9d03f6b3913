"""Multi-label weights: a row of a table stands for a graph with a binary node for each label."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.rows import PLAIN, Rows
from skstruct._data.batch import MAX_ITEMS, Batch, check_edges
from skstruct._data.structure import Structure
from skstruct._data.summary import DataSummary
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.linear import FittedLinear, LinearKind, shared_rows
from skstruct._utils.memory import require_memory


class PerLabelKind(LinearKind):
    """Each label has a set of weights for the row's features, and each pair of labels a table."""

    def __init__(self, n_labels: int, pairs: np.ndarray) -> None:
        self.n_sets = n_labels
        self.pairs = pairs  # (n_pairs, 2)

    def structure(self, batch: Batch) -> Structure:
        n_rows, n_pairs = batch.n_nodes, len(self.pairs)
        job = f"Joining {n_pairs:,} pairs of {self.n_sets:,} labels in each of {n_rows:,} rows"
        cure = "Use structure='tree', or a list of fewer pairs."
        require_memory(4 * n_rows * (self.n_sets + n_pairs), job, cure)
        if n_rows * max(self.n_sets, n_pairs) > MAX_ITEMS:
            raise ValueError(f"{job} passes the limit of {MAX_ITEMS:,} nodes or edges. {cure}")
        edges = (np.arange(n_rows)[:, None, None] * self.n_sets + self.pairs).reshape(-1, 2)
        return Structure(edges, batch.node_starts * self.n_sets, batch.node_starts * n_pairs)

    def edge_rows(self, batch: Batch) -> Rows:
        return Rows(PLAIN, np.tile(np.arange(len(self.pairs), dtype=np.int32), batch.n_nodes))

    def n_tables(self, summary: DataSummary) -> int:
        return max(len(self.pairs), 1)

    def describe_tables(self, summary: DataSummary) -> str:
        return f"pair of labels that is joined, but there are {len(self.pairs)}"


class FittedPerLabel(FittedLinear):
    def __init__(self, model: Stored, n_labels: int, pairs: np.ndarray) -> None:
        super().__init__(model)
        if model._layout != (n_labels, max(len(pairs), 1)):
            raise ValueError("pairs_ or classes_ has changed since the fit; fit the model again.")
        self.kind = PerLabelKind(n_labels, check_edges(pairs, n_labels, "pairs_"))

    def structure(self, batch: Batch) -> Structure:
        return self.kind.structure(batch)

    def _edge_rows(self, batch: Batch) -> Rows:
        return self.kind.edge_rows(batch)

    def _node_part(self, batch: Batch, alone: bool) -> tuple[Rows, np.ndarray]:
        rows, table = super()._node_part(batch, alone)
        return shared_rows(rows, self.kind.n_sets), table
