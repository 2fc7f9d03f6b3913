"""Say why a model labels nodes as it does."""

from __future__ import annotations

import dataclasses
import numbers
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import pack
from skstruct._data.samples import as_samples
from skstruct._estimators.base import GraphClassifier
from skstruct._estimators.latent import LatentClassifier
from skstruct._estimators.multi_label import MultiLabelClassifier
from skstruct._estimators.transductive import TransductiveClassifier
from skstruct._model.weights.linear import as_dense
from skstruct._utils.parameters import check_integer
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.graph import Graph
from skstruct.inference._decoding.scores import pulls_on, share_out
from skstruct.model_selection import _one_graph

__all__ = ["NodeExplanation", "explain_node", "top_features"]


def _layers(model: BaseEstimator) -> list[BaseEstimator]:
    """The transformers and wrappers that X goes through, and last the classifier."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        return [*steps, *_layers(model[-1])]
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    if isinstance(model, (GraphClassifier, MultiLabelClassifier)):
        return [model]
    if isinstance(model, TransductiveClassifier):
        return [model, model.estimator_]
    if isinstance(model, LatentClassifier):
        raise TypeError(
            "A LatentClassifier has weights for states, not classes. Pass its estimator_, whose "
            "classes are the places in state_classes_; observed and candidates must name those."
        )
    if hasattr(model, "best_estimator_"):
        return _layers(model.best_estimator_)
    raise TypeError(
        "model must be one of skstruct's classifiers, or a pipeline or a refitted search that ends "
        f"in one; got a {type(model).__name__}."
    )


def _feature_names(layers: list[BaseEstimator]) -> np.ndarray:
    *steps, model = layers
    names = None
    for step in steps:
        if not isinstance(step, TransductiveClassifier):
            try:
                names = step.get_feature_names_out(names)
            except AttributeError:  # a step that does not name its columns
                names = None
    names = getattr(model, "feature_names_in_", None) if names is None else names
    if names is None:
        names = [f"x{column}" for column in range(model.n_features_in_)]
    return np.array([str(name) for name in names], object)


def top_features(model: BaseEstimator, n: int = 10) -> dict[Any, list[tuple[str, float]]]:
    """List the node features that speak most for each class.

    Weights can be compared only if the features are of like scale.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, or a pipeline or a refitted search that ends in one. A pipeline
        gives the names of its transformed features.
    n : int, default=10

    Returns
    -------
    dict
        For each class, up to n ``(name, weight)`` pairs, greatest weight first. A multi-label
        model has the weights of each label's presence less those of its absence.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from skstruct import CRFClassifier
    >>> from skstruct.preprocessing import NodeTransformer
    >>> model = make_pipeline(NodeTransformer(CountVectorizer()), CRFClassifier())
    >>> model = model.fit([["exam dates", "my thesis", "exam"]], [["course", "student", "course"]])
    >>> top_features(model, 1)["course"][0][0]
    'exam'
    """
    n, layers = check_integer("n", n), _layers(model)
    last, names = layers[-1], _feature_names(layers)
    if not hasattr(last, "coef_"):
        raise ValueError(
            "This model has a kernel, and so no weight for each feature. Use kernel='linear'."
        )
    coef = as_dense(last.coef_)
    coef = coef if coef.ndim == 2 else coef[:, 1] - coef[:, 0]
    return {
        label: [(names[j], float(row[j])) for j in np.argsort(-row, kind="stable")[:n]]
        for label, row in zip(last.classes_.tolist(), coef)
    }


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NodeExplanation:
    """The parts of one node's scores: ``own + pulls.sum(axis=0)`` is ``scores``.

    Attributes
    ----------
    node : int or str
        The node's id if the graph came with ids, and otherwise its number.
    classes : ndarray of shape (n_classes,)
    scores : ndarray of shape (n_classes,)
        The node's row of ``decision_function``.
    feature_names : ndarray of shape (n_parts,)
        The node's features that are not 0, or ``"(features)"`` for all of a kernel's. Then, where
        they add anything, ``"(intercept)"``, a CRF's ``"(class weight)"``, and ``"(observed)"``
        or ``"(candidates)"`` for what keeps the labels that it may take on top.
    feature_scores : ndarray of shape (n_parts, n_classes)
    neighbors : ndarray of shape (n_neighbors,)
        Their numbers, in order. All the edges to one neighbour count together.
    neighbor_ids : list
        Their ids if the graph came with ids, and otherwise their numbers.
    neighbor_labels : ndarray of shape (n_neighbors,)
        The likeliest label of each, or the one observed.
    pulls : ndarray of shape (n_neighbors, n_classes)
        A decided neighbour's pull is the edge's weights for its label, less their mean. That of a
        doubtful one is an estimate, though together they are exact; see :doc:`/methods`.
    """

    node: Any
    classes: np.ndarray
    scores: np.ndarray
    feature_names: np.ndarray
    feature_scores: np.ndarray
    neighbors: np.ndarray
    neighbor_ids: list[Any]
    neighbor_labels: np.ndarray
    pulls: np.ndarray

    @property
    def own(self) -> np.ndarray:
        """The sum of ``feature_scores``."""
        return self.feature_scores.sum(axis=0)

    @property
    def label(self) -> Any:
        """The class of greatest score."""
        return self.classes.tolist()[self.scores.argmax()]

    def __repr__(self) -> str:
        second, first = np.argsort(-self.scores, kind="stable")[1::-1]
        own, pull = (v[first] - v[second] for v in (self.own, self.pulls.sum(axis=0)))
        return (
            f"NodeExplanation(node {self.node!r} is {self.label!r} rather than "
            f"{self.classes.tolist()[second]!r}: {own:+.2f} from itself, {pull:+.2f} from "
            f"{len(self.neighbors)} neighbour{'s' * (len(self.neighbors) != 1)})"
        )


def _number_of(node: Any, graph: Graph) -> int:
    if not isinstance(node, numbers.Integral) and node in (graph._node_ids or ()):
        return cast(list, graph._node_ids).index(node)
    if (
        isinstance(node, (int, np.integer))
        and not isinstance(node, bool)
        and 0 <= node < graph.n_nodes
    ):
        return int(node)
    raise ValueError(
        f"node must be a node's number, from 0 to {graph.n_nodes - 1}, or an id that is not an "
        f"integer; got {node!r}."
    )


def _feature_parts(
    layers: list[BaseEstimator], row: Matrix, own: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    model = layers[-1]
    if not hasattr(model, "coef_"):
        return [("(features)", own - model.intercept_)]
    values, names = sp.csr_array(row).toarray()[0], _feature_names(layers)
    used = np.flatnonzero(values)
    return list(zip(names[used], (as_dense(model.coef_[:, used]) * values[used]).T))


def explain_node(model: BaseEstimator, graph: Any, node: Any) -> NodeExplanation:
    """Split a node's scores into what its own features add and what each neighbour does.

    Parameters
    ----------
    model : estimator
        A fitted classifier, or a pipeline or a refitted search that ends in one.
    graph : Graph
        One sample, as the model's ``predict`` would take it, with any known labels ``observed``.
        A 2-d array is a chain, unless the model is a classifier that was fitted without edges.
    node : int or str
        An integer is a position among the nodes. Anything else is an id that
        :meth:`~skstruct.Graph.from_pandas` or :meth:`~skstruct.Graph.from_networkx` was given.

    Returns
    -------
    NodeExplanation
        :class:`~skstruct.plotting.ExplanationDisplay` draws it.

    Examples
    --------
    >>> from skstruct import Graph, StableM3NClassifier
    >>> X = [Graph.chain([[1], [0], [1]]), Graph.chain([[-1], [0], [-1]])]
    >>> model = StableM3NClassifier().fit(X, [["a", "a", "a"], ["b", "b", "b"]])
    >>> why = explain_node(model, X[1], 1)
    >>> why.label, why.neighbors.tolist(), why.pulls.argmax(axis=1).tolist()
    ('b', [0, 2], [1, 1])
    """
    layers, is_bare, graph = (
        _layers(model),
        not isinstance(graph, (Graph, tuple)),
        _one_graph(graph),
    )
    *steps, last = layers
    if isinstance(last, MultiLabelClassifier):
        raise TypeError("A MultiLabelClassifier has rows, not nodes; see its coef_ and pairs_.")
    if is_bare and not last.pairwise_coef_.any() and len(layers) == 1:
        graph = Graph(graph.features)  # the model was fitted on a table
    number, ids, X = _number_of(node, graph), graph._node_ids or range(graph.n_nodes), [graph]
    for step in steps:
        X = step._as_seen(X) if isinstance(step, TransductiveClassifier) else step.transform(X)
    predictor, batch = last._predictor(), pack(as_samples(X))
    job, shift = predictor.job(batch), predictor.decoder.class_shift(len(last.classes_))
    with Threads(last.n_jobs) as threads:
        scores, marginals = predictor.decoder.score_parts(job, threads)
    own, linked, final = (values[number] for values in scores)
    others, pulls = pulls_on(number, job.structure, job.theta, marginals)
    neighbors, index = np.unique(others, return_inverse=True)
    by_neighbor = np.zeros((len(neighbors), len(own)))
    np.add.at(by_neighbor, index, share_out(linked - own, pulls))
    is_observed = batch.observed is not None and batch.observed.known[number]
    rest = {
        "intercept": last.intercept_,
        "class weight": shift,
        "observed" if is_observed else "candidates": final - (linked + shift),
    }
    parts = _feature_parts(layers, batch.features[[number]], own)
    parts += [(f"({name})", values) for name, values in rest.items() if values.any()]
    return NodeExplanation(
        ids[number],
        last.classes_,
        final,
        np.array([name for name, _ in parts], object),
        np.reshape([values for _, values in parts], (-1, len(own))),
        neighbors,
        [ids[other] for other in neighbors.tolist()],
        last.classes_[(marginals[neighbors] * np.exp(shift)).argmax(axis=1)],
        by_neighbor,
    )
