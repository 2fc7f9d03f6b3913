"""Find the first time at which pystruct's weights are truly as good as the row asks."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchmarks.comparison import inputs
from benchmarks.comparison.objectives import Problem, max_margin_objective
from benchmarks.comparison.sides import Fit, Side, call_text, require_agreement
from benchmarks.processes import run_task, scratch

TIME_LIMIT = 90.0
ROUNDING = 1e-6

LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "one-slack": ("OneSlackSSVM", {}),
    "one-slack, small cache": ("OneSlackSSVM", {"inference_cache": 2, "inactive_window": 15}),
    "one-slack, large cache": ("OneSlackSSVM", {"inference_cache": 50}),
    "frank-wolfe": ("FrankWolfeSSVM", {}),
    "frank-wolfe, last iterate": ("FrankWolfeSSVM", {"do_averaging": False}),
    "subgradient": ("SubgradientSSVM", {}),
}
# The winner on each data set. --all-learners races the others against it.
FASTEST = {
    "ocr-small": "one-slack, small cache",
    "ocr-large": "frank-wolfe, last iterate",
    "cornell": "one-slack",
}


@dataclass
class Referee:
    """The referee keeps pystruct's best bounds. A known ``optimum`` replaces its dual value."""

    problem: Problem
    C: float
    tol: float
    time_limit: float
    optimum: float | None
    objective: float = np.inf
    dual: float = 0.0

    @property
    def gap(self) -> float:
        """Return the relative gap, as skstruct defines it."""
        return 1 - self.dual / self.objective

    def __call__(self, seconds: float, dual: float) -> bool:
        weights = np.load(scratch() / "weights.npy")
        self.objective = min(self.objective, max_margin_objective(self.problem, self.C, weights))
        self.dual = self.optimum or max(self.dual, dual)
        return self.gap <= self.tol or seconds >= self.time_limit


def exact_objective(fit: Fit) -> float:
    """Evaluate skstruct's weights independently, and check its bounds against the value."""
    result = fit.measure().details
    problem = np.load(inputs.for_pystruct(fit.data))
    exact = max_margin_objective(problem, fit.parameters["C"], np.array(result["weights"]))
    bounded = result["dual"] * (1 - ROUNDING) <= exact <= result["objective"] * (1 + ROUNDING)
    require_agreement(bounded, f"J = {exact} is outside the bounds of {fit.method}")
    return exact


@cache
def train(data: str, learner: str, C: float, tol: float, limit: float, optimum: Any) -> Side:
    """Run one learner until the referee stops it."""
    name, options = LEARNERS[learner]
    path = inputs.for_pystruct(data)
    referee = Referee(dict(np.load(path)), C, tol, limit, optimum)
    weights = scratch() / "weights.npy"
    arguments = {"data": path, "C": C, "learner": name, "options": options, "weights": weights}
    result = run_task("peers.run_pystruct.fit", peer="pystruct", judge=referee, **arguments)
    distance = f"{referee.gap:.2%} from the optimum" if optimum else f"gap {referee.gap:.1e}"
    return Side(
        result["seconds"],
        result["memory"],
        f"J = {referee.objective:.6g}, {distance}",
        f"pystruct {call_text(name, options)}{' with AD3' if optimum else ''}",
        reached=referee.gap <= tol,
        details={"objective": referee.objective, "dual": referee.dual},
    )


def fastest_learner(fit: Fit, all_learners: bool) -> Side:
    """Bring pystruct to the gap of ``fit``.

    On a graph with cycles its dual value is no bound, so the gap is to the exact objective of a
    far tighter fit. That is at least the optimum, so any error favours pystruct.
    """
    C, tol = fit.parameters["C"], fit.parameters["tol"]
    first = FASTEST[fit.data]
    loopy = "edges" in np.load(inputs.for_pystruct(fit.data))
    optimum = exact_objective(fit.replace(tol=1e-4)) if loopy else None
    best = train(fit.data, first, C, tol, TIME_LIMIT, optimum)
    for learner in [name for name in LEARNERS if all_learners and name != first]:
        side = train(fit.data, learner, C, tol, best.seconds, optimum)
        print(f"  {side.method}: {side.seconds:.1f} s, {side.quality}", flush=True)
        best = min(best, side, key=lambda side: (not side.reached, side.seconds))
    lower = max(best.details["dual"], fit.measure().details["dual"])
    upper = min(best.details["objective"], exact_objective(fit))
    require_agreement(lower <= upper * (1 + 1e-4), f"min J is over {lower} and under {upper}")
    return best
