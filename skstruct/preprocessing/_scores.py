"""Any classifier's scores as node features."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skstruct._data.features import NODES
from skstruct._data.labelled import list_classes
from skstruct._data.labels import check_sample_weight, encode, flatten_labels, read_labels
from skstruct._data.metadata import (
    Metadata,
    decline_what_is_unset,
    has_a_request_for_weights,
    weight_keyword,
)
from skstruct._data.rows import count_rows, take_rows
from skstruct._data.samples import as_graphs, is_table, locate
from skstruct._utils.parameters import check_integer, check_option
from skstruct.model_selection import _node_folds
from skstruct.preprocessing._common import (
    ArrayTransformer,
    deal_out,
    public_transformer,
    stack_field,
)

_SMOOTHING = 1e-3  # a forest gives probabilities of 0, which no neighbours could overrule


def _scores(model: BaseEstimator, rows: Any, classes: np.ndarray) -> np.ndarray:
    """A column for each of the classes, though the model may have seen only some."""
    if hasattr(model, "predict_proba"):
        known = np.log(np.asarray(model.predict_proba(rows)) + _SMOOTHING)
        floor = np.full(len(known), np.log(_SMOOTHING))
    else:
        known = np.asarray(model.decision_function(rows))
        known = np.outer(known, [-0.5, 0.5]) if known.ndim == 1 else known
        floor = known.min(axis=1) - 1
    if known.shape[1] != len(model.classes_):
        raise ValueError(
            f"{model!r} gave {known.shape[1]} scores for {len(model.classes_)} classes; NodeScores "
            "needs one for each class."
        )
    scores = np.repeat(floor[:, None], len(classes), axis=1)
    scores[:, encode(np.asarray(model.classes_), classes)] = known
    return scores - scores.mean(axis=1, keepdims=True)


class _Nodes(NamedTuple):
    """The nodes of all graphs."""

    rows: Any
    labels: np.ndarray  # None where there is none
    metadata: Metadata  # the keywords of the classifier's fit, with an entry for each node
    is_routed: bool  # whether that fit is to route them


@public_transformer
class NodeScores(MetaEstimatorMixin, ArrayTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Replace each node's features by a classifier's score for each class.

    This puts a forest, a booster or a text pipeline under the graph model. The scores are log
    probabilities, smoothed by 0.001, or else those of ``decision_function``; each node's sum to 0.

    :meth:`fit_transform`, which a pipeline calls, scores each labelled node with a copy that never
    saw its label, so the graph model learns how far to trust the scores on new nodes. Unlabelled
    nodes, and all nodes in :meth:`transform`, are scored by ``classifier_``. So after this step,
    fill in a network by the pipeline's ``predict``, which can be better than ``transduction_``.

    A graph's ``sample_weight`` goes to each of its nodes, and to the last step if the classifier is
    a pipeline. Other keywords of ``fit`` are passed on as :class:`NodeTransformer` passes them.
    Under metadata routing, ask for weights with ``set_fit_request`` here or on the classifier.

    Parameters
    ----------
    classifier : classifier
        It sees the labelled nodes as the rows of one table, or as a list of strings or dicts.
    cv : int, splitter, iterable of (train, test) or "prefit", default=5
        That many folds: of whole graphs if enough of them have labels, and otherwise of nodes,
        shuffled with a fixed seed. A splitter divides the labelled nodes, with their graphs as
        groups if it takes any. Pairs number the nodes of all graphs in order. ``"prefit"`` takes
        a classifier that is already fitted, and keeps it through ``clone``. It should not have seen
        the nodes that the graph model learns from, or their scores will be trusted too far.

    Attributes
    ----------
    classifier_ : classifier
        A copy fitted on all labelled nodes, or with ``cv="prefit"`` the classifier itself.
    classes_ : ndarray of shape (n_classes,)
        The class of each column.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB
    >>> from skstruct.datasets import make_linked_pages
    >>> X, y = make_linked_pages(n_graphs=1, random_state=0)
    >>> NodeScores(BernoulliNB()).fit_transform(X, y)[0].features.shape == (len(y[0]), 5)
    True
    """

    def __init__(self, classifier: BaseEstimator, cv: Any = 5) -> None:
        self.classifier = classifier
        self.cv = cv

    @property
    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def __sklearn_clone__(self) -> NodeScores:
        twin = super().__sklearn_clone__()
        if self._is_prefit:
            twin.classifier = self.classifier
        return twin

    def _check(self) -> None:
        if not any(hasattr(self.classifier, m) for m in ("predict_proba", "decision_function")):
            raise TypeError(
                f"classifier must have predict_proba or decision_function; got {self.classifier!r}."
            )
        if isinstance(self.cv, str):
            check_option("cv", self.cv, ["prefit"], "a number of folds, or a splitter")

    def _adopt_classifier(self) -> None:
        if not hasattr(self.classifier, "classes_"):
            raise NotFittedError(
                f"cv='prefit' needs a fitted classifier, but {self.classifier!r} has no classes_. "
                "Fit it first. To try several in a search, wrap each in a FrozenEstimator."
            )
        self.classifier_ = self.classifier
        self.classes_ = np.unique(self.classifier.classes_)

    def _fitted_on(self, nodes: _Nodes, some: np.ndarray) -> BaseEstimator:
        labels = read_labels(nodes.labels[some], "y").values
        rows = take_rows(nodes.rows, some)
        if len(np.unique(labels)) == 1:
            return DummyClassifier().fit(rows, labels)
        with config_context(enable_metadata_routing=nodes.is_routed):
            return clone(self.classifier).fit(rows, labels, **nodes.metadata.take(some).of("fit"))

    def _keywords(
        self, weight: np.ndarray | None, params: dict[str, Any]
    ) -> tuple[dict[str, Any], bool]:
        """Return the keywords of the classifier's fit, and whether it is to route them."""
        given = params if weight is None else params | {"sample_weight": weight}
        if get_config()["enable_metadata_routing"]:
            asks = get_routing_for_object(self.classifier).consumes("fit", ["sample_weight"])
            if params or asks or weight is None:
                routed = process_routing(self, "fit", **given)["classifier"]["fit"] if given else {}
                return routed, True
        if weight is None:
            return params, False
        if (keyword := weight_keyword(self.classifier)) is not None:
            return params | {keyword: weight}, False
        if not np.isin(weight, [0, 1]).all():  # nodes of weight 0 are left out, whatever the model
            raise ValueError(
                f"{self.classifier!r} takes no sample_weight. Give the weights to the graph model "
                "alone, or choose another classifier."
            )
        return params, False

    def _fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, params: dict[str, Any]
    ) -> tuple[_Nodes, np.ndarray]:
        if is_table(X):
            rows, y = indexable(X if hasattr(X, "shape") else np.asarray(X), y)
            starts = np.arange(count_rows(rows, "X") + 1)
            values, known = read_labels(column_or_1d(y, warn=True) if np.ndim(y) != 1 else y, "y")
            check_classification_targets(values)
        else:
            rows, starts = stack_field(as_graphs(X), NODES)
            values, known = flatten_labels(y, np.diff(starts))
        classes, labels = list_classes(values), np.full(len(known), None)
        labels[known] = values
        weight = None
        if sample_weight is not None:
            weight = check_sample_weight(sample_weight, len(starts) - 1)
            known = known & (weight > 0).repeat(np.diff(starts))
            labels[~known] = None
        keywords, is_routed = self._keywords(weight, params)
        metadata = Metadata({"fit": keywords}, len(labels))
        nodes = _Nodes(
            rows, labels, metadata if is_table(X) else metadata.spread(starts), is_routed
        )
        self.classifier_, self.classes_ = self._fitted_on(nodes, np.flatnonzero(known)), classes
        return nodes, starts

    def _folds(self, nodes: _Nodes, starts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        graphs, cv = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), self.cv
        if isinstance(cv, numbers.Integral):
            known = np.flatnonzero(np.not_equal(nodes.labels, np.array(None)))
            labelled, graph = np.unique(graphs[known], return_inverse=True)
            if len(labelled) >= check_integer("cv", cv, least=2):
                fold = np.random.default_rng(0).permutation(len(labelled))[graph] % cv
                cv = [(known[fold != k], known[fold == k]) for k in range(cv)]
        routing = get_routing_for_object(cv if hasattr(cv, "get_n_splits") else None)
        return _node_folds(
            nodes.labels, cv, groups=graphs if routing.consumes("split", ["groups"]) else None
        )

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> NodeScores:
        """Fit ``classifier_`` on the labelled nodes, with a weight for each graph if given."""
        self._check()
        if self._is_prefit:
            self._adopt_classifier()
        else:
            self._fit(X, y, sample_weight, params)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Any:
        """Fit, and return new graphs in which each labelled node has its scores out of fold."""
        if self._is_prefit:
            return self.fit(X).transform(X)
        self._check()
        nodes, starts = self._fit(X, y, sample_weight, params)
        unknown = np.equal(nodes.labels, np.array(None))
        scores, count = np.zeros((len(unknown), len(self.classes_))), 1.0 * unknown
        if unknown.any():
            rows = take_rows(nodes.rows, np.flatnonzero(unknown))
            scores[unknown] = _scores(self.classifier_, rows, self.classes_)
        for train, test in self._folds(nodes, starts):
            model = self._fitted_on(nodes, train)
            scores[test] += _scores(model, take_rows(nodes.rows, test), self.classes_)
            count[test] += 1
        if not count.all():
            graph, node = locate(starts, int(count.argmin()))
            raise ValueError(
                f"No fold of cv tests node {node} of X[{graph}], so it has no score from a model "
                "that did not see its label. Use folds that cover every labelled node."
            )
        scores /= count[:, None]
        return scores if is_table(X) else deal_out(as_graphs(X), NODES, scores, starts)

    def transform(self, X: Any) -> Any:
        """Return a list of new graphs, which share their other fields with those of X."""
        check_is_fitted(self, "classifier_")
        if is_table(X):
            return _scores(self.classifier_, X, self.classes_)
        rows, starts = stack_field(graphs := as_graphs(X), NODES)
        scores = np.empty((0, len(self.classes_)))
        if starts[-1]:
            scores = _scores(self.classifier_, rows, self.classes_)
        return deal_out(graphs, NODES, scores, starts)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return a router that passes on the metadata that the classifier has asked for."""
        router = MetadataRouter(owner=type(self).__name__)
        inner = get_routing_for_object(self.classifier)
        own = super().get_metadata_routing()
        if has_a_request_for_weights(own) or not has_a_request_for_weights(inner):
            router.add_self_request(own)
            inner = decline_what_is_unset(inner)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(
            classifier=inner, method_mapping=mapping.add(caller="fit_transform", callee="fit")
        )

    @property
    def n_features_in_(self) -> int:
        """The number of node features that the classifier saw, if it counts them."""
        return self.classifier_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the node features that the classifier saw, if they had names."""
        return self.classifier_.feature_names_in_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return ``score__<class>`` for each class."""
        check_is_fitted(self, "classifier_")
        return np.array([f"score__{label}" for label in self.classes_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not self._is_prefit
        if isinstance(self.classifier, BaseEstimator):
            tags.input_tags = copy(get_tags(self.classifier).input_tags)
        return tags
