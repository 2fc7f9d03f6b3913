"""One fold of a search, on which model after model is scored."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skstruct._data.batch import pack
from skstruct._data.labels import encode
from skstruct._data.rows import take_rows
from skstruct._data.samples import as_samples
from skstruct._data.scored import read_scored_nodes
from skstruct._data.structure import Structure
from skstruct._model.prediction import Predictor
from skstruct._utils.threads import Threads
from skstruct.inference._oracles.base import Oracle


class Fold(NamedTuple):
    """All the samples, and which of them this fold trains and tests on."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None
    train: np.ndarray
    test: np.ndarray

    def part(self, rows: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray | None]:
        X = take_rows(self.X, np.arange(len(self.y))[rows])
        return X, self.y[rows], None if self.weight is None else self.weight[rows]


class FoldAccuracy:
    """Scores model after model on the same graphs, each inference starting from the last."""

    def __init__(
        self, X: Any, y: Any, weight: np.ndarray | None, classes: np.ndarray, threads: Threads
    ) -> None:
        self.batch = batch = pack(as_samples(X))
        self.structure = Structure.of_batch(batch)
        truth = read_scored_nodes(y, np.diff(batch.node_starts), weight, X)
        self.scored = truth.scored
        self.labels = encode(truth.labels, classes)
        self.weight = truth.weights[truth.graphs]
        self.threads = threads
        self.oracles: dict[type, Oracle] = {}

    def __call__(self, predictor: Predictor) -> float:
        job = predictor.job(self.batch, structure=self.structure)
        oracle = predictor.decoder.oracle(job, self.threads)
        oracle = self.oracles.setdefault(type(oracle), oracle)
        labels = predictor.decoder.labels(job._replace(oracle=oracle), self.threads)
        return float(np.average(labels[self.scored] == self.labels, weights=self.weight))
