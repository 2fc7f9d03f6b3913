"""The LINQS format: a .content file of nodes and a .cites file of links."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skstruct._utils.warn import warn
from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import (
    Source,
    counts_up,
    is_number,
    is_prose,
    line_error,
    name_of,
    quote,
    read_lines,
    source_name,
)
from skstruct.graph import Graph

_LAYOUT = "an id, the features and a label"
_LABEL_HEADINGS = {"label", "class", "category", "subject", "target", "y"}
_SOURCE_HEADINGS = {"citing", "source", "src", "from"}
_TARGET_HEADINGS = {"cited", "target", "dst", "to"}


def _looks_like_node(fields: list[str]) -> bool:
    return len(fields) > 2 and all(map(is_number, fields[1:-1][:8]))


def _is_heading(table: Table, row: Row) -> bool:
    """Whether a row above the first node is a title or a header."""
    fields = row.fields
    if len(fields) != table.width:
        return is_prose(fields)
    middle = fields[1:-1]
    named = name_of(fields[-1]) in _LABEL_HEADINGS
    if counts_up(fields) or (named and name_of(fields[0]) in ("", "id") and counts_up(middle)):
        return True
    if counts_up(middle) and (named or len(middle) > 4):
        raise table.error(
            row,
            f"this may be a node or a header of column numbers. Pass skiprows=({row.line}, None) "
            f"for a header, or skiprows=({row.line - 1}, None) for a node.",
        )
    if named and name_of(fields[0]) == "id":
        return True
    if fields[0] == "#":
        return not all(map(is_number, middle))
    return all(middle) and not any(map(is_number, middle))


def _check_numeric_labels(
    table: Table, headings: list[Row], labels: dict[str, int], n_nodes: int
) -> None:
    """Catch a last column that is a feature. ``labels`` gives the first line of each label."""
    cure = "Put the labels in the last column."
    for row in headings[-1:]:
        named = [i for i, field in enumerate(row.fields) if name_of(field) in _LABEL_HEADINGS]
        if named and len(row.fields) >= table.width and table.width - 1 not in named:
            raise table.error(
                row,
                f"the header has the labels in column {named[-1] + 1}, but the nodes end at "
                f"column {table.width}. {cure}",
            )
        if len(row.fields) == table.width and not counts_up(row.fields[1:]):
            before, last = (field.rstrip("0123456789") for field in row.fields[-2:])
            if before == last and last != row.fields[-1]:
                raise table.error(
                    row,
                    f"the last column, {quote(row.fields[-1])}, is named like a feature. {cure}",
                )
    for label, line in labels.items():
        if float(label) % 1:
            raise line_error(table.path, line, f"the label {label} is not a class. {cure}")
    if n_nodes > 3 and len(labels) > 0.75 * n_nodes:
        warn(
            f"{table.path}: the last column has {len(labels)} different numbers for {n_nodes} "
            f"nodes, so it looks like a feature, but it is read as the labels. {cure}",
        )


class _Options(NamedTuple):
    delimiter: str | None
    skiprows: int | None
    encoding: str | None

    def table(self, path: Source, plausible: Callable[[list[str]], bool]) -> Table:
        return Table(
            source_name(path),
            read_lines(path, self.encoding, self.skiprows),
            self.delimiter,
            plausible=plausible,
        )


def _refuse_two_delimiters(table: Table, row: Row) -> None:
    """Such as an id, a tab, features with commas between them, a tab and a label."""
    fields = table.lines[row.line - 1].split()
    parts = fields[1].split(",") if len(fields) == 3 else []
    if len(parts) > 2 and all(map(is_number, parts)):
        raise table.error(
            row,
            f"the features {quote(fields[1])} have commas between them, but tabs or spaces set "
            "them off from the id and the label. Use one delimiter throughout.",
        )


def _read_content(
    path: Source, options: _Options
) -> tuple[dict[str, int], sp.csr_matrix, np.ndarray]:
    """Return each id's node number, the features and the labels."""
    table = options.table(path, _looks_like_node)
    lines: dict[str, int] = {}
    headings, labels, columns, values = [], [], [], []
    for row in table:
        if not lines:
            _refuse_two_delimiters(table, row)
        if not lines and options.skiprows is None and _is_heading(table, row):
            headings.append(row)
            continue
        table.check_width(row, max(table.width, 3), _LAYOUT)
        numbers = table.numbers(row, 1, table.width - 1)
        node = row.fields[0]
        if not node.strip():
            raise table.error(row, "the first field is empty, but must be the node's id.")
        if lines.setdefault(node, row.line) != row.line:
            raise table.error(
                row, f"the id {quote(node)} is also on line {lines[node]}. Give each node one line."
            )
        columns.append(np.flatnonzero(numbers))
        values.append(numbers[columns[-1]])
        labels.append(row.fields[-1])
    if not lines:
        raise ValueError(f"{table.path} has no nodes. Each line must hold {_LAYOUT}.")
    for row in headings:
        # No heading ends in a class, so this is a node whose features are damaged.
        if len(row.fields) > 1 and row.fields[-1] in labels and not counts_up(row.fields):
            table.check_width(row, table.width, _LAYOUT)
            table.numbers(row, 1, table.width - 1)
    first_lines = dict(zip(labels[::-1], reversed(lines.values())))
    if all(map(is_number, first_lines)):
        _check_numeric_labels(table, headings, first_lines, len(labels))
    starts = np.cumsum([0, *map(len, columns)])
    features = sp.csr_matrix(
        (np.concatenate(values), np.concatenate(columns), starts), (len(lines), table.width - 2)
    )
    return {node: number for number, node in enumerate(lines)}, features, np.array(labels)


