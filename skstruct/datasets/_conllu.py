"""CoNLL-U, the format of Universal Dependencies, and its extension CoNLL-U Plus.

Both have a specification, so nothing here is inferred from how a file looks.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from skstruct._utils.parameters import check_option
from skstruct.datasets._table import Row
from skstruct.datasets._text import LINE_END, Source, line_error, quote, read_text, source_name
from skstruct.graph import Graph

STANDARD = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # the ID of a multiword range, or of an empty node
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")
_NEVER_LABELS = ("id", "form", "head", "deps")
_WITHOUT_SPACES = ("id", "upos", "xpos", "feats", "head", "deprel", "deps")
_EMPTY_IS_A_LABEL = ("lemma", "feats", "misc")  # in the other columns, "_" means unknown


def declared_columns(line: str) -> list[str] | None:
    """Return the columns, in lower case, if this is the line of CoNLL-U Plus that names them."""
    match = _DECLARATION.fullmatch(line)
    return match[1].lower().split() if match else None


def _find_columns(name: str, lines: list[str]) -> list[str]:
    """Return the file's columns. Files that were joined must all declare the same ones."""
    columns = None
    for number, line in enumerate(lines, 1):
        if not line.startswith("#"):
            columns = columns or (STANDARD if line.strip() else None)
        elif (declared := declared_columns(line)) is not None:
            if not declared or len(set(declared)) < len(declared):
                raise line_error(name, number, "global.columns must name each column once.")
            if columns not in (None, declared):
                raise line_error(
                    name, number, "the columns change here. Read each part as a file of its own."
                )
            columns = declared
    return columns or STANDARD


def _fields(name: str, number: int, line: str, columns: list[str]) -> list[str]:
    """Split the line of a word, a range or an empty node."""
    fields = line.rstrip(" ").split("\t")
    if len(fields) != len(columns):
        raise line_error(
            name,
            number,
            f"expected {len(columns)} fields with one tab between each two, but found "
            f"{len(fields)} in {quote(line)}. Correct it. If the file has other columns, name them "
            "in a first line such as '# global.columns = ID FORM UPOS', or use read_conll.",
        )
    if "" in fields:
        raise line_error(name, number, f"field {fields.index('') + 1} is empty. Write _ for none.")
    if " " in line:
        for column, field in zip(columns, fields):
            if " " in field and column in _WITHOUT_SPACES:
                message = f"the {column.upper()} {quote(field)} has a space, which CoNLL-U forbids."
                raise line_error(name, number, f"{message} Remove it.")
    return fields


def _sentences(name: str, lines: list[str], columns: list[str]) -> Iterator[list[Row]]:
    """Yield the rows of each sentence, without the comments above it."""
    for is_filled, block in groupby(enumerate(lines, 1), lambda item: bool(item[1].strip())):
        rows: list[Row] = []
        for number, line in block if is_filled else ():
            if not line.startswith("#"):
                rows.append(Row(number, _fields(name, number, line, columns)))
            elif columns[0] != "id" and line.count("\t") == len(columns) - 1 > 0:
                raise line_error(
                    name,
                    number,
                    "a line that starts with # is a comment, but this one has the fields of a "
                    "word. Put an ID column first, or use read_conll.",
                )
            elif rows:
                raise line_error(
                    name,
                    number,
                    "a comment stands inside a sentence. Put an empty line above it, or move it "
                    "to the top of the sentence.",
                )
        if rows:
            yield rows


def _words(name: str, rows: list[Row], columns: list[str]) -> list[Row]:
    """Keep the rows of one sentence's words, and check that they are numbered from 1."""
    if "id" not in columns:
        return rows
    column = columns.index("id")
    words = [row for row in rows if not NOT_A_WORD.fullmatch(row.fields[column])]
    for number, row in enumerate(words, 1):
        if row.fields[column] != str(number):
            raise line_error(
                name,
                row.line,
                f"the ID is {quote(row.fields[column])}, but this is word {number} of its "
                "sentence. Number the words from 1, with one empty line between sentences and "
                "none within.",
            )
    return words


