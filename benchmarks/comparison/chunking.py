"""Chunk CoNLL-2000, with each learner stopped at the same accuracy on held-out sentences."""

from functools import cache

import numpy as np

from benchmarks.comparison import against_crfsuite, inputs
from benchmarks.comparison.sides import Fit, Side, require_agreement, run_ours
from benchmarks.processes import run_task
from benchmarks.report import format_seconds
from skstruct.metrics import span_f1

CRF_LEARNERS = ("lbfgs", "l2sgd")
LEARNERS = (*CRF_LEARNERS, "ap", "pa", "arow")
# CRFsuite's default L-BFGS ends at this held-out accuracy. It is written down so that skstruct's
# side needs no peer, and CRFsuite's side checks it.
LBFGS_ACCURACY = 0.965493
TARGET = LBFGS_ACCURACY - 0.001
MOST_EPOCHS = 30  # of the online learners


@cache
def accuracies(algorithm: str) -> list[float]:
    """Return the held-out accuracy of one of CRFsuite's learners after each iteration."""
    data = {part: inputs.for_crfsuite("conll-tuning", part) for part in ("train", "test")}
    parameters = {} if algorithm == "lbfgs" else {"max_iterations": MOST_EPOCHS}
    arguments = {**data, "algorithm": algorithm, "parameters": parameters}
    return run_task("peers.run_crfsuite.follow", peer="crfsuite", **arguments)["curve"]


def ours(fit: Fit) -> Side:
    """Time skstruct for the fewest iterations that reach the target."""
    arguments = vars(fit) | {"data": "conll-tuning", "accuracy": TARGET}
    return fit.replace(max_iter=run_ours("fewest_iterations", **arguments)["max_iter"]).measure()


def crfsuite(algorithms: tuple[str, ...]) -> Side:
    """Time each learner that reaches the target, and return the quickest."""
    last = accuracies("lbfgs")[-1]
    require_agreement(abs(last - LBFGS_ACCURACY) < 2e-4, f"CRFsuite's L-BFGS ends at {last}")
    runs, notes = {}, {}
    for algorithm in algorithms:
        reached = np.flatnonzero(np.array(accuracies(algorithm)) >= TARGET)
        notes[algorithm] = f"falls short in {MOST_EPOCHS} epochs"
        if len(reached):
            count = int(reached[0]) + 1
            runs[algorithm] = against_crfsuite.train("conll", algorithm, max_iterations=count)
            notes[algorithm] = f"{count} iterations, {format_seconds(runs[algorithm]['seconds'])}"
    best = min(runs, key=lambda algorithm: runs[algorithm]["seconds"])
    tags = against_crfsuite.tag("conll", runs[best]["model"])["labels"]
    f1 = 100 * span_f1(inputs.load("conll").y_test, list(map(np.array, tags)))
    method = f"CRFsuite ``{best}``, of " + "; ".join(f"``{a}``: {n}" for a, n in notes.items())
    return Side(runs[best]["seconds"], runs[best]["memory"], f"chunk F1 {f1:.2f}", method)
