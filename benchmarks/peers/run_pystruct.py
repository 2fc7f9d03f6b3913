"""Train pystruct, on Python 3.6, until the parent process is satisfied with its weights.

After each iteration the clock stops and the parent judges the weights, so pystruct pays for no
convergence check. Its objective is skstruct's: C multiplies the sum of the slacks, the loss is
the plain Hamming loss, and edges are directed.
"""

import contextlib
import time
import warnings

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    from pystruct import learners, models

NEVER = 10**9


class StopTraining(Exception):
    """The parent has seen enough."""


class Checkpoints:
    """This pystruct logger shows the parent each iterate, off the clock."""

    def __init__(self, judge, weights_path: str, n_graphs: int) -> None:
        self.judge = judge
        self.weights_path = weights_path
        self.n_graphs = n_graphs
        self.seconds = 0.0
        self.resumed = time.perf_counter()

    def __call__(self, learner, iteration) -> None:
        self.seconds += time.perf_counter() - self.resumed
        np.save(self.weights_path, learner.w)
        if self.judge(seconds=self.seconds, dual=dual_value(learner, self.n_graphs)):
            raise StopTraining
        self.resumed = time.perf_counter()


def dual_value(learner, n_graphs: int) -> float:
    """Return the learner's own lower bound, which is true when inference is exact."""
    if isinstance(learner, learners.FrankWolfeSSVM):
        return float(learner.C * n_graphs * learner.l - learner.w @ learner.w / 2)
    if isinstance(learner, learners.SubgradientSSVM):
        return 0.0
    return float(learner.objective_curve_[-1])


def make_learner(name: str, model, C: float, options: dict):
    """Build a learner that never stops by itself while it can still improve."""
    learner = getattr(learners, name)(model, C=C, max_iter=NEVER, **options)
    if name == "SubgradientSSVM":
        learner.break_on_no_constraints = False
        # It spends a second pass in each iteration on logging its objective.
        learner._objective = lambda X, y: np.inf
    else:
        learner.tol = 1e-6
    if name == "FrankWolfeSSVM":
        # Its gap check costs a pass, and check_dual_every=0 fails with an unbound variable.
        learner._calc_dual_gap = lambda X, y: (0.0, np.inf, np.inf)
    return learner


def load_problem(path: str):
    """Return the model, X and y: one graph if the file has edges, and otherwise chains."""
    data = np.load(path)
    if "edges" in data:
        model = models.GraphCRF(directed=True, inference_method="ad3")
        return model, [(data["features"], data["edges"])], [data["labels"]]
    ends = np.cumsum(data["lengths"])[:-1]
    model = models.ChainCRF(directed=True)
    return model, np.split(data["features"], ends), np.split(data["labels"], ends)


def fit(data: str, C: float, learner: str, options: dict, weights: str, judge) -> dict:
    """Train, writing each iterate to the file ``weights``, until ``judge`` returns True."""
    np.random.seed(0)  # noqa: NPY002 (some learners shuffle with the global generator)
    model, X, y = load_problem(data)
    estimator = make_learner(learner, model, C, options)
    estimator.logger = checkpoints = Checkpoints(judge, weights, len(X))
    with contextlib.suppress(StopTraining):
        estimator.fit(X, y)
    return {"seconds": checkpoints.seconds}
