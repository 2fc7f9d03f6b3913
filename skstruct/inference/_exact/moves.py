"""Improve a labelling by solving random parts of its graph exactly."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.attempts import Effort
from skstruct._compiled.exact.network import MarkovNetwork
from skstruct.inference._exact.limits import Clock
from skstruct.inference._exact.networks import conditioned, score
from skstruct.inference._exact.plan import Plan

_EFFORT = Effort(2.0**18, 2.0**19)
_PATIENCE, _MOST_ROUNDS = 8, 100


def move_regions(
    network: MarkovNetwork, labels: np.ndarray, penalty: float, clock: Clock
) -> np.ndarray:
    """The parts grow while they can be solved. A forbidden entry costs the penalty."""
    soft = network._replace(tables=np.where(network.tables > -np.inf, network.tables, -penalty))
    labels, rng, share, idle = labels.copy(), np.random.default_rng(0), 0.6, 0
    value, enough = score(soft, labels), clock.left / 2
    for _ in range(_MOST_ROUNDS):
        if idle == _PATIENCE or clock.left < enough or not clock.left:
            break
        free = rng.random(len(labels)) < share
        plan = Plan(part := conditioned(soft, labels, free))
        part, found = plan.fold(part), plan.nothing_found(1)
        found.labels[0] = labels[free]
        found.scores[...] = plan.scores(part, found.labels)
        plan.search(part, found, _EFFORT, clock.threads)
        labels[free], before = found.labels[0], value
        share = share + 0.1 * (1 - share) if found.proved.all() else 0.9 * share
        value = score(soft, labels)
        idle = 0 if value > before else idle + 1
    return labels
