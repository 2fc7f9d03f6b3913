"""Fit a tagger in batches with partial_fit, and compare it with one fit on all the data."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers.run_tagger import describe
from benchmarks.report import Row
from benchmarks.tables.tagging import read_task
from skstruct.crfsuite import CRF

PENALTIES = {
    "c2 = 1": {},
    "c1 = c2 = 0.1": {"c1": 0.1, "c2": 0.1},
    "c1 = 1, c2 = 0.001": {"c1": 1, "c2": 1e-3},
}


def batches() -> Iterator[Row]:
    """Fit a tagger in batches, and go on from a pickle and from a model file."""
    (X, y), test = (
        (
            [[describe(s, at, False) for at in range(len(s))] for s in part],
            [[t[2] for t in s] for s in part],
        )
        for part in read_task([3])
    )
    cut = 9 * len(X) // 10
    for name, penalty in PENALTIES.items():
        models = {"one fit": CRF(**penalty).fit(X, y)}
        for count in (10, 100):
            models[f"{count} batches"] = model = CRF(**penalty)
            for batch in np.array_split(np.arange(len(X)), count):
                model.partial_fit([X[i] for i in batch], [y[i] for i in batch])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            fitted = CRF(**penalty, model_filename=path).fit(X[:cut], y[:cut])
            opened = CRF(**penalty, model_filename=path)
            models["the last tenth, after a fit"] = fitted.partial_fit(X[cut:], y[cut:])
            models["the same, from its file"] = opened.partial_fit(X[cut:], y[cut:])
        yield {"Penalty": name} | {
            key: f"{model.score(*test):.4f}" for key, model in models.items()
        }
