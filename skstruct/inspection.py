"""Say why a model labels nodes as it does."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import Batch, pack, pack_table
from skstruct._data.samples import as_samples
from skstruct._data.table import read_table
from skstruct._estimators.classifier import Classifier
from skstruct._estimators.multi_label import MultiLabelClassifier
from skstruct._estimators.unwrap import unwrap
from skstruct._importance import permutation_importance
from skstruct._model.weights.blocks import Stored
from skstruct._model.weights.linear import as_dense
from skstruct._transduction.predictors import PooledParts, PooledPredictor
from skstruct._utils.parameters import check_integer
from skstruct._utils.threads import Threads
from skstruct._utils.types import Matrix
from skstruct.crfsuite import CRF
from skstruct.crfsuite._inspection import SentenceReader, as_classifier
from skstruct.graph import Graph
from skstruct.inference._decoding.scores import pulls_on, share_out
from skstruct.inference._decoding.states import ByClass
from skstruct.model_selection import _one_graph

__all__ = ["NodeExplanation", "explain_node", "permutation_importance", "top_features"]


def _unwrap(model: BaseEstimator) -> tuple[list[Any], Classifier]:
    steps, classifier = unwrap(model, "_predictor", "_free_model")
    if isinstance(classifier, CRF):
        tagger = classifier._free_model
        return [*steps, SentenceReader(tagger)], as_classifier(tagger)
    check_is_fitted(classifier)
    return steps, classifier


def _feature_names(steps: list[Any], model: Classifier) -> np.ndarray:
    names = None
    for step in steps:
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
        A fitted linear classifier or :class:`skstruct.crfsuite.CRF`, or a pipeline, a frozen
        estimator or a refitted search that ends in one. A pipeline gives the names of its
        transformed features.
    n : int, default=10

    Returns
    -------
    dict
        For each class, up to n ``(name, weight)`` pairs, greatest weight first. A multi-label
        model has the weights of each label's presence less those of its absence, and a class with
        hidden states has each feature's greatest weight among them.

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
    n = check_integer("n", n)
    steps, last = _unwrap(model)
    names = _feature_names(steps, last)
    if not hasattr(last, "coef_"):
        raise ValueError(
            "This model has a kernel, and so no weight for each feature. Use kernel='linear'."
        )
    coef = as_dense(last.coef_)
    coef = coef if coef.ndim == 2 else coef[:, 1] - coef[:, 0]
    if hasattr(last, "state_classes_"):
        coef = np.maximum.reduceat(coef, ByClass(last.state_classes_).first)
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
        they add anything, ``"(intercept)"``, ``"(offset)"``, a CRF's ``"(class weight)"``, and
        ``"(observed)"`` or ``"(candidates)"`` for what keeps the labels that it may take on top. A
        class with hidden states has the parts of its best state, and ``"(other states)"`` for what
        the rest add. A pool has ``"(surroundings)"`` for its base rates, the degrees, and what
        comes from farther than one link.
    feature_scores : ndarray of shape (n_parts, n_classes)
    neighbors : ndarray of shape (n_neighbors,)
        Their numbers, in order. All the edges to one neighbour count together, and a clique's pull
        is shared equally among its other nodes.
    neighbor_ids : list
        Their ids if the graph came with ids, and otherwise their numbers.
    neighbor_labels : ndarray of shape (n_neighbors,)
        The likeliest label of each, or the one observed.
    pulls : ndarray of shape (n_neighbors, n_classes)
        A decided neighbour's pull is the edge's weights for its label, less their mean. That of an
        undecided one is an estimate, though together they are exact; see :doc:`/methods`.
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
        if len(self.classes) == 1:
            return f"NodeExplanation(node {self.node!r} is {self.label!r}, the only class)"
        second, first = np.argsort(-self.scores, kind="stable")[1::-1]
        own, pull = (v[first] - v[second] for v in (self.own, self.pulls.sum(axis=0)))
        return (
            f"NodeExplanation(node {self.node!r} is {self.label!r} rather than "
            f"{self.classes.tolist()[second]!r}: {own:+.2f} from itself, {pull:+.2f} from "
            f"{len(self.neighbors)} neighbour{'s' * (len(self.neighbors) != 1)})"
        )


def _number_of(node: Any, ids: Sequence[Any]) -> int:
    if not isinstance(node, numbers.Integral) and not isinstance(ids, range) and node in ids:
        return ids.index(node)
    if isinstance(node, (int, np.integer)) and not isinstance(node, bool) and 0 <= node < len(ids):
        return int(node)
    raise ValueError(
        f"node must be a node's number, from 0 to {len(ids) - 1}, or an id that is not an "
        f"integer; got {node!r}."
    )


def _read_sample(steps: list[Any], model: Classifier, sample: Any) -> tuple[Batch, Sequence[Any]]:
    """Take one sample through the transformers; also return the ids of its nodes."""
    if steps and isinstance(steps[-1], SentenceReader):
        X = [sample]
        for step in steps:
            X = step.transform(X)
        return pack(X), range(X[0].n_nodes)
    if isinstance(model, MultiLabelClassifier):
        is_table = len(getattr(sample, "shape", ())) == 2 or np.ndim(sample) == 2
        X = sample if is_table else [sample]
        ids: Sequence[Any] = range(len(model.classes_))
        if isinstance(sample, Graph) or np.shape(X)[0] != 1:
            raise TypeError(
                "A MultiLabelClassifier has rows, whose nodes are labels: pass one row."
            )
    else:
        graph = _one_graph(sample)
        is_bare = not (isinstance(sample, (Graph, tuple)) or steps)
        if is_bare and not model._predictor().has_links:
            graph = Graph(graph.features)  # the model was fitted on a table
        X = [graph]
        ids = graph._node_ids or range(graph.n_nodes)
    for step in steps:
        X = step.transform(X)
    if isinstance(model, MultiLabelClassifier):
        return pack_table(read_table(model, X)), ids
    return pack(as_samples(X)), ids


def _own_parts(
    stored: Stored, names: np.ndarray, features: Matrix, node: int, own: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Split a node's (K,) unary among its features and the intercept."""
    row, weight_set = divmod(node, stored._layout[0])
    labels = slice(weight_set * len(own), (weight_set + 1) * len(own))
    intercept = stored.intercept_[labels]
    parts = [("(features)", own - intercept)]
    if hasattr(stored, "coef_"):
        values = sp.csr_array(features[[row]]).toarray()[0]
        used = np.flatnonzero(values)
        parts = list(zip(names[used], (as_dense(stored.coef_[:, used])[labels] * values[used]).T))
    return parts + [("(intercept)", intercept)] * bool(intercept.any())


