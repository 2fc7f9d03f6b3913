"""The M³N trained by the excessive gap technique."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from skstruct._estimators.base import GraphClassifier, default_backend
from skstruct._estimators.docs import public_classifier
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.choice import only
from skstruct._solvers.excessive_gap.choice import choose_prox
from skstruct._solvers.excessive_gap.theory import TheoryGap
from skstruct._utils.parameters import check_option
from skstruct._utils.types import (
    ClassWeight,
    CostMatrix,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Seed,
)
from skstruct.inference import ExactInference, Inference, QPInference, SumProductInference
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.kernels import Kernel

_BACKENDS = ("auto", "sum-product", "exact", "qp")


@public_classifier
class EGTM3NClassifier(GraphClassifier):
    """A max-margin Markov network trained by the excessive gap technique.

    The objective and the predictions are those of :class:`StableM3NClassifier` at κ = 0. Training
    smooths the objective and its dual, and lowers the smoothing as fast as it can while the first
    stays below the second (Zhang, Saha and Vishwanathan). That condition is the excessive gap.

    Beside the best bounds so far, ``history_`` describes the last iterate that met the condition:
    its bounds ``"current_objective"`` and ``"current_dual_objective"``, its ``"temperature"``, and
    ``"smoothed_objective"``, which is below the current dual value by the excess.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the slacks; the paper's λ is 1 / (C · number of graphs).
    inference : {"auto", "sum-product", "exact", "qp"} or their backends, default="auto"
        The prox-function that smooths the objective. ``"sum-product"`` is the entropy, for which an
        iteration is a pass of sum-product, and on forests the gap falls as 1/k². ``"qp"`` is the
        squared norm, for which it is a sweep over the nodes and edges. Both learn the same model.
        ``"auto"`` takes the entropy for chains and trees, and the squared norm for graphs with
        cycles and for plain tables. If the entropy stalls, the squared norm takes over
        where it can. ``"exact"`` is the true entropy on any graph of small
        width; it learns the exact M³N, where the others learn the relaxed one.
    step : {"adaptive", "theory"}, default="adaptive"
        ``"adaptive"`` smooths around centres that follow the iterate. ``"theory"`` is the paper's
        method, with the entropy, a fixed centre and τ = 2 / (k + 3); it is far slower.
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
        inference: str | Inference = "auto",
        step: str = "adaptive",
        tol: float = 1e-2,
        class_weight: ClassWeight = None,
        cost_matrix: CostMatrix = None,
        factor_cost: float = 0.0,
        fit_intercept: bool = True,
        directed: bool = True,
        edge_constraints: EdgeConstraints = None,
        forbidden_pairs: LabelPairs = None,
        kernel: KernelChoice = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        edge_kernel: Kernel | None = None,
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
        self.factor_cost = factor_cost
        self.fit_intercept = fit_intercept
        self.directed = directed
        self.edge_constraints = edge_constraints
        self.forbidden_pairs = forbidden_pairs
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.edge_kernel = edge_kernel
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _backend(self) -> Abilities:
        inference = self.inference
        others = "a SumProductInference, an ExactInference or a QPInference"
        if isinstance(inference, Inference):
            backend = inference._abilities(0.0)
            is_squared = backend.is_compiled and inference._abilities(1.0).omega is Omega.SQUARES
            if backend.smoother is not None or is_squared:
                return backend
        name = check_option("inference", inference, _BACKENDS, others)
        if name in ("auto", "sum-product"):
            return default_backend(SumProductInference, 0.0, entropy="separable")
        return default_backend(QPInference if name == "qp" else ExactInference, 0.0)

    def _solvers(self, seed: int) -> Callable[[Objective], list[Solver]]:
        if check_option("step", self.step, ["adaptive", "theory"]) == "adaptive":
            return partial(choose_prox, self.inference == "auto")
        if self._backend().smoother is None:
            raise ValueError(
                "step='theory' is the paper's method, which smooths with the entropy, but "
                f"inference={self.inference!r} is the squared norm. Use inference='auto'."
            )
        return only(TheoryGap)
