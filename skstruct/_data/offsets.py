"""Fixed scores for each node and class, which are added to the unaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._data import frames
from skstruct._data.features import LARGEST_FEATURE, Field, as_matrix, is_moderate
from skstruct._data.samples import locate

OFFSETS = Field("offsets", "node", None)
Header = tuple[Any, ...] | int | None  # a frame's names, an array's width, or None for no offsets


class Offsets(NamedTuple):
    """The offsets of a batch, whose columns are matched to the classes once those are known."""

    values: np.ndarray  # (n, most columns); each graph has its own columns first, and then zeros
    which: np.ndarray  # (n,): the place of each node's header
    headers: list[Header]

    def in_order(self, table: np.ndarray) -> Offsets:
        """Give the same graphs some (n, K) scores that are in the order of the classes."""
        headers = [None if header is None else table.shape[1] for header in self.headers]
        return Offsets(table, self.which, list(headers))

    def among(self, keep: np.ndarray) -> Offsets:
        """Keep the nodes of a mask."""
        return self._replace(values=self.values[keep], which=self.which[keep])

    def is_lacking(self) -> np.ndarray:
        """(n,): whether each node's graph came without offsets."""
        return np.array([header is None for header in self.headers])[self.which]

    def table(self, names: np.ndarray, node_starts: np.ndarray, first: int) -> np.ndarray:
        """Return (n, K) scores. ``names`` has the class of each label; states share their own."""
        classes, class_of_label = np.unique(names, return_inverse=True)
        table = np.zeros((len(self.values), len(names)))
        for number, header in enumerate(self.headers):
            nodes = np.flatnonzero(self.which == number)
            if header is None or not len(nodes):
                continue
            place = f"X[{first + locate(node_starts, nodes[0])[0]}].offsets"
            columns = _columns_of(classes.tolist(), header, place)
            table[nodes] = self.values[np.ix_(nodes, columns[class_of_label])]
        return table


def _columns_of(classes: list[Any], header: tuple[Any, ...] | int, place: str) -> np.ndarray:
    """Return the (K,) column of each class."""
    if isinstance(header, tuple):
        # A polars frame, or one that was read from a file, has only strings for names.
        for wanted in (classes, list(map(str, classes))):
            if all(header.count(label) == 1 for label in wanted):
                return np.array([header.index(label) for label in wanted])
        if header != tuple(range(len(header))):
            raise ValueError(
                f"{place} has the columns {list(header)}, but needs one named for each class: "
                f"{classes}."
            )
        header = len(header)
    if header != len(classes):
        raise ValueError(
            f"{place} has {header} columns, but needs one for each class, in this order: "
            f"{classes}. If y or a fold may lack a class, pass a DataFrame that names them."
        )
    return np.arange(header)


def _as_table(part: Any, n_nodes: int, field: Field, index: int) -> np.ndarray:
    """Check one graph's offsets, and return them as an (n_nodes, columns) array."""
    place = field.place(index)
    if getattr(part, "requires_grad", False):
        raise TypeError(
            f"{place} is a tensor with a gradient, but offsets are fixed: pass "
            "scores.detach().cpu(). To train the network too, use skstruct.torch."
        )
    if getattr(part, "shape", None) == (n_nodes,) and n_nodes:
        raise ValueError(
            f"{place} has one score for each node, but needs a column for each class. For the "
            "decision_function of two classes, pass np.c_[-scores / 2, scores / 2]."
        )
    table = as_matrix(part, field, index)
    table = table.toarray() if sp.issparse(table) else table
    if len(table) != n_nodes:
        raise ValueError(
            f"{place} has {len(table)} rows, but the graph has {n_nodes} nodes. Give one row for "
            "each node, and one column for each class."
        )
    return table


def _check_finite(values: np.ndarray, node_starts: np.ndarray, field: Field) -> None:
    if is_moderate(values):
        return
    row, column = np.argwhere(~(np.abs(values) < LARGEST_FEATURE))[0]
    graph, node = locate(node_starts, row)
    value = values[row, column]
    cure = "Offsets must be finite numbers of moderate size."
    if value < 0:
        cure = (
            "For probabilities that may be 0, pass np.log(probabilities + 0.001); to rule a label "
            "out, use candidates."
        )
    found = "NaN" if np.isnan(value) else f"{value:g}"
    raise ValueError(f"{field.place(graph)} has {found} at node {node}, column {column}. {cure}")


def stack_offsets(parts: Sequence[Any], node_starts: np.ndarray, first: int) -> Offsets | None:
    """Check and join the graphs' ``offsets``, from place ``first`` in X; None if none has any."""
    if all(part is None for part in parts):
        return None
    field = OFFSETS._replace(first=first)
    sizes = np.diff(node_starts)
    numbers: dict[Header, int] = {}
    which = []
    tables = []
    for index, (part, size) in enumerate(zip(parts, sizes.tolist())):
        table = np.empty((size, 0)) if part is None else _as_table(part, size, field, index)
        header: Header = None if part is None else table.shape[1]
        if frames.is_frame(part):
            header = tuple(frames.names(part))
        which.append(numbers.setdefault(header, len(numbers)))
        tables.append(table)
    values = np.zeros((node_starts[-1], max(table.shape[1] for table in tables)))
    for start, table in zip(node_starts.tolist(), tables):
        values[start : start + len(table), : table.shape[1]] = table
    _check_finite(values, node_starts, field)
    return Offsets(values, np.repeat(which, sizes).astype(np.int32), list(numbers))
