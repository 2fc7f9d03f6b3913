"""The labels that each node may take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skstruct._data import frames
from skstruct._data.samples import locate


class Candidates(NamedTuple):
    """Nodes share the few distinct lists of labels. The first is None, which allows any."""

    which: np.ndarray  # of each node
    lists: list[tuple[Any, ...] | None]

    def table(self, classes: np.ndarray) -> np.ndarray:
        """(lists, K): whether each list holds each class. A class may be given several times."""
        places: dict[Any, list[int]] = {}
        for place, label in enumerate(classes.tolist()):
            places.setdefault(label, []).append(place)
        table = np.zeros((len(self.lists), len(classes)), bool)
        for row, labels in zip(table, self.lists):
            row[
                slice(None) if labels is None else [k for x in labels for k in places.get(x, [])]
            ] = True
        return table

    def place(self, node: int, node_starts: np.ndarray, first: int) -> str:
        """Name a node's entry and its value, for a message."""
        graph, own = locate(node_starts, node)
        return f"X[{first + graph}].candidates[{own}] is {list(self.lists[self.which[node]] or ())}"


def _as_labels(entry: Any) -> tuple[Any, ...] | None:
    if isinstance(entry, Mapping):
        raise TypeError  # its keys would pass for a list, whatever its values say
    if isinstance(entry, (str, bytes)) or not np.iterable(entry):
        entry = entry.item() if isinstance(entry, (np.generic, np.ndarray)) else entry
        return None if entry is None or frames.is_missing(entry) else (entry,)
    return tuple(entry.tolist() if isinstance(entry, np.ndarray) else entry)


def _entries(part: Any, size: int, place: str) -> Sequence[Any]:
    if isinstance(part, (str, bytes, Mapping, set, frozenset)) or not np.iterable(part):
        raise ValueError(
            f"{place} is a {type(part).__name__}, but must list an entry for each node: None, or "
            "the labels that it may take."
        )
    if not hasattr(part, "__len__") or frames.is_frame(part) or hasattr(part, "toarray"):
        raise ValueError(f"{place} is a {type(part).__name__}; pass a list of each node's labels.")
    entries = part.tolist() if isinstance(part, np.ndarray) else list(part)
    if len(entries) != size:
        raise ValueError(f"{place} has {len(entries)} entries, but the graph has {size} nodes.")
    return entries


def flatten_candidates(parts: list[Any], sizes: np.ndarray, first: int) -> Candidates | None:
    """Join the graphs' ``candidates``; None if they rule nothing out."""
    if all(part is None for part in parts):
        return None
    number: dict[tuple[Any, ...] | None, int] = {None: 0}
    which: list[int] = []
    for graph, (part, size) in enumerate(zip(parts, sizes.tolist()), first):
        place, start = f"X[{graph}].candidates", len(which)
        entries: Sequence[Any] = [None] * size if part is None else _entries(part, size, place)
        try:
            for entry in entries:
                labels = tuple(entry) if type(entry) in (list, tuple) else _as_labels(entry)
                which.append(number.setdefault(labels, len(number)))
        except TypeError as error:
            raise ValueError(
                f"{place}[{len(which) - start}] is {entry!r}, but must be None or a list of labels."
            ) from error
    return Candidates(np.array(which, np.int32), list(number)) if len(number) > 1 else None


def _is_mask(labels: tuple[Any, ...] | None, classes: np.ndarray) -> bool:
    """False and True would pass for the labels 0 and 1."""
    if not labels or not set(labels) <= {0, 1}:
        return False
    is_boolean = all(isinstance(label, (bool, np.bool_)) for label in labels)
    return (is_boolean and classes.dtype != bool) or len(labels) == len(np.unique(classes)) > 2


def refuse_masks(
    candidates: Candidates, classes: np.ndarray, node_starts: np.ndarray, first: int
) -> None:
    masks = np.array([_is_mask(labels, classes) for labels in candidates.lists])
    for node in np.flatnonzero(masks[candidates.which])[:1]:
        raise ValueError(
            f"{candidates.place(node, node_starts, first)}, which looks like a mask. List the "
            "labels themselves, as in [classes[row] for row in mask]."
        )


def allowed_by(
    candidates: Candidates, classes: np.ndarray, node_starts: np.ndarray, first: int
) -> np.ndarray:
    """(n, K): whether each node may take each class."""
    refuse_masks(candidates, classes, node_starts, first)
    table = candidates.table(classes)
    for node in np.flatnonzero(table.sum(axis=1)[candidates.which] == 0)[:1]:
        raise ValueError(
            f"{candidates.place(node, node_starts, first)}, which leaves that node none of the "
            f"classes {np.unique(classes).tolist()}. Use None for a node that may take any."
        )
    return table[candidates.which]
