"""The half of Douglas-Rachford splitting that holds the nodes and edges."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from skstruct._compiled.algebra.layout import pad_rows
from skstruct._compiled.algebra.rows import PLAIN
from skstruct._compiled.douglas_rachford.nodes import tilt_curvature, tilt_nodes
from skstruct._compiled.douglas_rachford.stages import Stage
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.data_term import LocalTerm
from skstruct._model.weights.design import Design, WeightedDesign
from skstruct._model.weights.edge_ridge import MOST_DENSE
from skstruct._model.weights.kernel_ridge import KernelDesign, KernelRidge
from skstruct._model.weights.split import SplitWeights
from skstruct._utils.types import Matrix
from skstruct.inference._oracles.split_state import SplitState
from skstruct.inference._oracles.splitting import Splitting

_FIRST_PENALTY = 10.0


@dataclasses.dataclass
class Progress:
    """All that one sweep leaves to the next. Any values give true bounds."""

    state: SplitState | None = None
    rows: tuple[np.ndarray, np.ndarray] | None = None  # the nodes' scores, and their y
    window: int = -1  # whose ridge system has these penalties
    stage: Stage | None = None  # for the excessive gap technique


class Place(NamedTuple):
    """Where a sweep stands in its run. Windows and their sweeps are counted from 0."""

    window: int
    sweep: int
    length: int  # of the window


class Sweeps:
    """The passes over one part of the data. W and P are the parts of ``SplitWeights``."""

    def __init__(self, term: LocalTerm, progress: Progress) -> None:
        self.term = term
        self.progress = progress
        weights, structure, workspace = term.weights, term.structure, term.workspace
        if progress.state is None:
            start = zeros(structure.n_nodes, weights.width)
            start[np.arange(len(start)), term.truth.loss.truth] = 1.0
            progress.state = SplitState(structure.edges, start, weights.n_labels, _FIRST_PENALTY)
        theta = term.potentials(weights.zeros())
        split = Splitting(progress.state, theta, workspace.node_weight, term.kappa, term.threads)
        if progress.rows is not None:
            split.nodes.scores[...], split.nodes.agreed[...] = progress.rows
        progress.rows = split.nodes.scores, split.nodes.agreed
        split.set_penalties()
        self.split = split
        self.design: Design | KernelDesign
        if weights.is_linear:
            self.design = SplitWeights(weights).design(workspace.features, term.threads)
        else:
            extra = SplitWeights(weights).extra_columns(workspace.features)
            self.design = KernelDesign(term.nodes, extra)
            split.least_penalty = workspace.node_weight * self.design.least_softness()
        self.edge_features = term.edges.matrix()
        self.change = split.spare  # (n_nodes, padded K)
        self.marginals = np.zeros_like(split.nodes.agreed)  # ends in a spare row
        self.is_tilted = False
        self.cost_means = self._cost_means()
        self._pull_of_costs()

    def _cost_means(self) -> np.ndarray | None:
        """Return the (n_nodes, padded K) scores that the edges' costs add, if they have any."""
        edges, nodes = self.split.edges, self.split.nodes
        if not len(edges.cost):
            return None
        n_nodes, n_labels = len(nodes.weight), nodes.n_labels
        share = np.bincount(edges.ends.ravel(), edges.cost.repeat(2), n_nodes)[:n_nodes] / n_labels
        is_true = nodes.loss.truth[:, None] == np.arange(n_labels)
        return pad_rows(share[:, None] * (1 / n_labels - is_true))

    def _pull_of_costs(self) -> None:
        """Set ``aim``: the truth's totals, and what the costs add to them under these penalties."""
        term, edges = self.term, self.split.edges
        self.aim = term.truth_sums.edge_totals
        if len(edges.cost):
            n_edges, n_entries = term.structure.n_edges, term.edges.block.row_size
            amounts = (edges.weight * edges.cost / edges.penalty)[:n_edges]
            places = np.arange(n_edges), term.truth.factor_costs.true_entry
            at_truth = sp.csr_array((amounts, places), (n_edges, n_entries))
            self.aim = self.aim + (self.edge_features.T @ at_truth).toarray()

    def score_nodes(self, W: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set out to the nodes' scores under some weights, and return it."""
        self.design.multiply(W, out)
        if self.cost_means is not None:
            out += self.cost_means
        return out

    def _stiffness(self) -> np.ndarray:
        """Return the (n_nodes,) weights h of the ridge system, under the present penalties."""
        return self.split.nodes.weight * self.split.nodes.softness

    def unweighted(self) -> Design:
        return cast(Design, self.design)

    def system(self) -> WeightedDesign:
        """Return the nodes' part of the ridge system of linear weights."""
        return WeightedDesign(self.unweighted(), self._stiffness())

    def kernel_ridge(self, penalty: np.ndarray) -> KernelRidge:
        return KernelRidge(cast(KernelDesign, self.design), self._stiffness(), penalty)

    def pruned(self, W: np.ndarray) -> np.ndarray | None:
        """Drop a kernel's β at the nodes whose marginals are the truth's, if a fifth of all are."""
        nodes = self.split.nodes
        is_true = nodes.marginal[np.arange(len(nodes.marginal)), nodes.loss.truth] == 1
        if is_true.mean() < 0.2:
            return None
        return cast(KernelDesign, self.design).without(W, is_true)

    def _score(self, W: np.ndarray, P: np.ndarray) -> None:
        self.score_nodes(W, self.split.nodes.scores)
        self.split.interactions[...] = P

    def open_window(self, window: int, adapts: bool, W: np.ndarray, P: np.ndarray) -> Matrix:
        """Set the penalties, and return the (n_tables, n_tables) sum of weight / ρ · z zᵀ."""
        split, features = self.split, self.edge_features
        if adapts:
            split.adapt()
        split.set_penalties()
        self._pull_of_costs()
        self._score(W, P)
        self.progress.window = window
        weight = (split.edges.weight / split.edges.penalty)[: features.shape[0]]
        is_dense = features.shape[1] <= MOST_DENSE
        if self.term.edges.rows.kind == PLAIN:
            sums = np.bincount(self.term.edges.rows.row, weight, features.shape[1])
            return np.diag(sums) if is_dense else sp.diags(sums, format="csr")
        if 4 * features.nnz > math.prod(features.shape):  # as the coordinates of a kernel are
            dense = features.toarray() * np.sqrt(weight[:, None])
            return dense.T @ dense
        moments = features.T @ sp.csr_array(features.multiply(weight[:, None]))
        return moments.toarray() if is_dense else moments

    def step_edges(self, place: Place) -> None:
        self.split.propose(place.sweep == 0)

    def step_nodes(self, place: Place) -> None:
        self.split.accept(place.sweep == place.length - 1)

    def propose(self, place: Place) -> tuple[int, np.ndarray, np.ndarray]:
        """Return 1 if this window's state was lost, and the right sides for W and for P."""
        self.step_edges(place)
        nodes = self.design.collect(self.change)
        edges = self.aim - self.split.take_totals()
        return int(place.window != self.progress.window), nodes, edges

    def accept(self, W: np.ndarray | None, P: np.ndarray, place: Place) -> None:
        """End the sweep. Without W, ``change`` must hold the change in the scores."""
        if W is not None:
            self.score_nodes(W, self.change)
            self.change -= self.split.nodes.scores
        self.split.interactions[...] = P
        self.step_nodes(place)

    def _dual(self) -> tuple[np.ndarray, float]:
        """Return w(μ) and the loss term, once the edges are fitted to the node marginals."""
        sink = self.term.cleared_sink()
        sink.marginals[...] = self.marginals[:-1]
        sink.edge_totals[...], spread = self.split.repair(self.marginals)
        sink.true_mass[...] = self.split.edges.true_mass[: len(sink.true_mass)]
        vector = self.term.weights.zeros()
        loss = self.term.collect(vector)
        return vector, loss + self.term.kappa * spread

    def slack(self, W: np.ndarray, P: np.ndarray) -> float:
        """Bound the weighted slacks at some weights."""
        self._score(W, P)
        return self.split.slack()

    def measure(self, W: np.ndarray, P: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Return the slack, and the iterate's w(μ) and loss term."""
        slack = self.slack(W, P)
        self.marginals[:-1] = self.split.state.marginal
        return (slack, *self._dual())

    def _tilt(self, shift: np.ndarray) -> None:
        """Set the marginals to Π(μ + A · shift / D), and ``change`` to weight · (ŷ − those)."""
        tilt = self.design.multiply(shift, np.empty_like(self.change))
        self.split.over_nodes(tilt_nodes, tilt, self.marginals, self.change)
        self.is_tilted = True

    def tilted_pull(self, shift: np.ndarray) -> np.ndarray:
        """Return the W of the marginals that a shift, shaped like W, tilts."""
        self._tilt(shift)
        return self.design.collect(self.change)

    def tilt_curvature(self, shift: np.ndarray, direction: np.ndarray) -> float:
        """Return the curvature along a direction, at the shift of the last pull."""
        if not self.is_tilted:  # this part was made anew since then
            self._tilt(shift)
        along = self.design.multiply(direction, self.change)
        return sum(self.split.over_nodes(tilt_curvature, self.marginals, along))

    def tilted_dual(self, shift: np.ndarray) -> tuple[np.ndarray, float]:
        self._tilt(shift)
        return self._dual()
