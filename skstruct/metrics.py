"""Scores for labelled graphs. All of them skip unlabelled nodes and observed nodes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import classification_report, get_scorer
from sklearn.utils.metadata_routing import MetadataRequest

from skstruct._data.odd_labels import warn_of_odd_labels
from skstruct._data.samples import is_table, locate, split_rows, starts_of
from skstruct._data.scored import (
    ScoredNodes,
    graph_sizes,
    is_flat,
    read_by_graph,
    read_scored_nodes,
)
from skstruct._data.spans import align, find_spans, forbidden_by, read_tags, well_formed
from skstruct._scoring import (
    as_for_rows,
    ranks,
    score_nodes,
    takes_weights,
    wants_scores,
    warn_if_hard,
)
from skstruct._utils.parameters import check_flag, check_option
from skstruct._utils.warn import warn

__all__ = [
    "graph_accuracy",
    "node_accuracy",
    "node_classification_report",
    "node_scorer",
    "span_classification_report",
    "span_f1",
    "span_rules",
]


def _pair_up(
    y_true: Any, y_pred: Any, sample_weight: ArrayLike | None, X: Any
) -> tuple[ScoredNodes, np.ndarray]:
    """Find the nodes to score, and their predicted labels."""
    truth = read_scored_nodes(y_true, graph_sizes(y_pred, "y_pred"), sample_weight, X)
    values, known = read_by_graph(y_pred, truth.sizes, "y_pred")
    if (lacking := truth.scored & ~known).any():
        graph, node = locate(starts_of(truth.sizes), int(lacking.argmax()))
        raise ValueError(
            f"y_pred has no label for node {node} of graph {graph}, but y_true has. Are the two "
            "swapped? y_true comes first."
        )
    if (truth.labels.dtype.kind in "US") != (values.dtype.kind in "US"):
        raise ValueError(
            f"y_true holds labels such as {truth.labels[0].item()!r}, but y_pred holds labels "
            f"such as {values[0].item()!r}. Use strings in both or numbers in both."
        )
    # An odd label that the model has learned as a class was warned of in its fit.
    true, found = (set(labels.tolist()) for labels in (truth.labels, values))
    if true - found:
        warn_of_odd_labels(sorted(true | found), "y_true", unless=found)
    return truth, values[truth.scored[known]]


def _pair_up_spans(
    y_true: Any, y_pred: Any, sample_weight: ArrayLike | None, X: Any, strict: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each span on either side, return its true type, its predicted type and its weight.

    Its type is the empty string on a side that has no span with those two ends.
    """
    truth, predicted = _pair_up(y_true, y_pred, sample_weight, X)
    if is_flat(y_true):
        raise ValueError("y_true is one flat array, but spans need an array for each sentence.")
    tags = read_tags({"y_true": truth.labels, "y_pred": predicted})
    true, found = (find_spans(side, truth.graphs) for side in tags)
    if check_flag("strict", strict):
        scheme, count = {role for side in tags for role in np.unique(side.roles)}, len(true.first)
        true, found = (well_formed(*side, scheme) for side in zip((true, found), tags))
        if 2 * len(true.first) < count:
            warn(
                f"Only {len(true.first)} of the {count} spans in y_true are well formed, and the "
                "others are left out. For IOB1 or IOE1 tags, pass strict=False.",
            )
    first_tokens, true_types, found_types = align(true, found, len(predicted))
    return true_types, found_types, truth.weights[truth.graphs[first_tokens]]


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


def span_f1(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    X: Any = None,
    strict: bool = False,
) -> float:
    """Return the F1 score over spans (chunks, entities), as the CoNLL shared tasks define it.

    A span is correct if its type and both its ends are. Tags may be IOB1, IOB2, IOE, IOBES, BMES or
    BILOU, spelled ``B-NP``, ``B_NP``, ``NP-B`` or ``NP_B``. Skipped tokens are cut out before spans
    are read. With no spans at all the score is 0.

    Parameters
    ----------
    y_true, y_pred, sample_weight, X
        As in :func:`node_accuracy`, with one array of tags for each sentence.
    strict : bool, default=False
        By default an ``I-`` tag that continues no span starts one. If True, a span counts only if
        it is well formed: it opens with ``B-`` if the tags have one, and closes with ``E-`` if they
        have one. That does not suit IOB1 or IOE1, which mark an end only between two spans.

    Examples
    --------
    >>> y_true, y_pred = [["B-NP", "I-NP", "B-VP"]], [["I-NP", "I-NP", "B-PP"]]
    >>> span_f1(y_true, y_pred), span_f1(y_true, y_pred, strict=True)
    (0.5, 0.0)
    """
    true, found, weights = _pair_up_spans(y_true, y_pred, sample_weight, X, strict)
    total = weights @ (true != "") + weights @ (found != "")
    return float(2 * weights @ (true == found) / total) if total else 0.0


def span_classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    X: Any = None,
    strict: bool = False,
    **kwargs: Any,
) -> Any:
    """Report the precision, recall and F1 score of each type of span, as text or as a dict.

    The parameters are those of :func:`span_f1`, whose score is the micro average here. Further
    keywords, such as ``digits`` and ``output_dict``, go to
    :func:`sklearn.metrics.classification_report`. Spans without a type are listed as ``_``.

    Examples
    --------
    >>> y_true, y_pred = [["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]]
    >>> report = span_classification_report(y_true, y_pred, output_dict=True)
    >>> report["LOC"]["f1-score"], report["PER"]["f1-score"], report["micro avg"]["f1-score"]
    (1.0, 0.0, 0.5)
    """
    true, found, weights = _pair_up_spans(y_true, y_pred, sample_weight, X, strict)
    types = sorted({*true.tolist(), *found.tolist()} - {""})
    if not types:
        raise ValueError("Neither y_true nor y_pred has a span, so there is nothing to report.")
    # A row with no span on either side changes no figure, but has scikit-learn give micro averages.
    true, found, weights = np.append(true, ""), np.append(found, ""), np.append(weights, 0.0)
    options = {"labels": types, "zero_division": 0.0} | kwargs
    if sample_weight is not None:
        options["sample_weight"] = weights
    return classification_report(true, found, **options)


