"""Time the first calls of a new process. Importing this module must not import skstruct."""

from importlib import import_module
from typing import Any

from benchmarks.measuring import timed


def first_calls(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, float]:
    """Time importing skstruct, and two rounds of a fit and a prediction, after scikit-learn."""
    import_module("sklearn")
    importing, _ = timed(lambda: import_module("skstruct"))
    ours = import_module("benchmarks.comparison.ours")
    X, y, _, _ = ours.load(data)

    def fit_and_predict() -> None:
        ours.make(estimator, parameters).fit(X, y).predict(X[:1])

    first, _ = timed(fit_and_predict)
    second, _ = timed(fit_and_predict)
    return {"importing": importing, "first": first, "second": second}
