"""Fit ever larger problems, each in a process of its own, and report time and peak memory."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from common import (
    format_bytes,
    format_seconds,
    load_ocr,
    peak_memory,
    rst_table,
    timed,
    use_one_thread,
    write_result,
)
from scipy.ndimage import gaussian_filter

from skstruct import StableM3NClassifier
from skstruct.datasets import make_digit_chains

TOL = 1e-2
# The blur and its gamma were chosen on training folds.
PIXELS = {"as given": (0.0, 0.04), "blurred, σ = 0.7": (0.7, 0.25)}


class Outcome(NamedTuple):
    seconds: float
    memory: int
    n_iter: int
    gap: float
    error: float = np.nan


def measure(model: StableM3NClassifier, X: list, y: list) -> Outcome:
    seconds, _ = timed(lambda: model.fit(X, y))
    return Outcome(seconds, peak_memory(), model.n_iter_, model.duality_gap_)


def chains(n_chains: int, C: float) -> Outcome:
    model = StableM3NClassifier(C, tol=TOL).fit(*make_digit_chains(50, random_state=0))
    return measure(model, *make_digit_chains(n_chains, random_state=0))


def rbf(blur: float, gamma: float) -> Outcome:
    X, y, X_test, y_test = load_ocr("large")
    X, X_test = ([blurred(word, blur) for word in words] for words in (X, X_test))
    model = StableM3NClassifier(3, kappa=0, kernel="rbf", gamma=gamma, fit_intercept=False, tol=0.1)
    outcome = measure(model.fit(X[:50], y[:50]), X, y)
    return outcome._replace(error=1 - model.score(X_test, y_test), memory=peak_memory())


def blurred(word: np.ndarray, sigma: float) -> np.ndarray:
    letters = gaussian_filter(word.reshape(-1, 16, 8), (0, sigma, sigma), mode="constant")
    return letters.reshape(word.shape)


def alone(function, *args) -> Outcome:
    with ProcessPoolExecutor(1) as pool:
        outcome = pool.submit(function, *args).result()
    print(function.__name__, *args, outcome, flush=True)
    return outcome


def growth(function, size: int, C: float, unit: str) -> list[list]:
    """Compare a problem with one a tenth its size, at the same C and at the same C · size."""
    large = alone(function, size, C)
    rows = [[f"{size:,} {unit}", f"{C:g}", *describe(large), "", ""]]
    for small_C in (C, 10 * C):
        small = alone(function, size // 10, small_C)
        ratios = (f"{a / b:.1f}×" for a, b in zip(large[:2], small[:2]))
        rows.append([f"{size // 10:,} {unit}", f"{small_C:g}", *describe(small), *ratios])
    return rows


def describe(outcome: Outcome) -> list:
    seconds, memory, n_iter, gap, _ = outcome
    return [format_seconds(seconds), format_bytes(memory), n_iter, f"{gap:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["size", "kernel"])
    header = ["Time", "Peak memory", "Iterations", "Gap"]
    if parser.parse_args().part == "size":
        rows = growth(chains, 10**5, 0.01, "chains")
        ratios = ["Time for ten times the size", "Memory for it"]
        path = write_result("scale", rst_table(["Size", "C", *header, *ratios], rows))
    else:
        rows = []
        for name, (blur, gamma) in PIXELS.items():
            outcome = alone(rbf, blur, gamma)
            rows.append([name, gamma, *describe(outcome), f"{outcome.error:.3f}"])
        path = write_result("kernel", rst_table(["Pixels", "gamma", *header, "Letter error"], rows))
    print(path.read_text())


if __name__ == "__main__":
    use_one_thread()
    main()
