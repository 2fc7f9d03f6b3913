"""Apply any scikit-learn transformer to the nodes or the edges of graphs."""

from __future__ import annotations

from copy import copy
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skstruct._data import frames
from skstruct._data.batch import check_edges
from skstruct._data.features import EDGES, NODES, Field, column_names
from skstruct._data.labels import Labels, flatten_labels
from skstruct._data.metadata import Metadata, router
from skstruct._data.rows import count_rows, stack_rows, take_rows
from skstruct._data.samples import as_graphs, is_table, starts_of
from skstruct._utils.signals import forgiving
from skstruct.graph import Graph
from skstruct.preprocessing._common import deal_out, public_transformer, stack_field


def _emptied(rows: Any) -> Any:
    """The form of some output, for input without rows, which transformers refuse.

    skops stores neither frames nor sparse arrays.
    """
    if frames.is_frame(rows):
        return {"columns": frames.names(rows), "library": frames.library(rows)}
    empty = [] if frames.is_series(rows) else take_rows(rows, np.arange(0))
    return sp.csr_matrix(empty) if sp.issparse(empty) else empty


class _GraphTransformer(
    TransformerMixin,
    MetaEstimatorMixin,
    BaseEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]  # graphs do not go in a DataFrame
):
    """Stack one field of all graphs, transform it in a single call, and deal it out again."""

    _field: Field

    def __init__(self, transformer: BaseEstimator) -> None:
        self.transformer = transformer

    def _labels(self, graphs: list[Graph], y: Any) -> Labels:
        return flatten_labels(y, [graph.n_nodes for graph in graphs])

    def _scatter(self, graphs: list[Graph], rows: Any, starts: np.ndarray) -> list[Graph]:
        if (count := count_rows(rows, "The transformer's output")) != starts[-1]:
            raise ValueError(
                f"{self.transformer!r} returned {count} rows for {starts[-1]} {self._field.item}s. "
                "To apply a vectorizer to a column of a DataFrame, use a ColumnTransformer."
            )
        return deal_out(graphs, self._field, rows, starts)

    def _call_afresh(self, method: str, rows: Any, labels: Any, metadata: Metadata) -> Any:
        if not hasattr(self.transformer, "transform"):
            raise TypeError(f"transformer must have a transform method; got {self.transformer!r}.")
        fresh = clone(self.transformer)
        if hasattr(fresh, method):
            result = getattr(fresh, method)(rows, labels, **metadata.of(method))
        else:
            fresh.fit(rows, labels, **metadata.of("fit"))
            result = fresh.transform(rows, **metadata.of("transform"))
        self.transformer_ = fresh
        return result

    def _fit_rows(self, method: str, rows: Any, labels: Labels | None, metadata: Metadata) -> Any:
        if labels is None or labels.known.all():
            return self._call_afresh(
                method, rows, None if labels is None else labels.values, metadata
            )
        # Tags do not tell whether labels are needed: SelectKBest and Pipeline both deny it. So try
        # without. A fault that has another cause comes up again below.
        inner = self.transformer
        if not (isinstance(inner, BaseEstimator) and get_tags(inner).target_tags.required):
            with forgiving():
                return self._call_afresh(method, rows, None, metadata)
        if not labels.known.any():
            raise ValueError(f"{inner!r} needs labels, but no {self._field.item} is labelled.")
        known, unknown = np.flatnonzero(labels.known), np.flatnonzero(~labels.known)
        result = self._call_afresh(
            method, take_rows(rows, known), labels.values, metadata.take(known)
        )
        if method == "fit":
            return result
        # Labelled rows keep what fit_transform gave them, which TargetEncoder cross-fits.
        rest = self.transformer_.transform(
            take_rows(rows, unknown), **metadata.take(unknown).of("transform")
        )
        return take_rows(stack_rows([result, rest]), np.argsort(np.r_[known, unknown]))

    def _fit(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
        self._no_rows, metadata = np.empty((0, 0)), Metadata.routed(self, method, params)
        if is_table(X):
            return self._call_afresh(method, X, y, metadata)
        graphs = as_graphs(X)
        rows, starts = stack_field(graphs, self._field)
        if not starts[-1]:
            raise ValueError(f"X has no {self._field.item}s to fit {type(self).__name__} on.")
        labels, metadata = None if y is None else self._labels(graphs, y), metadata.spread(starts)
        result = self._fit_rows(method, rows, labels, metadata)
        if method == "fit_transform":
            self._no_rows = _emptied(result)
            return self._scatter(graphs, result, starts)
        # A transform that needs metadata of its own cannot be tried here.
        with forgiving():
            self._no_rows = _emptied(self.transformer_.transform(take_rows(rows, np.arange(1))))
        return None

    def fit(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit a clone of the transformer on the graphs X, with labels y if any, and return self."""
        self._fit("fit", X, y, params)
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return a list of new graphs, by the transformer's own ``fit_transform``."""
        return self._fit("fit_transform", X, y, params)

    def transform(self, X: Any, **params: Any) -> Any:
        """Return a list of new graphs, which share their other fields with those of X."""
        check_is_fitted(self)
        metadata = Metadata.routed(self, "transform", params)
        if is_table(X):
            return self.transformer_.transform(X, **metadata.of("transform"))
        graphs = as_graphs(X)
        rows, starts = stack_field(graphs, self._field)
        if starts[-1]:
            rows = self.transformer_.transform(rows, **metadata.spread(starts).of("transform"))
        else:
            rows = self._no_rows
            rows = frames.make_frame([], **rows) if isinstance(rows, dict) else rows
        return self._scatter(graphs, rows, starts)

    def get_metadata_routing(self) -> Any:
        """Return a router that passes on the metadata that the transformer has asked for."""
        return router(type(self).__name__, self.transformer)

    def set_output(self, *, transform: str | None = None) -> Any:
        """Choose the container of the features inside each graph, and return self."""
        if transform is not None:
            for transformer in (self.transformer, getattr(self, "transformer_", self.transformer)):
                transformer.set_output(transform=transform)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.transformer, BaseEstimator):
            inner = get_tags(self.transformer)
            tags.input_tags, tags.target_tags = copy(inner.input_tags), inner.target_tags
        return tags


@public_transformer
class NodeTransformer(_GraphTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a transformer to the node features of graphs.

    The transformer sees the nodes of all graphs as the rows of one table, or as one list of
    strings or dicts. A list of dicts or strings in place of a graph is a chain. A plain table in
    place of the graphs goes to the transformer as it is.

    If some nodes are unlabelled, a transformer that can be fitted without labels is fitted on all
    nodes, and any other on the labelled ones. A pipeline counts as one transformer: wrap its
    steps one by one to have each decide for itself.

    Keywords of ``fit`` and ``transform`` go to the transformer; under metadata routing, those that
    it has asked for. A sequence with an entry for each graph, such as ``sample_weight``, reaches it
    with an entry for each node.

    Parameters
    ----------
    transformer : transformer
        It must return one row for each node.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> pages = [Graph(["exam dates", "my thesis", "exam results"], [(0, 2)])]
    >>> words = NodeTransformer(CountVectorizer())
    >>> words.fit_transform(pages)[0].features.shape
    (3, 5)
    >>> words.get_feature_names_out().tolist()
    ['dates', 'exam', 'my', 'results', 'thesis']
    """

    _field = NODES

    @property
    def n_features_in_(self) -> int:
        """The number of node features that the transformer saw, if it counts them."""
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the node features that the transformer saw, if they had names."""
        return self.transformer_.feature_names_in_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the transformed node features."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)


@public_transformer
class EdgeTransformer(_GraphTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a transformer to the edge features of graphs.

    It treats edges as :class:`NodeTransformer` treats nodes. An edge's label is the pair of
    labels at its ends, as the string ``"source->target"``, because that pair is what edge features
    help to predict. Self-loops and edges with an unlabelled end are unlabelled. A plain table has
    no edges and is returned unchanged.

    Parameters
    ----------
    transformer : transformer
        It must return one row for each edge.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone. Its ``get_feature_names_out`` names the model's pairwise tables.

    Examples
    --------
    >>> from sklearn.feature_extraction import DictVectorizer
    >>> graph = Graph(np.eye(3), [(0, 1), (1, 2)], [{"kind": "cites"}, {"kind": "replies"}])
    >>> kinds = EdgeTransformer(DictVectorizer()).fit([graph])
    >>> kinds.transformer_.get_feature_names_out().tolist()
    ['kind=cites', 'kind=replies']
    """

    _field = EDGES

    def _labels(self, graphs: list[Graph], y: Any) -> Labels:
        nodes = super()._labels(graphs, y)
        classes, codes = np.unique(nodes.values, return_inverse=True)
        starts = starts_of([graph.n_nodes for graph in graphs])
        parts = [check_edges(g.edges, g.n_nodes, f"X[{i}].edges") for i, g in enumerate(graphs)]
        edges = np.concatenate([part + start for part, start in zip(parts, starts)])
        known = nodes.known[edges].all(axis=1) & (edges[:, 0] != edges[:, 1])
        ends = codes[starts_of(nodes.known)[edges[known]]]
        pairs, index = np.unique(ends[:, 0] * len(classes) + ends[:, 1], return_inverse=True)
        names = [f"{classes[a]}->{classes[b]}" for a, b in zip(*np.divmod(pairs, len(classes)))]
        return Labels(np.array(names, dtype=str)[index], known)

    def _fit(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
        if is_table(X):
            self.transformer_ = clone(self.transformer)
            result, nodes = X, cast(Any, X if np.iterable(X) else np.asarray(X))
        else:
            result = super()._fit(method, X, y, params)
            nodes = next(graph.features for graph in as_graphs(X) if graph.n_nodes)
        shape = nodes.shape if hasattr(nodes, "shape") else np.array(nodes[:1], object).shape
        self._node_names = column_names([nodes], NODES)
        self._node_width = shape[1] if len(shape) > 1 else 1
        return result

    def transform(self, X: Any, **params: Any) -> Any:
        """Return a list of new graphs, which share their other fields with those of X."""
        check_is_fitted(self)
        return X if is_table(X) else super().transform(X, **params)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the *node* features, unchanged, so that a pipeline passes them on."""
        check_is_fitted(self)
        names = self._node_names if input_features is None else input_features
        return np.array(
            [f"x{i}" for i in range(self._node_width)] if names is None else names, object
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True  # a table passes through, whatever the transformer takes
        return tags
