"""A network's features and links, on the scales that its training graphs had."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler

from skstruct._data.batch import Batch
from skstruct._data.neighbours import averaging, find_relations, links_by_relation
from skstruct._model.weights.linear import as_dense
from skstruct._utils.types import Matrix

_CONSTANT = 0.3  # the feature that gives measurements an intercept
_MOST_AVERAGED = 200  # columns of features and their means that a profile may have


class Scales(NamedTuple):
    """What is learned of a network before any strategy is fitted."""

    centre: np.ndarray | None  # (d,) for measurements; None for words and indicators
    factor: np.ndarray  # (d,)
    relations: np.ndarray  # as find_relations gives them
    mean_weight: np.ndarray  # (R,), of a link of each relation
    likeness: np.ndarray  # (R,): how much each relation counts as joining alike nodes, up to 1


def _column_scales(features: Matrix) -> tuple[np.ndarray | None, np.ndarray]:
    """Standardise measurements. Leave words and indicators alone, but for any huge column."""
    n_rows, n_columns = features.shape
    if not n_columns:
        return None, np.empty(0)
    if (features != 0).sum() > 0.5 * n_rows * n_columns:
        scaler = StandardScaler().fit(as_dense(features))
        return scaler.mean_, 1 / (scaler.scale_ * np.sqrt(n_columns))
    largest = abs(sp.csr_array(features)).max(axis=0).toarray().ravel()
    cap = 3 * np.median(largest[largest > 0]) if largest.any() else 1.0
    return None, 1 / np.maximum(largest, cap)


def find_scales(batch: Batch) -> Scales:
    """Measure the training graphs. Every relation starts with a likeness of 1."""
    relations = find_relations(batch)
    links = links_by_relation(batch, relations)
    mean_weight = np.array([matrix.data.mean() if matrix.nnz else 1.0 for matrix in links])
    return Scales(*_column_scales(batch.features), relations, mean_weight, np.ones(len(links)))


class Surroundings:
    """The n nodes of a batch, and their R relations. Nothing here depends on labels."""

    def __init__(self, batch: Batch, classes: np.ndarray, scales: Scales) -> None:
        self.batch = batch
        self.scales = scales
        self.n_labels = len(classes)
        self.allowed = batch.allowed(classes)
        self.offsets = batch.offset_table(classes)

    @cached_property
    def features(self) -> Matrix:
        """The features, of like scale. Measurements get a constant as their last column."""
        features, centre, factor = self.batch.features, self.scales.centre, self.scales.factor
        if not len(factor):
            return np.empty(features.shape)
        if centre is None:
            return sp.csr_array(sp.csr_array(features) @ sp.diags_array(factor))
        scaled = (as_dense(features) - centre) * factor
        return np.column_stack([scaled, np.full(len(scaled), _CONSTANT)])

    @cached_property
    def links(self) -> list[sp.csr_array]:
        """Each relation's (n, n) adjacency matrix, in which a usual link weighs 1."""
        matrices = links_by_relation(self.batch, self.scales.relations)
        return [matrix / weight for matrix, weight in zip(matrices, self.scales.mean_weight)]

    @cached_property
    def means(self) -> list[sp.csr_array]:
        """For each relation, the (n, n) matrix that averages over a node's neighbours."""
        return list(map(averaging, self.links))

    @cached_property
    def returning(self) -> list[np.ndarray]:
        """For each relation, the (n,) share of two steps of its mean that end where they began."""
        return [(mean * mean.T).sum(axis=1) for mean in self.means]

    def with_likeness(self, likeness: np.ndarray) -> Surroundings:
        """Return a copy whose relations have another (R,) likeness. It shares all else."""
        _ = self.features, self.returning
        other = copy.copy(self)
        other.scales = self.scales._replace(likeness=likeness)
        for name in ("alike_links", "step"):
            vars(other).pop(name, None)
        return other

    @cached_property
    def alike_links(self) -> sp.csr_array:
        """The (n, n) links that join alike nodes: each pair's greatest weight times likeness."""
        blend = sp.csr_array(self.links[0].shape)
        for likeness, links in zip(self.scales.likeness, self.links):
            blend = blend.maximum(likeness * links)
        return blend

    @cached_property
    def step(self) -> sp.csr_array:
        """``alike_links`` with self-loops added, normalised symmetrically by the degrees."""
        links = self.alike_links + sp.eye_array(self.batch.n_nodes)
        share = sp.diags_array(links.sum(axis=1) ** -0.5)
        return sp.csr_array(share @ links @ share)

    def profiles(self) -> np.ndarray:
        """Describe each node by a few numbers, and by their means one and two hops away.

        They are its degrees, how many of its features are not 0, and the features if they are few.
        """
        features = self.batch.features
        own = np.log1p(np.reshape((features != 0).sum(axis=1), (-1, 1)))
        if features.shape[1] * (1 + 2 * len(self.links)) <= _MOST_AVERAGED:
            own = np.column_stack([own, as_dense(features)])
        blocks = [own]
        for links, mean in zip(self.links, self.means):
            degree = np.log1p(links.sum(axis=1))
            near = mean @ np.column_stack([degree, own])
            blocks += [degree, near, mean @ near]
        return np.column_stack(blocks)
