"""Run CRFsuite, and give its side of the same CRF on OCR."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.comparison import inputs
from benchmarks.comparison.sides import Fit, Side, require_agreement
from benchmarks.processes import Result, run_task, scratch
from benchmarks.report import format_seconds


def same_objective(C: float) -> dict[str, Any]:
    """Return the flags under which C times CRFsuite's loss is skstruct's objective."""
    return {
        "c1": 0,
        "c2": 1 / (2 * C),
        "feature.minfreq": -1e9,
        "feature.possible_states": True,
        "feature.possible_transitions": True,
    }


@cache
def train(data: str, algorithm: str = "lbfgs", **flags: Any) -> Result:
    """Train, and keep the model."""
    model = scratch() / f"{data}-{algorithm}-{hash(frozenset(flags.items()))}.crfsuite"
    arguments = {"data": inputs.for_crfsuite(data, "train"), "model": model, "parameters": flags}
    result = run_task("peers.run_crfsuite.fit", peer="crfsuite", algorithm=algorithm, **arguments)
    return {**result, "model": model}


@cache
def tag(data: str, model: Path) -> Result:
    """Tag the test set."""
    arguments = {"data": inputs.for_crfsuite(data, "test"), "model": model}
    return run_task("peers.run_crfsuite.predict", peer="crfsuite", **arguments)


def to_same_objective(fit: Fit) -> Side:
    """Find CRFsuite's first iterate within ``tol`` of the optimum.

    Its last value stands for the optimum. That is at least the optimum, which favours CRFsuite.
    """
    C, tol = fit.parameters["C"], fit.parameters["tol"]
    ours = fit.measure().details
    result = train(fit.data, **same_objective(C))
    last = C * result["curve"][-1][1]
    agree = ours["dual"] * (1 - 1e-6) <= last <= ours["objective"] * (1 + 1e-4)
    require_agreement(agree, f"CRFsuite ends at J = {last}, outside the bounds of {fit.method}")
    seconds, loss = next(point for point in result["curve"] if C * point[1] * (1 - tol) <= last)
    quality = f"J = {C * loss:.6g}, {1 - last / (C * loss):.1e} from the optimum"
    method = f"CRFsuite L-BFGS; its own stop comes at {format_seconds(result['seconds'])}"
    return Side(seconds, result["memory"], quality, method)


def prediction(fit: Fit) -> Side:
    """Tag the test set with CRFsuite's copy of the model."""
    model = train(fit.data, **same_objective(fit.parameters["C"]))["model"]
    result = tag(fit.data, model)
    truth = np.concatenate(inputs.load(fit.data).y_test)
    quality = f"letter error {np.mean(np.concatenate(result['labels']) != truth):.3f}"
    return Side(result["seconds"], result["memory"], quality, "CRFsuite ``Tagger.tag``")
