"""Fit a model. Every estimator and wrapper comes through here."""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np

from skstruct._fitting.posterior import find_posterior
from skstruct._fitting.rounding import minimize_with_rounding
from skstruct._fitting.spec import ModelSpec
from skstruct._model.objective import Objective
from skstruct._model.prior import Posterior
from skstruct._model.training import TrainingData
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Fit
from skstruct._solvers.shortfall import explain_shortfall
from skstruct._utils.threads import Threads


class FitState(NamedTuple):
    """What one fit leaves to the next, for a warm start.

    Any weights are safe to begin from. But a solver holds marginals, whose dual value is a bound
    only for the data and the backend that they were found with, so it is used for those alone.
    """

    start: np.ndarray | None = None  # a vector of the next fit's weights
    problem: object = None  # identifies the data and the backend of the rest
    solver: Solver | None = None
    weights: np.ndarray | None = None  # those that the solver ended with


class FitResult(NamedTuple):
    attributes: dict[str, object]  # those of a fitted classifier, by name
    shortfall: str | None  # why the gap is above tol, to follow the model's name
    state: FitState | None = None
    posterior: Posterior | None = None


def describe_fit(
    spec: ModelSpec, objective: Objective, fit: Fit, labelled_share: float = 1.0
) -> FitResult:
    """Turn the end of a minimisation into what a classifier keeps. Its threads must be open."""
    summary, weights = objective.data.summary, objective.weights
    attributes = weights.export(fit.weights) | {
        "classes_": summary.classes,
        "n_features_in_": summary.n_features,
        "n_edge_features_in_": summary.n_edge_features,
        "_layout": (spec.form.kind.n_sets, weights.edges.n_stored),
        "_edge_feature_names": summary.edge_feature_names,
        "objective_": float(fit.upper),
        "dual_objective_": float(fit.lower),
        "duality_gap_": fit.gap,
        "n_iter_": fit.n_iter,
        "history_": fit.history,
    }
    _, class_weight = spec.criterion.class_weights(summary.classes, summary.class_counts)
    optional = {
        "feature_names_in_": summary.feature_names,
        "class_weight_": class_weight,
        "_has_offsets": summary.has_offsets or None,
    }
    attributes |= {name: value for name, value in optional.items() if value is not None}
    shortfall = None
    if spec.explains_shortfall:
        shortfall = explain_shortfall(fit, objective, spec.effort.tol)
    if not spec.wants_posterior:
        return FitResult(attributes, shortfall)
    posterior = find_posterior(objective, fit.weights, labelled_share)
    return FitResult(attributes, shortfall, posterior=posterior)


def fit_model(
    spec: ModelSpec,
    data: TrainingData,
    state: FitState | None = None,
    *,
    began: float | None = None,
    interrupted: np.ndarray | None = None,
) -> FitResult:
    """Minimise a model's objective. Given a state, which it uses up, the result has the next one.

    ``began`` is when the clock of ``history_`` started, by default now. ``interrupted`` is the flag
    of the threads among which this fit runs, if any.
    """
    began = time.perf_counter() if began is None else began
    with Threads(spec.n_jobs, interrupted) as threads:
        objective = spec.objective(data, threads)
        solvers, start = spec.solvers(objective), None
        if state is not None:
            start = state.start
            problem = (data.fingerprint, spec.backend.identity or object())
            kinds = list(map(type, solvers))
            if state.problem == problem:
                start = state.weights if start is None else start
                if state.solver is not None and type(state.solver) in kinds:
                    solvers[: kinds.index(type(state.solver)) + 1] = [state.solver]
        fit = minimize_with_rounding(solvers, objective, spec.effort, began, start)
        result = describe_fit(spec, objective, fit)
    if state is None:
        return result
    return result._replace(state=FitState(None, problem, fit.solver, fit.weights))
