"""The sample type: a graph whose nodes are to be labelled."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any

import numpy as np

__all__ = ["Graph"]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes with features, and the edges that link them.

    A graph holds what it is given, without copying it. The estimators check it, so that an
    error can say which graph of ``X`` is at fault.

    Parameters
    ----------
    features : array-like, sparse matrix or DataFrame of shape (n_nodes, n_features)
        Ahead of a :class:`~skstruct.preprocessing.NodeTransformer`, any ``n_nodes`` items,
        such as strings or dicts.
    edges : array-like of int of shape (n_edges, 2), default=None
        One ``(source, target)`` row for each edge. Each row is a factor of its own, so
        ``(i, j)`` and ``(j, i)`` are two. The estimators ignore self-loops.
    edge_features : array-like or sparse matrix of shape (n_edges, n_edge_features), default=None
        Each column gets its own table of label pairs. The default is the constant 1.
    observed : array-like of shape (n_nodes,), default=None
        Labels known at prediction; ``None``, NaN, ``pd.NA`` or a masked entry marks the others.
        Known labels are clamped and inform their neighbours, and scores skip them.

    Examples
    --------
    >>> from skstruct import Graph
    >>> Graph([[0.0], [1.0], [2.0]], [(0, 1), (2, 1)])
    Graph(3 nodes, 2 edges)
    """

    features: Any
    edges: Any = None
    edge_features: Any = None
    observed: Any = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        # Ragged edges stay as given, to be reported with their place in X.
        with suppress(ValueError):
            edges = np.asanyarray(() if self.edges is None else self.edges)
            if edges.shape in ((0,), (0, 2), (2, 0)):
                edges = np.empty((0, 2), dtype=np.intp)
            object.__setattr__(self, "edges", edges)

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        features = self.features
        return int(features.shape[0]) if hasattr(features, "shape") else len(features)

    @property
    def n_edges(self) -> int:
        """The number of listed edges, self-loops included."""
        return len(self.edges)

    def replace(self, **changes: Any) -> Graph:
        """Return a copy with the given fields changed; the others are shared."""
        return dataclasses.replace(self, **changes)

    @classmethod
    def chain(cls, features: Any, *, edge_features: Any = None, observed: Any = None) -> Graph:
        """Link each node to the next, as the tokens of a sentence are.

        Examples
        --------
        >>> Graph.chain(["the", "old", "dog"]).edges.tolist()
        [[0, 1], [1, 2]]
        """
        sources = np.arange(cls(features).n_nodes - 1)
        edges = np.column_stack([sources, sources + 1])
        return cls(features, edges, edge_features, observed=observed)

    def __repr__(self) -> str:
        try:
            return f"Graph({self.n_nodes} nodes, {self.n_edges} edges)"
        except (TypeError, IndexError):
            return f"Graph(features={self.features!r}, edges={self.edges!r})"
