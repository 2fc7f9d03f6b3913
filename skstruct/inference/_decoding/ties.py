"""Marginals that differ by no more than a solver's error."""

from __future__ import annotations

import numpy as np


def level_ties(marginals: np.ndarray, kappa: float) -> np.ndarray:
    """Copy marginals, making equal the largest entries that only the solver's error tells apart.

    An LP's vertices hold simple fractions, such as two halves, so there that error can be large.
    """
    tied = marginals >= marginals.max(axis=1, keepdims=True) - (1e-12 if kappa > 0 else 0.02)
    mean = np.sum(marginals, axis=1, where=tied, keepdims=True) / tied.sum(axis=1, keepdims=True)
    return np.where(tied, mean, marginals)
