"""What the three classifiers share."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skstruct._compiled.algebra.layout import pad_rows, unpad_tables
from skstruct._data.labelled import Labelled, apply_weights, read_labelled
from skstruct._model.objective import Objective
from skstruct._model.prediction import Predictor
from skstruct._model.training import Training
from skstruct._model.weights.base import Weights
from skstruct._model.weights.fitted import node_table
from skstruct._model.weights.kernel import KernelWeights
from skstruct._model.weights.linear import LinearWeights
from skstruct._solvers.loop import Fit, Solver, minimize, relative_gap
from skstruct._utils.memory import require_memory
from skstruct._utils.parameters import check_flag, check_integer, check_number, check_option
from skstruct._utils.stored import StoredEstimator
from skstruct._utils.threads import Threads, count_parts
from skstruct.inference import Inference, SumProductInference
from skstruct.inference._built_in import BuiltIn, is_compiled
from skstruct.inference._decoding.rules import check_forbidden_pairs
from skstruct.kernels import Kernel
from skstruct.metrics import node_accuracy

Self = TypeVar("Self", bound="GraphClassifier")
_OPTIONAL = ("coef_", "dual_coef_", "support_vectors_", "gamma_", "feature_names_in_")


class GraphClassifier(ClassifierMixin, StoredEstimator):
    """A subclass gives the backend, κ and the solver."""

    _has_loss: ClassVar[bool] = True
    _map_on_forests: ClassVar[bool] = False
    C: float
    inference: Any
    tol: float
    fit_intercept: bool
    directed: bool
    forbidden_pairs: Any
    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    cache_size: float
    max_iter: int | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int

    def _backend(self) -> tuple[Inference, float]:
        """The backend and the κ of the objective, both checked."""
        raise NotImplementedError

    def _solver(self, training: Training, backend: Inference, kappa: float) -> type[Solver]:
        raise NotImplementedError

    def _sum_product_backend(self, entropy: str) -> Inference:
        if isinstance(self.inference, SumProductInference) and is_compiled(self.inference):
            return self.inference
        check_option("inference", self.inference, ["sum-product"], "a SumProductInference")
        return SumProductInference(entropy=entropy)

    def _check_parameters(self) -> None:
        check_number("C", self.C, above=0)
        check_number("tol", self.tol)
        check_number("cache_size", self.cache_size, above=0)
        for name in ("fit_intercept", "directed", "warm_start"):
            check_flag(name, getattr(self, name))
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter)
        if not isinstance(self.verbose, (bool, np.bool_)):
            check_integer("verbose", self.verbose, least=0)
        if isinstance(self.gamma, str):
            check_option("gamma", self.gamma, ["scale", "auto"], "a number")
        self._kernel(1.0 if isinstance(self.gamma, str) else self.gamma)
        count_parts(self.n_jobs)
        check_forbidden_pairs(self.forbidden_pairs)
        if isinstance(backend := self._backend()[0], BuiltIn):
            backend._check()

    def _kernel(self, gamma: float) -> Kernel:
        return Kernel(self.kernel, gamma, self.degree, self.coef0)

    def _seed(self) -> int:
        """Without a random_state the seed is fixed, and numpy's global generator is left alone."""
        if self.random_state is None:
            return 0
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        try:
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise ValueError(f"random_state={self.random_state!r} is no seed: {error}") from error

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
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

    def _prepare(self, data: Labelled) -> Training:
        """Do all that does not depend on C or κ."""
        (batch, classes, labels, graph_weight), loss = apply_weights(
            data, getattr(self, "class_weight", None)
        )
        if batch.features.shape[1] == 0:
            raise ValueError("X has 0 features; give each node at least one, if only a constant.")
        require_memory(
            batch.n_tables * len(classes) ** 2,
            f"The tables of label pairs for {len(classes):,} classes",
            "Use fewer classes or edge features; is y really made of classes?",
        )
        shape = (batch, len(classes), bool(self.fit_intercept), not self.directed)
        weights: Weights
        if self.kernel == "linear":
            weights = LinearWeights(*shape)
        else:
            kernel = self._kernel(_resolve_gamma(self.gamma, batch.features))
            weights = KernelWeights(*shape, kernel, self.cache_size)
        return Training(batch, classes, labels, graph_weight, loss * self._has_loss, weights)

    def _fit(self, training: Training, began: float, interrupted: np.ndarray | None = None) -> None:
        backend, kappa = self._backend()
        kind, seed = self._solver(training, backend, kappa), self._seed()
        # The state is taken out first, since an interrupted solver leaves it half updated.
        fingerprint, solver = self.__dict__.pop("_warm", (None, None))
        if not (self.warm_start and type(solver) is kind and fingerprint == training.fingerprint):
            solver = kind(seed, self._own_weights(training) if self.warm_start else None)
        max_iter = self.max_iter or kind.default_max_iter
        with Threads(self.n_jobs, interrupted) as threads:
            objective = Objective(training, float(self.C), kappa, backend, threads)
            _refuse_overflow(objective)
            fit = minimize(solver, objective, self.tol, max_iter, bool(self.verbose), began)
        self._store(training, fit)
        if self.warm_start:
            solver.start = fit.weights
            self._warm = (training.fingerprint, solver)
        if self.duality_gap_ > self.tol:
            more = "raise max_iter, " if fit.n_iter == max_iter else ""
            warnings.warn(
                f"{type(self).__name__} stopped after {fit.n_iter} iterations ({kind.name}) at a "
                f"duality gap of {self.duality_gap_:.2g}, above tol={self.tol:g}; its bounds still "
                f"hold. To converge, {more}scale the features to about unit size and centre "
                "them, lower C or raise tol.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _own_weights(self, training: Training) -> np.ndarray | None:
        """The fitted linear weights as a vector, if they suit the new data."""
        weights, batch = training.weights, training.batch
        if not (isinstance(weights, LinearWeights) and hasattr(self, "coef_")):
            return None
        shape = (batch.copies * weights.n_labels, batch.features.shape[1])
        if self.coef_.shape != shape or len(self.pairwise_coef_) != batch.n_tables:
            return None
        w = weights.zeros()
        weights.node_part(w)[...] = node_table(self, self.coef_)
        weights.node_part(w)[shape[1] :: shape[1] + 1] *= weights.intercept
        weights.edge_part(w)[...] = pad_rows(self.pairwise_coef_)[: weights.n_tables]
        weights.tie(weights.edge_part(w))
        return w

    def _store(self, training: Training, fit: Fit) -> None:
        weights, batch, n_labels = training.weights, training.batch, len(training.classes)
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        if isinstance(weights, KernelWeights):
            beta = weights.beta(fit.weights)[:, :n_labels]
            support = beta.any(axis=1)
            rows = batch.features[support]
            self.dual_coef_ = beta[support].T
            # A sparse matrix, not a sparse array: skops has a format for the former alone.
            self.support_vectors_ = sp.csr_matrix(rows) if sp.issparse(rows) else rows
            self.intercept_ = beta.sum(axis=0) * weights.intercept
            self.gamma_ = float(weights.kernel.gamma)
        else:
            blocks = weights.node_part(fit.weights).reshape(batch.copies, -1, weights.width)
            columns = np.hstack(list(blocks[:, :, :n_labels]))
            self.coef_, self.intercept_ = columns[:-1].T, columns[-1].copy()
        self.pairwise_coef_ = np.zeros((batch.n_tables, n_labels, n_labels))
        self.pairwise_coef_[: weights.n_tables] = unpad_tables(
            weights.edge_part(fit.weights), n_labels
        )
        self.classes_, self.n_features_in_ = training.classes, int(batch.features.shape[1])
        self.n_edge_features_in_ = 0 if batch.edge_features is None else batch.n_tables
        if batch.feature_names is not None:
            self.feature_names_in_ = batch.feature_names
        self._layout = (batch.copies, batch.n_tables)
        self._edge_feature_names = batch.edge_feature_names
        self.objective_, self.dual_objective_ = float(fit.upper), float(fit.lower)
        self.duality_gap_ = relative_gap(self.objective_, self.dual_objective_)
        self.n_iter_, self.history_ = fit.n_iter, fit.history

    def _predictor(self) -> Predictor:
        check_is_fitted(self, "classes_")
        self._check_parameters()
        return Predictor(self, *self._backend())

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
        return self._predictor().predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Infer each node's marginal. Only those of a CRF are fitted probabilities.

        Parameters
        ----------
        X : sequence of Graph, or any other form that :meth:`fit` takes

        Returns
        -------
        ndarray of shape (n_graphs,)
            An object array with one (n_nodes, n_classes) array for each graph; a plain array for
            a table. At κ = 0 the marginals are mostly one-hot.
        """
        return self._predictor().predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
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


def _resolve_gamma(gamma: Any, features: Any) -> float:
    """As in scikit-learn's SVC."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / features.shape[1]
    if sp.issparse(features):
        size = math.prod(features.shape)
        variance = np.square(features.data).sum() / size - (features.data.sum() / size) ** 2
    else:
        variance = features.var()
    return float(1 / (features.shape[1] * variance)) if variance > 0 else 1.0


def _refuse_overflow(objective: Objective) -> None:
    weights = objective.weights
    norm = float(max(weights.node_norms.max(), weights.edge_norms.max(initial=1.0)))
    if not norm * float(objective.node_weight.max()) + objective.kappa < 1e100:
        raise ValueError(
            f"C={objective.C:g}, kappa={objective.kappa:g} and features of length "
            f"{math.sqrt(norm):.3g} would overflow. Scale the features down, or lower C or kappa."
        )
