"""The solvers by name, and the choice among them by what each declares."""

from __future__ import annotations

from collections.abc import Callable

from skstruct._model.objective import Objective
from skstruct._solvers.admm import AdmmSolver
from skstruct._solvers.base import Solver
from skstruct._solvers.cutting_plane import CuttingPlane
from skstruct._solvers.douglas_rachford.solver import DouglasRachford
from skstruct._solvers.frank_wolfe import FrankWolfe
from skstruct._solvers.lbfgs import Lbfgs

SOLVERS: dict[str, type[Solver]] = {
    solver.name: solver for solver in (AdmmSolver, DouglasRachford, FrankWolfe, Lbfgs, CuttingPlane)
}


def only(make: Callable[[], Solver]) -> Callable[[Objective], list[Solver]]:
    """Return a choice that takes one kind of solver for every objective."""
    return lambda objective: [make()]


def choose_solvers(name: str, seed: int, objective: Objective) -> list[Solver]:
    """Return the solver to begin with and, if "auto" chose one that may stall, one to follow it."""
    if name != "auto" and SOLVERS[name].obstacle(objective) is None:
        return [SOLVERS[name](seed)]
    able = [solver for solver in SOLVERS.values() if solver.obstacle(objective) is None]
    if not able and objective.data.summary.cliques.n_cliques:
        raise ValueError(
            f"With cliques, {'l1_ratio' if objective.penalty.threshold else 'an attractive table'} "
            "needs inference='sum-product' and kappa > 0, or a CRFClassifier."
        )
    if not able:
        raise ValueError(
            f"{'l1_ratio' if objective.penalty.threshold else 'An attractive table'} needs a "
            "built-in, compiled backend (on cycles, a relaxed one), not "
            f"{objective.data.backend.name()}. Fit with one, and then switch to this for "
            "prediction with set_params."
        )
    if name != "auto":
        raise ValueError(
            f"solver={name!r} {SOLVERS[name].obstacle(objective)}. "
            f"Use {' or '.join(repr(solver.name) for solver in able)}, or let 'auto' choose."
        )
    costs = {solver: solver.cost(objective) for solver in able}
    first, *others = sorted(able, key=costs.__getitem__)
    steady = [solver for solver in others if not solver.can_stall and costs[solver] <= 1]
    return [kind(seed) for kind in ([first, *steady[:1]] if first.can_stall else [first])]
