"""Fill in partly labelled graphs."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin

from skstruct._data.batch import Batch
from skstruct._data.labelled import read_partly_labelled
from skstruct._data.samples import is_table, object_array, split_rows
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.docs import public_classifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._estimators.wrapper import Wrapper
from skstruct._fitting.driver import FitResult
from skstruct._model.prediction import Predictor
from skstruct._model.weights.blocks import require_tables
from skstruct._transduction.network import observing
from skstruct._transduction.predictors import StrategyPredictor, pooled_predictor
from skstruct._transduction.strategies import NO_EDGES, POOLED, STRATEGIES, Trials
from skstruct._tuning.scoring import Scoring, check_scoring
from skstruct._utils.parameters import check_option, read_seed
from skstruct._utils.threads import Threads, count_parts
from skstruct._utils.types import Seed
from skstruct._utils.warn import warn


def _predictor_of(
    plain: Predictor,
    strategy: str,
    pool: dict[str, Any] | None,
    uses_weightless: bool = False,
) -> Predictor:
    if pool is not None:
        return pooled_predictor(plain, pool)
    return StrategyPredictor(
        **vars(plain),
        uses_edges=strategy != NO_EDGES,
        uses_weightless_edges=uses_weightless,
    )


def _warn_if_featureless(batch: Batch) -> None:
    features = batch.features
    if (
        len(batch.edges)
        and batch.offsets is None
        and not (features.max(0) != features.min(0)).sum()
    ):
        warn(
            "All nodes have the same features, so a label informs little but its own neighbours. "
            "To fill in a graph by its links alone, give each node a feature of its own: "
            "graph.replace(features=scipy.sparse.identity(graph.n_nodes)).",
        )


@public_classifier
class TransductiveClassifier(MetaEstimatorMixin, Wrapper):
    """Learn from partly labelled graphs, their unlabelled nodes included, and fill them in.

    There are four strategies, among which cross-validation over the labelled nodes chooses:

    ``"no-edges"``
        Fit the estimator to the labelled nodes' features alone.
    ``"labelled-subgraph"``
        Fit it to the labelled nodes and the edges between them, as its own ``fit`` would.
    ``"pseudo-labels"``
        Fit it to the whole graph, once the other labels are guessed from features that are averaged
        along the links. This suits networks in which linked nodes are alike.
    ``"pooled"``
        Weigh the scores of the fit without edges together with those guesses, the degrees, and the
        neighbours' features and labels. This suits any kind of network, and gives calibrated
        probabilities. They take the place of the estimator's own inference.

    Edge features count as weights and types of link, and an edge whose features are all 0 is no
    edge. See :doc:`/guide/one_network`.

    Parameters
    ----------
    estimator : StableM3NClassifier, EGTM3NClassifier or CRFClassifier, default=None
        The default is ``StableM3NClassifier(directed=False)``. Its ``class_weight`` also weighs
        the guesses and the default score, and multiplies the pooled probabilities.
    strategy : str, default="auto"
        One of the four, or ``"auto"`` to choose. Naming one saves the time of trying the others.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name, or a :func:`~skstruct.metrics.node_scorer`. It sees each
        fold's test nodes as the rows of a table, and the best mean score wins. The default is the
        mean of the accuracy and the classes' mean AUC, which sees a rare class. Under it, a
        strategy must clearly beat ``"pseudo-labels"`` where linked nodes are alike, and
        ``"no-edges"`` elsewhere.
    cv : int, splitter or iterable of (train, test), default=3
        That many folds, each with its share of every class. A splitter divides the labelled nodes.
        Pairs number the nodes of all graphs in order, but for graphs of weight 0. The pool's
        weights are fitted on the same folds.
    n_jobs : int, default=None
        Threads, which share out the folds' fits. The final fit has the estimator's own.
    random_state : int, RandomState or Generator, default=None
        Shuffles the folds. None is a fixed seed.

    Attributes
    ----------
    transduction_ : ndarray of shape (n_graphs,)
        The labels of the graphs of :meth:`fit`, as :meth:`predict` gives them when the known
        labels are observed.
    strategy_ : str
    cv_results_ : dict
        ``"strategy"``, and for each its score in ``"split<k>_test_score"``, ``"mean_test_score"``
        and ``"std_test_score"``. The last two leave out folds whose score is undefined, and are NaN
        if nothing was compared: a strategy was named, there was no edge, or labels were too few.
    estimator_ : estimator
        The final fit. With pseudo-labels, its bounds are those of the problem that has them. In a
        pool, it is the fit without edges.
    classes_ : ndarray of shape (n_classes,)
    coef_, pairwise_coef_, duality_gap_, n_features_in_, feature_names_in_
        Those of ``estimator_``, like its other attributes.

    Examples
    --------
    >>> import numpy as np
    >>> from skstruct import TransductiveClassifier
    >>> from skstruct.datasets import make_linked_pages
    >>> [graph], [truth] = make_linked_pages(n_graphs=1, random_state=0)
    >>> known = np.where(np.arange(graph.n_nodes) < 40, truth, None)
    >>> model = TransductiveClassifier().fit([graph], [known])
    >>> bool((model.transduction_[0][:40] == truth[:40]).all())
    True
    """

    def __init__(
        self,
        estimator: GraphClassifier | None = None,
        *,
        strategy: str = "auto",
        scoring: Scoring = None,
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _default_estimator(self) -> GraphClassifier:
        return StableM3NClassifier(directed=False)

    def _rough_predictor(self, result: FitResult, strategy: str) -> Predictor:
        plain = self._new_estimator()._adopt(result)._predictor(is_rough=True)
        return _predictor_of(plain, strategy, None)

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> TransductiveClassifier:
        """Choose a strategy, fit the estimator by it, and label the rest of the nodes.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`StableM3NClassifier.fit`.

        Returns
        -------
        self
        """
        check_option("strategy", self.strategy, ["auto", *STRATEGIES])
        check_scoring(self.scoring)
        count_parts(self.n_jobs)
        estimator = self._new_estimator()
        spec = estimator._spec()
        data = read_partly_labelled(X, y, sample_weight, self)
        if data.batch.n_cliques:
            raise ValueError(
                f"{data.batch.clique_place} has cliques, but the strategies of "
                "TransductiveClassifier know only edges. To learn from the unlabelled nodes of "
                "such graphs, use LatentClassifier(CRFClassifier(), n_states=1)."
            )
        require_tables(len(data.classes), data.batch.n_tables, len(data.batch.edges) > 0)
        _warn_if_featureless(data.batch)

        with Threads(self.n_jobs if spec.backend.is_compiled else None) as threads:
            trials = Trials(data, spec, estimator.class_weight, self._rough_predictor, threads)
            seed = read_seed(self.random_state)
            strategy, results = trials.choose(self.strategy, self.scoring, self.cv, seed)
            estimator._adopt(trials.final_fit(strategy))
            pool = trials.stored_pool() if strategy == POOLED else None

        predictor = _predictor_of(estimator._predictor(), strategy, pool)
        with Threads(estimator.n_jobs) as threads:
            job = predictor.job(observing(data, data.labels))
            filled = data.classes[predictor.decoder.labels(job, threads)]
        if not is_table(X):
            filled = object_array(split_rows(filled, data.batch.node_starts))
        self.transduction_ = filled
        self.estimator_ = estimator
        self.strategy_ = strategy
        self.cv_results_ = results
        self._pool = pool
        self._uses_weightless_edges = False
        return self

    def _predictor(self) -> Predictor:
        return _predictor_of(
            super()._predictor(), self.strategy_, self._pool, self._uses_weightless_edges
        )
