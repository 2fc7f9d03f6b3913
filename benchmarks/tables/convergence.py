"""Plot every solver's duality gap against passes and against time, beside 1/k and 1/k²."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import load_network, load_ocr
from skstruct import CRFClassifier, EGTM3NClassifier, StableM3NClassifier

MODELS = {
    "EGT, the entropy": EGTM3NClassifier(inference="sum-product", max_iter=499),
    "EGT, the squared norm": EGTM3NClassifier(inference="qp"),
    "EGT, the paper's step": EGTM3NClassifier(step="theory", max_iter=3000),
    "Frank-Wolfe": StableM3NClassifier(kappa=0, solver="frank-wolfe"),
    "Douglas–Rachford": StableM3NClassifier(kappa=0, solver="douglas-rachford"),
    "ADMM": StableM3NClassifier(kappa=0, solver="admm", max_iter=600),
    "cutting planes": StableM3NClassifier(kappa=0, solver="cutting-plane", max_iter=600),
    "L-BFGS (CRF objective)": CRFClassifier(),
}
# On cycles Frank-Wolfe cannot run, and the squared norm would soon take over from the entropy.
FORESTS_ONLY = ("EGT, the entropy", "Frank-Wolfe")


def plot_gaps(by_pass: Any, by_time: Any, X: Any, y: Any, skipped: tuple[str, ...]) -> None:
    """Fit each model at C = 0.1 to a gap of 0.001, and draw its gap on two axes."""
    for number, (name, model) in enumerate(MODELS.items()):
        if name in skipped:
            continue
        model = clone(model).set_params(C=0.1, tol=1e-3)
        clone(model).set_params(max_iter=12).fit(X, y)  # loads the compiled code
        history = model.fit(X, y).history_
        gap = 1 - history["dual_objective"] / history["objective"]
        by_pass.loglog(history["iteration"], gap, color=f"C{number}", label=name)
        by_time.loglog(history["time"], gap, color=f"C{number}")
        print(f"{name}: gap {gap[-1]:.1e}, {model.n_iter_} passes, {history['time'][-1]:.2f} s")
    passes = np.geomspace(10, 3000)
    for power, style, name in [(1, "--", "1/k"), (2, ":", "1/k²")]:
        by_pass.loglog(passes, (10 / passes) ** power, style, color="gray", label=name)
    by_pass.set(xlabel="passes over the data, k", ylabel="relative duality gap", ylim=(5e-4, 1.5))
    by_time.set(xlabel="seconds")


def convergence() -> Iterator[Any]:
    """Plot how each solver's gap falls."""
    from matplotlib.figure import Figure  # No other table needs matplotlib.

    warnings.simplefilter("ignore", ConvergenceWarning)
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    chains, cycles = figure.subplots(2, 2, sharey=True)
    plot_gaps(*chains, *load_ocr("small")[:2], skipped=())
    graph, labels = load_network("cornell")
    plot_gaps(*cycles, [graph], [labels], skipped=FORESTS_ONLY)
    chains[0].set_title("Chains: OCR, 704 words, C = 0.1", loc="left")
    cycles[0].set_title("Cycles: Cornell, 195 pages, C = 0.1", loc="left")
    figure.legend(*chains[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    yield figure
