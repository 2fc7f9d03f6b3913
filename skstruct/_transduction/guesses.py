"""Guess the labels of a network from a few, by features that are averaged along its links.

The averages are never formed, since hubs would make them dense: the scores are averaged instead.
Labels have the shape (n,), with −1 where none is known, and probabilities (n, K).
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skstruct._transduction.surroundings import Surroundings

_C_FEW, _C_MANY = 20.0, 3.0  # for rows of unit length, by whether there are enough labels
_ENOUGH = 70  # labels a class; with fewer, the surest guesses make up the number
_PROBES, _PROBES_AT_ONCE = 64, 8
_REACH, _SPREAD_STEPS = 0.8, 10


def with_known(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a copy of the probabilities in which the known labels are certain."""
    is_label = labels[:, None] == np.arange(probabilities.shape[1])
    return np.where(labels[:, None] >= 0, is_label, probabilities)


def spread(network: Surroundings, probabilities: np.ndarray, reach: float) -> np.ndarray:
    """Smooth probabilities along the links of alike nodes; each step passes the share ``reach``."""
    smooth = probabilities
    for _ in range(_SPREAD_STEPS):
        smooth = reach * (network.step @ smooth) + (1 - reach) * probabilities
    if network.allowed is not None:
        smooth = (smooth + 1e-300) * network.allowed
    return smooth / smooth.sum(axis=1, keepdims=True)


class Guesser:
    """Logistic regression on each node's surroundings two and three hops away."""

    def __init__(self, network: Surroundings) -> None:
        self.network = network
        self.lengths = self._lengths()

    def _averaged(self, values: np.ndarray) -> np.ndarray:
        step = self.network.step
        return step @ (step @ (values + step @ values))

    def _lengths(self) -> np.ndarray:
        """Return the (n, 1) lengths of the averaged rows, by a fixed projection if wide."""
        features = self.network.features
        n_rows, width = features.shape
        rng = np.random.default_rng(0)
        squares = np.zeros(n_rows)
        for first in range(0, min(width, _PROBES), _PROBES_AT_ONCE):
            probes = np.eye(width, _PROBES_AT_ONCE, -first)
            if width > _PROBES:
                probes = rng.normal(0, _PROBES**-0.5, probes.shape)
            squares += np.square(self._averaged(features @ probes)).sum(axis=1)
        return np.sqrt(np.where(squares > 0, squares, 1.0))[:, None]

    def _scores(self, coef: np.ndarray) -> np.ndarray:
        network = self.network
        scores = self._averaged(network.features @ coef) / self.lengths
        if network.offsets is not None:
            scores += network.offsets
        return scores if network.allowed is None else np.where(network.allowed, scores, -1e100)

    def _regress(self, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return the (d, K) weights that fit the labels of the nodes whose weight is not 0."""
        features, n_labels = self.network.features, self.network.n_labels
        shape = (features.shape[1], n_labels)
        nodes = np.flatnonzero(weight)
        target = np.eye(n_labels)[labels[nodes]]
        scale = weight[nodes, None]

        def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self._scores(w.reshape(shape))[nodes], axis=1)
            errors = np.zeros((len(weight), n_labels))
            errors[nodes] = scale * (np.exp(logs) - target) / self.lengths[nodes]
            gradient = w + (features.T @ self._averaged(errors)).ravel()
            return w @ w / 2 - np.sum(scale * target * logs), gradient

        start = np.zeros(shape)
        if not start.size:
            return start
        options = {"maxiter": 100, "ftol": 1e-3}
        found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(shape)

    def probabilities(
        self, coef: np.ndarray, labels: np.ndarray, reach: float = _REACH
    ) -> np.ndarray:
        """Apply (d, K) weights, put in the known labels, and smooth along the links."""
        return spread(self.network, with_known(softmax(self._scores(coef), axis=1), labels), reach)

    def complete(self, coef: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Replace each −1 by a guess."""
        guesses = self.probabilities(coef, labels).argmax(axis=1)
        return np.where(labels >= 0, labels, guesses).astype(np.int32)

    def fit(self, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return the (d, K) weights. ``weight`` is (n,), and says how much a known label counts."""
        known = labels >= 0
        lacking = _ENOUGH * self.network.n_labels / known.sum() - 1
        weight = known * weight / weight[known].mean() * (_C_FEW if lacking > 0 else _C_MANY)
        coef = self._regress(labels, weight)
        if lacking <= 0 or known.all():
            return coef
        probabilities = self.probabilities(coef, labels)
        guesses = np.where(known, labels, probabilities.argmax(axis=1))
        for label, mass in enumerate(np.bincount(labels[known], weight[known])):
            nodes = np.flatnonzero(guesses == label)
            sureness = probabilities[nodes, label] + known[nodes]
            surest = nodes[np.argsort(-sureness, kind="stable")[: (len(nodes) + 1) // 2]]
            weight[surest] += lacking * mass / max(len(surest), 1)
        return self._regress(guesses, weight)
