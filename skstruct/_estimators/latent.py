"""Classes with hidden states, and nodes with hidden labels."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.exceptions import ConvergenceWarning

from skstruct._data.labelled import read_partly_labelled
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.classifier import Classifier
from skstruct._estimators.crf import CRFClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.states import (
    estimator_of_states,
    informative,
    over_states,
    pairs_of_states,
    read_n_states,
)
from skstruct._estimators.wrapper import Wrapper, unless_absent
from skstruct._fitting.alternation import LatentProblem, alternate, as_history
from skstruct._fitting.driver import fit_model
from skstruct._model.prediction import Predictor
from skstruct._model.weights.blocks import require_tables
from skstruct._scoring import as_for_rows
from skstruct._tuning.first_states import first_states
from skstruct._utils.parameters import check_integer, read_seed
from skstruct._utils.types import Seed
from skstruct._utils.warn import warn
from skstruct.inference._decoding.decoder import Task, marginals_task, named
from skstruct.inference._decoding.states import ByClass

_OF_WHOLE_LABELLINGS = ("predict_top_k", "labelling_score", "labelling_log_proba")


@public_classifier
class LatentClassifier(MetaEstimatorMixin, Wrapper):
    """Give each class several hidden states, and learn from nodes that have no label.

    The estimator is a model over states. A labelled node may take any state of its class, and an
    unlabelled one any state at all; a CRF sums over those completions, and an M³N takes the best.
    :meth:`fit` alternates between completing the labels and fitting the weights.

    That objective is not convex. It never rises from round to round, but the fit may end in a
    local optimum, and no bound says how far that is from the best. Each round's convex problem has
    its usual certificate.

    The methods that deal in whole labellings, such as :meth:`predict_top_k`, need one state for
    each class. With more, many labellings of states make up one of classes.

    Parameters
    ----------
    estimator : StableM3NClassifier or CRFClassifier
        Its parameters speak of classes, as usual. Its ``tol`` also ends the rounds, once one lowers
        the objective by no more than about that share. None means ``StableM3NClassifier()``.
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
    coef_, intercept_, pairwise_coef_, n_features_in_, feature_names_in_
        Those of ``estimator_``, like its other attributes. The weights are those of the states.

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

    def _pass_on(self, name: str, value: Any) -> None:
        if name == "forbidden_pairs":
            class_of_state = ByClass(self.state_classes_).class_of_state
            value = pairs_of_states(value, self.classes_, class_of_state)
        super()._pass_on(name, value)

    def _has_one_state_each(self) -> bool:
        if "state_classes_" in vars(self):
            return len(self.state_classes_) == len(self.classes_)
        counts = self.n_states.values() if isinstance(self.n_states, Mapping) else self.n_states
        return all(count == 1 for count in (counts if isinstance(counts, Iterable) else [counts]))

    def _why_absent(self, name: str) -> str | None:
        if name in ("dual_objective_", "duality_gap_"):
            return "Its objective is not convex; estimator_ has the bounds of the last round."
        if name in _OF_WHOLE_LABELLINGS and not self._has_one_state_each():
            return "It needs n_states=1; estimator_ deals in whole labellings of the states."
        return super()._why_absent(name)

    def _new_estimator(self) -> GraphClassifier:
        if not isinstance(self.estimator, (StableM3NClassifier, CRFClassifier, type(None))):
            raise TypeError(
                f"estimator must be a StableM3NClassifier or a CRFClassifier; got "
                f"{self.estimator!r}. The former learns EGT's model at kappa=0, and transformers "
                "go before this model."
            )
        return super()._new_estimator()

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
        began = time.perf_counter()
        estimator = self._new_estimator()
        criterion = estimator._spec().criterion
        max_rounds = check_integer("max_iter", self.max_iter)
        data = informative(read_partly_labelled(X, y, sample_weight, self), criterion)
        n_states = read_n_states(self.n_states, data.classes)
        if criterion.factor_cost and n_states.max() > 1:
            raise ValueError(
                "factor_cost needs n_states=1, since it knows one right labelling of each edge or "
                "clique, and hidden states give many. Set factor_cost=0."
            )
        require_tables(sum(n_states.tolist()), data.batch.n_tables, len(data.batch.edges) > 0)
        class_of_state = np.arange(len(n_states)).repeat(n_states)
        estimator = estimator_of_states(estimator, data, class_of_state)
        spec = estimator._spec()
        problem = LatentProblem(spec, over_states(data, class_of_state), class_of_state, began)
        if n_states.max() > 1 or data.labels.min() < 0:
            starts = first_states(data, n_states, read_seed(self.random_state))
            result, history, is_done = alternate(problem, starts, max_rounds)
            if not is_done:
                warn(
                    f"LatentClassifier stopped after max_iter={self.max_iter} rounds, while its "
                    "objective was still falling. Raise max_iter, or the estimator's tol.",
                    ConvergenceWarning,
                )
            estimator._adopt(result if is_done else result._replace(shortfall=None))
        else:
            estimator._adopt(fit_model(spec, problem.training, began=began))
            bounds = estimator.objective_, estimator.dual_objective_
            history = as_history([(1, time.perf_counter() - began, *bounds, estimator.n_iter_)])
        self.estimator_ = estimator
        self.classes_ = data.classes
        self.state_classes_ = data.classes[class_of_state]
        self.history_ = history
        self.n_iter_ = len(history["time"])
        return self

    def _predictor(self) -> Predictor:
        return dataclasses.replace(super()._predictor(), names=self.state_classes_)

    def predict_states(self, X: Any) -> np.ndarray:
        """Give each node a state, as its place in ``state_classes_``; in form, as :meth:`predict`.

        To see the states of labelled nodes, pass their labels as ``observed``.
        """
        predictor = self._predictor()
        return predictor.run(Task(ByClass(predictor.names).states), X)

    def predict(self, X: Any) -> np.ndarray:
        """Label every node with a class: the likeliest, or at κ = 0 that of the best states.

        ``observed`` and ``candidates`` name classes. See :meth:`StableM3NClassifier.predict`.
        """
        predictor = self._predictor()
        return predictor.run(named(predictor.names, ByClass(predictor.names).states), X)

    def predict_proba(self, X: Any, *, constrained: bool = False) -> np.ndarray:
        """Add up the marginals of each class's states; see :meth:`CRFClassifier.predict_proba`."""
        predictor = self._predictor()
        return predictor.run(marginals_task(constrained, ByClass(predictor.names).marginals), X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by its states; see :meth:`StableM3NClassifier.decision_function`."""
        predictor = self._predictor()
        task = Task(ByClass(predictor.names).scores, per_class="scores")
        return as_for_rows(predictor.run(task, X))

    predict_top_k = unless_absent(Classifier.predict_top_k)
    labelling_score = unless_absent(Classifier.labelling_score)
