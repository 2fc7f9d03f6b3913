"""Scores for labelled graphs. All of them skip unlabelled nodes and observed nodes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import classification_report
from sklearn.utils.metadata_routing import MetadataRequest

from skstruct._data.samples import is_table, locate, offsets, split_rows
from skstruct._data.truth import Truth, graph_sizes, is_flat, read_by_graph, read_truth
from skstruct._utils.parameters import check_flag, check_option

__all__ = [
    "graph_accuracy",
    "node_accuracy",
    "node_classification_report",
    "node_scorer",
    "span_f1",
]


def _pair_up(
    y_true: Any, y_pred: Any, sample_weight: ArrayLike | None, X: Any
) -> tuple[Truth, np.ndarray]:
    """Find the nodes to score, and their predicted labels."""
    truth = read_truth(y_true, graph_sizes(y_pred, "y_pred"), sample_weight, X)
    values, known = read_by_graph(y_pred, truth.sizes, "y_pred")
    if (lacking := truth.scored & ~known).any():
        graph, node = locate(offsets(truth.sizes), int(lacking.argmax()))
        raise ValueError(
            f"y_pred has no label for node {node} of graph {graph}, but y_true has. Are the two "
            "swapped? y_true comes first."
        )
    if (truth.labels.dtype.kind in "US") != (values.dtype.kind in "US"):
        raise ValueError(
            f"y_true holds labels such as {truth.labels[0].item()!r}, but y_pred holds labels "
            f"such as {values[0].item()!r}. Use strings in both or numbers in both."
        )
    return truth, values[truth.scored[known]]


def node_accuracy(
    y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None, X: Any = None
) -> float:
    """Return the fraction of nodes that are labelled correctly, pooled over the graphs.

    Parameters
    ----------
    y_true : sequence of array-like
        One array of labels for each graph, or one flat array for a table. Unlabelled nodes
        (``None``, NaN, ``pd.NA`` or masked) are skipped.
    y_pred : sequence of array-like
        The predicted labels, in the same form.
    sample_weight : array-like of shape (n_graphs,), default=None
        Each node counts with the weight of its graph.
    X : sequence of Graph, default=None
        The graphs that were labelled. If given, their ``observed`` nodes are skipped.

    Returns
    -------
    float

    Examples
    --------
    >>> node_accuracy([["a", "b", None], ["a", "a"]], [["a", "a", "a"], ["a", "a"]])
    0.75
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    return float(np.average(truth.labels == predicted, weights=truth.weights[truth.graphs]))


def graph_accuracy(
    y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None, X: Any = None
) -> float:
    """Return the fraction of graphs in which every scored node is labelled correctly.

    The parameters are those of :func:`node_accuracy`. Graphs with no node to score are left out.

    Examples
    --------
    >>> graph_accuracy([["a", "b"], ["a", "a"]], [["a", "a"], ["a", "a"]])
    0.5
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    graphs = np.unique(truth.graphs)
    correct = ~np.isin(graphs, truth.graphs[truth.labels != predicted])
    return float(np.average(correct, weights=truth.weights[graphs]))


def _spans(tags: np.ndarray, graphs: np.ndarray, name: str) -> tuple[np.ndarray, ...]:
    """Find the first token, the last token and the type of every span."""
    distinct, index = np.unique(tags.astype(str), return_inverse=True)
    prefixes, _, types = np.char.partition(distinct, "-").T
    if (wrong := ~np.isin(prefixes, list("BIOESLU"))).any():
        raise ValueError(
            f"{name} holds the tag {distinct[wrong][0].item()!r}, but span_f1 needs tags such as "
            "'B-NP', 'I-NP' and 'O'. For other labels, use node_accuracy."
        )
    may_follow = np.isin(prefixes, list("IEL"))[index]
    may_go_on = np.isin(prefixes, list("BI"))[index]
    inside, types = (prefixes != "O")[index], types[index]
    alike = (types[:-1] == types[1:]) & (graphs[:-1] == graphs[1:])
    joined = may_go_on[:-1] & may_follow[1:] & alike
    first = np.flatnonzero(inside & ~np.r_[False, joined])
    return first, np.flatnonzero(inside & ~np.r_[joined, False]), types[first]


def span_f1(
    y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None, X: Any = None
) -> float:
    """Return the F1 score over spans (chunks, entities), as the CoNLL shared tasks define it.

    A span is correct if its type and both its ends are. Tags may be IOB1, IOB2, IOE, IOBES or
    BILOU, and need not be well formed: an ``I-`` tag that continues no span starts one. Skipped
    tokens are cut out before spans are read. With no spans at all the score is 0.

    The parameters are those of :func:`node_accuracy`, with one array of tags for each sentence.

    Examples
    --------
    >>> span_f1([["B-NP", "I-NP", "B-VP"]], [["I-NP", "I-NP", "B-PP"]])
    0.5
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    if is_flat(y_true):
        raise ValueError("y_true is one flat array, but span_f1 needs an array for each sentence.")
    first, last, types = _spans(truth.labels, truth.graphs, "y_true")
    found_first, found_last, found_types = _spans(predicted, truth.graphs, "y_pred")
    shared, i, j = np.intersect1d(first, found_first, assume_unique=True, return_indices=True)
    correct = shared[(last[i] == found_last[j]) & (types[i] == found_types[j])]
    weights = truth.weights[truth.graphs]
    total = weights[first].sum() + weights[found_first].sum()
    return float(2 * weights[correct].sum() / total) if total else 0.0


