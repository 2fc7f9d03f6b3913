"""Train and tag with CRFsuite. Building its item sequences is off the clock."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pycrfsuite

from benchmarks.measuring import best_time


class RecordingTrainer(pycrfsuite.Trainer):
    """This trainer is silent, and notes when each iteration ends, and its loss."""

    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            loss = self.logparser.last_iteration.get("loss")
            self.curve.append((time.perf_counter() - self.started, loss))

    def train_timed(self, model: str) -> float:
        """Train, and return the seconds up to the last iteration: saving is not counted."""
        self.curve: list[tuple[float, float]] = []
        self.started = time.perf_counter()
        self.train(model)
        return self.curve[-1][0]


def read_chains(path: str) -> Iterator[tuple[pycrfsuite.ItemSequence, list[str]]]:
    """Yield the items and labels of each chain. An item lists only its non-zero columns."""
    data = np.load(path)
    columns, rows, labels = data["indices"], data["indptr"], data["labels"]
    stops = np.cumsum(data["lengths"])
    for start, stop in zip(stops - data["lengths"], stops):
        items = [[str(j) for j in columns[rows[i] : rows[i + 1]]] for i in range(start, stop)]
        yield pycrfsuite.ItemSequence(items), labels[start:stop].tolist()


def fit(
    data: str, model: str, algorithm: str, parameters: dict[str, Any], budget: float = 8.0
) -> dict[str, Any]:
    """Train, again while under ``budget`` seconds, and return the quickest run."""
    trainer = RecordingTrainer(algorithm, parameters)
    for items, labels in read_chains(data):
        trainer.append(items, labels)
    runs: list[dict[str, Any]] = []
    while sum(run["seconds"] for run in runs) < budget:
        runs.append({"seconds": trainer.train_timed(model), "curve": trainer.curve})
    return min(runs, key=lambda run: run["seconds"])


def follow(train: str, test: str, algorithm: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Train, and return the accuracy on the test chains after each iteration."""
    trainer = pycrfsuite.Trainer(algorithm, parameters, verbose=False)
    for group, path in enumerate([train, test]):
        for items, labels in read_chains(path):
            trainer.append(items, labels, group)
    trainer.train("", holdout=1)
    return {"curve": [step["item_accuracy_float"] for step in trainer.logparser.iterations]}


def predict(data: str, model: str) -> dict[str, Any]:
    """Tag every chain with a model that is already open."""
    chains = [items for items, _ in read_chains(data)]
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    seconds, labels = best_time(lambda: [tagger.tag(items) for items in chains], budget=2.0)
    return {"seconds": seconds, "labels": labels}
