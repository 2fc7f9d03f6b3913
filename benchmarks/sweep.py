"""The cost of a Douglas-Rachford sweep for each edge, beside reading its state once from memory."""

import warnings

import numpy as np
import problems
from common import best_time, rst_table, use_one_thread, write_result

from skstruct import StableM3NClassifier

N_LABELS = 5


def row(n_nodes: int) -> list[str]:
    """Time whole windows, with their solves and bounds, between two entries of the history."""
    X, y = problems.pages(n_nodes)
    history = StableM3NClassifier(solver="douglas-rachford", max_iter=40).fit(X, y).history_
    sweep = (np.diff(history["time"]) / np.diff(history["iteration"])).min()
    tables = np.ones(X[0].n_edges * N_LABELS**2)
    reading = best_time(lambda: tables @ tables)[0]
    each = (f"{1e9 * seconds / X[0].n_edges:.0f} ns" for seconds in (sweep, reading))
    return [f"{n_nodes:,}", f"{tables.nbytes / 1e6:.0f} MB", *each, f"{sweep / reading:.0f}×"]


if __name__ == "__main__":
    use_one_thread()
    warnings.simplefilter("ignore")
    header = ["Nodes", "Edge tables", "A sweep, for each edge", "Reading its table", "Ratio"]
    print(write_result("sweep", rst_table(header, map(row, [20_000, 10**5, 10**6]))).read_text())
