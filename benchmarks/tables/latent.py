"""Measure what hidden states and hidden labels gain, and what they cost."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks.datasets import Split, load_network, load_ocr
from benchmarks.measuring import best_time
from benchmarks.report import Row, format_seconds
from skstruct import CRFClassifier, Graph, LatentClassifier, StableM3NClassifier


def opposite_clusters(rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
    """Make 100 chains of ten nodes. Class k lies at either end of axis k."""
    y = rng.integers(2, size=(100, 10))
    X = 2 * np.eye(5)[y] * rng.choice([-1, 1], (100, 10, 1)) + rng.normal(0, 0.3, (100, 10, 5))
    return list(X), list(y)


def problems() -> Iterator[tuple[str, int, Split]]:
    """Yield the name, the states of each class and the data."""
    rng = np.random.default_rng(0)
    clusters = Split(*opposite_clusters(rng), *opposite_clusters(rng))
    yield "Two opposite clusters a class", 2, clusters
    ocr = load_ocr("small")
    yield "OCR small", 2, ocr
    half = [np.where(rng.random(len(word)) < 0.5, None, word) for word in ocr.y_train]
    yield "OCR small, half the labels hidden", 1, ocr._replace(y_train=half)
    cornell, y = load_network("cornell")
    wisconsin, y_test = load_network("wisconsin")
    yield "WebKB, Cornell to Wisconsin", 2, Split([cornell], [y], [wisconsin], [y_test])


def measure(estimator: Any, n_states: int, data: Split) -> Row:
    """Score a plain and a latent fit, and time the latter beside a plain fit to its states."""
    X, y, *test = data
    seconds, model = best_time(lambda: LatentClassifier(estimator, n_states).fit(X, y), repeats=3)
    graphs = [graph if isinstance(graph, Graph) else Graph.chain(graph) for graph in X]
    states = model.predict_states([g.replace(observed=labels) for g, labels in zip(graphs, y)])
    plain = best_time(lambda: clone(estimator).fit(X, states), repeats=3)[0]
    return {
        "States a class": n_states,
        "Plain": f"{clone(estimator).fit(X, y).score(*test):.3f}",
        "Latent": f"{model.score(*test):.3f}",
        "Rounds": model.n_iter_,
        "Fit": format_seconds(seconds),
        "Over a plain fit": f"{seconds / plain:.1f}×",
    }


def latent() -> Iterator[Row]:
    """Compare latent fits with plain ones."""
    for name, n_states, data in problems():
        for model, estimator in [("CRF", CRFClassifier()), ("M³N", StableM3NClassifier())]:
            yield {"Data": name, "Model": model, **measure(estimator, n_states, data)}
