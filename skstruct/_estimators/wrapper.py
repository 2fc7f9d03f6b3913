"""What the classifiers that hold a fitted classifier share."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from sklearn.base import clone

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


def has_log_proba(model: Any) -> bool:
    return hasattr(getattr(model, "estimator_", model.estimator), "labelling_log_proba")
