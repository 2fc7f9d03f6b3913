"""The k best labellings of each graph of a network, by the method that suits each part."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.network import Found, MarkovNetwork
from skstruct._utils.threads import Threads
from skstruct.inference._exact.limits import Clock, Limits
from skstruct.inference._exact.networks import score
from skstruct.inference._exact.plan import QUICK, Plan
from skstruct.inference._exact.wide import WideSearch


def find_best(
    plan: Plan,
    network: MarkovNetwork,
    k: int,
    graph_of_subproblem: np.ndarray,
    limits: Limits,
    threads: Threads,
    per_node: float = 0.0,
) -> Found:
    """Find the k best labellings of each subproblem of a folded network.

    ``graph_of_subproblem`` is (subproblems,). With k above 1, the subproblems must be whole graphs.

    Those of a graph that the quick methods leave unproved are searched as one, and the first of
    them holds the scores of them all. That search may end with a gap of ``per_node`` for each of
    its nodes. Subproblems that go with cliques are eliminated, so their tables must fit in memory.
    """
    found = plan.nothing_found(k)
    plan.eliminate_cliques(network, found, threads)
    if limits.engine == "auto":
        plan.search(network, found, QUICK, threads)
    if found.proved.all():
        return found
    left = np.flatnonzero(~found.proved)
    for unproved in np.split(left, np.flatnonzero(np.diff(graph_of_subproblem[left])) + 1):
        nodes = plan.nodes_of(unproved)
        part = plan.part(network, nodes)
        search = WideSearch(part, Clock(limits, threads), per_node * len(nodes))
        search.offer(found.labels[found.scores[unproved[0]].argmax(), nodes])
        search.upper = float(found.upper[unproved].sum())
        labellings, upper, proved = search.best() if k == 1 else search.several(k)
        found.scores[unproved], found.upper[unproved] = 0.0, 0.0
        found.proved[unproved] = proved
        found.scores[unproved[0]], found.upper[unproved[0]] = -np.inf, upper
        found.labels[0, nodes] = search.labels
        for row, labels in enumerate(labellings):
            found.labels[row, nodes] = labels
            found.scores[unproved[0], row] = score(part, labels)
    return found
