"""What one side of a row achieved, and how skstruct's side is run."""

import json
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from comparison.processes import Result, run_task


@dataclass(frozen=True)
class Side:
    """One side's measurements. ``reached`` is False if it stopped short of the row's target."""

    seconds: float
    memory: int
    quality: str
    method: str
    reached: bool = True
    details: Result = field(default_factory=dict)


def require_agreement(agree: bool, what: str) -> None:
    """Refuse to compare the times of two sides that solved different problems."""
    if not agree:
        raise RuntimeError(f"The two sides contradict each other: {what}.")


def call_text(name: str, parameters: dict[str, Any]) -> str:
    """Write a call as inline code."""
    return f"``{name}({', '.join(f'{key}={value!r}' for key, value in parameters.items())})``"


def run_ours(task: str, **arguments: Any) -> Result:
    """Run a task of :mod:`comparison.ours`, once for all the rows that share it."""
    return _run_ours(task, json.dumps(arguments, default=str, sort_keys=True))


@cache
def _run_ours(task: str, arguments: str) -> Result:
    result = run_task(sys.executable, "comparison.ours", task, **json.loads(arguments))
    if result["compiled"]:
        # The compiler's memory belongs to the first fit, which is reported apart.
        result = run_task(sys.executable, "comparison.ours", task, **json.loads(arguments))
    return result


class Fit:
    """A fit of one of skstruct's estimators on a named data set."""

    def __init__(self, data: str, estimator: str, **parameters: Any) -> None:
        self.data, self.estimator, self.parameters = data, estimator, parameters

    def replace(self, **changes: Any) -> "Fit":
        """Return the same fit with some parameters changed."""
        return Fit(self.data, self.estimator, **{**self.parameters, **changes})

    @property
    def method(self) -> str:
        """The estimator as inline code."""
        return call_text(self.estimator, self.parameters)

    def measure(self) -> Side:
        """Time ``fit``."""
        result = run_ours("fit", **vars(self))
        quality = f"J = {result['objective']:.6g}, gap {result['gap']:.1e}"
        reached = "max_iter" in self.parameters or result["gap"] <= self.parameters["tol"]
        if "f1" in result:
            quality = f"chunk F1 {result['f1']:.2f}, gap {result['gap']:.1e}"
        return Side(result["seconds"], result["memory"], quality, self.method, reached, result)

    def measure_prediction(self) -> Side:
        """Time ``predict`` on the test set."""
        result = run_ours("predict", **vars(self))
        quality = f"letter error {result['error']:.3f}"
        return Side(result["seconds"], result["memory"], quality, self.method)

    def measure_top_k(self, k: int) -> Side:
        """Time ``predict_top_k`` on the test set."""
        result = run_ours("top_k", **vars(self), k=k)
        quality = f"the true word is among them for {result['among']:.3f}"
        return Side(result["seconds"], result["memory"], quality, self.method)
