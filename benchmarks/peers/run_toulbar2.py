"""Find best labellings with toulbar2. Handing it the tables, as whole arrays, is timed."""

from typing import Any

import numpy as np
import pytoulbar2

from benchmarks.measuring import best_time


def best_score(unary: np.ndarray, edges: np.ndarray, pairwise: np.ndarray, vac: int) -> float:
    """Solve one graph, with costs rounded to six decimals."""
    network = pytoulbar2.CFN(resolution=6, vac=vac)
    network.AddVariables(len(unary), "node", 0, unary.shape[1] - 1)
    network.AddFunctions(np.arange(len(unary)), -unary)
    network.AddFunctions(edges, -pairwise)
    return -network.Solve()[1]


def solve(data: str, vac: int) -> dict[str, Any]:
    """Solve each graph of a file, with or without virtual arc consistency beforehand."""
    graphs = list(zip(*(np.load(data)[name] for name in ("unary", "edges", "pairwise"))))
    seconds, values = best_time(lambda: [best_score(*graph, vac) for graph in graphs], budget=5.0)
    return {"seconds": seconds / len(graphs), "values": values}
