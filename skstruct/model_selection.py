"""Cross-validation for data that is a few large graphs, or a single one."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import sklearn.model_selection
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, KFold, PredefinedSplit
from sklearn.utils.metadata_routing import get_routing_for_object

from skstruct._data.labels import check_sample_weight, flatten_labels, graph_parts, read_labels
from skstruct._data.samples import as_graphs, as_samples, is_table, object_array
from skstruct._out_of_fold import (
    join_graphs,
    join_nodes,
    require_one_test,
    run_folds,
    tested_nodes,
)
from skstruct._utils.parameters import check_flag, check_integer
from skstruct._utils.types import Seed
from skstruct.graph import Graph

__all__ = ["TrainOnOneGroup", "cross_val_predict", "node_split"]


class TrainOnOneGroup(BaseCrossValidator):
    """Train on each group of graphs in turn, and test on all the others.

    This is :class:`~sklearn.model_selection.LeaveOneGroupOut` with the two sides swapped. It
    measures how well a model learns from a single network. Without ``groups``, each graph is a
    group. Groups take their turns in sorted order.

    Examples
    --------
    >>> for train, test in TrainOnOneGroup().split(["first", "second", "third"]):
    ...     print(train, test)
    [0] [1 2]
    [1] [0 2]
    [2] [0 1]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training and test indices of each fold.

        Parameters
        ----------
        X : sequence of Graph
            Only its length is used.
        y : object, default=None
            Ignored.
        groups : array-like of shape (n_graphs,), default=None
            The group of each graph.
        """
        codes = _group_codes(X, groups)
        for code in range(codes.max() + 1):
            yield np.flatnonzero(codes == code), np.flatnonzero(codes != code)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of groups, or of graphs if there are no ``groups``."""
        return int(_group_codes(X, groups).max()) + 1


def _group_codes(X: Any, groups: Any) -> np.ndarray:
    """Number the groups from 0."""
    if X is None and groups is None:
        raise ValueError("TrainOnOneGroup needs X or groups to count its folds.")
    if isinstance(X, Graph):
        raise TypeError("X is a bare Graph. To split the nodes of one graph, use node_split.")
    n_graphs = len(groups) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
    values, known = read_labels(np.arange(n_graphs) if groups is None else groups, "groups")
    if len(known) != n_graphs or not known.all():
        raise ValueError(
            f"groups names the group of {len(values)} graphs, but there are {n_graphs}. "
            "Give one group for each graph."
        )
    names, codes = np.unique(values, return_inverse=True)
    if len(names) < 2:
        raise ValueError(
            f"TrainOnOneGroup needs at least 2 {'graphs' if groups is None else 'groups'}; got "
            f"{len(names)}. To split the nodes of one graph, use node_split."
        )
    return codes


def _one_graph(graph: Any) -> Graph:
    """Read an argument that is a single sample, in any of the forms that a sample may take."""
    listed = isinstance(graph, (list, tuple, np.ndarray)) and isinstance(
        next(iter(graph), 0), Graph
    )
    if listed or not (isinstance(graph, Graph) or np.iterable(graph)):
        raise TypeError(f"graph must be one Graph, such as X[0]; got a {type(graph).__name__}.")
    return as_graphs([graph])[0]


def _labelled_among(nodes: Any, known: np.ndarray, place: str) -> np.ndarray:
    """Check one side of a fold, given as node numbers or as a mask, and keep its labelled nodes."""
    nodes = np.asarray(nodes)
    if nodes.dtype == bool and nodes.shape == known.shape:
        nodes = np.flatnonzero(nodes)
    if nodes.size and (
        nodes.ndim != 1
        or nodes.dtype.kind not in "iu"
        or nodes.min() < 0
        or nodes.max() >= len(known)
    ):
        raise ValueError(
            f"{place} must be node numbers from 0 to {len(known) - 1}, or a mask over all nodes."
        )
    nodes = np.unique(nodes).astype(np.intp)
    if not known[nodes].any():
        raise ValueError(f"{place} include no labelled node; each side of a fold needs one.")
    return nodes[known[nodes]]


