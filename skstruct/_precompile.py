"""Compile every loop ahead of its first use."""

from __future__ import annotations

import numpy as np

from skstruct._estimators.crf import CRFClassifier
from skstruct._estimators.egt import EGTM3NClassifier
from skstruct._estimators.stable import StableM3NClassifier
from skstruct.graph import Graph


def precompile() -> None:
    """Compile all of skstruct's loops now, and keep them on disk for later processes.

    Without this, each model compiles what it needs at its first fit and its first prediction.
    Call it while building a container image. The code is kept beside the package, or in
    ``NUMBA_CACHE_DIR`` if that is set, and serves the kind of CPU that it was compiled on.
    """
    features, labels = np.eye(4), [[0, 1, 0, 1]]
    chain, ring = Graph.chain(features), Graph(features, [(0, 1), (1, 2), (2, 3), (3, 0)])
    jobs = [
        (StableM3NClassifier(solver="frank-wolfe", kernel="poly"), chain),
        (StableM3NClassifier(solver="admm"), ring),
        (StableM3NClassifier(solver="douglas-rachford"), ring),
        (CRFClassifier(kernel="rbf"), ring),
        (CRFClassifier(), ring),
        (EGTM3NClassifier(), ring),
    ]
    for model, graph in jobs:
        model.set_params(tol=0.5).fit([graph], labels).predict([graph])
