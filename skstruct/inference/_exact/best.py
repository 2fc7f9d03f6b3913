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
    graph_of_run: np.ndarray,
    limits: Limits,
    threads: Threads,
    per_node: float = 0.0,
) -> Found:
    """Search a folded network. With k above 1, the runs must be whole graphs.

    What is left of a graph after the quick methods is searched as one, and the first of those runs
    holds the scores of them all. That search may end within ``per_node`` for each of its nodes.
    """
    found = plan.nothing_found(k)
    if limits.engine == "auto":
        plan.search(network, found, QUICK, threads)
    if found.proved.all():
        return found
    left = np.flatnonzero(~found.proved)
    for runs in np.split(left, np.flatnonzero(np.diff(graph_of_run[left])) + 1):
        nodes = plan.nodes_of(runs)
        part = plan.part(network, nodes)
        search = WideSearch(part, Clock(limits, threads), per_node * len(nodes))
        search.offer(found.labels[found.scores[runs[0]].argmax(), nodes])
        search.upper = float(found.upper[runs].sum())
        labellings, upper, proved = search.best() if k == 1 else search.several(k)
        found.scores[runs], found.upper[runs], found.proved[runs] = 0.0, 0.0, proved
        found.scores[runs[0]], found.upper[runs[0]] = -np.inf, upper
        found.labels[0, nodes] = search.labels
        for row, labels in enumerate(labellings):
            found.labels[row, nodes], found.scores[runs[0], row] = labels, score(part, labels)
    return found
