"""Find the model within pipelines, searches and frozen estimators."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skstruct._estimators.multi_label import MultiLabelClassifier


def unwrap(model: Any, *attributes: str) -> tuple[list[Any], Any]:
    """Return the transformers that X goes through, and the model with one of some attributes."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator, *attributes)
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        inner_steps, inner = unwrap(model[-1], *attributes)
        return steps + inner_steps, inner
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, *attributes)
    if any(hasattr(model, attribute) for attribute in attributes):
        return [], model
    if hasattr(model, "estimator_"):  # another library's wrapper, such as one that selects features
        steps, inner = unwrap(model.estimator_, *attributes)
        return [model] * hasattr(model, "transform") + steps, inner
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    raise TypeError(
        "Pass one of skstruct's classifiers, or a pipeline, a frozen estimator or a refitted "
        f"search that ends in one; got a {type(model).__name__}"
        + ("." if attributes[0].startswith("_") else f", which has no {attributes[0]}.")
    )


def refuse_multi_label(model: Any) -> None:
    """For the tools that change or draw the nodes of a graph that the user gives."""
    if isinstance(model, MultiLabelClassifier):
        raise TypeError(
            "A MultiLabelClassifier labels rows, not the nodes of a graph. See explain_node, "
            "top_features and PairwiseDisplay for what it has learned."
        )
