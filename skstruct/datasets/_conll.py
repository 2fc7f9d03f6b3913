"""The column format of the CoNLL shared tasks."""

from __future__ import annotations

from itertools import pairwise
from unicodedata import normalize

import numpy as np

from skstruct._utils.parameters import check_integer
from skstruct.datasets._conll_checks import check_labels, check_sentences, refuse_conllu
from skstruct.datasets._conll_lines import (
    LAYOUT,
    are_attributes,
    refuse_empty_fields,
    token_rows,
    without_metadata,
)
from skstruct.datasets._conllu import declared_columns
from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import Source, read_lines, source_name
from skstruct.graph import Graph


def _check_column(argument: str, column: int, table: Table) -> int:
    """Return the position of a column that may be counted from the end."""
    width = max(table.width, 2)
    if check_integer(argument, column, least=-width) >= width:
        raise ValueError(f"{argument} is {column}, but {table.path} has {width} columns, from 0.")
    return column % width


def _sentence_slices(rows: list[Row], sentence_column: int | None) -> list[slice]:
    """A row's name says whether it starts a sentence; without one, an empty line above it does."""
    is_first = np.diff([row.line for row in rows], prepend=-1) > 1
    if sentence_column is not None:
        names = np.array([normalize("NFKC", row.fields[sentence_column]).strip() for row in rows])
        named = np.flatnonzero(names != "")  # the other rows go on with the last name
        is_first[named[1:]] = names[named[1:]] != names[named[:-1]]
    return [slice(*ends) for ends in pairwise([*np.flatnonzero(is_first).tolist(), len(rows)])]


def read_conll(
    path: Source,
    *,
    label_column: int = -1,
    sentence_column: int | None = None,
    delimiter: str | None = None,
    skiprows: int | None = None,
    encoding: str | None = None,
) -> tuple[list[Graph], list[np.ndarray]]:
    """Read tagged sentences in the column format of CoNLL-2000, 2002 and 2003.

    Where two readings are plausible, it raises a ``ValueError`` that names the line and the
    argument to pass. :doc:`/data` has the rules.

    Parameters
    ----------
    path : str, path-like or open file
        A plain or gzipped file with one token a line. An empty line ends a sentence.
        ``-DOCSTART-`` lines and comments above a sentence are skipped; any other ``#`` is a token.
    label_column : int, default=-1
        The column of the labels, counted from 0, or from the end if negative.
    sentence_column : int, default=None
        A column that names each token's sentence, in a table without empty lines. A sentence starts
        wherever the name changes, and an empty field repeats the name above. It is not a feature.
    delimiter : str, default=None
        One character; ``" "`` is any run of white space. By default, the one that fits.
    skiprows : int, default=None
        How many lines to skip at the top. By default, a title and a header are recognised.
    encoding : str, default=None
        Such as ``"latin-1"``. By default UTF-8, or what a byte order mark says.

    Returns
    -------
    X : list of Graph
        One chain for each sentence. Its features are an array of Python strings, with a row for
        each token and the file's other columns, from which to make the features proper.
    y : list of ndarray of str of shape (n_tokens,)
        The labels.

    Examples
    --------
    >>> import io
    >>> from skstruct.datasets import read_conll
    >>> X, y = read_conll(io.StringIO("Dogs NNS B-NP\\nbark VBP B-VP\\n\\nHush VB B-VP\\n"))
    >>> [{"word": word, "pos": pos} for word, pos in X[0].features]
    [{'word': 'Dogs', 'pos': 'NNS'}, {'word': 'bark', 'pos': 'VBP'}]
    >>> y[0].tolist()
    ['B-NP', 'B-VP']
    """
    lines = read_lines(path, encoding, skiprows)
    table = Table(source_name(path), without_metadata(lines), delimiter, running_text=True)
    no_features = [_check_column("label_column", label_column, table)]
    if sentence_column is not None:
        sentence_column = _check_column("sentence_column", sentence_column, table)
        if sentence_column in no_features:
            raise ValueError("sentence_column and label_column name the same column.")
        no_features.append(sentence_column)
    refuse_conllu(table, next(filter(None, map(declared_columns, lines)), None), label_column)
    if table.width > 2 and are_attributes(next(iter(table)).fields[1:]):
        table.cure = "If this is CRFsuite's format, every line needs the same number of attributes."
    rows = token_rows(table, label_column, skiprows is None)
    if not rows:
        raise ValueError(f"{table.path} has no tokens. Each line must hold {LAYOUT}.")
    cells = np.array([row.fields for row in rows], dtype=object)
    refuse_empty_fields(table, rows, cells, label_column, sentence_column)
    if sentence_column is None:
        check_sentences(table, rows, cells, label_column)
    check_labels(table, rows, cells, label_column, skiprows is None)
    features = np.delete(cells, no_features, axis=1)
    labels = cells[:, label_column].astype(str)
    sentences = _sentence_slices(rows, sentence_column)
    return [Graph.chain(features[part]) for part in sentences], [labels[part] for part in sentences]
