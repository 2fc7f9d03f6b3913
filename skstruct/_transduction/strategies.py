"""Try the strategies on the folds of a partly labelled network, and fit the one that is chosen."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled
from skstruct._fitting.driver import FitResult, fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.loss import class_weights
from skstruct._model.prediction import Predictor
from skstruct._solvers.loop import Effort
from skstruct._transduction.choice import Outcome, clear_leader, default_merit, score_by
from skstruct._transduction.guesses import Guesser
from skstruct._transduction.network import (
    labelled_subgraph,
    observing,
    split_nodes,
    survey,
    with_guesses,
)
from skstruct._transduction.pool import Fold, Stages, first_evidence
from skstruct._transduction.predictors import unaries
from skstruct._transduction.surroundings import Surroundings, find_scales
from skstruct._transduction.views import Arrays, Views
from skstruct._tuning.scoring import Scoring
from skstruct._utils.threads import Threads
from skstruct._utils.types import ClassWeight

STRATEGIES = ("no-edges", "labelled-subgraph", "pseudo-labels", "pooled")
NO_EDGES, SUBGRAPH, GUESSED, POOLED = STRATEGIES
# Held-out nodes. Too few cannot tell the worth of a dozen views from luck, and many always can.
_FEW, _MANY = 50, 1000
_FOLD_TOL = 1e-2  # a tighter gap changes few labels


def _on_scored_folds(scores: np.ndarray) -> np.ndarray:
    """Leave out the folds on which a score is undefined, for example for lack of a class."""
    return scores[:, ~np.isnan(scores).any(axis=0)]


def _as_results(scores: np.ndarray) -> dict[str, Any]:
    """Return ``cv_results_``, given (n_strategies, n_folds) scores."""
    results: dict[str, Any] = {"strategy": list(STRATEGIES)}
    results |= {f"split{k}_test_score": column for k, column in enumerate(scores.T)}
    scores = _on_scored_folds(scores)
    scores = scores if scores.size else np.full((len(STRATEGIES), 1), np.nan)
    return results | {"mean_test_score": scores.mean(axis=1), "std_test_score": scores.std(axis=1)}


def _margins(n_held_out: int) -> list[float]:
    """Return the standard errors by which each strategy must beat the favourite.

    A pool starts from the favourite's scores, so a wrong choice of it costs little.
    """
    for_pool = math.inf if n_held_out < _FEW else 1.0 if n_held_out < _MANY else 0.0
    return [for_pool if strategy == POOLED else 2.0 for strategy in STRATEGIES]


@dataclasses.dataclass
class _Trial:
    """One fold, or the whole network, with the fits that several strategies share."""

    labels: np.ndarray  # (n,), with −1 where none may be seen
    test: np.ndarray
    own: np.ndarray | None = None  # (n, K): the unaries of the fit without edges
    guesser: Guesser | None = None
    guess_coef: np.ndarray | None = None


class Trials:
    """Serves one fit. ``predictor_of`` turns a fold's result and its strategy into a predictor."""

    def __init__(
        self,
        data: Labelled,
        spec: ModelSpec,
        class_weight: ClassWeight,
        predictor_of: Callable[[FitResult, str], Predictor],
        threads: Threads,
    ) -> None:
        data = data.without_weightless()
        if spec.form.edge_kernel is None:
            data = data._replace(batch=data.batch.without_weightless_edges())
        self.data = data
        self.spec = spec
        self.predictor_of = predictor_of
        self.threads = threads
        self.node_weight = np.repeat(data.graph_weight, data.sizes) * (data.labels >= 0)
        if not self.node_weight.any():
            raise ValueError("sample_weight gives every labelled node zero weight.")
        self.class_weight = class_weights(class_weight, data.classes, data.class_counts())
        self.weight = self.node_weight  # (n,), times the class weights
        if self.class_weight is not None:
            self.weight = self.node_weight * self.class_weight[data.labels]
        self.whole = _Trial(data.labels, np.empty(0, np.intp))
        self.folds: list[_Trial] = []

    def _training(self, strategy: str, trial: _Trial) -> Labelled:
        """Return the fully labelled graphs to which a strategy fits the estimator."""
        if strategy != GUESSED or not len(self.data.batch.edges):
            return labelled_subgraph(self.data, trial.labels, strategy == SUBGRAPH)
        guesses = trial.labels
        if guesses.min() < 0:
            guesses = self._guesser(trial).complete(self._guess_coef(trial), trial.labels)
        return with_guesses(self.data, trial.labels, guesses)

    def _rough_fit(self, strategy: str, trial: _Trial) -> Predictor:
        effort = Effort(max(self.spec.effort.tol, _FOLD_TOL), self.spec.effort.max_iter)
        spec = dataclasses.replace(self.spec, effort=effort, n_jobs=None)
        data = spec.prepare(self._training(strategy, trial))
        result = fit_model(spec, data, interrupted=self.threads.interrupted)
        return self.predictor_of(result, strategy)

    def _own(self, trial: _Trial) -> np.ndarray:
        if trial.own is None:
            trial.own = unaries(self._rough_fit(NO_EDGES, trial).job(self._unobserved))
        return trial.own

    def _guess_coef(self, trial: _Trial) -> np.ndarray:
        if trial.guess_coef is None:
            trial.guess_coef = self._guesser(trial).fit(trial.labels, self.weight)
        return trial.guess_coef

    @property
    def _unobserved(self) -> Batch:
        return dataclasses.replace(self.data.batch, observed=None)

    @cached_property
    def _survey(self) -> tuple[Surroundings, bool]:
        network = Surroundings(self.data.batch, self.data.classes, find_scales(self.data.batch))
        return survey(network, self.whole.labels, self._own(self.whole).argmax(axis=1))

    def _guesser(self, trial: _Trial) -> Guesser:
        """A fold weighs the relations by its own labels, if there are several to weigh."""
        network = self._survey[0]
        if len(network.links) == 1:
            trial = self.whole
        if trial.guesser is None:
            if trial is not self.whole:
                network, _ = survey(network, trial.labels, self._own(trial).argmax(axis=1))
            trial.guesser = Guesser(network)
        return trial.guesser

    @cached_property
    def _views(self) -> Views:
        return Views(self._guesser(self.whole).network)

    def _fit_views(self, trial: _Trial) -> Arrays:
        fitted = self._views.fit(trial.labels, self.node_weight)
        return fitted | {"guesses": self._guess_coef(trial)}

    @cached_property
    def _stages(self) -> Stages:
        views = self._views

        def view(trial: _Trial) -> Fold:
            guesser, fitted = self._guesser(trial), self._fit_views(trial)
            evidence = first_evidence(views, guesser, fitted, trial.labels, self._own(trial))
            return Fold(guesser.network, trial.labels, trial.test, evidence)

        # Without folds, no node is held out, and the pool is its trusted view.
        folds = self.threads.map(view, self.folds or [self.whole], long=True)
        trusted = "guesses" if self._survey[1] else "estimator"
        return Stages(views, folds, self.data.labels, self.node_weight, trusted)

    def _outcome(self, strategy: str, trial: _Trial) -> Outcome:
        """Fit the estimator by a strategy, and predict the trial's test nodes."""
        predictor = self._rough_fit(strategy, trial)
        decoder, job = predictor.decoder, predictor.job(observing(self.data, trial.labels))
        if strategy == NO_EDGES:
            trial.own = unaries(job)
        with Threads(None, self.threads.interrupted) as threads:
            scores, marginals = decoder.score_parts(job, threads)
            labels = scores.final.argmax(axis=1)
            if decoder.rules or decoder.wants_map:
                labels = decoder.labels(job, threads)
        marginals = decoder.weigh_classes(marginals[trial.test])
        return Outcome(labels[trial.test], marginals, scores.final[trial.test])

    def _pooled_outcomes(self) -> list[Outcome]:
        stages = self._stages
        scores = stages.held_out_scores()
        if self.class_weight is not None:
            scores += np.log(np.maximum(self.class_weight, 1e-100))
        if (allowed := stages.network.allowed) is not None:
            scores = np.where(allowed[stages.nodes], scores, scores.min() - 1e3)
        parts = np.split(scores, np.cumsum([len(trial.test) for trial in self.folds])[:-1])
        return [Outcome(part.argmax(axis=1), softmax(part, axis=1), part) for part in parts]

    def _outcomes(self) -> list[list[Outcome]]:
        """Return each strategy's outcome on each fold."""
        self._guesser(self.whole)  # made here, since the threads share it
        found = []
        for strategies in ([NO_EDGES], [SUBGRAPH, GUESSED]):  # guesses need the fit without edges
            jobs = [(strategy, trial) for strategy in strategies for trial in self.folds]
            found += self.threads.map(lambda job: self._outcome(*job), jobs, long=True)
        n_folds = len(self.folds)
        rows = [found[start : start + n_folds] for start in range(0, len(found), n_folds)]
        return [*rows, self._pooled_outcomes()]

    def choose(
        self, strategy: str, scoring: Scoring, cv: Any, seed: int
    ) -> tuple[str, dict[str, Any]]:
        """Make the folds, and return the strategy to take, with ``cv_results_``."""
        labels = self.data.labels
        for train, test in split_nodes(labels, self.weight > 0, cv, seed):
            shown = np.full_like(labels, -1)
            shown[train] = labels[train]
            self.folds.append(_Trial(shown, test))
        nothing_compared = _as_results(np.empty((len(STRATEGIES), 0)))
        if strategy != "auto":
            return strategy, nothing_compared
        if not len(self.data.batch.edges):
            return NO_EDGES, nothing_compared
        favourite = GUESSED if self._survey[1] else NO_EDGES
        if not self.folds:
            return favourite, nothing_compared

        outcomes = self._outcomes()
        tests = [trial.test for trial in self.folds]
        if scoring is None:
            merits = [
                [default_merit(one, labels[at], self.weight[at]) for one, at in zip(row, tests)]
                for row in outcomes
            ]
            nodes = np.concatenate(tests)
            margins = _margins(len(np.unique(nodes)))
            best = clear_leader(merits, STRATEGIES.index(favourite), margins, nodes)
            scores = np.array([[merit.value for merit in row] for row in merits])
            return STRATEGIES[best], _as_results(scores)

        def score(outcome: Outcome, test: np.ndarray) -> float:
            truth, weight = labels[test], self.node_weight[test]
            return score_by(scoring, outcome, self.data.classes, truth, weight)

        scores = np.array([list(map(score, row, tests)) for row in outcomes])
        totals = _on_scored_folds(scores).sum(axis=1)
        is_tied = totals[STRATEGIES.index(favourite)] == totals.max()
        return favourite if is_tied else STRATEGIES[totals.argmax()], _as_results(scores)

    def final_fit(self, strategy: str) -> FitResult:
        """Fit the estimator by a strategy, to all the labels."""
        return fit_model(self.spec, self.spec.prepare(self._training(strategy, self.whole)))

    def stored_pool(self) -> dict[str, Any]:
        """Fit the pool, and return it as plain dicts of arrays, which name no private class."""
        fitted = self._fit_views(self.whole)
        return {
            "scales": self._survey[0].scales._asdict(),
            "pool": self._stages.pool(fitted)._asdict(),
            "class_weight": self.class_weight,
        }
