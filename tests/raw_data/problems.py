"""scikit-learn's tables as they come, in three shapes, and an 8-bit image."""

import functools

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets

from skstruct import Graph

TABLES = ["iris", "wine", "breast_cancer", "digits"]
NAMES = [f"{table}-{shape}" for table in TABLES for shape in ("table", "chains", "knn")] + ["image"]
# The term that κ weighs, κ and C.
OBJECTIVES = {
    "qp": ("qp", 0.1, 1),
    "lp": ("lp", 0, 1),
    "qp-C100": ("qp", 0.1, 100),
    "lp-C100": ("lp", 0, 100),
    "crf": ("entropy", 1, 1),
}


def image():
    rows, columns = np.indices((48, 48)) / 48
    labels = (np.sin(7 * rows) + np.cos(9 * columns) > 0.2).astype(int)
    pixels = 90 + 70 * labels + np.random.RandomState(0).normal(0, 40, labels.shape)
    return [Graph.grid(pixels.clip(0, 255).astype(np.uint8))], [labels.ravel()]


@functools.cache
def load(name, objective=None):
    """Given an objective, cut the graph of digits to what an interior-point solver can finish."""
    if name == "image":
        return image()
    table, shape = name.split("-")
    X, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    if shape == "chains":
        starts = range(0, len(y), 10)
        return [Graph.chain(X[i : i + 10]) for i in starts], [y[i : i + 10] for i in starts]
    if shape == "knn":
        if table == "digits" and objective is not None:
            keep = np.flatnonzero(y[:600] < (3 if objective == "crf" else 10))
            X, y = X[keep], y[keep]
        # Rounded and sorted stably, so that every platform breaks ties alike.
        distances = cdist(X, X, "sqeuclidean").round(6) + np.diag(np.full(len(y), np.inf))
        nearest = distances.argsort(axis=1, kind="stable")[:, :5]
        return [Graph(X, np.column_stack([np.arange(len(y)).repeat(5), nearest.ravel()]))], [y]
    return X, y
