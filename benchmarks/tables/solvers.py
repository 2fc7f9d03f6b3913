"""Time the M³N's solvers against one another, and against the choice that "auto" makes."""

import math
import signal
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import problems
from benchmarks.measuring import best_time, timed
from benchmarks.report import Row, format_seconds
from skstruct import StableM3NClassifier, precompile
from skstruct.inference import QPInference

SOLVERS = ["douglas-rachford", "frank-wolfe", "admm"]
CASES: dict[str, tuple[Any, ...]] = {
    "iris, a table": (problems.table, "iris", "table"),
    "breast cancer, a table": (problems.table, "breast_cancer", "table"),
    "digits, a scaled table": (problems.table, "digits", "table", True),
    "wine, chains": (problems.table, "wine", "chains"),
    "digits, chains": (problems.table, "digits", "chains"),
    "breast cancer, scaled chains": (problems.table, "breast_cancer", "chains", True),
    "wine, scaled neighbours": (problems.table, "wine", "neighbours", True),
    "digits, neighbours": (problems.table, "digits", "neighbours"),
    "8-bit image": (problems.image, 100),
    "1,000 chains of digits": (problems.digit_chains, 1000),
    "10,000 short chains and one of 500": (problems.short_and_long, 10_000, 500),
    "OCR small": (problems.ocr, "small"),
    "Cornell": (problems.network, "cornell"),
    "Cora": (problems.network, "cora"),
    "5,000 nodes, 20,000 sparse features": (problems.pages, 5000, 20_000),
}
SETTINGS = {"C = 0.01": {"C": 0.01}, "Defaults": {}, "κ = 0": {"kappa": 0}, "C = 100": {"C": 100}}
METHODS = {
    "ADMM": {"solver": "admm"},
    "Douglas–Rachford": {"solver": "douglas-rachford"},
    "cutting planes, compiled inference": {"solver": "cutting-plane"},
    "cutting planes, cvxopt with a sparse KKT solver": {
        "solver": "cutting-plane",
        "inference": QPInference(engine="cvxopt"),
    },
}


def give_up(*_: object) -> None:
    """End a fit from a signal."""
    raise TimeoutError


def seconds(data: problems.Data, limit: float, **parameters: Any) -> float:
    """Time a fit, or return infinity if it stops short, runs past the limit or is refused."""

    def fit() -> StableM3NClassifier:
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            return StableM3NClassifier(**parameters).fit(*data)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    try:
        time, model = timed(fit)
        time = min(time, best_time(fit, 5, budget=0.5)[0]) if time < 1 else time
    except (TimeoutError, ValueError):
        return math.inf
    return time if model.duality_gap_ <= model.tol else math.inf


def compare(data: problems.Data, setting: dict[str, float]) -> str:
    """Give auto's time, and its ratio to the quickest solver's."""
    auto = seconds(data, 600, **setting)
    times = {
        name: seconds(data, min(auto, 600) * 1.2 + 0.02, solver=name, **setting) for name in SOLVERS
    }
    best = min(times, key=times.__getitem__)
    ratio = max(auto / times[best], 1.0)
    return f"{format_seconds(auto)}, {ratio:.1f}×" + (f" ({best})" if ratio > 1.3 else "")


def on_cornell() -> Iterator[Row]:
    """Fit one WebKB school to the same gap with each method, cutting planes included."""
    X, y = problems.network("cornell")
    times = {}
    for name, parameters in METHODS.items():
        model = StableM3NClassifier(0.04, kappa=0.5, fit_intercept=False, tol=1e-2, **parameters)
        clock = timed if "inference" in parameters else best_time  # cvxopt is too slow to repeat.
        times[name] = clock(partial(model.fit, X, y))[0]
        yield {
            "Solver, on Cornell": name,
            "Time": format_seconds(times[name]),
            "Against ADMM": f"{times[name] / times['ADMM']:.0f}×",
            "Iterations": model.n_iter_,
            "Gap": f"{model.duality_gap_:.1e}",
        }


def solvers() -> Iterator[Row]:
    """Time solver="auto" beside the quickest solver, and each solver on one network."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    precompile()
    for name, (make, *arguments) in CASES.items():
        data = make(*arguments)
        yield {"Data": name} | {title: compare(data, SETTINGS[title]) for title in SETTINGS}
    yield from on_cornell()
