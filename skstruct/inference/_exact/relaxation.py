"""A network rewritten as a bound less costs that are never negative."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.ascent import Dual, ascend, move_nodes
from skstruct._compiled.exact.network import MarkovNetwork
from skstruct._utils.memory import require_memory
from skstruct._utils.threads import LONG_WORK, Threads
from skstruct.inference._exact.networks import edges_among, make_links, make_network, terms

_ROUNDING = 1e-12
_MOST_PASSES = 20


class Relaxation:
    """Dual ascent on a network.

    After a sweep, any labelling's score is ``bound`` less the costs of its nodes and edges.
    """

    def __init__(self, network: MarkovNetwork, threads: Threads) -> None:
        (n_nodes, n_labels), n_edges = network.unary.shape, len(network.ends)
        require_memory(
            n_labels * (2 * n_edges + 5 * n_nodes) + 15 * n_edges,
            f"Searching {n_nodes:,} nodes and {n_edges:,} edges with {n_labels:,} labels",
            "Use fewer classes or smaller graphs.",
        )
        self.network, self.threads = network, threads
        self.work = 10 * n_edges * n_labels**2
        messages = np.zeros((2 * n_edges, n_labels))
        scratch = np.empty((2, n_labels))
        self.dual = Dual(network.unary.copy(), messages, scratch, threads.interrupted)
        self.links = make_links(network._replace(unary=np.zeros_like(network.unary)))
        sizes = (
            np.abs(x).max(initial=0, where=x > -np.inf) for x in (network.unary, network.tables)
        )
        self.penalty = 4 * sum(sizes) * np.diff(self.links.starts).max() + 1  # outweighs a move

    def tighten(self, n_sweeps: int) -> None:
        """Run some sweeps, which lower ``bound``."""
        edges = np.arange(len(self.network.ends))
        is_long = n_sweeps * self.work > LONG_WORK
        self.threads.map(lambda n: ascend(self.network, edges, self.dual, n), [n_sweeps], is_long)
        self.tops = self.dual.belief.max(axis=1)
        self.bound = float(self.tops.sum())

    def restart(self, messages: np.ndarray) -> None:
        """Go on from other messages, of shape (2m, K). The costs hold again after a sweep."""
        is_alive = self.dual.belief > -np.inf
        ends = self.network.ends.ravel()
        self.dual.message[...] = np.where(is_alive[ends], messages, 0.0)
        incoming = np.column_stack(
            [np.bincount(ends, row, len(is_alive)) for row in self.dual.message.T]
        )
        self.dual.belief[...] = np.where(is_alive, self.network.unary + incoming, -np.inf)

    def settled(self, labels: np.ndarray | None = None) -> np.ndarray:
        """Return a labelling, (n,), after moving single nodes while that raises its score.

        It starts from ``labels``, of shape (n,), or else from the messages.
        """
        labels = np.full(len(self.tops), -1, np.int32) if labels is None else labels.copy()
        for _ in range(_MOST_PASSES):
            if not move_nodes(self.network, self.links, self.dual, self.penalty, labels):
                break
        return labels

    def node_costs(self) -> np.ndarray:
        """Return the (n, K) costs of each node's labels. The bound must be finite."""
        return self.tops[:, None] - self.dual.belief

    def costs(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the costs of the nodes, (n,), and of the edges, (m,), under ``labels``, (n,).

        A cost that is only rounding is given as 0.
        """
        network = self.network
        arcs = np.arange(len(self.dual.message))
        nodes, edges = terms(network._replace(unary=self.dual.belief), labels)
        source, target = self.dual.message[arcs, labels[network.ends.ravel()]].reshape(-1, 2).T
        nodes, edges = self.tops - nodes, source + target - edges
        nodes[nodes <= _ROUNDING * np.abs(self.tops)] = 0.0
        edges[edges <= _ROUNDING * (np.abs(source) + np.abs(target))] = 0.0
        return nodes, edges

    def part(self, mask: np.ndarray, most: np.ndarray) -> MarkovNetwork:
        """Return the network on the nodes of a mask whose potentials are minus the costs.

        ``mask`` and ``most`` are (n,). A label or a pair that costs more than its node's ``most``
        is forbidden.
        """
        network = self.network
        nodes = np.flatnonzero(mask)
        edges = edges_among(self.network, mask)
        n_labels = network.unary.shape[1]
        most = most * (1 + 1e-9) + 1e-9 * np.abs(self.tops).mean()
        require_memory(
            3 * len(edges) * n_labels**2,
            f"Searching {len(edges):,} edges with {n_labels:,} labels",
            "Use fewer classes or smaller graphs.",
        )
        unary = -self.node_costs()[nodes]
        tables = network.tables[network.table_of[edges]]
        tables -= self.dual.message[2 * edges, :, None]
        tables -= self.dual.message[2 * edges + 1, None, :]
        unary[unary < -most[nodes, None]] = -np.inf
        tables[tables < -most[network.ends[edges, 0], None, None]] = -np.inf
        return make_network(unary, np.searchsorted(nodes, network.ends[edges]), tables)
