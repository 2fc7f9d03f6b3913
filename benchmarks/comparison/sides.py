"""Describe what one side of a row achieved, and run skstruct's side."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from benchmarks.processes import Result, run_compiled


@dataclass(frozen=True)
class Side:
    """This holds a side's measurements. ``reached`` is False if it fell short of the target."""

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
    """Run a task of ``ours.py``, once for all the rows that share it."""
    return _run_ours(task, json.dumps(arguments, default=str, sort_keys=True))


@cache
def _run_ours(task: str, arguments: str) -> Result:
    return run_compiled(f"comparison.ours.{task}", **json.loads(arguments))


class Fit:
    """A fit names a data set, one of skstruct's estimators, and its parameters."""

    def __init__(self, data: str, estimator: str, **parameters: Any) -> None:
        self.data = data
        self.estimator = estimator
        self.parameters = parameters

    def replace(self, **changes: Any) -> "Fit":
        """Return the same fit with some parameters changed."""
        return Fit(self.data, self.estimator, **{**self.parameters, **changes})

    @property
    def method(self) -> str:
        """Write the estimator as inline code."""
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
