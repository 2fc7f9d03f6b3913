"""Compile every loop ahead of its first use."""

from __future__ import annotations

import numpy as np

from skstruct._compiled.trees.chains import GROUP
from skstruct._estimators.crf import CRFClassifier
from skstruct._estimators.egt import EGTM3NClassifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct._model.weights.kernel import FEWEST_ROUNDED
from skstruct.crfsuite._crf import CRF
from skstruct.graph import Graph


def precompile() -> None:
    """Compile all of skstruct's loops now, and keep them on disk for later processes.

    Without this, each model compiles what it needs at its first fit and its first prediction.
    Call it while building a container image. The code is kept beside the package, or in
    ``NUMBA_CACHE_DIR`` if that is set, and serves the kind of CPU that it was compiled on.
    """
    features, labels = np.eye(4), [[0, 1, 0, 1]]
    chain, ring = Graph.chain(features), Graph(features, [(0, 1), (1, 2), (2, 3), (3, 0)])
    triples = Graph.chain(features, order=2)
    jobs = [
        (CRFClassifier(), triples, labels),
        (StableM3NClassifier(inference="sum-product", kappa=1e-4, tol=0.5), triples, labels),
        (StableM3NClassifier(solver="frank-wolfe", l1_ratio=0.1), chain, labels),
        (StableM3NClassifier(solver="admm"), ring, labels),
        (StableM3NClassifier(solver="frank-wolfe", kernel="poly"), chain, labels),
        (
            StableM3NClassifier(solver="douglas-rachford"),
            ring.replace(features=99 * features + 99),
            labels,
        ),
        (StableM3NClassifier(solver="douglas-rachford", kappa=0), ring, labels),
        (CRFClassifier(kernel="rbf"), ring, labels),
        (CRFClassifier(), chain, labels),
        (EGTM3NClassifier(), ring, labels),
        (EGTM3NClassifier(inference="sum-product", tol=0.5), ring, labels),
    ]
    for model, graph, y in jobs:
        model.fit([graph], y).predict([graph])
    for kernel in ("rbf", "poly"):  # only so many nodes are fitted under a rounded kernel
        rows = np.arange(FEWEST_ROUNDED)[:, None] % 2
        StableM3NClassifier(0.01, solver="admm", kernel=kernel, tol=0.5).fit(rows, rows[:, 0])
    CRFClassifier(inference="exact").fit([ring], labels).predict([ring])
    CRF(c1=0.1).fit([[["one"], ["two"]]] * GROUP, [["a", "b"]] * GROUP)
