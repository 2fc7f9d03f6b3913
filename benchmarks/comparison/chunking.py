"""CoNLL-2000: each learner stops where it is as accurate as the others on held-out sentences."""

from functools import cache

import numpy as np
from common import format_seconds

from comparison import against_crfsuite, problems
from comparison.environments import Environments
from comparison.processes import run_task
from comparison.sides import Fit, Side, run_ours
from skstruct.metrics import span_f1

CRF_LEARNERS = ("lbfgs", "l2sgd")
LEARNERS = (*CRF_LEARNERS, "ap", "pa", "arow")
MARGIN = 0.001
MOST_EPOCHS = 30  # of the online learners


@cache
def accuracies(peers: Environments, algorithm: str) -> list[float]:
    """Return the held-out accuracy of one of CRFsuite's learners after each iteration."""
    data = {part: problems.for_crfsuite("conll-tuning", part) for part in ("train", "test")}
    parameters = {} if algorithm == "lbfgs" else {"max_iterations": MOST_EPOCHS}
    arguments = {**data, "algorithm": algorithm, "parameters": parameters}
    return run_task(peers.python("crfsuite"), "peers.run_crfsuite", "follow", **arguments)["curve"]


def target(peers: Environments) -> float:
    """Return the held-out accuracy that every learner must reach."""
    return accuracies(peers, "lbfgs")[-1] - MARGIN


def ours(peers: Environments, fit: Fit) -> Side:
    """Time skstruct for the fewest iterations that reach the target."""
    arguments = vars(fit) | {"data": "conll-tuning", "accuracy": target(peers)}
    return fit.replace(max_iter=run_ours("fewest_iterations", **arguments)["max_iter"]).measure()


def crfsuite(peers: Environments, algorithms: tuple[str, ...]) -> Side:
    """Time each learner that reaches the target, and return the quickest."""
    runs, notes = {}, {}
    for algorithm in algorithms:
        reached = np.flatnonzero(np.array(accuracies(peers, algorithm)) >= target(peers))
        notes[algorithm] = f"falls short in {MOST_EPOCHS} epochs"
        if len(reached):
            count = int(reached[0]) + 1
            runs[algorithm] = against_crfsuite.train(
                peers, "conll", algorithm, max_iterations=count
            )
            notes[algorithm] = f"{count} iterations, {format_seconds(runs[algorithm]['seconds'])}"
    best = min(runs, key=lambda algorithm: runs[algorithm]["seconds"])
    tags = against_crfsuite.tag(peers, "conll", runs[best]["model"])["labels"]
    f1 = 100 * span_f1(problems.load("conll").y_test, list(map(np.array, tags)))
    method = f"CRFsuite ``{best}``, of " + "; ".join(f"``{a}``: {n}" for a, n in notes.items())
    return Side(runs[best]["seconds"], runs[best]["memory"], f"chunk F1 {f1:.2f}", method)
