"""The iterate of Douglas-Rachford splitting, and the penalties that adapt to it."""

from __future__ import annotations

import math

import numpy as np

from skstruct._compiled.algebra.vectors import TINY
from skstruct._compiled.toolchain.simd import LANES, padded, zeros

_NODE_SHARE = 0.3  # of the penalty, for a typical node; a typical edge has all of it


def split_size(n_nodes: int, n_edges: int, n_labels: int, n_parts: int = 1) -> float:
    """The numbers that the iterate and the passes over it hold."""
    return (1.5 * n_labels**2 + 12) * n_edges + ((7 + n_parts) * padded(n_labels) + 8) * n_nodes


def _relative(travel: np.ndarray) -> np.ndarray:
    return travel / (travel.mean() + TINY) + 1e-3


class SplitState:
    """Marginals and multipliers. They mean the same under any C, κ and penalties."""

    def __init__(self, edges: np.ndarray, start: np.ndarray, n_labels: int, penalty: float) -> None:
        """Begin at some node marginals, and at their products on the edges."""
        self.n_edges, n_lanes = len(edges), padded(len(edges))
        self.ends = np.full((n_lanes, 2), len(start), np.int32)
        self.ends[: len(edges)] = edges
        self.marginal, self.multiplier = start, zeros(*start.shape)
        self.tables = zeros(n_lanes // LANES, n_labels**2 * LANES)
        lanes = self.tables.reshape(-1, n_labels, n_labels, LANES).transpose(0, 3, 1, 2)
        blocks = np.minimum(self.ends, len(start) - 1).reshape(-1, LANES, 2)
        # As they were when the window opened; single precision is enough to steer by.
        self.tables_before = np.empty(self.tables.shape, np.float32)
        step = 2**18 // self.tables.shape[1] + 1
        for some in (slice(first, first + step) for first in range(0, len(blocks), step)):
            ends = start[blocks[some], :n_labels]
            lanes[some] = ends[:, :, 0, :, None] * ends[:, :, 1, None, :]
            self.tables_before[some] = self.tables[some]
        self.nodes_before = np.hstack([self.marginal, self.multiplier], dtype=np.float32)
        self.penalty = penalty
        self.node_share, self.edge_share = np.full(len(start), _NODE_SHARE), np.ones(n_lanes)

    def adapt(self, node_travel: np.ndarray, edge_travel: np.ndarray) -> None:
        """Move the penalties towards how far multipliers travelled for each unit of marginals.

        Each travel has a row of ‖Δμ‖² and a row of ‖Δν‖².
        """
        primal = dual = TINY
        for (moved, pushed), share, usual in (
            (node_travel, self.node_share, _NODE_SHARE),
            (edge_travel[:, : self.n_edges], self.edge_share[: self.n_edges], 1.0),
        ):
            if len(share) and np.isfinite(pushed.sum()):
                share[...] = np.sqrt(usual * share * np.sqrt(_relative(pushed) / _relative(moved)))
                primal, dual = primal + float(moved @ share), dual + float(pushed @ (1 / share))
        if dual > TINY:
            self.penalty *= min(max(math.sqrt(math.sqrt(dual / primal) / self.penalty), 0.5), 2.0)
