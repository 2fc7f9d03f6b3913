"""Read the public data sets.

``SKSTRUCT_DATA`` names a folder that holds ``ocr/letter.data``, ``webkb/<school>.content`` and
``.cites``, ``cora/cora.content`` and ``.cites``, ``conll2000/train.txt`` and ``test.txt``, and
``networks/<name>.npz``, ``yeast/yeast.npz`` and ``ud_ewt/*.conllu``. Text files may be gzipped.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skstruct import Graph, datasets

SCHOOLS = ["cornell", "texas", "washington", "wisconsin"]

# Each template is a column (0 for words, 1 for parts of speech) and the offsets that it joins.
CHUNKING_TEMPLATES = [
    *[(0, [offset]) for offset in range(-2, 3)],
    (0, [-1, 0]),
    (0, [0, 1]),
    *[(1, range(first, first + size)) for size in (1, 2, 3) for first in range(-2, 4 - size)],
]


class Split(NamedTuple):
    """A split holds the training and the test graphs, with a label array for each."""

    X_train: list[Any]
    y_train: list[np.ndarray]
    X_test: list[Any]
    y_test: list[np.ndarray]


def data_file(name: str) -> Path:
    """Return the path of a data file, gzipped or not."""
    folder = os.environ.get("SKSTRUCT_DATA")
    if not folder:
        sys.exit(f"Set SKSTRUCT_DATA to the folder that holds {name}.")
    for path in (Path(folder, name), Path(folder, f"{name}.gz")):
        if path.is_file():
            return path
    sys.exit(f"SKSTRUCT_DATA is {folder}, which holds neither {name} nor {name}.gz.")


def load_ocr(size: str = "small") -> Split:
    """Return the OCR words: "small" trains on fold 1, and "large" on the nine others."""
    X, y, folds = datasets.read_ocr(data_file("ocr/letter.data"))
    train = {"small": folds == 1, "large": folds != 1}[size]
    parts = np.flatnonzero(train), np.flatnonzero(~train)
    return Split(*([items[i] for i in part] for part in parts for items in (X, y)))


def load_network(name: str) -> tuple[Graph, np.ndarray]:
    """Return the graph and the labels of a WebKB school, "cora", or a file in ``networks``."""
    if name in (*SCHOOLS, "cora"):
        stem = "cora/cora" if name == "cora" else f"webkb/{name}"
        return datasets.read_linqs(data_file(f"{stem}.content"), data_file(f"{stem}.cites"))
    arrays = np.load(data_file(f"networks/{name}.npz"))
    entries = np.ones(len(arrays["indices"])), arrays["indices"], arrays["indptr"]
    features = sparse.csr_array(entries, tuple(arrays["shape"]))
    return Graph(features, arrays["edges"]), arrays["y"]


def chunking_features(sentence: Sequence[Sequence[str]]) -> list[list[str]]:
    """Name the features of each (word, part of speech) token. The intercept is the bias."""
    columns = [list(column) for column in zip(*sentence)]
    return [
        [
            f"{number}={' '.join(columns[column][i + offset] for offset in offsets)}"
            for number, (column, offsets) in enumerate(CHUNKING_TEMPLATES)
            if i + offsets[0] >= 0 and i + offsets[-1] < len(sentence)
        ]
        for i in range(len(sentence))
    ]


def load_conll() -> Split:
    """Return CoNLL-2000, with one CSR matrix of chunking features for each sentence."""
    train, y_train = _read_sentences("conll2000/train.txt")
    test, y_test = _read_sentences("conll2000/test.txt")
    names = (name for sentence in train for token in chunking_features(sentence) for name in token)
    vocabulary = {name: column for column, name in enumerate(dict.fromkeys(names))}
    X_train, X_test = ([_encode(item, vocabulary) for item in part] for part in (train, test))
    return Split(X_train, y_train, X_test, y_test)


def _read_sentences(name: str) -> tuple[list[Any], list[np.ndarray]]:
    graphs, labels = datasets.read_conll(data_file(name))
    return [graph.features for graph in graphs], labels


def _encode(sentence: Sequence[Sequence[str]], vocabulary: dict[str, int]) -> sparse.csr_matrix:
    rows = [
        sorted(vocabulary[name] for name in token if name in vocabulary)
        for token in chunking_features(sentence)
    ]
    columns = [column for row in rows for column in row]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(rows), len(vocabulary)))
