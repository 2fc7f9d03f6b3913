"""Features of an edge's two ends, and the base of the transformers that read links."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import OneToOneFeatureMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import (
    Batch,
    check_columns,
    check_names,
    pack,
    pack_table,
    stack_edges,
)
from skstruct._data.features import EDGES, column_names, stack_factor_features
from skstruct._data.neighbours import adjacency, count_neighbours
from skstruct._data.samples import as_graphs, is_table
from skstruct._data.table import read_table
from skstruct._utils.memory import require_memory
from skstruct._utils.parameters import check_option
from skstruct._utils.types import Matrix
from skstruct.graph import Graph
from skstruct.preprocessing._common import ArrayTransformer, deal_out, public_transformer

_KINDS = ("constant", "degree", "similarity", "difference")


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if any(map(sp.issparse, blocks)):
        return sp.csr_array(sp.hstack([sp.csr_array(block) for block in blocks]))
    return np.hstack(blocks)


class LinkTransformer(ArrayTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Holds the node features to the columns of its fit."""

    n_features_in_: int

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _read(self, X: Any, reset: bool) -> tuple[list[Graph], Batch]:
        """The graphs, none for a table, and their nodes and edges."""
        self._check_parameters()
        if is_table(X):
            return [], pack_table(read_table(self, X, reset))
        graphs = as_graphs(X)
        batch = pack([Graph(graph.features, graph.edges) for graph in graphs])
        if reset:
            self.n_features_in_ = batch.features.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if batch.feature_names is not None:
                self.feature_names_in_ = batch.feature_names
        return graphs, check_columns(batch, self)

    def _names_in(self, input_features: Any) -> np.ndarray:
        check_is_fitted(self)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _edge_columns(kind: str, batch: Batch, ends: np.ndarray) -> Matrix:
    if kind == "constant":
        return np.ones((len(ends), 1))
    if kind == "degree":
        count = np.maximum(count_neighbours(adjacency(batch.edges, batch.n_nodes)), 1.0)
        return count[ends].prod(axis=1, keepdims=True) ** -0.5
    rows, (source, target) = batch.features, ends.T
    sizes = rows.shape[1] if isinstance(rows, np.ndarray) else np.diff(rows.indptr)
    job = f"Comparing the features at the ends of {len(ends):,} edges"
    total = np.broadcast_to(sizes, batch.n_nodes)[ends].sum()
    require_memory(3 * total, job, "Use fewer features, or fewer graphs at a time.")
    if kind == "difference":
        return abs(rows[source] - rows[target])
    rows = normalize(rows) if len(ends) else rows
    rows = rows if isinstance(rows, np.ndarray) else sp.csr_array(rows)
    return np.reshape((rows[source] * rows[target]).sum(axis=1), (-1, 1))


@public_transformer
class EdgeFeatures(LinkTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Give each edge features that describe its two ends.

    The model learns a table of label pairs for each column, so edges can pull more or less hard.
    The new columns follow any edge features that the graphs have, which must be numbers. A plain
    table has no edges and is returned unchanged.

    Parameters
    ----------
    kinds : str or sequence of str, default=("constant", "degree")
        ``"constant"`` is 1, as a graph without edge features has. ``"degree"`` is 1 / √(d · d′),
        for ends that have d and d′ neighbours, which quietens hubs. ``"similarity"`` is the cosine
        of the ends' features. ``"difference"`` is their absolute difference, with a column for
        each node feature, so it suits a few features of like scale.

    Attributes
    ----------
    n_features_in_ : int
        The number of node features.
    feature_names_in_ : ndarray of shape (n_features,)
        Only if the node features were DataFrames with string column names.

    Examples
    --------
    >>> from skstruct import Graph
    >>> star = Graph(np.eye(5), [(0, 1), (0, 2), (0, 3), (0, 4)])
    >>> EdgeFeatures(["constant", "degree"]).fit_transform([star])[0].edge_features[0].tolist()
    [1.0, 0.5]
    """

    def __init__(self, kinds: str | Sequence[str] = ("constant", "degree")) -> None:
        self.kinds = kinds

    def _kinds(self) -> list[str]:
        kinds = [self.kinds] if isinstance(self.kinds, str) else self.kinds
        if not isinstance(kinds, (Sequence, np.ndarray)) or len(kinds) == 0:
            raise ValueError(f"kinds must list some of {_KINDS}; got {self.kinds!r}.")
        return [check_option(f"kinds[{i}]", kind, _KINDS) for i, kind in enumerate(kinds)]

    def _check_parameters(self) -> None:
        self._kinds()

    def fit(self, X: Any, y: Any = None) -> EdgeFeatures:
        """Note the columns of the node and edge features, and return self. Labels are not used."""
        graphs, _ = self._read(X, reset=True)
        self._given_names = column_names([graph.edge_features for graph in graphs], EDGES)
        return self

    def transform(self, X: Any) -> Any:
        """Return a list of new graphs, which share their other fields with those of X."""
        check_is_fitted(self)
        graphs, batch = self._read(X, reset=False)
        if not graphs:
            return X if hasattr(X, "shape") else batch.features
        # Self-loops are listed too, and each listed edge needs a row.
        ends, starts = stack_edges([graph.edges for graph in graphs], batch.node_starts, 0)
        parts = [graph.edge_features for graph in graphs]
        check_names(column_names(parts, EDGES), self._given_names, batch, type(self).__name__)
        given = stack_factor_features(parts, starts, EDGES)
        blocks = [_edge_columns(kind, batch, ends) for kind in self._kinds()]
        rows = side_by_side(blocks if given is None else [given, *blocks])
        return deal_out(graphs, EDGES, rows, starts)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the *node* features, unchanged, so that a pipeline passes them on."""
        return self._names_in(input_features)
