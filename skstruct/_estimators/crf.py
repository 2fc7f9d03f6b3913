"""The conditional random field."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from skstruct._data.labelled import read_labelled
from skstruct._data.labels import read_classes
from skstruct._data.samples import is_table
from skstruct._data.table import read_table
from skstruct._estimators.base import GraphClassifier, default_backend
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.incremental import fit_batch
from skstruct._fitting.spec import ModelSpec
from skstruct._model.criteria import Likelihood
from skstruct._model.loss import refuse_balanced
from skstruct._model.objective import Objective
from skstruct._solvers.base import Solver
from skstruct._solvers.choice import only
from skstruct._solvers.lbfgs import Lbfgs
from skstruct._utils.parameters import check_option
from skstruct._utils.types import (
    ClassWeight,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Seed,
)
from skstruct.inference import ExactInference, Inference, SumProductInference
from skstruct.inference._decoding.labellings import labelling_log_proba
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.kernels import Kernel

_BACKENDS = ("sum-product", "exact")


@public_classifier
class CRFClassifier(GraphClassifier):
    """A conditional random field on any graph, trained by L-BFGS.

    :meth:`fit` minimises ½‖w‖² − C Σ log p(y | x). That is exact on forests; on cycles a
    concave entropy stands in by default, and the bounds certify that objective.
    :meth:`predict_proba` gives fitted probabilities. :meth:`predict` gives the likeliest
    labelling where inference is exact, and otherwise each node's likeliest label.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the log likelihood; CRFsuite's ``c2`` is 1 / (2C).
    inference : {"sum-product", "exact"} or their backends, default="sum-product"
        On cycles, ``"sum-product"`` means the tree-reweighted entropy. ``"exact"`` means the true
        one: :meth:`predict` then serves any graph, and the other methods those of small width.
    tol : float, default=1e-3
        Stop when ``duality_gap_`` is this small.
    l1_ratio : float, default=0.0
        From 0 to 1. The penalty is l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ½‖w‖², which makes many
        weights exactly 0. It needs the linear kernel.
    class_weight : dict or "balanced", default=None
        The fit is unweighted. Each node's marginal is then multiplied by these weights, which are
        kept as ``class_weight_``, and :meth:`predict` takes each node's likeliest label.
    <shared>

    Examples
    --------
    >>> from skstruct import CRFClassifier
    >>> from skstruct.datasets import make_digit_chains
    >>> X, y = make_digit_chains(60, random_state=0)
    >>> probabilities = CRFClassifier().fit(X, y).predict_proba(X[:1])[0]
    >>> probabilities.shape == (len(y[0]), 10)
    True
    """

    _map_on_forests = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        inference: str | Inference = "sum-product",
        tol: float = 1e-3,
        l1_ratio: float = 0.0,
        class_weight: ClassWeight = None,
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
        self.tol = tol
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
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
        others = "a SumProductInference or an ExactInference"
        if isinstance(inference, Inference):
            backend = inference._abilities(1.0)
        elif check_option("inference", inference, _BACKENDS, others) == "exact":
            backend = default_backend(ExactInference, 1.0)
        else:
            backend = default_backend(SumProductInference, 1.0)
        if backend.smoother is None:
            check_option("inference", inference, _BACKENDS, others)
            return backend
        return backend._replace(kappa=1.0, omega=Omega.ENTROPY, oracle=backend.smoother)

    def _solvers(self, seed: int) -> Callable[[Objective], list[Solver]]:
        return only(Lbfgs)

    def _criterion(self) -> Likelihood:
        return Likelihood(self.class_weight)

    def _is_linear(self) -> bool:
        return self.kernel == "linear" and self.edge_kernel is None

    def _own_spec(self) -> ModelSpec:
        return dataclasses.replace(self._spec(), wants_posterior=self._is_linear())

    def _offers_partial_fit(self) -> bool:
        if not self._is_linear():
            raise AttributeError(
                "partial_fit needs kernel='linear' and no edge_kernel, since a kernel would have "
                "to keep every batch."
            )
        return True

    @available_if(_offers_partial_fit)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> CRFClassifier:
        """Go on from the present model, if there is one, with one more batch of graphs.

        The batch is fitted under a Gaussian prior that sums up the earlier data, so give each graph
        once. ``objective_`` and the bounds are those of that batch's own problem, and say nothing
        of the distance to one fit on all the data. It comes closest to that if the graphs are
        shuffled, and dense features are centred and scaled. A model with a kernel has no such
        method, ``l1_ratio`` must be below 1, and ``class_weight`` cannot be ``"balanced"``. See
        :doc:`/guide/batches`.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes
            Its nodes have the model's features, and may have new ones after those. The features of
            its edges and cliques are those of the first batch.
        y : sequence of array-like
            A label that the model lacks becomes a new class.
        classes : array-like, default=None
            Classes to have even if y lacks them. List all that you know of in the first call, since
            what earlier batches say of a class that was unknown to them can only be guessed.
        sample_weight : array-like of shape (n_graphs,), default=None

        Returns
        -------
        self
        """
        began = time.perf_counter()
        spec = self._own_spec()
        refuse_balanced(self.class_weight, "partial_fit")
        if spec.l1_ratio == 1:
            raise ValueError("partial_fit needs l1_ratio below 1, since its prior is a Gaussian.")
        is_first = not hasattr(self, "classes_")
        if not (is_first or (hasattr(self, "coef_") and hasattr(self, "pairwise_coef_"))):
            raise ValueError("This model was fitted with a kernel, so partial_fit cannot go on.")
        more = {} if classes is None else {"classes": read_classes(classes)}
        more |= {} if is_first else {"the model": self.classes_}
        data = read_labelled(X, y, sample_weight, self, more)
        if not is_first and is_table(X) and data.batch.features.shape[1] <= self.n_features_in_:
            read_table(self, X)  # for scikit-learn's own checks of the columns
        result = fit_batch(spec, data, None if is_first else self._fitted_weights(), began)
        self.__dict__.pop("_warm", None)
        return self._adopt(result, is_in_stream=True)

    def labelling_log_proba(self, X: Any, y: Any) -> np.ndarray:
        """Return log p(y | x) for each graph, given its observed labels.

        It is exact on forests and on graphs of small width, whatever the backend. A wider graph
        gets a lower bound and a warning or, from an exact backend, a ``MemoryError`` if its tables
        cannot be held. ``class_weight`` and ``forbidden_pairs`` are ignored.

        Parameters
        ----------
        X, y
            As in :meth:`labelling_score`.

        Returns
        -------
        ndarray of shape (n_graphs,)
        """
        return self._of_labelling(X, y, labelling_log_proba)
