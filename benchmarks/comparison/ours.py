"""skstruct's side of each row. Whole calls are timed, checks of input and gap included."""

from typing import Any

import numpy as np
from common import Split, best_time, load_conll, load_ocr, load_webkb, timed
from measuring import Channel, serve
from numba.core.event import install_recorder

import skstruct
from skstruct.inference import LPInference
from skstruct.metrics import span_f1


def load(data: str) -> Split:
    """Return "conll", "ocr-small", "ocr-large", or a WebKB school with no test set."""
    if data == "conll":
        return load_conll()
    if data.startswith("ocr-"):
        return load_ocr(data.removeprefix("ocr-"))
    graph, labels = load_webkb(data)
    return Split([graph], [labels], [], [])


def make(estimator: str, parameters: dict[str, Any]) -> Any:
    """Build an estimator from its name."""
    return getattr(skstruct, estimator)(random_state=0, **parameters)


def measure(call: Any, repeats: int) -> tuple[dict[str, Any], Any]:
    """Time ``call``, and say whether the compiler ran and so added to the peak memory."""
    with install_recorder("numba:compile") as compilations:
        seconds, result = best_time(call, repeats, budget=5.0)
    return {"seconds": seconds, "compiled": bool(compilations.buffer)}, result


def flat_weights(model: Any) -> list[float]:
    """Lay the weights out as pystruct does, with the intercept as the last feature."""
    columns = [model.coef_, model.intercept_] if model.fit_intercept else [model.coef_]
    return np.append(np.column_stack(columns), model.pairwise_coef_).tolist()


def fit(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Time a fit, and report its bounds with its chunk F1 or its weights."""
    split = load(data)
    result, model = measure(lambda: make(estimator, parameters).fit(*split[:2]), repeats=5)
    result.update(objective=model.objective_, dual=model.dual_objective_, gap=model.duality_gap_)
    if data == "conll":
        return {**result, "f1": 100 * span_f1(split.y_test, model.predict(split.X_test))}
    return {**result, "weights": flat_weights(model)}


def first_fit(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Time the first fit of this process."""
    split = load(data)
    return {"seconds": timed(lambda: make(estimator, parameters).fit(*split[:2]))[0]}


def predict(data: str, estimator: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Time the prediction of the whole test set."""
    split = load(data)
    model = make(estimator, parameters).fit(*split[:2])
    result, labels = measure(lambda: model.predict(split.X_test), repeats=10)
    return {**result, "error": np.mean(np.concatenate(labels) != np.concatenate(split.y_test))}


def solve(data: str, tol: float) -> dict[str, Any]:
    """Time LP inference on the potentials in the file ``data``."""
    unary, edges, pairwise = (np.load(data)[name] for name in ("unary", "edges", "pairwise"))
    result, found = measure(lambda: LPInference(tol=tol).solve(unary, edges, pairwise), repeats=10)
    bounds = {"value": float(found.value), "upper_bound": float(found.upper_bound)}
    return {**result, **bounds, "converged": bool(found.converged)}


if __name__ == "__main__":
    serve(Channel(), fit, first_fit, predict, solve)
