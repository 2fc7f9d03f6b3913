"""Weigh some views' scores by their log loss on nodes that the views did not see."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from skstruct._transduction.views import Arrays

# The precisions of Gaussian priors: on the trusted view's weight, whose mean is 1, and on the other
# views' weights and the tables' entries, whose mean is 0.
_TRUSTED, _DOUBTED, _TABLE = 1.0, 20.0, 10.0
_RULED_OUT = -1e100


class Evidence(NamedTuple):
    """What is known of n nodes."""

    views: Arrays  # each is (n, K), and gets one weight that is not negative
    columns: Arrays  # each is (n, q), and gets a (q, K) table

    def among(self, nodes: np.ndarray) -> Evidence:
        return Evidence(*({name: rows[nodes] for name, rows in part.items()} for part in self))

    def scores(self, weights: Arrays) -> np.ndarray:
        """Return the (n, K) logits."""
        terms = [weights[name] * scores for name, scores in self.views.items()]
        terms += [values @ weights[name] for name, values in self.columns.items()]
        return sum(terms[1:], terms[0])


def join(parts: Sequence[Evidence]) -> Evidence:
    """Put the nodes of several parts end to end."""

    def stacked(dicts: Sequence[Arrays]) -> Arrays:
        return {name: np.concatenate([one[name] for one in dicts]) for name in dicts[0]}

    return Evidence(*map(stacked, zip(*parts)))


def stack(
    evidence: Evidence,
    labels: np.ndarray,
    weight: np.ndarray,
    allowed: np.ndarray | None,
    trusted: str,
) -> Arrays:
    """Return the likeliest weights, given n nodes' labels, their weights and their candidates.

    With few nodes, the view that is named ``trusted`` stays nearly alone.
    """
    views = np.stack([view - view.mean(axis=1, keepdims=True) for view in evidence.views.values()])
    n_views, n_nodes, n_labels = views.shape
    views = views.reshape(n_views, n_nodes * n_labels)
    columns = np.column_stack(list(evidence.columns.values()))
    target = weight[:, None] * np.eye(n_labels)[labels]
    is_trusted = np.array([name == trusted for name in evidence.views])
    n_entries = columns.shape[1] * n_labels
    centre = np.r_[is_trusted, np.zeros(n_entries)]
    precision = np.r_[np.where(is_trusted, _TRUSTED, _DOUBTED), np.full(n_entries, _TABLE)]
    # L-BFGS needs far fewer steps in units that give the loss a curvature near 1 on each axis.
    squares = np.r_[np.square(views).sum(axis=1), np.square(columns).sum(axis=0).repeat(n_labels)]
    unit = (precision + 0.4 * squares / n_labels) ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        w = unit * point
        logits = (w[:n_views] @ views).reshape(n_nodes, n_labels)
        logits += columns @ w[n_views:].reshape(-1, n_labels)
        logs = log_softmax(logits if allowed is None else np.where(allowed, logits, _RULED_OUT), 1)
        errors = weight[:, None] * np.exp(logs) - target
        pull = precision * (w - centre)
        gradient = pull + np.concatenate([views @ errors.ravel(), (columns.T @ errors).ravel()])
        return pull @ (w - centre) / 2 - np.vdot(target, logs), unit * gradient

    w = centre
    if n_nodes:
        bounds = Bounds(np.r_[np.zeros(n_views), np.full(n_entries, -np.inf)])
        found = minimize(objective, centre / unit, jac=True, bounds=bounds, options={"ftol": 1e-6})
        w = unit * found.x
    widths = [values.shape[1] for values in evidence.columns.values()]
    tables = np.split(w[n_views:].reshape(-1, n_labels), np.cumsum(widths)[:-1])
    return dict(zip(evidence.views, map(np.array, w))) | dict(zip(evidence.columns, tables))
