"""Labelled data, made ready for any C and κ."""

from __future__ import annotations

import dataclasses
import uuid
from functools import cached_property

import joblib
import numpy as np

from skstruct._data.batch import Batch
from skstruct._data.structure import Structure
from skstruct._model.weights.base import Weights


@dataclasses.dataclass(frozen=True, eq=False)
class Training:
    """Labelled data, ready for any C and κ."""

    batch: Batch
    classes: np.ndarray
    labels: np.ndarray  # int32 positions among the classes
    graph_weight: np.ndarray  # s_g; positive unless the graph is empty
    loss: np.ndarray  # of a wrong label at each node
    weights: Weights

    @cached_property
    def structure(self) -> Structure:
        return Structure.of_batch(self.batch)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two fits if one can go on from the dual variables of the other."""
        batch, weights = self.batch, self.weights
        kernel = getattr(weights, "kernel", None)
        if kernel is not None and callable(kernel.kernel):
            return uuid.uuid4().hex  # a function can change without any outward sign
        model = (weights.n_labels, weights.intercept, weights.tied, batch.copies, repr(kernel))
        data = (batch.features, batch.node_starts, batch.edges, batch.edge_features)
        return joblib.hash(
            (model, data, batch.edge_kinds, self.labels, self.graph_weight, self.loss)
        )
