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

    @property
    def structure(self) -> Structure:
        return self.weights.structure

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two fits if one can go on from the dual variables of the other."""
        return joblib.hash((self.weights.identity(), self.graph_weight, self.loss))
