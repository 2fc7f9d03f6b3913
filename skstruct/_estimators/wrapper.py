"""What the classifiers that hold a fitted classifier share."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import clone

from skstruct._estimators.base import GraphClassifier
from skstruct._utils.stored import StoredEstimator

Self = TypeVar("Self", bound="Wrapper")


class Wrapper(StoredEstimator):
    _fitted_copy: ClassVar[str] = "estimator_"
    _inference: ClassVar[str] = "estimator__inference"

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters. A fitted model predicts with a new ``inference`` without another fit."""
        super().set_params(**params)
        fitted = vars(self).get(self._fitted_copy)
        if fitted is not None and any(name.startswith(self._inference) for name in params):
            fitted.inference = clone(self.get_params()[self._inference], safe=False)
        return self


class SharesAttributes(Wrapper):
    """The fitted copy's fitted attributes are this model's too."""

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and self._fitted_copy in vars(self):
            return getattr(vars(self)[self._fitted_copy], name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class SharesFeatures(Wrapper):
    """Only what the fitted copy knows of the features is this model's too."""

    estimator_: GraphClassifier

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_


def has_log_proba(model: Any) -> bool:
    return hasattr(getattr(model, "estimator_", model.estimator), "labelling_log_proba")
