"""The truth when some of it is hidden: the best completion, or the marginals of all of them."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod

import numpy as np

from skstruct._compiled.graphs.loss import Loss
from skstruct._model.data_term import LocalTerm
from skstruct._model.loss import as_log_mask
from skstruct._model.objective import Objective, Target
from skstruct.inference._decoding.labellings import graph_scores
from skstruct.inference._exact.limits import Limits
from skstruct.inference._oracles.exact import ExactOracle
from skstruct.inference._oracles.potentials import explicit, write_labelling

_MOST_SWEEPS = 100  # of one inference on cycles; the next goes on from there


def within_classes(loss: Loss, class_of_state: np.ndarray, is_hidden: np.ndarray) -> Loss:
    """Return a loss that has only the offsets, and keeps each labelled node to its class."""
    agrees = class_of_state[loss.truth, None] == class_of_state
    log_mask = as_log_mask(agrees | is_hidden[:, None])
    if len(loss.log_mask):
        log_mask += loss.log_mask
    return loss._replace(scale=0 * loss.scale, log_mask=log_mask)


class Completions(ABC):
    """The labellings of a term's graphs that a loss from ``within_classes`` allows."""

    @abstractmethod
    def __init__(self, term: LocalTerm, known: Loss) -> None: ...

    @abstractmethod
    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        """Return the objective under the best truth for some weights, and how far J(w) falls.

        ``allowed`` is the error in J that inference may leave.
        """


class BestCompletion(Completions):
    """On a wide graph the search is a quick one, and the truth is kept if that finds no better."""

    def __init__(self, term: LocalTerm, known: Loss) -> None:
        self.known = known
        self.oracle = ExactOracle(term.workspace.scope, term.backend.exact or Limits(0.0))

    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        term = objective.local
        loss, structure = term.truth.loss, term.structure
        theta = explicit(term.potentials(w)._replace(loss=self.known))
        found, _ = self.oracle.label(theta, allowed / objective.total_weight)
        before, after = graph_scores(theta, structure, np.stack([loss.truth, found])).T
        labels = np.where((after > before)[structure.graph_of_node], found, loss.truth)
        fall = term.workspace.total(np.maximum(after - before, 0.0))
        return objective.with_data(term.with_loss(loss._replace(truth=labels))), fall


class AllCompletions(Completions):
    """For an objective that has entropy and no loss."""

    def __init__(self, term: LocalTerm, known: Loss) -> None:
        self.clamped = term.with_loss(known, term.backend.oracle(term.workspace.scope))

    def improve(
        self, objective: Objective, w: np.ndarray, allowed: float
    ) -> tuple[Objective, float]:
        weights, old = objective.weights, objective.target
        clamped = Objective(objective.penalty, self.clamped, objective.C)
        vector = weights.zeros()
        cut = clamped.cut(w, vector, objective.accuracy(allowed, _MOST_SWEEPS))
        new = Target(vector, cut.loss_term)
        fall = new.score(weights, w) - (0.0 if old is None else old.score(weights, w))
        if fall <= 0:
            return objective, 0.0
        return dataclasses.replace(objective, target=new), fall


def truth_shift(before: LocalTerm, after: LocalTerm) -> np.ndarray | None:
    """Return what a change of the true labels adds to any dual vector, or None if there is none."""
    if after.truth is before.truth:
        return None
    shift = after.weights.zeros()
    theta = after.potentials(shift)
    write_labelling(after.cleared_sink(), after.structure, theta, before.truth.loss.truth)
    after.collect(shift)
    return shift