def span_rules(classes: Iterable[str], scheme: str) -> list[tuple[str | None, str | None]]:
    """List the pairs of tags that a tagging scheme rules out, as ``forbidden_pairs``.

    A chain meets these rules exactly if all of its spans are well formed.

    Parameters
    ----------
    classes : iterable of str
        The tags, such as a model's ``classes_``, in any spelling that :func:`span_f1` reads.
    scheme : {"IOB2", "IOBES", "BILOU"}
        In IOB2 a span starts with ``B``. In the others a span of several tokens also ends with
        ``E`` or ``L``, and a span of one token is ``S`` or ``U``.

    Returns
    -------
    list of (tag, tag)
        ``(None, b)`` says that ``b`` may not start a chain, and ``(a, None)`` that ``a`` may not
        end one.

    Examples
    --------
    >>> span_rules(["B-NP", "I-NP", "O"], "IOB2")
    [(None, 'I-NP'), ('O', 'I-NP')]
    """
    scheme = scheme.upper() if isinstance(scheme, str) else scheme
    check_option("scheme", scheme, ["IOB2", "IOBES", "BILOU"])
    if isinstance(classes, str):
        raise TypeError(f"classes must be a list of tags; got the one string {classes!r}.")
    return forbidden_by(scheme, list(dict.fromkeys(map(str, classes))))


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
        method = self._method
        if method == "scores":
            is_graded = len(estimator.classes_) == 2 and hasattr(estimator, "decision_function")
            method = "decision_function" if is_graded else "predict_proba"
        kwargs, response = dict(self._kwargs), getattr(estimator, method)(X)
        values: Any
        if method == "predict":
            if wants_scores(self._metric):
                warn(
                    f"{self!r} gives hard labels to a metric of scores. Leave response_method out.",
                )
            truth, values = _pair_up(y_true, response, sample_weight, X)
        else:
            sizes = np.ones(len(response), int) if is_table(X) else graph_sizes(response, "y_pred")
            truth = read_scored_nodes(y_true, sizes, sample_weight, X)
            values = (response if is_table(X) else np.concatenate(response))[truth.scored]
            if method == "predict_proba":
                warn_if_hard(values)
            elif len(estimator.classes_) == 2:
                values = np.outer(as_for_rows(values), [-1, 1])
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
            labels, values = (split_rows(flat, starts_of(counts)) for flat in (labels, values))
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


class _TableScorer(_NodeScorer):
    """One of scikit-learn's own scorers, or its name, applied to the nodes."""

    def __init__(self, scorer: str | Callable) -> None:
        self._scorer, self._weight_request = scorer, None

    def __call__(
        self, estimator: BaseEstimator, X: Any, y_true: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        return score_nodes(self._scorer, estimator, X, y_true, sample_weight)

    def _accept_sample_weight(self) -> bool:
        return takes_weights(self._scorer)

    def __repr__(self) -> str:
        return f"node_scorer({self._scorer!r})"


def node_scorer(
    metric: Callable | str,
    *,
    flatten: bool = True,
    greater_is_better: bool = True,
    response_method: str | None = None,
    **kwargs: Any,
) -> _NodeScorer:
    """Make a metric into a ``scoring`` argument that works on graphs.

    ``scoring="f1_macro"`` cannot read one label array for each graph, and
    ``scoring=node_scorer("f1_macro")`` can.

    Parameters
    ----------
    metric : str or callable
        The name of a scikit-learn scorer or such a scorer, which brings all its settings with it;
        or ``metric(y_true, y_pred, **kwargs)``. It sees no unlabelled or observed node.
    flatten : bool, default=True
        Whether the metric gets all nodes in one array, as scikit-learn's metrics need, or a list
        with an array for each graph, as :func:`span_f1` and :func:`graph_accuracy` do.
    greater_is_better : bool, default=True
        False for a loss, whose sign the scorer flips.
    response_method : {"predict", "predict_proba", "decision_function"}, default=None
        The default goes by the name of the metric's second parameter. One that ranks, such as
        ``roc_auc_score``, gets ``"decision_function"`` for two classes. Any other metric of scores
        gets ``"predict_proba"``, and the rest ``"predict"``. With two classes, a metric of scores
        gets those of the positive class.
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
    if isinstance(metric, str) or hasattr(metric, "set_score_request"):
        if kwargs or response_method is not None or not (flatten and greater_is_better):
            raise ValueError(f"{metric!r} has its own settings; to change one, pass its function.")
        get_scorer(metric)
        return _TableScorer(metric)
    if not callable(metric):
        raise TypeError(f"metric must be a function, such as f1_score, or a name; got {metric!r}.")
    if check_flag("flatten", flatten) and metric in (span_f1, graph_accuracy):
        raise ValueError(f"{metric.__name__} scores whole graphs: pass flatten=False.")
    sign = 1 if check_flag("greater_is_better", greater_is_better) else -1
    if response_method is not None:
        methods = ["predict", "predict_proba", "decision_function"]
        method = check_option("response_method", response_method, methods)
    else:
        method = (
            "scores" if ranks(metric) else "predict_proba" if wants_scores(metric) else "predict"
        )
    return _NodeScorer(metric, flatten, sign, method, kwargs)
