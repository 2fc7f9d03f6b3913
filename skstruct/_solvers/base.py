"""What a solver declares, and what it yields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import numpy as np

from skstruct._model.objective import Objective
from skstruct._model.training import Training
from skstruct.inference._oracles.abilities import Abilities, Omega


class Step(NamedTuple):
    """J(weights) ≤ upper, and lower ≤ min J. The solver may go on to overwrite the weights."""

    iteration: int
    weights: np.ndarray
    upper: float
    lower: float
    notes: Mapping[str, float] = MappingProxyType({})


class Solver(ABC):
    """A method of minimising J. It may be run again on the same data with another C or κ."""

    name: ClassVar[str]
    default_max_iter: ClassVar[int]
    omegas: ClassVar[tuple[Omega, ...]]  # the terms that it can handle
    needs_compiled: ClassVar[bool] = True
    relaxes: ClassVar[bool] = False  # whether it works on the local polytope, whatever the backend
    needs_quadratic: ClassVar[bool] = False  # so no L1, and no attractive table
    takes_shards: ClassVar[bool] = True  # it knows the data by sums alone
    can_stall: ClassVar[bool] = False  # on stiff data; "auto" then goes on with one that cannot

    def __init__(self, seed: int, start: np.ndarray | None = None) -> None:
        self.seed = seed
        self.start = start  # weights from which a primal method may begin

    @classmethod
    def obstacle(cls, training: Training, backend: Abilities) -> str | None:
        """Why it cannot serve, as the rest of a sentence that starts with its name; or None."""
        if cls.needs_compiled and not backend.is_compiled:
            return f"works with the built-in, compiled backends only, not with {backend.name()}"
        if training.weights.is_sharded and not cls.takes_shards:
            return "visits the graphs in turn, so it cannot run on a cluster"
        if cls.relaxes and backend.exact is not None and not training.is_tight:
            return "learns the relaxed model, so on cycles it cannot serve exact inference"
        if training.l1_ratio and cls.needs_quadratic:
            return "needs l1_ratio=0"
        if training.weights.is_attractive.any() and cls.needs_quadratic:
            return "cannot keep a table attractive"
        if backend.omega in cls.omegas:
            return None
        if cls.omegas == (Omega.ENTROPY,):
            return "needs inference='sum-product' and kappa > 0"
        names = " or ".join(omega.value for omega in cls.omegas)
        return f"needs {names} inference, not {backend.omega.value}"

    @classmethod
    def cost(cls, training: Training, backend: Abilities, C: float) -> float:
        """Its time over that of Douglas-Rachford splitting, roughly; "auto" takes the least."""
        return 1.0

    def resume(self, w: np.ndarray, shift: np.ndarray | None) -> None:
        """Have the next run go on from some weights, under a new truth.

        If the labels have changed, ``shift`` is what that adds to any dual vector.
        """
        self.start = w

    @abstractmethod
    def steps(self, objective: Objective, tol: float, max_iter: int) -> Iterator[Step]:
        """Yield bounds now and then, and always at the last iteration."""
