"""Time one fit in a fresh process, with its peak memory."""

import warnings
from functools import partial
from typing import Any

from sklearn.base import clone

import skstruct
from benchmarks import problems
from benchmarks.measuring import timed
from benchmarks.processes import Result, run_compiled
from benchmarks.report import Row, format_bytes, format_seconds


def time_fit(model: str, data: str, predict: bool = False) -> Result:
    """Time a fit, and if asked the prediction of its training graphs.

    ``model`` is a call of skstruct's, such as "CRFClassifier(C=0.1)", and ``data`` is a call of
    a function in ``problems.py``, such as "pages(20_000)". Both are evaluated as Python.
    """
    return run_compiled("fits.fit", model=model, data=data, predict=predict)


def fit(model: str, data: str, predict: bool) -> Result:
    """Return the least seconds of up to five runs in this process, or of one that is long."""
    warnings.simplefilter("ignore")  # The gap is reported.
    estimator = eval(model, dict(vars(skstruct)))
    X, y = eval(data, dict(vars(problems)))
    skstruct.precompile()  # This loads the machine code off the clock.
    fits, predictions = [], []
    while len(fits) < 5 and sum(fits + predictions) < 8:
        estimator = clone(estimator)
        fits.append(timed(partial(estimator.fit, X, y))[0])
        if predict:
            predictions.append(timed(partial(estimator.predict, X))[0])
    return {"seconds": min(fits), "predicting": min(predictions, default=0), **progress(estimator)}


def progress(estimator: Any) -> Result:
    """Return a fit's iterations and gap. A wrapper may have neither."""
    return {name: getattr(estimator, f"{name}_", None) for name in ("n_iter", "duality_gap")}


def fit_cells(result: Result) -> Row:
    """Describe a fit in a table."""
    gap = result["duality_gap"]
    return {
        "Time": format_seconds(result["seconds"]),
        "Peak memory": format_bytes(result["memory"]),
        "Iterations": result["n_iter"] or "",
        "Gap": "" if gap is None else f"{gap:.1e}",
    }
