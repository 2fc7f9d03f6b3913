"""Many graphs as one set of flat, checked arrays."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skstruct._data.candidates import Candidates, allowed_by, flatten_candidates
from skstruct._data.cliques import Cliques, stack_cliques
from skstruct._data.features import (
    EDGES,
    NODES,
    column_names,
    stack_factor_features,
    stack_features,
)
from skstruct._data.labels import Labels, flatten_observed
from skstruct._data.offsets import Offsets, stack_offsets
from skstruct._data.samples import locate, starts_of
from skstruct._utils.types import Matrix
from skstruct.graph import Graph

MAX_ITEMS = np.iinfo(np.int32).max
_FIELDS_BUT_FEATURES = [field.name for field in dataclasses.fields(Graph)][1:]
SHORT_CHAIN = 256  # nodes; the edges and the structure of each such chain are worked out once


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """The disjoint union of some graphs. Every index in it is in range."""

    features: Matrix  # (n, d)
    node_starts: np.ndarray  # graph g has nodes node_starts[g] to node_starts[g + 1]
    edges: np.ndarray  # (m, 2) int32 in the batch's numbering, without self-loops
    edge_starts: np.ndarray
    edge_features: Matrix | None = None  # (m, p); None for the constant 1
    observed: Labels | None = None
    feature_names: np.ndarray | None = None
    edge_feature_names: np.ndarray | None = None
    first: int = 0  # the place in X of graph 0
    candidates: Candidates | None = None
    cliques: Cliques | None = None
    offsets: Offsets | None = None

    @property
    def n_graphs(self) -> int:
        return len(self.node_starts) - 1

    @property
    def n_nodes(self) -> int:
        return int(self.node_starts[-1])

    @property
    def n_tables(self) -> int:
        """How many tables of label pairs a model of this data has."""
        return 1 if self.edge_features is None else self.edge_features.shape[1]

    @property
    def n_cliques(self) -> int:
        return 0 if self.cliques is None else len(self.cliques.nodes)

    def allowed(self, classes: np.ndarray) -> np.ndarray | None:
        """(n, K): which classes the candidates leave each node; None if there are none."""
        if self.candidates is None:
            return None
        return allowed_by(self.candidates, classes, self.node_starts, self.first)

    def offset_table(self, classes: np.ndarray) -> np.ndarray | None:
        """(n, K): each node's fixed score for each class; None if there are none."""
        if self.offsets is None:
            return None
        return self.offsets.table(classes, self.node_starts, self.first)

    def first_without_offsets(self) -> int | None:
        """Return the place in X of the first graph that has nodes but no offsets, if any."""
        is_lacking = np.ones(self.n_nodes, bool)
        if self.offsets is not None:
            is_lacking = self.offsets.is_lacking()
        if not is_lacking.any():
            return None
        return self.first + locate(self.node_starts, int(is_lacking.argmax()))[0]

    @property
    def place(self) -> str:
        """The first graph that has a node, for a message."""
        return f"X[{self.first + int(np.diff(self.node_starts).astype(bool).argmax())}]"

    @property
    def clique_place(self) -> str:
        """The first graph that has a clique, for a message."""
        assert self.cliques is not None
        return f"X[{self.first + locate(self.cliques.starts, 0)[0]}]"

    def keep_edges(self, keep: np.ndarray) -> Batch:
        """Drop the edges that the mask leaves out, with their features."""
        if keep.all():
            return self
        return dataclasses.replace(
            self,
            edges=self.edges[keep],
            edge_starts=starts_of(keep)[self.edge_starts],
            edge_features=None if self.edge_features is None else self.edge_features[keep],
        )

    def without_edges(self) -> Batch:
        return self.keep_edges(np.zeros(len(self.edges), bool))

    def without_weightless_edges(self) -> Batch:
        """Drop the edges whose features are all 0."""
        if self.edge_features is None:
            return self
        return self.keep_edges(np.ravel((self.edge_features != 0).sum(axis=1)) > 0)

    def keep_nodes(self, keep: np.ndarray) -> Batch:
        """Take the subgraph on the nodes of a mask, without ``observed``."""
        if keep.all():
            return self
        batch = self.keep_edges(keep[self.edges].all(axis=1))
        number, candidates = starts_of(keep), self.candidates
        return dataclasses.replace(
            batch,
            features=self.features[keep],
            node_starts=number[self.node_starts],
            edges=number[batch.edges].astype(np.int32),
            observed=None,
            candidates=candidates and candidates._replace(which=candidates.which[keep]),
            cliques=self.cliques and self.cliques.among(keep),
            offsets=self.offsets and self.offsets.among(keep),
        )


