"""The data term of a CRF on chains with compact weights. It never holds all the marginals."""

from __future__ import annotations

import operator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import NO_INDICES, PLAIN, Rows
from skstruct._compiled.graphs.loss import Loss
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.data_term import InferenceSums, LocalTerm, label_moments
from skstruct._model.weights.chain_blocks import ChainBlock
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Accuracy, Oracle

_EXACT = Accuracy(0.0, 1)


class _Sums(NamedTuple):
    """What a pass over some blocks adds up."""

    value: float  # C Σ s_g log Z, measured from the unaries of the true labels
    vector: np.ndarray  # the nodes' part of w(μ), or their variances
    edge_totals: np.ndarray  # as in ``Sink``
    moments: np.ndarray  # from ``label_moments``, if the pass was for variances


class _Part(NamedTuple):
    """A block, with what the term knows of its n nodes."""

    block: ChainBlock
    loss: Loss
    weight: np.ndarray  # (n,): C s_g
    edges: Rows
    oracle: Oracle


class ChainTerm(LocalTerm):
    """Each block of chains is scored, inferred and added to the sums before the next one."""

    _last_weights: np.ndarray

    def _part(self, block: ChainBlock) -> _Part:
        loss, nodes, workspace = self.truth.loss, block.nodes, self.workspace
        assert not len(loss.offsets)
        log_mask = loss.log_mask[nodes] if len(loss.log_mask) else loss.log_mask
        loss = Loss(loss.truth[nodes], loss.scale[nodes], loss.table, log_mask)
        edges = Rows(PLAIN, np.zeros(block.structure.n_edges, np.int32))
        # Blocks are shared out among the threads, so each runs on the one that takes it.
        threads = Threads(None, self.threads.interrupted)
        scope = workspace.scope._replace(structure=block.structure, threads=threads)
        return _Part(block, loss, workspace.node_weight[nodes], edges, self.backend.oracle(scope))

    @cached_property
    def _parts(self) -> list[_Part]:
        return list(map(self._part, self.workspace.chain_blocks.blocks))

    def _infer_part(self, part: _Part, w: np.ndarray, sink: Sink) -> float:
        """Replace the unaries in the sink by marginals, and return the block's weighted value.

        All of a chain's unaries are read before the first of its marginals is written.
        """
        theta = Potentials(
            n_labels=self.weights.n_labels,
            nodes=Rows(PLAIN, part.block.common.row),
            node_table=sink.marginals,
            edges=part.edges,
            edge_table=self.edges.block.of(w),
            padding=self.workspace.padding,
            loss=part.loss,
        )
        values = part.oracle.run(theta, self.kappa, sink, _EXACT).upper
        return float(np.sum(values * part.weight[part.block.structure.node_starts[:-1]]))

    def _pass(self, w: np.ndarray, wants_variances: bool) -> _Sums:
        """Run all the blocks, and leave the edges' totals in the workspace's sink."""
        layout = self.workspace.chain_blocks
        table = layout.table(w)
        total_sink = self.cleared_sink()

        def run(parts: list[_Part]) -> _Sums:
            room = zeros(layout.largest, layout.width)
            vector, common = self.weights.zeros(), layout.table()
            edge_totals = zeros(*total_sink.edge_totals.shape)
            moments = np.zeros((2, layout.width))
            value = 0.0
            for part in parts:
                sink = Sink(room[: len(part.weight)], part.edges, edge_totals, part.weight)
                layout.score(part.block, w, table, sink.marginals)
                value += self._infer_part(part, w, sink)
                if wants_variances:
                    moments += label_moments(sink.marginals)
                truth = NO_INDICES if wants_variances else part.loss.truth
                layout.collect(part.block, truth, sink, vector, common)
            layout.add_table(vector, common)
            return _Sums(value, vector, edge_totals, moments)

        n_shares = min(self.threads.n_parts, len(self._parts))
        shares = self.threads.map(run, (self._parts[first::n_shares] for first in range(n_shares)))
        sums = reduce(lambda one, other: _Sums(*map(operator.add, one, other)), shares)
        total_sink.edge_totals[...] = sums.edge_totals
        return sums

    def infer(self, w: np.ndarray, out: np.ndarray, accuracy: Accuracy) -> InferenceSums:
        """Inference on chains is exact, and in a CRF no wrong label has a cost, so ℓ(μ) is 0."""
        self._last_weights = w.copy()
        sums = self._pass(w, wants_variances=False)
        out[...] = sums.vector
        self.collect_factors(out)
        return InferenceSums(sums.value, sums.value, 0.0)

    def add_node_variances(self, out: np.ndarray) -> np.ndarray:
        """The last marginals are gone, so they are inferred again."""
        sums = self._pass(self._last_weights, wants_variances=True)
        out += sums.vector
        return sums.moments

    def sink_size(self) -> float:
        """Each thread holds one block's marginals, beside the tables of the common features."""
        layout = self.workspace.chain_blocks
        return (2 * layout.n_rows + layout.largest) * layout.width * self.threads.n_threads
