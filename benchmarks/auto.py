"""Time every solver on problems of many kinds, beside the one that "auto" takes."""

import math
import signal
import warnings
from typing import Any

import problems
from common import best_time, format_seconds, rst_table, timed, use_one_thread, write_result

import skstruct
from skstruct import StableM3NClassifier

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
SETTINGS = [{"C": 0.01}, {}, {"kappa": 0}, {"C": 100}]


def give_up(*_: object) -> None:
    """End a fit from a signal."""
    raise TimeoutError


def seconds(data: problems.Data, limit: float, **parameters: Any) -> float:
    """Time a certified fit; infinity if it stops short, runs past a limit or is refused."""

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


def main() -> None:
    """Write the table."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    skstruct.precompile()
    rows = []
    for name, (make, *arguments) in CASES.items():
        data = make(*arguments)
        rows.append([name, *(compare(data, setting) for setting in SETTINGS)])
        print(*rows[-1], sep=" | ", flush=True)
    write_result("auto", rst_table(["Data", "C = 0.01", "Defaults", "κ = 0", "C = 100"], rows))


if __name__ == "__main__":
    use_one_thread()
    main()
