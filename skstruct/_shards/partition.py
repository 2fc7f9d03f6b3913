"""Check and pack one partition, and agree with the others on what the data is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple, cast

import joblib
import numpy as np
import scipy.sparse as sp

from skstruct._data.batch import pack
from skstruct._data.dropped import Dropped, count_dropped, warn_of_bias
from skstruct._data.labelled import (
    Labelled,
    label_graphs,
    list_classes,
    require_evidence,
)
from skstruct._data.labels import check_sample_weight, flatten_labels, join_labels
from skstruct._data.odd_labels import warn_of_odd_labels
from skstruct._data.samples import as_samples, is_pair
from skstruct._data.structure import Structure
from skstruct._data.summary import CliqueSummary, DataSummary, summarize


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
    """Return the graphs, their labels and their weights."""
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


class Report(NamedTuple):
    """What the client needs to know of a partition that has nodes."""

    partition: int
    summary: DataSummary  # of the graphs that are kept, in terms of the partition's own classes
    dropped: Dropped
    n_given_edges: int
    digest: str  # tells whether the partition is the same when it is read again


def _digest(data: Labelled) -> str:
    """Hash all that a fit reads, in a form that is the same in every process."""
    batch = data.batch
    cliques, _, clique_features, _ = batch.cliques or [None] * 4
    matrices = [
        (matrix.shape, matrix.data, matrix.indices, matrix.indptr)
        if sp.issparse(matrix)
        else matrix
        for matrix in cast(list[Any], [batch.features, batch.edge_features, clique_features])
    ]
    candidates = None
    if batch.candidates is not None:  # a set lists its strings in another order in each process
        lists = [repr(labels and sorted(map(repr, labels))) for labels in batch.candidates.lists]
        distinct, number = np.unique(lists, return_inverse=True)
        candidates = distinct, number[batch.candidates.which]
    offsets = batch.offsets and (*batch.offsets[:2], repr(batch.offsets.headers))
    graphs = batch.node_starts, batch.edges, cliques
    return joblib.hash((matrices, graphs, candidates, offsets, data[1:]))


def read_partition(items: Iterable[Any], index: int) -> tuple[Labelled | None, Report | None]:
    """Keep the labelled subgraphs that have weight. Without any node, both are None."""
    with naming(index):
        X, y, weights = unzip(items)
        if not X or not (batch := pack(X)).n_nodes:
            return None, None
        values, known = flatten_labels(y, np.diff(batch.node_starts))
        weight = check_sample_weight([*weights, 1.0], len(X) + 1)[:-1]  # all may be 0 here
        data = label_graphs(batch, values, known, np.unique(values), weight)
    dropped = count_dropped(batch, data.labels)
    data = data.without_unlabelled().without_weightless()
    summary = summarize(data, Structure.of_batch(data.batch), data.class_counts())
    return data, Report(index, summary, dropped, len(batch.edges), _digest(data))


def _agreed(reports: list[Report], field: str, what: str) -> Any:
    """Return the one value of a field of the summaries, leaving aside those that have None."""
    values = {report.partition: attrgetter(field)(report.summary) for report in reports}
    given = [(index, value) for index, value in values.items() if value is not None]
    for index, value in given[1:]:
        if not np.array_equal(value, given[0][1]):
            one, other = (np.asarray(x).tolist() for x in (given[0][1], value))
            raise ValueError(
                f"The {what} must be the same throughout, but is {one} in partition "
                f"{given[0][0]} and {other} in partition {index}, from its first graph on."
            )
    return given[0][1] if given else None


def _count_classes(reports: list[Report]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (K,) classes of all partitions, and their weighted counts."""
    own = [np.empty(0)] * (reports[-1].partition + 1)
    for report in reports:
        own[report.partition] = report.summary.classes
    classes = list_classes(join_labels(own, "partition {}", 0))
    warn_of_odd_labels(classes.tolist(), "y")
    counts = np.zeros(len(classes))
    for summary in (report.summary for report in reports if len(report.summary.classes)):
        counts[np.searchsorted(classes, summary.classes)] += summary.class_counts
    if not counts.any():
        raise ValueError("The weights of the graphs give every labelled node zero weight.")
    return classes, counts


def _agreed_cliques(reports: list[Report]) -> CliqueSummary:
    """Partitions that have cliques decide, and otherwise those whose lists of them are empty."""
    counted = [report for report in reports if report.summary.cliques.n_cliques]
    reports = counted or [report for report in reports if report.summary.cliques.size][:1]
    return CliqueSummary(
        n_cliques=sum(report.summary.cliques.n_cliques for report in reports),
        size=_agreed(reports, "cliques.size", "number of nodes in a clique") or 0,
        n_features=_agreed(reports, "cliques.n_features", "number of clique features") or 0,
        feature_names=_agreed(reports, "cliques.feature_names", "list of clique features' names"),
    )


def agree(reports: list[Report]) -> DataSummary:
    """Check that the partitions have the same columns, and describe them all together."""
    if not reports:
        raise ValueError("The bag is empty; it needs at least one graph that has a node.")
    n_features = _agreed(reports, "n_features", "number of features")
    has_offsets = all(report.summary.has_offsets for report in reports)
    require_evidence(n_features, has_offsets)
    linked = [report for report in reports if report.n_given_edges]
    is_negative = np.zeros(_agreed(linked, "n_edge_features", "number of edge features") or 0, bool)
    for report in linked:
        is_negative |= report.summary.is_negative
    names = _agreed(reports, "feature_names", "list of features' names")
    edge_names = _agreed(reports, "edge_feature_names", "list of edge features' names")
    classes, counts = _count_classes(reports)
    warn_of_bias(Dropped(*map(sum, zip(*(report.dropped for report in reports)))))
    n_nodes = sum(report.summary.n_nodes for report in reports)
    return DataSummary(
        classes=classes,
        class_counts=counts,
        n_rows=n_nodes,
        n_nodes=n_nodes,
        n_edges=sum(report.summary.n_edges for report in reports),
        n_features=n_features,
        feature_names=names,
        edge_feature_names=edge_names,
        is_negative=is_negative,
        is_forest=all(report.summary.is_forest for report in reports),
        cliques=_agreed_cliques(reports),
        has_offsets=has_offsets,
    )
