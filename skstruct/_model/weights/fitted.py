"""The potentials that a fitted classifier's public attributes give to new graphs."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import Rows
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import Batch, check_columns, check_names
from skstruct._data.features import is_moderate
from skstruct._data.samples import locate
from skstruct._data.structure import Structure
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.maps import edge_rows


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
        n_sets, n_tables = model._layout
        shapes = {
            "intercept_": (self.n_labels * n_sets,),
            "pairwise_coef_": (n_tables, self.n_labels, self.n_labels),
        }
        # The attributes are public and may have been set by hand; compiled code trusts them.
        for name, shape in (shapes | self._node_shapes()).items():
            if (found := np.shape(getattr(model, name))) != shape:
                raise ValueError(f"{name} has shape {found}, but this model needs {shape}.")
        self.edge_table = check_moderate(pad_rows(model.pairwise_coef_))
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

    def _check_edge_columns(self, batch: Batch) -> None:
        model, name = self.model, type(self.model).__name__
        width = 0 if batch.edge_features is None else batch.n_tables
        if width != model.n_edge_features_in_:
            raise ValueError(
                f"X[{batch.first + locate(batch.edge_starts, 0)[0]}] has {width or 'no'} "
                f"edge_features, but {name} was fitted with "
                f"{model.n_edge_features_in_ or 'no'} edge features."
            )
        check_names(batch.edge_feature_names, model._edge_feature_names, batch, name)

    def potentials(self, batch: Batch, alone: bool = True) -> Potentials:
        """Check a batch against the model, and score it. ``alone`` says that no other follows."""
        batch = check_columns(batch, self.model)
        if len(batch.edges):
            self._check_edge_columns(batch)
        nodes = self._node_part(batch, alone)
        edges = self._edge_rows(batch), self.edge_table
        return Potentials(self.n_labels, *nodes, *edges, self.padding)
