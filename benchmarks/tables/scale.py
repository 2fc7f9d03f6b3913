"""Measure how time and memory grow with the data, and what threads and hubs do to them."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks import problems
from benchmarks.fits import fit_cells, time_fit
from benchmarks.measuring import best_time
from benchmarks.report import Row, format_seconds
from skstruct import StableM3NClassifier

N_LABELS = 5  # of the generated networks
SWEEP_SIZES = [20_000, 10**5, 10**6]
# Each fit has a title, its data, its model, and the number of a row to compare it with.
FITS = [
    ("100,000 chains", "digit_chains(10**5)", "StableM3NClassifier(C=0.01, tol=0.01)", None),
    ("10,000 chains", "digit_chains(10**4)", "StableM3NClassifier(C=0.01, tol=0.01)", 1),
    ("10,000 chains", "digit_chains(10**4)", "StableM3NClassifier(C=0.1, tol=0.01)", 1),
    ("10⁶ nodes", "pages(10**6)", "StableM3NClassifier(tol=0.01)", None),
    ("100,000 nodes", "pages(10**5)", "StableM3NClassifier(tol=0.01)", 4),
    ("100,000 nodes", "pages(10**5)", "StableM3NClassifier(tol=0.01, n_jobs=2)", 5),
    ("10⁶ nodes", "pages(10**6)", "StableM3NClassifier(C=0.001, tol=0.01)", None),
    ("20,000 nodes", "pages(20_000)", "StableM3NClassifier(kappa=0)", None),
    ("20,000 nodes", "pages(20_000)", "StableM3NClassifier()", None),
]


def fits() -> Iterator[Row]:
    """Time each fit, and compare it with the earlier row that it names."""
    results = {}
    for number, (title, data, model, other) in enumerate(FITS, 1):
        result = results[number] = time_fit(model, data)
        compared = ""
        if other:
            time, memory = (results[other][key] / result[key] for key in ("seconds", "memory"))
            compared = f"row {other} takes {time:.2f}× the time and {memory:.1f}× the memory"
        work = {"Row": number, "Data": title, "Model": f"``{model}``"}
        yield {**work, **fit_cells(result), "Compared": compared}


def hubs() -> Iterator[Row]:
    """Compare the CRF with the M³N on networks in which a few nodes have very many edges."""

    def on_facebook(model: str) -> float:
        result = time_fit(model, "network('facebook')", predict=True)
        return result["seconds"] + result["predicting"]

    def on_actor(model: str) -> float:
        draws = [f"few_labels('actor', {seed})" for seed in range(5)]
        return np.mean([time_fit(model, data, predict=True)["predicting"] for data in draws])

    for work, measure, setting in [
        ("Facebook, fit and predict (the CRF to a gap of 0.01)", on_facebook, "tol=0.01"),
        ("Actor with 20 labels a class, predict (mean of 5 draws)", on_actor, ""),
    ]:
        crf = measure(f"CRFClassifier({setting})")
        m3n = measure("StableM3NClassifier()")
        times = {"CRF": format_seconds(crf), "M³N": format_seconds(m3n)}
        yield {"Networks with hubs": work, **times, "Ratio": f"{crf / m3n:.2f}×"}


def sweep(n_nodes: int) -> Row:
    """Time Douglas–Rachford's sweeps, with their solves and bounds, from a fit's history."""
    X, y = problems.pages(n_nodes)
    history = StableM3NClassifier(solver="douglas-rachford", max_iter=40).fit(X, y).history_
    sweeping = (np.diff(history["time"]) / np.diff(history["iteration"])).min()
    tables = np.ones(X[0].n_edges * N_LABELS**2)
    reading = best_time(lambda: tables @ tables)[0]
    return {
        "Nodes": f"{n_nodes:,}",
        "Edge tables": f"{tables.nbytes / 1e6:.0f} MB",
        "A sweep, for each edge": f"{1e9 * sweeping / X[0].n_edges:.0f} ns",
        "Reading its table": f"{1e9 * reading / X[0].n_edges:.0f} ns",
        "Ratio": f"{sweeping / reading:.0f}×",
    }


def scale() -> Iterator[Row]:
    """Measure time and memory on large data, on two threads, and on networks with hubs."""
    yield from fits()
    yield from hubs()
    warnings.simplefilter("ignore", ConvergenceWarning)  # The sweeps are cut short on purpose.
    yield from map(sweep, SWEEP_SIZES)
