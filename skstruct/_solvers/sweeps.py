"""The half of Douglas-Rachford splitting that holds the nodes and edges."""

from __future__ import annotations

import dataclasses

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.rows import PLAIN
from skstruct._compiled.douglas_rachford.nodes import tilt_curvature, tilt_nodes
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.objective import Objective, Side
from skstruct._model.weights.split import SplitWeights
from skstruct.inference._oracles.split_state import SplitState, split_size
from skstruct.inference._oracles.splitting import Splitting

_FIRST_PENALTY = 10.0


@dataclasses.dataclass
class Progress:
    """All that one sweep leaves to the next. Any values give true bounds."""

    state: SplitState | None = None
    rows: tuple[np.ndarray, np.ndarray] | None = None  # the nodes' scores, and their y
    window: int = -1  # whose ridge system has these penalties


class Sweeps(Side):
    commands = ("accept",)
    vectors = ("softness",)

    def __init__(self, objective: Objective, progress: Progress) -> None:
        super().__init__(objective)
        weights, structure, threads = objective.weights, objective.structure, objective.threads
        if progress.state is None:
            size = split_size(
                structure.n_nodes, structure.n_edges, weights.n_labels, threads.n_parts
            )
            objective.require_memory("Douglas-Rachford splitting", 9, size)
            start = zeros(structure.n_nodes, weights.width)
            start[np.arange(len(start)), objective.training.loss.truth] = 1.0
            progress.state = SplitState(structure.edges, start, weights.n_labels, _FIRST_PENALTY)
        theta, self.progress = objective.potentials(weights.zeros()), progress
        self.split = split = Splitting(
            progress.state, theta, objective.node_weight, objective.kappa, threads
        )
        if progress.rows is not None:
            split.nodes.scores[...], split.nodes.agreed[...] = progress.rows
        progress.rows = split.nodes.scores, split.nodes.agreed
        split.set_penalties()
        self.parts, self.change = SplitWeights(weights, threads), split.spare
        self.marginals, self.is_tilted = np.zeros_like(split.nodes.agreed), False

    def _score(self, W: np.ndarray, P: np.ndarray) -> None:
        self.parts.design.multiply(W, self.split.nodes.scores)
        self.split.interactions[...] = P

    def open_window(self, window: int, adapts: bool, W: np.ndarray, P: np.ndarray) -> sp.csr_array:
        """Set the penalties, and return Σ weight / ρ · φ φᵀ over the edges."""
        split, features = self.split, self.parts.features
        if adapts:
            split.adapt()
        split.set_penalties()
        self._score(W, P)
        self.progress.window = window
        weight = (split.edges.weight / split.edges.penalty)[: features.shape[0]]
        if self.objective.weights.edge_rows.kind == PLAIN and features.shape[1]:
            return sp.diags(features.T @ weight, format="csr")
        return features.T @ sp.csr_array(features.multiply(weight[:, None]))

    def softness(self) -> np.ndarray:
        """The nodes' weights in the ridge system."""
        return self.split.nodes.weight * self.split.nodes.softness

    def propose(self, window: int, is_first: bool) -> tuple[int, np.ndarray, np.ndarray]:
        """Return 1 if this window's state was lost, and the right sides for the nodes and edges."""
        self.split.propose(is_first)
        nodes = self.parts.design.collect(self.change)
        edges = self.objective.true_edges - self.split.take_totals()
        return int(window != self.progress.window), nodes, edges

    def accept(self, W: np.ndarray | None, P: np.ndarray, is_last: bool) -> None:
        """End the sweep. Without W, ``change`` must hold the change in the scores."""
        if W is not None:
            self.parts.design.multiply(W, self.change)
            self.change -= self.split.nodes.scores
        self.split.interactions[...] = P
        self.split.accept(is_last)

    def _dual(self) -> tuple[np.ndarray, float]:
        """w(μ) and the gain, once the edges are fitted to the node marginals."""
        objective, sink = self.objective, self.objective.sink
        sink.marginals[...] = self.marginals[:-1]
        sink.edge_totals[...], spread = self.split.repair(self.marginals)
        gain = objective.collect(vector := objective.weights.zeros())
        return vector, gain + objective.kappa * spread

    def measure(self, W: np.ndarray, P: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Bound the weighted slacks at some weights, and give w(μ) and the gain at the iterate."""
        self._score(W, P)
        slack, self.marginals[:-1] = self.split.slack(), self.split.state.marginal
        return (slack, *self._dual())

    def _tilt(self, shift: np.ndarray) -> None:
        """Set the marginals to Π(μ + A · shift / D), and ``change`` to weight · (ŷ − those)."""
        tilt = self.parts.design.multiply(shift, np.empty_like(self.change))
        self.split.over_nodes(tilt_nodes, tilt, self.marginals, self.change)
        self.is_tilted = True

    def tilted_pull(self, shift: np.ndarray) -> np.ndarray:
        self._tilt(shift)
        return self.parts.design.collect(self.change)

    def tilt_curvature(self, shift: np.ndarray, direction: np.ndarray) -> float:
        """At the shift of the last pull, whose marginals a rebuilt shard has to find again."""
        if not self.is_tilted:
            self._tilt(shift)
        along = self.parts.design.multiply(direction, self.change)
        return sum(self.split.over_nodes(tilt_curvature, self.marginals, along))

    def tilted_dual(self, shift: np.ndarray) -> tuple[np.ndarray, float]:
        self._tilt(shift)
        return self._dual()
