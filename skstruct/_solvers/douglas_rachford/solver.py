"""The solver, which runs windows of sweeps and keeps their state for a warm start."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, TypeVar, cast

import numpy as np

from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._model.penalty import DualWeights
from skstruct._solvers.base import Solver, Step
from skstruct._solvers.douglas_rachford.sweeper import Sweeper
from skstruct._solvers.douglas_rachford.sweeps import Progress, Sweeps
from skstruct._utils.blas import one_blas_thread
from skstruct._utils.memory import fits
from skstruct._utils.parts import Parts
from skstruct.inference._oracles.abilities import Omega
from skstruct.inference._oracles.split_state import split_size
from skstruct.inference._oracles.splitting import window_lengths

S = TypeVar("S", bound=Sweeps)


class DouglasRachford(Solver):
    """For LP and QP models on any graph. An iteration is a sweep over nodes and edges."""

    name, default_max_iter = "douglas-rachford", 20_000
    omegas: ClassVar[tuple[Omega, ...]] = (Omega.NONE, Omega.SQUARES)
    title = "Douglas-Rachford splitting"
    relaxes = True
    takes_cliques = False
    _progress: Progress | None = None
    _W: np.ndarray | None = None

    @classmethod
    def cost(cls, objective: Objective) -> float:
        term = objective.data.parts.local
        return 1.0 if term is None or fits(cls.state_size(term)) else 1e9

    @staticmethod
    def state_size(term: LocalTerm) -> float:
        """Count the numbers that the sweeps over a part hold."""
        structure, n_labels = term.structure, term.weights.n_labels
        return split_size(structure.n_nodes, structure.n_edges, n_labels, term.threads.n_parts)

    def vectors(self) -> list[np.ndarray]:
        return [] if self._W is None else [self._W.reshape(-1)]

    def _attach(self, objective: Objective, kind: type[S]) -> tuple[Sweeper, Parts[S]]:
        """Give each part of the data its sweeps, which go on from those of the last run."""
        if self._progress is None:
            objective.data.require_memory(self.title, 9, self.state_size)
            self._progress = Progress()
            self._dual = DualWeights(objective.penalty)
        self._dual.adopt(objective.penalty, 1.0)
        sweeps = objective.data.attach(kind, self._progress)
        sweeper = Sweeper(objective, cast("Parts[Sweeps]", sweeps), self._W, self._dual)
        self._W = sweeper.W
        return sweeper, sweeps

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        sweeper, _ = self._attach(objective, Sweeps)
        count = 0
        for window, length in enumerate(window_lengths(max_iter)):
            with one_blas_thread():
                sweeper.run_window(window, length)
                count += length
                bounds = sweeper.bounds(tol, count == max_iter)
            yield Step(count, sweeper.w, *bounds)
