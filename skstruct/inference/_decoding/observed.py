"""Labels that are known at prediction, and those that a node may not take."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import Batch
from skstruct._data.labels import encode
from skstruct._data.samples import locate
from skstruct._utils.warn import warn
from skstruct.inference._oracles.potentials import explicit


def _by_candidates(batch: Batch, names: np.ndarray) -> np.ndarray:
    allowed, seen = batch.allowed(names), set(names.tolist())
    if batch.candidates is None or allowed is None:
        return np.ones((batch.n_nodes, len(names)), bool)
    has_unseen = np.array([not seen.issuperset(labels or ()) for labels in batch.candidates.lists])
    for node in np.flatnonzero(has_unseen[batch.candidates.which])[:1]:
        warn(
            f"{batch.candidates.place(node, batch.node_starts, batch.first)}. A candidate that was "
            "not among the labels in fit is never predicted.",
        )
    return allowed


def clamp(theta: Potentials, batch: Batch, names: np.ndarray) -> Potentials:
    """Forbid each node the labels that it may not take. ``names`` has the class of each label."""
    observed = batch.observed if batch.observed is not None and batch.observed.known.any() else None
    if observed is None and batch.candidates is None:
        return theta
    theta = explicit(theta)
    allowed, unary = _by_candidates(batch, names), theta.node_table[:, : len(names)]
    if observed is not None:
        classes, owner = np.unique(names, return_inverse=True)
        nodes, labels = np.flatnonzero(observed.known), encode(observed.values, classes)
        allowed[nodes] &= labels[:, None] == owner
        for at in np.flatnonzero(~allowed[nodes].any(axis=1))[:1]:
            graph, node = locate(batch.node_starts, nodes[at])
            among = (
                f"the model's classes {classes.tolist()}" if labels[at] < 0 else "its candidates"
            )
            raise ValueError(
                f"X[{batch.first + graph}].observed[{node}] is {observed.values.tolist()[at]!r}, "
                f"which is not among {among}. Use None for a node that is not observed."
            )
    unary[allowed.sum(axis=1) == 1] = 0.0
    unary[~allowed] = -np.inf
    return theta
