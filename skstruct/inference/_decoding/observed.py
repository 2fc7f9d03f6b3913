"""Labels that are known at prediction."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.graphs.potentials import Potentials
from skstruct._data.batch import Batch
from skstruct._data.labels import encode
from skstruct._data.samples import locate
from skstruct.inference._oracles.potentials import explicit


def clamp(theta: Potentials, batch: Batch, classes: np.ndarray) -> Potentials:
    """Forbid each observed node every label but its own."""
    if batch.observed is None or not batch.observed.known.any():
        return theta
    nodes = np.flatnonzero(batch.observed.known)
    labels = encode(batch.observed.values, classes)
    if (unknown := labels < 0).any():
        graph, node = locate(batch.node_starts, nodes[unknown][0])
        raise ValueError(
            f"X[{batch.first + graph}].observed[{node}] is "
            f"{batch.observed.values[unknown].tolist()[0]!r}, which is not among the model's "
            f"classes {classes.tolist()}. Use None for a node that is not observed."
        )
    theta = explicit(theta)
    theta.node_table[nodes] = -np.inf
    theta.node_table[nodes, labels] = 0.0
    return theta