def _tree(name: str, words: list[Row], column: int) -> np.ndarray:
    """Return an edge from each word's head, which a column holds, to the word; a root has none."""
    heads = {str(number): number - 1 for number in range(len(words) + 1)}
    for index, row in enumerate(words):
        if heads.get(row.fields[column], index) == index:
            raise line_error(
                name,
                row.line,
                f"the head {quote(row.fields[column])} is neither 0 nor another word of the "
                "sentence. For a file without trees, pass edges='chain'.",
            )
    edges = np.array([(heads[row.fields[column]], index) for index, row in enumerate(words)])
    return edges[edges[:, 0] >= 0]


def _labels(values: np.ndarray, column: str) -> np.ndarray:
    is_unknown = (values == "_") & (column not in _EMPTY_IS_A_LABEL)
    return np.where(is_unknown, np.array(None), values) if is_unknown.any() else values.astype(str)


def read_conllu(
    path: Source, *, label: str = "upos", edges: str = "chain", encoding: str | None = None
) -> tuple[list[Graph], list[np.ndarray]]:
    """Read a treebank in CoNLL-U, the format of Universal Dependencies, or in CoNLL-U Plus.

    Tabs divide the fields, which are taken exactly as they are written. Comments, multiword ranges
    such as ``2-3`` and empty nodes such as ``4.1`` are not words, and are skipped.

    Parameters
    ----------
    path : str, path-like or open file
        A plain or gzipped file.
    label : str, default="upos"
        The column to predict, in any case: ``"upos"``, ``"xpos"``, ``"feats"``, ``"deprel"``,
        ``"lemma"``, ``"misc"``, or a further one that the line ``# global.columns`` names.
    edges : {"chain", "tree"}, default="chain"
        Link each word to the next, or each head to its dependents. A tree's ``edge_features`` are
        one column of strings, the relations, unless those are the labels.
    encoding : str, default=None
        As in :func:`read_conll`.

    Returns
    -------
    X : list of Graph
        One for each sentence. Its features are an array of Python strings, with those of the
        columns form, lemma, upos, xpos, feats, head, deprel, deps and misc that the file has, and
        then its further ones, less the label's. All but the form are annotations, which new text
        will lack.
    y : list of ndarray of shape (n_words,)
        The labels. Except in lemma, feats and misc, ``_`` is an unknown label and becomes None.

    Examples
    --------
    >>> import io
    >>> from skstruct.datasets import read_conllu
    >>> text = "1 Dogs dog NOUN NNS _ 2 nsubj _ _\\n2 bark bark VERB VBP _ 0 root _ _\\n"
    >>> X, y = read_conllu(io.StringIO(text.replace(" ", "\\t")), edges="tree")
    >>> X[0].features[:, 0].tolist(), y[0].tolist()
    (['Dogs', 'bark'], ['NOUN', 'VERB'])
    >>> X[0].edges.tolist(), X[0].edge_features.tolist()
    ([[1, 0]], [['nsubj']])
    """
    check_option("edges", edges, ["chain", "tree"])
    name = source_name(path)
    # Joined files may each start with a byte order mark.
    lines = [line.lstrip("\ufeff") for line in LINE_END.split(read_text(path, encoding))]
    columns = _find_columns(name, lines)
    label = label.lower() if isinstance(label, str) else label
    options = [column for column in columns if column not in _NEVER_LABELS]
    check_option(f"For {name}, label", label, options)
    if edges == "tree" and "head" not in columns:
        raise ValueError(f"{name} declares no HEAD column, so it has no trees: pass edges='chain'.")
    order = [c for c in STANDARD if c in columns] + [c for c in columns if c not in STANDARD]
    kept = [columns.index(column) for column in order if column not in ("id", label)]
    has_relations = "deprel" in columns and label != "deprel"
    X, y = [], []
    for rows in _sentences(name, lines, columns):
        if not (words := _words(name, rows, columns)):
            continue
        cells = np.array([row.fields for row in words], dtype=object)
        y.append(_labels(cells[:, columns.index(label)], label))
        if edges == "chain":
            X.append(Graph.chain(cells[:, kept]))
            continue
        links = _tree(name, words, columns.index("head"))
        relations = cells[links[:, 1], columns.index("deprel"), None] if has_relations else None
        X.append(Graph(cells[:, kept], links, relations))
    if not X:
        raise ValueError(f"{name} has no words. Each line must hold the columns of CoNLL-U.")
    return X, y
