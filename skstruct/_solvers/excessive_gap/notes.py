"""What every form of the excessive gap technique adds to ``history_``."""

from __future__ import annotations


def gap_notes(upper: float, lower: float, excess: float, temperature: float) -> dict[str, float]:
    """Describe an iterate whose smoothed dual exceeds its smoothed objective by ``excess``.

    The smoothed dual is no bound on the optimum. So both smoothed values are lowered by the same
    amount, until the dual one is the true lower bound.
    """
    return {
        "smoothed_objective": lower - excess,
        "temperature": temperature,
        "current_objective": upper,
        "current_dual_objective": lower,
    }