def _is_link_heading(table: Table, row: Row) -> bool:
    """Whether a row that is above the first link, and names no node, is a title or a header."""
    if len(row.fields) != 2:
        return True
    first, second = (set(re.split(r"[\W_]+", field.lower())) for field in row.fields)
    if first & _SOURCE_HEADINGS and second & _TARGET_HEADINGS:
        raise table.error(
            row,
            "the header puts the source of a link first, but a .cites file lists the cited node "
            "first. Swap the columns, or use Graph.from_pandas.",
        )
    return row.fields[0] == "#" or bool(first & _TARGET_HEADINGS and second & _SOURCE_HEADINGS)


def _why_unknown(row: Row, ids: Collection[str]) -> str:
    """Ids are compared as they are written, so see whether the spelling is all that differs."""
    first = row.fields[0]
    if is_number(first) and any(is_number(other) and float(other) == float(first) for other in ids):
        return f"The number {quote(first)} is there, written another way: write ids alike in both."
    if any(other.casefold() == first.casefold() for other in ids):
        return f"{quote(first)} is there in another case: write ids alike in both."
    return "Check that the two files belong together."


def _read_cites(
    path: Source, content: str, numbers: dict[str, int], options: _Options
) -> np.ndarray:
    def names_a_node(fields: list[str]) -> bool:
        return any(field in numbers for field in fields)

    def is_run_together(text: str) -> bool:
        cuts = (cut for cut in range(min(len(text), 1000)) if text[:cut] in numbers)
        return any(text[cut:] in numbers or text[cut + 1 :] in numbers for cut in cuts)

    table = options.table(path, names_a_node)
    edges: list[tuple[int, int]] = []
    dropped: list[Row] = []
    headings: list[Row] = []
    for row in table:
        is_first = options.skiprows is None and not (edges or dropped)
        may_be_heading = is_first and not is_run_together(row.fields[0])
        if may_be_heading and not names_a_node(row.fields) and _is_link_heading(table, row):
            headings.append(row)
            continue
        table.check_width(row, 2, "the cited id and the citing id")
        cited, citing = row.fields
        if cited in numbers and citing in numbers:
            edges.append((numbers[citing], numbers[cited]))
        else:
            dropped.append(row)
    unread = dropped or [row for row in headings if len(row.fields) != 2]
    if unread and not edges and not any(names_a_node(row.fields) for row in dropped):
        raise table.error(
            unread[0],
            f"neither this line nor any other names an id in {content}, such as "
            f"{quote(next(iter(numbers)))}. {_why_unknown(unread[0], numbers)}",
        )
    if dropped:
        unknown = next(field for field in dropped[0].fields if field not in numbers)
        warn(
            f"Dropped {len(dropped)} of {len(dropped) + len(edges)} links in {table.path} "
            f"because they name an id that is not in {content}. The first is {quote(unknown)}, "
            f"on line {dropped[0].line}.",
        )
    return np.array(edges, np.intp).reshape(-1, 2)


def _for_each_file(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) and len(value) == 2 else (value, value)


def read_linqs(
    content: Source,
    cites: Source,
    *,
    delimiter: str | tuple[str | None, str | None] | None = None,
    skiprows: int | tuple[int | None, int | None] | None = None,
    encoding: str | None = None,
) -> tuple[Graph, np.ndarray]:
    """Read a network in the LINQS format, which WebKB, Cora and CiteSeer use.

    Either file may be gzipped. Ids are compared as strings. Links that name an unknown id are
    dropped, with one warning that counts them.

    Parameters
    ----------
    content : str, path-like or open file
        One node a line: its id, its features and its label.
    cites : str, path-like or open file
        One link a line: the id of the cited node, then that of the citing node.
    delimiter, skiprows : default=None
        As in :func:`read_conll`: one value for both files, or a pair with one for each.
    encoding : str, default=None
        As in :func:`read_conll`.

    Returns
    -------
    graph : Graph
        The nodes in the file's order, with CSR features. Each link is one edge, from the citing
        node to the cited one; self-links and repeats are kept.
    y : ndarray of str of shape (n_nodes,)
        The labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skstruct.datasets import read_linqs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     content, cites = pathlib.Path(folder, "a.content"), pathlib.Path(folder, "a.cites")
    ...     _ = content.write_text("ann 1 0 faculty\\nbob 0 1 student\\n")
    ...     _ = cites.write_text("ann bob\\n")
    ...     graph, y = read_linqs(content, cites)
    >>> graph.edges.tolist(), y.tolist()
    ([[1, 0]], ['faculty', 'student'])
    """
    nodes, links = map(
        _Options, _for_each_file(delimiter), _for_each_file(skiprows), [encoding] * 2
    )
    numbers, features, labels = _read_content(content, nodes)
    return Graph(features, _read_cites(cites, source_name(content), numbers, links)), labels
