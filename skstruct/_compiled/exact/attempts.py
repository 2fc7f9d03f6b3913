"""Search with ever larger tables, starting again when a search has taken as long as they would.

Split buckets give a far closer bound once dual ascent has evened out the potentials.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.exact.ascent import Dual, rewrite, start_afresh, sweep_edges
from skstruct._compiled.exact.buckets import Buckets
from skstruct._compiled.exact.maxima import OVERHEAD, eliminate
from skstruct._compiled.exact.network import Found, Links, MarkovNetwork, Subproblems, nodes_of
from skstruct._compiled.exact.search import Path, search
from skstruct._compiled.toolchain.arrays import Floats1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry

_FIRST_CAP = 300
_FIRST_SWEEPS, _MOST_SWEEPS = 10, 100


class Effort(NamedTuple):
    """The most work on one subproblem, in entries of tables."""

    tables: float  # in one elimination with split buckets
    search: float  # in the search after the last of those


class Rewritten(NamedTuple):
    """One thread's room for a subproblem's potentials after dual ascent."""

    dual: Dual
    edges: Longs1D  # (m,): room to list the subproblem's edges
    network: MarkovNetwork


def empty_rewritten(network: MarkovNetwork, effort: Effort, interrupted: np.ndarray) -> Rewritten:
    n_labels, n_edges = network.unary.shape[1], len(network.ends)
    messages = np.empty((2 * n_edges, n_labels))
    scratch = np.empty((2, n_labels))
    dual = Dual(np.empty_like(network.unary), messages, scratch, interrupted)
    n_tables = min(n_edges, int(effort.tables / _FIRST_SWEEPS / n_labels**2) + 1)
    tables = np.empty((n_tables, n_labels, n_labels))
    table_of = np.empty_like(network.table_of)
    room = MarkovNetwork(dual.belief, network.ends, table_of, tables)
    return Rewritten(dual, np.empty(n_edges, np.int64), room)


@entry
def search_subproblems(
    network: MarkovNetwork,
    links: Links,
    subproblems: Subproblems,
    chosen: Longs1D,
    exact_work: Floats1D,
    buckets: Buckets,
    path: Path,
    rewritten: Rewritten,
    effort: Effort,
    found: Found,
) -> None:
    """Improve ``found`` for the ordered subproblems that ``chosen``, a 1-d array, names.

    ``exact_work`` (subproblems,) is the cost of elimination with no split buckets, or ∞ where that
    is too much. Those with a finite cost are sure to be proved.
    """
    for index in chosen:
        nodes = nodes_of(subproblems, index)
        most, n_slots = 2, 0
        for node in nodes:
            most = max(most, links.n_allowed[node])
            n_slots += links.starts[node + 1] - links.starts[node]
        cap, growth = float(most**3), float(most if most > 3 else most**2)
        while cap * most <= _FIRST_CAP:
            cap *= most
        sweep = n_slots * (network.unary.shape[1] ** 2 + 8)
        edges = rewritten.edges[:0]
        expected = len(nodes) * (cap + 2 * OVERHEAD) + _FIRST_SWEEPS * sweep
        is_last = False
        while not (is_last or found.proved[index]):
            is_last = exact_work[index] <= 3 * expected or expected > effort.tables or n_slots == 0
            if is_last and exact_work[index] == np.inf:
                break
            if not is_last:
                if len(edges) == 0:
                    n_edges = start_afresh(network, links, nodes, rewritten.dual, rewritten.edges)
                    edges = rewritten.edges[:n_edges]
                n_sweeps = min(max(int(expected / sweep), _FIRST_SWEEPS), _MOST_SWEEPS)
                sweep_edges(network, edges, rewritten.dual, n_sweeps)
                rewrite(network, edges, rewritten.dual, rewritten.network)
            own, limit = (network, np.inf) if is_last else (rewritten.network, effort.tables)
            bound, work = eliminate(own, links, nodes, buckets, np.inf if is_last else cap, limit)
            if work == np.inf:
                expected = np.inf
                continue
            budget = 2 * max(work, expected)
            cap *= growth
            expected = max(work * growth / 1.2, 1.5 * expected)
            if expected > effort.tables and exact_work[index] == np.inf:
                budget = effort.search
            found.upper[index] = min(found.upper[index], bound)
            found.proved[index] = bound == -np.inf or (
                search(own, links, nodes, buckets, path, bound, budget, found, index)
            )
