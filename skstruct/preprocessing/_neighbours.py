"""Features of a node's neighbourhood."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from skstruct._data.batch import (
    Batch,
    check_names,
    stack_edges,
)
from skstruct._data.features import EDGES, NODES, column_names, stack_factor_features
from skstruct._data.neighbours import (
    averaging,
    count_neighbours,
    count_relations,
    find_relations,
    links_by_relation,
)
from skstruct._data.samples import locate
from skstruct._utils.memory import require_memory
from skstruct._utils.parameters import check_flag, check_integer
from skstruct._utils.types import Matrix
from skstruct._utils.warn import warn
from skstruct.graph import Graph
from skstruct.preprocessing._common import deal_out, public_transformer
from skstruct.preprocessing._links import LinkTransformer, side_by_side

_MOST_SCALE = 10.0


def _spread(rows: Matrix) -> float:
    """The root of the columns' total variance, or 0 if that is only rounding."""
    if 0 in rows.shape:
        return 0.0
    scaler = StandardScaler(with_mean=False).fit(rows)
    total = scaler.var_.sum()
    return math.sqrt(total) if total > 1e-24 * np.square(scaler.mean_).sum() else 0.0


def _size_of_product(mean: sp.csr_array, rows: Matrix) -> int:
    """Bound how many numbers ``mean @ rows`` holds."""
    if isinstance(rows, np.ndarray):
        return rows.size
    return int(np.minimum((mean != 0) @ np.diff(rows.indptr).astype(np.int64), rows.shape[1]).sum())


def _with_edge_features(graphs: list[Graph], batch: Batch) -> Batch:
    """Add the graphs' edge features to a batch of their nodes and edges."""
    parts = [graph.edge_features for graph in graphs]
    if all(part is None for part in parts):
        return batch
    ends, starts = stack_edges([graph.edges for graph in graphs], batch.node_starts, 0)
    rows = stack_factor_features(parts, starts, EDGES)
    return dataclasses.replace(
        batch,
        edge_features=None if rows is None else rows[ends[:, 0] != ends[:, 1]],
        edge_feature_names=column_names(parts, EDGES),
    )


