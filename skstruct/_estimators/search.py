"""Choose C and κ by cross-validation along a warm-started path."""

from __future__ import annotations

import numbers
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.model_selection import KFold, check_cv

from skstruct._data.frames import is_frame
from skstruct._data.labelled import read_labelled
from skstruct._data.labels import graph_parts
from skstruct._data.samples import as_graphs, is_table, object_array
from skstruct._estimators.base import PREDICTION_PARAMETERS
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.wrapper import Wrapper
from skstruct._fitting.driver import FitState, fit_model
from skstruct._tuning.folds import Fold, FoldAccuracy
from skstruct._tuning.scoring import Scoring, check_scoring, score_with
from skstruct._utils.parameters import check_flag, check_integer, check_number, read_seed
from skstruct._utils.threads import Threads
from skstruct._utils.types import (
    ClassWeight,
    CostMatrix,
    EdgeConstraints,
    KernelChoice,
    LabelPairs,
    Seed,
)
from skstruct.inference import Inference
from skstruct.kernels import Kernel
from skstruct.model_selection import node_split

_OWN = ("Cs", "kappas", "cv", "scoring", "observe")


def _grid(name: str, values: Any, above: float | None = None) -> list[float]:
    if isinstance(values, str) or not np.iterable(values) or len(values := list(values)) == 0:
        raise ValueError(f"{name} must list the values to try, such as [0.1, 1]; got {values!r}.")
    return [check_number(f"{name}[{i}]", value, above=above) for i, value in enumerate(values)]


def _results(candidates: list[tuple[float, float]], measured: np.ndarray) -> dict[str, Any]:
    """Lay out (fold, candidate, [score, fit time, score time]) as GridSearchCV does."""
    Cs, kappas = np.transpose(candidates)
    results: dict[str, Any] = {"param_C": Cs, "param_kappa": kappas}
    results["params"] = [{"C": C, "kappa": kappa} for C, kappa in candidates]
    results |= {f"split{fold}_test_score": row for fold, row in enumerate(measured[:, :, 0])}
    for name, values in zip(["test_score", "fit_time", "score_time"], measured.transpose(2, 0, 1)):
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=0), values.std(axis=0)
    means = results["mean_test_score"]
    if np.isnan(means).all():
        raise ValueError("scoring gave NaN for every C and kappa, so none can be chosen.")
    ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
    return results | {"rank_test_score": ranks.astype(np.int32)}


