"""What the three classifiers share."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled, read_labelled
from skstruct._data.samples import as_samples, is_table, object_array
from skstruct._data.table import read_table
from skstruct._estimators.labellings import Labellings
from skstruct._model.constraints import check_edge_constraints, read_edge_constraints
from skstruct._model.loss import apply_weights, class_weights, make_loss, read_costs
from skstruct._model.objective import Objective
from skstruct._model.one_chain import one_chain
from skstruct._model.prediction import Predictor
from skstruct._model.training import Training
from skstruct._model.weights.base import Form, Weights
from skstruct._model.weights.fitted import FittedWeights
from skstruct._model.weights.kernel import FittedKernel, KernelWeights, resolve_gamma
from skstruct._model.weights.linear import FittedLinear, LinearWeights, as_dense
from skstruct._scoring import as_for_rows
from skstruct._solvers.base import Solver
from skstruct._solvers.loop import Fit, minimize, relative_gap
from skstruct._solvers.shortfall import explain_shortfall
from skstruct._utils.parameters import (
    check_flag,
    check_integer,
    check_number,
    check_option,
    read_seed,
)
from skstruct._utils.stored import StoredEstimator
from skstruct._utils.threads import Threads, count_parts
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
from skstruct.inference import ExactInference, Inference, SumProductInference
from skstruct.inference._decoding.decoder import Decoder, Task
from skstruct.inference._decoding.rules import check_forbidden_pairs, read_rules
from skstruct.inference._oracles.abilities import Abilities, Omega
from skstruct.kernels import Kernel
from skstruct.metrics import node_accuracy

Self = TypeVar("Self", bound="GraphClassifier")
_TABLE_CHUNK = 2**20  # marginals of a table's rows that are worked out at a time
_FEW_CLASSES = 500  # with more, even one sentence may keep a signal waiting
_SMOOTH = ("sum-product", "exact")
_OPTIONAL = (
    "coef_",
    "dual_coef_",
    "support_vectors_",
    "gamma_",
    "feature_names_in_",
    "class_weight_",
)


class GraphClassifier(Labellings, ClassifierMixin, StoredEstimator):
    """A subclass gives the backend, κ and the solver."""

    _has_loss: ClassVar[bool] = True
    _map_on_forests: ClassVar[bool] = False
    C: float
    l1_ratio: float = 0.0
    inference: str | Inference
    tol: float
    class_weight: ClassWeight
    cost_matrix: CostMatrix = None
    edge_constraints: EdgeConstraints
    fit_intercept: bool
    directed: bool
    forbidden_pairs: LabelPairs
    kernel: KernelChoice
    gamma: float | str
    degree: int
    coef0: float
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
    n_features_in_: int
    n_edge_features_in_: int
    _layout: tuple[int, int]
    _edge_feature_names: np.ndarray | None

    def _backend(self) -> Abilities:
        """The backend at the κ of the objective, both checked."""
        raise NotImplementedError

    def _solvers(self, training: Training, backend: Abilities) -> list[type[Solver]]:
        raise NotImplementedError

    def _sum_product_backend(self, entropy: str, kappa: float) -> Abilities:
        inference, others = self.inference, "a SumProductInference or an ExactInference"
        if not isinstance(inference, Inference):
            is_exact = check_option("inference", inference, _SMOOTH, others) == "exact"
            inference = ExactInference() if is_exact else SumProductInference(entropy=entropy)
        backend = inference._abilities(kappa)
        if backend.smoother is None:
            check_option("inference", inference, _SMOOTH, others)
        elif kappa > 0:
            return backend._replace(kappa=kappa, omega=Omega.ENTROPY, oracle=backend.smoother)
        return backend

    def _check_parameters(self) -> None:
        check_number("C", self.C, above=0)
        check_number("tol", self.tol)
        for name in ("fit_intercept", "directed", "warm_start"):
            check_flag(name, getattr(self, name))
        check_edge_constraints(self.edge_constraints)
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter)
        if not isinstance(self.verbose, (bool, np.bool_)):
            check_integer("verbose", self.verbose, least=0)
        if isinstance(self.gamma, str):
            check_option("gamma", self.gamma, ["scale", "auto"], "a number")
        self._kernel(1.0 if isinstance(self.gamma, str) else self.gamma)
        if check_number("l1_ratio", self.l1_ratio) > 1 or (self.l1_ratio == 1 and self._has_loss):
            limit = "below 1, since the dual needs some L2" if self._has_loss else "at most 1"
            raise ValueError(f"l1_ratio must be {limit}; got {self.l1_ratio!r}.")
        if self.l1_ratio and self.kernel != "linear":
            raise ValueError(f"l1_ratio needs kernel='linear', but the kernel is {self.kernel!r}.")
        self._check_for_prediction()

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
            an unlabelled node, and the model learns from the subgraph of labelled ones.
        sample_weight : array-like of shape (n_graphs,), default=None

        Returns
        -------
        self
        """
        began = time.perf_counter()
        self._check_parameters()
        self._fit(self._prepare(read_labelled(X, y, sample_weight, self)), began)
        return self

    def _weights(self, batch: Batch, form: Form) -> Weights:
        if self.kernel == "linear":
            return LinearWeights(batch, form)
        kernel = self._kernel(resolve_gamma(self.gamma, batch.features))
        return KernelWeights(batch, form, kernel, float(self.cache_size))

    def _prepare(
        self, data: Labelled, kind: Callable[[Batch, Form], Weights] | None = None
    ) -> Training:
        """Do all that does not depend on C or κ; ``kind`` replaces the usual weights."""
        later = None
        if self.class_weight is not None and not self._has_loss:
            later = class_weights(self.class_weight, data)
        data, scale = apply_weights(data, self.class_weight if self._has_loss else None)
        constraints = read_edge_constraints(self.edge_constraints, self.directed, data.batch)
        form = Form(len(data.classes), bool(self.fit_intercept), constraints)
        form = form if np.all(scale == 1) else form._replace(scale=scale)
        weights = (kind or self._weights)(data.batch, form)
        loss = make_loss(data, read_costs(self.cost_matrix, data.classes), scale * self._has_loss)
        return Training(data.classes, data.graph_weight, loss, weights, float(self.l1_ratio), later)

    def _fit(
        self,
        training: Training,
        began: float,
        interrupted: np.ndarray | None = None,
        kind: type[Objective] = Objective,
    ) -> None:
        backend, seed = self._backend(), read_seed(self.random_state)
        start = training.weights.load(self) if self.warm_start else None
        solvers = [solver(seed, start) for solver in self._solvers(training, backend)]
        # The state is taken out first, since an interrupted solver leaves it half updated.
        fingerprint, last = self.__dict__.pop("_warm", (None, None))
        kinds = list(map(type, solvers))
        if self.warm_start and type(last) in kinds and fingerprint == training.fingerprint:
            solvers[: kinds.index(type(last)) + 1] = [last]
        with Threads(self.n_jobs, interrupted) as threads:
            objective = kind(training, float(self.C), backend, threads)
            max_iter = None if self.max_iter is None else int(self.max_iter)
            fit = minimize(solvers, objective, float(self.tol), max_iter, bool(self.verbose), began)
        self._store(training, fit)
        if self.warm_start:
            fit.solver.start = fit.weights
            self._warm = (training.fingerprint, fit.solver)
        self._warn_of_gap(fit, objective)

    def _warn_of_gap(self, fit: Fit, objective: Objective) -> None:
        if self.duality_gap_ > float(self.tol):
            message = explain_shortfall(type(self).__name__, fit, objective, float(self.tol))
            warn(message, ConvergenceWarning)

    def _store(self, training: Training, fit: Fit) -> None:
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        self.__dict__.update(training.weights.export(fit.weights))
        self.classes_ = training.classes
        if training.class_weight is not None:
            self.class_weight_ = training.class_weight
        self.objective_, self.dual_objective_ = float(fit.upper), float(fit.lower)
        self.duality_gap_ = relative_gap(self.objective_, self.dual_objective_)
        self.n_iter_, self.history_ = fit.n_iter, fit.history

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

    def _predictor(self, weights: FittedWeights | None = None) -> Predictor:
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_")
        backend = self._check_for_prediction()
        rules = read_rules(self.forbidden_pairs, self.classes_)
        class_weight = getattr(self, "class_weight_", None)
        decoder = Decoder(backend, rules, self._map_on_forests, class_weight)
        return Predictor(weights or self._fitted_weights(), decoder, self.n_jobs)

    def _infer(
        self,
        task: Task,
        X: Any,
        convert: Callable[[np.ndarray], np.ndarray],
        names: np.ndarray | None = None,
    ) -> np.ndarray:
        """``names`` has the class that X means by each label, if that is not the label itself."""
        predictor = self._predictor()
        predictor.names = predictor.names if names is None else names
        if len(self.classes_) <= _FEW_CLASSES and (chain := one_chain(X)):
            return object_array([convert(predictor.on_chain(task, *chain))])
        if not is_table(X):
            return predictor.by_graph(task, as_samples(X), convert)
        return convert(predictor.by_row(task, *self._in_rows(X)))

    def _by_graph(self, X: Any, task: Callable[[], Task]) -> np.ndarray:
        predictor = self._predictor()
        if is_table(X):
            return predictor.by_row(task(), *self._in_rows(X))
        return predictor.by_graph(task(), as_samples(X), None)

    def _in_rows(self, X: Any) -> tuple[Matrix, int]:
        """A checked table, and how many of its rows to take at a time."""
        table = read_table(self, X)
        if np.any(self.pairwise_coef_):
            warn(
                "This model was fitted on linked nodes, but X is a plain table, whose rows have no "
                "links. For one sentence or chain, pass [X]; for nodes without links, [Graph(X)].",
            )
        return table, max(_TABLE_CHUNK // len(self.classes_), 1)

    def predict(self, X: Any) -> np.ndarray:
        """Label every node. Observed nodes keep their labels, and ties go to the first class.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one array of labels for each graph; a plain array for a table.
        """
        return self._infer(Decoder.labels, X, lambda labels: self.classes_.take(labels))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Infer each node's marginal. Only those of a CRF are fitted probabilities.

        On cycles they are approximate, unless the backend is exact.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one (n_nodes, n_classes) array for each graph; a plain array for
            a table. At κ = 0 the marginals are mostly one-hot.
        """
        return self._infer(Decoder.marginals, X, np.asarray)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each node's labels by its own features and the pull of its neighbours.

        Marginals can be clipped at 0 and 1. These scores are not, so they rank the nodes. The
        label of greatest marginal has the greatest score, and a CRF's probabilities are their
        softmax. :func:`~skstruct.inspection.explain_node` gives the parts.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one (n_nodes, n_classes) array for each graph. For a table, a plain
            array; with two classes, one of shape (n_rows,) that is above 0 for the second.
        """
        return as_for_rows(self._infer(Decoder.scores, X, np.asarray))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy over nodes that are labelled and not observed.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.

        Returns
        -------
        float
        """
        return node_accuracy(y, self.predict(X), sample_weight=sample_weight, X=X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def new_classifier(estimator: object, default: GraphClassifier) -> GraphClassifier:
    """A checked copy of the ``estimator`` that a wrapper was given."""
    estimator = default if estimator is None else estimator
    if not isinstance(estimator, GraphClassifier):
        raise TypeError(
            "estimator must be a StableM3NClassifier, EGTM3NClassifier or CRFClassifier; "
            f"got {estimator!r}."
            + " Put transformers before this model, in one pipeline."
            * isinstance(estimator, Pipeline)
        )
    estimator._check_parameters()
    return clone(estimator)
