"""Time the path search and GridSearchCV on WebKB, on the same grids and folds."""

import numpy as np
from common import best_time, format_seconds, load_webkb, rst_table, use_one_thread, write_result
from sklearn.model_selection import GridSearchCV

from skstruct import StableM3NClassifier, StableM3NClassifierCV
from skstruct.model_selection import TrainOnOneGroup, node_split

SCHOOLS = ["cornell", "texas", "washington", "wisconsin"]
GRIDS = {
    "the default, 7 × 3": (StableM3NClassifierCV().Cs, StableM3NClassifierCV().kappas),
    "the paper's, 3 × 4": ([0.04, 1, 25], [0, 0.5, 1, 4]),
}


def compare(X: list, y: list, Cs: list, kappas: list) -> list[str]:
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
    best = abs(path.best_score_ - grid.best_score_)
    times = [format_seconds(slow), format_seconds(quick), f"{slow / quick:.1f}×"]
    return [*times, f"{best:.4f}", f"{apart.max():.4f}"]


def main() -> None:
    X, y = map(list, zip(*map(load_webkb, SCHOOLS)))
    folds = {"train on each school": (X, y), "5 folds of Cornell's nodes": (X[:1], y[:1])}
    rows = [
        [grid, name, *compare(*data, *values)]
        for grid, values in GRIDS.items()
        for name, data in folds.items()
    ]
    header = ["Grid", "Folds", "GridSearchCV", "Path", "Ratio", "Best scores apart", "Any apart"]
    print(write_result("path_search", rst_table(header, rows)).read_text())


if __name__ == "__main__":
    use_one_thread()
    main()
