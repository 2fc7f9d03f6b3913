"""The sum-product message of one edge, at any temperature.

While a table's range is at most ``SCALED_RANGE`` temperatures, messages are scaled probabilities:
the table's exponentials are worked out once, and a message is a matrix product. With a greater
range they stay in the log domain, where nearly all terms are negligible and are passed over.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.products import max_plus, weighted_sum
from skstruct._compiled.algebra.rows import gather
from skstruct._compiled.algebra.vectors import exp, exponentiate, fill, largest, log, table_range
from skstruct._compiled.graphs.potentials import Potentials
from skstruct._compiled.toolchain.arrays import Floats1D
from skstruct._compiled.toolchain.decorators import inline, routine
from skstruct._compiled.toolchain.simd import LANES, any_greater, load, maximum, store, zeros

# A term that underflows at e⁻⁷⁰⁸ can be magnified by the range twice, and must stay negligible.
SCALED_RANGE = 300.0
NEGLIGIBLE = -37.0  # e⁻³⁷ is below rounding
NO_MASS = 1e-18  # a marginal this small is passed over
KEY, TEMPERATURE, COST, TOP, RANGE, EXEMPT, SAVED = range(7)


class Factor(NamedTuple):
    """The edge table in use, and its transpose.

    With top for its greatest entry, it is stored as exp((θ − top) / T) for scaled probabilities,
    and as θ − top for the log domain. A factor cost is counted in every entry, and then taken off
    the edge's true one. So edges that differ only in their true labels share the exponentials.
    """

    by_source: Floats1D  # (K · padded K,), with a row for each label of the source
    by_target: Floats1D  # (K · padded K,), with a row for each label of the target
    # (7,): the row of features, temperature and cost that it was made for; its top and range; and
    # the entry that is exempt from the cost (or −1), with the value that it had before
    facts: Floats1D
    table: Floats1D  # (K · padded K,) scratch
    terms: Floats1D  # (padded K,) scratch


def empty_factor(n_labels: int, width: int, has_edges: bool) -> Factor:
    size = n_labels * width * has_edges
    return Factor(zeros(size), zeros(size), np.full(7, -1.0), zeros(size), zeros(width))


@inline
def is_scaled(factor: Factor) -> bool:
    """Whether the table in use takes scaled probabilities, and not the log domain."""
    return factor.facts[RANGE] <= SCALED_RANGE * factor.facts[TEMPERATURE]


@routine
def _prepare(factor: Factor, table: np.ndarray, padding: np.ndarray, n_labels: int) -> None:
    width = len(padding)
    bottom, top = table_range(table, n_labels, width)
    factor.facts[TOP] = top + factor.facts[COST]
    factor.facts[RANGE] = top + factor.facts[COST] - bottom
    factor.facts[EXEMPT] = -1
    scaled = is_scaled(factor)
    inverse_temperature = 1 / factor.facts[TEMPERATURE]
    fill(factor.by_target, 0.0 if scaled else -np.inf)
    for a in range(n_labels):
        for k in range(0, width, LANES):
            score = load(table, a * width + k) - top + load(padding, k)
            store(
                factor.by_source,
                a * width + k,
                exp(score * inverse_temperature) if scaled else score,
            )
        for b in range(n_labels):
            factor.by_target[b * width + a] = factor.by_source[a * width + b]


@inline
def _set_entry(factor: Factor, at: int, value: float) -> None:
    source, target = divmod(at, len(factor.terms))
    factor.by_source[at] = value
    factor.by_target[target * len(factor.terms) + source] = value


@routine
def _exempt(factor: Factor, at: int) -> None:
    """Take the cost off one entry, and put it back on the entry that was exempt before."""
    facts = factor.facts
    if facts[EXEMPT] >= 0:
        _set_entry(factor, int(facts[EXEMPT]), facts[SAVED])
    facts[EXEMPT] = at
    facts[SAVED] = factor.by_source[at]
    if is_scaled(factor):
        _set_entry(factor, at, facts[SAVED] * math.exp(-facts[COST] / facts[TEMPERATURE]))
    else:
        _set_entry(factor, at, facts[SAVED] - facts[COST])


@inline
def select(factor: Factor, theta: Potentials, edge: int, temperature: float) -> None:
    """Make an edge's table the one in use, unless it already is."""
    facts, costs = factor.facts, theta.edge_costs
    key = theta.edges.row[edge]
    cost = costs.cost[edge] if len(costs.cost) else 0.0
    if facts[KEY] != key or facts[TEMPERATURE] != temperature or facts[COST] != cost:
        facts[KEY], facts[TEMPERATURE], facts[COST] = key, temperature, cost
        table = gather(theta.edges, theta.edge_table, edge, factor.table)
        _prepare(factor, table, theta.padding, theta.n_labels)
    if cost > 0:
        _exempt(factor, costs.true_entry[edge])


@routine
def _send_in_logs(
    out: np.ndarray, scores: np.ndarray, table: np.ndarray, factor: Factor, n_labels: int
) -> None:
    temperature = factor.facts[TEMPERATURE]
    terms = factor.terms
    width = len(out)
    inverse_temperature = 1 / temperature
    cutoff = NEGLIGIBLE * temperature
    floor = largest(scores) - factor.facts[RANGE] + cutoff
    max_plus(out, table, scores[:n_labels])
    fill(terms, 0.0)
    for b in range(n_labels):
        if scores[b] >= floor:
            for k in range(0, width, LANES):
                shortfall = scores[b] + load(table, b * width + k) - load(out, k)
                if any_greater(shortfall, cutoff):
                    store(terms, k, load(terms, k) + exp(shortfall * inverse_temperature))
    for k in range(0, width, LANES):
        if any_greater(load(terms, k), 1.0):
            store(out, k, load(out, k) + temperature * log(maximum(load(terms, k), 1.0)))


@inline
def send_soft(
    out: np.ndarray, scores: np.ndarray, factor: Factor, from_source: bool, n_labels: int
) -> None:
    """out[a] = T log Σ_b exp((scores[b] + θ[b, a] − top) / T), along or against the edge."""
    table = factor.by_source if from_source else factor.by_target
    if not is_scaled(factor):
        _send_in_logs(out, scores, table, factor, n_labels)
        return
    temperature = factor.facts[TEMPERATURE]
    top = exponentiate(factor.terms, scores, temperature)
    weighted_sum(out, table, factor.terms[:n_labels])
    for k in range(0, len(out), LANES):
        store(out, k, top + temperature * log(load(out, k)))
