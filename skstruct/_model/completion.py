"""The truth when some of it is hidden: the best completion, or the marginals of all of them."""

from __future__ import annotations

import numpy as np

from skstruct._model.loss import as_log_mask
from skstruct._model.objective import Objective, Target
from skstruct.inference._decoding.labellings import graph_scores
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.exact import ExactOracle
from skstruct.inference._oracles.potentials import explicit, write_labelling

_MOST_SWEEPS = 100  # of one inference on cycles; the next goes on from there


class Completions:
    """The labellings that agree with what is known. ``owner`` has the class of each label."""

    def __init__(self, objective: Objective, owner: np.ndarray, is_hidden: np.ndarray) -> None:
        loss = objective.training.loss
        log_mask = as_log_mask((owner[loss.truth, None] == owner) | is_hidden[:, None])
        log_mask += loss.log_mask if len(loss.log_mask) else 0.0
        self.loss = loss._replace(scale=0 * loss.scale, log_mask=log_mask)

    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        """Return the objective under the best truth for some weights, and how far J(w) falls.

        ``allowed`` is the error in J that inference may leave.
        """
        raise NotImplementedError


class BestCompletion(Completions):
    """On a wide graph the search is a quick one, and the truth is kept if that finds no better."""

    def __init__(self, objective: Objective, owner: np.ndarray, is_hidden: np.ndarray) -> None:
        super().__init__(objective, owner, is_hidden)
        limits, n_labels = objective.backend.exact or Limits(0.0), objective.weights.n_labels
        self.oracle = ExactOracle(objective.structure, n_labels, 0.0, objective.threads, limits)

    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        loss, structure = objective.training.loss, objective.structure
        theta = explicit(objective.potentials(w)._replace(loss=self.loss))
        found = self.oracle.label(theta, allowed / objective.total_weight)[0]
        before, after = graph_scores(theta, structure, np.stack([loss.truth, found])).T
        truth = np.where((after > before)[structure.graph_of_node], found, loss.truth)
        fall = objective.total(np.maximum(after - before, 0.0))
        return objective.with_loss(loss._replace(truth=truth)), fall


class AllCompletions(Completions):
    """For an objective that has entropy and no loss."""

    def __init__(self, objective: Objective, owner: np.ndarray, is_hidden: np.ndarray) -> None:
        super().__init__(objective, owner, is_hidden)
        self.clamped = objective.with_loss(self.loss)
        self.clamped.__dict__.pop("oracle", None)  # its messages are its own

    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        weights, old = objective.weights, objective.target
        vector = weights.zeros()
        new = Target(
            vector, self.clamped.cut(w, vector, objective.accuracy(allowed, _MOST_SWEEPS)).gain
        )
        fall = new.score(weights, w) - (0.0 if old is None else old.score(weights, w))
        if fall <= 0:
            return objective, 0.0
        objective = objective.with_loss(objective.training.loss)
        objective.target = new
        return objective, fall


def truth_shift(before: Objective, after: Objective) -> np.ndarray:
    """What any dual vector gains when the true labels change."""
    write_labelling(after.cleared_sink(), after.structure.edges, before.training.loss.truth)
    after.collect(shift := after.weights.zeros())
    return shift
