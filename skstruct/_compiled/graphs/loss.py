"""What wrong labels cost in training: at each node, and at each edge or clique."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import NO_INDICES, NO_VALUES
from skstruct._compiled.algebra.vectors import expectation
from skstruct._compiled.toolchain.arrays import Floats1D, Floats2D, Ints1D
from skstruct._compiled.toolchain.decorators import entry, inline, view
from skstruct._compiled.toolchain.simd import LANES, lane_sum, load, store

NO_TABLE = np.empty((0, 0))


class Loss(NamedTuple):
    """Node i's row of costs is ``scale[i] · table[truth[i]]``, which is 0 at its true label.

    Fixed scores are linear in μ as costs are, so they count as costs here: each label's offset,
    less that of the true label. Those costs may be negative.
    """

    truth: Ints1D = NO_INDICES  # (n,): the true labels; empty in prediction
    scale: Floats1D = NO_VALUES  # (n,)
    table: Floats2D = NO_TABLE  # (K, padded K)
    log_mask: Floats2D = NO_TABLE  # (n, padded K): −∞ where a label may not be taken; or no rows
    offsets: Floats2D = NO_TABLE  # (n, padded K), or no rows


class FactorCosts(NamedTuple):
    """A factor costs ``cost`` unless all its labels are right. Both are empty if none does."""

    true_entry: Ints1D = NO_INDICES  # (factors,): where the true labels are in its table
    cost: Floats1D = NO_VALUES  # (factors,)


@inline
def expected_cost(loss: Loss, node: int, marginal: np.ndarray) -> float:
    result = loss.scale[node] * expectation(marginal, loss.table[loss.truth[node]])
    if len(loss.offsets):
        offsets = loss.offsets[node]
        true = offsets[loss.truth[node]]
        for k in range(0, len(marginal), LANES):
            result += lane_sum(load(marginal, k) * (load(offsets, k) - true))
    return result


@view
def label_mask(loss: Loss, node: int, padding: np.ndarray) -> np.ndarray:
    """Return a vector that is 0 for each label that a node may take, and −∞ elsewhere."""
    if len(loss.log_mask):
        return loss.log_mask[node]
    return padding


@inline
def add_costs(
    out: np.ndarray, loss: Loss, node: int, scores: np.ndarray, padding: np.ndarray
) -> None:
    """out = scores + costs + log_mask, measured from the true label's score."""
    row = loss.table[loss.truth[node]]
    scale = loss.scale[node]
    true = scores[loss.truth[node]]
    log_mask = label_mask(loss, node, padding)
    for k in range(0, len(out), LANES):
        store(out, k, load(scores, k) + (scale * load(row, k) - true) + load(log_mask, k))
    if len(loss.offsets):
        offsets = loss.offsets[node]
        true = offsets[loss.truth[node]]
        for k in range(0, len(out), LANES):
            store(out, k, load(out, k) + (load(offsets, k) - true))


@entry
def weighted_loss(loss: Loss, marginals: Floats2D, weight: Floats1D) -> float:
    """Return Σ weight · ℓ(μ) over the nodes; ``marginals`` is (n, padded K), ``weight`` (n,)."""
    result = 0.0
    for node in range(len(marginals)):
        result += weight[node] * expected_cost(loss, node, marginals[node])
    return result
