"""Run the compiled methods over the components, or the graphs, of a network."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cached_property

import numpy as np

from skstruct._compiled.exact.attempts import Effort, empty_rewritten, search_subproblems
from skstruct._compiled.exact.buckets import empty_buckets
from skstruct._compiled.exact.marginals import sum_subproblems
from skstruct._compiled.exact.min_cut import cut_subproblems, empty_flow
from skstruct._compiled.exact.min_fill import empty_fill_graph
from skstruct._compiled.exact.network import (
    Found,
    MarkovNetwork,
    Subproblems,
    fold_decided,
    group_components,
    score_subproblems,
)
from skstruct._compiled.exact.ordering import KEPT, LARGEST, WORK, OrderWork, order_subproblems
from skstruct._compiled.exact.search import empty_path
from skstruct._compiled.graphs.potentials import Sink
from skstruct._data.samples import positions, starts_of
from skstruct._utils.memory import fits, require_memory
from skstruct._utils.threads import LONG_WORK, Threads
from skstruct.inference._exact.networks import induced, make_links
from skstruct.inference._oracles.potentials import add_totals, clique_sink, with_own_totals

QUICK = Effort(2.0**23, 2.0**24)
_WIDE = 2.0**28  # entries of a table; a large graph that needs one is not ordered with care
_EDGE_WORK = 2000  # at worst, of ordering or cutting one edge, in entries of tables


class Plan:
    """A network's subproblems and their orders of elimination.

    A plan serves any potentials on the same edges and allowed labels. ``nodes`` is a 1-d array in
    rising order, by default of all nodes. The subproblems are the components into which they fall
    once the edges of decided nodes are cut, unless ``starts``, of shape (subproblems + 1,), says
    where each one starts among them. If the network has cliques, the (n,) mask ``with_cliques``
    must hold at least their nodes. Subproblems that meet it are solved by elimination alone.

    The methods take a network that ``fold`` has returned. ``chosen`` is always a 1-d array of
    subproblems.
    """

    def __init__(
        self,
        network: MarkovNetwork,
        nodes: np.ndarray | None = None,
        starts: np.ndarray | None = None,
        with_cliques: np.ndarray | None = None,
    ) -> None:
        self.links = make_links(network)
        self.n_nodes, self.n_labels = network.unary.shape
        nodes = np.arange(self.n_nodes, dtype=np.int32) if nodes is None else nodes
        if starts is None:
            subproblems = Subproblems(np.zeros(len(nodes) + 1, np.int64), np.empty_like(nodes))
            leader = np.empty(self.n_nodes, np.int32)
            count = group_components(self.links, nodes, subproblems, leader)
            starts, nodes = subproblems.starts[: count + 1], subproblems.nodes
        self.subproblems = Subproblems(starts, nodes)
        self.sizes = starts[1:] - starts[:-1]
        self.longest = int(self.sizes.max(initial=1))
        self.costs = np.zeros((len(self.sizes), 4))
        self.with_cliques = np.zeros(len(self.sizes), bool)
        if with_cliques is not None:
            self.with_cliques = np.diff(starts_of(with_cliques[nodes])[starts]) > 0

    @cached_property
    def first_nodes(self) -> np.ndarray:
        """A node of each subproblem, of shape (subproblems,). None of them may be empty."""
        return self.subproblems.nodes[self.subproblems.starts[:-1]]

    def nodes_of(self, chosen: np.ndarray) -> np.ndarray:
        """Return the nodes of some subproblems, as one 1-d array in rising order."""
        starts, nodes = self.subproblems
        return np.sort(np.concatenate([nodes[starts[i] : starts[i + 1]] for i in chosen]))

    def fold(self, network: MarkovNetwork) -> MarkovNetwork:
        """Return the network with the tables of decided nodes' edges added to its unaries."""
        if self.links.starts[-1] == len(self.links.arc):
            return network
        network = network._replace(unary=network.unary.copy())
        fold_decided(network, self.links)
        return network

    def part(self, network: MarkovNetwork, nodes: np.ndarray) -> MarkovNetwork:
        """Return the network of some subproblems alone, given what ``nodes_of`` lists for them."""
        first = self.links.starts[nodes]
        counts = self.links.starts[nodes + 1] - first
        slots = positions(first, counts)
        arcs = self.links.arc[slots]
        return induced(network, nodes, np.sort(arcs[arcs & 1 == 0] >> 1))

    def scores(self, network: MarkovNetwork, labels: np.ndarray) -> np.ndarray:
        """Return the (subproblems, k) scores of labellings of shape (k, n)."""
        scores = np.empty((len(self.sizes), len(labels)))
        score_subproblems(network, self.links, self.subproblems, labels, scores)
        return scores

    def _share(
        self, chosen: np.ndarray, threads: Threads, work: float, call: Callable[[np.ndarray], None]
    ) -> None:
        """Split the chosen subproblems among the threads, and make the call on each share."""
        if len(chosen):
            spans = threads.spans(starts_of(self.sizes[chosen]))
            threads.map(call, [chosen[first:last] for first, last in spans], work > LONG_WORK)

    def order(self, chosen: np.ndarray, threads: Threads) -> np.ndarray:
        """Order the chosen subproblems, unless that is done, and return their (chosen, 4) costs."""
        links = self.links

        def plan(some: np.ndarray) -> None:
            fill_graph = empty_fill_graph(self.n_nodes, self.longest, len(links.arc))
            left, state = np.empty((2, self.n_nodes), np.int64)
            orders = np.empty((2, self.longest), np.int32)
            work = OrderWork(left, state, orders, fill_graph, threads.interrupted)
            order_subproblems(links, self.subproblems, some, work, _WIDE, self.costs)

        unplanned = chosen[self.costs[chosen, WORK] == 0]
        self._share(unplanned, threads, _EDGE_WORK * len(links.arc), plan)
        return self.costs[chosen]

    def allowance(self, chosen: np.ndarray) -> np.ndarray:
        """Return how many entries of tables each subproblem may use for its size, (chosen,).

        That is always enough for a tree, however large.
        """
        each = max(4096, min(self.n_labels**3, 2**17), 2 * self.n_labels**2)
        return self.sizes[chosen] * float(each)

    def nothing_found(self, k: int) -> Found:
        """Return room for each subproblem's k best labellings. Empty subproblems are proved."""
        n_subproblems = len(self.sizes)
        labels, scores = np.zeros((k, self.n_nodes), np.int32), np.full((n_subproblems, k), -np.inf)
        scores[self.sizes == 0, 0] = 0.0
        return Found(labels, scores, np.full(n_subproblems, np.inf), self.sizes == 0)

    def _cut(self, network: MarkovNetwork, found: Found, threads: Threads) -> None:
        chosen = np.flatnonzero(~found.proved & (self.sizes > 2))
        flow = empty_flow(self.n_nodes, len(network.ends), threads.interrupted)

        def cut(some: np.ndarray) -> None:
            cut_subproblems(network, self.links, self.subproblems, some, flow, found)

        self._share(chosen, threads, _EDGE_WORK * len(network.ends), cut)
        if len(solved := chosen[found.proved[chosen]]):
            found.scores[solved] = self.scores(network, found.labels)[solved]

    def search(
        self, network: MarkovNetwork, found: Found, effort: Effort, threads: Threads
    ) -> None:
        """Improve on what is found, and prove what cuts, elimination and a bounded search can."""
        if len(found.labels) == 1:
            self._cut(network, found, threads)
        if len(chosen := np.flatnonzero(~found.proved)):
            self._eliminate(network, chosen, found, effort, threads)
        np.copyto(found.upper, found.scores.max(axis=1), where=found.proved)

    def _eliminate(
        self,
        network: MarkovNetwork,
        chosen: np.ndarray,
        found: Found,
        effort: Effort,
        threads: Threads,
    ) -> None:
        """Search the chosen subproblems by elimination, which is exact where the effort allows."""
        costs = self.order(chosen, threads)
        allowance = self.allowance(chosen)
        stored = costs[:, KEPT] + costs[:, LARGEST]
        is_narrow = costs[:, WORK] <= effort.search + allowance
        is_narrow &= stored <= effort.tables + allowance
        if not fits(1.5 * threads.n_threads * stored.max(initial=0, where=is_narrow)):
            is_narrow &= stored <= effort.tables
        exact_work = np.full(len(self.sizes), np.inf)
        exact_work[chosen[is_narrow]] = costs[is_narrow, WORK]
        most = np.minimum(costs[:, WORK], effort.tables).max()
        n_numbers = int(max(stored.max(initial=0, where=is_narrow), most))
        largest = int(max(costs[:, LARGEST].max(initial=0, where=is_narrow), most))
        require_memory(
            threads.n_threads * (n_numbers + largest / 2 + self.longest * (self.n_labels + 20)),
            f"Exact inference on {self.longest:,} linked nodes with {self.n_labels:,} labels",
            "Use fewer classes, smaller graphs or a smaller n_jobs.",
        )
        search = self._searcher(network, exact_work, (n_numbers, largest), found, effort, threads)
        work = np.minimum(costs[:, WORK], effort.search + allowance).sum()
        self._share(chosen, threads, work + 100 * self.n_labels * found.labels.size, search)

    def eliminate_cliques(self, network: MarkovNetwork, found: Found, threads: Threads) -> None:
        """Solve the subproblems that go with cliques, with no split bucket, whatever that costs."""
        chosen = np.flatnonzero(self.with_cliques)
        if not len(chosen):
            return
        costs = self.order(chosen, threads)
        room = int((costs[:, KEPT] + costs[:, LARGEST]).max()), int(costs[:, LARGEST].max())
        free = np.zeros(len(self.sizes))
        search = self._searcher(network, free, room, found, Effort(0.0, 0.0), threads)
        self._share(chosen, threads, 10 * costs[:, WORK].sum(), search)
        if threads.interrupted[0]:
            raise CancelledError
        assert found.proved[chosen].all()  # the other methods would leave the cliques out

    def _searcher(
        self,
        network: MarkovNetwork,
        exact_work: np.ndarray,
        room: tuple[int, int],
        found: Found,
        effort: Effort,
        threads: Threads,
    ) -> Callable[[np.ndarray], None]:
        """Return a call that searches some subproblems.

        ``room`` counts the entries of all the tables that are held at once, and of the largest.
        """

        def search(some: np.ndarray) -> None:
            buckets = empty_buckets(self.links, self.longest, *room, threads.interrupted)
            path = empty_path(self.longest, self.n_labels, len(found.labels))
            work = buckets, path, empty_rewritten(network, effort, threads.interrupted)
            problem = network, self.links, self.subproblems, some
            search_subproblems(*problem, exact_work, *work, effort, found)

        return search

    def sums(
        self,
        network: MarkovNetwork,
        chosen: np.ndarray,
        temperature: float,
        sink: Sink,
        threads: Threads,
    ) -> np.ndarray:
        """Run exact sum-product on the chosen subproblems, whose tables must fit in memory.

        The sink gets their marginals. Returns T log Z, of shape (subproblems,), with NaN for those
        that are not chosen.
        """
        costs = self.order(chosen, threads)
        values = np.full(len(self.sizes), np.nan)
        n_numbers = int((costs[:, WORK] + costs[:, KEPT]).max(initial=0))
        largest = int(costs[:, LARGEST].max(initial=0))
        sinks = {}

        def add_up(some: np.ndarray) -> None:
            buckets = empty_buckets(
                self.links, self.longest, n_numbers, largest, threads.interrupted
            )
            sinks[some[0]] = own = with_own_totals(sink)
            for_cliques = clique_sink(own, network.cliques.potentials.rows)
            problem = network, self.links, self.subproblems, some
            sum_subproblems(*problem, buckets, float(temperature), values, own, for_cliques)

        self._share(chosen, threads, 10 * costs[:, WORK].sum(), add_up)
        for first in sorted(sinks):
            add_totals(sink, sinks[first])
        return values


def plan_from(
    network: MarkovNetwork, labels: np.ndarray, k: int = 1
) -> tuple[Plan, MarkovNetwork, Found]:
    """Prepare a search for the k best labellings, starting from a known one of shape (n,).

    Returns the plan, the folded network, and a ``Found`` that has only that labelling.
    """
    plan = Plan(network)
    network = plan.fold(network)
    found = plan.nothing_found(k)
    found.labels[0] = labels
    found.scores[:, :1] = plan.scores(network, found.labels[:1])
    return plan, network, found
