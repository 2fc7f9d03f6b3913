"""What the classifiers that hold a fitted classifier share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skstruct._estimators.base import PREDICTION_PARAMETERS, GraphClassifier
from skstruct._estimators.classifier import Classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._model.prediction import Predictor
from skstruct.inference._decoding.labellings import labelling_log_proba

Self = TypeVar("Self", bound="Wrapper")


def unless_absent(method: Callable[..., Any]) -> Any:
    """Offer a wrapper's method only when ``_why_absent`` gives no reason against it."""
    return available_if(lambda wrapper: wrapper._why_absent(method.__name__) is None)(method)


class Wrapper(Classifier):
    """Predicts by a fitted copy of its estimator, and has that copy's fitted attributes."""

    _fitted_copy: ClassVar[str] = "estimator_"  # the attribute that holds it
    _prefix: ClassVar[str] = "estimator__"  # of the names of its parameters
    _fits_plainly: ClassVar[bool] = False  # whether it is what the estimator's own fit would give
    estimator: GraphClassifier | None

    def _default_estimator(self) -> GraphClassifier:
        return StableM3NClassifier()

    def _new_estimator(self) -> GraphClassifier:
        """Return an unfitted copy of the estimator."""
        if self.estimator is None:
            return self._default_estimator()
        if not isinstance(self.estimator, GraphClassifier):
            raise TypeError(
                "estimator must be a StableM3NClassifier, EGTM3NClassifier or CRFClassifier; "
                f"got {self.estimator!r}."
                + " Put transformers before this model, in one pipeline."
                * isinstance(self.estimator, Pipeline)
            )
        return clone(self.estimator)

    def _fitted(self) -> GraphClassifier:
        if self._fitted_copy not in vars(self):
            check_is_fitted(self, self._fitted_copy)
        return vars(self)[self._fitted_copy]

    def _predictor(self) -> Predictor:
        return self._fitted()._predictor()

    def _pass_on(self, name: str, value: Any) -> None:
        """Give the fitted copy a parameter that acts in prediction."""
        setattr(self._fitted(), name, clone(value, safe=False))

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters. A fitted model needs no new fit for those that act in prediction.

        They are ``inference``, ``kappa``, ``forbidden_pairs``, ``cache_size`` and ``n_jobs`` of the
        estimator. If that is None, setting one of its parameters makes it the default estimator.
        """
        prefix = self._prefix
        given = {
            key.removeprefix(prefix).split("__")[0] for key in params if key.startswith(prefix)
        }
        if prefix and given and params.get("estimator", self.estimator) is None:
            params["estimator"] = self._default_estimator()
        super().set_params(**params)
        if self._fitted_copy in vars(self):
            for name in given & {*PREDICTION_PARAMETERS} & {*vars(self._fitted())}:
                self._pass_on(name, self.get_params()[prefix + name])
        return self

    def _why_absent(self, name: str) -> str | None:
        """Say why this model lacks a method or an attribute that others have; None if it has it."""
        estimator = vars(self).get(self._fitted_copy, vars(self).get("estimator"))
        if name == "labelling_log_proba" and not hasattr(estimator, name):
            return "Only a CRFClassifier gives labellings a probability."
        return None

    def __getattr__(self, name: str) -> Any:
        reason = self._why_absent(name)
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        if reason is None and is_fitted_attribute and self._fitted_copy in vars(self):
            return getattr(self._fitted(), name)
        message = f"{type(self).__name__!r} object has no attribute {name!r}"
        raise AttributeError(message if reason is None else f"{message}. {reason}")

    @unless_absent
    def sparsify(self: Self) -> Self:
        """Make ``coef_`` a sparse matrix; see :meth:`skstruct.StableM3NClassifier.sparsify`."""
        self._fitted().sparsify()
        return self

    @unless_absent
    def densify(self: Self) -> Self:
        """Make ``coef_`` an array again."""
        self._fitted().densify()
        return self

    @unless_absent
    def labelling_log_proba(self, X: Any, y: Any) -> np.ndarray:
        """Return log p(y | x) for each graph, if the estimator is a CRF.

        See :meth:`skstruct.CRFClassifier.labelling_log_proba`.
        """
        return self._of_labelling(X, y, labelling_log_proba)
