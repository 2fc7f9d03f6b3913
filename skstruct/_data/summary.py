"""What is known of some training data without holding it."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from skstruct._data.labelled import Labelled
from skstruct._data.structure import Structure


class CliqueSummary(NamedTuple):
    """What is known of the cliques. The defaults stand for none."""

    n_cliques: int = 0
    size: int = 0  # the nodes of each; 0 if the graphs say nothing of cliques
    n_features: int = 0  # 0 if they have only the constant 1
    feature_names: np.ndarray | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class DataSummary:
    """Weights and solvers are chosen from this alone. None of it grows with the graphs."""

    classes: np.ndarray  # (K,)
    class_counts: np.ndarray  # (K,): the nodes of each class, under their graphs' weights
    n_rows: int  # of features; the nodes of a multi-label model share theirs
    n_nodes: int
    n_edges: int
    n_features: int
    feature_names: np.ndarray | None
    edge_feature_names: np.ndarray | None
    is_negative: np.ndarray  # (n_edge_features,): whether each is below 0 on some edge
    is_forest: bool  # but for the components that go with cliques
    cliques: CliqueSummary
    has_offsets: bool  # whether every graph has

    @property
    def n_edge_features(self) -> int:
        """This is 0 if the edges have only the constant 1."""
        return len(self.is_negative)


def summarize(data: Labelled, structure: Structure, class_counts: np.ndarray) -> DataSummary:
    batch = data.batch
    is_negative = np.zeros(0, bool)
    if batch.edge_features is not None:
        is_negative = np.ravel((batch.edge_features < 0).sum(axis=0) > 0)
    cliques = CliqueSummary()
    if batch.cliques is not None:
        nodes, _, features, names = batch.cliques
        n_features = 0 if features is None else features.shape[1]
        cliques = CliqueSummary(len(nodes), nodes.shape[1], n_features, names)
    return DataSummary(
        classes=data.classes,
        class_counts=class_counts,
        n_rows=batch.n_nodes,
        n_nodes=structure.n_nodes,
        n_edges=structure.n_edges,
        n_features=batch.features.shape[1],
        feature_names=batch.feature_names,
        edge_feature_names=batch.edge_feature_names,
        is_negative=is_negative,
        is_forest=structure.is_forest,
        cliques=cliques,
        has_offsets=batch.first_without_offsets() is None,
    )
