"""CoNLL-U, the format of Universal Dependencies."""

from __future__ import annotations

import re

import numpy as np

from skstruct._utils.parameters import check_option
from skstruct.datasets._conll import sentence_slices
from skstruct.datasets._table import Row, Table
from skstruct.datasets._text import FilePath, quote, read_lines
from skstruct.graph import Graph

_COLUMNS = ["form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword range, or an empty node


def _words(table: Table, rows: list[Row]) -> list[Row]:
    """Check one sentence, and keep the rows of its words."""
    for row in rows:
        table.check_width(row, 10, "the columns of CoNLL-U, from ID to MISC")
        if "" in row.fields:
            raise table.error(row, f"field {row.fields.index('') + 1} is empty. Write _ for none.")
    words = [row for row in rows if not _NOT_A_WORD.fullmatch(row.fields[0])]
    for number, row in enumerate(words, 1):
        if row.fields[0] != str(number):
            raise table.error(
                row,
                f"the ID is {quote(row.fields[0])}, but this is word {number} of its sentence. "
                "Number the words from 1, with one empty line between sentences and none within.",
            )
    return words


def _tree(table: Table, words: list[Row]) -> np.ndarray:
    """An edge from each word's head to the word; the root has none."""
    heads = {str(number): number - 1 for number in range(len(words) + 1)}
    for row in words:
        if row.fields[6] not in heads or row.fields[6] == row.fields[0]:
            raise table.error(
                row,
                f"the head {quote(row.fields[6])} is neither 0 nor another word of the sentence. "
                "For a file without trees, pass edges='chain'.",
            )
    edges = np.array([(heads[row.fields[6]], index) for index, row in enumerate(words)])
    return edges[edges[:, 0] >= 0]


def read_conllu(
    path: FilePath, *, label: str = "upos", edges: str = "chain", encoding: str | None = None
) -> tuple[list[Graph], list[np.ndarray]]:
    """Read a treebank in CoNLL-U, the format of Universal Dependencies.

    Comments, multiword ranges such as ``2-3`` and empty nodes such as ``4.1`` are not words, and
    are skipped.

    Parameters
    ----------
    path : str or path-like
        A plain or gzipped file.
    label : {"upos", "xpos", "feats", "deprel", "lemma", "misc"}, default="upos"
        The column to predict.
    edges : {"chain", "tree"}, default="chain"
        Link each word to the next, or each head to its dependents. A tree's ``edge_features`` are
        one column of strings, the relations, unless those are the labels.
    encoding : str, default=None
        As in :func:`read_conll`.

    Returns
    -------
    X : list of Graph
        One for each sentence. Its features are an array of Python strings, with the columns form,
        lemma, upos, xpos, feats, head, deprel, deps and misc, less the label's. All but the form
        are annotations, which new text will lack.
    y : list of ndarray of shape (n_words,)
        The labels. In upos, xpos and deprel, ``_`` is an unknown label and becomes None.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skstruct.datasets import read_conllu
    >>> text = "1 Dogs dog NOUN NNS _ 2 nsubj _ _\\n2 bark bark VERB VBP _ 0 root _ _\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "train.conllu")
    ...     _ = path.write_text(text.replace(" ", "\\t"))
    ...     X, y = read_conllu(path, edges="tree")
    >>> X[0].features[:, 0].tolist(), y[0].tolist()
    (['Dogs', 'bark'], ['NOUN', 'VERB'])
    >>> X[0].edges.tolist(), X[0].edge_features.tolist()
    ([[1, 0]], [['nsubj']])
    """
    check_option("label", label, ["upos", "xpos", "feats", "deprel", "lemma", "misc"])
    check_option("edges", edges, ["chain", "tree"])
    lines = ["" if re.match(r'\s*"?#', line) else line for line in read_lines(path, encoding)]
    table = Table(path, lines, plausible=lambda fields: len(fields) == 10, running_text=True)
    table.cure = "Correct or remove the line."
    rows, column, X, y = list(table), _COLUMNS.index(label), [], []
    for part in sentence_slices(rows) if rows else []:
        if not (words := _words(table, rows[part])):
            continue
        cells = np.array([row.fields[1:] for row in words], dtype=object)
        features, labels = np.delete(cells, column, 1), cells[:, column]
        if edges == "chain":
            X.append(Graph.chain(features))
        else:
            links = _tree(table, words)
            relations = cells[links[:, 1], _COLUMNS.index("deprel"), None]
            X.append(Graph(features, links, None if label == "deprel" else relations))
        unknown = (labels == "_") & (label in ("upos", "xpos", "deprel"))
        labels[unknown] = None
        y.append(labels.copy() if unknown.any() else labels.astype(str))
    if not X:
        raise ValueError(f"{path} has no words. Each line must hold the ten columns of CoNLL-U.")
    return X, y
