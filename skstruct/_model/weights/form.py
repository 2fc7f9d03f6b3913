"""What a model's parameters say of its weights, and the weights that follow from them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import NO_VALUES, Rows
from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._data.summary import DataSummary
from skstruct._model.weights.blocks import Block, TableBlock, Weights, require_tables
from skstruct._model.weights.cliques import CliqueBlock, clique_rows
from skstruct._model.weights.edge_kernel import KernelTableBlock, edge_basis
from skstruct._model.weights.linear import LinearKind
from skstruct._model.weights.maps import FactorMap, FeatureMap
from skstruct._utils.parameters import check_option
from skstruct._utils.types import EdgeConstraints
from skstruct.kernels import Kernel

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


def check_edge_kernel(kernel: object, constraints: EdgeConstraints) -> Kernel | None:
    """Return a copy of the kernel, which a later ``set_params`` cannot change."""
    if kernel is None:
        return None
    if not isinstance(kernel, Kernel):
        raise ValueError(
            "edge_kernel must be None or a skstruct.kernels.Kernel, such as Kernel('rbf', "
            f"gamma=1.0); got {kernel!r}."
        )
    if isinstance(constraints, tuple) or constraints == "attractive":
        raise ValueError(
            "With an edge_kernel the edge features have no tables of their own, so "
            f"edge_constraints must be None, 'symmetric' or 'antisymmetric'; got {constraints!r}."
        )
    return dataclasses.replace(kernel)


class Form(NamedTuple):
    """The kind of weights, and the checked parameters that every kind has."""

    kind: LinearKind
    intercept: bool = False
    directed: bool = True
    edge_constraints: str | tuple[str | None, ...] | None = None
    edge_kernel: Kernel | None = None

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

    def _tables(self, summary: DataSummary, start: int) -> TableBlock:
        n_labels, has_edges = len(summary.classes), summary.n_edges > 0
        constraints = self._constraints(summary)
        require_tables(n_labels, len(constraints), has_edges)
        return TableBlock(n_labels, constraints, has_edges, start, self.kind.allowed_pairs)

    def _edges(self, batch: Batch, summary: DataSummary, start: int) -> tuple[TableBlock, Rows]:
        """Return the edges' block, from a place in the vector on, and the rows that read it."""
        if self.edge_kernel is None:
            return self._tables(summary, start), self.kind.edge_rows(batch)
        n_labels, has_edges = len(summary.classes), summary.n_edges > 0
        basis, rows = edge_basis(self.edge_kernel, batch)
        require_tables(n_labels, rows.width, has_edges)
        constraint = self._constraints(summary)[0]
        return KernelTableBlock(n_labels, basis, constraint, has_edges, start), rows

    def weights(self, nodes: Block, summary: DataSummary) -> Weights:
        """Follow the nodes' block by those of the edges and the cliques, without an edge kernel."""
        edges = self._tables(summary, nodes.entries.stop)
        cliques = CliqueBlock(edges.n_labels, summary.cliques, edges.entries.stop)
        return Weights(nodes, edges, cliques)

    def feature_map(
        self, batch: Batch, structure: Structure, scale: np.ndarray, summary: DataSummary
    ) -> FeatureMap:
        """Map some of the graphs that a summary describes.

        While fitting, the (n_nodes,) ``scale`` multiplies each node's unary, and the table of an
        edge or a clique takes the largest of its nodes' scales.
        """
        n_labels = len(summary.classes)
        scale = NO_VALUES if np.all(scale == 1) else scale
        nodes = self.kind.nodes(batch, structure, n_labels, self.intercept, scale)
        edge_block, edge_rows = self._edges(batch, summary, nodes.block.entries.stop)
        clique_block = CliqueBlock(n_labels, summary.cliques, edge_block.entries.stop)
        return FeatureMap(
            structure,
            Weights(nodes.block, edge_block, clique_block),
            nodes,
            FactorMap(edge_block, structure.edges, edge_rows, scale),
            FactorMap(clique_block, structure.cliques, clique_rows(batch.cliques), scale),
        )
