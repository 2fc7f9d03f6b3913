"""Fit a tagger: CRFsuite's set of weights and its stopping rule, around skstruct's solvers."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skstruct._data.labelled import Labelled
from skstruct._fitting.alternation import LatentProblem, alternate
from skstruct._fitting.driver import FitResult, fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.criteria import Likelihood, MaxMargin
from skstruct._model.objective import Objective
from skstruct._model.prior import NEW_LABEL_SHARE, Posterior
from skstruct._model.weights.form import Form
from skstruct._model.weights.supported import SupportedKind
from skstruct._solvers.base import Step
from skstruct._solvers.choice import only
from skstruct._solvers.frank_wolfe import FrankWolfe
from skstruct._solvers.lbfgs import Lbfgs
from skstruct._solvers.loop import Effort
from skstruct._utils.warn import warn
from skstruct.crfsuite._corpus import Chains
from skstruct.crfsuite._settings import Settings
from skstruct.crfsuite._weights import PairValues
from skstruct.inference import LPInference, SumProductInference

_MOST_ROUNDS = 200  # of a fit to partly labelled sentences


class Learned(NamedTuple):
    """The three parts of a ``Posterior``, over named features."""

    weights: PairValues
    curvature: PairValues  # of the loss so far; 0 where that is not known
    pull: PairValues  # of the data so far, on the weights that L1 holds at 0


class Trained(NamedTuple):
    learned: Learned  # over the features and the classes of the chains
    attributes: dict[str, Any]  # the estimator's others; its bounds are in CRFsuite's units


class ImpatientLbfgs(Lbfgs):
    """Also stops when J has fallen by less than a share ``delta`` in ``period`` iterations."""

    def __init__(self, period: int, delta: float) -> None:
        super().__init__()
        self.period = period
        self.delta = delta

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        records = deque([math.inf], self.period + 1)
        for step in super().steps(objective, start, tol, max_iter):
            yield step
            if step.upper < records[-1]:
                records.append(step.upper)
                if self.period and records[0] - step.upper < self.delta * step.upper:
                    return


def _support(settings: Settings, data: Labelled, prior: Iterable[PairValues]) -> SupportedKind:
    """A pair has a weight if the data calls for one, or if it had one before."""
    states, transitions = settings.support.states(data), settings.support.transitions(data)
    for values in prior:
        states = states + values.states.astype(bool)
        transitions = transitions | (values.transitions != 0)
    return SupportedKind(states, transitions, is_compact=settings.is_crf)


def _with_new_labels(curvature: PairValues, kind: SupportedKind, n_old: int) -> PairValues:
    """Give the weights of the labels after the first ``n_old`` a share of the others' curvature."""
    states, transitions = curvature
    is_new = np.arange(len(transitions)) >= n_old
    share = NEW_LABEL_SHARE / n_old
    by_feature = share * states.sum(axis=1).reshape(-1, 1)
    new_states = kind.states.multiply(is_new).multiply(by_feature)
    by_pair = share * np.add.outer(transitions.sum(axis=1), transitions.sum(axis=0)) / 2
    new_transitions = by_pair * (kind.allowed_pairs & np.logical_or.outer(is_new, is_new))
    return PairValues(sp.csr_array(states + new_states), transitions + new_transitions)


def _free_zeros(features: sp.csr_array) -> None:
    """Drop the values of 0, which matter only to the support, and give their memory back."""
    features.eliminate_zeros()
    features.data = features.data.copy()
    features.indices = features.indices.copy()


def _spec(settings: Settings, n_tokens: int, kind: SupportedKind) -> ModelSpec:
    """Return the model without class weights or a prior. Its J is C times CRFsuite's objective."""
    whole = settings.penalty(n_tokens)
    is_crf = settings.is_crf
    solver = partial(ImpatientLbfgs, settings.period, settings.delta) if is_crf else FrankWolfe
    return ModelSpec(
        criterion=Likelihood() if is_crf else MaxMargin(),
        C=1 / whole,
        l1_ratio=settings.c1 / whole,
        form=Form(kind),
        backend=(SumProductInference() if is_crf else LPInference())._abilities(1.0),
        solvers=only(solver),
        effort=Effort(settings.epsilon, settings.most_passes, settings.verbose),
        n_jobs=settings.n_jobs,
        explains_shortfall=False,  # CRFsuite's users stop at max_iterations on purpose
        wants_posterior=is_crf,
    )


def _run(spec: ModelSpec, data: Labelled, began: float) -> FitResult:
    """Fit, summing or maximising over the labels of the tokens that have none."""
    if data.labels.min() >= 0:
        return fit_model(spec, spec.prepare(data), began=began)
    problem = LatentProblem(spec, data, data.classes, began)
    result, history, is_done = alternate(problem, [data.labels], _MOST_ROUNDS)
    if not is_done:
        warn(
            f"The fit stopped after {_MOST_ROUNDS} rounds of filling in the missing labels, while "
            "its objective was still falling. Label more tokens, or raise epsilon.",
            ConvergenceWarning,
        )
    rounds = {"history_": history, "n_iter_": int(history["inner_n_iter"].sum())}
    return result._replace(attributes=result.attributes | rounds)


def _warn_of_large_feature(chains: Chains) -> None:
    """For a Frank-Wolfe fit that ended far from its optimum, if that is why."""
    features = cast(sp.csr_array, chains.data.batch.features)
    if (sizes := np.abs(features.data)).max(initial=0) > 10:
        name = chains.names[features.indices[sizes.argmax()]]
        warn(
            f"The fit ended far from its optimum, held back by {name!r}, which reaches "
            f"{sizes.max():.3g}. Scale that feature to about 1, or use algorithm='lbfgs'.",
            ConvergenceWarning,
        )


def train(settings: Settings, chains: Chains, prior: Learned | None, began: float) -> Trained:
    """Fit some chains, under a prior over their features and classes if one is given.

    The M³N's class weights act here. A CRF's are left to prediction.
    """
    data = chains.data
    kind = _support(settings, data, prior or ())
    spec = _spec(settings, len(data.labels), kind)
    _free_zeros(cast(sp.csr_array, data.batch.features))
    if prior is not None:
        prior = prior._replace(curvature=_with_new_labels(prior.curvature, kind, chains.n_known))
        posterior = Posterior(*(values.as_attributes() for values in prior))
        spec = dataclasses.replace(spec, prior=posterior)
    class_weight = settings.weigh_classes(chains.classes, data.class_counts())
    if class_weight is not None and not settings.is_crf:
        spec = dataclasses.replace(spec, criterion=MaxMargin(dict(enumerate(class_weight))))

    result = _run(spec, data, began)
    found: dict[str, Any] = result.attributes
    if not settings.is_crf and not settings.max_iterations and found["duality_gap_"] > 0.5:
        _warn_of_large_feature(chains)
    attributes = {name: found[name] for name in ("duality_gap_", "n_iter_")}
    attributes |= {name: found[name] / spec.C for name in ("objective_", "dual_objective_")}
    attributes["_class_weight"] = class_weight if settings.is_crf else None
    attributes["history_"] = {
        key: values / spec.C if "objective" in key else values
        for key, values in found["history_"].items()
    }
    if result.posterior is not None:
        return Trained(Learned(*map(PairValues.of_attributes, result.posterior)), attributes)
    weights = PairValues.of_attributes(found)
    return Trained(Learned(weights, weights.zeros_like(), weights.zeros_like()), attributes)
