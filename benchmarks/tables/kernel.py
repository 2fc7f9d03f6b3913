"""Fit the M³N with the RBF kernel, and with Nyström features in its place."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import load_ocr
from benchmarks.fits import fit_cells, progress, time_fit
from benchmarks.measuring import timed
from benchmarks.processes import Result, run_compiled
from benchmarks.report import Row
from skstruct import StableM3NClassifier, precompile
from skstruct.preprocessing import NodeTransformer

# The blur and its gamma were chosen on training folds.
PIXELS = {"as given": (0.0, 0.04), "blurred, σ = 0.7": (0.7, 0.25)}
# Each fit has a number of words, their pixels, and a number of Nyström features or None.
FITS = [
    (700, "as given", None),
    (700, "as given", 1000),
    (2000, "as given", None),
    (2000, "as given", 1000),
    (None, "as given", None),
    (None, "as given", 1000),
    (None, "blurred, σ = 0.7", None),
]


def blurred(word: np.ndarray, sigma: float) -> np.ndarray:
    """Blur each letter of a word, whose shape is (n_letters, 128)."""
    letters = gaussian_filter(word.reshape(-1, 16, 8), (0, sigma, sigma), mode="constant")
    return letters.reshape(word.shape)


def fit(n_words: int | None, blur: float, gamma: float, n_components: int | None) -> Result:
    """Time one fit to a random sample of OCR large's training words, or to all, and test it."""
    X, y, X_test, y_test = load_ocr("large")
    chosen = np.sort(np.random.default_rng(0).permutation(len(X))[:n_words])
    X, y = [blurred(X[i], blur) for i in chosen], [y[i] for i in chosen]
    m3n = StableM3NClassifier(3, kappa=0, fit_intercept=False, tol=0.1)
    model: Any = m3n
    if n_components is None:
        m3n.set_params(kernel="rbf", gamma=gamma)
    else:
        features = Nystroem(gamma=gamma, n_components=n_components, random_state=0)
        model = make_pipeline(NodeTransformer(features), m3n)
    precompile()  # This loads the machine code off the clock.
    seconds, _ = timed(lambda: model.fit(X, y))
    error = 1 - model.score([blurred(word, blur) for word in X_test], y_test)
    return {"seconds": seconds, "error": error, "letters": sum(map(len, y)), **progress(m3n)}


def kernel() -> Iterator[Row]:
    """Measure the RBF kernel on handwriting and on networks."""
    for n_words, pixels, n_components in FITS:
        blur, gamma = PIXELS[pixels]
        settings = {"n_words": n_words, "blur": blur, "gamma": gamma, "n_components": n_components}
        result = run_compiled("tables.kernel.fit", **settings)
        yield {
            "Letters": f"{result['letters']:,}",
            "Pixels": pixels,
            "Kernel": "exact" if n_components is None else f"{n_components:,} Nyström features",
            **fit_cells(result),
            "Letter error": f"{result['error']:.3f}",
        }
    for n_nodes in (1000, 5000):
        result = time_fit("StableM3NClassifier(kernel='rbf')", f"pages({n_nodes})")
        yield {"Pages in one network": f"{n_nodes:,}", **fit_cells(result)}
