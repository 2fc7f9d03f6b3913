"""Join a frame of nodes and a frame of links into a Graph's fields."""

from __future__ import annotations

import re
from numbers import Integral
from typing import Any

import numpy as np

from skstruct._data import frames
from skstruct._data.conversions import Fields, as_list, listing
from skstruct._utils.warn import warn

# Such as "node_id", "paperID", and what pandas calls an index that was saved without a name.
_LIKE_AN_ID = re.compile(r"(?i:(.*[\W_])?(id|idx|index|node)|unnamed: 0)|.*[a-z]I[dD]")
_FIRST_ROWS = 50  # enough to rule out nearly every column of features as the ids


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


def _index(nodes: Any) -> Any:
    return getattr(nodes, "index", range(len(nodes)))  # only pandas has one


def _values(nodes: Any, name: Any) -> list[Any]:
    return frames.items(_column(nodes, "nodes", name, "node_id"))


def _possible_ids(nodes: Any, taken: list[Any]) -> dict[Any, list[Any]]:
    """Return the columns, apart from some, that hold distinct integers or strings."""

    def are_ids(values: list[Any] | tuple[Any, ...]) -> bool:
        has_types = all(isinstance(v, (str, Integral)) and not isinstance(v, bool) for v in values)
        return has_types and len(set(values)) == len(values)

    names = frames.names(nodes)
    tops = zip(*frames.rows_of(nodes.head(_FIRST_ROWS)))
    likely = [name for name, top in zip(names, tops) if name not in taken and are_ids(top)]
    columns = {name: _values(nodes, name) for name in likely if names.count(name) == 1}
    return {name: values for name, values in columns.items() if are_ids(values)}


def _default_id(nodes: Any, ends: set[Any], taken: list[Any], takes_the_rest: bool) -> Any:
    """Return the column of ids, or None for the index. Warn if another column would serve as well.

    ``ends`` has the ids that the links name, and ``taken`` the columns that have another use.
    ``takes_the_rest`` says that every other column becomes a feature.
    """
    names, index = frames.names(nodes), _index(nodes)
    if "id" in names:
        return "id"
    n_in_index = len(ends.intersection(index))
    headed = [name for name in names if str(name).strip().lower() == "id"]
    if len(headed) > 1:
        raise ValueError(f"nodes has the columns {listing(headed)}. Choose one with node_id=...")
    if headed and len(ends.intersection(_values(nodes, headed[0]))) >= n_in_index:
        return headed[0]
    if getattr(index, "name", None) is not None and n_in_index:
        return None
    for name, values in _possible_ids(nodes, taken).items():
        n_named = len(ends.intersection(values))
        if values == list(index):
            is_rival = takes_the_rest and bool(_LIKE_AN_ID.fullmatch(str(name).strip()))
        else:
            is_rival = n_named > 0 and (n_named >= n_in_index or name in headed)
        if is_rival and ends and not n_in_index:
            raise ValueError(
                f"No link names a node by the index of nodes. If the column {name!r} holds the "
                f"ids, pass node_id={name!r}."
            )
        if is_rival:
            warn(
                f"The links are joined to the index or the row numbers of nodes, but the column "
                f"{name!r} may hold the ids. If so, pass node_id={name!r}; if not, list the "
                "column in features=[...] or drop it.",
            )
            break
    return None


def _number_nodes(nodes: Any, node_id: Any) -> dict[Any, int]:
    index = _index(nodes)
    is_index = node_id == getattr(index, "name", None) and node_id not in frames.names(nodes)
    if node_id is None or is_index:
        ids, place = list(index), "The index of nodes"
    else:
        ids = _values(nodes, node_id)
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
    columns = [frames.items(_column(edges, "edges", name, key)) for key, name in ends.items()]
    if node_id is None:
        uses = [*named.values(), *(() if features is None else as_list(features))]
        taken = [name for name in uses if np.isscalar(name)]
        node_id = _default_id(nodes, set().union(*columns), taken, features is None)
    number = _number_nodes(nodes, node_id)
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
