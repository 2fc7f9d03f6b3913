"""Fill in one network from some of its labels, beside other methods.

Every model has fixed settings and tf-idf on words, and sees the training labels alone.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score

from benchmarks import network_peers
from benchmarks.datasets import SCHOOLS, data_file, load_network
from benchmarks.measuring import timed
from benchmarks.report import Row, format_seconds
from skstruct import Graph, TransductiveClassifier, precompile

# A network; its own split, so many labels a class, or a share of its nodes; and how many draws.
ROWS = [
    ("cora_planetoid", None, 1),
    ("cora", 20, 10),
    ("cora", 0.6, 5),
    ("facebook", 20, 5),
    ("facebook", None, 1),
    ("actor", 20, 5),
    ("actor", 0.6, 5),
    ("squirrel", None, 1),
    ("minesweeper", None, 1),
    *((school, labels, 5) for school in SCHOOLS for labels in (5, 0.6)),
]


@cache
def load(name: str) -> tuple[Graph, np.ndarray]:
    """Return a network with tf-idf features, and its labels as integers."""
    graph, labels = load_network(name)
    if name != "minesweeper":  # Its features are not words.
        features = sparse.csr_array(TfidfTransformer().fit_transform(graph.features))
        graph = graph.replace(features=features)
    return graph, np.unique(labels, return_inverse=True)[1]


def draws(name: str, labels: float | None, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the known labels, masked elsewhere, and the nodes to test."""
    y = load(name)[1]
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(y))
        if labels is None:
            train, test = map(np.load(data_file(f"networks/{name}.npz")).get, ("train", "test"))
        else:
            by_class = [order[y[order] == label][: int(labels)] for label in np.unique(y)]
            train = np.concatenate(by_class) if labels >= 1 else order[: int(labels * len(y))]
            test = np.setdiff1d(order, train)
        yield np.ma.masked_array(y, ~np.isin(np.arange(len(y)), train)), test


def ours(strategy: str, graph: Graph, known: np.ndarray) -> TransductiveClassifier:
    """Fill in the labels, which the fitted model then holds."""
    return TransductiveClassifier(strategy=strategy).fit([graph], [known])


METHODS = {
    "``TransductiveClassifier``": partial(ours, "auto"),
    '``"pooled"``': partial(ours, "pooled"),
    '``"no-edges"``': partial(ours, "no-edges"),
    "Label propagation": network_peers.propagation,
    "Logistic, averaged features": network_peers.averaged,
    "Booster": network_peers.booster,
    "GCN": network_peers.gcn,
}


def measure(method: Callable, name: str, labels: float | None, count: int) -> tuple[float, float]:
    """Return a method's mean accuracy, or its AUC if there are two classes, and its mean time."""
    graph, y = load(name)
    results = []
    for known, test in draws(name, labels, count):
        seconds, found = timed(partial(method, graph, known))
        is_model = isinstance(found, TransductiveClassifier)
        if y.max() == 1:
            scores = (
                found.decision_function([graph.replace(observed=known)])[0] if is_model else found
            )
            quality = roc_auc_score(y[test], scores[test] @ [-1, 1])
        else:
            predicted = found.transduction_[0] if is_model else found.argmax(axis=1)
            quality = np.mean(predicted[test] == y[test])
        results.append((quality, seconds))
    return tuple(np.mean(results, axis=0))


def one_network() -> Iterator[Row]:
    """Fill in partly labelled networks, beside a booster, a GCN and simpler baselines."""
    precompile()
    for method in METHODS.values():  # Imports are off the clock.
        measure(method, "texas", 5, 1)
    for name, labels, count in ROWS:
        given = "its own split"
        if labels is not None:
            given = f"{labels} a class" if labels >= 1 else f"{labels:.0%}"
        row = {"Network": name, "Labels": given, "Draws": count}
        found = {title: measure(method, name, labels, count) for title, method in METHODS.items()}
        for title, (quality, seconds) in found.items():
            row[title] = f"{quality:.3f} in {format_seconds(seconds)}"
        auto, pooled = (seconds / found["GCN"][1] for _, seconds in list(found.values())[:2])
        yield row | {"Time over the GCN's": f"{auto:.2f}, and pooled {pooled:.2f}"}