def check_edges(edges: Any, n_nodes: int, place: str) -> np.ndarray:
    """Return one graph's edges as (m, 2) int64, or say what is wrong with them."""
    if np.ma.is_masked(edges):
        raise ValueError(f"{place} has masked entries; drop those edges.")
    try:
        edges = np.asarray(() if edges is None else edges)
        if edges.dtype.kind == "O":
            edges = edges.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{place} must be an (n_edges, 2) array of node numbers ({error}). For an adjacency "
            "matrix, use Graph.from_adjacency."
        ) from error
    if edges.shape in ((0,), (0, 2), (2, 0)):
        return np.empty((0, 2), np.int64)
    if edges.ndim != 2 or edges.shape[1] != 2:
        cure = "Give one (source, target) row for each edge."
        if edges.ndim == 2 and len(edges) == 2:
            cure = "Transpose it: pass edges.T."
        elif edges.shape == (n_nodes, n_nodes):
            cure = "For an adjacency matrix, use Graph.from_adjacency."
        raise ValueError(f"{place} has shape {edges.shape}, but must be (n_edges, 2). {cure}")
    if edges.dtype.kind not in "iuf":
        raise ValueError(
            f"{place} holds {edges.dtype.name} values, but must hold integer node numbers. For "
            "nodes with names, use Graph.from_pandas or Graph.from_networkx."
        )
    if edges.dtype.kind == "f" and (fractional := edges != np.floor(edges)).any():
        raise ValueError(
            f"{place} holds {edges[fractional][0]}, but node numbers must be integers."
        )
    if (outside := (edges < 0) | (edges >= n_nodes)).any():
        node = edges[outside][0]
        span = f" (0 to {n_nodes - 1})" if n_nodes else ""
        note = " Node numbers cannot be negative." if node < 0 else ""
        raise ValueError(
            f"{place} refers to node {node}, but the graph has {n_nodes} nodes{span}.{note}"
        )
    return edges.astype(np.int64, copy=False)


