"""What the three classifiers share."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skstruct._data.labelled import read_labelled
from skstruct._estimators.classifier import Classifier
from skstruct._estimators.incremental import as_stored
from skstruct._fitting.driver import FitResult, FitState, fit_model
from skstruct._fitting.spec import ModelSpec
from skstruct._model.criteria import Criterion, MaxMargin
from skstruct._model.loss import LARGEST_COST
from skstruct._model.objective import Objective
from skstruct._model.prediction import Predictor
from skstruct._model.weights.fitted import FittedWeights
from skstruct._model.weights.form import Form, check_edge_constraints, check_edge_kernel
from skstruct._model.weights.kernel import FittedKernel, KernelKind
from skstruct._model.weights.linear import FittedLinear, LinearKind, as_dense
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Effort
from skstruct._utils.parameters import (
    check_flag,
    check_integer,
    check_number,
    check_option,
    read_seed,
)
from skstruct._utils.threads import count_parts
from skstruct._utils.types import (
    ClassWeight,
    CostMatrix,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Matrix,
    Seed,
)
from skstruct._utils.warn import warn
from skstruct.inference import Inference
from skstruct.inference._decoding.decoder import Decoder
from skstruct.inference._decoding.rules import check_forbidden_pairs, read_rules
from skstruct.inference._oracles.abilities import Abilities
from skstruct.kernels import Kernel

Self = TypeVar("Self", bound="GraphClassifier")
# A fitted model heeds a new value of these without another fit, in a wrapper too.
PREDICTION_PARAMETERS = ("inference", "kappa", "forbidden_pairs", "cache_size", "n_jobs")
_ROUGH_TOL = 1e-4  # of inference on a fold; a tighter one changes hardly a label
_OPTIONAL = (
    "coef_",
    "dual_coef_",
    "support_vectors_",
    "gamma_",
    "pairwise_coef_",
    "edge_dual_coef_",
    "edge_support_vectors_",
    "edge_kernel_",
    "clique_coef_",
    "n_clique_features_in_",
    "_clique_feature_names",
    "feature_names_in_",
    "class_weight_",
    "_has_offsets",
    "_curvature",
    "_pull",
)


@lru_cache(maxsize=64)
def default_backend(kind: Callable[..., Inference], kappa: float, **parameters: str) -> Abilities:
    """Declare a backend that was given by name. It is cached for the sake of single sentences."""
    return kind(**parameters)._abilities(kappa)


class GraphClassifier(Classifier):
    """Turns its parameters into a ``ModelSpec``. A subclass gives the backend and the solver."""

    _map_on_forests: ClassVar[bool] = False
    C: float
    l1_ratio: float = 0.0
    inference: str | Inference
    tol: float
    class_weight: ClassWeight
    cost_matrix: CostMatrix = None
    factor_cost: float = 0.0
    edge_constraints: EdgeConstraints
    fit_intercept: bool
    directed: bool
    forbidden_pairs: LabelPairs
    kernel: KernelChoice
    gamma: float | str
    degree: int
    coef0: float
    edge_kernel: Kernel | None
    cache_size: float
    max_iter: int | None
    warm_start: bool
    n_jobs: int | None
    random_state: Seed
    verbose: int
    coef_: np.ndarray
    dual_coef_: np.ndarray
    support_vectors_: Matrix
    gamma_: float
    intercept_: np.ndarray
    pairwise_coef_: np.ndarray
    edge_dual_coef_: np.ndarray
    edge_support_vectors_: Matrix
    edge_kernel_: Kernel
    clique_coef_: np.ndarray
    n_clique_features_in_: int
    _clique_feature_names: np.ndarray | None
    class_weight_: np.ndarray
    n_features_in_: int
    n_edge_features_in_: int
    _layout: tuple[int, int]
    _edge_feature_names: np.ndarray | None

    def _backend(self) -> Abilities:
        """Return the backend at the κ of the objective, both checked."""
        raise NotImplementedError

    def _solvers(self, seed: int) -> Callable[[Objective], list[Solver]]:
        raise NotImplementedError

    def _criterion(self) -> Criterion:
        factor_cost = check_number("factor_cost", self.factor_cost)
        if factor_cost >= LARGEST_COST:
            raise ValueError(f"factor_cost={factor_cost:g} would overflow. Scale the costs down.")
        return MaxMargin(self.class_weight, self.cost_matrix, factor_cost)

    def _form(self) -> Form:
        if isinstance(self.gamma, str):
            check_option("gamma", self.gamma, ["scale", "auto"], "a number")
        kernel = self._kernel(1.0 if isinstance(self.gamma, str) else self.gamma)
        kind = LinearKind()
        if self.kernel != "linear":
            kind = KernelKind(kernel, self.gamma, float(self.cache_size))
        constraints = check_edge_constraints(self.edge_constraints)
        return Form(
            kind,
            check_flag("fit_intercept", self.fit_intercept),
            check_flag("directed", self.directed),
            constraints,
            check_edge_kernel(self.edge_kernel, constraints),
        )

    def _spec(self) -> ModelSpec:
        """Check all the parameters, and return the model that they describe."""
        backend = self._check_for_prediction()
        check_flag("warm_start", self.warm_start)
        if not isinstance(self.verbose, (bool, np.bool_)):
            check_integer("verbose", self.verbose, least=0)
        max_iter = None if self.max_iter is None else check_integer("max_iter", self.max_iter)
        spec = ModelSpec(
            criterion=self._criterion(),
            C=check_number("C", self.C, above=0),
            l1_ratio=check_number("l1_ratio", self.l1_ratio),
            form=self._form(),
            backend=backend,
            solvers=self._solvers(read_seed(self.random_state)),
            effort=Effort(check_number("tol", self.tol), max_iter, bool(self.verbose)),
            n_jobs=self.n_jobs,
        )
        if self.l1_ratio and self.kernel != "linear":
            raise ValueError(f"l1_ratio needs kernel='linear', but the kernel is {self.kernel!r}.")
        if self.l1_ratio and self.edge_kernel is not None:
            raise ValueError("l1_ratio needs edge_kernel=None, since it acts on explicit weights.")
        return spec

    def _own_spec(self) -> ModelSpec:
        """Return the model of this estimator's own ``fit``, which may do more than a wrapper's."""
        return self._spec()

    def _check_for_prediction(self) -> Abilities:
        check_number("cache_size", self.cache_size, above=0)
        count_parts(self.n_jobs)
        check_forbidden_pairs(self.forbidden_pairs)
        return self._backend()

    def _kernel(self, gamma: float) -> Kernel:
        return Kernel(self.kernel, gamma, self.degree, self.coef0)

    def fit(self: Self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the objective until ``duality_gap_ <= tol``, or warn.

        Parameters
        ----------
        X : sequence of Graph
            Or of ``(features, edges[, edge_features])`` tuples, or of 2-d arrays (chains); or one
            2-d table, each row of which is a graph of one node.
        y : sequence of array-like
            One label for each node of each graph. ``None``, NaN, ``pd.NA`` or a masked entry marks
            an unlabelled node, and the model learns from the subgraph of labelled ones. It warns
            if that may bias it.
        sample_weight : array-like of shape (n_graphs,), default=None

        Returns
        -------
        self
        """
        began = time.perf_counter()
        spec = self._own_spec()
        data = spec.prepare(read_labelled(X, y, sample_weight, self))
        # The state is taken out first, since an interrupted solver leaves it half updated.
        state = self.__dict__.pop("_warm", FitState())
        state = state._replace(start=data.weights.load(self)) if self.warm_start else None
        return self._adopt(fit_model(spec, data, state, began=began))

    def _adopt(self: Self, result: FitResult, is_in_stream: bool = False) -> Self:
        """Become the fitted model that a result describes, and warn if it fell short.

        In a stream of batches, the evidence for the weights that L1 holds at 0 is kept too.
        """
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        self.__dict__.update(result.attributes)
        if result.posterior is not None:
            self.__dict__.update(as_stored(result.posterior, is_in_stream or not self.l1_ratio))
        if result.state is not None:
            self._warm = result.state
        if result.shortfall is not None:
            warn(f"{type(self).__name__} {result.shortfall}", ConvergenceWarning)
        return self

    def sparsify(self: Self) -> Self:
        """Make ``coef_`` a sparse matrix, which saves memory after a fit with ``l1_ratio``.

        Predictions stay the same. A stored model leaves its zeros out either way.
        """
        self.coef_ = sp.csr_matrix(self._linear_coef())
        return self

    def densify(self: Self) -> Self:
        """Make ``coef_`` an array again."""
        self.coef_ = as_dense(self._linear_coef())
        return self

    def _linear_coef(self) -> np.ndarray:
        check_is_fitted(self, "classes_")
        if not hasattr(self, "coef_"):
            raise ValueError("This model has a kernel, and so no coef_.")
        return self.coef_

    def _fitted_weights(self) -> FittedWeights:
        if self._layout[0] > 1:
            raise ValueError("This is part of a MultiLabelClassifier; predict with that.")
        if hasattr(self, "coef_"):
            return FittedLinear(self)
        cache_size = float(self.cache_size) / count_parts(self.n_jobs)
        return FittedKernel(self, self._kernel(self.gamma_), cache_size)

    def _predictor(self, weights: FittedWeights | None = None, is_rough: bool = False) -> Predictor:
        """``is_rough`` allows looser inference, unless the user has set a backend's accuracy."""
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_")
        backend = self._check_for_prediction()
        if is_rough and isinstance(self.inference, str):
            backend = backend._replace(accuracy=backend.accuracy._replace(relative=_ROUGH_TOL))
        rules = read_rules(self.forbidden_pairs, self.classes_)
        class_weight = getattr(self, "class_weight_", None)
        decoder = Decoder(backend, rules, self._map_on_forests, class_weight)
        return Predictor(weights or self._fitted_weights(), decoder, self.n_jobs, self.classes_)
