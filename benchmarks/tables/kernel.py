"""Fit the M³N with the RBF kernel to OCR large."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter

from benchmarks.datasets import load_ocr
from benchmarks.fits import fit_cells, progress
from benchmarks.measuring import timed
from benchmarks.processes import Result, run_task
from benchmarks.report import Row
from skstruct import StableM3NClassifier, precompile

# The blur and its gamma were chosen on training folds.
PIXELS = {"as given": (0.0, 0.04), "blurred, σ = 0.7": (0.7, 0.25)}


def blurred(word: np.ndarray, sigma: float) -> np.ndarray:
    """Blur each letter of a word, whose shape is (n_letters, 128)."""
    letters = gaussian_filter(word.reshape(-1, 16, 8), (0, sigma, sigma), mode="constant")
    return letters.reshape(word.shape)


def fit(blur: float, gamma: float) -> Result:
    """Time one fit, after a small one that loads the code, and test it."""
    X, y, X_test, y_test = load_ocr("large")
    X, X_test = ([blurred(word, blur) for word in words] for words in (X, X_test))
    model = StableM3NClassifier(3, kappa=0, kernel="rbf", gamma=gamma, fit_intercept=False, tol=0.1)
    model.fit(X[:50], y[:50])
    seconds, _ = timed(lambda: model.fit(X, y))
    return {"seconds": seconds, "error": 1 - model.score(X_test, y_test), **progress(model)}


def kernel() -> Iterator[Row]:
    """Measure the RBF kernel on handwriting."""
    precompile()  # Otherwise the compiler's memory would count as the fit's.
    for name, (blur, gamma) in PIXELS.items():
        result = run_task("tables.kernel.fit", blur=blur, gamma=gamma)
        error = f"{result['error']:.3f}"
        yield {"Pixels": name, "gamma": gamma, **fit_cells(result), "Letter error": error}