def _node_folds(
    y: Any, cv: Any, *, groups: Any = None, random_state: Seed = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's training and test nodes, all labelled, given one graph's labels y."""
    values, known = read_labels(y, "y")
    labelled = np.flatnonzero(known)
    if cv is None or isinstance(cv, numbers.Number):
        n_folds = check_integer("cv", 5 if cv is None else cv, least=2)
        if n_folds > len(labelled):
            raise ValueError(
                f"cv asks for {n_folds} folds, but only {len(labelled)} nodes are labelled."
            )
        # Stratified folds would let a test label decide what is trained on.
        cv = KFold(n_folds, shuffle=True, random_state=random_state)
    if isinstance(cv, PredefinedSplit):
        folds = cv.split()
    elif hasattr(cv, "get_n_splits"):
        if groups is not None and np.shape(groups) != known.shape:
            raise ValueError(f"groups must name a group for each of the {len(known)} nodes.")
        groups = None if groups is None else np.asarray(groups)[labelled]
        splits = cv.split(labelled[:, None], values, groups)
        folds = ((labelled[train], labelled[test]) for train, test in splits)
    elif np.iterable(cv) and not isinstance(cv, str):
        folds = cv
    else:
        raise TypeError(f"cv must be an integer, a splitter or (train, test) pairs; got {cv!r}.")
    fold = -1
    for fold, (train, test) in enumerate(folds):
        train = _labelled_among(train, known, f"The training nodes of fold {fold}")
        test = _labelled_among(test, known, f"The test nodes of fold {fold}")
        if len(both := np.intersect1d(train, test)):
            raise ValueError(
                f"Fold {fold} both trains and tests on node {both[0]}; keep the two sides apart."
            )
        yield train, test
    if fold < 0:
        raise ValueError("cv gives no folds. If it is a generator, it may be used up: pass a list.")


def node_split(
    graph: Any,
    y: Any,
    cv: Any,
    *,
    observe: bool = True,
    groups: Any = None,
    random_state: Seed = 0,
) -> tuple[list[Graph], np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Prepare one network for cross-validation over its nodes.

    Each fold becomes two graphs that share the network's features and edges. The first is
    labelled on the training nodes alone, and the second on the test nodes alone. So no test label
    can reach a fit or a prediction.

    Pass ``refit=False`` to a search over the result, and fit the best setting on ``[graph], [y]``:
    a fit on all the copies would count each node many times.
    :class:`~skstruct.StableM3NClassifierCV` does both steps.

    Parameters
    ----------
    graph : Graph
        The network. Its own ``observed`` field is dropped, since it may hold test labels.
    y : array-like of shape (n_nodes,)
        Its labels. Unlabelled nodes stay in the graph, but are on neither side of a fold.
    cv : int, splitter or iterable of (train, test)
        An integer means that many shuffled folds, not stratified. A splitter divides the labelled
        nodes. Explicit pairs, and a :class:`~sklearn.model_selection.PredefinedSplit`, use the
        graph's own node numbers.
    observe : bool, default=True
        Whether the training labels are known when the test nodes are predicted. That suits
        filling in this network; False suits a model that is meant for other networks.
    groups : array-like of shape (n_nodes,), default=None
        The group of each node, for a splitter that needs them.
    random_state : int, RandomState instance or None, default=0
        Shuffles the folds of an integer ``cv``.

    Returns
    -------
    X : list of Graph
        Two graphs for each fold.
    y : ndarray of object
        Their labels, with None for the hidden ones.
    cv : list of (train, test)
        Positions in X, to pass as ``cv``.

    Examples
    --------
    >>> graph = Graph.chain(np.eye(4))
    >>> X, y, cv = node_split(graph, ["a", "a", "b", "b"], [([0, 3], [1, 2])])
    >>> y[1].tolist(), X[1].observed.tolist()
    ([None, 'a', 'b', None], ['a', None, None, 'b'])
    """
    check_flag("observe", observe)
    graph = _one_graph(graph).replace(observed=None)
    if isinstance(y, (list, tuple, np.ndarray)) and len(y) == 1 and np.ndim(y[0]) == 1:
        raise ValueError("y is a list of one label array, but node_split takes the array: y[0].")
    values, known = flatten_labels([y], [graph.n_nodes])
    labels = np.full(graph.n_nodes, None)
    labels[known] = values

    def only(nodes: np.ndarray) -> np.ndarray:
        shown = np.full(graph.n_nodes, None)
        shown[nodes] = labels[nodes]
        return shown

    graphs, targets = [], []
    for train, test in _node_folds(labels, cv, groups=groups, random_state=random_state):
        graphs += [graph, graph.replace(observed=only(train) if observe else None)]
        targets += [only(train), only(test)]
    splits = [(np.array([index]), np.array([index + 1])) for index in range(0, len(graphs), 2)]
    return graphs, object_array(targets), splits


def cross_val_predict(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    method: str = "predict",
    groups: Any = None,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> np.ndarray:
    """Give each node the output of a model that never saw its label.

    scikit-learn's function of this name can only call ``predict`` on graphs. A plain table is
    passed on to it.

    Parameters
    ----------
    estimator : estimator
        A classifier of graphs, or a pipeline or a search that ends in one.
    X, y : sequence of Graph, and their labels
        Several graphs are divided among the folds whole. A list of one graph is divided by its
        nodes, as :func:`node_split` does by default. That function's own X, y and cv serve too.
    cv : int, splitter or iterable of (train, test), default=None
        By default, 5 folds. Each graph, or each labelled node, must be tested exactly once.
    method : str, default="predict"
        Such as ``"predict_proba"`` or ``"decision_function"``, whose columns follow the sorted
        classes. Over whole graphs, a method that scores labellings gets the true ones.
    groups : array-like, default=None
        The group of each graph, or of each node of the one graph, for a splitter that needs them.
    n_jobs : int, default=None
        How many folds are fitted at once.
    params : dict, default=None
        Keywords for ``fit``, such as a ``sample_weight`` for each graph.

    Returns
    -------
    ndarray of shape (n_graphs,)
        The method's output for each graph. Folds of nodes give one item, for the one network, in
        which an unlabelled node has NaN or None.

    Examples
    --------
    >>> from skstruct import CRFClassifier
    >>> from skstruct.datasets import make_digit_chains
    >>> X, y = make_digit_chains(30, random_state=0)
    >>> probabilities = cross_val_predict(CRFClassifier(), X, y, cv=3, method="predict_proba")
    >>> len(probabilities), probabilities[0].shape == (len(y[0]), 10)
    (30, True)
    """
    if is_table(X):
        options = {"method": method, "groups": groups, "n_jobs": n_jobs, "params": params}
        return sklearn.model_selection.cross_val_predict(estimator, X, y, cv=cv, **options)
    X = as_samples(X)
    flatten_labels(y, [graph.n_nodes for graph in as_graphs(X)])
    y = list(graph_parts(y))
    params = dict(params or {})
    if sklearn.get_config()["enable_metadata_routing"] and "groups" in params:
        groups = params["groups"]
        if not get_routing_for_object(estimator).consumes("fit", ["groups"]):
            del params["groups"]
    if len(X) == 1:
        X, labels, cv = node_split(X[0], y[0], cv, groups=groups)
        y = list(labels)
        groups = None
        if params.get("sample_weight") is not None:
            params["sample_weight"] = check_sample_weight(params["sample_weight"], 1).repeat(len(X))
    splitter = sklearn.model_selection.check_cv(cv)
    splits = [
        (np.asarray(train), np.asarray(test)) for train, test in splitter.split(X, None, groups)
    ]
    if (is_tested := tested_nodes(X, y, splits)) is not None:
        folds = run_folds(estimator, X, y, splits, method, n_jobs=n_jobs, params=params)
        return join_nodes(folds, is_tested, method)
    tested = np.concatenate([test for _, test in splits])
    require_one_test(np.bincount(tested, minlength=len(X)), "X[{}]")
    return join_graphs(run_folds(estimator, X, y, splits, method, n_jobs=n_jobs, params=params))
