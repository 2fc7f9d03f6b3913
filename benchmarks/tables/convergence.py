"""Plot every solver's duality gap against passes and against time, beside 1/k and 1/k²."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import load_ocr
from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier

M3N = {"C": 0.1, "tol": 1e-3}
MODELS = {
    "EGT, adaptive step": EGTM3NClassifier(**M3N),
    "EGT, the paper's step": EGTM3NClassifier(**M3N, step="theory", max_iter=3000),
    "Frank-Wolfe": StableM3NClassifier(**M3N, kappa=0, solver="frank-wolfe"),
    "Douglas–Rachford": StableM3NClassifier(**M3N, kappa=0, solver="douglas-rachford"),
    "ADMM": StableM3NClassifier(**M3N, kappa=0, solver="admm", max_iter=600),
    "cutting planes": StableM3NClassifier(**M3N, kappa=0, solver="cutting-plane", max_iter=600),
    "L-BFGS (CRF objective)": CRFClassifier(**M3N),
}


def convergence() -> Iterator[Any]:
    """Plot how each solver's gap falls."""
    from matplotlib.figure import Figure  # No other table needs matplotlib.

    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y, *_ = load_ocr("small")
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    by_pass, by_time = figure.subplots(1, 2, sharey=True)
    for name, model in MODELS.items():
        clone(model).set_params(max_iter=2).fit(X, y)  # loads the compiled code
        history = model.fit(X, y).history_
        gap = 1 - history["dual_objective"] / history["objective"]
        by_pass.loglog(history["iteration"], gap, label=name)
        by_time.loglog(history["time"], gap)
        print(f"{name}: gap {gap[-1]:.1e}, {model.n_iter_} passes, {history['time'][-1]:.2f} s")
    passes = np.geomspace(10, 3000)
    for power, style, name in [(1, "--", "1/k"), (2, ":", "1/k²")]:
        by_pass.loglog(passes, (10 / passes) ** power, style, color="gray", label=name)
    by_pass.set(xlabel="passes over the data, k", ylabel="relative duality gap", ylim=(5e-4, 1.5))
    by_time.set(xlabel="seconds")
    figure.suptitle("OCR, 704 words, C = 0.1")
    figure.legend(loc="outside right center", frameon=False)
    yield figure
