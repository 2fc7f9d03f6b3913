"""What a model's parameters say of its weights, and the weights that follow from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import NO_VALUES
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._data.summary import DataSummary
from skstruct._model.weights.blocks import Block, TableBlock, Weights, require_tables
from skstruct._model.weights.linear import LinearKind
from skstruct._model.weights.maps import EdgeMap, FeatureMap
from skstruct._utils.parameters import check_option
from skstruct._utils.types import EdgeConstraints

_CONSTRAINTS = ("symmetric", "antisymmetric", "attractive")


def check_edge_constraints(constraints: EdgeConstraints) -> str | tuple[str | None, ...] | None:
    """Return one constraint for all tables, or a tuple that has one for each."""
    if constraints is None:
        return None
    if isinstance(constraints, str):
        return check_option(
            "edge_constraints", constraints, _CONSTRAINTS, "a list of those and None"
        )
    if not isinstance(constraints, (Sequence, np.ndarray)) or not len(constraints):
        raise ValueError(
            f"edge_constraints must list None or one of {_CONSTRAINTS} for each edge feature; got "
            f"{constraints!r}."
        )
    for index, kind in enumerate(constraints):
        if kind is not None:
            check_option(f"edge_constraints[{index}]", kind, _CONSTRAINTS, "None")
    return tuple(constraints)


class Form(NamedTuple):
    """The kind of weights, and the checked parameters that every kind has."""

    kind: LinearKind
    intercept: bool = False
    directed: bool = True
    edge_constraints: str | tuple[str | None, ...] | None = None

    def _constraints(self, summary: DataSummary) -> tuple[str | None, ...]:
        """Return the constraint of each table that the fitted model will store."""
        n_tables, given = self.kind.n_tables(summary), self.edge_constraints
        if not isinstance(given, tuple):
            given = (given,) * n_tables
        elif not summary.n_edges:
            given = (None,) * n_tables
        elif len(given) != n_tables:
            raise ValueError(
                f"edge_constraints has {len(given)} entries, one for each "
                f"{self.kind.describe_tables(summary)}. Give that many, or one name for all."
            )
        return tuple(kind or (None if self.directed else "symmetric") for kind in given)

    def weights(self, nodes: Block, summary: DataSummary) -> Weights:
        """Follow the nodes' block by that of the tables."""
        n_labels, has_edges = len(summary.classes), summary.n_edges > 0
        constraints = self._constraints(summary)
        require_tables(n_labels, len(constraints), has_edges)
        start = nodes.entries.stop
        return Weights(
            nodes, TableBlock(n_labels, constraints, has_edges, start, self.kind.allowed_pairs)
        )

    def feature_map(
        self, batch: Batch, structure: Structure, scale: np.ndarray, summary: DataSummary
    ) -> FeatureMap:
        """Map some of the graphs that a summary describes.

        While fitting, the (n_nodes,) ``scale`` multiplies each node's unary, and an edge's table
        takes the larger of its two.
        """
        is_scaled = not np.all(scale == 1)
        node_scale = scale if is_scaled else NO_VALUES
        nodes = self.kind.nodes(batch, structure, len(summary.classes), self.intercept, node_scale)
        weights = self.weights(nodes.block, summary)
        edge_scale = scale[structure.edges].max(axis=1) if is_scaled else NO_VALUES
        edges = EdgeMap(weights.edges, self.kind.edge_rows(batch), edge_scale)
        return FeatureMap(structure, weights, nodes, edges)
