"""The sample type: a graph whose nodes are to be labelled."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from skstruct._data import conversions, grids, joining, pyg
from skstruct._utils.parameters import check_integer

__all__ = ["Graph"]


def _count_rows(rows: Any) -> int:
    return int(rows.shape[0]) if getattr(rows, "shape", ()) else len(rows)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Nodes with features, and the edges or larger cliques that link them.

    A graph holds what it is given, without copying it. The estimators check it, so that an
    error can say which graph of ``X`` is at fault.

    Parameters
    ----------
    features : array-like, sparse matrix or DataFrame of shape (n_nodes, n_features), default=None
        Ahead of a :class:`~skstruct.preprocessing.NodeTransformer`, any ``n_nodes`` items,
        such as strings or dicts. None stands for no columns, and needs ``offsets``.
    edges : array-like of int of shape (n_edges, 2), default=None
        One ``(source, target)`` row for each edge. Each row is a factor of its own, so
        ``(i, j)`` and ``(j, i)`` are two. The estimators ignore self-loops.
    edge_features : array-like or sparse matrix of shape (n_edges, n_edge_features), default=None
        Each column gets its own table of label pairs. The default is the constant 1.
    observed : array-like of shape (n_nodes,), default=None
        Labels known at prediction; ``None``, NaN, ``pd.NA`` or a masked entry marks the others.
        Known labels are clamped and inform their neighbours, and scores skip them.
    candidates : sequence of length n_nodes, default=None
        For each node None, or the labels that it may take, both in fitting and in prediction.
    cliques : array-like of int of shape (n_cliques, r), default=None
        One row of r ≥ 3 distinct nodes for each factor that scores their labels together. Their
        order matters, and r is the same in all of a model's graphs. Inference with cliques is
        exact, so the graph's width must be small.
    clique_features : array-like or sparse matrix of shape (n_cliques, n_columns), default=None
        Each column gets its own table, with an axis for each node. The default is the constant 1.
    offsets : array-like or DataFrame of shape (n_nodes, n_classes), default=None
        Fixed scores, such as another model's logits or log probabilities. They are added to the
        nodes' potentials as they are, both in fitting and in prediction. The columns are in the
        order of ``classes_``, or a frame names them. The default is 0.

    Examples
    --------
    >>> from skstruct import Graph
    >>> Graph([[0.0], [1.0], [2.0]], [(0, 1), (2, 1)])
    Graph(3 nodes, 2 edges)
    """

    features: Any = None
    edges: Any = None
    edge_features: Any = None
    observed: Any = dataclasses.field(default=None, kw_only=True)
    candidates: Any = dataclasses.field(default=None, kw_only=True)
    cliques: Any = dataclasses.field(default=None, kw_only=True)
    clique_features: Any = dataclasses.field(default=None, kw_only=True)
    offsets: Any = dataclasses.field(default=None, kw_only=True)
    # What the source of the graph called its nodes; a display matches a layout's keys to them.
    _node_ids: ClassVar[list[Any] | None] = None

    def __post_init__(self) -> None:
        if self.features is None and self.offsets is not None:
            with suppress(TypeError):  # offsets that have no rows are reported with their place
                object.__setattr__(self, "features", np.empty((_count_rows(self.offsets), 0)))
        # Ragged edges stay as given, to be reported with their place in X.
        with suppress(ValueError):
            edges = np.asanyarray(() if self.edges is None else self.edges)
            if edges.shape in ((0,), (0, 2), (2, 0)):
                edges = np.empty((0, 2), dtype=np.intp)
            object.__setattr__(self, "edges", edges)

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return _count_rows(self.features)

    @property
    def n_edges(self) -> int:
        """The number of listed edges, self-loops included."""
        return len(self.edges)

    @property
    def n_cliques(self) -> int:
        """The number of cliques."""
        return 0 if self.cliques is None else len(self.cliques)

    def replace(self, **changes: Any) -> Graph:
        """Return a copy with the given fields changed; the others are shared."""
        return dataclasses.replace(self, **changes)._with_ids(self._node_ids)

    def _with_ids(self, ids: list[Any] | None) -> Graph:
        if ids is not None:
            object.__setattr__(self, "_node_ids", ids)
        return self

    @classmethod
    def chain(
        cls,
        features: Any = None,
        *,
        order: int = 1,
        edge_features: Any = None,
        clique_features: Any = None,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Link each node to the next, as the tokens of a sentence are.

        With an ``order`` above 1 there is also a clique on each ``order + 1`` nodes in a row, so
        that a label depends on that many before it. The other arguments are those of the class.

        Examples
        --------
        >>> Graph.chain(["the", "old", "dog"]).edges.tolist()
        [[0, 1], [1, 2]]
        >>> Graph.chain(["the", "old", "dog", "ran"], order=2).cliques.tolist()
        [[0, 1, 2], [1, 2, 3]]
        """
        n_nodes = cls(features, offsets=offsets).n_nodes

        def windows(size: int) -> np.ndarray:
            return np.arange(n_nodes - size + 1)[:, None] + np.arange(size)

        return cls(
            features,
            windows(2),
            edge_features,
            observed=observed,
            candidates=candidates,
            cliques=windows(order + 1) if check_integer("order", order) > 1 else None,
            clique_features=clique_features,
            offsets=offsets,
        )

    @classmethod
    def grid(
        cls,
        image: Any,
        connectivity: int | None = None,
        *,
        channel_axis: int | str | None = "auto",
        edge_features: str | None = None,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Link each pixel of an image, or each voxel of a volume, to its neighbours.

        Pixels are numbered row by row, so ``labels.ravel()`` lists their labels and
        ``prediction.reshape(labels.shape)`` is an image again.

        Parameters
        ----------
        image : array-like with any number of axes
            A pixel's channels are its features.
        connectivity : int, default=None
            The number of neighbours of an inner pixel: 4 or 8 in an image, and 6, 18 or 26 in a
            volume. The default is the least, which links along the axes alone. With 4, edges run
            right and down; with 8, also down-right and down-left.
        channel_axis : int, None or "auto", default="auto"
            The axis of the channels, or None if there is none, as in scikit-image. ``"auto"``
            takes (height, width) or (height, width, n_channels). It warns of more than 4
            channels, because such an array may be a volume.
        edge_features : {"direction", "contrast"}, default=None
            ``"direction"`` is one-hot, in the order above, so each direction gets its own table.
            ``"contrast"`` is the constant 1 and ``exp(-d / (2 * mean(d)))``, where ``d`` is the
            squared distance between the two pixels and the mean is over this image's edges.
        observed : array-like, default=None
            Labels known at prediction, in the shape of the image without its channels, or flat.
        candidates : sequence of length n_pixels, default=None
            For each pixel, row by row, None or the labels that it may take.
        offsets : array-like, default=None
            Fixed scores: the shape of the image without its channels, and then an axis for the
            classes; or a row for each pixel. To use the image for its contrast alone, call
            ``.replace(features=None)`` on the result.

        Examples
        --------
        >>> Graph.grid([[0.1, 0.9], [0.2, 0.8]]).edges.tolist()
        [[0, 1], [2, 3], [0, 2], [1, 3]]
        >>> Graph.grid(np.zeros((2, 2, 2)), channel_axis=None)
        Graph(8 nodes, 12 edges)
        """
        fields = grids.grid_fields(
            image, connectivity, channel_axis, edge_features, observed, offsets
        )
        return cls(**fields, candidates=candidates)

    @classmethod
    def from_adjacency(
        cls,
        features: Any,
        matrix: Any,
        *,
        directed: bool | None = None,
        weighted: bool = False,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Make an edge from ``i`` to ``j`` wherever ``matrix[i, j]`` is not zero.

        Parameters
        ----------
        features : array-like, sparse matrix or DataFrame of shape (n_nodes, n_features)
            The nodes' features.
        matrix : array-like or sparse matrix of shape (n_nodes, n_nodes)
            Zeros are not edges, even where a sparse matrix stores them.
        directed : bool, default=None
            True gives an edge for each entry. False gives one for each linked pair, from the
            lower number to the higher, weighted by the mean of the pair's non-zero entries.
            The default is False for a symmetric matrix and True for any other.
        weighted : bool, default=False
            Keep the entries as the one edge feature.
        observed : array-like of shape (n_nodes,), default=None
            Labels known at prediction.
        candidates : sequence of length n_nodes, default=None
            For each node None, or the labels that it may take.
        offsets : array-like or DataFrame of shape (n_nodes, n_classes), default=None
            Fixed scores for each node and class.

        Examples
        --------
        >>> matrix = [[0, 2, 0], [2, 0, 5], [0, 5, 0]]
        >>> graph = Graph.from_adjacency([[0.0], [1.0], [2.0]], matrix, weighted=True)
        >>> graph.edges.tolist(), graph.edge_features.tolist()
        ([[0, 1], [1, 2]], [[2.0], [5.0]])
        """
        n_nodes = cls(features, offsets=offsets).n_nodes
        fields = conversions.adjacency_fields(n_nodes, matrix, directed, weighted)
        return cls(features, observed=observed, candidates=candidates, offsets=offsets, **fields)

    @classmethod
    def from_networkx(
        cls,
        g: Any,
        features: Any = None,
        edge_features: Any = None,
        *,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Convert a networkx graph, keeping the order of ``g.nodes`` and ``g.edges``.

        Parameters
        ----------
        g : networkx.Graph, DiGraph, MultiGraph or MultiDiGraph
            An undirected edge is listed once, in an arbitrary direction: fit such graphs with
            ``directed=False``. Parallel edges are all kept.
        features : str or list of str, default=None
            Node attributes. Numbers and vectors are put side by side in a matrix. Other values
            are left for a transformer: as they are for one name, and as a dict a node for a
            list of names. An empty list gives the constant 1. The default is the attribute
            ``"features"``, or the constant if the nodes have no attributes.
        edge_features : str or list of str, default=None
            Edge attributes, gathered likewise.
        observed : str, default=None
            The node attribute that holds labels known at prediction. Nodes may lack it.
        candidates : str, default=None
            The node attribute that lists the labels that a node may take. Nodes may lack it.
        offsets : array-like or DataFrame of shape (n_nodes, n_classes), default=None
            Fixed scores for each node and class, in the order of ``g.nodes``.

        Examples
        --------
        >>> import networkx as nx
        >>> g = nx.DiGraph([("home", "staff"), ("home", "news")])
        >>> nx.set_node_attributes(g, {"home": 12, "staff": 40, "news": 7}, "words")
        >>> graph = Graph.from_networkx(g, features="words")
        >>> graph.features.tolist(), graph.edges.tolist()
        ([[12.0], [40.0], [7.0]], [[0, 1], [0, 2]])
        """
        named = {"observed": observed, "candidates": candidates}
        fields = conversions.networkx_fields(g, features, edge_features, named)
        return cls(**fields, offsets=offsets)._with_ids(list(g))

    @classmethod
    def from_pyg(
        cls,
        data: Any,
        *,
        directed: bool | None = None,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Convert a ``Data`` of PyTorch Geometric, on any device.

        ``x`` gives the features, which are the constant 1 if there is none. ``edge_attr`` and then
        ``edge_weight`` give the edge features. The labels are not read: pass ``data.y`` to ``fit``.

        Parameters
        ----------
        data : torch_geometric.data.Data
            A ``Batch`` becomes one graph; convert each of ``batch.to_data_list()`` to get many.
        directed : bool, default=None
            PyTorch Geometric lists an undirected edge in both directions. False keeps one of the
            two, from the lower number to the higher: fit such graphs with ``directed=False``.
            True keeps every column of ``edge_index``. The default is False if every edge has a
            reverse with the same features, and otherwise True.
        observed : array-like of shape (n_nodes,), default=None
            Labels known at prediction.
        candidates : sequence of length n_nodes, default=None
            For each node None, or the labels that it may take.
        offsets : array-like or DataFrame of shape (n_nodes, n_classes), default=None
            Fixed scores for each node and class.

        Examples
        --------
        >>> from types import SimpleNamespace  # it stands in for Data here
        >>> data = SimpleNamespace(x=np.eye(3), edge_index=[[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> Graph.from_pyg(data).edges.tolist()
        [[0, 1], [1, 2]]
        """
        fields = pyg.pyg_fields(data, directed)
        return cls(**fields, observed=observed, candidates=candidates, offsets=offsets)

    @classmethod
    def from_pandas(
        cls,
        nodes: Any,
        edges: Any,
        *,
        node_id: Any = None,
        source: Any = "source",
        target: Any = "target",
        features: Any = None,
        edge_features: Any = None,
        observed: Any = None,
        candidates: Any = None,
        offsets: Any = None,
    ) -> Graph:
        """Join a table of nodes and a table of links, keeping the order of their rows.

        Links that name an unknown id are dropped, with one warning that counts them. Features
        stay DataFrames, so a ``ColumnTransformer`` can pick columns by name.

        Parameters
        ----------
        nodes, edges : pandas or polars DataFrame
            One row for each node, and one for each link.
        node_id : str, default=None
            The column of ``nodes`` that holds their distinct ids. The default is a column headed
            ``id``, ``ID`` or ``Id``. Without one it is the index or the row number, and there is
            a warning if another column fits the links as well.
        source, target : str, default="source", "target"
            The columns of ``edges`` that hold the ids of each link's ends.
        features : str or list of str, default=None
            Columns of ``nodes``. The default is all but ``node_id``, ``observed`` and
            ``candidates``, so take the labels out first.
        edge_features : str or list of str, default=None
            Columns of ``edges``. The default is none.
        observed : str, default=None
            The column of ``nodes`` that holds labels known at prediction.
        candidates : str, default=None
            The column of ``nodes`` that lists the labels that each may take.
        offsets : array-like or DataFrame of shape (n_nodes, n_classes), default=None
            Fixed scores for each node and class, in the order of the rows of ``nodes``.

        Examples
        --------
        >>> import pandas as pd
        >>> nodes = pd.DataFrame({"id": ["home", "staff"], "words": [12, 40]})
        >>> links = pd.DataFrame({"source": ["staff"], "target": ["home"]})
        >>> graph = Graph.from_pandas(nodes, links)
        >>> list(graph.features.columns), graph.edges.tolist()
        (['words'], [[1, 0]])
        """
        ends = {"source": source, "target": target}
        named = {"observed": observed, "candidates": candidates}
        fields, ids = joining.frame_fields(
            nodes, edges, node_id, ends, features, edge_features, named
        )
        return cls(**fields, offsets=offsets)._with_ids(ids)

    def __repr__(self) -> str:
        try:
            cliques = "" if self.cliques is None else f", {self.n_cliques} cliques"
            return f"Graph({self.n_nodes} nodes, {self.n_edges} edges{cliques})"
        except (TypeError, IndexError):
            return f"Graph(features={self.features!r}, edges={self.edges!r})"
