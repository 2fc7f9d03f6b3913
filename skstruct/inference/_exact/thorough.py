"""Search each component of a network for as long as the clock allows."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.attempts import Effort
from skstruct._compiled.exact.network import Found, MarkovNetwork
from skstruct._utils.memory import fits
from skstruct.inference._exact.integer_program import search_by_highs
from skstruct.inference._exact.limits import Clock
from skstruct.inference._exact.networks import best_distinct
from skstruct.inference._exact.plan import QUICK, Plan

_MOST_TABLES = 2.0**26
_PER_SECOND = 1.5e8  # entries of tables; the search then takes about a quarter of the time
_LONGEST = 60.0  # seconds of which that share is taken


def _effort(seconds: float) -> Effort:
    search = _PER_SECOND * min(seconds, _LONGEST)
    return Effort(min(search, _MOST_TABLES if fits(4 * _MOST_TABLES) else QUICK.tables), search)


def _search_one(network: MarkovNetwork, found: Found, clock: Clock, share: float) -> None:
    """Improve what is found for one component, within a share of the time that is left."""
    k = len(found.labels)
    until = clock.left * (1 - share) if clock.left < np.inf else 0.0
    if clock.limits.engine == "auto":
        whole = Plan(network, starts=np.array([0, len(network.unary)]))
        whole.search(whole.fold(network), found, _effort(clock.left * share), clock.threads)
    if found.proved[0] or clock.left <= until:
        return
    searched = search_by_highs(network, k, clock.left - until)
    known = [*found.labels[found.scores[0] > -np.inf], *searched.labellings]
    rows, scores = best_distinct(network, known, k)
    found.labels[: len(rows)], found.scores[0, : len(rows)] = rows, scores
    found.proved[0] = searched.proved
    found.upper[0] = found.scores.max() if searched.proved else min(found.upper[0], searched.upper)


def search_thoroughly(plan: Plan, network: MarkovNetwork, found: Found, clock: Clock) -> None:
    """Search the subproblems that are not yet proved, the smallest first.

    Each may take half of the time that is left, or its share of the nodes if that is more.
    """
    left = np.flatnonzero(~found.proved)
    left = left[np.argsort(plan.sizes[left], kind="stable")]
    for index, rest in zip(left, plan.sizes[left][::-1].cumsum()[::-1]):
        if not clock.left:
            return
        nodes = plan.nodes_of(np.array([index]))
        own = Found(
            found.labels.take(nodes, axis=1), *(part[index : index + 1] for part in found[1:])
        )
        share = max(len(nodes) / rest, 0.5)
        _search_one(plan.part(network, nodes), own, clock, share)
        found.labels[:, nodes] = own.labels
