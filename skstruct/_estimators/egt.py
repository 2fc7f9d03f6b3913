"""The M³N trained by the excessive gap technique."""

from __future__ import annotations

from collections.abc import Callable

from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.choice import only
from skstruct._solvers.excessive_gap import AdaptiveGap, TheoryGap
from skstruct._utils.parameters import check_option
from skstruct._utils.types import (
    ClassWeight,
    CostMatrix,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Seed,
)
from skstruct.inference import Inference
from skstruct.inference._oracles.abilities import Abilities

_STEPS = {"adaptive": AdaptiveGap, "theory": TheoryGap}


@public_classifier
class EGTM3NClassifier(GraphClassifier):
    """A max-margin Markov network trained by the excessive gap technique.

    The objective and the predictions are those of :class:`StableM3NClassifier` at κ = 0. Training
    smooths the objective with an entropy whose temperature T falls as the gap closes, at a rate
    of 1/k² (Zhang, Saha and Vishwanathan). An iteration is one sum-product pass, whether its step
    is taken or not. Beside the best bounds so far, ``history_`` holds those of the last
    iterate accepted: ``"current_objective"``, ``"current_dual_objective"``, ``"temperature"``
    and ``"smoothed_objective"``. The last stays below the dual value: that is the excessive gap.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the slacks; the paper's λ is 1 / (C · number of graphs).
    inference : {"sum-product", "exact"} or their backends, default="sum-product"
        What smooths the objective. On cycles, ``"sum-product"`` means the separable entropy, and
        the relaxed M³N. ``"exact"`` learns the exact M³N, from graphs of small width.
    step : {"adaptive", "theory"}, default="adaptive"
        ``"adaptive"`` takes the longest steps that keep the excessive gap, by quasi-Newton passes
        where the paper's update crawls. ``"theory"`` is the paper's τ = 2 / (k + 3), which has
        the proof but is far slower.
    tol : float, default=1e-2
        Stop when ``duality_gap_`` is this small.
    <class_weight>
    <shared>

    Examples
    --------
    >>> from skstruct import EGTM3NClassifier
    >>> from skstruct.datasets import make_digit_chains
    >>> X, y = make_digit_chains(60, random_state=0)
    >>> model = EGTM3NClassifier(C=0.1).fit(X, y)
    >>> bool((model.history_["smoothed_objective"] <= model.history_["dual_objective"]).all())
    True
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        inference: str | Inference = "sum-product",
        step: str = "adaptive",
        tol: float = 1e-2,
        class_weight: ClassWeight = None,
        cost_matrix: CostMatrix = None,
        fit_intercept: bool = True,
        directed: bool = True,
        edge_constraints: EdgeConstraints = None,
        forbidden_pairs: LabelPairs = None,
        kernel: KernelChoice = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        cache_size: float = 500,
        max_iter: int | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.inference = inference
        self.step = step
        self.tol = tol
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.fit_intercept = fit_intercept
        self.directed = directed
        self.edge_constraints = edge_constraints
        self.forbidden_pairs = forbidden_pairs
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _backend(self) -> Abilities:
        return self._sum_product_backend("separable", 0.0)

    def _solvers(self, seed: int) -> Callable[[Objective], list[Solver]]:
        return only(_STEPS[check_option("step", self.step, _STEPS)])
