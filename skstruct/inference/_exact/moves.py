"""Improve a labelling by solving random parts of its graph exactly."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.attempts import Effort
from skstruct._compiled.exact.network import MarkovNetwork
from skstruct.inference._exact.limits import Clock
from skstruct.inference._exact.networks import conditioned, score
from skstruct.inference._exact.plan import plan_from

_EFFORT = Effort(2.0**18, 2.0**19)
_PATIENCE = 8
_MOST_ROUNDS = 100


def move_regions(
    network: MarkovNetwork, labels: np.ndarray, penalty: float, clock: Clock
) -> np.ndarray:
    """Return ``labels``, of shape (n,), improved by solving random parts of the network.

    Each round frees a random share of the nodes, and that share grows while they can be solved
    exactly. A forbidden pair costs the penalty.
    """
    soft = network._replace(tables=np.where(network.tables > -np.inf, network.tables, -penalty))
    labels = labels.copy()
    rng = np.random.default_rng(0)
    share = 0.6
    idle = 0
    value = score(soft, labels)
    enough = clock.left / 2
    for _ in range(_MOST_ROUNDS):
        if idle == _PATIENCE or clock.left < enough or not clock.left:
            break
        free = rng.random(len(labels)) < share
        plan, part, found = plan_from(conditioned(soft, labels, free), labels[free])
        plan.search(part, found, _EFFORT, clock.threads)
        labels[free] = found.labels[0]
        share = share + 0.1 * (1 - share) if found.proved.all() else 0.9 * share
        before, value = value, score(soft, labels)
        idle = 0 if value > before else idle + 1
    return labels
