"""Fit chains of order 1 and of order 2, to see what the triples of labels cost and gain."""

import warnings
from collections.abc import Iterator
from functools import partial

import skstruct
from benchmarks.datasets import load_conll, load_ocr
from benchmarks.fits import fit_cells, progress
from benchmarks.measuring import timed
from benchmarks.processes import Result, run_compiled
from benchmarks.report import Row
from skstruct import Graph
from skstruct.metrics import span_f1

DATA = {
    "OCR small": partial(load_ocr, "small"),
    "OCR large": partial(load_ocr, "large"),
    "CoNLL-2000": load_conll,
}
FITS = [
    ("OCR small", "CRFClassifier()"),
    ("OCR small", "EGTM3NClassifier()"),
    ("OCR large", "CRFClassifier()"),
    ("OCR large", "EGTM3NClassifier()"),
    ("CoNLL-2000", "CRFClassifier(tol=0.01)"),
]


def fit(data: str, model: str, order: int) -> Result:
    """Return the least seconds of up to five fits, or of one that is long, and the test scores."""
    warnings.simplefilter("ignore")  # The gap is reported.
    X, y, X_test, y_test = DATA[data]()
    X, X_test = ([Graph.chain(rows, order=order) for rows in part] for part in (X, X_test))
    estimator = eval(model, dict(vars(skstruct)))
    skstruct.precompile()  # This loads the machine code off the clock.
    times = []
    while len(times) < 5 and sum(times) < 8:
        times.append(timed(partial(estimator.fit, X, y))[0])
    result = {"seconds": min(times), "error": 1 - estimator.score(X_test, y_test)}
    if data == "CoNLL-2000":
        result["span_f1"] = span_f1(y_test, estimator.predict(X_test))
    return result | progress(estimator)


def second_order() -> Iterator[Row]:
    """Compare chains of order 2 with those of order 1."""
    for data, model in FITS:
        results = {}
        for order in (1, 2):
            result = run_compiled("tables.second_order.fit", data=data, model=model, order=order)
            results[order] = result
            spans = f" (span F1 {result['span_f1']:.4f})" if "span_f1" in result else ""
            ratio = result["seconds"] / results[1]["seconds"]
            yield {
                "Data": data,
                "Model": f"``{model}``",
                "Order": order,
                **fit_cells(result),
                "Ratio": f"**{ratio:.1f}×**" if order == 2 else "",
                "Error": f"{result['error']:.4f}{spans}",
            }
