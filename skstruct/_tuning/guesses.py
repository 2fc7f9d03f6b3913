"""Guess the labels of a network from a few, by features that are averaged along its links.

The averages are never formed, since hubs would make them dense: the scores are averaged instead.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import StandardScaler

from skstruct._data.batch import Batch
from skstruct._data.neighbours import adjacency, count_neighbours
from skstruct._utils.types import Matrix

_C_FEW, _C_MANY = 20.0, 3.0  # for rows of unit length, by whether there are enough labels
_ENOUGH = 70  # labels a class; with fewer, the surest guesses make up the number
_PROBES, _PROBES_AT_ONCE = 64, 8
_SPREAD, _SPREAD_STEPS = 0.8, 10


def _of_like_scale(features: Matrix) -> Matrix:
    """Standardise measurements. Leave words and indicators alone, but for any huge column."""
    n_rows, n_columns = features.shape
    if not n_columns:
        return np.empty((n_rows, 0))
    if (features != 0).sum() > 0.5 * n_rows * n_columns:
        dense = features if isinstance(features, np.ndarray) else features.toarray()
        scaler = StandardScaler().set_output(transform="default")
        scaled = scaler.fit_transform(dense) / np.sqrt(n_columns)
        return np.column_stack([scaled, np.full(n_rows, 0.3)])
    features = sp.csr_array(features)
    largest = abs(features).max(axis=0).toarray().ravel()
    cap = 3 * np.median(largest[largest > 0]) if largest.any() else 1.0
    return sp.csr_array(features @ sp.diags(1 / np.maximum(largest, cap)))


class Guesser:
    """Logistic regression on each node's surroundings two and three hops away."""

    def __init__(self, batch: Batch, classes: np.ndarray) -> None:
        self.allowed, n_labels = batch.allowed(classes), len(classes)
        self.offsets = batch.offset_table(classes)
        links = adjacency(batch.edges, batch.n_nodes)
        share = sp.diags((count_neighbours(links) + 1.0) ** -0.5)
        self.step = sp.csr_array(share @ (links + sp.identity(batch.n_nodes)) @ share)
        self.features, self.n_labels = _of_like_scale(batch.features), n_labels
        self.lengths = self._lengths()

    def _averaged(self, values: np.ndarray) -> np.ndarray:
        return self.step @ (self.step @ (values + self.step @ values))

    def _lengths(self) -> np.ndarray:
        """Of the averaged rows; with many columns, estimated by a fixed random projection."""
        (n_rows, width), rng = self.features.shape, np.random.default_rng(0)
        squares = np.zeros(n_rows)
        for first in range(0, min(width, _PROBES), _PROBES_AT_ONCE):
            probes = np.eye(width, _PROBES_AT_ONCE, -first)
            if width > _PROBES:
                probes = rng.normal(0, _PROBES**-0.5, probes.shape)
            squares += np.square(self._averaged(self.features @ probes)).sum(axis=1)
        return np.sqrt(np.where(squares > 0, squares, 1.0))[:, None]

    def _scores(self, weights: np.ndarray) -> np.ndarray:
        scores = self._averaged(self.features @ weights.reshape(-1, self.n_labels)) / self.lengths
        if self.offsets is not None:
            scores += self.offsets
        return scores if self.allowed is None else np.where(self.allowed, scores, -1e100)

    def _regress(self, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Every node's probabilities, from the labels of those whose weight is not 0."""
        nodes = np.flatnonzero(weight)
        target, scale = np.eye(self.n_labels)[labels[nodes]], weight[nodes, None]

        def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self._scores(w)[nodes], axis=1)
            errors = np.zeros((len(weight), self.n_labels))
            errors[nodes] = scale * (np.exp(logs) - target) / self.lengths[nodes]
            gradient = w + (self.features.T @ self._averaged(errors)).ravel()
            return w @ w / 2 - np.sum(scale * target * logs), gradient

        start = np.zeros(self.features.shape[1] * self.n_labels)
        if not len(start):
            return softmax(self._scores(start), axis=1)
        options = {"maxiter": 100, "ftol": 1e-3}
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return softmax(self._scores(found.x), axis=1)

    def _spread(self, chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Put in the known labels, and smooth along the links."""
        chances[labels >= 0] = np.eye(self.n_labels)[labels[labels >= 0]]
        smooth = chances
        for _ in range(_SPREAD_STEPS):
            smooth = _SPREAD * (self.step @ smooth) + (1 - _SPREAD) * chances
        if self.allowed is not None:
            smooth = (smooth + 1e-300) * self.allowed
        return smooth / smooth.sum(axis=1, keepdims=True)

    def complete(self, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Replace each −1 by a guess. ``weight`` says how much each known label counts."""
        known = labels >= 0
        if known.all():
            return labels
        lacking = _ENOUGH * self.n_labels / known.sum() - 1
        weight = known * weight / weight[known].mean() * (_C_FEW if lacking > 0 else _C_MANY)
        chances = self._spread(self._regress(labels, weight), labels)
        guesses = np.where(known, labels, chances.argmax(axis=1))
        if lacking > 0:
            for label, mass in enumerate(np.bincount(labels[known], weight[known])):
                nodes = np.flatnonzero(guesses == label)
                sureness = chances[nodes, label] + known[nodes]
                surest = nodes[np.argsort(-sureness, kind="stable")[: (len(nodes) + 1) // 2]]
                weight[surest] += lacking * mass / max(len(surest), 1)
            guesses = self._spread(self._regress(guesses, weight), labels).argmax(axis=1)
        return np.where(known, labels, guesses).astype(np.int32)
