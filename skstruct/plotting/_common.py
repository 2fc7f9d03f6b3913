"""What the displays share: finding matplotlib, and finding the model inside a pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pyplot() -> Any:
    """Import pyplot, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib, which cannot be imported: run `pip install matplotlib`."
        ) from error
    return plt


def axes(ax: Axes | None, **options: Any) -> Any:
    """Return the given axes, or those of a new figure."""
    return pyplot().subplots(layout="constrained", **options)[1] if ax is None else ax


def plain(label: object) -> str:
    """Keep matplotlib from reading a label with dollar signs, such as a tag, as a formula."""
    return str(label).replace("$", r"\$")


def add_legend(ax: Axes, handles: list[Any], names: list[str], **options: Any) -> None:
    """Show every name; matplotlib would leave out one that starts with an underscore."""
    box = ax.legend(handles, ["-"] * len(handles), **options)
    for text, name in zip(box.get_texts(), names):
        text.set_text(name)


def fitted_model(estimator: BaseEstimator, attribute: str) -> Any:
    """Look through pipelines and searches for the fitted model that has an attribute."""
    if isinstance(estimator, Pipeline):
        return fitted_model(estimator[-1], attribute)
    check_is_fitted(estimator)
    if hasattr(estimator, attribute):
        return estimator
    for inner in ("best_estimator_", "estimator_"):
        if hasattr(estimator, inner):
            return fitted_model(getattr(estimator, inner), attribute)
    raise TypeError(
        f"{type(estimator).__name__} has no {attribute} to draw. Pass one of skstruct's "
        "classifiers, or a pipeline or a refitted search that ends in one."
    )
