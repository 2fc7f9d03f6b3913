"""The collectively stable max-margin Markov network."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from skstruct._estimators.base import GraphClassifier, default_backend
from skstruct._estimators.docs import public_classifier
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.choice import SOLVERS, choose_solvers
from skstruct._utils.parameters import check_number, check_option
from skstruct._utils.types import (
    ClassWeight,
    CostMatrix,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Seed,
)
from skstruct.inference import (
    ExactInference,
    Inference,
    LPInference,
    QPInference,
    SumProductInference,
)
from skstruct.inference._oracles.abilities import Abilities
from skstruct.kernels import Kernel

_BACKENDS = {
    "lp": LPInference,
    "qp": QPInference,
    "sum-product": SumProductInference,
    "exact": ExactInference,
}


@public_classifier
class StableM3NClassifier(GraphClassifier):
    """A max-margin Markov network whose inference is strongly concave.

    Inference maximises θ·μ − κΩ(μ) over the local polytope, and :meth:`fit` minimises
    ½‖w‖² + C Σ ξ, where a graph's slack ξ is the most by which any μ, with its loss
    added, outscores the true labelling. With κ > 0 a change at one node cannot move many
    predictions, which helps a model to generalise from a single network (Huang, London, Taskar
    and Getoor, 2013), and :meth:`predict` takes each node's likeliest label. With κ = 0 it is the
    usual M³N, and predicts the best labelling: exactly on forests, by rounding on cycles.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the slacks, which are summed over graphs and nodes.
    kappa : float, default=0.1
        The weight of Ω.
    inference : {"qp", "lp", "sum-product", "exact"} or Inference, default="qp"
        Ω is ‖μ‖², zero, or minus the entropy (the smoothed CRF). ``"exact"`` ignores κ, and keeps
        to true labellings on cycles too; a fitted model can switch to it with ``set_params``. Pass
        a backend to set the accuracy of prediction, or to use a reference engine or your own.
    solver : str, default="auto"
        ``"douglas-rachford"`` serves linear models with LP and QP inference, whatever the size of
        the graph or of the features. ``"admm"`` serves them with kernels too, and
        ``"frank-wolfe"`` on forests. ``"lbfgs"`` serves sum-product. ``"cutting-plane"``, the
        paper's method, is slow but serves every backend. ``"auto"`` picks the fastest for the data.
    tol : float, default=1e-3
        Stop when ``duality_gap_`` is this small.
    l1_ratio : float, default=0.0
        Below 1. The penalty is l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ½‖w‖², which makes many weights
        exactly 0. It needs the linear kernel, and any solver but cutting planes.
    <class_weight>
    <shared>

    Examples
    --------
    The middle node looks like neither class, so its neighbours decide.

    >>> from skstruct import Graph, StableM3NClassifier
    >>> edges = [(0, 1), (1, 2)]
    >>> X = [Graph([[1], [0], [1]], edges), Graph([[-1], [0], [-1]], edges)]
    >>> model = StableM3NClassifier().fit(X, [["a", "a", "a"], ["b", "b", "b"]])
    >>> model.predict(X)[1].tolist()
    ['b', 'b', 'b']
    >>> model.duality_gap_ <= model.tol
    True
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kappa: float = 0.1,
        inference: str | Inference = "qp",
        solver: str = "auto",
        tol: float = 1e-3,
        l1_ratio: float = 0.0,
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
        self.kappa = kappa
        self.inference = inference
        self.solver = solver
        self.tol = tol
        self.l1_ratio = l1_ratio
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
        kappa = check_number("kappa", self.kappa)
        if isinstance(self.inference, Inference):
            return self.inference._abilities(kappa)
        name = check_option("inference", self.inference, _BACKENDS, "an Inference")
        return default_backend(_BACKENDS[name], kappa)

    def _solvers(self, seed: int) -> Callable[[Objective], list[Solver]]:
        name = check_option("solver", self.solver, ["auto", *SOLVERS])
        return partial(choose_solvers, name, seed)
