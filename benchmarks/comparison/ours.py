"""These tasks are skstruct's side of each row. They time whole calls, checks included."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import skstruct
from benchmarks.datasets import Split, load_conll, load_network, load_ocr
from benchmarks.measuring import best_time
from skstruct.datasets import make_linked_pages
from skstruct.inference import ExactInference, LPInference
from skstruct.metrics import span_f1

BUDGET = 5.0  # A call is not repeated once its runs have taken this many seconds.


def load(data: str) -> Split:
    """Return "conll", "ocr-small" or "ocr-large", or a school of WebKB or a "generated" one.

    A school has no test set. "conll-tuning" tests on the last tenth of the training sentences, and
    trains on the rest.
    """
    if data == "generated":
        return Split(*make_linked_pages(1, random_state=0), [], [])
    if data == "conll-tuning":
        X, y, _, _ = load_conll()
        cut = len(X) * 9 // 10
        return Split(X[:cut], y[:cut], X[cut:], y[cut:])
    if data == "conll":
        return load_conll()
    if data.startswith("ocr-"):
        return load_ocr(data.removeprefix("ocr-"))
    graph, labels = load_network(data)
    return Split([graph], [labels], [], [])


def make(estimator: str, parameters: dict[str, Any]) -> Any:
    """Build an estimator from its name."""
    warnings.simplefilter("ignore", ConvergenceWarning)  # Each row reports its gap.
    return getattr(skstruct, estimator)(random_state=0, **parameters)


def flat_weights(model: Any) -> list[float]:
    """Lay the weights out as pystruct does, with the intercept as the last feature."""
    columns = [model.coef_, model.intercept_] if model.fit_intercept else [model.coef_]
    return np.append(np.column_stack(columns), model.pairwise_coef_).tolist()


def fit(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Time a fit, and report its bounds with its chunk F1 or its weights."""
    split = load(data)
    seconds, model = best_time(lambda: make(estimator, parameters).fit(*split[:2]), 5, BUDGET)
    result = {
        "seconds": seconds,
        "objective": model.objective_,
        "dual": model.dual_objective_,
        "gap": model.duality_gap_,
    }
    if data == "conll":
        return {**result, "f1": 100 * span_f1(split.y_test, model.predict(split.X_test))}
    return {**result, "weights": flat_weights(model)}


def fewest_iterations(
    data: str, estimator: str, parameters: dict[str, Any], accuracy: float
) -> dict[str, Any]:
    """Raise ``max_iter``, by a tenth at a time, until the test part is labelled well enough."""
    split = load(data)
    count = 1
    while True:
        model = make(estimator, parameters | {"max_iter": count}).fit(*split[:2])
        if model.score(*split[2:]) >= accuracy:
            return {"max_iter": count}
        if model.n_iter_ < count:
            raise RuntimeError(f"{model} converges below an accuracy of {accuracy}.")
        count += 1 + count // 10


def predict(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Time the prediction of the whole test set."""
    split = load(data)
    model = make(estimator, parameters).fit(*split[:2])
    seconds, labels = best_time(lambda: model.predict(split.X_test), 10, BUDGET)
    error = np.mean(np.concatenate(labels) != np.concatenate(split.y_test))
    return {"seconds": seconds, "error": error}


def top_k(data: str, estimator: str, parameters: dict[str, Any], k: int) -> dict[str, Any]:
    """Time the k best taggings of the whole test set."""
    split = load(data)
    model = make(estimator, parameters).fit(*split[:2])
    seconds, (taggings, _) = best_time(lambda: model.predict_top_k(split.X_test, k), 10, BUDGET)
    is_among = [(rows == truth).all(axis=1).any() for rows, truth in zip(taggings, split.y_test)]
    return {"seconds": seconds, "among": np.mean(is_among)}


def solve_exactly(data: str) -> dict[str, Any]:
    """Time exact inference on the graph in a file, or on each of its graphs."""
    parts = [np.load(data)[name] for name in ("unary", "edges", "pairwise")]
    graphs = list(zip(*parts)) if parts[0].ndim == 3 else [parts]
    seconds, found = best_time(lambda: [ExactInference().solve(*g) for g in graphs], 10, BUDGET)
    return {
        "seconds": seconds / len(graphs),
        "values": [f.value for f in found],
        "converged": all(f.converged for f in found),
    }


def solve(data: str, tol: float) -> dict[str, Any]:
    """Time LP inference on the potentials in the file ``data``."""
    graph = [np.load(data)[name] for name in ("unary", "edges", "pairwise")]
    seconds, found = best_time(lambda: LPInference(tol=tol).solve(*graph), 10, BUDGET)
    bounds = {"value": float(found.value), "upper_bound": float(found.upper_bound)}
    return {"seconds": seconds, **bounds, "converged": bool(found.converged)}
