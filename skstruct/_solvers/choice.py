"""The solvers by name, and the choice among them by what each declares."""

from __future__ import annotations

from skstruct._model.training import Training
from skstruct._solvers.admm import AdmmSolver
from skstruct._solvers.base import Solver
from skstruct._solvers.cutting_plane import CuttingPlane
from skstruct._solvers.douglas_rachford import DouglasRachford
from skstruct._solvers.frank_wolfe import FrankWolfe
from skstruct._solvers.lbfgs import Lbfgs
from skstruct.inference._oracles.abilities import Abilities

SOLVERS: dict[str, type[Solver]] = {
    solver.name: solver for solver in (AdmmSolver, DouglasRachford, FrankWolfe, Lbfgs, CuttingPlane)
}


def choose_solvers(
    name: str, training: Training, backend: Abilities, C: float
) -> list[type[Solver]]:
    """The solver to begin with and, if that was not named and may stall, the one to go on with."""
    if name != "auto" and SOLVERS[name].obstacle(training, backend) is None:
        return [SOLVERS[name]]
    able = [solver for solver in SOLVERS.values() if solver.obstacle(training, backend) is None]
    if not able:
        raise ValueError(
            f"{'l1_ratio' if training.l1_ratio else 'An attractive table'} needs a built-in, "
            "compiled backend (on cycles, a relaxed one), not "
            f"{backend.name()}. Fit with one, and then switch to this for prediction with "
            "set_params."
        )
    if name != "auto":
        raise ValueError(
            f"solver={name!r} {SOLVERS[name].obstacle(training, backend)}. "
            f"Use {' or '.join(repr(solver.name) for solver in able)}, or let 'auto' choose."
        )
    costs = {solver: solver.cost(training, backend, C) for solver in able}
    first, *others = sorted(able, key=costs.__getitem__)
    steady = [solver for solver in others if not solver.can_stall and costs[solver] <= 1]
    return [first, *steady[:1]] if first.can_stall else [first]
