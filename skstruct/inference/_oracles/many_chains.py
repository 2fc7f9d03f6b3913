"""Sum-product in training, for the commonest data: many short chains that share one table."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.algebra.layout import unpad_tables
from skstruct._compiled.algebra.rows import PLAIN, Span
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.trees.chains import GROUP, Chains, Transfer, chain_sum_product, chain_work
from skstruct._compiled.trees.soft_messages import SCALED_RANGE
from skstruct._data.samples import starts_of
from skstruct._data.structure import Structure
from skstruct._utils.memory import fits
from skstruct._utils.threads import Threads

_LONGEST = 512
_DEEPEST = 9.0  # temperatures below 0; taking more than that off the base would round too much


def _transfer(table: np.ndarray, base: float) -> Transfer:
    rows, labels = np.nonzero(table != base)
    starts = starts_of(np.bincount(rows, minlength=len(table)))
    return Transfer(starts, labels.astype(np.int32), table[rows, labels] - base, base)


class ManyChains:
    """The chains of a structure, in groups of like length."""

    def __init__(self, structure: Structure) -> None:
        sources, targets = structure.edges.T
        first, length = structure.chain_spans()
        order, spare = np.argsort(-length, kind="stable"), (0, -len(first) % GROUP)
        self.chains = Chains(np.pad(first[order], spare), np.pad(length[order], spare))
        self.structure, self.starts = structure, starts_of(GROUP * self.chains.length[::GROUP])
        self.longest = int(length.max(initial=0))
        self.is_worthwhile = (
            1 < self.longest <= _LONGEST
            and not structure.n_cliques
            and self.starts[-1] < 1.6 * structure.n_nodes
            and bool((targets == sources + 1).all() and (np.diff(sources) > 0).all())
        )

    def run(
        self, theta: Potentials, sink: Sink, temperature: float, threads: Threads
    ) -> np.ndarray | None:
        """Return each graph's T log Z, or None if this is not the method for these potentials."""
        shares_table = theta.edges.kind == PLAIN and len(theta.edge_table) == 1
        if not (self.is_worthwhile and shares_table) or len(theta.edge_costs.cost):
            return None
        n_labels, width, chains = theta.n_labels, len(theta.padding), self.chains
        scores = unpad_tables(theta.edge_table, n_labels)[0]
        size = threads.n_threads * (2 * self.longest * GROUP + 12 * n_labels) * width
        if not (np.ptp(scores) <= SCALED_RANGE * temperature and fits(4 * size)):
            return None
        top = scores.max()
        table, zero = np.exp((scores - top) / temperature), scores == 0
        is_sparse = 8 * zero.sum() > zero.size and scores.min() > -_DEEPEST * temperature
        base = float(table.flat[zero.argmax()]) if is_sparse else 0.0
        transfers = _transfer(table.T, base), _transfer(table, base)
        values = top * np.maximum(chains.length - 1, 0)

        def solve(span: Span) -> np.ndarray:
            work = chain_work(
                int(chains.length[span[0] * GROUP]), n_labels, width, threads.interrupted
            )
            chain_sum_product(theta, chains, span, transfers, work, temperature, values, sink)
            return work.pairs[:, :n_labels]

        pairs = sum(threads.map(solve, threads.spans(self.starts)))
        unpad_tables(sink.edge_totals, n_labels)[0] += table * pairs
        graphs = self.structure.graph_of_node[chains.first]
        return np.bincount(graphs, values, self.structure.n_graphs)
