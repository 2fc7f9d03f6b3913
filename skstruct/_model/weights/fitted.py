"""The potentials that a fitted classifier's public attributes give to new graphs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import Rows
from skstruct._compiled.graphs.potentials import CliquePotentials, Potentials
from skstruct._data.batch import Batch, check_columns, check_names
from skstruct._data.features import is_moderate
from skstruct._data.samples import locate
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.cliques import clique_rows, pad_clique_tables
from skstruct._model.weights.edge_kernel import kernel_tables
from skstruct._model.weights.maps import edge_rows
from skstruct._utils.warn import warn


def check_moderate(table: np.ndarray) -> np.ndarray:
    if not is_moderate(table):
        raise ValueError(
            "The model's weights or kernel values hold NaN or infinity, or would overflow. Scale "
            "the features as the training features were, and set weights to finite numbers only."
        )
    return table


class FittedWeights(ABC):
    """Lays a model's weights out once, for any number of batches."""

    holds_the_gil = True  # for most of the time that it takes to work out potentials

    def __init__(self, model: Stored) -> None:
        self.model = model
        self.n_labels = len(model.classes_)
        self.expects_offsets = hasattr(model, "_has_offsets")
        n_sets, n_tables = model._layout
        shapes: dict[str, tuple[int, ...]] = {"intercept_": (self.n_labels * n_sets,)}
        square = (self.n_labels, self.n_labels)
        self.has_edge_kernel = hasattr(model, "edge_dual_coef_")
        if self.has_edge_kernel:
            shapes["edge_dual_coef_"] = (model.edge_support_vectors_.shape[0], *square)
        else:
            shapes["pairwise_coef_"] = (n_tables, *square)
        self.clique_size = 0
        if hasattr(model, "clique_coef_"):
            self.clique_size = max(np.ndim(model.clique_coef_) - 1, 3)
            axes = [self.n_labels] * self.clique_size
            shapes["clique_coef_"] = (max(model.n_clique_features_in_, 1), *axes)
        # The attributes are public and may have been set by hand; compiled code trusts them.
        for name, shape in (shapes | self._node_shapes()).items():
            if (found := np.shape(getattr(model, name))) != shape:
                raise ValueError(f"{name} has shape {found}, but this model needs {shape}.")
        edge_coef = model.edge_dual_coef_ if self.has_edge_kernel else model.pairwise_coef_
        self.edge_table = check_moderate(pad_rows(edge_coef))
        self.padding = padding(self.n_labels)

    @abstractmethod
    def _node_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each attribute of the node weights must have."""

    @abstractmethod
    def _node_part(self, batch: Batch, alone: bool) -> tuple[Rows, np.ndarray]:
        """The nodes' rows, and the table that they read."""

    def _edge_rows(self, batch: Batch) -> Rows:
        return edge_rows(batch)

    def structure(self, batch: Batch) -> Structure:
        return Structure.of_batch(batch)

    def check_edge_columns(self, batch: Batch) -> None:
        """Hold the features of a batch's edges, if it has any edges, to those of the fit."""
        if not len(batch.edges):
            return
        model, name = self.model, type(self.model).__name__
        width = 0 if batch.edge_features is None else batch.n_tables
        if width != model.n_edge_features_in_:
            raise ValueError(
                f"X[{batch.first + locate(batch.edge_starts, 0)[0]}] has {width or 'no'} "
                f"edge_features, but {name} was fitted with "
                f"{model.n_edge_features_in_ or 'no'} edge features."
            )
        check_names(batch.edge_feature_names, model._edge_feature_names, batch, name)

    @cached_property
    def _clique_table(self) -> np.ndarray:
        return check_moderate(pad_clique_tables(np.asarray(self.model.clique_coef_)))

    @property
    def has_cliques(self) -> bool:
        """Whether any clique has a weight."""
        return self.clique_size > 0 and bool(self._clique_table.any())

    @property
    def has_links(self) -> bool:
        """Whether any edge or clique has a weight."""
        return bool(self.edge_table.any()) or self.has_cliques

    def _clique_part(self, batch: Batch) -> CliquePotentials:
        model, cliques = self.model, batch.cliques
        if cliques is None or not len(cliques.nodes):
            return CliquePotentials()
        place, name = batch.clique_place, type(model).__name__
        if (size := cliques.nodes.shape[1]) != self.clique_size:
            fitted = f"cliques of {self.clique_size} nodes" if self.clique_size else "no cliques"
            raise ValueError(
                f"{place} has cliques of {size} nodes, but {name} was fitted with {fitted}. Build "
                "the graphs as those of the fit were."
            )
        width = 0 if cliques.features is None else cliques.features.shape[1]
        if width != model.n_clique_features_in_:
            raise ValueError(
                f"{place} has {width or 'no'} clique_features, but {name} was fitted with "
                f"{model.n_clique_features_in_ or 'no'} clique features."
            )
        check_names(cliques.feature_names, model._clique_feature_names, batch, name)
        return CliquePotentials(clique_rows(cliques), self._clique_table)

    def warn_of_missing_offsets(self, batch: Batch) -> None:
        if self.expects_offsets and (graph := batch.first_without_offsets()) is not None:
            warn(
                f"This model was fitted with offsets, but X[{graph}] has none, so its scores lack "
                "that part. Pass Graph(..., offsets=...), with zeros if that is meant."
            )

    def check_factor_columns(self, batch: Batch) -> None:
        """Hold a batch's edges and cliques to those of the fit."""
        self.check_edge_columns(batch)
        self._clique_part(batch)

    def potentials(self, batch: Batch, alone: bool = True) -> Potentials:
        """Check a batch against the model, and score it. ``alone`` says that no other follows."""
        batch = check_columns(batch, self.model)
        self.check_edge_columns(batch)
        nodes = self._node_part(batch, alone)
        if self.has_edge_kernel:
            rows, tables = kernel_tables(self.model, batch, self.edge_table)
            edges = rows, check_moderate(tables)
        else:
            edges = self._edge_rows(batch), self.edge_table
        cliques = self._clique_part(batch)
        return Potentials(self.n_labels, *nodes, *edges, self.padding, cliques=cliques)
