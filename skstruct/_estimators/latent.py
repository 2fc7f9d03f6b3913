"""Classes with hidden states, and nodes with hidden labels."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skstruct._data.labelled import Labelled, read_partly_labelled
from skstruct._estimators.base import GraphClassifier, new_classifier
from skstruct._estimators.crf import CRFClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.states import (
    informative,
    over_states,
    pairs_of_states,
    read_n_states,
    speak_of_states,
)
from skstruct._estimators.wrapper import SharesFeatures
from skstruct._model.completion import AllCompletions, BestCompletion
from skstruct._model.objective import Objective
from skstruct._model.training import Training
from skstruct._scoring import as_for_rows
from skstruct._solvers.alternation import ROUGH, Alternation
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import minimize
from skstruct._tuning.first_states import first_states
from skstruct._utils.parameters import check_integer, read_seed
from skstruct._utils.threads import Threads
from skstruct._utils.types import Seed
from skstruct._utils.warn import warn
from skstruct.inference._decoding.states import ByClass
from skstruct.metrics import node_accuracy


class _Fitter:
    """Runs the loop for an estimator whose classes are the states."""

    def __init__(
        self, estimator: GraphClassifier, data: Labelled, owner: np.ndarray, began: float
    ) -> None:
        self.estimator, self.data, self.owner, self.began = estimator, data, owner, began
        self.training, self.backend = estimator._prepare(data), estimator._backend()
        self.tol, self.seed = float(estimator.tol), read_seed(estimator.random_state)
        self.max_iter = None if estimator.max_iter is None else int(estimator.max_iter)

    def _problem(self, training: Training, threads: Threads) -> tuple[Objective, list[Solver]]:
        solvers = [kind(self.seed) for kind in self.estimator._solvers(training, self.backend)]
        return Objective(training, float(self.estimator.C), self.backend, threads), solvers

    def _from_labelled(self, states: np.ndarray, threads: Threads) -> np.ndarray:
        """The weights of a rough fit to the nodes that have a state."""
        known = states >= 0
        part = self.data._replace(batch=self.data.batch.keep_nodes(known), labels=states[known])
        objective, solvers = self._problem(self.estimator._prepare(part), threads)
        fit = minimize(solvers, objective, max(self.tol, ROUGH), self.max_iter, False, self.began)
        return self.training.weights.embed(objective.weights, fit.weights, np.flatnonzero(known))

    def start(self, states: np.ndarray, threads: Threads) -> Alternation:
        w, loss = (
            None if states.min() >= 0 else self._from_labelled(states, threads),
            self.training.loss,
        )
        objective, solvers = self._problem(self.training, threads)
        objective = objective.with_loss(
            loss._replace(truth=np.where(states < 0, loss.truth, states))
        )
        kind = BestCompletion if self.estimator._has_loss else AllCompletions
        completions = kind(objective, self.owner, self.data.labels < 0)
        loop = Alternation(objective, solvers, completions, self.max_iter, self.began)
        loop.begin(self.tol, w)
        return loop


@public_classifier
class LatentClassifier(ClassifierMixin, MetaEstimatorMixin, SharesFeatures):
    """Give each class several hidden states, and learn from nodes that have no label.

    The estimator is a model over states. A labelled node may take any state of its class, and an
    unlabelled one any state at all; a CRF sums over those completions, and an M³N takes the best.
    :meth:`fit` alternates between completing the labels and fitting the weights.

    That objective is not convex. It never rises from round to round, but the fit may end in a
    local optimum, and no bound says how far that is from the best. Each round's convex problem has
    its usual certificate.

    Parameters
    ----------
    estimator : StableM3NClassifier or CRFClassifier
        Its parameters speak of classes, as usual. Its ``tol`` also ends the rounds, once one lowers
        the objective by no more than about that share. None means ``StableM3NClassifier()``; pass
        one to search its parameters.
    n_states : int, sequence of int or dict, default=2
        For every class, or for each in the order of ``classes_``; a class that a dict leaves out
        has one. With 1, only unlabelled nodes are hidden.
    max_iter : int, default=200
        The most rounds.
    random_state : int, RandomState or Generator, default=None
        Seeds the clusters from which the states start. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    state_classes_ : ndarray of shape (total number of states,)
        The class of each state.
    estimator_ : estimator
        The fit of the last round, whose classes are the states' numbers. Its ``dual_objective_``
        and ``duality_gap_`` are those of that round's completion alone.
    objective_ : float
        A true upper bound on the latent objective at the fitted weights.
    n_iter_ : int
        The number of rounds.
    history_ : dict of ndarray
        For each round: ``"iteration"``, ``"time"``, ``"objective"``, and its convex fit's
        ``"inner_dual_objective"`` and ``"inner_n_iter"``. Early rounds stop at wider gaps.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if the features were DataFrames with string column names.

    Examples
    --------
    Each class is two opposite corners, which no linear model can tell apart.

    >>> from skstruct import CRFClassifier, LatentClassifier
    >>> X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], ["a", "a", "b", "b"]
    >>> model = LatentClassifier(CRFClassifier(), n_states=2).fit(X, y)
    >>> model.predict(X).tolist(), sorted(model.predict_states(X).tolist())
    (['a', 'a', 'b', 'b'], [0, 1, 2, 3])
    """

    def __init__(
        self,
        estimator: GraphClassifier | None = None,
        n_states: int | Sequence[int] | Mapping[Any, int] = 2,
        *,
        max_iter: int = 200,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_states = n_states
        self.max_iter = max_iter
        self.random_state = random_state

    def set_params(self, **params: Any) -> LatentClassifier:
        """Set parameters. A new ``inference`` or ``forbidden_pairs`` needs no new fit."""
        super().set_params(**params)
        if (name := "estimator__forbidden_pairs") in params and hasattr(self, "estimator_"):
            self.estimator_.forbidden_pairs = pairs_of_states(
                params[name], self.classes_, self._owner()
            )
        return self

    def _owner(self) -> np.ndarray:
        return np.searchsorted(self.classes_, self.state_classes_)

    def _new_estimator(self) -> GraphClassifier:
        if not isinstance(self.estimator, (StableM3NClassifier, CRFClassifier, type(None))):
            raise TypeError(
                f"estimator must be a StableM3NClassifier or a CRFClassifier; got "
                f"{self.estimator!r}. The former learns EGT's model at kappa=0, and transformers "
                "go before this model."
            )
        return new_classifier(self.estimator, StableM3NClassifier())

    def _alternate(self, fitter: _Fitter, data: Labelled, n_states: np.ndarray) -> Alternation:
        from tqdm.auto import tqdm

        estimator, seed, is_done = fitter.estimator, read_seed(self.random_state), False
        with Threads(estimator.n_jobs) as threads, tqdm(disable=not estimator.verbose) as bar:
            loops = (fitter.start(states, threads) for states in first_states(data, n_states, seed))
            loop = min(loops, key=lambda loop: loop.fit.upper)
            for count in range(2, int(self.max_iter) + 1):
                is_done = loop.step(fitter.tol, count == self.max_iter)
                bar.set_postfix_str(f"J={loop.fit.upper:.6g}", False)
                bar.update()
                if is_done:
                    break
        estimator._store(fitter.training, loop.fit)
        if not is_done:
            warn(
                f"LatentClassifier stopped after max_iter={self.max_iter} rounds, while its "
                "objective was still falling. Raise max_iter, or the estimator's tol.",
                ConvergenceWarning,
            )
        else:
            estimator._warn_of_gap(loop.fit, loop.objective)
        return loop

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> LatentClassifier:
        """Alternate until a round gains next to nothing, or warn.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`StableM3NClassifier.fit`, but unlabelled nodes stay in their graphs.

        Returns
        -------
        self
        """
        began, estimator = time.perf_counter(), self._new_estimator()
        check_integer("max_iter", self.max_iter)
        data = informative(read_partly_labelled(X, y, sample_weight, self), estimator)
        n_states = read_n_states(self.n_states, data.classes)
        owner = np.arange(len(n_states)).repeat(n_states)
        speak_of_states(estimator, data, owner)
        fitter = _Fitter(estimator, over_states(data, owner), owner, began)
        if n_states.max() > 1 or data.labels.min() < 0:
            history = self._alternate(fitter, data, n_states).history
        else:
            estimator._fit(fitter.training, began)
            row = {"iteration": 1, "time": time.perf_counter() - began}
            row |= {
                "objective": estimator.objective_,
                "inner_dual_objective": estimator.dual_objective_,
            }
            history = {
                key: [value] for key, value in (row | {"inner_n_iter": estimator.n_iter_}).items()
            }
        self.estimator_, self.objective_ = estimator, estimator.objective_
        self.classes_, self.state_classes_ = data.classes, data.classes[owner]
        self.history_ = {key: np.array(values) for key, values in history.items()}
        self.n_iter_ = len(history["time"])
        return self

    def _infer(self, name: str, X: Any, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        task = getattr(ByClass(self._owner()), name)
        return self.estimator_._infer(task, X, convert, self.state_classes_)

    def predict_states(self, X: Any) -> np.ndarray:
        """Give each node a state, as its place in ``state_classes_``; in form, as :meth:`predict`.

        To see the states of labelled nodes, pass their labels as ``observed``.
        """
        return self._infer("states", X, np.asarray)

    def predict(self, X: Any) -> np.ndarray:
        """Label every node with a class: the likeliest, or at κ = 0 that of the best states.

        ``observed`` and ``candidates`` name classes. See :meth:`StableM3NClassifier.predict`.
        """
        return self._infer("states", X, lambda states: self.state_classes_.take(states))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Add up the marginals of each class's states; see :meth:`CRFClassifier.predict_proba`."""
        return self._infer("marginals", X, np.asarray)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by its states; see :meth:`StableM3NClassifier.decision_function`."""
        return as_for_rows(self._infer("scores", X, np.asarray))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy over nodes that are labelled and not observed."""
        return node_accuracy(y, self.predict(X), sample_weight=sample_weight, X=X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
