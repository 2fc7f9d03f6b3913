"""Labelled data, made ready for any C and κ."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import joblib
import numpy as np

from skstruct._compiled.graphs.loss import Loss
from skstruct._data.structure import Structure
from skstruct._model.weights.base import Weights


@dataclasses.dataclass(frozen=True, eq=False)
class Training:
    """The parts of the objective that depend on neither C nor κ."""

    classes: np.ndarray
    graph_weight: np.ndarray  # s_g; positive unless the graph is empty
    loss: Loss
    weights: Weights
    l1_ratio: float = 0.0
    class_weight: np.ndarray | None = None  # if it is left for prediction to apply

    @property
    def structure(self) -> Structure:
        return self.weights.structure

    @property
    def is_tight(self) -> bool:
        """Whether the LP finds a true labelling, whatever the weights."""
        weights = self.weights
        is_cut = weights.n_labels == 2 and weights.is_attractive.all()
        return self.structure.is_forest or bool(is_cut and (weights.edge_rows.data >= 0).all())

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two fits if one can go on from the dual variables of the other."""
        return joblib.hash((self.weights.identity(), self.graph_weight, self.loss))

    @cached_property
    def _mean_norm(self) -> float:
        sizes = np.diff(self.structure.node_starts)
        return float(np.mean(np.repeat(self.graph_weight, sizes) * self.weights.node_norms))

    def stiffness(self, C: float, kappa: float) -> float:
        """How many times more the weights resist a step on one node than the node itself does.

        Nodes with features of their own can step apart, however large those are.
        """
        stiffness = C / (1 - self.l1_ratio or 1) * self._mean_norm / (1 + 5 * kappa)
        return min(stiffness, 1.0) if self.weights.is_high_dimensional else stiffness
