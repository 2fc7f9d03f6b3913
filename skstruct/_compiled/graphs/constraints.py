"""Keep the tables of weights within their constraints while a solver adds to them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import PLAIN, Rows
from skstruct._compiled.toolchain.arrays import Flags1D, Floats1D, Floats2D
from skstruct._compiled.toolchain.decorators import inline


class TableRules(NamedTuple):
    """The constraints on the tables of edge weights, of which each edge feature has one.

    For an attractive table, the dual's vector v is the weights plus ``rest``.
    """

    mirror: Floats1D  # (tables,): 1 if symmetric, −1 if antisymmetric, and otherwise 0
    is_attractive: Flags1D  # (tables,)
    rest: Floats2D  # (tables, K · padded K); no rows unless some table is attractive
    threshold: float  # of L1
    is_free: bool  # no table has a constraint


@inline
def _feature(rows: Rows, at: int) -> tuple[int, float]:
    if rows.kind == PLAIN:
        return at, 1.0
    return rows.indices[at], rows.data[at]


@inline
def _features(rows: Rows, edge: int) -> range:
    row = rows.row[edge]
    if rows.kind == PLAIN:
        return range(np.int64(row), row + 1)
    return range(rows.indptr[row], rows.indptr[row + 1])


@inline
def _keep_sign(tables: np.ndarray, rules: TableRules, table: int, at: int, sign: float) -> None:
    dual = tables[table, at] + rules.rest[table, at]
    tables[table, at] = sign * max(sign * dual - rules.threshold, 0.0)
    rules.rest[table, at] = dual - tables[table, at]


@inline
def constrain_tables(
    rows: Rows, tables: np.ndarray, edge: int, n_labels: int, width: int, rules: TableRules
) -> None:
    """Bring the tables of an edge's features back within their constraints."""
    for at in _features(rows, edge):
        table = _feature(rows, at)[0]
        own = tables[table]
        mirror = rules.mirror[table]
        for a in range(n_labels if mirror else 0):
            for b in range(a + 1):
                mean = 0.5 * (own[a * width + b] + mirror * own[b * width + a])
                own[a * width + b], own[b * width + a] = mean, mirror * mean
        for a in range(n_labels if rules.is_attractive[table] else 0):
            for b in range(n_labels):
                _keep_sign(tables, rules, table, a * width + b, 1.0 if a == b else -1.0)


@inline
def add_pair(
    rows: Rows,
    tables: np.ndarray,
    edge: int,
    pair: int,
    width: int,
    amount: float,
    rules: TableRules,
) -> None:
    """Add to one entry of an edge's tables, and keep their symmetry.

    If the rules have a ``rest``, the signs of attractive tables are kept too.
    """
    for at in _features(rows, edge):
        table, value = _feature(rows, at)
        if rules.mirror[table] == 0:
            tables[table, pair] += amount * value
            continue
        mirrored = pair % width * width + pair // width
        tables[table, pair] += 0.5 * amount * value
        tables[table, mirrored] += 0.5 * amount * value * rules.mirror[table]
        if len(rules.rest) and rules.is_attractive[table]:
            for side in range(2):
                entry = mirrored if side else pair
                _keep_sign(tables, rules, table, entry, 1.0 if pair == mirrored else -1.0)
