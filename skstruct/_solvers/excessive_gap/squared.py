"""The excessive gap technique with the squared prox-function, for graphs with cycles.

The messages join the weights as primal variables x, so each node and edge is a simplex of its own,
with potentials θ(x) and a penalty ρ. Both sides of the Lagrangian L are smoothed, around centres:

    J_T(x) = max_μ L(x, μ) − (T/2) Σ ρ ‖μ − μ₀‖²        a projection for each node and edge
    D_T(α) = min_x L(x, α) + (T/2) Σ ‖θ(x) − ν₀‖² / ρ    a ridge solve

After k steps T = 1/k, x is the mean of the solves, α that of the projections, and J_T(x) ≤ D_T(α).
A stage is a window of Douglas-Rachford splitting, and shares its penalties, solves and bounds. Its
last step moves the centres: it is a stage of one step, from the last marginals and multipliers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from sklearn.utils.extmath import row_norms

from skstruct._compiled.douglas_rachford.nodes import average_nodes
from skstruct._compiled.douglas_rachford.stages import (
    Stage,
    add_edge_step,
    add_node_step,
    edge_energy,
)
from skstruct._compiled.graphs.loss import weighted_loss
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.data_term import LocalTerm
from skstruct._model.objective import Objective
from skstruct._solvers.base import Step
from skstruct._solvers.douglas_rachford.solver import DouglasRachford
from skstruct._solvers.douglas_rachford.sweeper import Sweeper
from skstruct._solvers.douglas_rachford.sweeps import Place, Progress, Sweeps
from skstruct._solvers.excessive_gap.notes import gap_notes
from skstruct._utils.blas import one_blas_thread
from skstruct._utils.parts import Parts
from skstruct.inference._oracles.abilities import Omega
from skstruct.inference._oracles.splitting import window_lengths


class StageSweeps(Sweeps):
    """The passes over one part of the data.

    A window's first sweep only reads the edges, and its last leaves the nodes as they are. So the
    nodes take step j in sweep j − 1, and the edges in sweep j.
    """

    def __init__(self, term: LocalTerm, progress: Progress) -> None:
        super().__init__(term, progress)
        if progress.stage is None:
            state = self.split.state
            progress.stage = Stage(
                edge_multipliers=zeros(*state.tables.shape),
                node_multipliers=zeros(*state.marginal.shape),
                agreed=zeros(*state.marginal.shape),
                loss=zeros(len(state.marginal)),
                true_mass=np.zeros_like(self.split.edges.cost),
            )
        self.stage = progress.stage

    def step_edges(self, place: Place) -> None:
        if place.sweep == 0:
            return super().step_edges(place)
        split = self.split
        step = place.sweep if place.sweep < place.length - 1 else 1
        if step == 1:
            self.stage.true_mass[...] = 0.0
        split.over_edges(add_edge_step, step, split.nodes.agreed, split.interactions, self.stage)
        split.over_nodes(average_nodes, split.from_edges, split.spare)

    def step_nodes(self, place: Place) -> None:
        if place.sweep == place.length - 1:
            return super().step_nodes(place)
        step = place.sweep + 1 if place.sweep < place.length - 2 else 1
        self.split.over_nodes(add_node_step, step, self.change, self.stage)

    def _beyond_truth(self, marginals: np.ndarray, count: int) -> np.ndarray:
        """Return an (n_nodes, padded K) sum of some marginals, less the truth as many times."""
        out = marginals.copy()
        out[np.arange(len(out)), self.split.nodes.loss.truth] -= count
        return out

    def energy(self, is_opening: bool) -> float:
        """Return the sum of ``edge_energy`` over the edges, and the like over the nodes."""
        nodes = self.split.nodes
        errors = self._beyond_truth(nodes.marginal, 1)
        spread = row_norms(nodes.multiplier, True)
        spread -= np.einsum("ij->i", nodes.multiplier) ** 2 / nodes.n_labels
        energy = (nodes.penalty * row_norms(errors, True) + spread / nodes.penalty) / 2
        if not is_opening:
            energy += np.einsum("ij,ij->i", self.stage.node_multipliers, errors)
        edges = self.split.over_edges(edge_energy, is_opening, self.stage)
        return float(nodes.weight @ energy) + sum(edges)

    def surplus(self, W: np.ndarray, n_steps: int) -> float:
        """Return the part of k · (D_T − J_T) that needs the end of a stage, whose mean is W.

        It is Σ_j [A W · (y_j − ŷ) + ℓ(μ_j)] − k · ℓ(μ_k), less the energy. The edges' costs are a
        part of θ and not of ℓ, so they add their value at each y_j.
        """
        nodes = self.split.nodes
        errors = self._beyond_truth(self.stage.agreed, n_steps)
        scores = self.design.multiply(W, np.empty_like(errors))
        summed = nodes.weight @ (np.einsum("ij,ij->i", scores, errors) + self.stage.loss)
        edges = self.split.edges
        if len(edges.cost):
            summed += (edges.weight * edges.cost) @ (n_steps - self.stage.true_mass)
        last = weighted_loss(nodes.loss, nodes.marginal, nodes.weight)
        return float(summed) - n_steps * last - self.energy(is_opening=False)


def _run_stage(sweeper: Sweeper, sweeps: Parts[StageSweeps], window: int, length: int) -> float:
    """Return D_T(α) − J_T(x), or NaN if the window was too short or a shard lost its state."""
    sweeper.open_window(window)
    energy = sweeps.total(StageSweeps.energy, True)
    n_steps = length - 2
    W, P, dual_P = np.zeros_like(sweeper.W), np.zeros_like(sweeper.P), np.zeros_like(sweeper.P)
    excess = math.nan
    for sweep in range(length):
        place = Place(window, sweep, length)
        if not sweeper.propose(place):
            return math.nan
        if sweep < n_steps:
            W += sweeper.W
            P += sweeper.P
            dual_P += sweeper.dual_P
        elif sweep == n_steps > 0:
            surplus = sweeps.total(StageSweeps.surplus, W / n_steps, n_steps)
            excess = (energy + surplus - float(np.vdot(P, dual_P)) / n_steps) / n_steps
        sweeper.accept(place)
    return excess


class SquaredGap(DouglasRachford):
    """An iteration is one sweep over the nodes and edges, with no inference inside it."""

    name = "excessive gap"
    title = "the excessive gap technique"
    omegas = (Omega.NONE,)

    @staticmethod
    def state_size(term: LocalTerm) -> float:
        structure, weights = term.structure, term.weights
        stage = structure.n_edges * weights.n_labels**2 + 4 * structure.n_nodes * weights.width
        return DouglasRachford.state_size(term) + stage

    def steps(
        self, objective: Objective, start: np.ndarray | None, tol: float, max_iter: int
    ) -> Iterator[Step]:
        sweeper, sweeps = self._attach(objective, StageSweeps)
        count, notes = 0, None
        for window, length in enumerate(window_lengths(max_iter)):
            with one_blas_thread():
                excess = _run_stage(sweeper, sweeps, window, length)
                count += length
                upper, lower, dual_vector = sweeper.bounds(tol, count == max_iter)
            if excess >= 0:
                notes = gap_notes(upper, lower, excess, 1 / count)
            # Before any step both sides stay at their centres, and so are equal.
            notes = notes or gap_notes(upper, lower, 0.0, 1.0)
            yield Step(count, sweeper.w, upper, lower, dual_vector, notes)
