"""Where a latent fit may start: a state for each node, from its own features or its neighbours."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from skstruct._data.batch import Batch
from skstruct._data.labelled import Labelled
from skstruct._data.neighbours import adjacency
from skstruct._utils.types import Matrix

_SAMPLE = 1000  # nodes of a class from which its clusters are found
_MOST_TABLES = 8  # with more edge features, neighbours are not told apart by them
_MOST_HOPS = 20


def _clusters(rows: Matrix, count: int, seed: int, n_tries: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    rng = np.random.default_rng(seed)
    sample = rows[np.sort(rng.permutation(rows.shape[0])[:_SAMPLE])]
    sizes = (sample @ rng.normal(size=rows.shape[1])).astype(np.float32)
    if (count := min(count, len(np.unique(sizes)))) <= 1:
        return np.zeros(rows.shape[0], np.int32)
    return KMeans(count, n_init=n_tries, max_iter=20, random_state=seed).fit(sample).predict(rows)


def _split(
    rows: Matrix, labels: np.ndarray, n_states: np.ndarray, seed: int, n_tries: int = 3
) -> np.ndarray:
    """Cluster each class into its states, and leave each −1."""
    first = np.cumsum(n_states) - n_states
    states = np.where(labels < 0, -1, first[labels]).astype(np.int32)
    for label in np.flatnonzero(n_states > 1):
        nodes = np.flatnonzero(labels == label)
        states[nodes] += _clusters(rows[nodes], int(n_states[label]), seed, n_tries)
    return states


def _scaled(scaler: StandardScaler | MaxAbsScaler, features: Matrix) -> Matrix:
    """Scale a matrix, whatever kind of output scikit-learn is set to give."""
    return scaler.set_output(transform="default").fit_transform(features)


def _of_like_scale(features: Matrix) -> Matrix:
    if isinstance(features, np.ndarray):
        return _scaled(StandardScaler(), features)
    scaled = sp.coo_array(_scaled(MaxAbsScaler(), features))
    return sp.csr_matrix((scaled.data, (scaled.row, scaled.col)), scaled.shape)  # 32-bit indices


def _one_hot(labels: np.ndarray, n_classes: int) -> sp.csr_matrix:
    nodes = np.flatnonzero(labels >= 0)
    return sp.csr_matrix((np.ones(len(nodes)), (nodes, labels[nodes])), (len(labels), n_classes))


def _surroundings(batch: Batch, labels: np.ndarray, n_classes: int) -> Matrix:
    """How much of each class lies along each node's edges, by their direction and feature."""
    features, known = batch.edge_features, _one_hot(labels, n_classes)
    weights = np.ones((1, len(batch.edges)))
    if features is not None and batch.n_tables <= _MOST_TABLES:
        weights = _scaled(MaxAbsScaler(), sp.csr_array(features).toarray()).T
    links = [sp.csr_matrix((row, tuple(batch.edges.T)), (len(labels),) * 2) for row in weights]
    rows = sp.hstack([side @ known for link in links for side in (link, link.T)], format="csr")
    return rows.toarray() if rows.shape[1] <= 16 else rows


def _by_vote(data: Labelled) -> np.ndarray:
    """Spread the known classes along the edges. A node that they do not reach takes the first."""
    batch, labels = data.batch, data.labels.copy()
    links, allowed = adjacency(batch.edges, batch.n_nodes), batch.allowed(data.classes)
    allowed = np.ones((batch.n_nodes, 1), bool) if allowed is None else allowed
    for _ in range(_MOST_HOPS):
        nodes = np.flatnonzero(labels < 0)
        votes = (links[nodes] @ _one_hot(labels, len(data.classes))).toarray() * allowed[nodes]
        if not votes.any():
            break
        labels[nodes] = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    return np.where(labels < 0, allowed.argmax(axis=1), labels)


def _evidence(data: Labelled) -> Matrix:
    """What tells the nodes apart: their features, or else their offsets."""
    offsets = data.batch.offset_table(data.classes)
    return data.batch.features if offsets is None or data.batch.features.shape[1] else offsets


def _needs_votes(data: Labelled) -> bool:
    """Whether a fit to the labelled nodes alone would say too little of the others."""
    batch, is_hidden = data.batch, data.labels < 0
    if not is_hidden.any():
        return False
    hidden = _evidence(data)[is_hidden]
    are_alike = not (hidden.max(0) != hidden.min(0)).sum()
    return are_alike or bool(is_hidden[batch.edges].any(axis=1).mean() > 0.9)


def first_states(data: Labelled, n_states: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """One start or two. A −1 is left for a model of the other nodes to fill in."""
    batch, are_split = data.batch, n_states.max() > 1
    rows = _evidence(data)
    yield _split(_of_like_scale(rows) if are_split else rows, data.labels, n_states, seed)
    if len(batch.edges) and ((needs_votes := _needs_votes(data)) or are_split):
        labels = _by_vote(data) if needs_votes else data.labels
        yield _split(_surroundings(batch, data.labels, len(n_states)), labels, n_states, seed, 1)
