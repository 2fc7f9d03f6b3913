"""Solve LP inference with HiGHS. Building the constraint matrix is off the clock."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import OptimizeWarning, linprog

from benchmarks.measuring import timed
from benchmarks.peers.local_polytope import linear_program


def solve(data: str, method: str, options: dict[str, Any], budget: float = 4.0) -> dict[str, Any]:
    """Solve, again while under ``budget`` seconds. The value is None if time runs out."""
    # linprog warns when it hands HiGHS an option that it does not know itself.
    warnings.simplefilter("ignore", OptimizeWarning)
    program = linear_program(**np.load(data))
    times: list[float] = []
    while sum(times) < budget:
        seconds, solution = timed(lambda: linprog(**program, method=method, options=options))
        times.append(seconds)
    return {"seconds": min(times), "value": -solution.fun if solution.success else None}
