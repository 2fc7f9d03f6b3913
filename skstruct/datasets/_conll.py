"""The column format of the CoNLL shared tasks."""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from skstruct._utils.parameters import check_integer
from skstruct._utils.warn import warn
from skstruct.datasets._conll_lines import LAYOUT, SPAN_TAG, token_rows, without_metadata
from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import FilePath, quote, read_lines
from skstruct.graph import Graph


def sentence_slices(rows: list[Row]) -> list[slice]:
    """A line that holds no token ends a sentence."""
    starts = np.flatnonzero(np.diff([row.line for row in rows]) > 1) + 1
    return [slice(*ends) for ends in pairwise([0, *starts.tolist(), len(rows)])]


def _are_span_tags(values: np.ndarray) -> bool:
    distinct = set(values)
    return any("-" in tag for tag in distinct) and all(map(SPAN_TAG.fullmatch, distinct))


def _refuse_conllu(table: Table, label_column: int) -> None:
    rows = [row for row in table if len(row.fields) == 10 and row.fields[0] != "#"]
    if table.width != 10 or not all(
        re.fullmatch(r"[\d.-]+ (\d+|_)", f"{r.fields[0]} {r.fields[6]}") for r in rows
    ):
        return
    is_misc = label_column in (-1, 9) and all(
        row.fields[9] == "_" or "=" in row.fields[9] for row in rows
    )
    if rows and (is_misc or not all(row.fields[0].isdigit() for row in rows)):
        raise table.error(rows[0], "this is CoNLL-U. Read it with read_conllu.")


def _check_labels(table: Table, rows: list[Row], cells: np.ndarray, column: int, top: bool) -> None:
    """Catch titles and footers that are as wide as the tokens, and labels in another column."""
    labels = cells[:, column]
    tags = set(filter(SPAN_TAG.fullmatch, set(labels)))
    tagged = [label in tags for label in labels]
    if 2 * sum(tagged) > len(rows):
        start, stop = tagged.index(True), len(rows) - tagged[::-1].index(True)
        if (strays := rows[: start * top] + rows[stop:]) and _are_span_tags(labels[start:stop]):
            raise table.error(
                strays[0],
                f"the label {quote(strays[0].fields[column])} is unlike the file's other tags. "
                "Correct it, remove the line if it is a footer, or pass skiprows=... if a title.",
            )
    elif column == -1 and (
        found := [i for i, values in enumerate(cells.T[:-1]) if _are_span_tags(values)]
    ):
        warn(
            f"{table.path}: the labels come from the last column, but only column {found[0] + 1} "
            f"holds span tags. If those are the labels, pass label_column={found[0]}.",
        )


def _check_sentences(table: Table, rows: list[Row], cells: np.ndarray) -> None:
    steps, first = np.diff([row.line for row in rows]), cells[:, 0]
    if len(steps) > 2 and 1 < steps.min() < steps.max():
        raise table.error(
            rows[0],
            "an empty line follows this token and every other, which makes each a sentence. "
            "Keep empty lines only between sentences.",
        )
    is_numbered = cells.shape[1] > 2 and all(cell[-1:].isdigit() for cell in first)
    if steps.max(initial=1) == 1 and is_numbered and 1 < len(set(first)) < len(first):
        warn(
            f"{table.path} is read as one sentence, but its first column seems to number "
            "several. Put an empty line between sentences.",
        )


def read_conll(
    path: FilePath,
    *,
    label_column: int = -1,
    delimiter: str | None = None,
    skiprows: int | None = None,
    encoding: str | None = None,
) -> tuple[list[Graph], list[np.ndarray]]:
    """Read tagged sentences in the column format of CoNLL-2000, 2002 and 2003.

    Where two readings are plausible, it raises a ``ValueError`` that names the line and the
    argument to pass. :doc:`/data` has the rules.

    Parameters
    ----------
    path : str or path-like
        A plain or gzipped file with one token a line. An empty line ends a sentence.
        ``-DOCSTART-`` lines and comments above a sentence are skipped; any other ``#`` is a token.
    label_column : int, default=-1
        The column of the labels, counted from 0, or from the end if negative.
    delimiter : str, default=None
        One character; ``" "`` is any run of white space. By default, the one that fits.
    skiprows : int, default=None
        How many lines to skip at the top. By default, a title and a header are recognised.
    encoding : str, default=None
        Such as ``"latin-1"``. By default UTF-8, or what a byte order mark says.

    Returns
    -------
    X : list of Graph
        One chain for each sentence. Its features are an array of Python strings, of shape
        (n_tokens, n_columns - 1), from which to make the features proper.
    y : list of ndarray of str of shape (n_tokens,)
        The labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skstruct.datasets import read_conll
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "train.txt")
    ...     _ = path.write_text("Dogs NNS B-NP\\nbark VBP B-VP\\n\\nHush VB B-VP\\n")
    ...     X, y = read_conll(path)
    >>> [{"word": word, "pos": pos} for word, pos in X[0].features]
    [{'word': 'Dogs', 'pos': 'NNS'}, {'word': 'bark', 'pos': 'VBP'}]
    >>> y[0].tolist()
    ['B-NP', 'B-VP']
    """
    table = Table(
        path, without_metadata(read_lines(path, encoding, skiprows)), delimiter, running_text=True
    )
    width = max(table.width, 2)
    if check_integer("label_column", label_column, least=-width) >= width:
        raise ValueError(f"label_column is {label_column}, but {path} has {width} columns, from 0.")
    _refuse_conllu(table, label_column)
    rows = token_rows(table, label_column, skiprows is None)
    if not rows:
        raise ValueError(f"{path} has no tokens. Each line must hold {LAYOUT}.")
    cells = np.array([row.fields for row in rows], dtype=object)
    _check_sentences(table, rows, cells)
    _check_labels(table, rows, cells, label_column, skiprows is None)
    features, labels = np.delete(cells, label_column, axis=1), cells[:, label_column].astype(str)
    sentences = sentence_slices(rows)
    return [Graph.chain(features[part]) for part in sentences], [labels[part] for part in sentences]
