"""A model and the way to fit it, apart from any estimator."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from skstruct._data.labelled import Labelled
from skstruct._model.criteria import Criterion
from skstruct._model.objective import Objective
from skstruct._model.penalty import Penalty
from skstruct._model.prior import Posterior, PriorPenalty
from skstruct._model.training import LocalData, TrainingData
from skstruct._model.weights.form import Form
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Effort
from skstruct._utils.parameters import check_number
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.abilities import Abilities


@dataclasses.dataclass(frozen=True, eq=False)
class ModelSpec:
    """Checked parameters. Whoever needs a variant makes one with ``dataclasses.replace``."""

    criterion: Criterion
    C: float
    l1_ratio: float
    form: Form
    backend: Abilities
    solvers: Callable[[Objective], list[Solver]]  # the first to run, and any that may take over
    effort: Effort
    n_jobs: int | None = None
    explains_shortfall: bool = True  # which may take a copy of the features
    # These two are for a CRF with linear weights.
    prior: Posterior | None = None  # that of the data which was fitted before
    wants_posterior: bool = False

    def __post_init__(self) -> None:
        check_number("C", self.C, above=0)
        needs_ridge = self.criterion.needs_ridge
        if self.l1_ratio > 1 or (self.l1_ratio == 1 and needs_ridge):
            limit = "below 1, since the dual needs some L2" if needs_ridge else "at most 1"
            raise ValueError(f"l1_ratio must be {limit}; got {self.l1_ratio:g}.")

    def prepare(self, data: Labelled) -> LocalData:
        """Do all that depends on the criterion and the form alone, and so serves any C and κ."""
        prepared = LocalData(data, self.criterion, self.form)
        prepared.warn_of_repulsion()
        return prepared

    def objective(self, data: TrainingData, threads: Threads) -> Objective:
        if self.prior is None:
            penalty = Penalty(data.weights, self.l1_ratio)
        else:
            penalty = PriorPenalty(data.weights, self.l1_ratio, self.C, self.prior)
        term = data.term(self.C, penalty.unit, self.backend, threads)
        return Objective(penalty, term, self.C / penalty.unit)