def node_classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    X: Any = None,
    **kwargs: Any,
) -> Any:
    """Report each class's precision, recall and F1 score over nodes, as text or as a dict.

    The parameters are those of :func:`node_accuracy`. Further keywords, such as ``digits`` and
    ``output_dict``, go to :func:`sklearn.metrics.classification_report`.

    Examples
    --------
    >>> y_true, y_pred = [["a", "b"], ["b", None]], [["a", "a"], ["b", "b"]]
    >>> node_classification_report(y_true, y_pred, output_dict=True)["b"]["recall"]
    0.5
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    weights = None if sample_weight is None else truth.weights[truth.graphs]
    return classification_report(truth.labels, predicted, sample_weight=weights, **kwargs)


class _NodeScorer:
    """What :func:`node_scorer` returns."""

    def __init__(
        self, metric: Callable, flatten: bool, sign: int, method: str, kwargs: dict[str, Any]
    ) -> None:
        self._metric, self._flatten, self._sign = metric, flatten, sign
        self._method, self._kwargs = method, kwargs
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: BaseEstimator, X: Any, y_true: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        kwargs, response = dict(self._kwargs), getattr(estimator, self._method)(X)
        values: Any
        if self._method == "predict":
            truth, values = _pair_up(y_true, response, sample_weight, X)
        else:
            sizes = np.ones(len(response), int) if is_table(X) else graph_sizes(response, "y_pred")
            truth = read_truth(y_true, sizes, sample_weight, X)
            values = np.vstack(list(response))[truth.scored]
            parameters = inspect.signature(self._metric).parameters
            classes = np.asarray(estimator.classes_).tolist()
            if "labels" in parameters:  # a test fold may lack a class
                kwargs.setdefault("labels", classes)
            if len(classes) == 2:
                default = getattr(parameters.get("pos_label"), "default", None)
                values = values[:, 0 if kwargs.get("pos_label", default) == classes[0] else 1]
        labels: Any = truth.labels
        graphs = truth.graphs
        if not self._flatten:
            graphs, counts = np.unique(graphs, return_counts=True)
            labels, values = (split_rows(flat, offsets(counts)) for flat in (labels, values))
        if sample_weight is not None:
            kwargs["sample_weight"] = truth.weights[graphs]
        return self._sign * self._metric(labels, values, **kwargs)

    def set_score_request(self, *, sample_weight: bool | str | None) -> _NodeScorer:
        """Say whether, or under which name, metadata routing is to pass ``sample_weight``."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing: call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        if self._weight_request is not None or self._accept_sample_weight():
            request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, searches put this question to every scorer in a dict.
        return "sample_weight" in inspect.signature(self._metric).parameters

    def __repr__(self) -> str:
        return f"node_scorer({getattr(self._metric, '__name__', self._metric)})"


def node_scorer(
    metric: Callable,
    *,
    flatten: bool = True,
    greater_is_better: bool = True,
    response_method: str = "predict",
    **kwargs: Any,
) -> _NodeScorer:
    """Make a metric into a ``scoring`` argument that works on graphs.

    Names such as ``scoring="f1_macro"`` cannot read one label array for each graph.

    Parameters
    ----------
    metric : callable
        ``metric(y_true, y_pred, **kwargs)``. It sees no unlabelled or observed node.
    flatten : bool, default=True
        Whether the metric gets all nodes in one array, as scikit-learn's metrics need, or a list
        with an array for each graph, as :func:`span_f1` and :func:`graph_accuracy` do.
    greater_is_better : bool, default=True
        False for a loss, whose sign the scorer flips.
    response_method : {"predict", "predict_proba"}, default="predict"
        With two classes, ``"predict_proba"`` gives the metric the positive class's column.
    **kwargs
        Passed to the metric.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, sample_weight=None)``, with one weight for each graph. Under
        metadata routing, ask for weights with ``scorer.set_score_request(sample_weight=True)``.

    Examples
    --------
    >>> from sklearn.metrics import f1_score
    >>> node_scorer(f1_score, average="macro"), node_scorer(span_f1, flatten=False)
    (node_scorer(f1_score), node_scorer(span_f1))
    """
    if not callable(metric):
        raise TypeError(f"metric must be a function, such as f1_score; got {metric!r}.")
    if check_flag("flatten", flatten) and metric in (span_f1, graph_accuracy):
        raise ValueError(f"{metric.__name__} scores whole graphs: pass flatten=False.")
    sign = 1 if check_flag("greater_is_better", greater_is_better) else -1
    method = check_option("response_method", response_method, ["predict", "predict_proba"])
    return _NodeScorer(metric, flatten, sign, method, kwargs)
