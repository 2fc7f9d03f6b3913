"""Write the data of each row as plain arrays, in files that any peer's numpy can read."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.comparison import ours
from benchmarks.datasets import load_network
from benchmarks.processes import scratch
from skstruct import Graph, StableM3NClassifier

load = cache(ours.load)


def save(name: str, **arrays: np.ndarray) -> Path:
    """Write arrays to the scratch folder."""
    path = scratch() / f"{name}.npz"
    np.savez(path, **arrays)
    return path


def links(graph: Graph) -> np.ndarray:
    """Return the edges that skstruct uses: all but the self-loops."""
    return graph.edges[graph.edges[:, 0] != graph.edges[:, 1]].astype(np.int64)


def stack_with_bias(X: list[Any]) -> sparse.csr_matrix:
    """Stack the chains' features, and add the constant that skstruct's intercept stands for."""
    features = sparse.vstack([sparse.csr_matrix(chain) for chain in X])
    return sparse.hstack([features, np.ones((features.shape[0], 1))], format="csr")


@cache
def for_pystruct(data: str) -> Path:
    """Write dense features, integer labels, and a graph's edges or the chains' lengths."""
    X, y, _, _ = load(data)
    labels = np.unique(np.concatenate(y), return_inverse=True)[1]
    if isinstance(X[0], Graph):
        features = sparse.csr_matrix(X[0].features, dtype=float).toarray()
        return save(f"pystruct-{data}", features=features, labels=labels, edges=links(X[0]))
    features = stack_with_bias(X).toarray()
    lengths = np.array([len(chain) for chain in y])
    return save(f"pystruct-{data}", features=features, labels=labels, lengths=lengths)


@cache
def for_crfsuite(data: str, part: str) -> Path:
    """Write the "train" or "test" chains. Features are 0 or 1, so their columns say it all."""
    X, y = load(data)[:2] if part == "train" else load(data)[2:]
    features = stack_with_bias(X)
    return save(
        f"crfsuite-{data}-{part}",
        indices=features.indices,
        indptr=features.indptr,
        labels=np.concatenate(y).astype(str),
        lengths=np.array([len(chain) for chain in y]),
    )


@cache
def cora_potentials(kind: str) -> Path:
    """Write potentials on Cora's links: a "trained" model's, or "random" standard normal ones."""
    graph, labels = load_network("cora")
    if kind == "trained":
        model = StableM3NClassifier(C=0.03, kappa=0, random_state=0).fit([graph], [labels])
        unary = graph.features @ model.coef_.T + model.intercept_
        pairwise = model.pairwise_coef_[0]
    else:
        rng = np.random.default_rng(0)
        n_labels = len(np.unique(labels))
        unary = rng.standard_normal((graph.n_nodes, n_labels))
        pairwise = rng.standard_normal((n_labels, n_labels))
    return save(f"cora-{kind}", unary=unary, edges=links(graph), pairwise=pairwise)
