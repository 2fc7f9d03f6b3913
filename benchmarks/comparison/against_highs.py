"""Solve LP inference on Cora, with skstruct and with the fastest of HiGHS's methods."""

from benchmarks.comparison import inputs
from benchmarks.comparison.sides import Side, call_text, require_agreement, run_ours
from benchmarks.processes import run_task

TOL = 1e-4
TIME_LIMIT = 20.0

# The interior-point method gets skstruct's tolerance, and need not end at a vertex.
INTERIOR = {"ipm_optimality_tolerance": TOL, "run_crossover": "off"}
METHODS = {
    "dual simplex": ("highs-ds", {}),
    "dual simplex without presolve": ("highs-ds", {"presolve": False}),
    "interior point without crossover": ("highs-ipm", INTERIOR),
}


def our_inference(kind: str) -> Side:
    """Time ``LPInference.solve``."""
    result = run_ours("solve", data=inputs.cora_potentials(kind), tol=TOL)
    gap = (result["upper_bound"] - result["value"]) / abs(result["value"])
    quality = f"score {result['value']:.7g}, gap {gap:.1e}"
    method = call_text("LPInference", {"tol": TOL})
    return Side(result["seconds"], result["memory"], quality, method, result["converged"], result)


def solve(kind: str, name: str, time_limit: float) -> Side:
    """Time one method of HiGHS, and check its value against skstruct's bounds."""
    method, options = METHODS[name]
    arguments = {"method": method, "options": {**options, "time_limit": time_limit}}
    data = inputs.cora_potentials(kind)
    result = run_task("peers.run_highs.solve", peer="highs", data=data, **arguments)
    value = result["value"]
    ours = our_inference(kind).details
    if value is None:
        return Side(result["seconds"], result["memory"], "no solution", f"HiGHS, {name}", False)
    slack = TOL * abs(value)
    agree = ours["value"] - slack <= value <= ours["upper_bound"] + slack
    require_agreement(agree, f"HiGHS scores {value}, outside the bounds of LPInference")
    return Side(result["seconds"], result["memory"], f"score {value:.7g}", f"HiGHS, {name}")


def fastest_method(kind: str) -> Side:
    """Race the methods, giving each as long as the best before it took."""
    sides: list[Side] = []
    for name in METHODS:
        limit = min([TIME_LIMIT, *(side.seconds for side in sides if side.reached)])
        sides.append(solve(kind, name, limit))
    return min(sides, key=lambda side: (not side.reached, side.seconds))
