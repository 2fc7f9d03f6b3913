"""Check and pack one partition, and agree with the others on what the data is."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from skstruct._data.batch import Batch, pack
from skstruct._data.labelled import Labelled, label_graphs, list_classes, warn_of_few_edges
from skstruct._data.labels import (
    check_sample_weight,
    flatten_labels,
    join_labels,
    warn_of_stand_ins,
)
from skstruct._data.samples import as_samples, is_pair, offsets
from skstruct._data.structure import Structure
from skstruct._model.weights.design import column_squares, moments_work
from skstruct._model.weights.linear import as_dense


@contextmanager
def naming(index: int) -> Iterator[None]:
    """Have an error say in which partition X and y are to be found."""
    try:
        yield
    except (ValueError, TypeError, MemoryError) as error:
        kind = next(k for k in (ValueError, TypeError, MemoryError) if isinstance(error, k))
        raise kind(
            f"In partition {index}, whose graphs are X and whose labels are y: {error}"
        ) from error


def unzip(items: Iterable[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """The graphs, their labels and their weights."""
    rows = list(items)
    for index, item in enumerate(rows):
        if not is_pair(item):
            raise TypeError(
                f"Item {index}, a {type(item).__name__}, is not (graph, labels) or (graph, labels, "
                "weight), with an array of labels."
                + " If it lists those, flatten the bag."
                * isinstance(item, list)
            )
    weights = [item[2] if len(item) > 2 else 1.0 for item in rows]
    return as_samples([item[0] for item in rows]), [item[1] for item in rows], weights


class Sizes(NamedTuple):
    n_nodes: int  # this and the next three are of what is kept
    n_edges: int
    n_entries: int  # of the features
    moments_work: float
    n_labelled_edges: int
    n_given_edges: int


class Summary(NamedTuple):
    """What the client needs to know of a partition that has nodes. None of it grows with them."""

    partition: int
    classes: np.ndarray
    counts: np.ndarray  # of each class, weighted
    squares: np.ndarray  # of each feature, summed
    names: tuple[np.ndarray | None, np.ndarray | None]  # of the node and the edge features
    least_edge: np.ndarray | None  # each edge feature's least value; empty without edge features
    sizes: Sizes
    is_forest: bool


def read_partition(items: Iterable[Any], index: int) -> tuple[Labelled | None, Summary | None]:
    """Keep the labelled subgraphs that have weight, in terms of this partition's own classes."""
    with naming(index):
        X, y, weights = unzip(items)
        if not X or not (batch := pack(X)).n_nodes:
            return None, None
        values, known = flatten_labels(y, np.diff(batch.node_starts))
        weight = check_sample_weight([*weights, 1.0], len(X) + 1)[:-1]  # all may be 0 here
        data = label_graphs(batch, values, known, np.unique(values), weight)
    labelled = data._replace(batch=batch.keep_nodes(known), labels=data.labels[known])
    data, least = labelled.without_weightless(), None
    kept, features = data.batch, batch.edge_features
    if len(batch.edges):
        least = np.empty(0) if features is None else np.ravel(as_dense(features.min(axis=0)))
    work = kept.features.size, moments_work(kept.features)
    summary = Summary(
        index,
        data.classes,
        np.bincount(data.labels, np.repeat(weight, data.sizes), len(data.classes)),
        column_squares(kept.features, np.ones(kept.n_nodes)),
        (batch.feature_names, batch.edge_feature_names),
        least,
        Sizes(kept.n_nodes, len(kept.edges), *work, len(labelled.batch.edges), len(batch.edges)),
        Structure.of_batch(kept).is_forest,
    )
    return data if kept.n_nodes else None, summary


def _agreed(summaries: list[Summary], values: list[Any], what: str) -> Any:
    """The one value that the partitions have, leaving aside those that have None."""
    given = [(s.partition, value) for s, value in zip(summaries, values) if value is not None]
    for index, value in given[1:]:
        if not np.array_equal(value, given[0][1]):
            one, other = (np.asarray(x).tolist() for x in (given[0][1], value))
            raise ValueError(
                f"The {what} must be the same throughout, but is {one} in partition "
                f"{given[0][0]} and {other} in partition {index}, from its first graph on."
            )
    return given[0][1] if given else None


class Agreement(NamedTuple):
    """What holds for all the partitions together."""

    classes: np.ndarray
    counts: np.ndarray
    sizes: Sizes
    is_forest: bool
    sample: Batch  # one tiny graph with the columns of the data, and with a cycle if that has one

    def stand_in(self) -> Labelled:
        """Graphs of no consequence, one for each class, that give the right class weights."""
        sample, count = self.sample, len(self.classes)
        batch = dataclasses.replace(
            sample,
            features=np.tile(sample.features, (count, 1)),
            node_starts=2 * np.arange(count + 1),
            edge_starts=np.append(0, np.full(count, len(sample.edges))),
        )
        return Labelled(
            batch, self.classes, np.arange(count, dtype=np.int32).repeat(2), self.counts
        )


def agree(summaries: list[Summary]) -> Agreement:
    if not summaries:
        raise ValueError("The bag is empty; it needs at least one graph that has a node.")
    width = _agreed(summaries, [len(s.squares) for s in summaries], "number of features")
    if width == 0:
        raise ValueError("X has 0 features; give each node at least one, if only a constant.")
    least = [s.least_edge for s in summaries]
    n_tables = _agreed(
        summaries, [x if x is None else len(x) for x in least], "number of edge features"
    )
    names, edge_names = (
        _agreed(summaries, [s.names[k] for s in summaries], f"list of {kind}' names")
        for k, kind in enumerate(["features", "edge features"])
    )
    own = [np.empty(0)] * (summaries[-1].partition + 1)
    for summary in summaries:
        own[summary.partition] = summary.classes
    classes = list_classes(join_labels(own, "partition {}", 0))
    warn_of_stand_ins(classes.tolist(), "y")
    counts, sizes = (
        np.zeros(len(classes)),
        Sizes._make(map(sum, zip(*(s.sizes for s in summaries)))),
    )
    for summary in (s for s in summaries if len(s.classes)):
        counts[np.searchsorted(classes, summary.classes)] += summary.counts
    if not counts.any():
        raise ValueError("The weights of the graphs give every labelled node zero weight.")
    warn_of_few_edges(sizes.n_labelled_edges, sizes.n_given_edges)
    is_forest = all(s.is_forest for s in summaries)
    edges = np.array([(0, 1)] * (int(sizes.n_edges > 0) + (not is_forest)), np.int32).reshape(-1, 2)
    rows = np.tile(np.sqrt(sum(s.squares for s in summaries) / sizes.n_nodes), (2, 1))
    lows = np.min([x for x in least if x is not None], axis=0) if n_tables else None
    edge_features = None if lows is None else np.tile(lows, (len(edges), 1))
    sample = Batch(
        rows, offsets([2]), edges, offsets([len(edges)]), edge_features, None, names, edge_names
    )
    return Agreement(classes, counts, sizes, is_forest, sample)