@public_transformer
class NeighborFeatures(LinkTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Put the mean of each node's neighbours' features beside its own.

    The first hop is the mean over the nodes linked to it in either direction, each counted once.
    Each further hop is that mean of the hop before. A node without neighbours stands in for them.
    Means vary less than single nodes do, and a model's penalty would hold that against them. So
    each mean is multiplied by one number, which gives it the spread that the nodes' own features
    had in ``fit``. Sparse features stay sparse.

    Each edge feature is a *relation*, with means of its own in which its values are the weights. An
    edge of weight 0 is no edge, and of several between two nodes the heaviest counts. A feature's
    negative values are another relation. Beyond 32 relations, the rarest share one.

    Parameters
    ----------
    hops : int, default=2
        The result has ``1 + hops * n_relations`` times as many columns. Graphs without edge
        features have one relation.
    weighted : bool, default=True
        False ignores the edge features.

    Attributes
    ----------
    scale_ : ndarray of shape (hops * n_relations,)
        Each mean's multiplier, from 1 to 10, hop by hop.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if the features were DataFrames with string column names.

    Examples
    --------
    >>> from skstruct import Graph
    >>> step = NeighborFeatures(hops=1)
    >>> [graph] = step.fit_transform([Graph.chain([[0.0], [1.0], [4.0]])])
    >>> (graph.features / [1, *step.scale_]).tolist()
    [[0.0, 1.0], [1.0, 2.0], [4.0, 1.0]]
    """

    scale_: np.ndarray

    def __init__(self, hops: int = 2, *, weighted: bool = True) -> None:
        self.hops = hops
        self.weighted = weighted

    def _check_parameters(self) -> None:
        check_integer("hops", self.hops, least=0)
        check_flag("weighted", self.weighted)

    def _fit_relations(self, graphs: list[Graph], batch: Batch) -> Batch:
        """Note the relations, and return the batch with the edge features that count."""
        try:
            batch = _with_edge_features(graphs, batch) if self.weighted else batch
        except (TypeError, ValueError) as error:
            warn(
                f"NeighborFeatures ignores the edge features, which are not weights: {error} To "
                "use them, put an EdgeTransformer first; to ignore them, pass weighted=False."
            )
        self._relations = find_relations(batch)
        self._edge_feature_names = batch.edge_feature_names
        return batch

    def _check_relations(self, graphs: list[Graph], batch: Batch) -> Batch:
        """Return the batch with the edge features that count, which must be those of the fit."""
        if not (len(self._relations) and len(batch.edges)):
            return batch
        batch = _with_edge_features(graphs, batch)
        name = type(self).__name__
        width = 0 if batch.edge_features is None else batch.n_tables
        if width != (fitted := len(self._relations) // 2):
            fault = (
                f"X[{locate(batch.edge_starts, 0)[0]}] has {width or 'no'} edge_features, but "
                f"{name} was fitted with {fitted} edge features."
            )
            cure = "If they are not weights or types of link, fit with weighted=False."
            if width:
                raise ValueError(f"{fault} {cure}")
            warn(f"{fault} So each edge counts in every relation, with a weight of 1. {cure}")
        check_names(batch.edge_feature_names, self._edge_feature_names, batch, name)
        return batch

    def _means(self, batch: Batch, hops: int) -> list[Matrix]:
        """Return the (n, d) means, hop by hop, and within a hop relation by relation."""
        matrices = [
            sp.csr_array(averaging(links) + sp.diags_array(1.0 * (count_neighbours(links) == 0)))
            for links in links_by_relation(batch, self._relations)
        ]
        width = self.n_features_in_
        blocks = [batch.features] * len(matrices)
        for hop in range(1, hops + 1):
            pairs = list(zip(matrices, blocks[-len(matrices) :]))
            size = sum(_size_of_product(*pair) for pair in pairs)
            job = f"Averaging {width:,} features over {hop} hops"
            cure = "Use fewer hops or features" + ", or weighted=False" * (len(matrices) > 1)
            require_memory((hop + 3) * size, job, f"{cure}.")
            blocks += [mean @ rows for mean, rows in pairs]
        return blocks[len(matrices) :]

    def _apply(self, X: Any, reset: bool) -> Any:
        graphs, batch = self._read(X, reset)
        if reset:
            means = self._means(self._fit_relations(graphs, batch), self.hops)
            wanted, spreads = _spread(batch.features), map(_spread, means)
            self.scale_ = np.clip([wanted / s if s else 1.0 for s in spreads], 1, _MOST_SCALE)
        else:
            hops = len(self.scale_) // count_relations(self._relations)
            means = self._means(self._check_relations(graphs, batch), hops)
        for block, scale in zip(means, self.scale_):
            block *= scale
        rows = side_by_side([batch.features, *means])
        return deal_out(graphs, NODES, rows, batch.node_starts) if graphs else rows

    def fit(self, X: Any, y: Any = None) -> NeighborFeatures:
        """Find each mean's multiplier, and return self. Labels are not used."""
        self._apply(X, reset=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform in one pass."""
        return self._apply(X, reset=True)

    def transform(self, X: Any) -> Any:
        """Return a list of new graphs, which share their other fields with those of X."""
        check_is_fitted(self, "scale_")
        return self._apply(X, reset=False)

    def _relation_prefixes(self) -> list[str]:
        n_relations = count_relations(self._relations)
        if n_relations == 1:
            return [""]
        prefixes = []
        for relation in range(n_relations):
            part, *others = np.flatnonzero(self._relations == relation).tolist()
            column, is_negative = divmod(part, 2)
            names = self._edge_feature_names
            name = f"z{column}" if names is None else names[column]
            prefixes.append("other__" if others else "negative_" * is_negative + f"{name}__")
        return prefixes

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the features, then those names after ``hop1__``, and so on.

        With several relations, the edge feature's name follows, as in ``hop1__friend__age`` or
        ``hop1__negative_z0__age``.
        """
        names = self._names_in(input_features)
        relations = self._relation_prefixes()
        hops = range(1, len(self.scale_) // len(relations) + 1)
        prefixes = ["", *(f"hop{hop}__{relation}" for hop in hops for relation in relations)]
        return np.array([f"{prefix}{name}" for prefix in prefixes for name in names], object)
