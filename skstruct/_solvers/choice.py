"""Which solver can serve a backend and some data, and which is the fastest."""

from __future__ import annotations

from typing import Any

import numpy as np

from skstruct._compiled.admm.sweep import admm_size
from skstruct._model.training import Training
from skstruct._model.weights.kernel import KernelWeights
from skstruct._solvers.admm import AdmmSolver
from skstruct._solvers.cutting_plane import CuttingPlane
from skstruct._solvers.frank_wolfe import FrankWolfe
from skstruct._solvers.lbfgs import Lbfgs
from skstruct._solvers.loop import Solver
from skstruct._utils.memory import fits
from skstruct.inference import SumProductInference
from skstruct.inference._built_in import is_compiled

SOLVERS: dict[str, type[Solver]] = {
    solver.name: solver for solver in (AdmmSolver, FrankWolfe, Lbfgs, CuttingPlane)
}


def _obstacle(name: str, training: Training, backend: Any, kappa: float) -> str | None:
    """Why a solver cannot serve; None if it can."""
    if name == "cutting-plane":
        return None
    if not is_compiled(backend):
        return f"works with the built-in, compiled backends only, not with {backend!r}"
    has_entropy = isinstance(backend, SumProductInference) and kappa > 0
    if name == "lbfgs":
        return None if has_entropy else "needs inference='sum-product' and kappa > 0"
    if has_entropy:
        return "needs LP or QP inference, not sum-product"
    structure, weights = training.structure, training.weights
    if name == "frank-wolfe" and not structure.is_forest:
        return f"needs forests, but X[{structure.has_cycle.argmax()}] has a cycle"
    in_blocks = name == "frank-wolfe" and isinstance(weights, KernelWeights)
    if in_blocks and structure.largest_tree > weights.n_block_rows:
        return (
            f"takes trees of up to {weights.n_block_rows} nodes with this kernel and cache_size, "
            f"but one has {structure.largest_tree}"
        )
    return None


def _suits_frank_wolfe(training: Training, kappa: float) -> bool:
    """A tree needs more atoms the larger it is, while ADMM pays for a table on every edge."""
    structure, weights = training.structure, training.weights
    sizes = np.diff(structure.forest.starts).astype(np.float64)
    typical_size = np.square(sizes).sum() / sizes.sum()
    limit = (20 if kappa > 0 else 50) * weights.n_labels  # where the two take about as long
    size = admm_size(structure.n_nodes, structure.n_edges, weights.n_labels, weights.width)
    return structure.n_edges > 0 and (typical_size <= limit or not fits(size))


def choose_solver(name: str, training: Training, backend: Any, kappa: float) -> type[Solver]:
    if name != "auto" and _obstacle(name, training, backend, kappa) is None:
        return SOLVERS[name]
    able = [other for other in SOLVERS if _obstacle(other, training, backend, kappa) is None]
    if name != "auto":
        raise ValueError(
            f"solver={name!r} {_obstacle(name, training, backend, kappa)}. "
            f"Use {' or '.join(map(repr, able))}, or let 'auto' choose."
        )
    return (
        FrankWolfe
        if "frank-wolfe" in able and _suits_frank_wolfe(training, kappa)
        else SOLVERS[able[0]]
    )
