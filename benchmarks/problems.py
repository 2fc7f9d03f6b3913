"""Make training data by name. Each function returns X and y, and can be named in ``--fit``."""

from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.neighbors import kneighbors_graph

from benchmarks.datasets import load_conll, load_network, load_ocr
from skstruct import Graph
from skstruct.datasets import make_digit_chains, make_linked_pages

Data = tuple[Any, Any]


def table(name: str, shape: str, scaled: bool = False) -> Data:
    """Return a scikit-learn table as it is, in chains of ten, or with 5 neighbours a row."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) if scaled else X
    if shape == "chains":
        return tuple(np.split(part, range(10, len(y), 10)) for part in (X, y))
    if shape == "neighbours":
        return [Graph(X, np.column_stack(kneighbors_graph(X, 5).nonzero()))], [y]
    return X, y


def image(side: int) -> Data:
    """Return a noisy 8-bit image of two classes."""
    rows, columns = np.indices((side, side)) / side
    labels = (np.sin(7 * rows) + np.cos(9 * columns) > 0.2).astype(int)
    pixels = 90 + 70 * labels + np.random.default_rng(0).normal(0, 40, labels.shape)
    return [Graph.grid(pixels.clip(0, 255).astype(np.uint8))], [labels.ravel()]


def pages(n_nodes: int, n_features: int = 300) -> Data:
    """Return one generated network with 3 edges a node."""
    return make_linked_pages(1, n_nodes, n_features=n_features, edges_per_node=3, random_state=0)


def digit_chains(n_chains: int) -> Data:
    """Return generated chains of digits."""
    return make_digit_chains(n_chains, random_state=0)


def short_and_long(n_short: int, length: int) -> Data:
    """Return chains of three nodes, and one long chain with a weaker signal."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(4, 5))
    sizes = [3] * n_short + [length]
    y = [rng.integers(4, size=size).repeat(2)[:size] for size in sizes]
    return [means[a] * (1.3 if len(a) == 3 else 0.4) + rng.normal(size=(len(a), 5)) for a in y], y


def weak_classes(n_nodes: int) -> Data:
    """Return a network with 20 dense features and 4 classes, which those barely tell apart.

    It has about 3 edges a node, of which two fifths are drawn within a class.
    """
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=n_nodes)
    sources = rng.integers(n_nodes, size=3 * n_nodes)
    by_class, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    place = (rng.random(len(sources)) * counts[labels[sources]]).astype(int)
    alike = by_class[(counts.cumsum() - counts)[labels[sources]] + place]
    is_alike = rng.random(len(sources)) < 0.4
    targets = np.where(is_alike, alike, rng.integers(n_nodes, size=len(sources)))
    edges = np.column_stack([sources, targets])[sources != targets]
    features = 0.25 * rng.normal(size=(4, 20))[labels] + rng.normal(size=(n_nodes, 20))
    return [Graph(features, edges)], [labels]


def long_chain(n_nodes: int) -> Data:
    """Return one chain that goes round 5 classes, with 10 noisy features."""
    rng = np.random.default_rng(0)
    labels = np.cumsum(rng.random(n_nodes) < 0.2) % 5
    return [0.5 * rng.normal(size=(5, 10))[labels] + rng.normal(size=(n_nodes, 10))], [labels]


def many_classes(n_classes: int) -> Data:
    """Return 300 chains of 10 nodes, in which a class is followed by itself or the next two."""
    rng = np.random.default_rng(0)
    means = 0.7 * rng.normal(size=(n_classes, 30))
    steps = rng.integers(3, size=(300, 10))
    y = (rng.integers(n_classes, size=(300, 1)) + steps.cumsum(axis=1)) % n_classes
    return list(means[y] + rng.normal(size=(300, 10, 30))), list(y)


def network(name: str) -> Data:
    """Return "cora", a WebKB school, or a graph of the folder ``networks``."""
    graph, labels = load_network(name)
    return [graph], [labels]


def few_labels(name: str, seed: int) -> Data:
    """Return a network with 20 labels a class, which are also observed."""
    graph, labels = load_network(name)
    rng = np.random.default_rng(seed)
    known = np.ma.masked_all(len(labels), labels.dtype)
    for label in np.unique(labels):
        known[rng.choice(np.flatnonzero(labels == label), 20, replace=False)] = label
    return [graph.replace(observed=known)], [known]


def ocr(size: str) -> Data:
    """Return the training words of OCR "small" or "large"."""
    return load_ocr(size)[:2]


def conll() -> Data:
    """Return the training sentences of CoNLL-2000."""
    return load_conll()[:2]
