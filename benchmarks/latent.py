"""What hidden states and hidden labels gain, and their time over that of one plain fit.

Writes benchmarks/results/latent.rst.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from common import (
    Split,
    best_time,
    describe_hardware,
    format_seconds,
    load_ocr,
    load_webkb,
    rst_table,
    use_one_thread,
    write_result,
)
from sklearn.base import clone

from skstruct import CRFClassifier, Graph, LatentClassifier, StableM3NClassifier


def opposite_clusters(rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
    """Make 100 chains of ten nodes. Class k lies at either end of axis k."""
    y = rng.integers(2, size=(100, 10))
    X = 2 * np.eye(5)[y] * rng.choice([-1, 1], (100, 10, 1)) + rng.normal(0, 0.3, (100, 10, 5))
    return list(X), list(y)


def problems() -> Iterator[tuple[str, int, Split]]:
    """Yield the name, the states of each class and the data."""
    rng, ocr = np.random.default_rng(0), load_ocr("small")
    yield (
        "Two opposite clusters a class",
        2,
        Split(*opposite_clusters(rng), *opposite_clusters(rng)),
    )
    yield "OCR small", 2, ocr
    half = [np.where(rng.random(len(word)) < 0.5, None, word) for word in ocr.y_train]
    yield "OCR small, half the labels hidden", 1, ocr._replace(y_train=half)
    (cornell, y), (wisconsin, y_test) = load_webkb("cornell"), load_webkb("wisconsin")
    yield "WebKB, Cornell to Wisconsin", 2, Split([cornell], [y], [wisconsin], [y_test])


def measure(estimator: Any, n_states: int, data: Split) -> list[str]:
    """The plain fit that is timed takes the latent model's states for its labels."""
    X, y, *test = data
    seconds, latent = best_time(lambda: LatentClassifier(estimator, n_states).fit(X, y), repeats=3)
    graphs = [graph if isinstance(graph, Graph) else Graph.chain(graph) for graph in X]
    states = latent.predict_states([g.replace(observed=labels) for g, labels in zip(graphs, y)])
    plain = best_time(lambda: clone(estimator).fit(X, states), repeats=3)[0]
    scores = (f"{model.score(*test):.3f}" for model in (clone(estimator).fit(X, y), latent))
    return [*scores, str(latent.n_iter_), format_seconds(seconds), f"{seconds / plain:.1f}×"]


def main() -> None:
    """Measure both estimators at their default settings."""
    use_one_thread()
    rows = []
    for name, n_states, data in problems():
        for model, estimator in [("CRF", CRFClassifier()), ("M³N", StableM3NClassifier())]:
            rows.append([name, model, n_states, *measure(estimator, n_states, data)])
            print(*rows[-1], flush=True)
    header = [
        "Data",
        "Model",
        "States a class",
        "Plain",
        "Latent",
        "Rounds",
        "Fit",
        "Over a plain fit",
    ]
    method = f"Measured by ``python benchmarks/latent.py`` on {describe_hardware()}."
    print(f"Wrote {write_result('latent', rst_table(header, rows), method)}")


if __name__ == "__main__":
    main()
