"""Make fields, and take parts of them."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.exact.field import Field, Links, link


def make_field(
    unary: np.ndarray, ends: np.ndarray, tables: np.ndarray, table_of: np.ndarray | None = None
) -> Field:
    """Without ``table_of``, there is one table in all or one for each edge."""
    if table_of is None:
        table_of = np.arange(len(ends), dtype=np.int32) * (len(tables) > 1)
    parts = zip((unary, ends, table_of, tables), (np.float64, np.int32, np.int32, np.float64))
    return Field(*(np.require(part, kind, ["C", "W", "A"]) for part, kind in parts))


def make_links(field: Field) -> Links:
    n_nodes, slots = len(field.unary), np.empty((2, 2 * len(field.ends)), np.int32)
    allowed = np.empty(field.unary.shape, np.int32)
    links = Links(np.empty(n_nodes, np.int32), allowed, np.zeros(n_nodes + 1, np.int64), *slots)
    link(field, links)
    return links


def induced(field: Field, nodes: np.ndarray, edges: np.ndarray) -> Field:
    """The field of some rising nodes, and of some edges among them."""
    ends = np.searchsorted(nodes, field.ends[edges])
    used, table_of = np.unique(field.table_of[edges], return_inverse=True)
    return make_field(field.unary[nodes], ends, field.tables[used], table_of)


def edges_among(field: Field, mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask[field.ends[:, 0]] & mask[field.ends[:, 1]])


def held(field: Field, labels: np.ndarray, free: np.ndarray) -> Field:
    """The field of the free nodes, when the others are held to their labels."""
    unary = field.unary.copy()
    for side, tables in enumerate([field.tables.transpose(0, 2, 1), field.tables]):
        own, other = field.ends[:, side], field.ends[:, 1 - side]
        border = np.flatnonzero(free[own] & ~free[other])
        np.add.at(unary, own[border], tables[field.table_of[border], labels[other[border]]])
    return induced(field._replace(unary=unary), np.flatnonzero(free), edges_among(field, free))


def terms(field: Field, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each node and each edge adds to a labelling's score."""
    source, target = labels[field.ends.T]
    return field.unary[np.arange(len(labels)), labels], field.tables[field.table_of, source, target]


def score(field: Field, labels: np.ndarray) -> float:
    return float(sum(map(np.sum, terms(field, labels))))


def best_distinct(
    field: Field, labellings: list[np.ndarray], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k best of some labellings, best first, and their scores."""
    rows = {row.astype(np.int32).tobytes(): row for row in labellings}.values()
    labels = np.array(list(rows), np.int32).reshape(-1, len(field.unary))
    scores = np.array([score(field, row) for row in labels])
    best = np.argsort(-scores, kind="stable")[:k]
    return labels[best], scores[best]
