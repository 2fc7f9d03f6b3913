"""What the passes over some graphs share, and the truth against which they are measured."""

from __future__ import annotations

import dataclasses
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.layout import padding
from skstruct._compiled.graphs.loss import FactorCosts, Loss
from skstruct._compiled.graphs.potentials import Sink
from skstruct._compiled.toolchain.simd import zeros
from skstruct._model.weights.chain_blocks import ChainBlocks
from skstruct._model.weights.maps import FeatureMap
from skstruct._utils.threads import Threads
from skstruct._utils.warn import warn
from skstruct.inference._oracles.abilities import Abilities
from skstruct.inference._oracles.base import Scope
from skstruct.inference._oracles.entropic import EntropicOracle
from skstruct.inference._oracles.potentials import add_labelling, is_long_pass, make_sink


class Workspace:
    """Weighted graphs, with the arrays that passes overwrite. None of it depends on the labels.

    ``graph_weight`` is C s_g. Given a ``memory``, the last marginals and the messages are kept in
    it, so that a later workspace for the same graphs goes on from them.
    """

    def __init__(
        self,
        features: FeatureMap,
        graph_weight: np.ndarray,
        backend: Abilities,
        threads: Threads,
        memory: dict[object, np.ndarray] | None = None,
    ) -> None:
        structure, n_labels = features.structure, features.weights.n_labels
        self.features = features
        self.backend = backend
        self.graph_weight = graph_weight
        self.node_weight = np.repeat(graph_weight, np.diff(structure.node_starts))
        self.padding = padding(n_labels)
        self.scope = Scope(structure, n_labels, threads, is_training=True, memory=memory)
        threads.is_long = is_long_pass(features.nodes.rows, features.edges.rows, n_labels)

    def check_scale(self, C: float) -> None:
        """Refuse numbers that would overflow, and warn if rounding could spoil the bounds.

        The messages name C, which is the user's own value.
        """
        _, _, nodes, edges, cliques = self.features
        kappa = self.backend.kappa
        norm = float(max(part.norms.max(initial=1.0) for part in (nodes, edges, cliques)))
        step = norm * float(self.node_weight.max())
        if not step + kappa < 1e100:
            raise ValueError(
                f"C={C:g}, kappa={kappa:g} and features of length {math.sqrt(norm):.3g} would "
                "overflow. Scale the features down, or lower C or kappa."
            )
        if step > nodes.greatest_exact_step:
            warn(
                f"With C={C:g} and kernel values up to {norm:.3g}, rounding is as large as the "
                "margin, so the bounds may be false. Scale the features down, or lower C."
            )

    def new_sink(self, n_nodes: int) -> Sink:
        edges = self.features.edges
        n_labels, n_tables = self.scope.n_labels, edges.block.n_rows
        sink = make_sink(n_nodes, n_labels, edges.rows, n_tables, self.node_weight)
        cliques = self.features.cliques.block
        return sink._replace(clique_totals=zeros(cliques.n_rows, cliques.row_size))

    @cached_property
    def factor_weight(self) -> np.ndarray:
        """The weight of each edge, and then of each clique."""
        kinds = self.features.edges, self.features.cliques
        return np.concatenate([kind.of_first_nodes(self.node_weight) for kind in kinds])

    @cached_property
    def true_mass(self) -> np.ndarray:
        """The sink's array of that name, where factors have costs."""
        return np.zeros_like(self.factor_weight)

    @cached_property
    def sink(self) -> Sink:
        """With compact weights it has no marginals, since each block of chains has its own."""
        sink = self.new_sink(0 if self.features.nodes.is_compact else self.scope.structure.n_nodes)
        if self.scope.memory is None:
            return sink
        return sink._replace(marginals=self.scope.memory.setdefault("marginals", sink.marginals))

    def cleared_sink(self, costs: FactorCosts) -> Sink:
        """Return the sink with its sums at 0, ready to measure some costs."""
        self.sink.edge_totals[...] = 0.0
        self.sink.clique_totals[...] = 0.0
        if not len(costs.cost):
            return self.sink
        self.true_mass[...] = 0.0
        return self.sink._replace(true_entry=costs.true_entry, true_mass=self.true_mass)

    @cached_property
    def smoother(self) -> EntropicOracle:
        """The oracle that adds an entropy to a backend that has none."""
        assert self.backend.smoother is not None
        return self.backend.smoother(self.scope)

    @cached_property
    def chain_blocks(self) -> ChainBlocks:
        """The nodes' features as a ``ChainTerm`` reads them."""
        return ChainBlocks(self.features.nodes, self.scope.threads.n_parts)

    def total(self, per_graph: np.ndarray) -> float:
        """Return C Σ s_g · value, for an (n_graphs,) array of values."""
        return float(np.sum(self.graph_weight * per_graph))


class TruthSums(NamedTuple):
    """All that the bounds need of the true labels."""

    weight: float  # C Σ s_g, over the nodes
    edge_totals: np.ndarray  # C Σ s_g f(ŷ) over the edges, shaped like the block of tables
    clique_totals: np.ndarray  # the same over the cliques
    regularizer: float  # C Σ s_g κ Ω(ŷ)


@dataclasses.dataclass(frozen=True, eq=False)
class Truth:
    """The true labels with their loss, and their sums. Other labels make another truth."""

    loss: Loss
    factor_costs: FactorCosts  # of the edges, and then of the cliques
    sums: TruthSums

    @classmethod
    def of(cls, loss: Loss, factor_costs: FactorCosts, workspace: Workspace) -> Truth:
        backend, scope = workspace.backend, workspace.scope
        sink = workspace.new_sink(0)
        cliques = workspace.features.cliques.rows
        add_labelling(sink, scope.structure, cliques, loss.truth, scope.n_labels)
        regularizer = 0.0
        if backend.kappa > 0:
            values = backend.oracle(scope).regularizer_at(loss.truth)
            regularizer = backend.kappa * workspace.total(values)
        weight = float(workspace.node_weight.sum())
        sums = TruthSums(weight, sink.edge_totals, sink.clique_totals, regularizer)
        return cls(loss, factor_costs, sums)
