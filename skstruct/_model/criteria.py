"""What a model is fitted for: a margin, or the likelihood of the labels."""

from __future__ import annotations

import dataclasses
from typing import ClassVar

import numpy as np

from skstruct._model.completion import AllCompletions, BestCompletion, Completions
from skstruct._model.loss import class_weights, read_costs
from skstruct._utils.types import ClassWeight, CostMatrix


@dataclasses.dataclass(frozen=True, eq=False)
class MaxMargin:
    """The truth should outscore each labelling by its cost. Class weights act in the fit."""

    class_weight: ClassWeight = None
    cost_matrix: CostMatrix = None
    factor_cost: float = 0.0  # of each edge or clique whose labels are not all right
    needs_ridge: ClassVar[bool] = True  # the dual of a hinge needs some L2 in the penalty
    completions: ClassVar[type[Completions]] = BestCompletion

    def costs(self, classes: np.ndarray) -> np.ndarray:
        """Return the (K, K) loss of one node, by its true and its predicted label."""
        return read_costs(self.cost_matrix, classes)

    def class_weights(
        self, classes: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return the (K,) class weights of the fit and those of prediction, or None for either."""
        return class_weights(self.class_weight, classes, counts), None


@dataclasses.dataclass(frozen=True, eq=False)
class Likelihood:
    """A CRF has no loss. It is fitted unweighted, and class weights act in prediction."""

    class_weight: ClassWeight = None
    factor_cost: ClassVar[float] = 0.0
    needs_ridge: ClassVar[bool] = False
    completions: ClassVar[type[Completions]] = AllCompletions

    def costs(self, classes: np.ndarray) -> np.ndarray:
        return np.zeros((len(classes), len(classes)))

    def class_weights(
        self, classes: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        return None, class_weights(self.class_weight, classes, counts)


Criterion = MaxMargin | Likelihood
