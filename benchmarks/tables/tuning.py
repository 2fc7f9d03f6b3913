"""Search for the best parameters on WebKB."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, RepeatedKFold
from sklearn.pipeline import Pipeline

from benchmarks.datasets import SCHOOLS, load_network
from benchmarks.measuring import best_time
from benchmarks.report import Row, format_seconds
from skstruct import CRFClassifier, StableM3NClassifier, StableM3NClassifierCV
from skstruct.model_selection import TrainOnOneGroup, node_split
from skstruct.preprocessing import EdgeFeatures, NeighborFeatures, NodeTransformer

PATH_GRIDS = {
    "the default, 7 × 3": (StableM3NClassifierCV().Cs, StableM3NClassifierCV().kappas),
    "the paper's, 3 × 4": ([0.04, 1, 25], [0, 0.5, 1, 4]),
}
STEPS = {
    "tf-idf": ["passthrough", NodeTransformer(TfidfTransformer())],
    "one hop": ["passthrough", NeighborFeatures(1)],
    "degree": ["passthrough", EdgeFeatures(["constant", "degree"])],
}
PIPELINE_GRID = [
    STEPS | {"model": [StableM3NClassifier()], "model__C": [0.01, 0.1, 1, 10]},
    STEPS | {"model": [CRFClassifier()], "model__C": [0.1, 1, 10, 100]},
]


def compare(X: list, y: list, Cs: list, kappas: list) -> Row:
    """Time both searches on the same folds, each with its final fit."""
    cv = TrainOnOneGroup() if len(X) > 1 else 5
    *data, folds = (X, y, cv) if len(X) > 1 else node_split(X[0], y[0], cv, observe=False)

    def grid_search() -> GridSearchCV:
        grid = {"C": Cs, "kappa": kappas}
        search = GridSearchCV(StableM3NClassifier(), grid, cv=folds, refit=False).fit(*data)
        StableM3NClassifier(**search.best_params_).fit(X, y)
        return search

    slow, grid = best_time(grid_search, repeats=3, budget=20)
    quick, path = best_time(lambda: StableM3NClassifierCV(Cs, kappas, cv).fit(X, y), 3, 20)
    apart = np.abs(path.cv_results_["mean_test_score"] - grid.cv_results_["mean_test_score"])
    return {
        "GridSearchCV": format_seconds(slow),
        "Path": format_seconds(quick),
        "Ratio": f"{slow / quick:.1f}×",
        "Best scores apart": f"{abs(path.best_score_ - grid.best_score_):.4f}",
        "Any apart": f"{apart.max():.4f}",
    }


def path_search() -> Iterator[Row]:
    """Time StableM3NClassifierCV beside GridSearchCV."""
    X, y = map(list, zip(*map(load_network, SCHOOLS)))
    folds = {"train on each school": (X, y), "5 folds of Cornell's nodes": (X[:1], y[:1])}
    for grid, values in PATH_GRIDS.items():
        for name, data in folds.items():
            yield {"Grid": grid, "Folds": name, **compare(*data, *values)}


def one_school() -> Iterator[Row]:
    """Tune a pipeline on one WebKB school alone, and test it on the other three."""
    X, y = zip(*map(load_network, SCHOOLS))
    pipeline = Pipeline([*((step, "passthrough") for step in STEPS), ("model", CRFClassifier())])
    headings = "Tuned and trained on", "Chosen", "Error on the others"
    errors = []
    for index, school in enumerate(SCHOOLS):
        splitter = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
        *copies, folds = node_split(X[index], y[index], splitter, observe=False)
        search = GridSearchCV(pipeline, PIPELINE_GRID, cv=folds, refit=False).fit(*copies)
        model = clone(clone(pipeline).set_params(**search.best_params_)).fit([X[index]], [y[index]])
        others = ([*items[:index], *items[index + 1 :]] for items in (X, y))
        errors.append(1 - model.score(*others))
        steps = [step for step in STEPS if model[step] != "passthrough"]
        chosen = ", ".join([type(model[-1]).__name__, f"C = {model[-1].C:g}", *steps])
        yield dict(zip(headings, [school, chosen, f"{errors[-1]:.3f}"]))
    yield dict(zip(headings, ["mean", "", f"{np.mean(errors):.3f}"]))
