"""What every benchmark needs: the data sets, one core, clocks and tables.

``SKSTRUCT_DATA`` names a folder that holds ``ocr/letter.data``, ``webkb/<school>.content`` and
``.cites``, ``cora/cora.content`` and ``.cites``, ``conll2000/train.txt`` and ``test.txt``, and
``networks/<name>.npz``, ``yeast/yeast.npz`` and ``ud_ewt/*.conllu``. Text files may be gzipped.
"""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measuring import best_time, peak_memory, timed
from scipy import sparse

from skstruct import Graph, datasets

__all__ = [
    "BENCHMARKS",
    "ONE_THREAD",
    "Split",
    "best_time",
    "chunking_features",
    "data_file",
    "describe_hardware",
    "describe_software",
    "format_bytes",
    "format_seconds",
    "load_conll",
    "load_cora",
    "load_ocr",
    "load_webkb",
    "peak_memory",
    "rst_table",
    "timed",
    "use_one_thread",
    "write_result",
]

BENCHMARKS = Path(__file__).resolve().parent
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)

# Each template is a column (0 for words, 1 for parts of speech) and the offsets that it joins.
CHUNKING_TEMPLATES = [
    *[(0, [offset]) for offset in range(-2, 3)],
    (0, [-1, 0]),
    (0, [0, 1]),
    *[(1, range(first, first + size)) for size in (1, 2, 3) for first in range(-2, 4 - size)],
]


class Split(NamedTuple):
    """Training and test chains: a feature matrix and a label array for each."""

    X_train: list[Any]
    y_train: list[np.ndarray]
    X_test: list[Any]
    y_test: list[np.ndarray]


def use_one_thread() -> None:
    """Start this script again with one BLAS and OpenMP thread, unless it already has one."""
    if not ONE_THREAD.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | ONE_THREAD)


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


def load_webkb(school: str = "cornell") -> tuple[Graph, np.ndarray]:
    """Return the graph and the labels of one WebKB school."""
    return _load_linqs(f"webkb/{school}")


def load_cora() -> tuple[Graph, np.ndarray]:
    """Return the graph and the labels of Cora."""
    return _load_linqs("cora/cora")


def _load_linqs(stem: str) -> tuple[Graph, np.ndarray]:
    return datasets.read_linqs(data_file(f"{stem}.content"), data_file(f"{stem}.cites"))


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


def format_seconds(seconds: float) -> str:
    """Write a time to three significant figures."""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):g} s"


def format_bytes(size: float) -> str:
    """Write an amount of memory."""
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:.2f} GB"


def rst_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a reStructuredText list table. A line break in a cell starts a new paragraph."""
    lines = [".. list-table::", "   :header-rows: 1", ""]
    for row in [header, *rows]:
        for column, cell in enumerate(row):
            text = str(cell).replace("\n", "\n\n       ")
            lines.append(f"   {' ' if column else '*'} - {text}".rstrip())
    return "\n".join(lines)


def write_result(name: str, *blocks: str) -> Path:
    """Write paragraphs and tables to ``results/<name>.rst``, for the manual to include."""
    path = BENCHMARKS / "results" / f"{name}.rst"
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path


def describe_hardware() -> str:
    """Name the processor, the number of cores, the memory and the system."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{next(names, platform.processor())} ({platform.machine()}), {os.cpu_count()} cores, "
        f"{memory / 1e9:.0f} GB, {platform.system()}"
    )


def describe_software() -> str:
    """Give the versions of skstruct and of what it runs on."""
    packages = ["skstruct", "numba", "numpy", "scipy", "scikit-learn"]
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{versions} on Python {platform.python_version()}"
