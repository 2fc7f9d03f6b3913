"""The column format of the CoNLL shared tasks."""

from __future__ import annotations

import re
import warnings
from itertools import pairwise

import numpy as np

from skstruct.datasets._text import FilePath, Row, Table, name_of, quote, read_lines
from skstruct.graph import Graph

_LAYOUT = "a token, any further columns and a label"
_TOKEN_HEADINGS = {"word", "words", "token", "tokens", "form", "text"}
_LABEL_HEADINGS = {"label", "labels", "tag", "tags", "chunk", "ner", "ne", "pos", "class", "iob"}
_SPAN_TAG = re.compile(r"O|[BIESLU](-.+)?")
# A document mark, or metadata such as "# sent_id = 1". Any other "#" is a token.
_NOT_A_TOKEN = re.compile(r'\s*"?-DOCSTART-|# [A-Za-z][\w. ]* = ')


def _is_header(fields: list[str]) -> bool:
    return name_of(fields[0]) in _TOKEN_HEADINGS and name_of(fields[-1]) in _LABEL_HEADINGS


def _count_titles(rows: list[Row], width: int) -> int:
    """Count the leading rows that cannot be tokens with a field too few or too many."""
    for index, (row, following) in enumerate(pairwise(rows)):
        fields = row.fields
        if len(fields) == width:
            return index
        set_apart = following.line > row.line + 1 or _is_header(following.fields)
        words = " ".join(fields).split()
        titled = set_apart or len(following.fields) != width or len(words) > width
        tags = {tag for _, other in rows[:1000] if len(other) == width for tag in other[1:]}
        if not (titled or fields[0].startswith("#")) or tags.intersection(words[1:]):
            return index
    return max(len(rows) - 1, 0)


def _token_rows(table: Table) -> list[Row]:
    rows = list(table)
    for index, row in enumerate(rows[:10]):
        if _is_header(row.fields) and len(row.fields) == table.width:
            body = [other for other in rows[index:] if other.fields != row.fields]
            # A token that reads like a header shares its label with other tokens.
            if all(other.fields[-1] != row.fields[-1] for other in body):
                above = rows[:index]
                labels = {other.fields[-1] for other in body}
                rows = body if labels.isdisjoint(r.fields[-1] for r in above) else above + body
            break
    rows = rows[_count_titles(rows, table.width) :]
    for row in rows:
        table.check_width(row, max(table.width, 2), _LAYOUT)
        if "" in row.fields:
            column = row.fields.index("") + 1
            raise table.error(row, f"field {column} is empty. Fill it in, with _ for no value.")
    return rows


def _are_span_tags(values: np.ndarray) -> bool:
    distinct = set(values)
    return any("-" in tag for tag in distinct) and all(map(_SPAN_TAG.fullmatch, distinct))


def _check_labels(table: Table, rows: list[Row], cells: np.ndarray) -> None:
    """Catch titles and footers that are as wide as the tokens, and labels in another column."""
    labels = cells[:, -1]
    tags = set(filter(_SPAN_TAG.fullmatch, set(labels)))
    tagged = [label in tags for label in labels]
    strays = []
    if 2 * sum(tagged) > len(rows):
        start, stop = tagged.index(True), len(rows) - tagged[::-1].index(True)
        strays = rows[:start] + rows[stop:] if _are_span_tags(labels[start:stop]) else []
    elif cells[0, 0] == "#" != cells[0, 1] and labels[0] not in labels[1:]:
        strays = rows[:1]
    if strays:
        raise table.error(
            strays[0],
            f"the label {quote(strays[0].fields[-1])} is unlike the file's other tags. Correct "
            "it, or remove the line if it is a title, a header, a comment or a footer.",
        )
    if 2 * sum(tagged) < len(rows):
        for number, column in enumerate(cells.T[:-1], 1):
            if _are_span_tags(column):
                warnings.warn(
                    f"{table.path}: the labels come from the last column, but only column "
                    f"{number} holds span tags. If those are the labels, move them to the end.",
                    stacklevel=3,
                )
                break


def read_conll(path: FilePath) -> tuple[list[Graph], list[np.ndarray]]:
    """Read tagged sentences in the column format of CoNLL-2000, 2002 and 2003.

    Parameters
    ----------
    path : str or path-like
        A plain or gzipped file with one token a line and its label in the last column. An empty
        line ends a sentence. ``-DOCSTART-`` lines and metadata such as ``# id = 7`` are skipped;
        any other ``#`` is a token.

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
    lines = ["" if _NOT_A_TOKEN.match(line) else line for line in read_lines(path)]
    table = Table(path, lines, bare_quotes=True)
    rows = _token_rows(table)
    if not rows:
        raise ValueError(f"{path} has no tokens. Each line must hold {_LAYOUT}.")
    steps = np.diff([row.line for row in rows])
    if len(steps) > 2 and 1 < steps.min() < steps.max():
        raise table.error(
            rows[0],
            "an empty line follows this token and every other, which makes each a sentence. "
            "Keep empty lines only between sentences.",
        )
    cells = np.array([row.fields for row in rows], dtype=object)
    _check_labels(table, rows, cells)
    labels = cells[:, -1].astype(str)
    starts = [0, *(np.flatnonzero(steps > 1) + 1).tolist(), len(rows)]
    sentences = [slice(*ends) for ends in pairwise(starts)]
    X = [Graph.chain(cells[sentence, :-1]) for sentence in sentences]
    return X, [labels[sentence] for sentence in sentences]