@public_classifier
class StableM3NClassifierCV(Wrapper):
    """A :class:`StableM3NClassifier` that chooses C and κ by cross-validation.

    Each fold is checked once and walks the whole grid, each fit starting from that of the C below.
    The best setting is then fitted on all the data. Given several graphs, the folds split graphs.
    Given one, they split its labelled nodes, and the final fit uses the graph once.

    Parameters
    ----------
    Cs : sequence of float, default=(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
    kappas : sequence of float, default=(0.0, 0.1, 1.0)
    cv : int, splitter or iterable of (train, test), default=None
        An integer means that many folds: of graphs in their order, or of one graph's nodes,
        shuffled by ``random_state``. None means 5, or one for each graph if there are fewer.
    scoring : str or callable, default=None
        Accuracy over nodes by default. The name of a scikit-learn scorer applies it to the
        nodes. A callable is given ``(estimator, X, y)``; see :func:`~skstruct.metrics.node_scorer`.
    n_jobs : int, default=None
        Threads, which take a fold each, and then serve the final fit and prediction.
    observe : bool, default=False
        With one graph: whether held-out nodes are predicted with the training labels clamped.
        True suits filling in this network, and False a model meant for other networks.
    inference, solver, tol, l1_ratio, class_weight, cost_matrix, factor_cost, fit_intercept
        As in :class:`StableM3NClassifier`.
    directed, edge_constraints, forbidden_pairs, edge_kernel
        As in :class:`StableM3NClassifier`.
    kernel, gamma, degree, coef0, cache_size, max_iter, random_state, verbose
        As in :class:`StableM3NClassifier`.

    Attributes
    ----------
    C_, kappa_ : float
        The setting with the best mean score; in a tie, the first in the order of ``cv_results_``.
    best_score_ : float
    best_params_ : dict
    cv_results_ : dict
        As in :class:`~sklearn.model_selection.GridSearchCV`.
    best_estimator_ : StableM3NClassifier
        The final fit. Its fitted attributes, such as ``coef_``, are attributes of this object too.

    Examples
    --------
    >>> from skstruct import StableM3NClassifierCV
    >>> from skstruct.datasets import make_linked_pages
    >>> X, y = make_linked_pages(n_graphs=1, random_state=0)
    >>> search = StableM3NClassifierCV(Cs=[0.01, 0.1], kappas=[0.0, 0.5], cv=3).fit(X, y)
    >>> search.cv_results_["mean_test_score"].shape
    (4,)
    """

    _fitted_copy = "best_estimator_"
    _prefix = ""
    _fits_plainly = True

    def __init__(
        self,
        Cs: Any = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
        kappas: Any = (0.0, 0.1, 1.0),
        cv: Any = None,
        scoring: Scoring = None,
        n_jobs: int | None = None,
        *,
        observe: bool = False,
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
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.Cs = Cs
        self.kappas = kappas
        self.cv = cv
        self.scoring = scoring
        self.observe = observe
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
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in PREDICTION_PARAMETERS and self._fitted_copy in vars(self):
            self._pass_on(name, value)

    def _new_estimator(self, **changes: Any) -> StableM3NClassifier:
        shared = {k: v for k, v in self.get_params(deep=False).items() if k not in _OWN}
        return StableM3NClassifier(**shared | changes)

    def _folds(
        self, X: Any, y: Any, weight: Any, groups: ArrayLike | None, seed: int
    ) -> list[Fold]:
        cv = self.cv
        if is_table(X):
            X = X.tocsr() if hasattr(X, "tocsr") else X if is_frame(X) else np.asarray(X)
            y = np.asarray(y)
            splits = check_cv(cv, y, classifier=True).split(X, y, groups)
        elif len(graphs := as_graphs(X)) == 1:
            copies, y, splits = node_split(
                graphs[0],
                next(iter(graph_parts(y))),
                cv,
                observe=self.observe,
                groups=groups,
                random_state=seed,
            )
            X = object_array(copies)
            weight = None if weight is None else weight.repeat(len(copies))
        else:
            X, y = object_array(graphs), object_array(list(graph_parts(y)))
            if cv is None or isinstance(cv, numbers.Number):
                n_folds = min(5, len(X)) if cv is None else check_integer("cv", cv, least=2)
                if n_folds > len(X):
                    raise ValueError(f"cv asks for {n_folds} folds, but X has {len(X)} graphs.")
                cv = KFold(n_folds)
            splits = check_cv(cv).split(X, y, groups)
        folds = [Fold(X, y, weight, np.asarray(train), np.asarray(test)) for train, test in splits]
        if not folds:
            raise ValueError("cv gives no folds. If it is a generator, it may be used up.")
        return folds

    def _walk(
        self, fold: Fold, Cs: list[float], kappas: list[float], seed: int, threads: Threads
    ) -> Iterator[tuple[tuple[float, float], tuple[float, float, float]]]:
        """Yield each (C, κ) with its score, fit time and score time on one fold.

        For each κ, the solver starts afresh at the least C, where fits are easiest. Going on from
        another κ takes more sweeps than that.
        """
        model = self._new_estimator(n_jobs=None, verbose=0, random_state=seed)
        data = model._spec().prepare(read_labelled(*fold.part(fold.train), model))
        test, accuracy = fold.part(fold.test), None
        if self.scoring in (None, "accuracy") and not is_table(fold.X):
            accuracy = FoldAccuracy(*test, data.summary.classes, threads)
        state: FitState | None = FitState()
        for kappa in sorted(set(kappas), reverse=True):
            state = state and state._replace(solver=None)
            for C in sorted(set(Cs)):
                began = time.perf_counter()
                model.C, model.kappa = C, kappa
                result = fit_model(model._spec(), data, state, interrupted=threads.interrupted)
                state = result.state
                model._adopt(result)
                fitted = time.perf_counter()
                if accuracy is None:
                    score = score_with(self.scoring, model, *test)
                else:
                    score = accuracy(model._predictor(is_rough=True))
                yield (C, kappa), (score, fitted - began, time.perf_counter() - fitted)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> StableM3NClassifierCV:
        """Score every C and κ on every fold, and fit the best on all the data.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`StableM3NClassifier.fit`. The weights also weigh the scores.
        groups : array-like, default=None
            For the splitter: one for each graph or, with one graph, for each node.

        Returns
        -------
        self
        """
        from tqdm.auto import tqdm

        Cs, kappas = _grid("Cs", self.Cs, above=0), _grid("kappas", self.kappas)
        candidates = [(C, kappa) for C in Cs for kappa in kappas]
        check_flag("observe", self.observe)
        check_scoring(self.scoring)
        # A seed of its own leaves the user's generator as it is.
        is_compiled = self._new_estimator(random_state=0)._spec().backend.is_compiled
        # Checked whole, so that a fault is named by its place in X and not in a fold.
        data = read_labelled(X, y, sample_weight, self)
        weight = None if sample_weight is None else data.graph_weight
        seed = read_seed(self.random_state)
        folds = self._folds(X, y, weight, groups, seed)
        with (
            tqdm(total=len(folds) * len(set(candidates)), disable=not self.verbose) as bar,
            Threads(self.n_jobs if is_compiled else None) as threads,
        ):

            def measure(fold: Fold) -> list[tuple[float, float, float]]:
                found = {}
                with Threads(None, threads.interrupted) as inner:
                    for setting, outcome in self._walk(fold, Cs, kappas, seed, inner):
                        found[setting] = outcome
                        bar.update()
                return [found[setting] for setting in candidates]

            results = _results(candidates, np.array(threads.map(measure, folds)))
        best = int(results["rank_test_score"].argmin())
        final = self._new_estimator(**results["params"][best])
        spec = final._spec()
        self.best_estimator_ = final._adopt(fit_model(spec, spec.prepare(data)))
        self.C_, self.kappa_ = candidates[best]
        self.best_params_ = dict(results["params"][best])
        self.best_score_ = float(results["mean_test_score"][best])
        self.cv_results_ = results
        return self

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Score by ``scoring``, which by default is the accuracy over nodes."""
        return score_with(self.scoring, self._fitted(), X, y, sample_weight)
