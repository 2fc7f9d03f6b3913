"""Join a frame of nodes and a frame of links into a Graph's fields."""

from __future__ import annotations

from typing import Any

import numpy as np

from skstruct._data import frames
from skstruct._data.conversions import Fields, as_list, listing
from skstruct._utils.warn import warn


def _columns(frame: Any, place: str, names: list[Any], argument: str) -> Any:
    present = frames.names(frame)
    for name in names:
        if (count := present.count(name)) != 1:
            raise ValueError(
                f"{place} has {count or 'no'} columns named {name!r} (it has "
                f"{listing(present)}). Name the right one with {argument}=..."
            )
    return frames.select(frame, [present.index(name) for name in names])


def _column(frame: Any, place: str, name: Any, argument: str) -> Any:
    if np.iterable(name) and not isinstance(name, (str, tuple)):
        raise TypeError(f"{argument} must name one column of {place}; got {type(name).__name__}.")
    return _columns(frame, place, [name], argument)[name]


def _number_nodes(nodes: Any, node_id: Any) -> dict[Any, int]:
    index = getattr(nodes, "index", range(len(nodes)))  # only pandas has one
    is_index = node_id == getattr(index, "name", None) and node_id not in frames.names(nodes)
    if node_id is None or is_index:
        ids, place = list(index), "The index of nodes"
    else:
        ids = frames.items(_column(nodes, "nodes", node_id, "node_id"))
        place = f"nodes[{node_id!r}]"
    numbers: dict[Any, int] = {}
    for row, key in enumerate(ids):
        if frames.is_missing(key):
            raise ValueError(f"{place} has no id in row {row}. Give each node one.")
        if numbers.setdefault(key, row) != row:
            raise ValueError(
                f"{place} holds the id {key!r} more than once. Give each node one row, or name "
                "the column of ids with node_id=..."
            )
    return numbers


def _check_ends(numbers: np.ndarray, ends: list[list[Any]], ids: list[Any]) -> None:
    if not (unknown := numbers < 0).any():
        return
    row, end = np.argwhere(unknown)[0]
    first = f"{ends[end][row]!r}, in row {row} of edges"
    if unknown.all():
        raise ValueError(
            f"No link names a node: the first id is {first}, but the nodes' ids are "
            f"{listing(ids[:11])}. Give the ids one type in both tables, or name their column "
            "with node_id=..."
        )
    warn(
        f"Dropped {unknown.any(axis=1).sum()} of {len(numbers)} links because they name an id that "
        f"is not in nodes. The first is {first}.",
    )


def frame_fields(
    nodes: Any,
    edges: Any,
    node_id: Any,
    ends: Fields,
    features: Any,
    edge_features: Any,
    named: Fields,
) -> tuple[Fields, list[Any]]:
    """Return the fields and the nodes' ids. ``ends`` names the "source" and "target" columns.

    ``named`` has the column, or None, that each of the other fields is read from.
    """
    for place, frame in (("nodes", nodes), ("edges", edges)):
        if not frames.is_frame(frame):
            raise TypeError(
                f"{place} must be a pandas DataFrame, or one of polars; got {type(frame).__name__}."
            )
    names = frames.names(nodes)
    node_id = "id" if node_id is None and "id" in names else node_id
    number = _number_nodes(nodes, node_id)
    columns = [frames.items(_column(edges, "edges", name, key)) for key, name in ends.items()]
    numbers = np.array([[number.get(key, -1) for key in column] for column in columns], np.intp).T
    _check_ends(numbers, columns, list(number))
    keep = np.flatnonzero((numbers >= 0).all(axis=1))
    fields: Fields = {"edges": numbers[keep]}
    for field, column in named.items():
        if column is not None:
            fields[field] = _column(nodes, "nodes", column, field)
    if features is None:
        others = [i for i, name in enumerate(names) if name not in (node_id, *named.values())]
        fields["features"] = frames.select(nodes, others)
    else:
        fields["features"] = _columns(nodes, "nodes", as_list(features), "features")
    if edge_features is not None:
        chosen = _columns(edges, "edges", as_list(edge_features), "edge_features")
        fields["edge_features"] = frames.take(chosen, keep, renumber=False)
    return fields, list(number)