def _pooled_parts(
    parts: list[tuple[str, np.ndarray]], pooled: PooledParts, unary: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Weigh the parts of the estimator's unary, and add the rest of a pool's (K,) unary."""
    weighed = [(name, pooled.estimator * values) for name, values in parts]
    if weighed and weighed[0][0] == "(features)":
        extras = pooled.feature_scores.sum(axis=0, keepdims=True)
    else:
        extras = pooled.feature_scores
    for place, extra in enumerate(extras):
        weighed[place] = weighed[place][0], weighed[place][1] + extra
    explained = sum(values for _, values in weighed) + pooled.pulls.sum(axis=0)
    return [*weighed, ("(surroundings)", unary - explained)]


def explain_node(model: BaseEstimator, graph: Any, node: Any) -> NodeExplanation:
    """Split a node's scores into what its own features add and what each neighbour does.

    Parameters
    ----------
    model : estimator
        A fitted classifier or :class:`skstruct.crfsuite.CRF`, or a pipeline, a frozen estimator or
        a refitted search that ends in one.
    graph : Graph
        One sample, as the model's ``predict`` would take it, with any known labels ``observed``.
        A 2-d array is a chain, unless the model is a classifier that was fitted without edges.
        For a multi-label model it is one row, whose nodes are the labels, of the classes 0 and 1.
        For a ``crfsuite.CRF`` it is one sentence, and only features that have weights are listed.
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
    steps, last = _unwrap(model)
    batch, ids = _read_sample(steps, last, graph)
    number = _number_of(node, ids)
    predictor = last._predictor()
    decoder, job = predictor.decoder, predictor.job(batch)
    with Threads(predictor.n_jobs) as threads:
        scores, marginals = decoder.score_parts(job, threads)
    own, linked, final = (values[number] for values in scores)

    others, pulls = pulls_on(number, job.structure, job.theta, marginals)
    neighbors, index = np.unique(others, return_inverse=True)
    by_neighbor = np.zeros((len(neighbors), len(own)))
    np.add.at(by_neighbor, index, share_out(linked - own, pulls))

    # Each class is explained by its best state, which for most models is its only one.
    by_class = ByClass(predictor.names)
    best = np.lexsort([-final, by_class.class_of_state])[by_class.first]
    total = by_class.pooled(decoder, final[None], marginals[[number]])[0]
    shift = decoder.class_shift(len(own))
    is_observed = batch.observed is not None and batch.observed.known[number]
    offsets = batch.offset_table(predictor.names)
    offset = np.zeros_like(own) if offsets is None else offsets[number]
    rest = {
        "(class weight)": shift[best],
        "(observed)" if is_observed else "(candidates)": (final - (linked + shift))[best],
        "(other states)": total - final[best],
    }
    names = _feature_names(steps, last)
    pooled = predictor.parts(batch, number) if isinstance(predictor, PooledPredictor) else None
    unary = own if pooled is None else pooled.unary
    parts = _own_parts(predictor.weights.model, names, batch.features, number, unary - offset)
    parts += [("(offset)", offset)] * bool(offset.any())
    if pooled is not None:
        parts = _pooled_parts(parts, pooled, linked)
        neighbors, by_neighbor = pooled.neighbours, pooled.pulls
    parts = [(name, values[best]) for name, values in parts]
    parts += [(name, values) for name, values in rest.items() if values.any()]
    classes = predictor.names[by_class.first]
    return NodeExplanation(
        node=ids[number],
        classes=classes,
        scores=total,
        feature_names=np.array([name for name, _ in parts], object),
        feature_scores=np.reshape([values for _, values in parts], (-1, len(classes))),
        neighbors=neighbors,
        neighbor_ids=[ids[other] for other in neighbors.tolist()],
        neighbor_labels=classes[by_class.summed(marginals[neighbors] * np.exp(shift)).argmax(1)],
        pulls=by_neighbor[:, best],
    )
