"""Find best labellings on graphs with cycles, with skstruct, PyMaxflow and toulbar2."""

from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.comparison.inputs import save
from benchmarks.comparison.sides import Side, require_agreement, run_ours
from benchmarks.processes import run_task
from skstruct import Graph

N_GRAPHS = 20
SHAPES = {"full": "14 nodes fully joined", "grid": "8 × 8 grids", "sparse": "60 nodes, 120 edges"}
SETTINGS = {
    "maxflow": {"PyMaxflow, by grid": {"by_grid": True}, "PyMaxflow, by list": {"by_grid": False}},
    "toulbar2": {"toulbar2, defaults": {"vac": 0}, "toulbar2, ``vac=1``": {"vac": 1}},
}


@cache
def image() -> Path:
    """Write blobs of ±1 under standard normal noise, with a reward of 1 for equal neighbours."""
    row, column = np.mgrid[:512, :512]
    clean = np.where(np.sin(column / 40) * np.cos(row / 55) > 0, 1.0, -1.0)
    noisy = clean + np.random.default_rng(0).standard_normal(clean.shape)
    unary = np.column_stack([np.zeros(noisy.size), noisy.ravel()])
    return save("image", unary=unary, edges=Graph.grid(noisy).edges, pairwise=np.eye(2))


@cache
def frustrated(shape: str, n_labels: int) -> Path:
    """Write graphs whose potentials are all standard normal, with a table for each edge."""
    rng = np.random.default_rng(1)
    n_nodes = {"full": 14, "grid": 64, "sparse": 60}[shape]
    pairs = np.array(list(combinations(range(n_nodes), 2)))
    pairs = Graph.grid(np.zeros((8, 8))).edges if shape == "grid" else pairs
    edges = [rng.choice(pairs, 120, False) if shape == "sparse" else pairs for _ in range(N_GRAPHS)]
    unary = rng.standard_normal((N_GRAPHS, n_nodes, n_labels))
    pairwise = rng.standard_normal((N_GRAPHS, len(edges[0]), n_labels, n_labels))
    return save(f"{shape}-{n_labels}", unary=unary, edges=np.array(edges), pairwise=pairwise)


def _side(result: dict, method: str, reached: bool = True) -> Side:
    quality = f"score {np.mean(result['values']):.6g}"
    return Side(result["seconds"], result["memory"], quality, method, reached, result)


def ours(data: Path) -> Side:
    """Time ``ExactInference.solve``."""
    result = run_ours("solve_exactly", data=data)
    return _side(result, "``ExactInference()``", result["converged"])


def peer(name: str, data: Path) -> Side:
    """Return the peer's faster setting, having checked the scores of both against skstruct's."""
    sides = []
    for method, options in SETTINGS[name].items():
        result = run_task(f"peers.run_{name}.solve", peer=name, data=data, **options)
        agree = np.allclose(result["values"], ours(data).details["values"], rtol=0, atol=1e-3)
        require_agreement(agree, f"{method} finds other scores than ExactInference")
        sides.append(_side(result, method))
    return min(sides, key=lambda side: side.seconds)
