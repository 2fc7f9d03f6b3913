"""Messages that solve the LP, for where dual ascent sticks short of it."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.admm.sweep import admm_size
from skstruct._compiled.algebra.layout import pad_rows, padding
from skstruct._compiled.algebra.rows import PLAIN, Rows, identity_rows
from skstruct._compiled.exact.network import MarkovNetwork
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.simd import padded
from skstruct._data.structure import Structure
from skstruct._utils.memory import fits
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Accuracy, Scope
from skstruct.inference._oracles.lp_qp import LpQpOracle
from skstruct.inference._oracles.potentials import make_sink

_HUGE = 1e6  # times the usual depth


def _moderate(network: MarkovNetwork) -> tuple[np.ndarray, np.ndarray]:
    """Return unaries, (n, K), and finite tables, (tables, K, K), without huge entries.

    Any messages give a true bound, so they may come from potentials that differ from the network's.
    """
    depths = []
    for part, axes in ((network.unary, (1,)), (network.tables, (1, 2))):
        depth = np.full(part.shape, np.inf)
        depths.append(np.subtract(part.max(axes, keepdims=True), part, depth, where=part > -np.inf))
    sizes = np.concatenate([depth[(depth > 0) & (depth < np.inf)] for depth in depths])
    deepest = _HUGE * np.quantile(sizes, 0.1) if len(sizes) else 0.0
    unary, tables = (np.where(depth <= deepest, -depth, -np.inf) for depth in depths)
    ranges = [-part.min(axis=1, initial=0, where=part > -np.inf) for part in (unary, tables)]
    penalty = 2 * (ranges[0].mean() + 2 * ranges[1].max()) or 1.0
    return unary, np.maximum(tables, -penalty)


class LinearProgram:
    """ADMM on a network's components with cycles, each run going on from the last."""

    def __init__(self, network: MarkovNetwork, threads: Threads) -> None:
        n_nodes, n_labels = network.unary.shape
        unary, tables = _moderate(network)
        nodes = identity_rows(n_nodes), pad_rows(unary)
        edges = Rows(PLAIN, network.table_of), pad_rows(tables)
        self.theta = Potentials(n_labels, *nodes, *edges, padding(n_labels))
        self.oracle = LpQpOracle(
            Scope(Structure.of_one_graph(n_nodes, network.ends), n_labels, threads)
        )
        self.sink = make_sink(n_nodes, n_labels, edges[0])

    @staticmethod
    def can_hold(network: MarkovNetwork) -> bool:
        """Whether ADMM's iterate for a network fits in memory."""
        n_nodes, n_labels = network.unary.shape
        return fits(2 * admm_size(n_nodes, len(network.ends), n_labels, padded(n_labels)))

    def run(self, n_sweeps: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the messages, the rounded labels, and how far the LP is from solved."""
        lower, upper, _ = self.oracle.run(self.theta, 0.0, self.sink, Accuracy(1e-9, n_sweeps))
        labels = self.sink.marginals[:, : self.theta.n_labels].argmax(axis=1).astype(np.int32)
        return self.oracle.messages(), labels, float(upper[0] - lower[0])