def chain_edges(node_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Link each node to the next in its graph; returns the (m, 2) edges, and their starts."""
    sizes = np.diff(node_starts)
    has_next = np.ones(node_starts[-1], bool)
    has_next[node_starts[1:][sizes > 0] - 1] = False
    sources = np.flatnonzero(has_next).astype(np.int32)
    return np.column_stack([sources, sources + 1]), starts_of(np.maximum(sizes - 1, 0))


@lru_cache(maxsize=SHORT_CHAIN + 1)
def short_chain_edges(n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges of one chain, and their starts. Batches share them, and never write."""
    return chain_edges(starts_of([n_nodes]))


def _is_short_chain(sample: Any, n_nodes: int) -> bool:
    """Whether a sample is one sentence or word, with nothing but its features."""
    if n_nodes > SHORT_CHAIN or not isinstance(sample, Graph):
        return n_nodes <= SHORT_CHAIN
    edges, *others = (getattr(sample, name) for name in _FIELDS_BUT_FEATURES)
    return (
        all(other is None for other in others)
        and type(edges) is np.ndarray
        and edges.dtype.kind == "i"
        and np.array_equal(edges, short_chain_edges(n_nodes)[0])
    )


def stack_edges(
    parts: list[Any], node_starts: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.diff(node_starts)

    def check(index: int) -> np.ndarray:
        return check_edges(parts[index], sizes[index], f"X[{first + index}].edges")

    if set(map(type, parts)) != {np.ndarray} or any(
        kind != "i" or shape != (2,) for kind, shape in {(p.dtype.kind, p.shape[1:]) for p in parts}
    ):
        parts = [check(index) for index in range(len(parts))]
    counts = np.array(list(map(len, parts)))
    edges, starts = np.concatenate(parts, dtype=np.int64), starts_of(counts)
    outside = (edges < 0) | (edges >= np.repeat(sizes, counts)[:, None])
    if outside.any():
        check(locate(starts, int(outside.argmax()) // 2)[0])
    edges += np.repeat(node_starts[:-1], counts)[:, None]
    return edges.astype(np.int32, order="C"), starts


def pack(samples: Sequence[Any], first: int = 0) -> Batch:
    """Check and flatten the samples that ``as_samples`` lists, from place ``first`` in X."""
    if not samples:
        raise ValueError("X is empty; it needs at least one graph.")
    all_chains = not any(issubclass(kind, Graph) for kind in set(map(type, samples)))
    parts = samples if all_chains else [s.features if isinstance(s, Graph) else s for s in samples]
    field = NODES._replace(first=first) if first else NODES
    features, node_starts = stack_features(parts, field)
    names = column_names(parts, field)
    if node_starts[-1] > MAX_ITEMS:
        raise ValueError(f"X has {node_starts[-1]} nodes; the limit is {MAX_ITEMS}.")
    if len(samples) == 1 and _is_short_chain(samples[0], features.shape[0]):
        edges, edge_starts = short_chain_edges(features.shape[0])
        return Batch(features, node_starts, edges, edge_starts, feature_names=names, first=first)
    if all_chains:
        return Batch(
            features, node_starts, *chain_edges(node_starts), feature_names=names, first=first
        )
    graphs = [s if isinstance(s, Graph) else Graph.chain(s) for s in samples]
    edges, edge_starts = stack_edges([graph.edges for graph in graphs], node_starts, first)
    if len(edges) > MAX_ITEMS:
        raise ValueError(f"X has {len(edges)} edges; the limit is {MAX_ITEMS}.")
    edge_parts = [graph.edge_features for graph in graphs]
    edge_field = EDGES._replace(first=first)
    batch = Batch(
        features,
        node_starts,
        edges,
        edge_starts,
        stack_factor_features(edge_parts, edge_starts, edge_field),
        flatten_observed(graphs, np.diff(node_starts), first),
        names,
        column_names(edge_parts, edge_field),
        first,
        flatten_candidates([graph.candidates for graph in graphs], np.diff(node_starts), first),
        stack_cliques(graphs, node_starts, first),
        stack_offsets([graph.offsets for graph in graphs], node_starts, first),
    )
    return batch.keep_edges(edges[:, 0] != edges[:, 1])


def pack_table(table: Matrix, first: int = 0) -> Batch:
    """Make each row of a validated table a one-node graph."""
    features, _ = stack_features([table], NODES)
    n_rows = features.shape[0]
    no_edges = np.empty((0, 2), np.int32)
    starts = np.arange(n_rows + 1, dtype=np.int64)
    return Batch(features, starts, no_edges, np.zeros_like(starts), first=first)


def check_columns(batch: Batch, model: BaseEstimator) -> Batch:
    """Hold the node features to those of a fit. A batch without nodes is given their width."""
    name, width = type(model).__name__, model.n_features_in_
    if batch.n_nodes == 0:
        return dataclasses.replace(batch, features=np.empty((0, width)))
    if batch.features.shape[1] != width:
        raise ValueError(
            f"{batch.place} has {batch.features.shape[1]} features, but {name} is expecting "
            f"{width} features as input."
        )
    check_names(batch.feature_names, getattr(model, "feature_names_in_", None), batch, name)
    return batch


def check_names(
    given: np.ndarray | None, fitted: np.ndarray | None, batch: Batch, model: str
) -> None:
    if given is None or fitted is None:
        return
    for one, other in itertools.zip_longest(given, fitted):
        if one != other:
            raise ValueError(
                f"{batch.place} has the column {one!r} where {model} was fitted with "
                f"{other!r}. Feature names must match, in the same order."
            )
