"""Fill in one network from some of its labels, beside three baselines.

Every model has its default settings and tf-idf features, and sees the training labels alone.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.datasets import SCHOOLS, data_file, load_network
from benchmarks.measuring import best_time, timed
from benchmarks.report import Row, format_seconds
from skstruct import CRFClassifier, Graph, StableM3NClassifier, TransductiveClassifier, precompile
from skstruct.preprocessing import NeighborFeatures, NodeScores, NodeTransformer

# A network; its own split, so many labels a class, or a share of its nodes; and how many draws.
ROWS = [
    ("cora_planetoid", None, 1),
    ("cora", 20, 10),
    ("cora", 0.6, 5),
    ("facebook", 20, 5),
    ("facebook", None, 1),
    ("actor", 20, 5),
    ("actor", 0.6, 5),
    *((school, labels, 5) for school in SCHOOLS for labels in (5, 0.6)),
]


@cache
def load(name: str) -> tuple[Graph, np.ndarray]:
    """Return a network with tf-idf features, and its labels as integers."""
    graph, labels = load_network(name)
    features = sparse.csr_array(TfidfTransformer().fit_transform(graph.features))
    return graph.replace(features=features), np.unique(labels, return_inverse=True)[1]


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


def averaging(graph: Graph) -> sparse.csr_array:
    """Return the symmetrically normalised adjacency, with self-loops."""
    links = sparse.csr_array((np.ones(graph.n_edges), graph.edges.T), (graph.n_nodes,) * 2)
    links = 1.0 * (links + links.T + sparse.identity(graph.n_nodes) > 0)
    scale = sparse.diags(np.ravel(links.sum(axis=1)) ** -0.5)
    return sparse.csr_array(scale @ links @ scale)


def ours(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fill in the labels with skstruct's estimator for that job."""
    return TransductiveClassifier().fit([graph], [known]).transduction_[0]


def no_edges(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fit the M³N to the features alone."""
    model = StableM3NClassifier().fit(graph.features[~known.mask], known.compressed())
    return model.predict(graph.features)


def logistic(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fit a logistic regression to the features alone."""
    model = LogisticRegression(C=10, max_iter=1000)
    return model.fit(graph.features[~known.mask], known.compressed()).predict(graph.features)


def propagation(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Spread the labels along the graph's own edges (Zhou et al., 2004)."""
    step = averaging(graph)
    seeds = 1.0 * (known.filled(-1)[:, None] == np.arange(known.max() + 1))
    scores = seeds
    for _ in range(50):
        scores = 0.9 * (step @ scores) + 0.1 * seeds
    return scores.argmax(axis=1)


def averaged(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fit a logistic regression to features averaged over two hops (Wu et al., 2019)."""
    step = averaging(graph)
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(step[~known.mask] @ step @ graph.features, known.compressed())
    scores = step @ (step @ (graph.features @ model.coef_.T)) + model.intercept_
    return model.classes_[scores.argmax(axis=1)]


METHODS = {
    "``TransductiveClassifier``": ours,
    "M³N, no edges": no_edges,
    "Logistic regression": logistic,
    "Label propagation": propagation,
    "Logistic, averaged features": averaged,
}


def measure(method: Callable, name: str, labels: float | None, count: int) -> str:
    """Give a method's mean accuracy and time."""
    graph, y = load(name)
    results = []
    for known, test in draws(name, labels, count):
        seconds, found = timed(partial(method, graph, known))
        results.append((np.mean(found[test] == y[test]), seconds))
    accuracy, seconds = np.mean(results, axis=0)
    return f"{accuracy:.3f} in {format_seconds(seconds)}"


def cost_on_cora() -> str:
    """Compare the time of filling in Cora with that of one plain fit."""
    graph, y = load("cora")
    ratios = []
    for labels in (20, 0.6):
        [(known, _)] = draws("cora", labels, 1)
        plain = best_time(lambda: StableM3NClassifier().fit([graph], [y]), 3, 20)[0]
        ratios.append(best_time(partial(ours, graph, known), 3, 20)[0] / plain)
    return (
        f"On Cora, with its choice and its prediction, it takes {ratios[0]:.1f} times as long as "
        f"one plain fit to the whole graph given 20 labels a class, and {ratios[1]:.1f} times "
        "given 60%."
    )


def minesweeper() -> Iterator[Row]:
    """Score pipelines on a network whose labels follow from the neighbours' features."""
    graph, y = load("minesweeper")
    [(known, test)] = draws("minesweeper", None, 1)
    dense = NodeTransformer(FunctionTransformer(sparse.csr_array.toarray))
    booster = NodeScores(HistGradientBoostingClassifier(random_state=0))
    models = {
        "CRF": [CRFClassifier()],
        "``NeighborFeatures``, CRF": [NeighborFeatures(), CRFClassifier()],
        "``NeighborFeatures``, M³N": [NeighborFeatures(), StableM3NClassifier()],
        "``NeighborFeatures``, ``NodeScores`` of a booster, CRF": [
            dense,
            NeighborFeatures(),
            booster,
            CRFClassifier(),
        ],
    }
    for name, steps in models.items():
        seconds, model = timed(partial(make_pipeline(*steps).fit, [graph], [known]))
        scores = model.decision_function([graph.replace(observed=known)])[0][test] @ [-1, 1]
        yield {
            "On ``minesweeper``, with its own split": name,
            "AUC": f"{roc_auc_score(y[test], scores):.3f}",
            "Fit": format_seconds(seconds),
        }


def one_network() -> Iterator[Row | str]:
    """Fill in partly labelled networks, beside baselines."""
    warnings.filterwarnings("ignore", "Only .* edges join")
    precompile()
    for name, labels, count in ROWS:
        given = "its own split"
        if labels is not None:
            given = f"{labels} a class" if labels >= 1 else f"{labels:.0%}"
        cells = {title: measure(method, name, labels, count) for title, method in METHODS.items()}
        yield {"Network": name, "Labels": given, "Draws": count, **cells}
    yield cost_on_cora()
    yield from minesweeper()
