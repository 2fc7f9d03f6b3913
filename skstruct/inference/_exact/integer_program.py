"""The best labellings by HiGHS's branch and cut."""

from __future__ import annotations

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.exact.network import MarkovNetwork
from skstruct._utils.threads import aside
from skstruct.inference._exact.networks import score

_OPTIMAL, _INFEASIBLE = 0, 2
_SIZE = 1e4
_TOLERANCE = 1e-6  # the largest cost is scaled, since HiGHS's tolerance is absolute
_PER_SECOND = 20_000  # variables; HiGHS would overrun its time limit just to take in more


class Searched(NamedTuple):
    """The outcome of a search of one network."""

    labellings: list[np.ndarray]  # each of shape (n,)
    upper: float  # a bound on the best score
    proved: bool


def _agreement(network: MarkovNetwork, nodes: np.ndarray, pairs: np.ndarray) -> sp.csr_array:
    """Return the matrix of the local polytope's equations, with a column for each variable.

    The masks ``nodes`` (n, K) and ``pairs`` (m, K, K) say which labels and pairs have a variable.
    The first n rows sum each node's labels. The others sum a row or a column of an edge's table,
    less the label that it must equal.
    """
    (n_nodes, n_labels), n_edges = nodes.shape, len(pairs)
    column = np.cumsum(nodes).reshape(nodes.shape) - 1
    edge, *labels = np.nonzero(pairs)
    rows, columns, signs = [np.nonzero(nodes)[0]], [column[nodes]], [1.0]
    for side, label in enumerate(labels):
        first = n_nodes + side * n_edges * n_labels
        ends = network.ends[:, side]
        rows += [first + edge * n_labels + label, first + np.flatnonzero(nodes[ends])]
        columns += [nodes.sum() + np.arange(len(edge)), column[ends][nodes[ends]]]
        signs += [1.0, -1.0]
    values = np.repeat(signs, list(map(len, rows)))
    places = tuple(np.concatenate(part, dtype=np.int32) for part in (rows, columns))
    shape = n_nodes + 2 * n_edges * n_labels, nodes.sum() + len(edge)
    return sp.csr_array((values, places), shape)


def _solve(network: MarkovNetwork, k: int, seconds: float) -> Searched:
    """Find the best labelling k times, each time ruling out those before."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    deadline = time.monotonic() + seconds
    nodes = network.unary > -np.inf
    source, target = nodes[network.ends.T]
    pairs = (network.tables > -np.inf)[network.table_of] & source[:, :, None] & target[:, None, :]
    if not nodes.any(axis=1).all():
        return Searched([], -np.inf, True)
    if pairs.sum() > _PER_SECOND * max(seconds, 1):
        return Searched([], np.inf, False)
    edge, a, b = np.nonzero(pairs)
    scores = np.append(network.unary[nodes], network.tables[network.table_of[edge], a, b])
    unit = np.abs(scores).max() / _SIZE or 1.0
    matrix = _agreement(network, nodes, pairs)
    right = (np.arange(matrix.shape[0]) < len(nodes)).astype(np.float64)
    constraints = [LinearConstraint(matrix, right, right)]
    labellings: list[np.ndarray] = []
    upper = np.inf
    status = _OPTIMAL
    n_choices = nodes.sum()
    while len(labellings) < k and status == _OPTIMAL:
        search = partial(
            milp,
            -scores / unit,
            integrality=np.arange(len(scores)) < n_choices,
            bounds=Bounds(0, 1),
            constraints=constraints,
            options={"mip_rel_gap": 0.0, "time_limit": max(deadline - time.monotonic(), 1e-3)},
        )
        result = aside(search, abandon=True)
        status = result.status
        if not labellings and result.get("mip_dual_bound") is not None:
            upper = unit * (_TOLERANCE - result.mip_dual_bound)
        if result.x is not None:
            taken = result.x[:n_choices] > 0.5
            chosen = np.zeros_like(nodes)
            chosen[nodes] = taken
            labellings.append(chosen.argmax(axis=1))
            row = np.append(taken, np.zeros(len(edge)))[None]
            constraints.append(LinearConstraint(sp.csr_array(row), -np.inf, len(nodes) - 1))
    # Beside a huge cost, HiGHS cannot tell the usual ones apart. With k = 1 some are but rounding.
    sizes = np.abs(scores) / unit
    is_blurred = np.mean((sizes > (k == 1) * 1e-13 * _SIZE) & (sizes < 1e3 * _TOLERANCE)) > 0.05
    is_proved = status in (_OPTIMAL, _INFEASIBLE) and not (is_blurred and labellings)
    return Searched(labellings, upper + 10 * unit * is_blurred, is_proved)


def search_by_highs(network: MarkovNetwork, k: int, seconds: float) -> Searched:
    """Search for the k best labellings of a network, for at most some seconds.

    Huge costs can blur the answer. The entries that are too costly to beat the k found are then
    forbidden, and the search is run again.
    """
    deadline = time.monotonic() + seconds
    searched = _solve(network, k, seconds)
    if searched.proved or len(searched.labellings) < k or time.monotonic() >= deadline:
        return searched
    tops = network.unary.max(axis=1, keepdims=True), network.tables.max(axis=(1, 2), keepdims=True)
    worst = min(score(network, labels) for labels in searched.labellings)
    depth = 2 * (tops[0].sum() + tops[1][network.table_of].sum() - worst) + 1e-9 * abs(worst)
    parts = network.unary, network.tables
    unary, tables = (np.where(x < top - depth, -np.inf, x) for x, top in zip(parts, tops))
    if np.array_equal(unary, network.unary) and np.array_equal(tables, network.tables):
        return searched
    pruned = network._replace(unary=unary, tables=tables)
    again = search_by_highs(pruned, k, deadline - time.monotonic())
    return again._replace(labellings=searched.labellings + again.labellings)
